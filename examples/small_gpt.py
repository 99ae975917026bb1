"""Train a small GPT on the characters of Python's own help text, and let it write some more."""

import re
import textwrap
from pydoc_data.topics import topics

import common

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset

LENGTH = 64  # the characters that the net sees at once


class GPT(nn.Module):
    def __init__(self, characters, width=96, heads=3, depth=3):
        super().__init__()
        self.characters, self.places = nn.Embedding(characters, width), nn.Embedding(LENGTH, width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(depth)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, characters))
        for table in (self.characters, self.places):
            nn.init.normal_(table.weight, std=0.1)  # so that the blocks' first steps count

    def forward(self, ids):
        x = self.characters(ids) + self.places.weight[: ids.shape[1]]
        for block in self.blocks:
            x = block(x, is_causal=True)
        return self.head(x)


def encode(text):
    return tn.tensor([alphabet.index(character) for character in text])


def windows(paragraphs):
    """Runs of LENGTH characters, and the character that follows each."""
    ids = encode(" ".join(paragraphs))
    end = (len(ids) - 1) // LENGTH * LENGTH
    return TensorDataset(ids[:end].view(-1, LENGTH), ids[1 : end + 1].view(-1, LENGTH))


def loss(ids, following):
    return F.cross_entropy(model(ids).flatten(0, 1), following.flatten())


@tn.no_grad()
def write(start, count):
    ids = encode(start)
    for _ in range(count):
        chances = model(ids[None, -LENGTH:])[0, -1].mul(1.5).softmax(0)  # sharpened
        ids = tn.cat([ids, tn.multinomial(chances, 1)])
    return "".join(alphabet[i] for i in ids.tolist())


args = common.parse_arguments(__doc__, epochs=8)
# Topics repeat each other, so each paragraph is kept once, lest a held-out one be trained on.
paragraphs = re.findall(r"^[A-Z].*(?:\n.+)+", "\n\n".join(topics.values()), re.MULTILINE)
paragraphs = list(dict.fromkeys(" ".join(text.split()) for text in paragraphs))
alphabet = sorted(set("".join(paragraphs)))
train_set = windows(text for number, text in enumerate(paragraphs) if number % 20)
test_set = windows(paragraphs[::20])

model = GPT(len(alphabet))
loader = DataLoader(train_set, batch_size=16, shuffle=True)
optimizer = optim.AdamW(model.parameters(), weight_decay=0.1)
schedule = optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, args.epochs * len(loader))
losses, scores = common.train(
    model, loss, loader, optimizer, schedule, args.epochs,
    lambda: loss(*test_set.tensors).exp().item(),
)  # fmt: skip
written = textwrap.fill(write("The ", 500), 64)
print(f"held-out perplexity: {scores[-1]:.2f} (guessing evenly gives {len(alphabet)})")
print(written)

figure, panel = common.learning_curves(losses, scores, "perplexity")
panel.suptitle("What it writes")
panel.text(0.05, 0.85, written, family="monospace", va="top", linespacing=2, parse_math=False)
common.save(figure)
