"""Learn to spell from the words of Python's own help text, with embeddings and masked BatchNorm."""

import re
from pydoc_data.topics import topics

import common
import numpy as np

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset

ALPHABET = ".abcdefghijklmnopqrstuvwxyz"  # a dot starts and ends each word
LENGTH, PAD = 12, -1


def encode(words):
    """Each position's letter and the one that follows it, padded to one length."""
    ids = np.full((2, len(words), LENGTH), PAD)
    for row, word in enumerate(words):
        letters = [ALPHABET.index(letter) for letter in f".{word}."]
        ids[:, row, : len(word) + 1] = letters[:-1], letters[1:]
    return TensorDataset(tn.tensor(ids[0]), tn.tensor(ids[1]))


class Speller(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.embedding = nn.Embedding(len(ALPHABET), width)
        self.convs = nn.ModuleList(nn.Conv1d(width, width, 3, bias=False) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(2))
        self.head = nn.Conv1d(width, len(ALPHABET), 1)

    def forward(self, ids):
        x = F.embedding(ids, self.embedding.weight, skip_index=PAD).transpose(1, 2)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            # Padding on the left alone hides the letters to come. The mask keeps the positions
            # after a word's end out of the statistics.
            x = x + F.relu(norm(conv(F.pad(x, (2, 0))), mask=ids != PAD))
        return self.head(x)


def loss(ids, following):
    return F.cross_entropy(model(ids), following, ignore_index=PAD)


@tn.no_grad()
def invent(count):
    ids = tn.zeros(count, 1, dtype=tn.long)
    for _ in range(LENGTH - 1):
        chances = model(ids)[:, :, -1].mul(1.5).softmax(1)  # sharpened, to favour likely letters
        drawn = (chances.cumsum(1)[:, :-1] < tn.rand(count, 1)).sum(1, keepdim=True)
        ids = tn.cat([ids, drawn], 1)
    return ["".join(ALPHABET[i] for i in row).split(".")[1] for row in ids.tolist()]


args = common.parse_arguments(__doc__, epochs=12)
words = sorted(set(re.findall(r"\b[a-z]{3,11}\b", " ".join(topics.values()))))
train_set, test_set = encode(sorted(set(words) - set(words[::10]))), encode(words[::10])

model = Speller()
loader = DataLoader(train_set, batch_size=64, shuffle=True)
optimizer = optim.AdamW(model.parameters(), lr=0.02, weight_decay=0.1)
schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(loader))
losses, scores = common.train(
    model, loss, loader, optimizer, schedule, args.epochs,
    lambda: loss(*test_set.tensors).exp().item(),
)  # fmt: skip
invented = invent(30)
print(f"held-out perplexity: {scores[-1]:.2f} (guessing evenly gives {len(ALPHABET)})")
print("sampled words:", *invented)

figure, panel = common.learning_curves(losses, scores, "perplexity")
panel.suptitle("Sampled words; those in grey are in the help text")
for i, word in enumerate(invented):
    color = "grey" if word in words else "black"
    panel.text(0.12 + 0.29 * (i % 3), 0.85 - 0.085 * (i // 3), word, color=color, fontsize=13)
common.save(figure)
