"""
6. BatchNorm from the formula up
================================

Write BatchNorm in three lines, derive its gradient, and see what it does for a deep net.
"""

# %%
# The formula
# -----------
# Each feature has a mean :math:`\mu` and a biased variance :math:`v` over the :math:`m` rows of the
# batch. BatchNorm standardises the feature, then applies a learned scale and shift:
#
# .. math:: z = \frac{x - \mu}{\sqrt{v + \epsilon}} \qquad y = \gamma z + \beta
import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

# sphinx_gallery_thumbnail_number = 2
tn.manual_seed(0)
x = (5 + 3 * tn.randn(16, 4)).double().requires_grad_()
gamma, beta = tn.randn(2, 4).double()

r = tn.rsqrt(x.var(0, unbiased=False) + 1e-5)
z = (x - x.mean(0)) * r
y = gamma * z + beta

fused = F.batch_norm(x, None, None, gamma, beta, training=True)
print("the same as F.batch_norm:", tn.allclose(y, fused))

# %%
# The gradient
# ------------
# Write :math:`g_i` for the gradient of the loss :math:`L` at :math:`y_i`, and
# :math:`r = (v + \epsilon)^{-1/2}`, so that :math:`y_i = \gamma r (x_i - \mu) + \beta`. The value
# :math:`x_j` reaches the loss by three paths, and the chain rule adds them.
#
# *Directly.* With :math:`\mu` and :math:`v` held still, :math:`x_j` moves only :math:`y_j`, at the
# rate :math:`\gamma r`. That brings :math:`\gamma r g_j`.
#
# *Through the mean.* :math:`x_j` moves :math:`\mu` at the rate :math:`1/m`, and :math:`\mu` moves
# every :math:`y_i` at the rate :math:`-\gamma r`. That brings
#
# .. math:: \frac{1}{m} \sum_i (-\gamma r) \, g_i = -\gamma r \, \text{mean}(g)
#
# *Through the variance.* As :math:`v = \frac{1}{m} \sum_i (x_i - \mu)^2`, :math:`x_j` moves it at
# the rate :math:`2 (x_j - \mu) / m`. (The mean moves too, but that adds nothing, since the
# deviations sum to 0.) Then :math:`v` moves :math:`r` at the rate :math:`-r^3 / 2`, and :math:`r`
# moves every :math:`y_i` at the rate :math:`\gamma (x_i - \mu)`. With
# :math:`z = r (x - \mu)`, that brings
#
# .. math:: \frac{2 (x_j - \mu)}{m} \cdot \frac{-r^3}{2} \cdot \sum_i \gamma (x_i - \mu) \, g_i
#    = -\gamma r \, z_j \, \text{mean}(g z)
#
# Together they make
#
# .. math:: \frac{\partial L}{\partial x_j}
#    = \gamma r \, [ g_j - \text{mean}(g) - z_j \, \text{mean}(g z) ]
#
# The two subtractions remove whatever would only shift or stretch the batch, since the layer would
# undo that anyway. The fused op computes this formula directly; autograd finds it step by step.
g = tn.randn_like(y)
by_hand = gamma * r * (g - g.mean(0) - z * (g * z).mean(0))
for name, output in {"three lines": y, "fused op": fused}.items():
    (gradient,) = tn.autograd.grad(output, x, g)
    print(f"{name}: differs from the formula by {(gradient - by_hand).abs().max():.0e}")
    assert tn.allclose(gradient, by_hand)

# %%
# The scale of the signal
# -----------------------
# Take eight hidden layers, and look at them before any training. Forward hooks measure how much
# each ReLU's output varies from one handwritten digit to another.
#
# A plain net depends on how its weights start. With ``Linear``'s default, each layer shrinks the
# signal. Kaiming He's initialisation, :func:`~tinynet.layers.init.kaiming_normal_`, is worked out
# to keep its size through ReLUs. BatchNorm keeps it whatever the weights are.
digits = load_digits()
images, labels = tn.tensor(digits.data / 16).float(), tn.tensor(digits.target)


