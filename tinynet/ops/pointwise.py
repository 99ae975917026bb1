"""Arithmetic, and functions of single elements. Operands broadcast, and may be numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import like_operands, promise
from tinynet.autograd.recording import factors_needed, parents_of
from tinynet.core.capture import require
from tinynet.core.dtypes import Array, DType, default_float
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.importing import as_tensor

Operand: TypeAlias = Any  # a Tensor, a number, or anything that as_tensor takes
_READY = (Tensor, float, int)


def operand(x: Operand) -> Any:
    """x as a Tensor or a Python number."""
    if isinstance(x, np.generic):
        x = x.item()
    return x if isinstance(x, _READY) else as_tensor(x)


def pair(a: Operand, b: Operand) -> tuple[Any, Any]:
    """Two operands, of which at least one is a Tensor."""
    if isinstance(a, Tensor) and isinstance(b, _READY):
        return a, b
    a, b = operand(a), operand(b)
    return (a, b) if isinstance(a, Tensor) or isinstance(b, Tensor) else (as_tensor(a), b)


def mapped(formula: str, a: Tensor | float, b: Tensor | float) -> Array:
    """`dispatch.map` of two operands."""
    left = a.array if isinstance(a, Tensor) else a
    return dispatch.map(formula, left, b.array if isinstance(b, Tensor) else b)


def floats(x: Tensor) -> Tensor:
    """`x` itself if it holds floats, otherwise in the default float type."""
    return x if x.array.dtype.kind == "f" else x.to(default_float())


def private(x: Tensor) -> Tensor:
    """x as an op may save it, and still leave the caller free to overwrite x."""
    return x.clone() if mode.grad_enabled and x.requires_grad else x


def from_input(name: str, x: Tensor, gradient: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """The function `name` of `dispatch.map`, whose rule is ``gradient(x, grad)``."""
    return record(name, dispatch.map(name, x.array), (x,), partial(gradient, x), saved=(x,))


def unchanged(grad: Tensor) -> Tensor:
    return grad


def zero_gradient(grad: Tensor) -> Tensor:
    return wrap(dispatch.map("0", grad.array))


@op(tn=True, method=True, operator="add", pointwise=True, widen=True)
def add(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input + alpha * other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.add(x, 1, alpha=10)
    tensor([ 9., 10., 12.])
    """
    a, b = pair(input, other)
    if isinstance(alpha, Tensor):
        b, alpha = b * alpha, 1
    if alpha == 1:
        return record("add", mapped("add", a, b), (a, b), unchanged, unchanged, saved=())
    total = dispatch.map("a + b * c", *values_of((a, b, alpha)))
    return record("add", total, (a, b), unchanged, lambda grad: grad * alpha)


