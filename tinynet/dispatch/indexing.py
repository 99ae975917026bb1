"""Reading and writing at indices, and checking their range."""

import math
from typing import Any

import numpy as np

from tinynet import cpu
from tinynet.core import gpus
from tinynet.core.capture import replayed
from tinynet.core.checks import check_same_type
from tinynet.core.devices import is_array, namespace
from tinynet.core.dtypes import Array, Index, Shape, bool_, float16, float32, int64
from tinynet.core.layout import inverse, is_writable
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import (
    NUMBER_TYPES,
    STORED_TYPES,
    Backend,
    backend,
    kernel,
    portable_kernel,
)
from tinynet.dispatch.copying import copy

_UFUNCS = {"add": "add", "mul": "multiply", "maximum": "maximum", "minimum": "minimum"}


def gather(x: Array, index: Index, shape: Shape, order: Shape | None = None) -> Array:
    """An array of `shape`, whose element at position p is ``x[index[0][p], index[1][p], ...]``.

    `index` has an item for each axis of x: an int64 array that broadcasts to `shape`, or the number
    of an axis of the result, which that axis of x follows. The result lies in memory in `order`, by
    default row-major.

    Indices are not checked, since that would wait for a GPU: use :func:`check_range`. One that is
    out of range reads some other element, never other memory.

    >>> x = np.array([[1, 2], [3, 4], [5, 6]])
    >>> dispatch.gather(x, (np.array([[2], [0]]), 1), (2, 2)).tolist()  # rows 2 and 0
    [[5, 6], [1, 2]]
    """
    index, shape = tuple(index), tuple(shape)
    return _gather[_checked("gather", x, index, shape, order)](x, index, shape, order)


def scatter(
    x: Array, index: Index, values: Array, add: bool = False, *, combine: str = "copy"
) -> None:
    """Write or `add` each of `values` to the element of x that :func:`gather` would read.

    Where several are written to one place, the last in row-major order stays. In place of `add`,
    `combine` may be "mul", "maximum" or "minimum".

    >>> x = np.zeros(3)
    >>> dispatch.scatter(x, (np.array([2, 0, 2]),), np.array([1.0, 2.0, 4.0]), add=True)
    >>> x
    array([2., 0., 5.])
    """
    index, combine = tuple(index), "add" if add else combine
    if combine != "copy" and combine not in _UFUNCS:
        raise ValueError(f"scatter: combine must be one of {tuple(_UFUNCS)}, but got {combine!r}")
    target = _checked_scatter(x, index, values)
    xp = namespace(x)
    if xp.may_share_memory(x, values):
        values = copy(values)
    index = tuple(copy(i) if is_array(i) and xp.may_share_memory(x, i) else i for i in index)
    _scatter[target](x, index, values, combine)


@remembered
def _checked_scatter(x: Array, index: Index, values: Array) -> Backend:
    is_tuned = backend("scatter", values, x, tuned_types=STORED_TYPES) == "cpu"
    check_same_type("scatter", values, x)
    if not is_writable(x):
        raise ValueError("scatter: the array must be writable, but is read-only or expanded")
    target = _checked("scatter", x, index, values.shape, None)
    return "portable" if target == "cpu" and not is_tuned else target


@remembered
def _checked(name: str, x: Array, index: Index, shape: Shape, order: Shape | None) -> Backend:
    arrays = [item for item in index if type(item) is not int]
    target = backend(name, x, *arrays, tuned_types=STORED_TYPES)  # type: ignore[arg-type]
    if len(index) != x.ndim or min(shape, default=0) < 0:
        raise ValueError(f"{name}: expected an index for each axis of {x.shape}, and sizes from 0")
    if order is not None and sorted(order) != list(range(len(shape))):
        raise ValueError(f"{name}: order must list each of {len(shape)} axes once, but is {order}")
    followed: list[object] = [item for item in index if type(item) is int]
    for item, length in zip(index, x.shape, strict=True):
        if is_array(item):
            if item.dtype != int64:
                raise TypeError(f"{name}: indices must be int64, but are {item.dtype}")
            fits = np.broadcast_shapes(item.shape, shape) == shape and (length or 0 in shape)
        else:
            fits = followed.count(item) == 1 and 0 <= item < len(shape) and shape[item] <= length
        if not fits:
            found = getattr(item, "shape", item)
            raise ValueError(f"{name}: the index {found} does not lead from {shape} to {x.shape}")
    return target


def _spelled_out(x: Array, index: Index, shape: Shape) -> tuple[Array, ...]:
    """`index` as NumPy takes it: an array of `shape` for every axis."""
    xp, arrays = namespace(x), []
    for item, length in zip(index, x.shape, strict=True):
        if isinstance(item, int):
            item = xp.arange(shape[item]).reshape(-1, *[1] * (len(shape) - item - 1))
        elif xp is np:  # as the tuned kernel does. CuPy wraps a bad index around
            item = np.where((item >= 0) & (item < length), item, length - 1)
        arrays.append(xp.broadcast_to(item, shape))
    return tuple(arrays)


