"""Weighted sums along one axis. The array is read where it lies."""

import math

from tinynet.core.dtypes import Array
from tinynet.core.layout import order_of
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
