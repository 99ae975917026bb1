"""Front functions for general work on arrays."""

import operator
from typing import Any

import numpy as np

from tinynet.core.checks import check_same_type, check_shape, checked_axes, checked_axis
from tinynet.core.devices import is_array
from tinynet.core.dtypes import Array, Shape, int64
from tinynet.cpu.broadcasting import SMALL
from tinynet.cpu.signatures import remembered
from tinynet.dispatch._backends import backend
from tinynet.portable.arrays import OPERATORS


def arithmetic(kind: str, a: Any, b: Any, in_place: bool = False) -> Array:
    """The "add", "sub", "mul" or "div" of two arrays of one type, or of an array and a number.

    They broadcast, and floats keep their type. With `in_place` the result overwrites `a`.
    """
    if kind not in OPERATORS:
        raise ValueError(f"arithmetic: kind must be one of {list(OPERATORS)}, but got {kind!r}")
    kernels, a, b = _checked_operands(kind, a, b)
    if in_place and not (is_array(a) and getattr(a.flags, "writeable", True)):
        raise ValueError(f"{kind}: the array must be writable, but is read-only or a number")
    return kernels.arithmetic(kind, a, b, in_place)


def promoted_arithmetic(kind: str, a: Any, b: Any) -> Array:
    """:func:`arithmetic` for ops, whose operands have one type. Small CPU ones skip the checks."""
    if getattr(a, "size", 1) + getattr(b, "size", 1) <= SMALL and np.ndarray in (type(a), type(b)):
        return OPERATORS[kind](a, b)
    return arithmetic(kind, a, b)


def where(condition: Array, a: Array | float, b: Array | float) -> Array:
    """`a` where the bool `condition` holds and `b` elsewhere, broadcast. One may be a number."""
    kernels, a, b = _checked_operands("where", a, b, condition)
    if (kind := getattr(condition, "dtype", None)) != "bool":
        raise TypeError(f"where: the condition must be bool, but is {kind}")
    return kernels.where(condition, a, b)


def _checked_operands(name: str, a: Any, b: Any, condition: Array = None) -> tuple[Any, Any, Any]:
    """The backend and the operands. NumPy's scalars become Python's, which widen no array."""
    a, b = (x.item() if isinstance(x, np.generic) else x for x in (a, b))
    arrays = [x for x in (a, b) if not isinstance(x, int | float)]
    if not arrays or not all(is_array(x) and x.dtype.kind in "biuf" for x in arrays):
        found = " and ".join(str(getattr(x, "dtype", type(x).__name__)) for x in (a, b))
        raise TypeError(f"{name}: expected real numbers, one or both in arrays, but got {found}")
    check_same_type(name, *arrays)
    return backend(name, *arrays, condition), a, b


def zeros(like: Array, shape: Shape) -> Array:
    """Zeros with the type and device of `like`, in memory that may be paged in already."""
    kernels, shape = backend("zeros", like), tuple(map(operator.index, shape))
    if min(shape, default=0) < 0:
        raise ValueError(f"zeros: a shape cannot have a negative size, but got {shape}")
    return kernels.zeros(like, shape)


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
