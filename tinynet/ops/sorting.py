"""Sorting and selection. Equal values always keep their order, and NaN counts as the largest."""

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.layouts import like_operands
from tinynet.core.checks import checked_axis
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.reductions import Selection, selected


def sorted_positions(
    x: Tensor, dim: int, descending: bool = False, count: int | None = None
) -> Tensor:
    """`dispatch.sort`, where a 0-d tensor counts as a line of one."""
    if x.array.ndim:
        return wrap(dispatch.sort(x.array, dim, descending, count))
    return wrap(dispatch.sort(x.array[None], dim)[0, ...])


def line_length(x: Tensor, dim: int) -> int:
    shape = x.array.shape or (1,)
    return shape[checked_axis(dim, len(shape))]


@op(tn=True, method=True)
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort `input` along `dim`. Equal values always keep their order.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.argsort(m[0])
    tensor([0, 2, 1])
    """
    return like_operands(sorted_positions(input, dim, descending), [input])


@op(tn=True, method=True)
def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Selection:
    """The values in order along `dim`, and the indices from :func:`argsort`.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.sort(m[0], descending=True).values
    tensor([5., 3., 1.])
    """
    found = selected(input, dim, sorted_positions(input, dim, descending), keepdim=True)
    return Selection(*(like_operands(part, [input]) for part in found))


@op(tn=True, method=True)
def msort(input: Tensor) -> Tensor:
    """The values in order along the first axis.

    >>> tn.msort(tn.tensor([[4, 2], [1, 5]])).tolist()
    [[1, 2], [4, 5]]
    """
    return sort(input, 0).values


@op(tn=True, method=True)
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selection:
    """The `k` largest or smallest values along `dim`, best first, and their indices.

    `sorted` has no effect, since they always are.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> values, indices = tn.topk(m[0], 2)
    >>> values, indices
    (tensor([5., 3.]), tensor([1, 2]))
    """
    length = line_length(input, dim)
    if not 0 <= k <= length:
        raise ValueError(f"k must be from 0 to {length}, but got {k}")
    return selected(input, dim, sorted_positions(input, dim, largest, k), keepdim=True)
