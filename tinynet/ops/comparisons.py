"""Comparisons, and the logic of masks and bits. They have no gradient."""

from typing import Any

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.declaring import method
from tinynet.core.dtypes import float32, float64
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.pointwise import Operand, mapped, pair


@op(tn=True, method=True, pointwise=True)
def eq(input: Operand, other: Operand) -> Tensor:
    """``input == other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.eq(x, 0)
    tensor([False,  True, False])
    """
    return wrap(mapped("eq", *pair(input, other)))


@op(tn=True, method=True, pointwise=True)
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


@op(tn=True, method=True, operator="lt", pointwise=True)
def lt(input: Operand, other: Operand) -> Tensor:
    """``input < other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.lt(x, 0)
    tensor([ True, False, False])
    """
    return wrap(mapped("lt", *pair(input, other)))


@op(tn=True, method=True, operator="le", pointwise=True)
def le(input: Operand, other: Operand) -> Tensor:
    """``input <= other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.le(x, 0)
    tensor([ True,  True, False])
    """
    return wrap(mapped("le", *pair(input, other)))


@op(tn=True, method=True, operator="gt", pointwise=True)
def gt(input: Operand, other: Operand) -> Tensor:
    """``input > other``.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.gt(x, 0)
    tensor([False, False,  True])
    """
    return wrap(mapped("gt", *pair(input, other)))


@op(tn=True, method=True, operator="ge", pointwise=True)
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


@op(tn=True, method=True, pointwise=True)
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Where both are nonzero.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.logical_and(x, x > 0)
    tensor([False, False,  True])
    """
    return wrap(dispatch.map("logical_and", input.array, other.array))


@op(tn=True, method=True, pointwise=True)
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Where either is nonzero.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.logical_or(x > 0, x < 0)
    tensor([ True, False,  True])
    """
    return wrap(dispatch.map("logical_or", input.array, other.array))


@op(tn=True, method=True, pointwise=True)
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


_IS_CLOSE = "logical_or(a == b, logical_and(abs(a - b) <= c * abs(b) + d, b * 0 == 0))"


@op(tn=True, method=True)
def allclose(
    input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether ``|input - other| <= atol + rtol * |other|`` everywhere.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.allclose(x, x * 1.000001)
    True
    """
    a, b = pair(input, other)
    if not any(isinstance(x, Tensor) and x.dtype in (float32, float64) for x in (a, b)):
        a, b = (x.double() if isinstance(x, Tensor) else x for x in (a, b))
    formula = f"logical_or({_IS_CLOSE}, logical_and(a != a, b != b))" if equal_nan else _IS_CLOSE
    return bool(wrap(dispatch.map(formula, *values_of((a, b)), float(rtol), float(atol))).all())


@op(tn=True, method=True)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape and values.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.equal(x, x.clone()), tn.equal(x, x[None])
    (True, False)
    """
    return input.array.shape == other.array.shape and bool(eq(input, other).all())
