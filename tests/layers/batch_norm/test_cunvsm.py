"""What cuNVSM asks of BatchNorm: a bias only, in place, and the same bits every time."""

import numpy as np
import pytest
from batch_norm_reference import array, close, host, leaf, reference

import tinynet as tn
from tinynet import dispatch
from tinynet import layers as nn


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64])
@pytest.mark.parametrize("value", [1.0, 0.1, -12345.678, 1e30])
@pytest.mark.parametrize("eps", [1e-5, 0.0])
def test_a_constant_input_gives_exactly_zero(device, dtype, value, eps):
    layer = nn.BatchNorm(10, eps, scale=False, dtype=dtype)
    assert layer.weight is None
    close(layer(tn.full((100, 10), value, dtype=dtype)), np.zeros((100, 10)), 0)


def check_in_place(rows, columns, dtype):
    values = np.arange(rows * columns, dtype=dtype).reshape(rows, columns)
    upstream = np.random.default_rng(0).random(values.shape, dtype)
    x, dy, bias = array(values), array(upstream), array(np.linspace(-1, 1, columns, dtype=dtype))
    mean, var = dispatch.batch_norm_stats(x)
    again = dispatch.batch_norm_stats(x.copy())
    assert host(mean).tobytes() + host(var).tobytes() == b"".join(host(a).tobytes() for a in again)

    apart = dispatch.batch_norm_backward(dy, x, mean, var, None, 1e-5)
    together = dispatch.batch_norm_backward(dy, x, mean, var, None, 1e-5, out=dy)
    assert together[0] is dy
    for a, b in zip(apart, together, strict=True):
        assert host(a).tobytes() == host(b).tobytes()

    y = dispatch.batch_norm_forward(x, mean, var, None, bias, 1e-5)
    assert dispatch.batch_norm_forward(x, mean, var, None, bias, 1e-5, out=x) is x
    assert host(x).tobytes() == host(y).tobytes()

    exact = reference(values[:, -3:], upstream[:, -3:], None, host(bias)[-3:])
    close(y[:, -3:], exact.y, 2e-6)
    close(dy[:, -3:], exact.dx, 2e-6 * exact.rstd.max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_in_place_has_the_same_bits(device, dtype):
    check_in_place(300, 37, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_in_place_at_full_size(main_device, full_size, dtype):
    check_in_place(100_000 if full_size else 500, 256, dtype)


def test_known_values(device):
    layer = nn.BatchNorm(3, momentum=1, scale=False, unbiased=False, dtype=tn.float64)
    x = leaf(np.array([[1.0, 2, 3], [5, 10, 20]]))
    y = layer(x)
    y.backward(tn.tensor(np.array([[0.25, -0.1, 0.3], [1, 0.005, -0.5]])))
    top = -np.array([2, 4, 8.5]) / np.sqrt(np.array([4, 16, 72.25]) + 1e-5)
    row = [-4.687482422216504574e-07, -8.2031173104235577398e-09, 6.5133306248466027455e-09]
    close(layer.running_mean, [3, 6, 11.5], 0)
    close(layer.running_var, [4, 16, 72.25], 0)
    close(y, [top, -top], 1e-15)
    close(layer.bias.grad, [1.25, -0.095, -0.2], 1e-15)
    close(x.grad, [row, np.negative(row)], 0, rtol=1e-8)


def test_finite_differences(device):
    layer = nn.BatchNorm(3, scale=False)
    assert tn.autograd.gradcheck(layer, tn.randn(5, 3), order=2)
