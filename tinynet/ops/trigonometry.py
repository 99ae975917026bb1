"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

import math
from functools import partial

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.tensor import Tensor
from tinynet.ops.pointwise import Operand, floats, from_input, mapped, pair, where

_sin_gradient = fused(lambda x, grad: grad * x.cos())
_cos_gradient = fused(lambda x, grad: -grad * x.sin())


@op(tn=True, method=True, inplace=True, pointwise=True)
def sin(input: Tensor) -> Tensor:
    """The sine.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.sin(x)
    tensor([-0.8415,  0.    ,  0.9093])
    """
    return from_input("sin", input, _sin_gradient)


@op(tn=True, method=True, inplace=True, pointwise=True)
def cos(input: Tensor) -> Tensor:
    """The cosine.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.cos(x)
    tensor([ 0.5403,  1.    , -0.4161])
    """
    return from_input("cos", input, _cos_gradient)


_tan_gradient = fused(lambda grad, y: grad * (1 + y * y))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def tan(input: Tensor) -> Tensor:
    """The tangent.

    >>> tn.tan(tn.tensor([0.0, 1.0]))
    tensor([0.    , 1.5574])
    """
    y = dispatch.map("tan", input.array)
    return record("tan", y, (input,), _tan_gradient, saved=(), save_output=True)


_asin_gradient = fused(lambda x, grad: grad / ((1 - x) * (1 + x)).sqrt())


@op(tn=True, method=True, inplace=True, aliases=("arcsin",), pointwise=True)
def asin(input: Tensor) -> Tensor:
    """The angle with this sine, from -pi/2 to pi/2.

    >>> tn.asin(tn.tensor([0.0, 1.0]))
    tensor([0.    , 1.5708])
    """
    return from_input("asin", input, _asin_gradient)


_acos_gradient = fused(lambda x, grad: -_asin_gradient(x, grad))


@op(tn=True, method=True, inplace=True, aliases=("arccos",), pointwise=True)
def acos(input: Tensor) -> Tensor:
    """The angle with this cosine, from 0 to pi.

    >>> tn.acos(tn.tensor([-1.0, 1.0]))
    tensor([3.1416, 0.    ])
    """
    return from_input("acos", input, _acos_gradient)


_atan_gradient = fused(lambda x, grad: grad / (1 + x * x))


@op(tn=True, method=True, inplace=True, aliases=("arctan",), pointwise=True)
def atan(input: Tensor) -> Tensor:
    """The angle with this tangent, from -pi/2 to pi/2.

    >>> tn.atan(tn.tensor([0.0, 1.0]))
    tensor([0.    , 0.7854])
    """
    return from_input("atan", input, _atan_gradient)


@fused
def _over_squared_length(part: Tensor, other: Tensor, grad: Tensor) -> Tensor:
    squares = part * part + other * other
    return grad * part / where(squares == 0, 1, squares)


_negated_over_squared_length = fused(lambda a, b, grad: -_over_squared_length(a, b, grad))


@op(tn=True, method=True, inplace=True, aliases=("arctan2",), pointwise=True, widen=True)
def atan2(input: Operand, other: Operand) -> Tensor:
    """The angle of the point (x, y) = (`other`, `input`), from -pi to pi.

    >>> tn.atan2(tn.tensor([1.0, 0.0]), tn.tensor([1.0, -1.0]))
    tensor([0.7854, 3.1416])
    """
    y, x = pair(input, other)
    rules = (
        lambda grad: _over_squared_length(x, y, grad),
        lambda grad: _negated_over_squared_length(y, x, grad),
    )
    return record("atan2", mapped("atan2", y, x), (y, x), *rules, saved=(y, x))