@op(
    tn=True,
    method=True,
    inplace=True,
    operator="sub",
    aliases=("subtract",),
    pointwise=True,
    widen=True,
)
def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input - alpha * other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.sub(x, 1)
    tensor([-2., -1.,  1.])
    """
    a, b = pair(input, other)
    if isinstance(alpha, Tensor) or alpha != 1:
        b = b * alpha
    return record("sub", mapped("sub", a, b), (a, b), unchanged, neg, saved=())


@op(
    tn=True,
    method=True,
    inplace=True,
    operator="mul",
    aliases=("multiply",),
    pointwise=True,
    widen=True,
)
def mul(input: Operand, other: Operand) -> Tensor:
    """``input * other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.mul(x, x)
    tensor([1., 0., 4.])
    """
    a, b = pair(input, other)
    rules = (lambda grad: grad * b, lambda grad: grad * a)
    return record("mul", mapped("mul", a, b), (a, b), *rules, saved=factors_needed(a, b))


_divisor_gradient = fused(lambda a, b, grad: -grad * (a / b / b))


@op(
    tn=True,
    method=True,
    inplace=True,
    operator="truediv",
    aliases=("divide", "true_divide"),
    pointwise=True,
    widen=True,
)
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """``input / other``, in floats even for integers, unless it is rounded by "floor" or "trunc".

    >>> tn.div(tn.tensor([1, 3]), 2)
    tensor([0.5, 1.5])
    """
    a, b = pair(input, other)
    if rounding_mode is not None:
        return record("div", _whole_quotient(a, b, rounding_mode), (a, b), *[zero_gradient] * 2)
    rules = (lambda grad: grad / b, lambda grad: _divisor_gradient(a, b, grad))
    saved = (a, b) if isinstance(b, Tensor) and b.node is not None else (b,)
    return record("div", mapped("div", a, b), (a, b), *rules, saved=saved)


def _whole_quotient(a: Tensor | float, b: Tensor | float, rounding_mode: str) -> Array:
    if rounding_mode == "floor":
        return mapped("floor_divide", a, b)
    if rounding_mode != "trunc":
        raise ValueError(
            f"rounding_mode must be None, 'floor' or 'trunc', but is {rounding_mode!r}"
        )
    return mapped("trunc(a / b)" if _is_float(a) or _is_float(b) else "(a - fmod(a, b)) // b", a, b)


@op(tn=True, method=True, inplace=True, operator="floordiv", pointwise=True)
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """``input // other``. It has no gradient.

    >>> tn.floor_divide(tn.tensor([-3, 3]), 2)
    tensor([-2,  1])
    """
    return wrap(mapped("floor_divide", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="mod", pointwise=True, widen=True)
def remainder(input: Operand, other: Operand) -> Tensor:
    """``input % other``, with the sign of `other`.

    >>> tn.remainder(tn.tensor([-1, 4]), 3)
    tensor([2, 1])
    """
    a, b = pair(input, other)
    rest = mapped("remainder", a, b)
    return record("remainder", rest, (a, b), unchanged, lambda grad: -grad * (a // b))


# Common exponents, for which these are quicker than a power. b carries the exponent's type.
_POWERS = {1: "a", 2: "a * a", 3: "a * a * a", 0.5: "sqrt(a)", -0.5: "1 / sqrt(a)", -1: "1 / a"}


@op(tn=True, method=True, inplace=True, operator="pow", pointwise=True, widen=True)
def pow(input: Operand, exponent: Operand) -> Tensor:
    """``input ** exponent``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.pow(x, 3)
    tensor([-1.,  0.,  8.])
    """
    a, b = pair(input, exponent)
    if not (_is_float(a) or _is_float(b)):
        message = "an integer has no negative integer powers. Convert it with .float()."
        if isinstance(b, Tensor):
            require((b >= 0).all().array, message)
        elif b < 0:
            raise ValueError(message)
    if not isinstance(b, Tensor):
        power = mapped(_POWERS.get(b, "pow"), a, b)
        return record("pow", power, (a,), partial(_power_gradient, a, b), saved=(a,))
    rules = (lambda grad: _base_gradient(a, b, grad), lambda grad: _exponent_gradient(a, b, grad))
    return record("pow", mapped("pow", a, b), (a, b), *rules)


def _is_float(x: Tensor | float) -> bool:
    return x.array.dtype.kind == "f" if isinstance(x, Tensor) else isinstance(x, float)


_product = fused(lambda a, b, c: a * b * c)


def _power_gradient(base: Tensor, exponent: float, grad: Tensor) -> Tensor:
    if exponent == 0:
        return grad * 0
    return _product(base if exponent == 2 else base ** (exponent - 1), exponent, grad)


# Both formulas meet 0 * inf at a base of 0, where the gradient is 0.


@fused
def _base_gradient(a: Tensor, b: Tensor, grad: Tensor) -> Tensor:
    return grad * b * where((a == 0).logical_and(b == 0), 1, a) ** (b - 1)


@fused
def _exponent_gradient(a: Tensor, b: Tensor, grad: Tensor) -> Tensor:
    return grad * a**b * log(where((a == 0).logical_and(b >= 0), 1, a))


@op(tn=True, method=True, inplace=True, operator="neg", aliases=("negative",), pointwise=True)
def neg(input: Tensor) -> Tensor:
    """``-input``.

    >>> tn.neg(tn.tensor([1, -2]))
    tensor([-1,  2])
    """
    return record("neg", dispatch.map("neg", input.array), (input,), neg, saved=())


_abs_gradient = fused(lambda x, grad: grad * x.sign())


@op(tn=True, method=True, inplace=True, operator="abs", aliases=("absolute",), pointwise=True)
def abs(input: Tensor) -> Tensor:
    """The absolute value. Its gradient at 0 is 0.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.abs(x)
    tensor([1., 0., 2.])
    """
    return from_input("abs", input, _abs_gradient)


@op(tn=True, method=True, inplace=True, aliases=("sgn",), pointwise=True)
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1. Its gradient is 0.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.sign(x)
    tensor([-1.,  0.,  1.])
    """
    return record("sign", dispatch.map("sign", input.array), (input,), zero_gradient)


