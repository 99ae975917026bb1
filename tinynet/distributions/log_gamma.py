"""The logarithms of draws from a gamma distribution, with derivatives of any order for its shape.

A draw x is taken to keep its quantile as the shape a changes. With y = log(x), that gives

    dy/da = the integral of (y + s - digamma(a)) * exp(a * s - x * expm1(s)) ds

over s from 0 to infinity, or equally from 0 to minus infinity. On the side that leads away from
digamma(a) the integrand keeps one sign and dies away, so a fixed rule of quadrature suits it.
"""

import numpy as np

from tinynet.autograd import fused, record
from tinynet.core.capture import constant, replayed
from tinynet.core.devices import CPU, device_of, transfer
from tinynet.core.dtypes import Array, DType, float32, float64
from tinynet.core.random import stream
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.ops.sampling import rand_like

# The trapezoid rule in k, after the substitution s = exp(k - exp(-k)), for each precision.
_GRIDS = {float32: np.linspace(-2.4, 3.4, 32), float64: np.linspace(-3.2, 4, 73)}


def draw_log_gamma(concentration: Tensor) -> Tensor:
    """A float64 draw for each element. Below a shape of about 0.01, x itself would often be 0."""
    shape, precision = concentration.double(), max(concentration.dtype, float32)
    is_small = (shape < 1).double()
    raised = shape + is_small

    def gradient(grad: Tensor, y: Tensor) -> Tensor:
        return grad * _slope(raised, y, precision)

    y = record("gamma", _draw(raised.array), (raised,), gradient, save_output=True)
    # A draw for a + 1, times a uniform one to the power 1 / a, is a draw for a.
    return y + is_small * (-rand_like(shape)).log1p() / shape


@replayed
def _draw(shape: Array) -> Array:
    draws = np.log(stream().standard_gamma(transfer(shape, CPU)))
    return transfer(np.asarray(draws), device_of(shape))


@fused
def _term(
    a: Tensor, x: Tensor, offset: Tensor, width: Tensor, at: Tensor, weight: Tensor
) -> Tensor:
    s = width * at
    return weight * (offset + s) * (a * s - x * s.expm1()).exp()


def _slope(a: Tensor, y: Tensor, precision: DType) -> Tensor:
    """dy/da, for a from 1."""
    x, offset = y.exp(), y - a.digamma()
    side = 2 * (offset >= 0).double() - 1
    width = (side / ((a - x).abs() + a.sqrt())).detach()  # the scale on which the integrand falls
    k = _GRIDS[precision].reshape(-1, *[1] * a.ndim)
    points = np.exp(k - np.exp(-k))
    points, weights = constant(points), constant(points * (1 + np.exp(-k)) * (k[1] - k[0]))
    parts = [
        as_tensor(part, precision, a.device) for part in (a, x, offset, width, points, weights)
    ]
    return width * _term.reduce("sum", (0,), *parts, keepdim=False)
