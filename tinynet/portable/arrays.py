"""General work on arrays."""

import operator
from typing import Any

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape, float64, int64

OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
_IN_PLACE = {
    "add": operator.iadd,
    "sub": operator.isub,
    "mul": operator.imul,
    "div": operator.itruediv,
}


def arithmetic(kind: str, a: Array, b: Array, in_place: bool) -> Array:
    return (_IN_PLACE if in_place else OPERATORS)[kind](a, b)


def where(condition: Array, a: Array, b: Array) -> Array:
    return namespace(condition).where(condition, a, b)


def zeros(like: Array, shape: Shape) -> Array:
    return namespace(like).zeros(shape, like.dtype)


def copy(x: Array, order: Shape | None) -> Array:
    if order is None:
        return x.copy(order="K")
    return x.transpose(order).copy().transpose([order.index(axis) for axis in range(x.ndim)])


def sum(x: Array, axes: Shape) -> Array:
    if x.dtype.kind == "f":
        return x.sum(axes, float64).astype(x.dtype, copy=False)
    return x.sum(axes, int64)


def index_add(values: Array, indices: Array, axis: int, size: int) -> Array:
    xp = namespace(values)
    total = xp.zeros((*values.shape[:axis], size, *values.shape[axis + 1 :]), values.dtype)
    xp.add.at(total, (slice(None),) * axis + (indices,), values)
    return total


def first_outside(x: Array, low: float, high: float, skip: int | None) -> Any:
    outside = (x < low) | (x > high)
    if skip is not None:
        outside &= x != skip
    return x[outside].reshape(-1)[0].item() if outside.any() else None
