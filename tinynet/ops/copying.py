"""Ops that copy elements into a new arrangement."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images, like_operands, promise, promised
from tinynet.core.checks import as_shape, checked_axes, checked_axis
from tinynet.core.devices import device
from tinynet.core.dtypes import Array, Shape, result_type
from tinynet.core.layout import channels_last, is_channels_last, order_of
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.pointwise import unchanged
from tinynet.ops.shape import checked_parts
from tinynet.ops.splitting import split, unbind


@op(tn=True, aliases=("concat", "concatenate"))
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they have.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.cat([m, m], 1).shape
    (2, 6)
    """
    given = checked_parts(tensors)
    parts = [x for x in given if x.array.shape != (0,)] or given  # tn.tensor([]) starts a list
    layouts = [(x.array.shape, x.array.strides) for x in parts]
    shape, order, axis, sizes, windows = _joined(dim, *layouts)
    joined = _room_for(given, shape, order)
    for x, window in zip(parts, windows):  # noqa: B905
        dispatch.map("copy", x.array, out=joined[window])
    skipped = [] if len(parts) == len(given) else [x.array.shape == (0,) for x in given]

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Sequence[Tensor]:
        pieces = list(split(grad, sizes, axis))
        return [grad.new_zeros(0) if is_empty else pieces.pop(0) for is_empty in skipped] or pieces

    result = record("cat", joined, given, joint=gradients, saved=())
    if _all_channels_last(given):
        return promise(result, channels_last(len(shape)))
    return result if joined.flags.c_contiguous else promise(result)


@lru_cache(maxsize=256, typed=True)
def _joined(dim: int, *layouts: tuple[Shape, Shape]) -> tuple[Any, ...]:
    """From each part's shape and strides: the join's shape, order and axis, and where each goes."""
    shapes = [shape for shape, _ in layouts]
    first = shapes[0]
    axis = checked_axis(dim, len(first))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"shapes may differ only on axis {dim}, but got {shapes}")
    sizes = [shape[axis] for shape in shapes]
    orders = {order_of(*layout) for layout in layouts}
    order = orders.pop() if len(orders) == 1 else None
    ends = pairwise(accumulate(sizes, initial=0))
    windows = [(slice(None),) * axis + (slice(start, end),) for start, end in ends]
    return (*first[:axis], sum(sizes), *first[axis + 1 :]), order, axis, sizes, windows


@op(tn=True)
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.stack([m, m], 1).shape
    (2, 2, 3)
    """
    parts = checked_parts(tensors)
    if len(shapes := {x.array.shape for x in parts}) > 1:
        raise ValueError(f"the tensors must have one shape, but got {sorted(shapes)}")
    shape = shapes.pop()
    axis = checked_axis(dim, len(shape) + 1)
    joined = _room_for(parts, (*shape[:axis], len(parts), *shape[axis:]), None)
    before: Any = (slice(None),) * axis
    for position, x in enumerate(parts):
        dispatch.map("copy", x.array, out=joined[(*before, position, ...)])
    result = record("stack", joined, parts, joint=lambda grad, _: unbind(grad, axis), saved=())
    if axis < len(shape) and _all_channels_last(parts):  # PyTorch joins them, then splits the axis
        order = [old + (old >= axis) for old in channels_last(len(shape))]
        order.insert(order.index(axis + 1), axis)
        promise(result, tuple(order))
    return result


def _all_channels_last(parts: list[Tensor]) -> bool:
    if parts[0].array.ndim < 4:
        return False
    return all(is_channels_last(x.shape, x.strides) for x in map(promised, parts))


def _room_for(parts: list[Tensor], shape: Shape, order: Shape | None) -> Array:
    dtypes = {x.array.dtype for x in parts}
    dtype = dtypes.pop() if len(dtypes) == 1 else result_type(*(x.array for x in parts))
    return dispatch.empty(shape, dtype, parts[0].device, order)


@op(method=True, variadic=True)
def repeat(input: Tensor, repeats: Sequence[int]) -> Tensor:
    """Tile copies of the whole tensor, ``repeats[i]`` times along axis i.

    >>> tn.tensor([1, 2]).repeat(2, 2).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    if len(repeats) < input.array.ndim or min(repeats, default=0) < 0:
        raise ValueError(f"expected a count for each axis of {input.shape}, but got {repeats}")
    shape = (1,) * (len(repeats) - input.ndim) + input.array.shape
    pairs = list(zip(repeats, shape, strict=True))
    spaced = input.reshape([size for length in shape for size in (1, length)])
    tiled = spaced.expand([size for pair in pairs for size in pair])
    copy = dispatch.copy(tiled.array, tuple(range(tiled.ndim)))
    return record("repeat", copy, (tiled,), unchanged).reshape([a * b for a, b in pairs])


