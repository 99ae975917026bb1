"""Pooling. Its kernels take dense channels-last images."""

from tinynet.core.dtypes import Array, Shape, int32
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window
from tinynet.cpu import library
from tinynet.cpu.convolution import numbers
from tinynet.cpu.copying import arranged


def max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    y, positions = (
        library.kernels.empty(y_shape, x.dtype, CHANNELS_LAST),
        library.kernels.empty(y_shape, int32, CHANNELS_LAST),
    )
    library.kernels.max_pool2d(arranged(x, CHANNELS_LAST), y, positions, numbers(window))
    return y, positions


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    dy, positions = arranged(dy, CHANNELS_LAST), arranged(positions, CHANNELS_LAST)
    dx = library.kernels.empty(x_shape, dy.dtype, CHANNELS_LAST)
    library.kernels.max_pool2d_backward(dy, positions, dx, numbers(window))
    return dx


def sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    y = library.kernels.empty(y_shape, x.dtype, CHANNELS_LAST)
    library.kernels.sum_pool2d(arranged(x, CHANNELS_LAST), arranged(scale), y, numbers(window))
    return y


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    dy, dx = arranged(dy, CHANNELS_LAST), library.kernels.empty(x_shape, dy.dtype, CHANNELS_LAST)
    library.kernels.sum_pool2d_backward(dy, arranged(scale), dx, numbers(window))
    return dx
