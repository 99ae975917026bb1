"""Learn to write like Python's own help text, a character at a time, with an LSTM."""

import re
import textwrap
from pydoc_data.topics import topics

import common

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

STREAMS, STEPS = 32, 64  # the text is read at 32 places at once, 64 characters at a time


class Writer(nn.Module):
    def __init__(self, symbols, width=128):
        super().__init__()
        self.embedding = nn.Embedding(symbols, 32)
        self.lstm = nn.LSTM(32, width, num_layers=2, dropout=0.1, batch_first=True)
        self.head = nn.Linear(width, symbols)

    def forward(self, ids, state=None):
        output, state = self.lstm(self.embedding(ids), state)
        return self.head(output), state


def streams(text):
    ids = tn.tensor([alphabet.index(character) for character in text])
    return ids[: len(ids) // STREAMS * STREAMS].view(STREAMS, -1)


def loss(ids, state=None):
    """How badly each character predicts the next, and the state after them."""
    logits, state = model(ids[:, :-1], state)
    return F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten()), state


def training_loss(start):
    """Each piece goes on from the state that the last one left, but gradients stop there."""
    global carried
    value, state = loss(train_ids[:, start : start + STEPS + 1], carried if start else None)
    carried = tuple(part.detach() for part in state)
    return value


@tn.no_grad()
def write(prompt, count):
    ids, state = tn.tensor([[alphabet.index(character) for character in prompt]]), None
    for _ in range(count):
        logits, state = model(ids, state)
        ids = tn.multinomial(logits[:, -1].mul(1.5).softmax(1), 1)  # sharpened
        prompt += alphabet[ids.item()]
    return prompt


args = common.parse_arguments(__doc__, epochs=12)
# Topics repeat each other, so each paragraph is kept once, and every tenth is held out.
found = (" ".join(part.split()) for part in "\n\n".join(topics.values()).split("\n\n"))
paragraphs = list(dict.fromkeys(part for part in found if re.fullmatch(r"[A-Z][ -~]+\.", part)))
alphabet = sorted(set(" ".join(paragraphs)))
train_ids = streams(" ".join(part for i, part in enumerate(paragraphs) if i % 10))
test_ids = streams(" ".join(paragraphs[::10]))

model, carried = Writer(len(alphabet)), None
starts = [(start,) for start in range(0, train_ids.shape[1] - 1, STEPS)]
optimizer = optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(starts))
losses, scores = common.train(
    model, training_loss, starts, optimizer, schedule, args.epochs,
    lambda: loss(test_ids)[0].exp().item(),
)  # fmt: skip
sample = textwrap.fill(write("The ", 700), 64)
print(f"held-out perplexity: {scores[-1]:.2f} (guessing evenly gives {len(alphabet)})")
print(sample)

figure, panel = common.learning_curves(losses, scores, "perplexity")
panel.suptitle("Sampled text")
panel.text(0.05, 0.85, sample, family="monospace", va="top", parse_math=False)
common.save(figure)