@kernel(cpu.gather, may_decline=True)
def _gather(x: Array, index: Index, shape: Shape, order: Shape | None) -> Array:
    xp, order = namespace(x), order or tuple(range(len(shape)))
    if 0 in shape:
        return xp.empty(shape, x.dtype)
    values = xp.broadcast_to(x[_spelled_out(x, index, shape)], shape)
    return values.transpose(order).copy().transpose(inverse(order))


@kernel(cpu.scatter, may_decline=True)
def _scatter(x: Array, index: Index, values: Array, combine: str) -> None:
    if not values.size:
        return
    if not x.ndim:
        x, index = x[None], (namespace(x).zeros((), int64),)
    xp, places = namespace(x), _spelled_out(x, index, values.shape)
    if combine == "copy" and xp is np:  # NumPy keeps to row-major order only on one axis
        x[tuple(place.ravel() for place in places)] = values.ravel()
    elif combine == "copy":
        x[places] = _last_for_each_place(x.shape, places, values)
    elif x.dtype == float16:  # its sums are rounded once
        wide = x.astype(float32)
        _combine_at(wide, places, values.astype(float32), combine)
        x[...] = wide
    else:
        _combine_at(x, places, values, combine)


def _combine_at(x: Array, places: tuple[Array, ...], values: Array, combine: str) -> None:
    xp = namespace(x)
    function = getattr(xp, _UFUNCS[combine])
    if xp is np or (combine == "add" and x.dtype.kind == "f"):
        return function.at(x, places, values)
    # CuPy has no atomic form of the rest. So sort by place, and reduce each run by doubling.
    numbers = xp.arange(math.prod(x.shape)).reshape(x.shape)[places].reshape(-1)
    order = xp.argsort(numbers)
    numbers, totals, distance = numbers[order], values.reshape(-1)[order], 1
    while distance < len(totals):
        later, is_same_run = totals[distance:], numbers[distance:] == numbers[:-distance]
        totals[distance:] = xp.where(is_same_run, function(totals[:-distance], later), later)
        distance *= 2
    places = tuple(place.reshape(-1)[order] for place in places)
    x[places] = _last_for_each_place(x.shape, places, function(x[places], totals))


def _last_for_each_place(shape: Shape, places: tuple[Array, ...], values: Array) -> Array:
    """On a GPU any of the writers to one place may win, so they must all bring the last's value."""
    xp = namespace(values)
    last = xp.zeros(shape, np.uint64)
    xp.maximum.at(last, places, xp.arange(values.size, dtype=np.uint64).reshape(values.shape))
    return values.reshape(-1)[last[places].astype(int64)]


def nonzero(mask: Array) -> tuple[Array, ...]:
    """For each axis of a bool array, the int64 indices of its true elements. It waits for a GPU.

    >>> dispatch.nonzero(np.array([[True, False], [True, True]]))
    (array([0, 1, 1]), array([0, 0, 1]))
    """
    target = backend("nonzero", mask, tuned_types=(bool_,))
    if mask.dtype != bool_ or not mask.ndim:
        raise TypeError(f"nonzero: expected booleans with axes, but got {mask.dtype} {mask.shape}")
    return _nonzero[target](mask)


@portable_kernel
def _nonzero(mask: Array) -> tuple[Array, ...]:
    (rest,) = mask.reshape(-1).nonzero()  # NumPy is ten times as quick on one axis
    found = []
    for size in mask.shape[:0:-1]:
        outer = rest // (size or 1)
        found.append(rest - outer * size)
        rest = outer
    return (rest, *reversed(found))


@replayed
def check_range(what: str, x: Array, low: float, high: float, skip: int | None = None) -> None:
    """Raise unless every element lies in [low, high] or equals `skip`.

    Integers are taken to be indices and raise IndexError; floats raise ValueError. NaN passes.

    >>> dispatch.check_range("label", np.array([0, 2, -100]), 0, 2, skip=-100)
    """
    target = backend(what, x, tuned_types=NUMBER_TYPES)
    if not (gpus.checks_indices or isinstance(x, np.ndarray)):
        return
    bad = _first_outside[target](x, low, high, skip)
    if bad is not None:
        error = ValueError if x.dtype.kind == "f" else IndexError
        raise error(f"{what} {bad} is out of range: it must be from {low} to {high}")


@kernel(cpu.first_outside)
def _first_outside(x: Array, low: float, high: float, skip: int | None) -> float | None:
    outside: Any = (x < low) | (x > high)
    if skip is not None:
        outside &= x != skip
    return x[outside].reshape(-1)[0].item() if outside.any() else None
