"""Matrix products, and convolution as one product for each tap of the filter."""

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape
from tinynet.core.windows import Window
from tinynet.portable._windows import channels_first, channels_last, framed, padded, taps


def matmul(a: Array, b: Array, bias: Array) -> Array:
    return a @ b if bias is None else a @ b + bias


def conv2d(
    x: Array, weight: Array, bias: Array, y_shape: Shape, window: Window, groups: int
) -> Array:
    filters = _filters_by_group(weight, groups)
    y = sum(
        _by_group(view, groups) @ filters[..., row, column].swapaxes(1, 2)
        for row, column, view in taps(padded(x, window), x.shape, window)
    )
    y = _merged(y, (y_shape[0], *y_shape[2:], y_shape[1]))
    return channels_first(y if bias is None else y + bias)


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array, x_shape: Shape, window: Window, groups: int
) -> Array:
    frame, dx = framed(dy, x_shape, window, 0, dy.dtype)
    filters, rows = _filters_by_group(weight, groups), _by_group(channels_last(dy), groups)
    for row, column, view in taps(frame, x_shape, window):
        view += _merged(rows @ filters[..., row, column], view.shape)
    if bias is not None:
        frame += bias
    return dx.copy(order="K")


def conv2d_weight_grad(
    dy: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    dweight = namespace(x).empty(weight_shape, x.dtype)
    columns = _by_group(channels_last(dy), groups).swapaxes(1, 2)
    for row, column, view in taps(padded(x, window), x.shape, window):
        dweight[..., row, column] = (columns @ _by_group(view, groups)).reshape(weight_shape[:2])
    return dweight


def _filters_by_group(weight: Array, groups: int) -> Array:
    return weight.reshape(groups, len(weight) // groups, *weight.shape[1:])


def _by_group(images: Array, groups: int) -> Array:
    """NHWC as (group, pixel, channel)."""
    n, height, width, channels = images.shape
    return images.reshape(n * height * width, groups, channels // groups).swapaxes(0, 1)


def _merged(grouped: Array, shape: Shape) -> Array:
    return grouped.swapaxes(0, 1).reshape(shape)
