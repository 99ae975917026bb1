"""
7. Running statistics and momentum
==================================

Why a net with BatchNorm can do well in training and badly in eval mode, and how to cure it.
"""

# %%
# Train against eval
# ------------------
# In training, BatchNorm uses the batch's own mean and variance. A single input has no batch, so the
# layer also keeps *running* statistics, and after ``model.eval()`` it uses those. They start at 0
# and 1, and each training batch moves them by a fraction :math:`f`, the *momentum*:
#
# .. math:: \text{running} \leftarrow (1 - f) \cdot \text{running} + f \cdot \text{batch}
import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset

# sphinx_gallery_thumbnail_number = 2
tn.manual_seed(0)
layer = nn.BatchNorm(1, momentum=0.1, affine=False)
x = tn.tensor([[1.0], [2.0], [3.0], [4.0]])
print("train:", layer(x).T)
print("running mean and variance:", layer.running_mean, layer.running_var)
print("eval: ", layer.eval()(x).T)

# %%
# One batch has moved the mean only a tenth of the way to 2.5, so the two modes disagree. (The
# batch is normalised with its biased variance, 1.25, but the unbiased one, 1.67, is what is kept.)
#
# Choosing the momentum
# ---------------------
# A high momentum follows changes quickly and is noisy; a low one is smooth and lags by about
# :math:`1/f` steps. ``momentum=None`` weighs all batches alike, which is best while the data stands
# still and worst once it moves. A layer's input moves whenever the weights before it do.
truth = tn.cat([tn.full((150,), 2.0), tn.full((150,), 4.0)])
plt.figure(figsize=(7, 3.4), layout="constrained")
plt.plot(truth, "k--", label="true mean")
for momentum in (0.5, 0.1, 0.01, None):
    layer, means = nn.BatchNorm(1, momentum=momentum), []
    for mean in truth:
        layer(mean + tn.randn(16, 1))
        means.append(layer.running_mean.item())
    plt.plot(means, linewidth=1, label=f"momentum={momentum}")
plt.xlabel("batch")
plt.ylabel("running mean")
plt.legend(fontsize=8)
plt.show()

# %%
# The frameworks disagree
# -----------------------
# For PyTorch and tinynet, momentum is the weight of the *new batch*. For Keras, Flax, ONNX,
# PaddlePaddle and Chainer it is the weight of the *old value*, so Keras's 0.99 is our 0.01. They
# differ in ``eps`` and in the variance that they keep, too.
# :meth:`~tinynet.layers.BatchNorm.from_convention` translates:
print(f"{'':8} {'momentum':9} {'window':7} {'eps':7} unbiased")
for name in ("keras", "flax", "onnx", "paddle", "chainer", "dlib"):
    layer = nn.BatchNorm.from_convention(name, 1)
    print(f"{name:8} {layer.momentum!s:9} {layer.window!s:7} {layer.eps:<7} {layer.unbiased}")

# %%
# A mismatch
# ----------
# Keras's slow default suits long runs. Use it for a short one, and the net learns but eval mode
# does not show it. To measure with batch statistics without teaching the layers the held-out data,
# we pause their updates.
digits = load_digits()
order = tn.randperm(len(digits.target))
images, labels = tn.tensor(digits.images[:, None] / 16).float(), tn.tensor(digits.target)
loader = DataLoader(TensorDataset(images[order[360:]], labels[order[360:]]), 64, shuffle=True)

model = nn.Sequential(
    nn.Conv2d(1, 16, 3, bias=False),
    nn.BatchNorm.from_convention("keras", 16),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, bias=False),
    nn.BatchNorm.from_convention("keras", 32),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(32, 10),
)


def accuracy(training):
    with tn.no_grad(), nn.pause_batch_norm_updates(model):
        guesses = model.train(training)(images[order[:360]]).argmax(1)
    return (guesses == labels[order[:360]]).float().mean().item()


optimizer, history = optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
for _ in range(3):
    for step, (x, y) in enumerate(loader):
        optimizer.zero_grad()
        F.cross_entropy(model.train()(x), y).backward()
        optimizer.step()
        if step % 4 == 0:
            history.append((model[1].num_batches_tracked.item(), accuracy(True), accuracy(False)))
before = accuracy(False)
print(f"held-out accuracy: {accuracy(True):.1%} in train mode, {before:.1%} in eval mode")

# %%
# The diagnosis
# -------------
# :func:`~tinynet.layers.diagnose_batch_norm` compares each layer's running statistics with the data
# that really reaches it, and changes nothing.
print(nn.diagnose_batch_norm(model, loader))

# %%
# The cure
# --------
# Half of each running statistic is still its starting value, since :math:`0.99^{69} \approx 0.5`.
# The weights are fine, so there is no need to train again:
# :func:`~tinynet.layers.update_batch_norm` measures the statistics exactly.
nn.update_batch_norm(model, loader)
after = accuracy(False)
print(nn.diagnose_batch_norm(model, loader))
print(f"held-out accuracy: {after:.1%} in eval mode")
assert after > before + 0.1

steps, in_train, in_eval = zip(*history, strict=True)
plt.figure(figsize=(7, 3.4), layout="constrained")
plt.plot(steps, in_train, label="train mode")
plt.plot(steps, in_eval, label="eval mode")
plt.plot(3 * len(loader), after, "*", markersize=14, label="eval mode, after update_batch_norm")
plt.xlabel("step")
plt.ylabel("held-out accuracy")
plt.legend()
plt.show()

# %%
# :doc:`/batch_norm` covers the other faults that the diagnosis knows, and freezing for fine-tuning.
#
# Exercises
# ---------
# 1. With a momentum of 0.01, how many batches does it take until less than 1% of a running
#    statistic is its starting value?
# 2. A new scanner makes every image fainter: ``0.3 * x``. Mend the net without any labels.
#
# Solutions
# ---------
# **1.** :math:`0.99^n` falls below 0.01 at :math:`n = 459`.
layer, batches = nn.BatchNorm(1, momentum=0.01), 0
while layer.running_var >= 0.01:  # it starts at 1, and these batches have no variance
    layer(tn.zeros(2, 1))
    batches += 1
print(batches)
assert batches == 459

# %%
# **2.** Measure the statistics on the new images. The first BatchNorm then undoes the change.
images = 0.3 * images
faint = accuracy(False)
nn.update_batch_norm(model, images[order[360:]].split(64))
print(f"held-out accuracy: {faint:.1%}, and then {accuracy(False):.1%}")
assert faint < after - 0.1 and accuracy(False) > after - 0.02
