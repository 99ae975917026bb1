"""Arithmetic, comparisons and functions of single elements. Operands broadcast."""

from typing import Any, TypeAlias

import numpy as np

from tinynet import dispatch
from tinynet.autograd.recording import op, record
from tinynet.core import devices
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Array, DType, checked_dtype, float32, result_type
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.arrays import promoted_arithmetic
from tinynet.ops.creation import as_tensor

Operand: TypeAlias = Any  # a Tensor, a number, or anything that as_tensor takes
_NUMBERS = (float, int, bool)


def operands(*values: Operand, floating: bool = False) -> list[Any]:
    """`values` as Tensors of their common type, except that numbers stay numbers."""
    first = values[0]
    if isinstance(first, Tensor) and (dtype := first.array.dtype).kind == "f":
        for x in values:
            if type(x) not in _NUMBERS and not (isinstance(x, Tensor) and x.array.dtype == dtype):
                break
        else:
            return list(values)
    given = [x.item() if isinstance(x, np.generic) else x for x in values]
    given = [x if isinstance(x, (Tensor, *_NUMBERS)) else as_tensor(x) for x in given]
    dtype = result_type(*map(values_of, given))
    dtype = float32 if floating and dtype.kind != "f" else dtype
    if not any(isinstance(x, Tensor) for x in given):
        given[0] = as_tensor(given[0])
    return [to(x, dtype=dtype) if isinstance(x, Tensor) else x for x in given]


def values_of(x: Tensor | float) -> Array:
    return x.array if isinstance(x, Tensor) else x


def _arithmetic(kind: str, a: Tensor | float, b: Tensor | float) -> Array:
    return promoted_arithmetic(kind, values_of(a), values_of(b))


def _xp(*values: Tensor | float) -> Any:
    return next(x.xp for x in values if isinstance(x, Tensor))


def floats(x: Tensor) -> Tensor:
    """`x` itself if it holds floats, otherwise as float32."""
    return x if x.array.dtype.kind == "f" else to(x, dtype=float32)


@op
def to(input: Tensor, device: DeviceLike = None, dtype: DType | None = None) -> Tensor:
    """`input` itself if it has this device and type already, otherwise a copy that has."""
    array = input.array
    if dtype is not None and array.dtype != dtype:
        array = array.astype(checked_dtype(dtype))
    if device is not None:
        array = devices.transfer(array, devices.resolve(device))
    if array is input.array:
        return input
    if array.dtype.kind != "f":
        return wrap(array)
    home, kind = input.device, input.dtype
    result = record("to", array, (input,), lambda grad: to(grad, home, kind))
    if result._node is not None:
        result._node.reusable = True
    return result


@op
def clone(input: Tensor) -> Tensor:
    """A copy in new memory, which gradients pass through."""
    return record("clone", dispatch.copy(input.array), (input,), lambda grad: grad)


@op
def detach(input: Tensor) -> Tensor:
    """The same memory, outside the graph."""
    return wrap(input.array, input._storage)


