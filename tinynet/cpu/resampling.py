"""Resampling along an axis, which reads the array where it lies, and of channels-last images."""

import math

from tinynet.core.dtypes import Array
from tinynet.core.layout import CHANNELS_LAST, order_of
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def resample(x: Array, axis: int, sources: Array, weights: Array) -> Array:
    order = order_of(x.shape, x.strides)
    inner = math.prod(x.shape[i] for i in order[order.index(axis) + 1 :])
    y = library.kernels.empty((*x.shape[:axis], len(sources), *x.shape[axis + 1 :]), x.dtype, order)
    library.kernels.resample(
        arranged(x, order), arranged(sources), arranged(weights), x.shape[axis], inner, y
    )
    return y


def warp(x: Array, rows: Array, columns: Array) -> Array:
    y = library.kernels.empty((*x.shape[:2], *rows.shape[1:]), x.dtype, CHANNELS_LAST)
    library.kernels.warp(arranged(x, CHANNELS_LAST), arranged(rows), arranged(columns), y)
    return y


def warp_backward(dy: Array, x: Array, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    dx = library.kernels.empty(x.shape, x.dtype, CHANNELS_LAST)
    drows, dcolumns = (library.kernels.empty(rows.shape, x.dtype) for _ in range(2))
    images = arranged(dy, CHANNELS_LAST), arranged(x, CHANNELS_LAST)
    library.kernels.warp_backward(*images, arranged(rows), arranged(columns), dx, drows, dcolumns)
    return dx, drows, dcolumns
