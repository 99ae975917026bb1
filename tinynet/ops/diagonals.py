"""Reading the diagonals of matrices, and making matrices from diagonals or from blocks."""

import operator

import numpy as np

from tinynet.autograd import op
from tinynet.autograd.layouts import Step
from tinynet.autograd.recording import Patch
from tinynet.autograd.views import assemble, record_view
from tinynet.core.checks import checked_axis
from tinynet.core.dtypes import Array, result_type
from tinynet.core.tensor import Tensor
from tinynet.ops.axes import atleast_2d
from tinynet.ops.shape import checked_parts


def _diagonal_step(ndim: int, offset: int, dim1: int, dim2: int) -> Step:
    arguments = operator.index(offset), checked_axis(dim1, ndim), checked_axis(dim2, ndim)
    if arguments[1] == arguments[2]:
        raise ValueError(f"dim1 and dim2 must be different axes, but got {dim1} and {dim2}")

    def step(x: Array) -> Array:
        view = x.diagonal(*arguments)
        if isinstance(x, np.ndarray) and x.flags.writeable:
            view.setflags(write=True)  # NumPy's diagonals start read-only
        return view

    return step


@op(tn=True, method=True)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the diagonal over axes `dim1` and `dim2`, which give way to a new last axis.

    A positive `offset` is above the main diagonal.

    >>> tn.diagonal(tn.arange(6).reshape(2, 3), 1)
    tensor([1, 5])
    """
    step = _diagonal_step(input.array.ndim, offset, dim1, dim2)
    return record_view("diagonal", input, step, lambda grad: Patch(grad, step))


@op(tn=True, method=True)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices of zeros, whose :func:`diagonal` is the last axis of `input`.

    >>> tn.diag_embed(tn.tensor([[1, 2]])).tolist()
    [[[1, 0], [0, 2]]]
    """
    if not input.array.ndim:
        raise ValueError("expected at least one axis, but got shape ()")
    *shape, length = input.array.shape
    step = _diagonal_step(input.ndim + 1, offset, dim1, dim2)
    for axis in sorted(dim % (input.ndim + 1) for dim in (dim1, dim2)):
        shape.insert(axis, length + abs(offset))
    return assemble(tuple(shape), None, [Patch(input, step)])


@op(tn=True, method=True)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """For a vector, the matrix with that diagonal. For a matrix, a copy of its diagonal.

    >>> tn.diag(tn.tensor([1, 2])).tolist(), tn.diag(tn.arange(4).reshape(2, 2))
    ([[1, 0], [0, 2]], tensor([0, 3]))
    """
    if input.array.ndim not in (1, 2):
        raise ValueError(f"expected a vector or a matrix, but got shape {input.shape}")
    return diag_embed(input, diagonal) if input.ndim == 1 else input.diagonal(diagonal).clone()


@op(tn=True, method=True)
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix with all the elements of `input` on a diagonal.

    >>> tn.diagflat(tn.tensor([[1], [2]])).tolist()
    [[1, 0], [0, 2]]
    """
    return diag_embed(input.flatten(), offset)


@op(tn=True)
def block_diag(*tensors: Tensor) -> Tensor:
    """The matrix with these blocks down its diagonal. A vector or a number counts as one row.

    >>> tn.block_diag(tn.tensor([1, 2]), tn.tensor([[3], [4]])).tolist()
    [[1, 2, 0], [0, 0, 3], [0, 0, 4]]
    """
    blocks = atleast_2d(checked_parts(tensors))
    if any(x.ndim > 2 for x in blocks):
        raise ValueError(f"a block has at most 2 axes, but got {[x.shape for x in tensors]}")
    dtype = result_type(*(x.array for x in blocks))
    patches, top, left = [], 0, 0
    for x in blocks:
        height, width = x.shape
        place = slice(top, top + height), slice(left, left + width)
        patches.append(Patch(x.to(dtype), operator.itemgetter(place)))
        top, left = top + height, left + width
    return assemble((top, left), None, patches)
