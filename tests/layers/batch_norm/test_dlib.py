"""What dlib asks of BatchNorm: per activation and per channel, every device agrees."""

import numpy as np
import pytest
from batch_norm_reference import close, host, leaf, reference

import tinynet as tn
from tinynet import dispatch
from tinynet import layers as nn

modes = pytest.mark.parametrize("axis", [(1, 2, 3), (1,)], ids=["activation", "channel"])


def train_once(x, dy, axis, device):
    features = tuple(x.shape[i] for i in axis)
    layer = nn.BatchNorm(features, eps=1e-4, momentum=1, device=device)
    nn.init.constant_(layer.weight, 2)
    nn.init.constant_(layer.bias, 3)
    layer.running_mean.fill_(float("nan"))  # a factor of 1 overwrites whatever was there
    layer.running_var.fill_(float("inf"))
    x = tn.tensor(x, device=device, requires_grad=True)
    y = layer(x)
    y.backward(tn.tensor(dy, device=device))
    mean, var = dispatch.batch_norm_stats(x.array, axis)
    found = dict(y=y, dx=x.grad, dweight=layer.weight.grad, dbias=layer.bias.grad)
    found |= dict(mean=mean, rstd=(var + 1e-4) ** -0.5)
    found |= dict(running_mean=layer.running_mean, running_var=layer.running_var)
    return {name: host(value) for name, value in found.items()}


def check_agreement(shape, axis, device):
    x, dy = np.random.default_rng(0).random((2, *shape), np.float32)
    features = tuple(shape[i] for i in axis)
    exact = reference(x, dy, np.full(features, 2), np.full(features, 3), 1e-4, axis)
    exact.running_mean = exact.mean
    exact.running_var = exact.var * exact.count / (exact.count - 1)
    tolerances = {}
    if axis == (1,):
        tolerances["dbias"] = 1e-4 * dy.sum((0, 2, 3), np.float64)
        tolerances["dweight"] = 1e-4 * np.abs(dy * exact.xhat).sum((0, 2, 3))
    found = train_once(x, dy, axis, device)
    for expected in [vars(exact)] + ([] if device == "cpu" else [train_once(x, dy, axis, "cpu")]):
        for name, value in found.items():
            assert value.shape == expected[name].shape, name
            assert (np.abs(value - expected[name]) <= tolerances.get(name, 1e-4)).all(), name


@modes
def test_agreement(device, axis):
    check_agreement((16, 3, 5, 7), axis, device)


@pytest.mark.slow
@modes
def test_agreement_at_full_size(main_device, full_size, axis):
    check_agreement((64, 20, 100, 100) if full_size else (64, 4, 10, 10), axis, main_device)


@pytest.mark.parametrize("features", [(2, 2, 3), 2], ids=["activation", "channel"])
@pytest.mark.parametrize("training", [True, False])
def test_finite_differences(device, features, training):
    layer = nn.BatchNorm.from_convention("dlib", features)
    nn.init.normal_(layer.weight)
    layer(tn.randn(4, 2, 2, 3))
    assert tn.autograd.gradcheck(layer.train(training), tn.randn(4, 2, 2, 3))


def test_the_window_caps_the_averaging(device):
    layer = nn.BatchNorm(2, window=3, dtype=tn.float64)
    mean, var = np.zeros(2), np.ones(2)
    batches = np.random.default_rng(0).normal(3, 2, (7, 5, 2))
    for x, f in zip(batches, [1, 1 / 2, 1 / 3, 1 / 4, 1 / 4, 1 / 4, 1 / 4], strict=True):
        layer(leaf(x))
        mean, var = (1 - f) * mean + f * x.mean(0), (1 - f) * var + f * x.var(0, ddof=1)
        close(layer.running_mean, mean, 1e-13)
        close(layer.running_var, var, 1e-13)
    assert layer.num_batches_tracked.item() == 7


def test_inference_reproduces_training_on_the_same_batch(device):
    layer, x = nn.BatchNorm((3, 4, 5), momentum=1, unbiased=False), tn.rand(8, 3, 4, 5)
    trained = host(layer(x))
    close(layer.eval()(x), trained, 1e-5)
