"""Convolution. Its kernels read images of any strides."""

from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def numbers(window: Window) -> Shape:
    return window.size + window.stride + window.padding + window.dilation


def conv2d(
    x: Array, weight: Array, bias: Array | None, y_shape: Shape, window: Window, groups: int
) -> Array:
    y = library.kernels.empty(y_shape, x.dtype, CHANNELS_LAST)
    library.kernels.conv2d(x, arranged(weight), arranged(bias), y, numbers(window), groups, None)
    return y


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array | None, x_shape: Shape, window: Window, groups: int
) -> Array:
    dx = library.kernels.empty(x_shape, dy.dtype, CHANNELS_LAST)
    library.kernels.conv2d_input_grad(
        dy, arranged(weight), arranged(bias), dx, numbers(window), groups
    )
    return dx


def conv2d_weight_grad(
    dy: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    dweight = library.kernels.empty(weight_shape, x.dtype)
    library.kernels.conv2d_weight_grad(
        arranged(dy, CHANNELS_LAST), x, dweight, numbers(window), groups
    )
    return dweight
