"""Arrays of any strides, as kernels/walks.cuh walks over them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tinynet.core import gpus
from tinynet.core.dtypes import DType, Shape, int64
from tinynet.cuda.launch import struct

MOST_AXES, MOST_ARRAYS = 6, 10  # as in walks.cuh
Layouts: TypeAlias = tuple[Any, ...]


class Layout(NamedTuple):
    """All that a plan may know of an array. The strides are in bytes."""

    dtype: DType
    shape: Shape
    strides: Shape
    device: int = 0

    def steps(self, ndim: int) -> Shape:
        """Its strides in elements, once it is broadcast to `ndim` axes."""
        axes = zip(self.shape, self.strides, strict=True)
        own = [stride // self.dtype.itemsize if size > 1 else 0 for size, stride in axes]
        return (*[0] * (ndim - len(own)), *own)

    def extent(self) -> tuple[int, int]:
        """Where its bytes begin and end, counted from its first element."""
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return sum(min(x, 0) for x in reaches), sum(
            max(x, 0) for x in reaches
        ) + self.dtype.itemsize


def layouts_of(values: Iterable[Any]) -> Layouts:
    """A key for plans: the fields of each CuPy array's Layout, and the type of all else."""
    array = gpus.ndarray
    return tuple([
        (x.dtype, x.shape, x.strides, x.data.device_id) if type(x) is array else type(x)
        for x in values
    ])  # fmt: skip


def dense_steps(shape: Shape, order: Sequence[int]) -> Shape:
    """The strides, in elements, of an array that is dense in `order`."""
    inside = {axis: order[position + 1 :] for position, axis in enumerate(order)}
    return tuple(math.prod(shape[other] for other in inside[axis]) for axis in range(len(shape)))


class Walk:
    """Some `axes` of `shape`, outermost first, merged wherever every array's `steps` allow it."""

    def __init__(self, shape: Shape, axes: Iterable[int], steps: Sequence[Shape]) -> None:
        self.sizes: list[int] = []  # innermost first
        self.steps: list[list[int]] = []
        for axis in reversed([axis for axis in axes if shape[axis] > 1]):
            along = [own[axis] for own in steps]
            if self.sizes and along == [step * self.sizes[-1] for step in self.steps[-1]]:
                self.sizes[-1] *= shape[axis]
            else:
                self.sizes.append(shape[axis])
                self.steps.append(along)
        self.count, self.axes = math.prod(self.sizes), len(self.sizes)
        self.fits = self.axes <= MOST_AXES and len(steps) <= MOST_ARRAYS

    def packed(self) -> Any:
        sizes, strides = np.ones(MOST_AXES, int64), np.zeros((MOST_AXES, MOST_ARRAYS), int64)
        for axis, (size, along) in enumerate(zip(self.sizes, self.steps, strict=True)):
            sizes[axis], strides[axis, : len(along)] = size, along
        return struct("Walk", [self.count, self.axes, *sizes, *strides.flat])


def outermost_first(axes: Iterable[int], steps: Shape) -> list[int]:
    """`axes` as an array with these `steps` has them in memory. Broadcast ones lie outside."""
    return sorted(axes, key=lambda axis: -abs(steps[axis] or math.inf))
