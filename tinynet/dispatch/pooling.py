"""Front functions for pooling. Images are (N, C, H, W), and come back channels-last in memory."""

from tinynet.core.checks import check_floats, check_shape
from tinynet.core.dtypes import Array, Shape, int32
from tinynet.core.windows import Window, output_size
from tinynet.dispatch._backends import backend


def max_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """Each window's largest value, and its int32 position ``row * W + column``.

    The first of equal values wins, and NaN beats any number.
    """
    kernels = backend("max_pool2d", x)
    check_floats("max_pool2d", x)
    return kernels.max_pool2d(x, _output_shape("max_pool2d", x.shape, window), window)


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    """The gradient of :func:`max_pool2d`: each element of dy added at its position."""
    name = "max_pool2d_backward"
    kernels = backend(name, dy, positions)
    check_floats(name, dy)
    check_shape(name, "dy", dy, _output_shape(name, x_shape, window))
    check_shape(name, "positions", positions, dy.shape)
    if positions.dtype != int32:
        raise TypeError(f"{name}: positions must be int32, but are {positions.dtype}")
    return kernels.max_pool2d_backward(dy, positions, x_shape, window)


def sum_pool2d(x: Array, scale: Array, window: Window) -> Array:
    """Each window's sum times `scale`, which has the output's (H, W). That makes any average."""
    kernels = backend("sum_pool2d", x, scale)
    check_floats("sum_pool2d", x, scale)
    shape = _output_shape("sum_pool2d", x.shape, window)
    _check_scale("sum_pool2d", scale, shape)
    return kernels.sum_pool2d(x, scale, shape, window)


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    """The gradient of :func:`sum_pool2d`."""
    name = "sum_pool2d_backward"
    kernels = backend(name, dy, scale)
    check_floats(name, dy, scale)
    check_shape(name, "dy", dy, _output_shape(name, x_shape, window))
    _check_scale(name, scale, dy.shape)
    return kernels.sum_pool2d_backward(dy, scale, x_shape, window)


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
