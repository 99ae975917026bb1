"""Comparisons, and the logic of masks and bits. They have no gradient."""

import math
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.declaring import method
from tinynet.core.dtypes import float32, float64
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.pointwise import Operand, mapped, pair


@op(tn=True, method=True, inplace=True, pointwise=True)
def eq(input: Operand, other: Operand) -> Tensor:
    """``input == other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.eq(x, 0)
    tensor([False,  True, False])
    """
    return wrap(mapped("eq", *pair(input, other)))


@op(tn=True, method=True, inplace=True, aliases=("not_equal",), pointwise=True)
def ne(input: Operand, other: Operand) -> Tensor:
    """``input != other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.ne(x, 0)
    tensor([ True, False,  True])
    """
    return wrap(mapped("ne", *pair(input, other)))


@method
def __eq__(self: Tensor, other: Any) -> Any:
    return NotImplemented if other is None or isinstance(other, str) else eq(self, other)


@method
def __ne__(self: Tensor, other: Any) -> Any:
    return NotImplemented if other is None or isinstance(other, str) else ne(self, other)


@op(tn=True, method=True, inplace=True, operator="lt", aliases=("less",), pointwise=True)
def lt(input: Operand, other: Operand) -> Tensor:
    """``input < other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.lt(x, 0)
    tensor([ True, False, False])
    """
    return wrap(mapped("lt", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="le", aliases=("less_equal",), pointwise=True)
def le(input: Operand, other: Operand) -> Tensor:
    """``input <= other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.le(x, 0)
    tensor([ True,  True, False])
    """
    return wrap(mapped("le", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="gt", aliases=("greater",), pointwise=True)
def gt(input: Operand, other: Operand) -> Tensor:
    """``input > other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.gt(x, 0)
    tensor([False, False,  True])
    """
    return wrap(mapped("gt", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="ge", aliases=("greater_equal",), pointwise=True)
def ge(input: Operand, other: Operand) -> Tensor:
    """``input >= other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.ge(x, 0)
    tensor([False,  True,  True])
    """
    return wrap(mapped("ge", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="and", pointwise=True)
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """``input & other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.bitwise_and(x >= 0, x <= 0)
    tensor([False,  True, False])
    """
    return wrap(mapped("bitwise_and", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="or", pointwise=True)
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """``input | other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.bitwise_or(x > 0, x < 0)
    tensor([ True, False,  True])
    """
    return wrap(mapped("bitwise_or", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="xor", pointwise=True)
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """``input ^ other``.

    >>> tn.bitwise_xor(tn.tensor([5, 6]), 3)
    tensor([6, 5])
    """
    return wrap(mapped("bitwise_xor", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="invert", pointwise=True)
def bitwise_not(input: Tensor) -> Tensor:
    """``~input``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.bitwise_not(x > 0)
    tensor([ True,  True, False])
    """
    return wrap(dispatch.map("bitwise_not", input.array))


@op(tn=True, method=True, inplace=True, operator="lshift", pointwise=True)
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """``input << other``.

    >>> tn.bitwise_left_shift(1, tn.arange(4))
    tensor([1, 2, 4, 8])
    """
    return wrap(mapped("left_shift", *pair(input, other)))


@op(tn=True, method=True, inplace=True, operator="rshift", pointwise=True)
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """``input >> other``, which keeps the sign.

    >>> tn.bitwise_right_shift(tn.tensor([12, -12]), 2)
    tensor([ 3, -3])
    """
    return wrap(mapped("right_shift", *pair(input, other)))


@op(tn=True, method=True, inplace=True, pointwise=True)
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Where both are nonzero.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.logical_and(x, x > 0)
    tensor([False, False,  True])
    """
    return wrap(dispatch.map("logical_and", input.array, other.array))


@op(tn=True, method=True, inplace=True, pointwise=True)
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Where either is nonzero.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.logical_or(x > 0, x < 0)
    tensor([ True, False,  True])
    """
    return wrap(dispatch.map("logical_or", input.array, other.array))


@op(tn=True, method=True, inplace=True, pointwise=True)
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Where just one of the two is nonzero.

    >>> tn.logical_xor(tn.tensor([0, 2, 2]), tn.tensor([1, 1, 0]))
    tensor([ True, False,  True])
    """
    return wrap(dispatch.map("logical_xor", input.array, other.array))


@op(tn=True, method=True, inplace=True, pointwise=True)
def logical_not(input: Tensor) -> Tensor:
    """Where `input` is zero.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.logical_not(x)
    tensor([False,  True, False])
    """
    return wrap(dispatch.map("logical_not", input.array))


@op(tn=True, method=True, pointwise=True)
def isnan(input: Tensor) -> Tensor:
    """Which elements are NaN.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.isnan(x.log())
    tensor([ True, False, False])
    """
    return wrap(dispatch.map("a != a", input.array))


@op(tn=True, method=True, pointwise=True)
def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither infinite nor NaN.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.isfinite(1 / x)
    tensor([ True, False,  True])
    """
    return wrap(dispatch.map("a * 0 == 0", input.array))


@op(tn=True, method=True, pointwise=True)
def isinf(input: Tensor) -> Tensor:
    """Which elements are infinite.

    >>> tn.isinf(tn.tensor([1, -tn.inf, tn.nan]))
    tensor([False,  True, False])
    """
    return wrap(dispatch.map("abs(a) == b", input.array, math.inf))


@op(tn=True, method=True, pointwise=True)
def isposinf(input: Tensor) -> Tensor:
    """Which elements are +inf.

    >>> tn.isposinf(tn.tensor([tn.inf, -tn.inf]))
    tensor([ True, False])
    """
    return wrap(dispatch.map("eq", input.array, math.inf))


@op(tn=True, method=True, pointwise=True)
def isneginf(input: Tensor) -> Tensor:
    """Which elements are -inf.

    >>> tn.isneginf(tn.tensor([tn.inf, -tn.inf]))
    tensor([False,  True])
    """
    return wrap(dispatch.map("eq", input.array, -math.inf))


@op(tn=True, method=True, pointwise=True)
def signbit(input: Tensor) -> Tensor:
    """Which elements have a minus sign, as -0.0 does.

    >>> tn.signbit(tn.tensor([-1.0, -0.0, 0.0]))
    tensor([ True,  True, False])
    """
    return wrap(dispatch.map("copysign(1, a) < 0", input.array))


_IS_CLOSE = "logical_or(a == b, logical_and(abs(a - b) <= c * abs(b) + d, b * 0 == 0))"


@op(tn=True, method=True, pointwise=True)
def isclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where ``|input - other| <= atol + rtol * |other|``.

    >>> tn.isclose(tn.tensor([1.0, 2.0]), tn.tensor([1.000001, 2.1]))
    tensor([ True, False])
    """
    a, b = pair(input, other)
    if not any(isinstance(x, Tensor) and x.dtype in (float32, float64) for x in (a, b)):
        a, b = (x.double() if isinstance(x, Tensor) else x for x in (a, b))
    formula = f"logical_or({_IS_CLOSE}, logical_and(a != a, b != b))" if equal_nan else _IS_CLOSE
    return wrap(dispatch.map(formula, *values_of((a, b)), float(rtol), float(atol)))


@op(tn=True, method=True)
def allclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether :func:`isclose` holds everywhere.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.allclose(x, x * 1.000001)
    True
    """
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@op(tn=True, method=True)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape and values.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.equal(x, x.clone()), tn.equal(x, x[None])
    (True, False)
    """
    return input.array.shape == other.array.shape and bool(eq(input, other).all())
