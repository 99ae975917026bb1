"""
8. Attention
============

Write attention in three lines, and watch a net learn where in a sequence to look.
"""

# %%
# A soft look-up
# --------------
# A convolution mixes each position with its neighbours, by fixed weights. Attention lets each
# position choose what to mix, by content. It works like a dict: a *query* is compared with every
# *key*, and fetches that key's *value*. To have a gradient the choice must be soft. So we score
# each match by a dot product, turn the scores into weights that sum to 1, and average the values:
#
# .. math:: \text{attention}(Q, K, V) = \text{softmax}\left(\frac{Q K^\top}{\sqrt d}\right) V
#    \qquad \text{softmax}(s)_j = \frac{e^{s_j}}{\sum_k e^{s_k}}
#
# Here :math:`d` is the length of a key, and each row of :math:`Q` is one query.
import matplotlib.pyplot as plt

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

tn.manual_seed(0)


def attention(q, k, v):
    scores = q @ k.mT / k.shape[-1] ** 0.5
    weights = scores.softmax(-1)
    return weights @ v, weights


# %%
# A query that matches one key well gets its value. One that lies between two keys gets a blend.
keys, values = 3 * tn.eye(3), tn.tensor([[10.0], [20.0], [30.0]])
queries = tn.tensor([[0.0, 5, 0], [5, 5, 0]])
fetched, weights = attention(queries, keys, values)
print(weights.round(decimals=2), fetched, sep="\n")

# %%
# tinynet's own op gives the same, without ever storing all the scores.
q, k, v = tn.randn(3, 2, 50, 16)
assert tn.allclose(attention(q, k, v)[0], F.scaled_dot_product_attention(q, k, v), atol=1e-5)

# %%
# Self-attention
# --------------
# In a net, each position of a sequence makes its own query, key and value, through three learned
# ``Linear`` layers. A position starts as the sum of two learned vectors, called *embeddings*: one
# for its symbol and one for its place.
LENGTH, WIDTH = 8, 32


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.symbols, self.places = nn.Embedding(10, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.head = nn.Linear(WIDTH, 10)

    def forward(self, digits):
        x = self.symbols(digits) + self.places(tn.arange(LENGTH))
        fetched, self.weights = attention(self.query(x), self.key(x), self.value(x))
        return self.head(fetched)


# %%
# Learning where to look
# ----------------------
# We train two of these on rows of eight random digits. One must reverse its row, so where to look
# depends on the place alone. The other must write the row's largest digit everywhere, so where to
# look depends on the content. Neither is told anything but the right answers.


def train(model, task):
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    for _ in range(200):
        digits = tn.randint(10, (64, LENGTH))
        optimizer.zero_grad()
        F.cross_entropy(model(digits).flatten(0, 1), task(digits).flatten()).backward()
        optimizer.step()
    digits = tn.randint(10, (1000, LENGTH))
    return (model(digits).argmax(-1) == task(digits)).float().mean()


def reverse(digits):
    return digits.flip(1)


def largest(digits):
    return digits.amax(1, keepdim=True).expand_as(digits)


row = [3, 1, 4, 1, 5, 9, 2, 6]
_, panels = plt.subplots(1, 2, figsize=(7.5, 3.8), layout="constrained")
for axes, task in zip(panels, (reverse, largest), strict=True):
    model = Reader()
    accuracy = train(model, task)
    answer = model(tn.tensor(row)).argmax(-1).tolist()
    print(f"{task.__name__}: {row} gives {answer}; accuracy {accuracy:.1%}")
    assert accuracy > 0.9
    axes.imshow(model.weights.detach(), cmap="Blues", vmin=0, vmax=1)
    axes.set(title=task.__name__, xlabel="key: the digit looked at", ylabel="query: the position")
    axes.set_xticks(range(LENGTH), row)
plt.show()

# %%
# From here to a Transformer
# --------------------------
# One set of weights can follow only one relation, so :class:`~tinynet.layers.MultiheadAttention`
# runs several side by side, each on a slice of the features. A Transformer's layer adds the result
# to its input, and then passes each position through a small dense net.
# :class:`~tinynet.layers.TransformerEncoderLayer` is all of that, and ``examples/small_gpt.py``
# stacks such layers to write text.
#
# Exercises
# ---------
# 1. Why divide by :math:`\sqrt d`? Look at the largest weight for random queries and keys, with and
#    without it, as :math:`d` grows.
# 2. A model that predicts the next symbol must not see it. Hide from each query the keys that come
#    after it, and compare with ``is_causal=True``.
# 3. Set the embeddings of the places to zero, and freeze them. Which task can still be learned?
#
# Solutions
# ---------
# **1.** A dot product of :math:`d` random terms grows as :math:`\sqrt d`. Unscaled, one key soon
# takes nearly all the weight before anything is learned, and softmax has little gradient there.
for d in (4, 64, 1024):
    scores = tn.randn(100, d) @ tn.randn(d, 20)
    plain, scaled = (s.softmax(-1).amax(-1).mean() for s in (scores, scores / d**0.5))
    print(f"d = {d:4}: {plain:.2f} unscaled, {scaled:.2f} scaled")
assert plain > 0.9 and scaled < 0.3

# %%
# **2.** A score of :math:`-\infty` gets a weight of exactly 0.
is_later = tn.ones(50, 50, dtype=tn.bool).triu(1)
scores = (q @ k.mT / 16**0.5).masked_fill(is_later, -tn.inf)
causal = F.scaled_dot_product_attention(q, k, v, is_causal=True)
assert tn.allclose(scores.softmax(-1) @ v, causal, atol=1e-5)

# %%
# **3.** Attention by itself sees a set, with no order. That is enough to find the largest digit,
# but not to reverse a row.
accuracies = {}
for task in (reverse, largest):
    model = Reader()
    model.places.weight.requires_grad_(False).zero_()
    accuracies[task] = train(model, task)
    print(f"{task.__name__}: accuracy {accuracies[task]:.1%}")
assert accuracies[reverse] < 0.5 and accuracies[largest] > 0.9
