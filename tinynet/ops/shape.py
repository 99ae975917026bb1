"""Ops that rearrange axes. They return views, which share their input's memory, where they can."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import promised, reveal
from tinynet.autograd.views import alias, record_view, record_view_copy
from tinynet.core.checks import as_shape, checked_axes, checked_axis
from tinynet.core.dtypes import Array, Shape, checked_dtype, result_type
from tinynet.core.layout import can_view, expanded, inverse
from tinynet.core.tensor import Tensor


@op(method=True)
def contiguous(input: Tensor) -> Tensor:
    """`input` itself if it lies in memory in row-major order, otherwise a copy that does.

    >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
    >>> x.T.contiguous().is_contiguous()
    True
    """
    if not promised(input).flags.c_contiguous:
        return _row_major_copy(input)
    if not input.array.flags.c_contiguous:
        reveal(input)
    return input


def _row_major_copy(x: Tensor) -> Tensor:
    copy = dispatch.copy(x.array, tuple(range(x.ndim)))
    return record("contiguous", copy, (x,), lambda grad: grad, saved=())


def _can_share(x: Tensor, shape: Shape) -> bool:
    """Whether PyTorch could view x in `shape`. If so, we can too once this returns."""
    if x._shadow is None:
        return can_view(x.array, shape)
    if not can_view(promised(x), shape):
        return False
    if not can_view(x.array, shape):
        reveal(x)
    return True


def reshaped_to_read(x: Tensor, shape: Shape) -> Tensor:
    """:func:`reshape` for an op's own use. It goes by the real layout, and moves nothing."""
    old, array = x.array.shape, x.array
    if not can_view(array, shape):
        array = dispatch.copy(array, tuple(range(array.ndim)))
    result = record(
        "reshape", array.reshape(shape), (x,), lambda g: reshaped_to_read(g, old), saved=()
    )
    if array is x.array:
        result._storage = x._storage
    return result


@op(tn=True, method=True, variadic=True)
def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    """The same elements in another shape, where one size may be -1. It copies only if it must.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.reshape(m, (3, -1)).tolist()
    [[0, 1], [2, 3], [4, 5]]
    """
    return _reshaped(input, _completed(as_shape((shape,)), input.array.shape))


def _reshaped(x: Tensor, new: Shape) -> Tensor:
    old, source = x.array.shape, x if _can_share(x, new) else _row_major_copy(x)
    return record_view("reshape", source, lambda a: a.reshape(new), lambda g: _reshaped(g, old))


@op(method=True, variadic=True)
def view(input: Tensor, shape: Sequence[int]) -> Tensor:
    """:func:`reshape`, except that where it has to copy, writing to the result raises.

    Given a dtype instead, it reads the same bytes as that type, outside the graph.

    >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
    >>> x.view(-1)
    tensor([1., 2., 3., 4., 5., 6.])
    """
    if type(shape) is tuple and len(shape) == 1 and isinstance(shape[0], np.dtype):
        reveal(input)
        return alias(input, operator.methodcaller("view", checked_dtype(shape[0])))
    old = input.array.shape
    new = _completed(as_shape((shape,)), old)
    if _can_share(input, new):
        return _reshaped(input, new)

    def step(x: Array) -> Array:
        return dispatch.copy(x, tuple(range(x.ndim))).reshape(new)

    return record_view_copy(input, step, lambda grad: reshape(grad, old))