@op(tn=True, method=True, inplace=True, pointwise=True)
def square(input: Tensor) -> Tensor:
    """``input ** 2``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.square(x)
    tensor([1., 0., 4.])
    """
    return pow(input, 2)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def exp(input: Tensor) -> Tensor:
    """e to the power of each element.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.exp(x)
    tensor([0.3679, 1.    , 7.3891])
    """
    power = dispatch.map("exp", input.array)
    return record("exp", power, (input,), lambda grad, y: y * grad, saved=(), save_output=True)


@op(tn=True, method=True, inplace=True, pointwise=True)
def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element.

    >>> tn.log(tn.tensor([1.0, 10.0]))
    tensor([0.    , 2.3026])
    """
    return from_input("log", input, lambda x, grad: grad / x)


_log1p_gradient = fused(lambda x, grad: grad / (1 + x))


@op(tn=True, method=True, inplace=True, pointwise=True)
def log1p(input: Tensor) -> Tensor:
    """``log(1 + input)``, accurate near 0.

    >>> tn.log1p(tn.tensor([1e-10]))
    tensor([1.e-10])
    """
    return from_input("log1p", input, _log1p_gradient)


_expm1_gradient = fused(lambda x, grad: grad * exp(x))


@op(tn=True, method=True, inplace=True, pointwise=True)
def expm1(input: Tensor) -> Tensor:
    """``exp(input) - 1``, accurate near 0.

    >>> tn.expm1(tn.tensor([1e-10]))
    tensor([1.e-10])
    """
    return from_input("expm1", input, _expm1_gradient)


_sqrt_gradient = fused(lambda grad, y: grad / (2 * y))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def sqrt(input: Tensor) -> Tensor:
    """The square root.

    >>> tn.sqrt(tn.tensor([4.0, 9.0]))
    tensor([2., 3.])
    """
    root = dispatch.map("sqrt", input.array)
    return record("sqrt", root, (input,), _sqrt_gradient, saved=(), save_output=True)


_rsqrt_gradient = fused(lambda grad, y: -0.5 * grad * y * y * y)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def rsqrt(input: Tensor) -> Tensor:
    """``1 / sqrt(input)``.

    >>> tn.rsqrt(tn.tensor([4.0, 16.0]))
    tensor([0.5 , 0.25])
    """
    root = dispatch.map("1 / sqrt(a)", input.array)
    return record("rsqrt", root, (input,), _rsqrt_gradient, saved=(), save_output=True)


def _check_mask(what: str, mask: Tensor) -> None:
    if mask.array.dtype.kind != "b":
        raise TypeError(f"the {what} must be bool, but is {mask.dtype}")


@op(tn=True)
def where(condition: Tensor, input: Operand = None, other: Operand = None) -> Any:
    """`input` where `condition` holds and `other` elsewhere. The unused one may be NaN.

    With neither, it is ``nonzero(condition, as_tuple=True)``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.where(x > 0, x, 9)
    tensor([9., 9., 2.])
    """
    if input is None or other is None:
        if input is not other:
            raise TypeError("give both input and other, or neither")
        return condition.nonzero(as_tuple=True)
    _check_mask("condition", condition)
    a, b = operand(input), operand(other)
    chosen = dispatch.map("where", *values_of((condition, a, b)))
    rules = (lambda grad: where(condition, grad, 0), lambda grad: where(condition, 0, grad))
    result = record("where", chosen, (a, b), *rules, saved=(condition,))
    for x in (condition, a, b):  # what pointwise=True does, which cannot take the indices above
        if isinstance(x, Tensor) and x._shadow is not None:
            return like_operands(result, (condition, a, b))
    return result


def _where_method(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where `condition` holds, and `other` elsewhere.

    >>> tn.tensor([1, 2]).where(tn.tensor([True, False]), 0)
    tensor([1, 0])
    """
    return where(condition, self, other)


