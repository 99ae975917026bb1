"""More copies in a new arrangement, written in the ops of `copying`."""

import operator
from collections.abc import Sequence

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.core.checks import as_shape, checked_axis
from tinynet.core.dtypes import int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.axes import atleast_1d, atleast_2d, atleast_3d
from tinynet.ops.copying import cat, flip, repeat
from tinynet.ops.indexing import index_select
from tinynet.ops.shape import checked_parts


@op(tn=True, aliases=("row_stack",))
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 0, with a vector as one row.

    >>> tn.vstack([tn.arange(2), tn.tensor([[5, 6]])]).tolist()
    [[0, 1], [5, 6]]
    """
    return cat(atleast_2d(checked_parts(tensors)))


@op(tn=True)
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, and anything larger along axis 1.

    >>> tn.hstack([tn.arange(2), tn.tensor(7)])
    tensor([0, 1, 7])
    """
    parts = atleast_1d(checked_parts(tensors))
    return cat(parts, int(parts[0].ndim > 1))


@op(tn=True)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 2, after :func:`atleast_3d`.

    >>> tn.dstack([tn.ones(4, 6), tn.ones(4, 6, 2)]).shape
    (4, 6, 3)
    """
    return cat(atleast_3d(checked_parts(tensors)), 2)


@op(tn=True)
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 1, with a vector as one column.

    >>> tn.column_stack([tn.arange(2), tn.tensor([5, 6])]).tolist()
    [[0, 5], [1, 6]]
    """
    return cat([x if x.ndim > 1 else x.reshape(-1, 1) for x in checked_parts(tensors)], 1)


@op(tn=True, method=True, variadic=True)
def tile(input: Tensor, dims: Sequence[int]) -> Tensor:
    """:meth:`~Tensor.repeat`, where the counts may be for the last axes only.

    >>> tn.tile(tn.tensor([[1], [2]]), (3,)).tolist()
    [[1, 1, 1], [2, 2, 2]]
    """
    counts = as_shape((dims,))
    return repeat(input, (1,) * (input.array.ndim - len(counts)) + counts)


@op(tn=True, method=True)
def repeat_interleave(
    input: Tensor,
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each slice along `dim`, or else each element, `repeats` times in a row.

    `repeats` is one count, or a tensor with a count for each. If it is left out, `input` holds the
    counts, and 0, 1, 2, ... are repeated. `output_size` is checked against the length that results.

    >>> x = tn.tensor([1, 2])
    >>> tn.repeat_interleave(x, 2), tn.repeat_interleave(x, tn.tensor([3, 1]))
    (tensor([1, 1, 2, 2]), tensor([1, 1, 1, 2]))
    """
    if repeats is None:
        input, repeats = wrap(dispatch.arange(input.numel(), input.device)), input
    x = input.flatten() if dim is None else input
    axis = checked_axis(dim or 0, x.ndim)
    if isinstance(repeats, Tensor) and repeats.numel() != 1:
        result = index_select(x, axis, _repeated_positions(repeats, x.shape[axis]))
    else:
        count = operator.index(repeats)
        if count < 0:
            raise ValueError(f"repeats cannot be negative, but got {count}")
        positions = dispatch.arange(x.shape[axis] * count, x.device)
        result = index_select(x, axis, wrap(dispatch.map("floor_divide", positions, count)))
    if output_size not in (None, result.shape[axis]):
        raise ValueError(f"output_size is {output_size}, but the repeats make {result.shape[axis]}")
    return result


def _repeated_positions(repeats: Tensor, length: int) -> Tensor:
    """Each i below `length`, ``repeats[i]`` times: a count of the runs that have ended."""
    if repeats.dtype.kind not in "iu":
        raise TypeError(f"repeats must be integers, but got {repeats.dtype}. Use .long().")
    if repeats.shape != (length,):
        raise ValueError(f"expected 1 or {length} repeats, but got shape {repeats.shape}")
    if length and (least := int(repeats.amin())) < 0:
        raise ValueError(f"repeats cannot be negative, but got {least}")
    ends, total = repeats.cumsum(0), int(repeats.sum())
    endings = dispatch.full((total + 1,), 0, int64, repeats.device)
    ones = dispatch.full((length,), 1, int64, repeats.device)
    dispatch.scatter(endings, (ends.array,), ones, add=True)
    return wrap(dispatch.scan("sum", endings[:total], 0))


@op(tn=True, method=True)
def flipud(input: Tensor) -> Tensor:
    """:func:`flip` along axis 0: upside down.

    >>> tn.flipud(tn.arange(4).reshape(2, 2)).tolist()
    [[2, 3], [0, 1]]
    """
    return flip(input, (checked_axis(0, input.array.ndim),))


@op(tn=True, method=True)
def fliplr(input: Tensor) -> Tensor:
    """:func:`flip` along axis 1: left to right.

    >>> tn.fliplr(tn.arange(4).reshape(2, 2)).tolist()
    [[1, 0], [3, 2]]
    """
    return flip(input, (1,))


@op(tn=True, method=True)
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy after `k` quarter turns, from the first of `dims` towards the second.

    >>> tn.rot90(tn.arange(4).reshape(2, 2)).tolist()
    [[1, 3], [0, 2]]
    """
    axes = [checked_axis(dim, input.array.ndim) for dim in dims]
    if len(axes) != 2 or axes[0] == axes[1]:
        raise ValueError(f"dims must be two different axes, but got {tuple(dims)}")
    turned = flip(input, ([], axes[1:], axes, axes[:1])[k % 4])
    return turned.transpose(*axes) if k % 2 else turned
