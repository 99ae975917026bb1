"""Copies. ``kernels.empty(shape, dtype, order)`` makes a dense array, from the memory cache.

An order of None is row-major.
"""

import math
from functools import lru_cache

from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array, DType, MaybeArray, Shape, bool_, float32, float64, int64
from tinynet.core.layout import order_of
from tinynet.cpu import library
from tinynet.cpu.pointwise import identity


def arranged(x: MaybeArray, order: Shape | None = None) -> MaybeArray:
    """x itself if it is dense in `order` or is None, otherwise a copy that is."""
    if x is None or library.kernels.lies_in(x, order):
        return x
    return copy(x, order or tuple(range(x.ndim)), x.dtype)


def copy(x: Array, order: Shape, dtype: DType) -> Array:
    y = library.kernels.empty(x.shape, dtype, order)
    if x.dtype == dtype and dtype in (float32, float64):
        current = order_of(x.shape, x.strides)
        sizes = _as_transpose(x.shape, current, order)
        if sizes and library.kernels.lies_in(x, current):
            library.kernels.transpose(x, y, *sizes)
            return y
    computed = {"f": max(x.dtype, float32), "b": bool_}.get(x.dtype.kind, int64)
    if library.kernels.map(*identity(computed), dtype, (x,), y) is NotImplemented:
        _assign(y, x)  # a type that the kernel lacks
    return y


@replayed
def _assign(y: Array, x: Array) -> None:
    y[...] = x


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
