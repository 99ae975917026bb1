"""Products, and ops whose default axes are the last ones here."""

import functools
import math
from collections.abc import Sequence

from tinynet.autograd import op
from tinynet.core.dtypes import float16
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import cat
from tinynet.ops.shape import checked_parts


@op
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. Its ends may be vectors.

    >>> tn.linalg.multi_dot([tn.ones(2), tn.ones(2, 3), tn.ones(3, 1)])
    tensor([6.])
    """
    chain = checked_parts(tensors)
    shapes = [x.shape for x in chain]
    if len(chain) < 2 or {*map(len, shapes)} - {1, 2} or any(len(s) < 2 for s in shapes[1:-1]):
        raise ValueError(f"expected 2 or more matrices, with vectors only at the ends: {shapes}")
    if all(x.dtype == float16 for x in chain):
        return multi_dot([x.float() for x in chain]).half()
    sides = [math.prod(shapes[0][:-1]), *(s[0] for s in shapes[1:]), math.prod(shapes[-1][1:])]

    @functools.cache
    def cheapest(start: int, end: int) -> tuple[int, int]:
        """The least count of multiplications for ``chain[start:end]``, and where it splits."""
        outer = sides[start] * sides[end]
        splits = range(start + 1, end)
        costs = [
            (cheapest(start, i)[0] + cheapest(i, end)[0] + outer * sides[i], i) for i in splits
        ]
        return min(costs, default=(0, start))

    def product(parts: list[Tensor], start: int, end: int) -> Tensor:
        if end - start == 1:
            return parts[start]
        middle = cheapest(start, end)[1]
        return product(parts, start, middle) @ product(parts, middle, end)

    return product(chain, 0, len(chain))


@op(widen=True)
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products along `dim`. The two broadcast.

    >>> tn.linalg.vecdot(tn.ones(2, 3), tn.tensor([1.0, 2.0, 3.0]))
    tensor([6., 6.])
    """
    return (x * y).sum(dim)


@op(widen=True)
def vander(x: Tensor, N: int | None = None) -> Tensor:
    """A new last axis with the powers from 0 to `N` - 1. By default the matrices are square.

    >>> tn.linalg.vander(tn.tensor([2, 3]), N=3).tolist()
    [[1, 2, 4], [1, 3, 9]]
    """
    column = (x if x.array.ndim else x.reshape(1)).unsqueeze(-1)
    count = column.shape[-2] if N is None else N
    if count < 1:
        raise ValueError(f"N must be positive, but got {count}")
    factors = [column.new_ones(column.shape), column.expand(*column.shape[:-1], count - 1)]
    return cat(factors, -1).cumprod(-1)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """:func:`tinynet.cross`, by default along the last axis.

    >>> tn.linalg.cross(tn.tensor([[1, 0, 0]]), tn.tensor([[0, 1, 0]])).tolist()
    [[0, 0, 1]]
    """
    return input.cross(other, dim)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """:func:`tinynet.diagonal`, by default of the last two axes.

    >>> tn.linalg.diagonal(tn.ones(8, 3, 3)).shape
    (8, 3)
    """
    return A.diagonal(offset, dim1, dim2)