_leg_gradient = fused(lambda leg, grad, length: grad * (leg / where(length == 0, 1, length)))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def hypot(input: Operand, other: Operand) -> Tensor:
    """``sqrt(input ** 2 + other ** 2)``, without overflow. Its gradient at the origin is 0.

    >>> tn.hypot(tn.tensor([3.0, 5.0]), tn.tensor([4.0, 12.0]))
    tensor([ 5., 13.])
    """
    a, b = pair(input, other)
    rules = (partial(_leg_gradient, a), partial(_leg_gradient, b))
    return record("hypot", mapped("hypot", a, b), (a, b), *rules, save_output=True)


_sinh_gradient = fused(lambda x, grad: grad * x.cosh())


@op(tn=True, method=True, inplace=True, pointwise=True)
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine.

    >>> tn.sinh(tn.tensor([0.0, 1.0]))
    tensor([0.    , 1.1752])
    """
    return from_input("sinh", input, _sinh_gradient)


_cosh_gradient = fused(lambda x, grad: grad * x.sinh())


@op(tn=True, method=True, inplace=True, pointwise=True)
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine.

    >>> tn.cosh(tn.tensor([0.0, 1.0]))
    tensor([1.    , 1.5431])
    """
    return from_input("cosh", input, _cosh_gradient)


_asinh_gradient = fused(lambda x, grad: grad / hypot(x, 1))


@op(tn=True, method=True, inplace=True, aliases=("arcsinh",), pointwise=True)
def asinh(input: Tensor) -> Tensor:
    """The inverse of :func:`sinh`.

    >>> tn.asinh(tn.tensor([0.0, 1.0]))
    tensor([0.    , 0.8814])
    """
    return from_input("asinh", input, _asinh_gradient)


_acosh_gradient = fused(lambda x, grad: grad / ((x - 1) * (x + 1)).sqrt())


@op(tn=True, method=True, inplace=True, aliases=("arccosh",), pointwise=True)
def acosh(input: Tensor) -> Tensor:
    """The inverse of :func:`cosh`, for values from 1 on.

    >>> tn.acosh(tn.tensor([1.0, 2.0]))
    tensor([0.   , 1.317])
    """
    return from_input("acosh", input, _acosh_gradient)


_atanh_gradient = fused(lambda x, grad: grad / ((1 - x) * (1 + x)))


@op(tn=True, method=True, inplace=True, aliases=("arctanh",), pointwise=True)
def atanh(input: Tensor) -> Tensor:
    """The inverse of :func:`tanh`, for values from -1 to 1.

    >>> tn.atanh(tn.tensor([0.0, 0.5]))
    tensor([0.    , 0.5493])
    """
    return from_input("atanh", input, _atanh_gradient)


@op(tn=True, method=True, inplace=True, pointwise=True)
def deg2rad(input: Tensor) -> Tensor:
    """Degrees, in radians.

    >>> tn.deg2rad(tn.tensor([90, 180]))
    tensor([1.5708, 3.1416])
    """
    return floats(input) * (math.pi / 180)


@op(tn=True, method=True, inplace=True, pointwise=True)
def rad2deg(input: Tensor) -> Tensor:
    """Radians, in degrees.

    >>> tn.rad2deg(tn.tensor([0.0, tn.pi]))
    tensor([  0., 180.])
    """
    return floats(input) * (180 / math.pi)


@fused
def _sinc(x: Tensor) -> Tensor:
    """Near 0 the quotient's derivatives would cancel, so Taylor's series takes over."""
    is_near = x.abs() < 0.1
    near, far = math.pi * where(is_near, x, 0), math.pi * where(is_near, 1, x)
    series: Tensor | float = 1.0
    for k in (12, 10, 8, 6, 4, 2):
        series = 1 - near * near * series * (1 / (k * (k + 1)))
    return where(is_near, series, far.sin() / far)


@op(tn=True, method=True, inplace=True, pointwise=True)
def sinc(input: Tensor) -> Tensor:
    """``sin(pi * input) / (pi * input)``, and 1 at 0.

    >>> tn.sinc(tn.tensor([0.0, 0.5]))
    tensor([1.    , 0.6366])
    """
    return _sinc(floats(input))
