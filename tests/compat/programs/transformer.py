"""A tiny decoder-only transformer that learns to count."""

import math

import torch
from torch import nn, optim
from torch.nn import functional as F

VOCABULARY, CONTEXT, WIDTH, HEADS = 10, 8, 16, 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.project = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH), nn.Dropout(0.05)
        )

    def forward(self, x):
        batch, time, width = x.size()
        q, k, v = self.qkv(self.norm1(x)).view(batch, time, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.project(y.transpose(1, 2).contiguous().view(batch, time, width))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        rates = torch.exp(torch.arange(0, WIDTH, 2).float() * (-math.log(100.0) / WIDTH))
        angles = torch.outer(torch.arange(CONTEXT, dtype=torch.float), rates)
        positions = torch.zeros(CONTEXT, WIDTH)
        positions[:, 0::2], positions[:, 1::2] = torch.sin(angles), torch.cos(angles)
        self.register_buffer("positions", positions, persistent=False)
        self.blocks = nn.Sequential(*[Block() for _ in range(2)])
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.tokens.weight
        self.apply(self._initialise)

    def _initialise(self, module):
        if isinstance(module, nn.Linear):
            nn.init.trunc_normal_(module.weight, std=0.2)

    def forward(self, ids):
        x = self.tokens(ids) * math.sqrt(WIDTH) + self.positions[: ids.size(1)]
        return self.head(self.norm(self.blocks(x)))

    @torch.no_grad()
    def generate(self, ids, count, temperature=0.1):
        for _ in range(count):
            logits = self(ids[:, -CONTEXT:])[:, -1, :] / temperature
            best, _ = torch.topk(logits, 3)
            logits[logits < best[:, [-1]]] = -float("inf")
            chosen = torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)
            ids = torch.cat((ids, chosen), dim=1)
        return ids


def main():
    torch.manual_seed(0)
    text, model = torch.arange(200) % VOCABULARY, Transformer()
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
    ]
    optimizer = optim.AdamW(groups, lr=2e-2, betas=(0.9, 0.95))
    scheduler = optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 5))
    history = []
    for _ in range(40):
        starts = torch.randint(len(text) - CONTEXT, (8,))
        x = torch.stack([text[i : i + CONTEXT] for i in starts])
        y = torch.roll(x, -1, dims=1)
        y[:, -1] = -1
        logits = model(x)
        loss = F.cross_entropy(logits.view(-1, logits.size(-1)), y.view(-1), ignore_index=-1)
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        history.append(loss.item())

    model.eval()
    assert model.generate(text.new_zeros((1, 1)), 6)[0].tolist() == list(range(7))
    return history
