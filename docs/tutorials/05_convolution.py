"""
5. Convolution
==============

Slide one small filter over an image, and see why a net that does so needs fewer examples.
"""

# %%
# A sliding window
# ----------------
# A stroke looks the same wherever it is in a picture, so the weights that find it should be the
# same everywhere too. A convolution lays a small *filter* :math:`w` over each place in the image,
# multiplies the pixels under it, and sums:
#
# .. math:: y_{i,j} = \sum_{u,v} w_{u,v} \, x_{i+u,\,j+v}
#
# (A mathematician would flip the filter first. Nets learn their filters, so they don't bother.)
import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

tn.manual_seed(0)
digits = load_digits()
images, labels = tn.tensor(digits.images[:, None] / 16).float(), tn.tensor(digits.target)


def slide(image, w):
    size = len(w)
    y = tn.zeros(image.shape[0] - size + 1, image.shape[1] - size + 1)
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            y[i, j] = (image[i : i + size, j : j + size] * w).sum()
    return y


# %%
# This filter takes the pixels on its left from those on its right, so it answers to upright edges.
# Turned on its side, it finds level ones. Red is positive and blue negative.
edge = tn.tensor([[-1.0, 0, 1], [-1, 0, 1], [-1, 0, 1]])
zero = F.pad(images[0, 0], (2, 2, 2, 2))
pictures = {"image": zero, "upright edges": slide(zero, edge), "level edges": slide(zero, edge.T)}

_, panels = plt.subplots(1, 3, figsize=(7.5, 2.8), layout="constrained")
for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
    axes.imshow(picture, cmap="RdBu_r", vmin=-picture.abs().max(), vmax=picture.abs().max())
    axes.set(title=title, xticks=[], yticks=[])
plt.show()

# %%
# Channels
# --------
# A layer has many filters, and each makes one picture, called a *channel*. The next layer's filters
# look at all those channels at once. So :func:`~tinynet.functional.conv2d` takes images of shape
# (batch, channels, height, width), and filters of shape (channels out, channels in, height, width).
filters = tn.stack([edge, edge.T])[:, None]
y = F.conv2d(zero[None, None], filters)
print(filters.shape, "gives", y.shape)
assert tn.allclose(y[0, 1], slide(zero, edge.T), atol=1e-5)

# %%
# A filter of 3 by 3 loses a pixel at each border, unless ``padding=1`` puts zeros there first.
# ``stride=2`` takes every second place. *Max pooling* also halves a picture, by keeping the largest
# of each 2 by 2 block: it remembers that a stroke was found, and forgets exactly where.
print("plain  ", F.conv2d(images, filters).shape)
print("padded ", F.conv2d(images, filters, padding=1).shape)
print("strided", F.conv2d(images, filters, padding=1, stride=2).shape)
print("pooled ", F.max_pool2d(images, 2).shape)

# %%
# The gradient is a convolution too
# ---------------------------------
# Each weight is used at every place, so its paths add. With :math:`g` for the gradient of
# :math:`y`, that sum is the formula above again, with :math:`g` as the filter:
#
# .. math:: \frac{\partial L}{\partial w_{u,v}} = \sum_{i,j} g_{i,j} \, x_{i+u,\,j+v}
x, w, g = tn.randn(8, 8, requires_grad=True), tn.randn(3, 3, requires_grad=True), tn.randn(6, 6)
slide(x, w).backward(g)
assert tn.allclose(w.grad, slide(x, g), atol=1e-4)

# %%
# Digits that move
# ----------------
# Put each digit at a random place on a canvas of 16 by 16, and train two nets. The dense one has a
# weight for every pixel, and must learn each digit again at each place. The convolutional one ends
# by taking each channel's largest value, wherever that is.
canvases = tn.zeros(len(images), 1, 16, 16)
for n, (top, left) in enumerate(tn.randint(9, (len(images), 2)).tolist()):
    canvases[n, :, top : top + 8, left : left + 8] = images[n]
training, held_out = tn.randperm(len(images)).split(1440)


def dense_net():
    return nn.Sequential(nn.Flatten(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10))


def conv_net():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 32, 3, padding=1),
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    )


def train(model, canvases):
    optimizer = optim.Adam(model.parameters(), lr=0.005)
    for _ in range(15):
        for rows in training[tn.randperm(len(training))].split(48):
            optimizer.zero_grad()
            F.cross_entropy(model(canvases[rows]), labels[rows]).backward()
            optimizer.step()
    accuracy = (model(canvases[held_out]).argmax(1) == labels[held_out]).float().mean()
    count = sum(parameter.numel() for parameter in model.parameters())
    print(f"{count:6} parameters, held-out accuracy {accuracy:.1%}")
    return accuracy


model = conv_net()
dense_accuracy, conv_accuracy = train(dense_net(), canvases), train(model, canvases)
assert conv_accuracy > dense_accuracy + 0.2

# %%
# Here are some of the first layer's filters, and what each one finds in a digit. Nobody chose them,
# yet several look for edges.
with tn.no_grad():
    found = model[0](canvases[:1])[0]
    _, panels = plt.subplots(2, 8, figsize=(9, 2.4), layout="constrained")
    for channel, (above, below) in enumerate(panels.T):
        above.imshow(model[0].weight[channel, 0], cmap="RdBu_r", vmin=-0.6, vmax=0.6)
        below.imshow(found[channel].relu(), cmap="gray_r")
plt.setp(panels, xticks=[], yticks=[])
plt.show()

# %%
# Exercises
# ---------
# 1. Write the gradient of the image, ``x.grad`` above, as a call of ``slide``.
# 2. How much of the image does one output of three 3 by 3 layers see? Ask autograd.
# 3. Shuffle the 256 pixels, in the same way for every canvas, and train both nets again. Which one
#    notices?
#
# Solutions
# ---------
# **1.** Each pixel lies under nine windows, and meets the weights in reverse order. So pad
# :math:`g`, and slide the flipped filter over it.
assert tn.allclose(x.grad, slide(F.pad(g, (2, 2, 2, 2)), w.flip(0, 1)), atol=1e-4)

# %%
# **2.** The pixels that it sees are those with a gradient. Each layer adds one on every side, which
# makes 7 by 7.
image = tn.zeros(1, 1, 11, 11, requires_grad=True)
layers = nn.Sequential(*(nn.Conv2d(1, 1, 3) for _ in range(3)))
layers(image)[0, 0, 2, 2].backward()
print(image.grad.count_nonzero())
assert image.grad.count_nonzero() == 7 * 7

# %%
# **3.** The dense net never knew which pixels were neighbours, so it does about as well as before.
# The convolutional net's whole advantage lay in assuming that neighbours belong together.
shuffled = canvases.flatten(1)[:, tn.randperm(256)].reshape(canvases.shape)
assert abs(train(dense_net(), shuffled) - dense_accuracy) < 0.15
assert train(conv_net(), shuffled) < conv_accuracy - 0.2
