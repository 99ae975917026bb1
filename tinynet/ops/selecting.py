"""Finding and picking out elements. Where the values decide the shape, this waits for a GPU."""

from typing import Any

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.core.checks import checked_axis
from tinynet.core.dtypes import bool_, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.axes import broadcast_tensors
from tinynet.ops.copying import stack
from tinynet.ops.indexing import gathered
from tinynet.ops.places import checked_indices


@op(tn=True, method=True, aliases=("argwhere",))
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The indices of the elements that are not 0: a row for each, in row-major order.

    With `as_tuple`, a vector for each axis instead, which can be used as an index.

    >>> m = tn.tensor([[0, 5, 0], [7, 0, 0]])
    >>> tn.nonzero(m).tolist(), m[tn.nonzero(m, as_tuple=True)]
    ([[0, 1], [1, 0]], tensor([5, 7]))
    """
    mask = input.array if input.array.dtype == bool_ else dispatch.map("ne", input.array, 0)
    columns = tuple(map(wrap, dispatch.nonzero(mask if mask.ndim else mask[None])))
    if as_tuple:
        return columns
    if not mask.ndim:
        return wrap(dispatch.empty((len(columns[0]), 0), int64, input.device))
    return stack(columns, 1)


@op(tn=True, method=True)
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where `mask` holds. The two broadcast.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.masked_select(x, x != 0)
    tensor([-1.,  2.])
    """
    if mask.array.dtype != bool_:
        raise TypeError(f"the mask must be bool, but is {mask.dtype}")
    x, chosen = broadcast_tensors(input, mask)
    return x[chosen]


@op(tn=True, method=True)
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at `index` of the flattened `input`, in the shape of `index`.

    >>> tn.take(tn.tensor([[5, 6], [7, 8]]), tn.tensor([2, -1]))
    tensor([7, 8])
    """
    flat = input.flatten()
    positions = checked_indices("index", index, len(flat), from_end=True)
    return gathered(flat, (positions,), positions.shape)


@op(tn=True, method=True)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """:func:`gather`, where the two broadcast on the other axes. Without `dim`, both are flattened.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.take_along_dim(m, m.argmax(1, keepdim=True), 1).tolist()
    [[5.0], [6.0]]
    """
    if dim is None:
        return take(input, indices.flatten())
    axis = checked_axis(dim, input.array.ndim)
    if indices.array.ndim != input.ndim:
        raise ValueError(f"expected as many axes as {input.shape} has, but got {indices.shape}")
    sizes = [b if a == 1 else a for a, b in zip(input.shape, indices.shape, strict=True)]
    sizes[axis] = -1
    found = checked_indices("index", indices, input.shape[axis], from_end=True)
    x, index = input.expand(sizes), [*range(axis), found, *range(axis + 1, input.ndim)]
    return gathered(x, tuple(index), wrap(found).expand(sizes).array.shape)
