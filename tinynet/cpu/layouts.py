"""How arrays lie in memory. An `order` lists their axes, outermost first."""

import math
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tinynet._dtypes import Array, DType, Shape
from tinynet.cpu import library

CHANNELS_LAST = (0, 2, 3, 1)
_CACHED_FROM = 32 * 1024  # bytes; below this, malloc reuses memory well enough


def empty(shape: Shape, dtype: DType, order: Shape | None = None) -> Array:
    """A dense array, row-major without an `order`. A large one reuses memory that was freed."""
    strides, size = _dense(shape, dtype.itemsize, order)
    memory = library.kernels.allocate(size) if size >= _CACHED_FROM else None
    return np.ndarray(shape, dtype, memory, 0, strides)


@lru_cache(maxsize=4096)
def _dense(shape: Shape, itemsize: int, order: Shape | None) -> tuple[Shape, int]:
    strides, size = [0] * len(shape), itemsize
    for axis in reversed(order or range(len(shape))):
        strides[axis], size = size, size * shape[axis]
    if size >= 2**56:
        raise MemoryError(f"cannot allocate an array of shape {shape}")
    return tuple(strides), size


@lru_cache(maxsize=4096)
def order_of(shape: Shape, strides: Shape) -> Shape:
    """The order of a dense array with these strides, or the nearest one."""
    if any(stride == 0 and size > 1 for stride, size in zip(strides, shape, strict=True)):
        return tuple(range(len(shape)))
    return tuple(sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])))


@lru_cache(maxsize=4096)
def lies_in(order: Shape | None, shape: Shape, strides: Shape, itemsize: int) -> bool:
    axes = zip(shape, strides, _dense(shape, itemsize, order)[0], strict=True)
    return all(size == 1 or stride == wanted for size, stride, wanted in axes)


def arranged(x: Array, order: Shape | None = None) -> Array:
    """x itself if it is dense in `order` or is None, otherwise a copy that is."""
    if x is None or lies_in(order, x.shape, x.strides, x.itemsize):
        return x
    return copied(x, order or tuple(range(x.ndim)))


def copied(x: Array, order: Shape) -> Array:
    y = empty(x.shape, x.dtype, order)
    if x.itemsize >= 4 and (sizes := _as_transpose(order, x.shape, x.strides, x.itemsize)):
        library.kernels.transpose(x, y, *sizes)
    else:
        y[...] = x
    return y


@lru_cache(maxsize=4096)
def _as_transpose(order: Shape, shape: Shape, strides: Shape, itemsize: int) -> Shape | None:
    """(count, rows, columns), if the copy only swaps two runs of axes, as NCHW to NHWC does."""
    current = order_of(shape, strides)
    old, new = ([axis for axis in axes if shape[axis] > 1] for axes in (current, order))
    if old == new or not lies_in(current, shape, strides, itemsize):
        return None
    start = next(i for i, axis in enumerate(old) if axis != new[i])
    middle = new.index(old[start])
    runs = new[:start], new[start:middle], new[middle:]
    if old != runs[0] + runs[2] + runs[1]:
        return None
    return tuple(math.prod(shape[axis] for axis in run) for run in runs)


class Features(NamedTuple):
    """An array with feature axes, as kernels/feature_walk.h sees it."""

    order: Shape  # the array's, or the one to copy it into
    sizes: Shape  # outer, groups, rows, lanes
    shape: Shape  # of a value for each feature
    feature_order: Shape | None  # the order that such values must lie in; None for row-major


@lru_cache(maxsize=4096)
def features_of(shape: Shape, strides: Shape, axes: Shape) -> Features:
    def runs(order: Shape) -> list[int]:
        """The sizes of the alternating runs of reduced and feature axes, reduced ones first."""
        grouped = groupby((axis for axis in order if shape[axis] > 1), key=axes.__contains__)
        found = [(kept, math.prod(shape[axis] for axis in run)) for kept, run in grouped]
        return [1] * (not found or found[0][0]) + [size for _, size in found]

    order = order_of(shape, strides)
    if len(runs(order)) > 4:
        order = tuple(sorted(order, key=axes.__contains__))
    sizes = runs(order)
    sizes = [1, 1, *sizes, 1][:4] if len(sizes) <= 2 else [*sizes, 1][:4]
    inner = tuple(axes.index(axis) for axis in order if axis in axes)
    is_row_major = inner == tuple(range(len(axes)))
    return Features(
        order, tuple(sizes), tuple(shape[axis] for axis in axes), None if is_row_major else inner
    )
