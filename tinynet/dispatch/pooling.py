"""Pooling. Images are (N, C, H, W), and come back in the layout that suits the backend."""

import math

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape, float64, int32
from tinynet.core.windows import Window, output_size
from tinynet.dispatch.backends import backend, kernel
from tinynet.dispatch.windows import channels_first, channels_last, framed, padded, taps


def max_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """Each window's largest value, and its int32 position ``row * W + column``.

    The first of equal values wins, and NaN beats any number.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> largest, positions = dispatch.max_pool2d(image, window)
    >>> largest.item(), positions.item()
    (6.0, 3)
    """
    target = backend("max_pool2d", x)
    check_floats("max_pool2d", x)
    return _max_pool2d[target](x, _output_shape("max_pool2d", x.shape, window), window)


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    """The gradient of :func:`max_pool2d`: each element of dy added at its position.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> filters, dy = np.ones((1, 1, 2, 2)), np.full((1, 1, 1, 1), 10.0)
    >>> largest, positions = dispatch.max_pool2d(image, window)
    >>> dispatch.max_pool2d_backward(dy, positions, image.shape, window).ravel()
    array([ 0.,  0.,  0., 10.])
    """
    name = "max_pool2d_backward"
    target = backend(name, dy, positions)
    check_floats(name, dy)
    check_shape(name, "dy", dy, _output_shape(name, x_shape, window))
    check_shape(name, "positions", positions, dy.shape)
    if positions.dtype != int32:
        raise TypeError(f"{name}: positions must be int32, but are {positions.dtype}")
    return _max_pool2d_backward[target](dy, positions, x_shape, window)


def sum_pool2d(x: Array, scale: Array, window: Window) -> Array:
    """Each window's sum times `scale`, which has the output's (H, W). That makes any average.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> quarter = np.full((1, 1), 0.25)
    >>> dispatch.sum_pool2d(image, quarter, window).item()
    3.0
    """
    target = backend("sum_pool2d", x, scale)
    check_floats("sum_pool2d", x, scale)
    shape = _output_shape("sum_pool2d", x.shape, window)
    _check_scale("sum_pool2d", scale, shape)
    return _sum_pool2d[target](x, scale, shape, window)


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    """The gradient of :func:`sum_pool2d`.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> filters, dy = np.ones((1, 1, 2, 2)), np.full((1, 1, 1, 1), 10.0)
    >>> quarter = np.full((1, 1), 0.25)
    >>> dispatch.sum_pool2d_backward(dy, quarter, image.shape, window).ravel()
    array([2.5, 2.5, 2.5, 2.5])
    """
    name = "sum_pool2d_backward"
    target = backend(name, dy, scale)
    check_floats(name, dy, scale)
    check_shape(name, "dy", dy, _output_shape(name, x_shape, window))
    _check_scale(name, scale, dy.shape)
    return _sum_pool2d_backward[target](dy, scale, x_shape, window)


def _check_scale(name: str, scale: Array, y: Shape) -> None:
    if scale is None:
        raise TypeError(f"{name}: scale must be an array, but is None")
    check_shape(name, "scale", scale, y[2:])


def _output_shape(name: str, x: Shape, window: Window) -> Shape:
    if len(x) != 4 or x[2] * x[3] >= 2**31:
        raise ValueError(f"{name}: expected (N, C, H, W) with H * W below 2**31, but got {x}")
    size = output_size(window, x[2:])
    if 2 * window.padding[0] > window.size[0] or 2 * window.padding[1] > window.size[1]:
        raise ValueError(f"{name}: padding may be at most half the kernel size, but got {window}")
    return x[:2] + size


@kernel(cpu.max_pool2d)
def _max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    xp = namespace(x)
    best = xp.full((y_shape[0], *y_shape[2:], y_shape[1]), -math.inf, x.dtype)
    where = xp.full(best.shape, -1, int32)
    values = taps(padded(x, window, -math.inf), x.shape, window)
    for (_, _, value), position in zip(values, _positions(x, x.shape, window), strict=True):
        better = (value > best) | xp.isnan(value) | (where < 0)
        best, where = xp.where(better, value, best), xp.where(better, position, where)
    return channels_first(best), channels_first(where)


@kernel(cpu.max_pool2d_backward)
def _max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    frame, dx = framed(dy, x_shape, window, 0, dy.dtype)
    views = taps(frame, x_shape, window)
    for (_, _, view), position in zip(views, _positions(dy, x_shape, window), strict=True):
        view += namespace(dy).where(channels_last(positions) == position, channels_last(dy), 0)
    return dx.copy(order="K")


def _positions(like: Array, shape: Shape, window: Window) -> list[Array]:
    """For each tap, the position in the image that it visits; -1 in the padding."""
    image = namespace(like).arange(shape[2] * shape[3], dtype=int32).reshape(1, 1, *shape[2:])
    return [view for _, _, view in taps(padded(image, window, -1), shape, window)]


@kernel(cpu.sum_pool2d)
def _sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    total = sum(view.astype(float64) for _, _, view in taps(padded(x, window), x.shape, window))
    return channels_first((total * scale[..., None]).astype(x.dtype))


@kernel(cpu.sum_pool2d_backward)
def _sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    frame, dx = framed(dy, x_shape, window, 0, dy.dtype)
    share = channels_last(dy * scale)
    for _, _, view in taps(frame, x_shape, window):
        view += share
    return dx.copy(order="K")