@lru_cache(maxsize=1024)
def _completed(shape: Shape, old: Shape) -> Shape:
    """`shape` with its -1 filled in, so that it holds as many elements as `old`."""
    count, result = math.prod(old), shape
    if shape.count(-1) == 1 and (known := -math.prod(shape)):
        result = tuple(count // known if size == -1 else size for size in shape)
    if math.prod(result) != count or min(result, default=0) < 0:
        raise ValueError(f"cannot arrange the {count} elements of {old} as {shape}")
    return result


@op(tn=True, method=True)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim` into one.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.flatten(m)
    tensor([0, 1, 2, 3, 4, 5])
    """
    shape = input.array.shape or (1,)
    start, end = checked_axis(start_dim, len(shape)), checked_axis(end_dim, len(shape)) + 1
    if start >= end:
        raise ValueError(f"start_dim must not come after end_dim, but got {start_dim}, {end_dim}")
    return _reshaped(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@op(tn=True, method=True)
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split axis `dim` into several, of which one size may be -1.

    >>> tn.unflatten(tn.ones(5, 6), 1, (2, -1)).shape
    (5, 2, 3)
    """
    shape = input.array.shape
    axis = checked_axis(dim, len(shape))
    parts = _completed(as_shape((sizes,)), shape[axis : axis + 1])
    return _reshaped(input, shape[:axis] + parts + shape[axis + 1 :])


@op(tn=True, method=True)
def squeeze(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Drop the axes of size 1, or only those among `dim`.

    >>> tn.squeeze(tn.ones(1, 3, 1)).shape
    (3,)
    """
    shape = input.array.shape
    axes = range(len(shape)) if dim is None else checked_axes(dim, len(shape) or 1)
    kept = [size for axis, size in enumerate(shape) if size != 1 or axis not in axes]
    return _reshaped(input, tuple(kept))


@op(tn=True, method=True)
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1 at `dim`.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.unsqueeze(m, -1).shape
    (2, 3, 1)
    """
    shape = input.array.shape
    axis = checked_axis(dim, len(shape) + 1)
    return _reshaped(input, (*shape[:axis], 1, *shape[axis:]))


@op(tn=True, method=True, variadic=True)
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Put the axes in the order `dims`.

    >>> tn.permute(tn.ones(8, 28, 32, 3), (0, 3, 1, 2)).shape
    (8, 3, 28, 32)
    """
    order = _checked_order(input.array.ndim, *dims)
    if order is None:
        raise ValueError(f"dims must name each axis of {input.shape} once, but got {tuple(dims)}")
    return _permuted(input, order)


@lru_cache(maxsize=256, typed=True)
def _checked_order(ndim: int, *dims: int) -> Shape | None:
    order = tuple(checked_axis(dim, ndim) for dim in dims)
    return order if sorted(order) == list(range(ndim)) else None


def _permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    return record_view(
        "permute", x, lambda array: array.transpose(order), lambda g: _permuted(g, inverse(order))
    )


@op(tn=True, method=True, aliases=("swapdims",))
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.transpose(m, 0, 1).tolist()
    [[0, 3], [1, 4], [2, 5]]
    """
    order = list(range(input.array.ndim or 1))
    a, b = checked_axis(dim0, len(order)), checked_axis(dim1, len(order))
    order[a], order[b] = b, a
    return _permuted(input, order[: input.array.ndim])


def _reversed_axes(self: Tensor) -> Tensor:
    """A view with the axes reversed.

    >>> tn.ones(2, 3).T.shape
    (3, 2)
    """
    return permute(self, range(self.array.ndim - 1, -1, -1))


method(property(_reversed_axes), "T")


@op(tn=True, method=True)
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix.

    >>> tn.t(tn.ones(2, 3)).shape
    (3, 2)
    """
    if input.array.ndim > 2:
        raise ValueError(f"expected at most 2 axes, but got {input.shape}; use transpose")
    return input.T


@method
def view_as(self: Tensor, other: Tensor) -> Tensor:
    """:meth:`view` in the shape of `other`.

    >>> tn.arange(6).view_as(tn.ones(2, 3)).shape
    (2, 3)
    """
    return view(self, other.shape)


@method
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """:meth:`expand` to the shape of `other`.

    >>> tn.ones(3).expand_as(tn.ones(2, 3)).shape
    (2, 3)
    """
    return expand(self, other.shape)


@op(method=True, variadic=True)
def expand(input: Tensor, size: Sequence[int]) -> Tensor:
    """Broadcast to `size` without a copy. A size of -1 keeps that axis as it is.

    Axes of size 1 are repeated, and new ones may be added in front.

    >>> tn.tensor([[1], [2]]).expand(-1, 3).tolist()
    [[1, 1, 1], [2, 2, 2]]
    """
    shape = _grown(input.array.shape, as_shape((size,)))
    if math.prod(shape) == input.array.size:  # nothing repeats, so it stays writable
        return _reshaped(input, shape)
    return record_view("expand", input, lambda x: expanded(x, shape), lambda grad: grad)


@lru_cache(maxsize=1024)
def _grown(start: Shape, size: Shape) -> Shape:
    """`size` with each -1 filled in, if `start` broadcasts to it."""
    old = (-1,) * (len(size) - len(start)) + start
    shape = tuple(had if wanted == -1 else wanted for had, wanted in zip(old, size, strict=False))
    fits = len(old) == len(size) and all(a in (-1, 1, b) for a, b in zip(old, shape, strict=True))
    if not fits or min(shape, default=0) < 0:
        raise ValueError(f"only axes of size 1 can grow, but got {start} and size {size}")
    return shape


@op(tn=True)
def meshgrid(*tensors: Tensor, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Each 1-d tensor spread over the grid that they span. "xy" swaps the grid's first two axes.

    >>> [grid.tolist() for grid in tn.meshgrid(tn.arange(2), tn.arange(3), indexing="ij")]
    [[[0, 0, 0], [1, 1, 1]], [[0, 1, 2], [0, 1, 2]]]
    """
    lines = checked_parts(tensors[0] if tensors and isinstance(tensors[0], Sequence) else tensors)
    if indexing not in ("ij", "xy") or any(x.ndim > 1 for x in lines):
        shapes = [x.shape for x in lines]
        raise ValueError(f"expected 1-d tensors and 'ij' or 'xy', but got {shapes}, {indexing!r}")
    shape = [x.numel() for x in lines]
    dtype = result_type(*(x.array for x in lines))
    grids = [x.to(dtype).reshape(shape[i], *[1] * len(shape[i + 1 :])) for i, x in enumerate(lines)]
    grids = [expand(x, shape) for x in grids]
    return tuple(x.transpose(0, 1) if indexing == "xy" and x.ndim > 1 else x for x in grids)


def checked_parts(tensors: Any) -> list[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"expected a list of Tensors, but got {type(tensors).__name__}")
    if not tensors:
        raise ValueError("expected at least one Tensor, but the list is empty")
    for x in tensors:
        if not isinstance(x, Tensor):
            raise TypeError(f"expected a list of Tensors, but it holds a {type(x).__name__}")
    return list(tensors)
