"""Cutting a tensor into views."""

import math
import weakref
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import Step
from tinynet.autograd.recording import result_node
from tinynet.autograd.views import record_view
from tinynet.core.checks import as_shape, checked_axis
from tinynet.core.dtypes import Shape
from tinynet.core.tensor import Tensor


def _pieces(x: Tensor, steps: Sequence[Step]) -> tuple[Tensor, ...]:
    """Views that cover x once. They share a node, so their gradients need no adding up."""
    shape = x.array.shape
    node = record("split", x.array, (x,), joint=partial(_joined, shape, steps), saved=())._node
    pieces = tuple([record_view("split", x, step, None) for step in steps])
    if node is not None:
        node.children, node.reusable = [], True
        for position, piece in enumerate(pieces):
            piece._node = result_node(node, position, piece.array)
            node.children.append(weakref.ref(piece._node))
    return pieces


def _joined(shape: Shape, steps: Sequence[Step], grads: list[Any], needed: object) -> list[Tensor]:
    given = [(step, grad) for step, grad in zip(steps, grads, strict=True) if grad is not None]
    first = given[0][1]
    whole = dispatch.empty(shape, first.dtype, first.device)
    if len(given) < len(steps):
        dispatch.map("copy", 0, out=whole)
    for step, grad in given:
        dispatch.map("copy", grad.array, out=step(whole))
    return [record("cat", whole, grads, joint=lambda grad, _: _pieces(grad, steps), saved=())]


@op(tn=True)
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: all of one size but perhaps the last, or of the sizes listed.

    >>> tn.split(tn.arange(5), [2, 3])
    (tensor([0, 1]), tensor([2, 3, 4]))
    """
    axis = checked_axis(dim, tensor.array.ndim)
    length, sizes = tensor.array.shape[axis], split_size_or_sections
    if not isinstance(sizes, Sequence):
        if sizes < 1:
            raise ValueError(f"the size of a piece must be positive, but got {sizes}")
        sizes = [min(sizes, length - start) for start in range(0, length or 1, sizes)]
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise ValueError(f"the sizes must add up to {length}, but got {list(sizes)}")
    before = (slice(None),) * axis
    ends = zip(sizes, accumulate(sizes), strict=True)
    return _pieces(tensor, [itemgetter((*before, slice(end - size, end))) for size, end in ends])


def _split_method(
    self: Tensor, split_size: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: all of one size but perhaps the last, or of the sizes listed.

    >>> tn.arange(5).split(3)
    (tensor([0, 1, 2]), tensor([3, 4]))
    """
    return split(self, split_size, dim)


method(_split_method, "split")


@op(tn=True, method=True)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views along `dim`, all of one size but perhaps the last.

    >>> tn.chunk(tn.arange(5), 2)
    (tensor([0, 1, 2]), tensor([3, 4]))
    """
    if chunks < 1:
        raise ValueError(f"chunks must be positive, but got {chunks}")
    length = input.array.shape[checked_axis(dim, input.ndim)]
    return split(input, math.ceil(length / chunks) or [0] * chunks, dim)


@op(tn=True, method=True)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`, without that axis.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.unbind(m)
    (tensor([0, 1, 2]), tensor([3, 4, 5]))
    """
    axis = checked_axis(dim, input.array.ndim)
    before = (slice(None),) * axis
    return _pieces(input, [itemgetter((*before, i, ...)) for i in range(input.array.shape[axis])])


@op(tn=True, method=True)
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """:func:`split` into views of the sizes listed.

    >>> tn.split_with_sizes(tn.arange(5), [2, 3])
    (tensor([0, 1]), tensor([2, 3, 4]))
    """
    return split(input, list(split_sizes), dim)


@op(tn=True, method=True)
def tensor_split(
    input: Tensor, indices_or_sections: int | Sequence[int] | Tensor, dim: int = 0
) -> tuple[Tensor, ...]:
    """Views along `dim`: that many, as equal as can be, or those between the indices listed.

    >>> tn.tensor_split(tn.arange(4), 3)
    (tensor([0, 1]), tensor([2]), tensor([3]))
    >>> tn.tensor_split(tn.arange(4), [1])
    (tensor([0]), tensor([1, 2, 3]))
    """
    axis, cuts = checked_axis(dim, input.array.ndim), indices_or_sections
    if hasattr(cuts, "tolist"):
        cuts = cuts.tolist()
    if isinstance(cuts, Sequence):
        before, ends = (slice(None),) * axis, pairwise([None, *as_shape((list(cuts),)), None])
        return tuple([input[(*before, slice(start, end))] for start, end in ends])
    if cuts < 1:
        raise ValueError(f"the number of sections must be positive, but got {cuts}")
    size, longer = divmod(input.array.shape[axis], cuts)
    return split(input, [size + 1] * longer + [size] * (cuts - longer), axis)


def _split_evenly(
    x: Tensor, cuts: int | Sequence[int] | Tensor, axis: int, least_axes: int
) -> tuple[Tensor, ...]:
    if x.array.ndim < least_axes:
        raise ValueError(f"expected {least_axes} or more axes, but got shape {x.shape}")
    if isinstance(cuts, int) and cuts > 0 and x.shape[axis] % cuts:
        raise ValueError(f"axis {axis} of {x.shape} does not divide into {cuts} equal sections")
    return tensor_split(x, cuts, axis)


@op(tn=True, method=True)
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int] | Tensor) -> tuple[Tensor, ...]:
    """:func:`tensor_split` along axis 0. Sections must come out equal.

    >>> [part.shape for part in tn.vsplit(tn.ones(4, 6), 2)]
    [(2, 6), (2, 6)]
    """
    return _split_evenly(input, indices_or_sections, 0, least_axes=2)


@op(tn=True, method=True)
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int] | Tensor) -> tuple[Tensor, ...]:
    """:func:`tensor_split` along axis 1, or along a vector. Sections must come out equal.

    >>> [part.shape for part in tn.hsplit(tn.ones(4, 6), 2)]
    [(4, 3), (4, 3)]
    """
    return _split_evenly(input, indices_or_sections, int(input.array.ndim > 1), least_axes=1)


@op(tn=True, method=True)
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int] | Tensor) -> tuple[Tensor, ...]:
    """:func:`tensor_split` along axis 2. Sections must come out equal.

    >>> [part.shape for part in tn.dsplit(tn.ones(4, 6, 3), [1])]
    [(4, 6, 1), (4, 6, 2)]
    """
    return _split_evenly(input, indices_or_sections, 2, least_axes=3)
