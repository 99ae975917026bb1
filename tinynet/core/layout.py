"""How an array lies in memory. An `order` lists its axes from the outermost in memory inwards."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape

CHANNELS_LAST = (0, 2, 3, 1)


@lru_cache(maxsize=4096)
def order_of(shape: Shape, strides: Shape) -> Shape:
    """The order of a dense array with these strides, or the nearest one."""
    return common_order(len(shape), ((shape, strides),))


@lru_cache(maxsize=4096)
def common_order(ndim: int, layouts: tuple[tuple[Shape, Shape], ...]) -> Shape:
    """The order of an element-wise result, by PyTorch's rule, from each (shape, strides).

    Of the operands that move along two axes, the first decides which of the two lies further out.
    """
    steps = []
    for shape, strides in layouts:
        own = [abs(stride) if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
        steps.append([0] * (ndim - len(own)) + own)

    def lead(a: int, b: int) -> int:
        differences = (own[a] - own[b] for own in steps if own[a] and own[b])
        return next(filter(None, differences), 0)

    order = list(range(ndim))
    for moving in reversed(range(ndim - 1)):  # an insertion sort that passes over undecided pairs
        for other in range(moving + 1, ndim):
            sign = lead(order[moving], order[other])
            if sign > 0:
                break
            if sign < 0:
                order[moving], order[other] = order[other], order[moving]
                moving = other
    return tuple(order)


def channels_last(ndim: int) -> Shape:
    return (0, *range(2, ndim), 1)


@lru_cache(maxsize=4096)
def is_channels_last(shape: Shape, strides: Shape) -> bool:
    """Whether PyTorch would take an image or a volume with these strides for channels-last."""
    if len(shape) not in (4, 5) or strides[1] <= 0:
        return False
    if shape[1] == 1 or max(shape[2:]) == 1:  # it is row-major as well, and that loses no write
        return False
    reach = 0
    for axis in reversed(channels_last(len(shape))):
        if strides[axis] < reach or (axis == 0 and reach == strides[1]):
            return False
        reach = strides[axis] * shape[axis]
    return True


def inverse(order: Sequence[int]) -> Shape:
    """The permutation that undoes `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def ending_in(axis: int, ndim: int) -> Shape:
    """The order in which lines along `axis` are dense."""
    return (*range(axis), *range(axis + 1, ndim), axis)


def can_view(array: Array, shape: Shape) -> bool:
    """Whether `array` takes `shape` without a copy: wherever its memory jumps, an axis must end."""
    return array.flags.c_contiguous or _can_view(array.shape, array.strides, shape)


@lru_cache(maxsize=4096)
def _can_view(old: Shape, strides: Shape, new: Shape) -> bool:
    boundaries = set(accumulate(new, operator.mul))
    axes = [axis for axis in zip(old, strides, strict=True) if axis[0] > 1]
    before = 1
    for (size, stride), (next_size, next_stride) in pairwise(axes):
        before *= size
        if stride != next_size * next_stride and before not in boundaries:
            return False
    return True


def expanded(array: Array, shape: Shape) -> Array:
    """A view of `array`, broadcast to a `shape` that is known to fit."""
    if type(array) is not np.ndarray or not array.flags.c_contiguous:
        return namespace(array).broadcast_to(array, shape)
    # A fifth of the time that NumPy's own function takes.
    strides = [0 if size == 1 else step for size, step in zip(array.shape, array.strides)]  # noqa: B905
    view = np.ndarray(shape, array.dtype, array, 0, [0] * (len(shape) - len(strides)) + strides)
    view.setflags(write=False)
    return view


def is_writable(array: Array) -> bool:
    """False for read-only memory, and where several elements share one place."""
    if 0 in array.strides:
        axes = zip(array.shape, array.strides, strict=True)
        if any(size > 1 and stride == 0 for size, stride in axes):
            return not array.size
    return getattr(array.flags, "writeable", True) or not array.size  # CuPy has no such flag
