"""What convolution and pooling share: channels-last images, and the struct for a window."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from tinynet.core.dtypes import Array, DType, Shape, float32, float64, int32, int64
from tinynet.core.windows import Window, output_size
from tinynet.cuda.launch import Kernel, blocks_for, empty, struct

MOST_IN_AN_INT = 2**31 - 2**26  # with room for a loop's last step, or a window's
VARIANTS = [
    (dtype, index, pack)
    for dtype in (float32, float64)
    for index, pack in ((int32, 16 // dtype.itemsize), (int32, 1), (int64, 1))
]


class Plan(NamedTuple):
    variant: tuple[DType, DType, int]  # T, I and V in the kernels
    geometry: Any


def plan_for(x_shape: Shape, window: Window, width: int, *arrays: Any) -> Plan:
    """The plan for kernels that read `arrays` in packs, none of which may span `width` channels."""
    is_aligned = not any([array.data.ptr % 16 for array in arrays])
    return _plan(x_shape, window, arrays[0].dtype, width if is_aligned else 1)


@lru_cache(maxsize=1024)
def _plan(x_shape: Shape, window: Window, dtype: DType, width: int) -> Plan:
    (images, channels), lengths = x_shape[:2], x_shape[2:]
    places, pack = output_size(window, lengths), 16 // dtype.itemsize
    pixels = max(images * math.prod(lengths), images * math.prod(places), math.prod(window.size))
    index = int32 if pixels * channels <= MOST_IN_AN_INT else int64
    if width % pack or index == int64:
        pack = 1
    fields: list[int] = []
    for *sizes, padding in zip(
        lengths, places, window.size, window.stride, window.dilation, window.padding, strict=True
    ):
        fields += [*divisors(*sizes), padding]
    return Plan((dtype, index, pack), struct("Geometry", fields + divisors(channels // pack)))


def divisors(*values: int) -> list[int]:
    """The fields of a Divisor for each value, by Granlund and Montgomery's method."""
    fields = []
    for value in values:
        shift = (value - 1).bit_length()
        fields += [value, 2**32 * (2**shift - value) // value + 1, shift]
    return fields


def empty_images(shape: Shape, dtype: DType) -> Array:
    """Room for NCHW images of `shape`, as NHWC."""
    return empty((shape[0], shape[2], shape[3], shape[1]), dtype)


def channels_first(images: Array) -> Array:
    return images.transpose(0, 3, 1, 2)


def filled(kernel: Kernel, plan: Plan, shape: Shape, *inputs: Array | None) -> Array:
    """NCHW images of `shape`, from a kernel that has a thread for each of their packs."""
    out = empty_images(shape, plan.variant[0])
    count = out.size // plan.variant[2]
    kernel(plan.variant, blocks_for(count), *inputs, plan.geometry, count, out)
    return channels_first(out)