@op(tn=True, method=True, variadic=True, pointwise=True)
def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A copy, reversed along `dims`.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.flip(m, [1]).tolist()
    [[2, 1, 0], [5, 4, 3]]
    """
    axes = checked_axes(dims, input.array.ndim or 1)[: input.ndim]
    steps: Any = [slice(None, None, -1 if axis in axes else 1) for axis in range(input.ndim)]
    flipped = dispatch.copy(input.array[(*steps, ...)])
    return record("flip", flipped, (input,), lambda grad: flip(grad, axes), saved=())


@op(tn=True, method=True)
def roll(input: Tensor, shifts: int | Sequence[int], dims: Any = None) -> Tensor:
    """Shift along `dims`, or else as if flattened. What leaves one end enters at the other.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.roll(m, 1, 1).tolist()
    [[2, 0, 1], [5, 3, 4]]
    """
    if dims is None:
        return roll(input.flatten(), shifts, 0).reshape(input.array.shape)
    steps = as_shape((shifts,))
    axes = tuple(checked_axis(dim, input.array.ndim) for dim in as_shape((dims,)))
    if len(steps) != len(axes):
        raise ValueError(f"expected one shift for each of dims {axes}, but got {steps}")
    rolled = input.array if axes else dispatch.copy(input.array)
    for step, axis in zip(steps, axes, strict=True):
        rolled = _rolled(rolled, step, axis, input.device)

    def gradient(grad: Tensor) -> Tensor:
        return roll(grad, [-step for step in steps], axes)

    result = record("roll", rolled, (input,), gradient, saved=())
    if not axes:
        return like_operands(result, [input])
    return like_images(result, input)


def _rolled(x: Array, step: int, axis: int, place: device) -> Array:
    length, before = x.shape[axis], (slice(None),) * axis
    step = step % length if length else 0
    y = dispatch.empty(x.shape, x.dtype, place, order_of(x.shape, x.strides))
    dispatch.copy(x[(*before, slice(length - step))], out=y[(*before, slice(step, None))])
    dispatch.copy(x[(*before, slice(length - step, None))], out=y[(*before, slice(step))])
    return y


@op(tn=True, method=True, inplace=True)
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix, with zeros below the given diagonal.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.triu(m + 1, 1).tolist()
    [[0, 2, 3], [0, 0, 6]]
    """
    return input.masked_fill(_diagonals(input, "a - b < c", diagonal), 0)


@op(tn=True, method=True, inplace=True)
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix, with zeros above the given diagonal.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.tril(m + 1).tolist()
    [[1, 0, 0], [4, 5, 0]]
    """
    return input.masked_fill(_diagonals(input, "a - b > c", diagonal), 0)


def _diagonals(x: Tensor, test: str, diagonal: int) -> Tensor:
    """A mask from `test` of each element's column a, its row b, and `diagonal` as c."""
    if x.array.ndim < 2:
        raise ValueError(f"expected at least 2 axes, but got shape {x.shape}")
    rows, columns = [dispatch.arange(size, x.device) for size in x.array.shape[-2:]]
    return wrap(dispatch.map(test, columns, rows[:, None], operator.index(diagonal)))
