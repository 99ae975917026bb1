"""Ops that rearrange elements. Most return a view, which shares its input's memory."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from tinynet import dispatch
from tinynet.autograd.recording import op, record
from tinynet.autograd.views import record_view
from tinynet.core.checks import checked_axes, checked_axis
from tinynet.core.dtypes import Array, Shape
from tinynet.core.graph import Storage
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.creation import as_shape
from tinynet.ops.pointwise import operands


@op
def contiguous(input: Tensor) -> Tensor:
    """`input` itself if it lies in memory in row-major order, otherwise a copy that does."""
    if input.array.flags.c_contiguous:
        return input
    copy = dispatch.copy(input.array, tuple(range(input.ndim)))
    return record("contiguous", copy, (input,), lambda grad: grad)


@op
def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    """The same elements in another shape, where one size may be -1. It copies only if it must."""
    old = input.array.shape
    new = _completed(as_shape((shape,)), old)
    source = input if _can_view(input.array, new) else contiguous(input)
    return record_view("reshape", source, lambda x: x.reshape(new), lambda g: reshape(g, old))


@op
def view(input: Tensor, shape: Sequence[int]) -> Tensor:
    """:func:`reshape`, except that where it has to copy, writing to the result raises."""
    old = input.array.shape
    new = _completed(as_shape((shape,)), old)
    if _can_view(input.array, new):
        return reshape(input, new)

    def step(x: Array) -> Array:
        return dispatch.copy(x, tuple(range(x.ndim))).reshape(new)

    result = record_view("view", input, step, lambda grad: reshape(grad, old))
    result._storage = Storage()
    result._storage.is_view_copy = True
    return result


@lru_cache(maxsize=1024)
def _completed(shape: Shape, old: Shape) -> Shape:
    """`shape` with its -1 filled in, so that it holds as many elements as `old`."""
    count, result = math.prod(old), shape
    if shape.count(-1) == 1 and (known := -math.prod(shape)):
        result = tuple(count // known if size == -1 else size for size in shape)
    if math.prod(result) != count or min(result, default=0) < 0:
        raise ValueError(f"cannot arrange the {count} elements of {old} as {shape}")
    return result


def _can_view(array: Array, shape: Shape) -> bool:
    """Wherever memory jumps between two axes, the new shape must have a boundary too."""
    if array.flags.c_contiguous:
        return True
    boundaries = set(accumulate(shape, operator.mul))
    axes = [axis for axis in zip(array.shape, array.strides, strict=True) if axis[0] > 1]
    before = 1
    for (size, stride), (next_size, next_stride) in zip(axes, axes[1:], strict=False):
        before *= size
        if stride != next_size * next_stride and before not in boundaries:
            return False
    return True


@op
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim` into one."""
    shape = input.array.shape or (1,)
    start, end = checked_axis(start_dim, len(shape)), checked_axis(end_dim, len(shape)) + 1
    if start >= end:
        raise ValueError(f"start_dim must not come after end_dim, but got {start_dim}, {end_dim}")
    return reshape(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@op
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split axis `dim` into several, of which one size may be -1."""
    shape = input.array.shape
    axis = checked_axis(dim, len(shape))
    parts = _completed(as_shape((sizes,)), shape[axis : axis + 1])
    return reshape(input, shape[:axis] + parts + shape[axis + 1 :])


@op
def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop the axes of size 1, or only those among `dim`."""
    shape = input.array.shape
    axes = range(len(shape)) if dim is None else checked_axes(dim, len(shape) or 1)
    return reshape(input, [size for i, size in enumerate(shape) if size != 1 or i not in axes])


@op
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1 at `dim`."""
    shape = input.array.shape
    axis = checked_axis(dim, len(shape) + 1)
    return reshape(input, (*shape[:axis], 1, *shape[axis:]))


@op
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Put the axes in the order `dims`."""
    axes = range(input.array.ndim)
    order = [checked_axis(dim, len(axes)) for dim in dims]
    if sorted(order) != list(axes):
        raise ValueError(f"dims must name each axis of {input.shape} once, but got {tuple(dims)}")
    return record_view(
        "permute",
        input,
        lambda x: x.transpose(order),
        lambda grad: permute(grad, [order.index(axis) for axis in axes]),
    )


@op
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    order = list(range(input.array.ndim or 1))
    a, b = checked_axis(dim0, len(order)), checked_axis(dim1, len(order))
    order[a], order[b] = b, a
    return permute(input, order[: input.ndim])


@op
def expand(input: Tensor, size: Sequence[int]) -> Tensor:
    """Broadcast to `size` without a copy. A size of -1 keeps that axis as it is."""
    shape, xp = _grown(input.array.shape, as_shape((size,))), input.xp
    if math.prod(shape) == input.array.size:  # nothing repeats, so it stays writable
        return reshape(input, shape)
    return record_view("expand", input, lambda x: xp.broadcast_to(x, shape), lambda grad: grad)


@lru_cache(maxsize=1024)
def _grown(start: Shape, size: Shape) -> Shape:
    """`size` with each -1 filled in, if `start` broadcasts to it."""
    old = (-1,) * (len(size) - len(start)) + start
    shape = tuple(had if wanted == -1 else wanted for had, wanted in zip(old, size, strict=False))
    fits = len(old) == len(size) and all(a in (-1, 1, b) for a, b in zip(old, shape, strict=True))
    if not fits or min(shape, default=0) < 0:
        raise ValueError(f"only axes of size 1 can grow, but got {start} and size {size}")
    return shape


@op
def repeat(input: Tensor, repeats: Sequence[int]) -> Tensor:
    """Tile copies of the whole tensor, ``repeats[i]`` times along axis i."""
    if len(repeats) < input.array.ndim or min(repeats, default=0) < 0:
        raise ValueError(f"expected a count for each axis of {input.shape}, but got {repeats}")
    shape = (1,) * (len(repeats) - input.ndim) + input.shape
    pairs = list(zip(repeats, shape, strict=True))
    spaced = reshape(input, [size for length in shape for size in (1, length)])
    tiled = expand(spaced, [size for pair in pairs for size in pair])
    copy = record("repeat", tiled.array.copy(), (tiled,), lambda grad: grad)
    return reshape(copy, [count * length for count, length in pairs])


@op
def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    """A copy, reversed along `dims`."""
    axes = checked_axes(dims, input.array.ndim or 1)[: input.ndim]
    flipped = input.xp.flip(input.array, axes).copy()
    return record("flip", flipped, (input,), lambda grad: flip(grad, axes))


@op
def roll(input: Tensor, shifts: int | Sequence[int], dims: Any = None) -> Tensor:
    """Shift along `dims`, or else as if flattened. What leaves one end enters at the other."""
    if dims is None:
        return roll(flatten(input), shifts, 0).reshape(input.shape)
    steps = as_shape((shifts,))
    axes = tuple(checked_axis(dim, input.array.ndim) for dim in as_shape((dims,)))
    if len(steps) != len(axes):
        raise ValueError(f"expected one shift for each of dims {axes}, but got {steps}")
    rolled = input.xp.roll(input.array, steps, axes)
    return record("roll", rolled, (input,), lambda grad: roll(grad, [-i for i in steps], axes))


@op
def meshgrid(*tensors: Tensor, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Each 1-d tensor spread over the grid that they span. "xy" swaps the grid's first two axes."""
    lines = _checked_parts(tensors[0] if tensors and isinstance(tensors[0], Sequence) else tensors)
    if indexing not in ("ij", "xy") or any(x.ndim > 1 for x in lines):
        shapes = [x.shape for x in lines]
        raise ValueError(f"expected 1-d tensors and 'ij' or 'xy', but got {shapes}, {indexing!r}")
    shape = [x.numel() for x in lines]
    grids = [x.reshape(shape[i], *[1] * len(shape[i + 1 :])) for i, x in enumerate(lines)]
    grids = [expand(x, shape) for x in grids]
    return tuple(x.transpose(0, 1) if indexing == "xy" and x.ndim > 1 else x for x in grids)


@op
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    parts = _checked_parts(tensors)
    parts = [x for x in parts if x.shape != (0,)] or parts  # tn.tensor([]) starts a collection
    axis = checked_axis(dim, parts[0].ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        shapes = [x.shape for x in parts]
        raise ValueError(f"shapes may differ only on axis {dim}, but got {shapes}")
    sizes = [x.shape[axis] for x in parts]
    joined = parts[0].xp.concatenate([x.array for x in parts], axis)
    return record("cat", joined, parts, joint=lambda grad, needed: split(grad, sizes, axis))


@op
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _checked_parts(tensors)
    if len(shapes := {x.shape for x in parts}) > 1:
        raise ValueError(f"the tensors must have one shape, but got {sorted(shapes)}")
    return cat([unsqueeze(x, dim) for x in parts], dim)


def _checked_parts(tensors: Any) -> list[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"expected a list of Tensors, but got {type(tensors).__name__}")
    if not tensors:
        raise ValueError("expected at least one Tensor, but the list is empty")
    for x in tensors:
        if not isinstance(x, Tensor):
            raise TypeError(f"expected a list of Tensors, but it holds a {type(x).__name__}")
    return operands(*tensors)


@op
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: all of one size but perhaps the last, or of the sizes listed."""
    axis = checked_axis(dim, tensor.array.ndim)
    length, sizes = tensor.shape[axis], split_size_or_sections
    if not isinstance(sizes, Sequence):
        if sizes < 1:
            raise ValueError(f"the size of a piece must be positive, but got {sizes}")
        sizes = [min(sizes, length - start) for start in range(0, length or 1, sizes)]
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise ValueError(f"the sizes must add up to {length}, but got {list(sizes)}")
    before = (slice(None),) * axis
    ends = zip(sizes, accumulate(sizes), strict=True)
    return tuple(tensor[(*before, slice(end - size, end))] for size, end in ends)


@op
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views along `dim`, all of one size but perhaps the last."""
    if chunks < 1:
        raise ValueError(f"chunks must be positive, but got {chunks}")
    length = input.array.shape[checked_axis(dim, input.ndim)]
    return split(input, -(-length // chunks) or [0] * chunks, dim)


@op
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`, without that axis."""
    axis = checked_axis(dim, input.array.ndim)
    return tuple(input[(slice(None),) * axis + (i,)] for i in range(input.shape[axis]))


@op
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix, with zeros below the given diagonal."""
    return input.masked_fill(_diagonals(input) < diagonal, 0)


@op
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix, with zeros above the given diagonal."""
    return input.masked_fill(_diagonals(input) > diagonal, 0)


def _diagonals(x: Tensor) -> Tensor:
    if x.array.ndim < 2:
        raise ValueError(f"expected at least 2 axes, but got shape {x.shape}")
    return wrap(x.xp.arange(x.shape[-1]) - x.xp.arange(x.shape[-2])[:, None])
