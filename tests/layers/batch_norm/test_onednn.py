"""What oneDNN asks of BatchNorm: every mode on every layout."""

import itertools

import numpy as np
import pytest
from batch_norm_reference import array, channels_last, close, host, leaf, reference

import tinynet as tn
from tinynet import dispatch
from tinynet import functional as F
from tinynet import layers as nn

SHAPES = [
    (2, 8), (2, 10), (2, 10, 4, 4), (1, 27, 9, 10), (4, 20, 12, 12), (4, 7, 16, 16),
    (2, 9, 16, 8, 20), (2, 23, 10, 8, 4),
]  # fmt: skip
# The channels and the image size at each of GoogLeNet's convolutions.
GOOGLENET = [
    (2, channels, size, size)
    for size, widths in {
        112: [64],
        56: [64, 192],
        28: [16, 32, 64, 96, 128, 192],
        14: [16, 24, 32, 48, 64, 96, 112, 128, 144, 160, 192, 208, 224, 256, 288, 320],
        7: [32, 48, 128, 160, 192, 256, 320, 384],
    }.items()
    for channels in widths
]
LAYOUTS = {"first": lambda x: x, "last": channels_last}
EPS = 1e-3


def sample(shape, dtype=np.float32):
    """x, dy, weight, bias, and a mean and a variance that are not those of x."""
    random = np.random.default_rng(0)
    x, dy = random.normal(0.5, 1, (2, *shape)).astype(dtype)
    weight, bias, mean = random.normal(size=(3, shape[1])).astype(dtype)
    return x, dy, weight, bias, mean, random.uniform(0.5, 2, shape[1]).astype(dtype)


def check_passes(shape, x_layout, dy_layout, own_stats=True, scale=True, shift=True):
    x, dy, weight, bias, *given = sample(shape)
    weight, bias = weight if scale else None, bias if shift else None
    exact = reference(x, dy, weight, bias, EPS, given=None if own_stats else given)
    x, dy = LAYOUTS[x_layout](array(x)), LAYOUTS[dy_layout](array(dy))
    weight, bias = array(weight), array(bias)
    mean, var = dispatch.batch_norm_stats(x) if own_stats else map(array, given)
    close(mean, exact.mean, 1e-7)
    close(var, exact.var, 0, rtol=1e-6)
    y = dispatch.batch_norm_forward(x, mean, var, weight, bias, EPS)
    close(y, exact.y, 1e-6, rtol=1e-6)
    assert y.dtype == x.dtype and y.strides[1:] == x.strides[1:]
    arguments = (dy, x, mean, var, weight, EPS)
    dx, dweight, dbias = dispatch.batch_norm_backward(*arguments, batch_stats=own_stats)
    close(dx, exact.dx, 1e-6 * max(exact.rstd.max(), 1), rtol=1e-6)
    close(dweight, exact.dweight, 1e-6 * exact.count**0.5, rtol=1e-6)
    close(dbias, exact.dbias, 1e-6 * exact.count**0.5, rtol=1e-6)
    alone = dispatch.batch_norm_backward(*arguments, batch_stats=own_stats, weight_grads=False)
    assert alone[1:] == (None, None)
    close(alone[0], host(dx), 0)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("x_layout, dy_layout", list(itertools.product(LAYOUTS, LAYOUTS)))
def test_every_mode(device, full_size, shape, x_layout, dy_layout):
    modes = list(itertools.product([True, False], repeat=3))
    for mode in modes if full_size else modes[::7]:
        check_passes(shape, x_layout, dy_layout, *mode)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_googlenet(main_device, full_size, layout):
    for shape in GOOGLENET if full_size else GOOGLENET[-1:]:
        check_passes(shape, layout, layout)


@pytest.mark.parametrize("statistics_type", [np.float32, np.float64])
def test_backward_uses_the_statistics_that_it_is_handed(device, statistics_type):
    x, dy, weight, _, *given = sample((4, 7, 5, 3))
    exact = reference(x, dy, weight, None, EPS, given=given, batch_stats=True)
    mean, var = (array(values.astype(statistics_type)) for values in given)
    found = dispatch.batch_norm_backward(array(dy), array(x), mean, var, array(weight), EPS)
    for value, expected in zip(found, (exact.dx, exact.dweight, exact.dbias), strict=True):
        close(value, expected, 1e-5)


