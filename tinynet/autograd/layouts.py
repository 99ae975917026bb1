"""Keeping the layout that our kernels choose from showing.

Whether a reshape shares memory depends on the layout, and programs count on PyTorch's. So a result
that lies otherwise, such as a convolution's, has a *shadow*: a blank array with PyTorch's strides,
which decides. If a view is due that the real layout cannot give, the tensor and all its aliases
move into PyTorch's layout first.
"""

import math
import mmap
import threading
import weakref
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from tinynet import dispatch
from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import channels_last, common_order, inverse, is_channels_last, order_of
from tinynet.core.tensor import Tensor

Step: TypeAlias = Callable[[Array], Array]  # makes a view
Steps: TypeAlias = "tuple[Step, Steps] | None"  # a linked list, last step first

_moving = threading.RLock()  # threads that only read a tensor may still move it


def cut(array: Array, steps: Steps) -> Array:
    """The view of `array` that `steps` make."""
    ordered = []
    while steps:
        step, steps = steps
        ordered.append(step)
    for step in reversed(ordered):
        array = step(array)
    return array


def promised(x: Tensor) -> Array:
    """An array with the shape of x and the layout that PyTorch would give it."""
    shadow = x._shadow
    return x.array if shadow is None else shadow


def promise(result: Tensor, order: Shape | None = None) -> Tensor:
    """Have a new result behave as if it lay in `order`, by default row-major."""
    array = result.array
    result._shadow = _shadow(array.shape, array.strides, array.itemsize, order)
    return result


@lru_cache(maxsize=1024)
def _shadow(shape: Shape, strides: Shape, itemsize: int, order: Shape | None) -> Array | None:
    if 0 in shape or not shape:
        return None
    order = order or tuple(range(len(shape)))
    blank = mmap.mmap(-1, math.prod(shape), access=mmap.ACCESS_READ)  # it takes no real memory
    dense = np.frombuffer(blank, np.uint8).reshape([shape[axis] for axis in order])
    shadow = dense.transpose(inverse(order))
    return None if strides == tuple(step * itemsize for step in shadow.strides) else shadow


def like_operands(result: Tensor, operands: Iterable[object]) -> Tensor:
    """:func:`promise` the layout that PyTorch gives an element-wise result."""
    array, layouts = result.array, []
    for x in operands:
        if isinstance(x, Tensor):
            if x._storage is result._storage:  # it was written in place
                return result
            layout = x.array if x._shadow is None else x._shadow
            layouts.append((layout.shape, layout.strides))
    order = common_order(array.ndim, tuple(layouts))
    result._shadow = _shadow(array.shape, array.strides, array.itemsize, order)
    return result


def like_images(result: Tensor, *images: Tensor) -> Tensor:
    """:func:`promise` a channels-last layout if one of `images` has it, and otherwise row-major."""
    array, order = result.array, None
    for x in images:
        layout = x.array if x._shadow is None else x._shadow
        if is_channels_last(layout.shape, layout.strides):
            order = channels_last(array.ndim)
    result._shadow = _shadow(array.shape, array.strides, array.itemsize, order)
    return result


def share_shadow(source: Tensor, alias: Tensor, step: Step) -> None:
    """Note that `alias` is `step` of a `source` that has a shadow, so that they move together."""
    with _moving:
        storage = source._storage
        if source._shadow is None:  # another thread has just moved it
            alias.array = step(source.array)
            return
        if storage.aliases is None:
            storage.aliases = weakref.WeakSet([source])
            storage.whole = source.array, source._shadow
        alias._shadow, alias._steps = step(source._shadow), (step, source._steps)
        storage.aliases.add(alias)


def reveal(x: Tensor) -> None:
    """Move x, and all that share its memory, into the promised layout.

    What backward has saved as bare arrays stays in the old memory, under the same version counter.
    """
    if x._shadow is None:
        return
    with _moving:
        storage = x._storage
        if x._shadow is None:  # another thread has just moved it
            return
        array, shadow = storage.whole or (x.array, x._shadow)
        moved = dispatch.copy(array, order_of(shadow.shape, shadow.strides))
        for alias in list(storage.aliases or [x]):
            if alias._storage is storage:
                vars(alias)["array"] = cut(moved, alias._steps)  # no news to a tracer
                alias._shadow = alias._steps = None
        storage.aliases = storage.whole = None
