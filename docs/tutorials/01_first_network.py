"""
1. Train a first network
========================

Data, a model, a loss and an optimizer: teach a small net to tell three spiral arms apart.
"""

# %%
# The data
# --------
# Each example is a point in the plane, and its *label* is the arm that it lies on: 0, 1 or 2. Both
# are held in *tensors*, which work much like NumPy's arrays. We keep a second set aside, to judge
# the net on points that it has not seen.
import matplotlib.pyplot as plt

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset

# sphinx_gallery_thumbnail_number = 2
tn.manual_seed(0)


def spiral(count):
    arm, radius = tn.arange(count) % 3, 0.1 + 0.9 * tn.rand(count)
    angle = 2.094 * arm + 6 * radius + 0.25 * tn.randn(count)
    return tn.stack([radius * angle.cos(), radius * angle.sin()], 1), arm


points, labels = spiral(960)
test_points, test_labels = spiral(300)

plt.figure(figsize=(3.6, 3.6), layout="constrained")
plt.scatter(points[:, 0], points[:, 1], c=labels, s=8)
plt.show()

# %%
# The model
# ---------
# A model is a function with adjustable numbers in it, called *parameters*. A ``Linear`` layer
# multiplies its input by a matrix of them, the weights, and adds a bias. A ``ReLU`` turns negative
# numbers into 0. This net takes a point's two coordinates and gives a score for each arm, and the
# highest score is its guess. Its parameters start at random, so it is right a third of the time.
model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3))


def accuracy(model):
    return (model(test_points).argmax(1) == test_labels).float().mean().item()


print("parameters:", sum(parameter.numel() for parameter in model.parameters()))
print(f"held-out accuracy: {accuracy(model):.1%}")

# %%
# The loop
# --------
# The *loss* says in one number how wrong the scores are.
# :func:`~tinynet.functional.cross_entropy` is small when the right arm has much the highest score.
# ``backward`` finds, for every parameter, how the loss would change if that parameter grew a
# little: its *gradient*. The *optimizer* then nudges each parameter the other way.
#
# We do that for a *batch* of 64 points at a time. One pass over all the points is an *epoch*.
loader = DataLoader(TensorDataset(points, labels), batch_size=64, shuffle=True)


def train(model, epochs, lr=0.01):
    optimizer, losses = optim.Adam(model.parameters(), lr), []
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()  # forget the last batch's gradients
            loss = F.cross_entropy(model(x), y)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return losses


losses = train(model, epochs=30)
print(f"held-out accuracy: {accuracy(model):.1%}")
assert accuracy(model) > 0.95

# %%
# What it has learned
# -------------------
# Ask the net about every point of a grid, and you see the regions that it has bent round the arms.
# Its loss started near :math:`\ln 3 \approx 1.1`, the price of an even guess among three classes.
# If a net of yours starts far from an even guess, look for a mistake before you train.


def show(model, losses):
    ticks = tn.linspace(-1.1, 1.1, 120)
    grid = tn.stack(tn.meshgrid(ticks, ticks, indexing="xy"), -1)
    _, (left, right) = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
    left.imshow(model(grid).argmax(-1), extent=(-1.1, 1.1, -1.1, 1.1), origin="lower", alpha=0.3)
    left.scatter(test_points[:, 0], test_points[:, 1], c=test_labels, s=8)
    right.plot(losses, linewidth=0.8)
    right.set(xlabel="step", ylabel="training loss", ylim=(0, None))
    plt.show()


show(model, losses)

# %%
# Larger nets train by the same few lines. The one mystery in them is ``backward``, and the next
# three tutorials open it.
#
# Exercises
# ---------
# 1. Leave out the two ReLUs and train again. What shape do the regions have, and why?
# 2. ``lr``, the *learning rate*, is the size of each nudge. Try 0.0001 and 1.
# 3. Models that are more than a chain of layers are written as a subclass of
#    :class:`~tinynet.layers.Module`. Write one that adds the middle layer's input to its output.
#
# Solutions
# ---------
# **1.** A linear function of a linear function is linear, so the borders are straight however many
# layers there are.
straight = nn.Sequential(nn.Linear(2, 64), nn.Linear(64, 64), nn.Linear(64, 3))
show(straight, train(straight, epochs=10))
assert accuracy(straight) < 0.6

# %%
# **2.** Small steps get nowhere in the time, and large ones overshoot.
for lr in (0.0001, 1):
    other = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
    )
    train(other, epochs=30, lr=lr)
    print(f"lr = {lr}: held-out accuracy {accuracy(other):.1%}")
    assert accuracy(other) < accuracy(model)

# %%
# **3.** A Module finds its parameters among its attributes, and calling it runs ``forward``.


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.middle, self.last = nn.Linear(2, 64), nn.Linear(64, 64), nn.Linear(64, 3)

    def forward(self, x):
        x = self.first(x).relu()
        return self.last(x + self.middle(x).relu())


residual = Residual()
train(residual, epochs=30)
print(f"held-out accuracy: {accuracy(residual):.1%}")
assert accuracy(residual) > 0.95
