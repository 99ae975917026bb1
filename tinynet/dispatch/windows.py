"""Sliding a window over images, as one strided slice for each of its taps."""

from collections.abc import Iterator

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, DType, Shape
from tinynet.core.windows import Window, output_size


def framed(
    like: Array, shape: Shape, window: Window, fill: float, dtype: DType
) -> tuple[Array, Array]:
    """A channels-last array with room for the padding around `shape`, and its inside as NCHW."""
    n, channels, height, width = shape
    (top, left), (down, across) = window.padding, window.stride
    bottom, right = top + (down - 1) * window.ceil_mode, left + (across - 1) * window.ceil_mode
    size = (n, top + height + bottom, left + width + right, channels)
    frame = namespace(like).full(size, fill, dtype)
    return frame, channels_first(frame[:, top : top + height, left : left + width])


def padded(x: Array, window: Window, fill: float = 0) -> Array:
    """NCHW images as padded NHWC ones."""
    frame, inside = framed(x, x.shape, window, fill, x.dtype)
    inside[...] = x
    return frame


def taps(frame: Array, shape: Shape, window: Window) -> Iterator[tuple[int, int, Array]]:
    """Each (row, column) of the window, and the view of `frame` that it visits."""
    (height, width), (down, across) = output_size(window, shape[2:]), window.stride
    for row in range(window.size[0]):
        for column in range(window.size[1]):
            view = frame[:, row * window.dilation[0] :: down, column * window.dilation[1] :: across]
            yield row, column, view[:, :height, :width]


def channels_last(x: Array) -> Array:
    return x.transpose(0, 2, 3, 1)


def channels_first(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2)