def deep_net(normalise, kaiming=True):
    tn.manual_seed(0)
    layers = []
    for _ in range(8):
        linear = nn.Linear(64, 64)
        if kaiming:
            nn.init.kaiming_normal_(linear.weight)
            nn.init.zeros_(linear.bias)
        layers += [linear, nn.BatchNorm1d(64) if normalise else nn.Identity(), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(64, 10))


def spread_by_layer(model):
    spreads = []
    for layer in model:
        if isinstance(layer, nn.ReLU):
            layer.register_forward_hook(lambda _, args, y: spreads.append(y.std(0).mean().item()))
    model(images)
    return spreads


nets = {
    "plain, default start": deep_net(normalise=False, kaiming=False),
    "plain, Kaiming start": deep_net(normalise=False),
    "BatchNorm, default start": deep_net(normalise=True, kaiming=False),
}
plt.figure(figsize=(7, 3.2), layout="constrained")
for name, net in nets.items():
    plt.semilogy(range(1, 9), spread_by_layer(net), "o-", label=name)
plt.xlabel("layer")
plt.ylabel("standard deviation over images")
plt.legend()
plt.show()

# %%
# Learning rates
# --------------
# To beat a net that starts so badly would prove little. So both nets now get Kaiming's start, and
# we train them at four learning rates.


def train(model, lr, batch_size=64):
    optimizer, losses = optim.SGD(model.parameters(), lr, momentum=0.9), []
    for rows in tn.randint(len(images), (300, batch_size)):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[rows]), labels[rows])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return tn.tensor(losses).reshape(-1, 10).mean(1)


figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
for axes, name in zip(panels, ("plain", "BatchNorm"), strict=True):
    for lr in (0.003, 0.03, 0.1, 0.3):
        losses = train(deep_net(normalise=name == "BatchNorm"), lr)
        axes.plot(range(10, 301, 10), losses, label=f"lr = {lr}")
        print(f"{name}, lr = {lr}: final loss {losses[-1]:.2f}")
    axes.set(title=name, xlabel="step", ylim=(0, 2.6))
panels[0].set_ylabel("training loss")
panels[1].legend()
plt.show()

# %%
# Well started and at the right rate, the plain net learns about as well. But a good start sets the
# scale only once. Large steps spoil it, and the loss overflows or stays at an even guess. BatchNorm
# restores the scale at every step, so its net learns at rates a hundred times apart. What it buys
# here is less need for tuning.
#
# The price is that a row's output depends on the rest of its batch. The next tutorial is about
# what to do when there is no batch.
#
# Exercises
# ---------
# 1. Derive the gradients of :math:`\gamma` and :math:`\beta`, and check them.
# 2. A ``Linear`` before a BatchNorm is often given ``bias=False``. Use the formula to say why.
# 3. Train the normalised net on batches of two rows. What does BatchNorm make of two values?
#
# Solutions
# ---------
# **1.** Each is used once in every row, with the factors :math:`z_i` and 1. So their gradients
# are :math:`\sum_i g_i z_i` and :math:`\sum_i g_i`.
y = F.batch_norm(x, None, None, gamma.requires_grad_(), beta.requires_grad_(), training=True)
y.backward(g)
assert tn.allclose(gamma.grad, (g * z).sum(0)) and tn.allclose(beta.grad, g.sum(0))

# %%
# **2.** A bias is added to every row, so its gradient is the sum of the rows' gradients. In that
# sum the first two terms cancel, and so does the third, since :math:`z` sums to 0. The bias
# would never learn, and subtracting the mean removes it anyway.
print(f"{by_hand.sum(0).abs().max():.0e}")
assert by_hand.sum(0).abs().max() < 1e-12

# %%
# **3.** Any two values become -1 and 1, so all that gets through is which was the larger.
print(nn.BatchNorm1d(2, affine=False)(tn.tensor([[1.0, 5.0], [2.0, -300.0]])))
losses = train(deep_net(normalise=True), lr=0.003, batch_size=2)
print(f"final loss {losses[-1]:.2f}")
assert losses[-1] > 1.5
