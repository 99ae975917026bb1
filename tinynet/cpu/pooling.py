"""Pooling. Its kernels take dense channels-last images, and their vectors run across channels."""

from tinynet.core.dtypes import Array, DType, Shape, int32
from tinynet.core.layout import CHANNELS_LAST, ending_in
from tinynet.core.windows import Window
from tinynet.cpu import library
from tinynet.cpu.convolution import numbers
from tinynet.cpu.copying import arranged

_BATCH_LAST = ending_in(0, 4)


def _order(shape: Shape) -> Shape:
    """Images are pooled apart just as channels are, so they fill the vectors if channels cannot."""
    count, channels = shape[:2]
    return _BATCH_LAST if channels < 4 and count >= 8 * channels else CHANNELS_LAST


def _empty(shape: Shape, dtype: DType) -> Array:
    return library.kernels.empty(shape, dtype, _order(shape))


def _images(x: Array) -> Array:
    """x as a kernel takes it. For an array from `_empty` this is a view."""
    order = _order(x.shape)
    x = arranged(x, order)
    return x if order is CHANNELS_LAST else x.swapaxes(0, 1)


def max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    y, positions = _empty(y_shape, x.dtype), _empty(y_shape, int32)
    library.kernels.max_pool2d(_images(x), _images(y), _images(positions), numbers(window))
    return y, positions


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    dx = _empty(x_shape, dy.dtype)
    arrays = _images(dy), _images(positions), _images(dx)
    library.kernels.max_pool2d_backward(*arrays, numbers(window))
    return dx


def sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    y = _empty(y_shape, x.dtype)
    library.kernels.sum_pool2d(_images(x), arranged(scale), _images(y), numbers(window))
    return y


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    dx = _empty(x_shape, dy.dtype)
    library.kernels.sum_pool2d_backward(_images(dy), arranged(scale), _images(dx), numbers(window))
    return dx
