"""The gamma function, and the error function's relatives."""

import math
import operator

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.declaring import method
from tinynet.core.tensor import Tensor
from tinynet.dispatch.scalar_functions import MOST_POLYGAMMA_ORDER
from tinynet.ops.pointwise import floats, from_input, where

_ROOT_PI, _ROOT_TWO_PI, _ROOT_HALF = math.sqrt(math.pi), math.sqrt(2 * math.pi), math.sqrt(0.5)


_lgamma_gradient = fused(lambda x, grad: grad * x.digamma())


@op(tn=True, method=True, inplace=True, pointwise=True)
def lgamma(input: Tensor) -> Tensor:
    """``log(abs(gamma(input)))``, so that ``lgamma(n + 1)`` is the logarithm of n!.

    >>> tn.lgamma(tn.tensor([1.0, 4.0]))
    tensor([0.    , 1.7918])
    """
    return from_input("lgamma", input, _lgamma_gradient)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def digamma(input: Tensor) -> Tensor:
    """The derivative of :func:`lgamma`.

    >>> tn.digamma(tn.tensor([1.0, 4.0]))
    tensor([-0.5772,  1.2561])
    """
    return polygamma(0, input)


@op(tn=True, pointwise=True, widen=True)
def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`-th derivative of :func:`digamma`.

    >>> tn.polygamma(1, tn.tensor([1.0, 4.0]))
    tensor([1.6449, 0.2838])
    """
    if not 0 <= operator.index(n) <= MOST_POLYGAMMA_ORDER:
        raise ValueError(f"n must be from 0 to {MOST_POLYGAMMA_ORDER}, but got {n}")
    y = dispatch.map("polygamma(b, a)", input.array, int(n))
    return record("polygamma", y, (input,), lambda grad: polygamma(n + 1, input) * grad)


def _polygamma_method(self: Tensor, n: int) -> Tensor:
    """The `n`-th derivative of :func:`digamma`.

    >>> tn.tensor([1.0]).polygamma(1)
    tensor([1.6449])
    """
    return polygamma(n, self)


method(_polygamma_method, "polygamma")


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the gamma function in `p` dimensions, for values above ``(p - 1) / 2``.

    >>> tn.mvlgamma(tn.tensor([1.0, 4.0]), 2)
    tensor([1.1447, 3.5651])
    """
    if operator.index(p) < 1:
        raise ValueError(f"p must be at least 1, but got {p}")
    x = floats(input)
    total = lgamma(x) + p * (p - 1) / 4 * math.log(math.pi)
    for i in range(1, p):
        total = total + lgamma(x - i / 2)
    return total


_erfc_gradient = fused(lambda x, grad: grad * (-x * x).exp() * (-2 / _ROOT_PI))


@op(tn=True, method=True, inplace=True, pointwise=True)
def erfc(input: Tensor) -> Tensor:
    """``1 - erf(input)``, accurate where that is tiny.

    >>> tn.erfc(tn.tensor([0.0, 5.0]))
    tensor([1.0000e+00, 1.5375e-12])
    """
    return from_input("erfc", input, _erfc_gradient)


_erfinv_gradient = fused(lambda grad, y: grad * (y * y).exp() * (_ROOT_PI / 2))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def erfinv(input: Tensor) -> Tensor:
    """The inverse of :func:`erf`, for values from -1 to 1.

    >>> tn.erfinv(tn.tensor([0.0, 0.5, 1.0]))
    tensor([0.    , 0.4769,    inf])
    """
    y = dispatch.map("erfinv", input.array)
    return record("erfinv", y, (input,), _erfinv_gradient, saved=(), save_output=True)


_ndtr = fused(lambda x: erfc(x * -_ROOT_HALF) * 0.5)


@op(pointwise=True)
def ndtr(input: Tensor) -> Tensor:
    """The chance that a standard normal number is below `input`.

    >>> tn.special.ndtr(tn.tensor([0.0, 1.96]))
    tensor([0.5  , 0.975])
    """
    return _ndtr(floats(input))


_ndtri_gradient = fused(lambda grad, y: grad * (y * y * 0.5).exp() * _ROOT_TWO_PI)


@op(pointwise=True, widen=True)
def ndtri(input: Tensor) -> Tensor:
    """The inverse of :func:`ndtr`: the quantiles of the standard normal distribution.

    >>> tn.special.ndtri(tn.tensor([0.5, 0.975]))
    tensor([0.  , 1.96])
    """
    y = dispatch.map("ndtri", input.array)
    return record("ndtri", y, (input,), _ndtri_gradient, saved=(), save_output=True)


_FAR = -12  # below this ndtr nears underflow, and its asymptotic series takes over


def _tail_over_density(x: Tensor) -> Tensor:
    """``ndtr(x)`` over the density at x, for x up to _FAR."""
    step = 1 / (x * x)
    series = 1 - 23 * step
    for k in range(21, 0, -2):
        series = 1 - k * step * series
    return series / -x


@fused
def _log_ndtr(x: Tensor) -> Tensor:
    tail = _ndtr(-x.abs())
    far = x * x * -0.5 + (_tail_over_density(x) / _ROOT_TWO_PI).log()
    return where(x < _FAR, far, where(x > 0, (-tail).log1p(), tail.log()))


@fused
def _log_ndtr_gradient(x: Tensor, grad: Tensor) -> Tensor:
    is_far = x < _FAR
    near, far = where(is_far, 0, x), where(is_far, x, _FAR)
    slope = (near * near * -0.5).exp() / (_ndtr(near) * _ROOT_TWO_PI)
    return grad * where(is_far, 1 / _tail_over_density(far), slope)


@op(pointwise=True)
def log_ndtr(input: Tensor) -> Tensor:
    """The logarithm of :func:`ndtr`, accurate in both tails.

    >>> tn.special.log_ndtr(tn.tensor([-40.0, 0.0]))
    tensor([-8.0461e+02, -6.9315e-01])
    """
    y = _log_ndtr(floats(input).detach()).array
    return record("log_ndtr", y, (input,), lambda grad: _log_ndtr_gradient(input, grad))
