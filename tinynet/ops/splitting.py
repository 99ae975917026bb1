"""Cutting a tensor into views at given places, as NumPy does."""

from collections.abc import Sequence
from itertools import pairwise

from tinynet.autograd import op
from tinynet.core.checks import as_shape, checked_axis
from tinynet.core.tensor import Tensor
from tinynet.ops.shape import split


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