@op
def add(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input + alpha * other``."""
    a, b = operands(input, other)
    if alpha != 1:
        a, b = operands(a, b * alpha)
    return record("add", _arithmetic("add", a, b), (a, b), lambda grad: grad, lambda grad: grad)


@op
def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input - alpha * other``."""
    a, b = operands(input, other)
    if alpha != 1:
        a, b = operands(a, b * alpha)
    return record("sub", _arithmetic("sub", a, b), (a, b), lambda grad: grad, lambda grad: -grad)


@op
def mul(input: Operand, other: Operand) -> Tensor:
    """``input * other``."""
    a, b = operands(input, other)
    return record(
        "mul", _arithmetic("mul", a, b), (a, b), lambda grad: grad * b, lambda grad: grad * a
    )


@op
def div(input: Operand, other: Operand) -> Tensor:
    """``input / other``, in floats even for integers."""
    a, b = operands(input, other, floating=True)
    return record(
        "div",
        _arithmetic("div", a, b),
        (a, b),
        lambda grad: grad / b,
        lambda grad: -grad * (a / b / b),
    )


@op
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """``input // other``. It has no gradient."""
    a, b = operands(input, other)
    return wrap(values_of(a) // values_of(b))


@op
def remainder(input: Operand, other: Operand) -> Tensor:
    """``input % other``, with the sign of `other`."""
    a, b = operands(input, other)
    rest = values_of(a) % values_of(b)
    return record("remainder", rest, (a, b), lambda grad: grad, lambda grad: -grad * (a // b))


@op
def pow(input: Operand, exponent: Operand) -> Tensor:
    """``input ** exponent``."""
    a, b = operands(input, exponent)

    # Both formulas meet 0 * inf at a base of 0, where the gradient is 0.
    def base_gradient(grad: Tensor) -> Tensor:
        if isinstance(b, Tensor):
            return grad * b * where((a == 0) & (b == 0), 1, a) ** (b - 1)
        return grad * (b * (a if b == 2 else a ** (b - 1)) if b else 0)

    def exponent_gradient(grad: Tensor) -> Tensor:
        if isinstance(a, Tensor):
            return grad * a**b * log(where((a == 0) & (b >= 0), 1, a))
        return grad * a**b * (np.log(a) if a else 0)

    return record("pow", values_of(a) ** values_of(b), (a, b), base_gradient, exponent_gradient)


@op
def neg(input: Tensor) -> Tensor:
    """``-input``."""
    return record("neg", -input.array, (input,), lambda grad: -grad)


@op
def abs(input: Tensor) -> Tensor:
    """The absolute value. Its gradient at 0 is 0."""
    return record("abs", input.xp.abs(input.array), (input,), lambda grad: grad * sign(input))


def _stepwise(name: str, array: Array, x: Tensor) -> Tensor:
    return record(name, array, (x,), lambda grad: wrap(grad.xp.zeros_like(grad.array)))


@op
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1. Its gradient is 0."""
    return _stepwise("sign", input.xp.sign(input.array), input)


@op
def round(input: Tensor) -> Tensor:
    """The nearest whole number, and the even one at a half. Its gradient is 0."""
    x = input.array
    return _stepwise("round", input.xp.rint(x) if x.dtype.kind == "f" else x.copy(), input)


@op
def square(input: Tensor) -> Tensor:
    """``input ** 2``."""
    return pow(input, 2)


@op
def exp(input: Tensor) -> Tensor:
    """e to the power of each element."""
    x = floats(input)
    return record("exp", x.xp.exp(x.array), (x,), lambda grad, y: grad * y, save_output=True)


@op
def log(input: Tensor) -> Tensor:
    """The natural logarithm."""
    x = floats(input)
    return record("log", x.xp.log(x.array), (x,), lambda grad: grad / x)


@op
def log1p(input: Tensor) -> Tensor:
    """``log(1 + input)``, accurate near 0."""
    x = floats(input)
    return record("log1p", x.xp.log1p(x.array), (x,), lambda grad: grad / (1 + x))


@op
def expm1(input: Tensor) -> Tensor:
    """``exp(input) - 1``, accurate near 0."""
    x = floats(input)
    return record("expm1", x.xp.expm1(x.array), (x,), lambda grad: grad * exp(x))


@op
def sqrt(input: Tensor) -> Tensor:
    """The square root."""
    x = floats(input)
    root = x.xp.sqrt(x.array)
    return record("sqrt", root, (x,), lambda grad, y: grad / (2 * y), save_output=True)


@op
def rsqrt(input: Tensor) -> Tensor:
    """``1 / sqrt(input)``."""
    x = floats(input)
    root = 1 / x.xp.sqrt(x.array)
    return record("rsqrt", root, (x,), lambda grad, y: -0.5 * grad * y * y * y, save_output=True)


@op
def sin(input: Tensor) -> Tensor:
    """The sine, of radians."""
    x = floats(input)
    return record("sin", x.xp.sin(x.array), (x,), lambda grad: grad * cos(x))


@op
def cos(input: Tensor) -> Tensor:
    """The cosine, of radians."""
    x = floats(input)
    return record("cos", x.xp.cos(x.array), (x,), lambda grad: -grad * sin(x))


@op
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` holds and `other` elsewhere. The unused one may be NaN."""
    if condition.array.dtype.kind != "b":
        raise TypeError(f"the condition must be bool, but is {condition.dtype}")
    if isinstance(input, _NUMBERS) and isinstance(other, _NUMBERS):
        input = wrap(condition.xp.full((), input, result_type(input, other)))
    a, b = operands(input, other)
    return record(
        "where",
        dispatch.where(condition.array, values_of(a), values_of(b)),
        (a, b),
        lambda grad: where(condition, grad, 0),
        lambda grad: where(condition, 0, grad),
    )


@op
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`input`, with `value` wherever `mask` holds."""
    if input.dtype.kind != "f":
        value = as_tensor(value, input.dtype, input.device)
    return to(where(mask, value, input), dtype=input.dtype)


def _extreme(name: str, input: Operand, other: Operand, loses: Any) -> Tensor:
    a, b = operands(input, other)

    def share(grad: Tensor, mine: Any, theirs: Any) -> Tensor:
        return where(loses(mine, theirs), 0, where(eq(mine, theirs), grad / 2, grad))

    result = getattr(_xp(a, b), name)(values_of(a), values_of(b))
    return record(name, result, (a, b), lambda g: share(g, a, b), lambda g: share(g, b, a))


@op
def maximum(input: Operand, other: Operand) -> Tensor:
    """The larger of each pair. A tie splits the gradient evenly."""
    return _extreme("maximum", input, other, lt)


@op
def minimum(input: Operand, other: Operand) -> Tensor:
    """The smaller of each pair. A tie splits the gradient evenly."""
    return _extreme("minimum", input, other, gt)


@op
def clamp(input: Tensor, min: Operand = None, max: Operand = None) -> Tensor:
    """`input`, raised to `min` and lowered to `max`. On a bound the gradient goes to `input`."""
    if min is None and max is None:
        raise ValueError("give min, max or both")
    result = input
    for bound, is_beyond in ((min, lt), (max, gt)):
        if bound is not None:
            result = where(is_beyond(result, bound) | (bound != bound), bound, result)  # NaN wins
    return result


def _without_gradient(function: str, input: Operand, other: Operand) -> Tensor:
    a, b = operands(input, other)
    return wrap(getattr(_xp(a, b), function)(values_of(a), values_of(b)))


@op
def eq(input: Operand, other: Operand) -> Tensor:
    """``input == other``."""
    return _without_gradient("equal", input, other)


@op
def ne(input: Operand, other: Operand) -> Tensor:
    """``input != other``."""
    return _without_gradient("not_equal", input, other)


@op
def lt(input: Operand, other: Operand) -> Tensor:
    """``input < other``."""
    return _without_gradient("less", input, other)


@op
def le(input: Operand, other: Operand) -> Tensor:
    """``input <= other``."""
    return _without_gradient("less_equal", input, other)


@op
def gt(input: Operand, other: Operand) -> Tensor:
    """``input > other``."""
    return _without_gradient("greater", input, other)


@op
def ge(input: Operand, other: Operand) -> Tensor:
    """``input >= other``."""
    return _without_gradient("greater_equal", input, other)


@op
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """``input & other``."""
    return _without_gradient("bitwise_and", input, other)


@op
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """``input | other``."""
    return _without_gradient("bitwise_or", input, other)


@op
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """``input ^ other``."""
    return _without_gradient("bitwise_xor", input, other)


@op
def bitwise_not(input: Tensor) -> Tensor:
    """``~input``."""
    return wrap(~input.array)


@op
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Where both are nonzero."""
    return input.bool() & other.bool()


@op
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Where either is nonzero."""
    return input.bool() | other.bool()


@op
def logical_not(input: Tensor) -> Tensor:
    """Where `input` is zero."""
    return ~input.bool()


@op
def isnan(input: Tensor) -> Tensor:
    """Which elements are NaN."""
    return wrap(input.xp.isnan(input.array))


@op
def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither infinite nor NaN."""
    return wrap(input.xp.isfinite(input.array))


@op
def allclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether ``|input - other| <= atol + rtol * |other|`` everywhere."""
    a, b = operands(input, other)
    return bool(_xp(a, b).allclose(values_of(a), values_of(b), rtol, atol, equal_nan))


@op
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape and values."""
    return input.array.shape == other.array.shape and bool(eq(input, other).array.all())
