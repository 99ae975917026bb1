"""Lists of positions and of combinations, and a logarithmic range."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.declaring import export
from tinynet.autograd.layouts import like_operands
from tinynet.core.capture import constant
from tinynet.core.checks import as_shape
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, float64, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import stack
from tinynet.ops.creation import checked_size, linspace, ones
from tinynet.ops.places import checked_indices
from tinynet.ops.shape import checked_parts, meshgrid


@op(tn=True, widen=True)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from each vector. One vector is returned as it is.

    >>> tn.cartesian_prod(tn.arange(2), tn.tensor([5, 6])).tolist()
    [[0, 5], [0, 6], [1, 5], [1, 6]]
    """
    if any(x.ndim != 1 for x in checked_parts(tensors)):
        raise ValueError(f"expected vectors, but got shapes {[x.shape for x in tensors]}")
    return tensors[0] if len(tensors) == 1 else stack(meshgrid(*tensors), -1).flatten(0, -2)


@op(tn=True)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each choice of `r` elements of a vector, in the order of `itertools`.

    >>> tn.combinations(tn.tensor([5, 6, 7])).tolist()
    [[5, 6], [5, 7], [6, 7]]
    """
    if input.array.ndim != 1 or r < 0:
        raise ValueError(f"expected a vector and r >= 0, but got shape {input.shape} and r={r}")
    if not r:
        return input.new_zeros(0)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    positions = np.fromiter(itertools.chain.from_iterable(choose(range(len(input)), r)), int64)
    return input[constant(positions).reshape(-1, r)]


@op(tn=True)
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """For positions in a flattened tensor of `shape`, their indices along each axis.

    >>> tn.unravel_index(tn.tensor([1, 5]), (2, 3))
    (tensor([0, 1]), tensor([1, 2]))
    """
    sizes = as_shape((shape,))
    flat = checked_indices("index", indices, math.prod(sizes))
    formula = "remainder(floor_divide(a, b), c)"
    parts = [dispatch.map(formula, flat, math.prod(sizes[i + 1 :]), n) for i, n in enumerate(sizes)]
    return tuple(like_operands(wrap(part), [indices]) for part in parts)


@export
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = int64, device: DeviceLike = None
) -> Tensor:
    """The rows, and under them the columns, of what :func:`tril` keeps of a `row` by `col` matrix.

    >>> tn.tril_indices(2, 2).tolist()
    [[0, 1, 1], [0, 0, 1]]
    """
    kept = ones(checked_size("tril_indices", (row, col)), dtype=bool, device=device).tril(offset)
    return stack(kept.nonzero(as_tuple=True)).to(dtype=dtype)


@export
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = int64, device: DeviceLike = None
) -> Tensor:
    """The rows, and under them the columns, of what :func:`triu` keeps of a `row` by `col` matrix.

    >>> tn.triu_indices(3, 3, 1).tolist()
    [[0, 0, 1], [1, 2, 2]]
    """
    kept = ones(checked_size("triu_indices", (row, col)), dtype=bool, device=device).triu(offset)
    return stack(kept.nonzero(as_tuple=True)).to(dtype=dtype)


@export
def logspace(start: float, end: float, steps: int, base: float = 10.0, **options: Any) -> Tensor:
    """`base` to the power of ``linspace(start, end, steps)``, whose `options` it takes.

    >>> tn.logspace(0, 2, 3)
    tensor([  1.,  10., 100.])
    """
    result = linspace(start, end, checked_size("logspace", steps)[0], **options)
    if not result.is_floating_point() and (float(start) % 1 or float(end) % 1):
        raise TypeError(f"logspace: {result.dtype} needs whole exponents, not {start} and {end}")
    exponents = linspace(start, end, steps, dtype=float64, device=result.device)
    dispatch.copy(dispatch.map("pow", float(base), exponents.array), out=result.array)
    return result
