"""Continue a text with a published GPT-2, a token at a time, from a cache of keys and values.

The first run downloads 353 MB of weights (distilbert/distilgpt2, Apache 2.0) from Hugging Face.
"""

import argparse
import time

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn

REPOSITORY = "distilbert/distilgpt2"
WIDTH, HEADS, DEPTH, POSITIONS, TOKENS = 768, 12, 6, 1024, 50257
END_OF_TEXT = 50256


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attn = nn.ModuleDict(
            {"c_attn": nn.Linear(WIDTH, 3 * WIDTH), "c_proj": nn.Linear(WIDTH, WIDTH)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(WIDTH, 4 * WIDTH), "c_proj": nn.Linear(4 * WIDTH, WIDTH)}
        )

    def forward(self, x, cache, mask):
        """`cache` is (2, N, HEADS, positions, features), and its last positions are for x."""
        qkv = self.attn.c_attn(self.ln_1(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        cache[:, :, :, -x.shape[1] :] = qkv[1:]
        heads = F.scaled_dot_product_attention(qkv[0], cache[0], cache[1], mask)
        x = x + self.attn.c_proj(heads.transpose(1, 2).flatten(2))
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    """Its attributes have the names that the published weights use."""

    def __init__(self):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(TOKENS, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        self.h = nn.ModuleList(Block() for _ in range(DEPTH))
        self.ln_f = nn.LayerNorm(WIDTH)

    def load_published(self, weights):
        """The file has its matrices transposed, and a causal mask in each block."""
        state = {key: weights[f"transformer.{key}"] for key in self.state_dict()}
        self.load_state_dict({key: x.t() if ".c_" in key else x for key, x in state.items()})
        return self.eval()

    def new_cache(self, batch, length):
        return self.wte.weight.new_zeros(DEPTH, 2, batch, HEADS, length, WIDTH // HEADS)

    def forward(self, ids, cache, start=0):
        """The features of (N, length) `ids`, which follow the `start` tokens that `cache` holds."""
        end = start + ids.shape[1]
        positions = tn.arange(end, device=ids.device)
        mask = positions <= positions[start:, None]
        x = self.wte(ids) + self.wpe(positions[start:])
        for number, block in enumerate(self.h):
            x = block(x, cache[number, :, :, :, :end], mask)
        return self.ln_f(x)

    def logits(self, features):
        return F.linear(features, self.wte.weight)

    @tn.no_grad()
    def generate(self, prompt, count, top_k):
        """Yield `count` ids, each drawn from the `top_k` likeliest. Each runs the net just once."""
        cache, ids, start = self.new_cache(1, len(prompt) + count), prompt[None], 0
        for _ in range(count):
            logits, candidates = self.logits(self(ids, cache, start)[:, -1]).topk(top_k)
            start += ids.shape[1]
            ids = candidates.gather(1, tn.multinomial(logits.softmax(1), 1))
            yield ids.item()


def download(name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(REPOSITORY, name)


def main():
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--tokens", type=int, default=60, help="the most to add; default: 60")
    parser.add_argument("--top-k", type=int, default=20, help="1 takes the likeliest; default: 20")
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda, cuda:1, ...")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    args = parser.parse_args()
    tokenizer = Tokenizer.from_file(download("tokenizer.json")).compile()
    prompt = tokenizer.encode(args.prompt).ids or [END_OF_TEXT]
    if not 1 <= args.tokens <= POSITIONS - len(prompt):
        parser.error(
            f"--tokens must be at least 1, and at most {POSITIONS} with the prompt's {len(prompt)}"
        )
    if not 1 <= args.top_k <= TOKENS:
        parser.error(f"--top-k must be from 1 to {TOKENS}")
    try:
        tn.manual_seed(args.seed)
        tn.set_default_device(args.device)
    except (RuntimeError, ValueError) as error:
        parser.error(str(error))

    model = GPT2().load_published(tn.load(download("model.safetensors")))
    added, started = [], time.perf_counter()
    for token in model.generate(tn.tensor(prompt), args.tokens, args.top_k):
        added.append(token)
        if token == END_OF_TEXT:
            break
    rate = len(added) / (time.perf_counter() - started)
    print(tokenizer.decode(prompt + added))
    print(f"({len(added)} tokens, {rate:.0f} a second)")


if __name__ == "__main__":
    main()
