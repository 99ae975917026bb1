"""General work on arrays."""

import math

import numpy as np

from tinynet.core.dtypes import Array, Shape
from tinynet.cpu import library
from tinynet.cpu.layouts import Features, arranged, copied, features_of, order_of
from tinynet.cpu.signatures import remembered


def zeros(like: Array, shape: Shape) -> Array:
    result = library.kernels.empty(shape, like.dtype)
    result.fill(0)
    return result


def copy(x: Array, order: Shape | None) -> Array:
    return copied(x, order_of(x.shape, x.strides) if order is None else order)


def sum(x: Array, axes: Shape) -> Array:
    order, sizes, shape, feature_order = _summed_layout(x, axes)
    total = library.kernels.empty(shape, x.dtype, feature_order)
    library.kernels.sum(arranged(x, order), sizes, total)
    return total


@remembered
def _summed_layout(x: Array, axes: Shape) -> Features:
    return features_of(x.shape, x.strides, tuple(i for i in range(x.ndim) if i not in axes))


def index_add(values: Array, indices: Array, axis: int, size: int) -> Array:
    order = order_of(values.shape, values.strides)
    total = library.kernels.empty(
        (*values.shape[:axis], size, *values.shape[axis + 1 :]), values.dtype, order
    )
    outer = math.prod(values.shape[i] for i in order[: order.index(axis)])
    library.kernels.index_add(arranged(values, order), arranged(indices), total, outer, size)
    return total


def first_outside(x: Array, low: float, high: float, skip: int | None) -> int | None:
    x = np.ascontiguousarray(x)
    position = library.kernels.first_outside(x, low, high, math.nan if skip is None else skip)
    return None if position < 0 else x.item(position)
