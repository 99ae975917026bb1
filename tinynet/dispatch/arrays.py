"""Front functions for general work on arrays."""

from typing import Any

from tinynet._dtypes import Array, Shape, int64
from tinynet.cpu.library import remembered
from tinynet.dispatch._backends import (
    backend,
    check_same_type,
    check_shape,
    checked_axes,
    checked_axis,
)


def add(a: Array, b: Array, in_place: bool = False) -> Array:
    """``a + b``, broadcast, for arrays of one type. With `in_place` the result overwrites `a`."""
    kernels = backend("add", a, b)
    check_same_type("add", a, b)
    if in_place and not getattr(a.flags, "writeable", True):
        raise ValueError("add: the array must be writable, but is read-only")
    return kernels.add(a, b, in_place)


def multiply(a: Array, b: Array) -> Array:
    """``a * b``, broadcast, for arrays of one type."""
    kernels = backend("multiply", a, b)
    check_same_type("multiply", a, b)
    return kernels.multiply(a, b)


def where(condition: Array, a: Array | float, b: Array | float) -> Array:
    """`a` where the bool `condition` holds and `b` elsewhere, broadcast. One may be a number."""
    arrays = [x for x in (a, b) if not isinstance(x, int | float)]
    if not arrays or any(x is None for x in (condition, *arrays)):
        raise TypeError("where: expected a condition and two arrays, or an array and a number")
    kernels = backend("where", *arrays, condition)
    check_same_type("where", *arrays)
    if condition.dtype.kind != "b":
        raise TypeError(f"where: the condition must be bool, but is {condition.dtype}")
    return kernels.where(condition, a, b)


def copy(x: Array, order: Shape | None = None) -> Array:
    """A dense copy whose axes lie in memory in `order`, outermost first; by default, as in x."""
    kernels = backend("copy", x)
    if order is not None and sorted(order := tuple(order)) != list(range(x.ndim)):
        raise ValueError(f"copy: order must list each of {x.ndim} axes once, but is {order}")
    return kernels.copy(x, order)


def sum(x: Array, axes: Shape) -> Array:
    """The sum over `axes`, which are dropped. Floats are added in float64, the rest in int64."""
    kernels, axes = _checked_sum(x, axes)
    return kernels.sum(x, axes)


@remembered
def _checked_sum(x: Array, axes: Shape) -> tuple[Any, Shape]:
    return backend("sum", x), checked_axes(axes, x.ndim)


def index_add(values: Array, indices: Array, axis: int, size: int) -> Array:
    """Zeros, of length `size` along `axis`, with slice i of `values` added at ``indices[i]``."""
    kernels = backend("index_add", values, indices)
    axis = checked_axis(axis, values.ndim)
    check_shape("index_add", "indices", indices, (values.shape[axis],))
    if indices.dtype != int64:
        raise TypeError(f"index_add: indices must be int64, but are {indices.dtype}")
    check_range("index_add: index", indices, 0, size - 1)
    return kernels.index_add(values, indices, axis, size)


def check_range(what: str, x: Array, low: float, high: float, skip: int | None = None) -> None:
    """Raise unless every element lies in [low, high] or equals `skip`.

    Integers are taken to be indices and raise IndexError; floats raise ValueError. NaN passes.
    """
    bad = backend(what, x, tuned_types=(int64,)).first_outside(x, low, high, skip)
    if bad is not None:
        error = ValueError if x.dtype.kind == "f" else IndexError
        raise error(f"{what} {bad} is out of range: it must be from {low} to {high}")
