"""What convolution and pooling share: channels-last images, and the struct for a window."""

from functools import lru_cache
from typing import Any

from tinynet.core import gpus
from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window, output_size
from tinynet.cuda.launch import struct


def empty_images(shape: Shape, like: Array) -> Array:
    """Room for NCHW images of `shape`, as NHWC."""
    return gpus.cupy().empty(tuple(shape[axis] for axis in CHANNELS_LAST), like.dtype)


@lru_cache(maxsize=1024)
def geometry_of(x_shape: Shape, window: Window) -> Any:
    down, across = zip(x_shape[2:], output_size(window, x_shape[2:]), *window[:4], strict=True)
    return struct("Geometry", (*down, *across, x_shape[1]))
