"""Sorting and selection. Equal values always keep their order, and NaN counts as the largest."""

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.layouts import like_operands
from tinynet.core.checks import checked_axis
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.reductions import Selection, selected


@op(tn=True, method=True)
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort `input` along `dim`. Equal values always keep their order.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.argsort(m[0])
    tensor([0, 2, 1])
    """
    return like_operands(wrap(dispatch.sort(input.array, dim, descending)), [input])


@op(tn=True, method=True)
def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Selection:
    """The values in order along `dim`, and the indices from :func:`argsort`.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.sort(m[0], descending=True).values
    tensor([5., 3., 1.])
    """
    found = selected(input, dim, wrap(dispatch.sort(input.array, dim, descending)), keepdim=True)
    return Selection(*(like_operands(part, [input]) for part in found))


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
    length = input.array.shape[checked_axis(dim, input.array.ndim)]
    if not 0 <= k <= length:
        raise ValueError(f"k must be from 0 to {length}, but got {k}")
    return selected(input, dim, wrap(dispatch.sort(input.array, dim, largest, k)), keepdim=True)
