"""How a convolution's or a pooling's window moves over an image."""

from functools import lru_cache
from typing import NamedTuple

Pair = tuple[int, int]


class Window(NamedTuple):
    """Each field is (height, width).

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> window, image = dispatch.Window(size=(2, 2)), x.reshape(1, 1, 2, 2)
    >>> filters, dy = np.ones((1, 1, 2, 2)), np.full((1, 1, 1, 1), 10.0)
    """

    size: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    ceil_mode: bool = False  # whether a last window may hang over the edge


@lru_cache(maxsize=1024)
def output_size(window: Window, image: Pair) -> Pair:
    """How many places `window` takes on an image of this (height, width)."""
    if min(window.size + window.stride + window.dilation) < 1 or min(window.padding) < 0:
        raise ValueError(
            "kernel size, stride and dilation must be positive and padding not negative, "
            f"but got {window}"
        )
    if max(window.size + window.stride + window.padding + window.dilation) >= 2**24:
        raise ValueError(f"kernel size, stride, padding and dilation must be below 2**24: {window}")
    counts = []
    for length, size, stride, padding, dilation in zip(image, *window[:4], strict=True):
        room = length + 2 * padding - dilation * (size - 1) - 1
        count = (room + (stride - 1) * window.ceil_mode) // stride + 1
        if window.ceil_mode and (count - 1) * stride >= length + padding:
            count -= 1  # it would start beyond the image
        if count < 1 or length < 1:
            raise ValueError(f"the kernel must fit the padded input, but {window} exceeds {image}")
        counts.append(count)
    return counts[0], counts[1]
