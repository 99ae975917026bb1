"""The three passes of convolution. The portable ones make a product for each tap of the filter.

Images are (N, C, H, W) and filters (out, in / groups, height, width). Images come back
channels-last in memory, whichever way they came.
"""

from typing import Any

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape
from tinynet.core.windows import Window, output_size
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import Backend, backend, kernel
from tinynet.dispatch.windows import channels_first, channels_last, framed, padded, taps


def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int = 1) -> Array:
    """The cross-correlation of `x`, padded with zeros, with each filter, plus `bias` or None.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> filters, dy = np.ones((1, 1, 2, 2)), np.full((1, 1, 1, 1), 10.0)
    >>> dispatch.conv2d(image, filters, None, window).ravel()
    array([12.])
    """
    target, shape = _checked_forward(x, weight, bias, window, groups)
    return _conv2d[target](x, weight, bias, shape, window, groups)


@remembered
def _checked_forward(
    x: Array, weight: Array, bias: Array | None, window: Window, groups: int
) -> tuple[Backend, Shape]:
    target = backend("conv2d", x, weight, bias)
    check_floats("conv2d", x, weight, bias)
    shape = _output_shape(x.shape, weight.shape, window, groups)
    check_shape("conv2d", "bias", bias, shape[1:2])
    return target, shape


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array | None, x_shape: Shape, window: Window, groups: int = 1
) -> Array:
    """The gradient of :func:`conv2d` for x. With a `bias`, it is the transposed convolution.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> filters, dy = np.ones((1, 1, 2, 2)), np.full((1, 1, 1, 1), 10.0)
    >>> dispatch.conv2d_input_grad(dy, filters, None, image.shape, window).ravel()
    array([10., 10., 10., 10.])
    """
    target = _checked_input_grad(dy, weight, bias, x_shape, window, groups)
    return _conv2d_input_grad[target](dy, weight, bias, x_shape, window, groups)


@remembered
def _checked_input_grad(
    dy: Array, weight: Array, bias: Array | None, x_shape: Shape, window: Window, groups: int
) -> Backend:
    name = "conv2d_input_grad"
    target = backend(name, dy, weight, bias)
    check_floats(name, dy, weight, bias)
    check_shape(name, "dy", dy, _output_shape(x_shape, weight.shape, window, groups))
    check_shape(name, "bias", bias, x_shape[1:2])
    return target


def conv2d_weight_grad(dy: Array, x: Array, window: Window, groups: int = 1) -> Array:
    """The gradient of :func:`conv2d` for the filters.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> filters, dy = np.ones((1, 1, 2, 2)), np.full((1, 1, 1, 1), 10.0)
    >>> dispatch.conv2d_weight_grad(dy, image, window).ravel()
    array([10., 20., 30., 60.])
    """
    target, weight_shape = _checked_weight_grad(dy, x, window, groups)
    return _conv2d_weight_grad[target](dy, x, weight_shape, window, groups)


@remembered
def _checked_weight_grad(dy: Array, x: Array, window: Window, groups: int) -> tuple[Backend, Shape]:
    name = "conv2d_weight_grad"
    target = backend(name, dy, x)
    check_floats(name, dy, x)
    if dy.ndim != 4 or x.ndim != 4:
        raise ValueError(f"{name}: dy and x must have 4 axes, but are {dy.shape} and {x.shape}")
    weight_shape = (dy.shape[1], x.shape[1] // max(groups, 1), *window.size)
    check_shape(name, "dy", dy, _output_shape(x.shape, weight_shape, window, groups))
    return target, weight_shape


def _output_shape(x: Shape, weight: Shape, window: Window, groups: int) -> Shape:
    if len(x) != 4 or weight[2:] != window.size or window.ceil_mode:
        raise ValueError(
            "conv2d: expected an input (N, C, H, W) and a weight (out, in / groups, "
            f"{window.size[0]}, {window.size[1]}), but got {x} and {weight}"
        )
    if groups < 1 or weight[0] % groups:
        raise ValueError(f"conv2d: groups must divide the {weight[0]} filters, but is {groups}")
    channels = weight[1] * groups
    if x[1] != channels:
        hint = " If it is channels-last, use .permute(0, 3, 1, 2)." if x[3] == channels else ""
        raise ValueError(
            f"conv2d: the weight expects {channels} channels on axis 1, "
            f"but the input has shape {x}.{hint}"
        )
    return (x[0], weight[0], *output_size(window, x[2:]))


@kernel(cpu.conv2d)
def _conv2d(
    x: Array, weight: Array, bias: Array | None, y_shape: Shape, window: Window, groups: int
) -> Array:
    filters = _filters_by_group(weight, groups)
    y: Any = sum(
        _by_group(view, groups) @ filters[..., row, column].swapaxes(1, 2)
        for row, column, view in taps(padded(x, window), x.shape, window)
    )
    y = _merged(y, (y_shape[0], *y_shape[2:], y_shape[1]))
    return channels_first(y if bias is None else y + bias)


@kernel(cpu.conv2d_input_grad)
def _conv2d_input_grad(
    dy: Array, weight: Array, bias: Array | None, x_shape: Shape, window: Window, groups: int
) -> Array:
    frame, dx = framed(dy, x_shape, window, 0, dy.dtype)
    filters, rows = _filters_by_group(weight, groups), _by_group(channels_last(dy), groups)
    for row, column, view in taps(frame, x_shape, window):
        view += _merged(rows @ filters[..., row, column], view.shape)
    if bias is not None:
        frame += bias
    return dx.copy(order="K")


@kernel(cpu.conv2d_weight_grad)
def _conv2d_weight_grad(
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
