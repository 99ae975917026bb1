"""Pooling."""

from typing import Any

from tinynet.core.dtypes import Array, Shape, int32
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window
from tinynet.cuda.launch import Kernel, blocks_for, dense, empty, restored
from tinynet.cuda.windows import empty_images, geometry_of

_max_pool = Kernel("pooling.cu", "max_pool")
_max_pool_backward = Kernel("pooling.cu", "max_pool_backward")
_sum_pool = Kernel("pooling.cu", "sum_pool")
_sum_pool_backward = Kernel("pooling.cu", "sum_pool_backward")


def max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    y = empty_images(y_shape, x)
    positions, geometry = empty(y.shape, int32), geometry_of(x.shape, window)
    _max_pool(
        (x.dtype,), blocks_for(y.size), dense(x, CHANNELS_LAST), geometry, y.size, y, positions
    )
    return restored(y, CHANNELS_LAST), restored(positions, CHANNELS_LAST)


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    geometry = geometry_of(x_shape, window)
    return _pooled(_max_pool_backward, dy, dense(positions, CHANNELS_LAST), geometry, x_shape)


def sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    return _pooled(_sum_pool, x, dense(scale), geometry_of(x.shape, window), y_shape)


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    return _pooled(_sum_pool_backward, dy, dense(scale), geometry_of(x_shape, window), x_shape)


def _pooled(kernel: Kernel, x: Array, extra: Array, geometry: Any, shape: Shape) -> Array:
    out = empty_images(shape, x)
    kernel(
        (x.dtype,), blocks_for(out.size), dense(x, CHANNELS_LAST), extra, geometry, out.size, out
    )
    return restored(out, CHANNELS_LAST)
