"""More views, each a few steps of `shape` or an index: parts, moved axes and broadcasts."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet.autograd import op
from tinynet.autograd.declaring import export, method
from tinynet.core.checks import as_shape, broadcast_shape, checked_axis
from tinynet.core.tensor import Size, Tensor
from tinynet.ops.indexing import getitem
from tinynet.ops.shape import checked_parts, contiguous, expand, permute, reshape, transpose


@op(tn=True, method=True)
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` slices along `dim`, from `start` on.

    >>> tn.narrow(tn.arange(5), 0, 1, 3)
    tensor([1, 2, 3])
    """
    axis = checked_axis(dim, input.array.ndim)
    size = input.array.shape[axis]
    first = start + size if start < 0 else start
    if not 0 <= first <= size:
        raise IndexError(f"start {start} is out of range for an axis of size {size}")
    if not 0 <= length <= size - first:
        raise ValueError(f"length must be from 0 to {size - first}, but got {length}")
    return getitem(input, (slice(None),) * axis + (slice(first, first + length),))


@op(tn=True, method=True)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of slice number `index` along `dim`, without that axis.

    >>> tn.select(tn.arange(6).reshape(2, 3), 1, -1)
    tensor([2, 5])
    """
    before = (slice(None),) * checked_axis(dim, input.array.ndim)
    return getitem(input, (*before, operator.index(index)))


@op(tn=True, method=True, aliases=("moveaxis",))
def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """A view with the axes `source` at the places `destination`. The others keep their order.

    >>> tn.movedim(tn.ones(8, 3, 28, 32), 1, -1).shape
    (8, 28, 32, 3)
    """
    ndim = input.array.ndim
    old = [checked_axis(dim, ndim or 1) for dim in as_shape((source,))]
    new = [checked_axis(dim, ndim or 1) for dim in as_shape((destination,))]
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise ValueError(f"expected a place of its own for each of {source}, but got {destination}")
    order = [axis for axis in range(ndim) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return permute(input, order[:ndim])


@op(tn=True, method=True)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """:func:`transpose`, with NumPy's names.

    >>> tn.swapaxes(tn.ones(2, 3, 4), 0, 2).shape
    (4, 3, 2)
    """
    return transpose(input, axis0, axis1)


def _matrix_transpose(self: Tensor) -> Tensor:
    """A view with the last two axes swapped. Tensors are real, so ``mH`` is the same as ``mT``.

    >>> tn.ones(8, 2, 3).mT.shape, tn.ones(8, 2, 3).mH.shape
    ((8, 3, 2), (8, 3, 2))
    """
    if self.ndim == 1:
        raise ValueError(f"mT: expected matrices, but got a vector of shape {self.shape}")
    return transpose(self, -2, -1) if self.ndim else self


method(property(_matrix_transpose), "mT")
method(property(_matrix_transpose), "mH")


@op(tn=True, method=True)
def ravel(input: Tensor) -> Tensor:
    """The elements as one dense vector: a view of a contiguous tensor, and a copy of any other.

    >>> tn.ravel(tn.arange(4).reshape(2, 2).T)
    tensor([0, 2, 1, 3])
    """
    return reshape(contiguous(input), (-1,))


@op(method=True)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """:func:`reshape` to the shape of `other`.

    >>> tn.arange(6).reshape_as(tn.ones(2, 3)).shape
    (2, 3)
    """
    return reshape(input, other.shape)


@op(tn=True, method=True, variadic=True)
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """:func:`expand`, with NumPy's name.

    >>> tn.broadcast_to(tn.arange(2), (2, 2)).tolist()
    [[0, 1], [0, 1]]
    """
    return expand(input, size)


@op(tn=True)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Each tensor, expanded to the shape that they broadcast to.

    >>> [x.shape for x in tn.broadcast_tensors(tn.ones(3), tn.ones(2, 1))]
    [(2, 3), (2, 3)]
    """
    parts = checked_parts(tensors) if tensors else []
    shape = broadcast_shape([x.array for x in parts])
    return tuple([x if x.array.shape == shape else expand(x, shape) for x in parts])


@export
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes would broadcast to.

    >>> tn.broadcast_shapes((3,), (2, 1))
    (2, 3)
    """
    try:
        return Size(np.broadcast_shapes(*shapes))
    except ValueError:
        raise ValueError(
            f"broadcast_shapes: from the last axis, sizes must be equal or 1, but got {shapes}"
        ) from None


def _with_axes(tensors: Sequence[Any], *steps: int) -> Any:
    """Each tensor, with a new axis at ``steps[n]`` for as long as it has n axes."""
    is_list = len(tensors) == 1 and isinstance(tensors[0], list | tuple)
    results = []
    for x in checked_parts(tensors[0] if is_list else tensors):
        for axis in steps[x.ndim :]:
            x = x.unsqueeze(axis)
        results.append(x)
    return tuple(results) if is_list or len(results) > 1 else results[0]


@op(tn=True)
def atleast_1d(*tensors: Any) -> Any:
    """A number as a vector, and anything else as it is. Several tensors give a tuple.

    >>> tn.atleast_1d(tn.tensor(5))
    tensor([5])
    """
    return _with_axes(tensors, 0)


@op(tn=True)
def atleast_2d(*tensors: Any) -> Any:
    """A number or a vector as one row, and anything else as it is. Several give a tuple.

    >>> tn.atleast_2d(tn.ones(3)).shape
    (1, 3)
    """
    return _with_axes(tensors, 0, 0)


@op(tn=True)
def atleast_3d(*tensors: Any) -> Any:
    """:func:`atleast_2d`, with a last axis added to each matrix.

    >>> tn.atleast_3d(tn.ones(3)).shape
    (1, 3, 1)
    """
    return _with_axes(tensors, 0, 0, -1)