method(_where_method, "where")


@op(tn=True, method=True, inplace=True)
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`input`, with `value` wherever `mask` holds.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.masked_fill(x, x == 0, 9)
    tensor([-1.,  9.,  2.])
    """
    _check_mask("mask", mask)
    value = _of_type(operand(value), input.dtype)
    filled = dispatch.map("where(b, c, a)", *values_of((input, mask, value)), dtype=input.dtype)
    rules = (lambda grad: masked_fill(grad, mask, 0), lambda grad: where(mask, grad, 0))
    return promise(record("masked_fill", filled, (input, value), *rules, saved=(mask,)))


def _of_type(value: Tensor | float, dtype: DType) -> Tensor | float:
    """Converted first, so that a float does not round the integers that it stands beside."""
    if isinstance(value, Tensor):
        return value.to(dtype)
    return value if dtype.kind == "f" else dtype.type(value).item()


@fused
def _share_of_larger(mine: Tensor, theirs: Tensor, grad: Tensor) -> Tensor:
    return where(mine < theirs, 0, where(mine == theirs, grad / 2, grad))


@op(tn=True, method=True, pointwise=True)
def maximum(input: Operand, other: Operand) -> Tensor:
    """The larger of each pair. A tie splits the gradient evenly.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.maximum(x, tn.ones(3))
    tensor([1., 1., 2.])
    """
    a, b = pair(input, other)
    rules = (lambda grad: _share_of_larger(a, b, grad), lambda grad: _share_of_larger(b, a, grad))
    return record("maximum", mapped("maximum", a, b), (a, b), *rules, saved=(a, b))


@op(tn=True, method=True, pointwise=True)
def minimum(input: Operand, other: Operand) -> Tensor:
    """The smaller of each pair. A tie splits the gradient evenly.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.minimum(x, tn.ones(3))
    tensor([-1.,  0.,  1.])
    """
    a, b = pair(input, other)
    rules = (lambda grad: _share_of_larger(b, a, grad), lambda grad: _share_of_larger(a, b, grad))
    return record("minimum", mapped("minimum", a, b), (a, b), *rules, saved=(a, b))


@op(tn=True, method=True, inplace=True, aliases=("clip",), pointwise=True)
def clamp(input: Tensor, min: Operand = None, max: Operand = None) -> Tensor:
    """`input`, raised to `min` and lowered to `max`. On a bound the gradient goes to `input`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.clamp(x, -0.5, 1)
    tensor([-0.5,  0. ,  1. ])
    """
    if min is None and max is None:
        raise ValueError("give min, max or both")
    if isinstance(min, int | float) and isinstance(max, int | float) and input.is_floating_point():
        return _between(input, min, max)
    result = input
    if min is not None:
        result = _bounded(result, operand(min), "maximum", "lt")
    if max is not None:
        result = _bounded(result, operand(max), "minimum", "gt")
    return result


def _between(x: Tensor, low: float, high: float) -> Tensor:
    bounded = dispatch.map("minimum(maximum(a, b), c)", x.array, low, high)
    if not (mode.grad_enabled and x.requires_grad):
        return wrap(bounded)
    beyond = wrap(dispatch.map("logical_or(a < b, a > c)", x.array, low, high))
    return record("clamp", bounded, (x,), lambda grad: where(beyond, 0, grad), saved=())


def _bounded(x: Tensor, bound: Tensor | float, extreme: str, is_beyond: str) -> Tensor:
    if type(bound) is int and x.dtype.kind in "iu":  # one that x cannot reach changes nothing
        limits = np.iinfo(x.dtype)
        bound = max(bound, limits.min) if extreme == "maximum" else min(bound, limits.max)
    bounded = mapped(extreme, x, bound)
    if not (mode.grad_enabled and any(parents_of((x, bound)))):
        return wrap(bounded)
    beyond = wrap(mapped(is_beyond, x, bound))  # saved in place of x, which may be overwritten
    rules = (lambda grad: where(beyond, 0, grad), lambda grad: where(beyond, grad, 0))
    return record("clamp", bounded, (x, bound), *rules)
