"""
4. BatchNorm from the formula up
================================

Write BatchNorm in three lines, derive its gradient, and see what it does for a deep net.
"""

# %%
# The formula
# -----------
# Each feature has a mean :math:`\mu` and a biased variance :math:`v` over the :math:`m` rows of the
# batch. BatchNorm standardises the feature, then applies a learned scale and shift:
#
# .. math:: \hat x = \frac{x - \mu}{\sqrt{v + \epsilon}} \qquad y = \gamma \hat x + \beta
import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

tn.manual_seed(0)
x = (5 + 3 * tn.randn(16, 4)).double().requires_grad_()
gamma, beta = tn.randn(2, 4).double()

r = tn.rsqrt(x.var(0, unbiased=False) + 1e-5)
x_hat = (x - x.mean(0)) * r
y = gamma * x_hat + beta

fused = F.batch_norm(x, None, None, gamma, beta, training=True)
print("the same as F.batch_norm:", tn.allclose(y, fused))

# %%
# The gradient
# ------------
# Every row moves :math:`\mu` and :math:`v`, and through them every other row. Write :math:`g` for
# the gradient of :math:`y`, and a bar for the mean over the batch. The three paths sum to
#
# .. math:: \frac{\partial L}{\partial x} = \frac{\gamma}{\sqrt{v + \epsilon}}
#    \left( g - \overline{g} - \hat x \, \overline{g \hat x} \right)
#
# The two subtractions remove whatever would only shift or stretch the batch, since the layer would
# undo that anyway. The fused op computes this formula directly; autograd finds it step by step.
g = tn.randn_like(y)
by_hand = gamma * r * (g - g.mean(0) - x_hat * (g * x_hat).mean(0))
for name, output in {"three lines": y, "fused op": fused}.items():
    (gradient,) = tn.autograd.grad(output, x, g)
    print(f"{name}: differs from the formula by {(gradient - by_hand).abs().max():.0e}")
    assert tn.allclose(gradient, by_hand)

# %%
# Activations, layer by layer
# ---------------------------
# Take six hidden layers, with and without BatchNorm, and look at them before any training. Forward
# hooks measure how much each ReLU's output varies from one handwritten digit to another.
digits = load_digits()
images, labels = tn.tensor(digits.data / 16).float(), tn.tensor(digits.target)


def deep_net(normalise):
    tn.manual_seed(0)
    layers = []
    for _ in range(6):
        layers += [nn.Linear(64, 64), nn.BatchNorm1d(64) if normalise else nn.Identity(), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(64, 10))


def spread_by_layer(model):
    spreads = []
    for layer in model:
        if isinstance(layer, nn.ReLU):
            layer.register_forward_hook(lambda _, args, y: spreads.append(y.std(0).mean().item()))
    model(images)
    return spreads


KINDS = {"without BatchNorm": False, "with BatchNorm": True}
plt.figure(figsize=(7, 3.2), layout="constrained")
for name, normalise in KINDS.items():
    plt.semilogy(range(1, 7), spread_by_layer(deep_net(normalise)), "o-", label=name)
plt.xlabel("layer")
plt.ylabel("standard deviation over images")
plt.legend()
plt.show()

# %%
# Without BatchNorm each layer shrinks the signal by about the same factor, so that the last sees
# little difference between images. With it, every layer starts at the same scale.
#
# Learning rates
# --------------
# Now train both nets at four learning rates.
# sphinx_gallery_thumbnail_number = 2


def train(model, lr):
    optimizer, losses = optim.SGD(model.parameters(), lr, momentum=0.9), []
    for rows in tn.randint(len(images), (300, 64)):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[rows]), labels[rows])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return tn.tensor(losses).reshape(-1, 10).mean(1)


figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
for axes, (name, normalise) in zip(panels, KINDS.items(), strict=True):
    for lr in (0.003, 0.03, 0.1, 0.3):
        losses = train(deep_net(normalise), lr)
        axes.plot(range(10, 301, 10), losses, label=f"lr = {lr}")
        print(f"{name}, lr = {lr}: final loss {losses[-1]:.2f}")
    axes.set(title=name, xlabel="step", ylim=(0, 2.6))
panels[0].set_ylabel("training loss")
panels[0].legend()
plt.show()

# %%
# The plain net learns only in a narrow band of rates, and late; elsewhere it stays near
# :math:`\ln 10 \approx 2.3`, an even guess. The normalised one learns at rates a hundred times
# apart. A careful initialisation such as
# :func:`~tinynet.layers.init.kaiming_normal_` also mends the shrinking signal, but only at the
# start; BatchNorm restores the scale at every step.
#
# The price is that a row's output depends on the rest of its batch. The next tutorial is about
# what to do when there is no batch.