def blocked(values, block, axis=1):
    """Channels padded with zeros and cut into blocks, whose lanes become the last axis."""
    padding = [(0, -size % block if i == axis else 0) for i, size in enumerate(values.shape)]
    values = np.pad(values, padding)
    split = values.reshape(*values.shape[:axis], -1, block, *values.shape[axis + 1 :])
    return np.moveaxis(split, axis + 1, -1).copy()


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if len(shape) > 2], ids=str)
@pytest.mark.parametrize("block", [8, 16])
@pytest.mark.parametrize("eps", [EPS, 0.0])
def test_blocked_layouts(device, shape, block, eps):
    x, dy, weight, bias, *_ = sample(shape)
    exact = reference(x, dy, weight, bias, eps)
    padding = blocked(np.ones(shape), block) == 0
    x, weight, bias = (leaf(blocked(v, block, int(v.ndim > 1))) for v in (x, weight, bias))
    y = F.batch_norm(x, None, None, weight, bias, True, eps=eps, axis=(1, len(shape)))
    y.backward(tn.tensor(blocked(dy, block)))
    close(y, blocked(exact.y, block), 1e-6, rtol=1e-6)
    close(x.grad, blocked(exact.dx, block), 2e-6, rtol=1e-6)
    close(weight.grad, blocked(exact.dweight, block, 0), 1e-6 * exact.count**0.5, rtol=1e-6)
    close(bias.grad, blocked(exact.dbias, block, 0), 1e-6 * exact.count**0.5, rtol=1e-6)
    assert not host(y)[padding].any() and not host(x.grad)[padding].any()


@pytest.mark.parametrize("shape", [(5, 10), (4, 20, 12, 12), (2, 23, 10, 8, 4)], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("add", [False, True], ids=["relu", "add_relu"])
def test_fused_forms(device, shape, layout, training, add):
    x, dy, weight, bias, *given = sample(shape)
    z = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    statistics = None if training else given
    before = reference(x, None, weight, bias, EPS, given=statistics).y + z * add
    passed = dy * (before > 0)
    exact = reference(x, passed, weight, bias, EPS, given=statistics)
    x, z, weight, bias = map(leaf, (x, z, weight, bias))
    y = F.batch_norm(
        LAYOUTS[layout](x), *map(tn.tensor, given), weight, bias, training, eps=EPS,
        activation="relu", residual=z if add else None,
    )  # fmt: skip
    y.backward(tn.tensor(dy))
    close(y, np.maximum(before, 0), 2e-6, rtol=1e-6)
    close(x.grad, exact.dx, 2e-6, rtol=1e-6)
    close(weight.grad, exact.dweight, 1e-6 * exact.count**0.5, rtol=1e-6)
    close(bias.grad, exact.dbias, 1e-6 * exact.count**0.5, rtol=1e-6)
    if add:
        close(z.grad, passed, 0)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("shape, axis", [((3, 2, 2), 1), ((3, 2, 2), -1), ((3, 1, 2, 2), (1, 3))])
def test_finite_differences(device, full_size, training, activation, shape, axis):
    features = [shape[i] for i in np.atleast_1d(axis)]
    mean, var = tn.randn(features), tn.rand(features) + 0.5

    def fused(x, weight, bias, z):
        return F.batch_norm(
            x, mean, var, weight, bias, training, axis=axis, activation=activation, residual=z
        )

    inputs = [tn.randn(size) for size in (shape, features, features, shape)]
    assert tn.autograd.gradcheck(fused, inputs, order=2 if full_size else 1)


def test_int8_rounds_half_to_even_and_saturates(device):
    x = tn.tensor(np.array([-128, -65, -64, -5, -3, -1, 0, 1, 3, 5, 63, 64, 127], np.int8))
    layer = nn.BatchNorm(2, eps=0).eval()
    layer.weight.data = tn.tensor([0.5, 2.0])
    y = layer(tn.stack([x, x], 1))
    assert y.dtype == tn.int8
    assert y[:, 0].tolist() == [-64, -32, -32, -2, -2, 0, 0, 0, 2, 2, 32, 32, 64]
    assert y[:, 1].tolist() == [-128, -128, -128, -10, -6, -2, 0, 2, 6, 10, 126, 127, 127]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("relu", [False, True])
def test_int8_inference(device, shape, layout, relu):
    random = np.random.default_rng(0)
    x = random.integers(-128, 128, shape, np.int8)
    # Halves and powers of two keep float32 exact, so that every tie is a true one.
    weight, bias, mean = random.integers(-6, 7, (3, shape[1])).astype(np.float32) / 2
    var = random.choice([0.25, 1, 4, 16], shape[1]).astype(np.float32)
    exact = reference(x, None, weight, bias, 0, given=(mean, var)).y
    y = dispatch.batch_norm_forward(
        LAYOUTS[layout](array(x)), *map(array, (mean, var, weight, bias)), 0, relu=relu
    )
    assert y.dtype == np.int8
    close(y, np.rint(exact).clip(0 if relu else -128, 127), 0)


def test_int8_cannot_train(device):
    with pytest.raises(TypeError, match="expected floats, but got int8"):
        nn.BatchNorm(2)(tn.zeros(4, 2, dtype=tn.int8))


@pytest.mark.parametrize("shape", [(0, 27, 9, 10), (1, 0, 10, 9), (4, 20, 0, 12)], ids=str)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("create_graph", [False, True])
def test_empty_inputs(device, shape, training, create_graph):
    layer, x = nn.BatchNorm(shape[1]).train(training), tn.zeros(shape, requires_grad=True)
    y = layer(x)
    y.backward(tn.zeros(shape), create_graph=create_graph)
    assert y.shape == x.grad.shape == shape
    close(layer.weight.grad, np.zeros(shape[1]), 0)
    close(layer.bias.grad, np.zeros(shape[1]), 0)
