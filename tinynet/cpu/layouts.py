"""How arrays lie in memory.

An `order` lists their axes, outermost first; None is row-major. ``kernels.empty(shape, dtype,
order)`` makes a dense array, and reuses memory that large ones have freed.
"""

import math
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from tinynet.core.dtypes import Array, Shape
from tinynet.cpu import library

CHANNELS_LAST = (0, 2, 3, 1)


@lru_cache(maxsize=4096)
def order_of(shape: Shape, strides: Shape) -> Shape:
    """The order of a dense array with these strides, or the nearest one."""
    if any(stride == 0 and size > 1 for stride, size in zip(strides, shape, strict=True)):
        return tuple(range(len(shape)))
    return tuple(sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])))


def arranged(x: Array, order: Shape | None = None) -> Array:
    """x itself if it is dense in `order` or is None, otherwise a copy that is."""
    if library.kernels.lies_in(x, order):
        return x
    return copied(x, order or tuple(range(x.ndim)))


def copied(x: Array, order: Shape) -> Array:
    y = library.kernels.empty(x.shape, x.dtype, order)
    current = order_of(x.shape, x.strides)
    sizes = _as_transpose(x.shape, current, order)
    if sizes and x.itemsize >= 4 and library.kernels.lies_in(x, current):
        library.kernels.transpose(x, y, *sizes)
    elif x.dtype.kind != "f" or x.itemsize < 4 or not library.kernels.copy(x, y):
        y[...] = x
    return y


@lru_cache(maxsize=4096)
def _as_transpose(shape: Shape, current: Shape, order: Shape) -> Shape | None:
    """(count, rows, columns), if the copy only swaps two runs of axes, as NCHW to NHWC does."""
    old, new = ([axis for axis in axes if shape[axis] > 1] for axes in (current, order))
    if old == new:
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
