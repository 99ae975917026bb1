"""Linear algebra, on the last two axes of a batch. It is imported when it is first used."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tinynet.autograd import op
from tinynet.autograd.keywords import takes_common_keywords
from tinynet.core.checks import as_shape, check_floats, checked_axis
from tinynet.core.dtypes import Dims, DType, float16, int64
from tinynet.core.tensor import Tensor
from tinynet.dispatch.linalg import LinAlgError
from tinynet.ops.copying import cat
from tinynet.ops.decompositions import (
    Tolerance,
    eigh,
    eigvalsh,
    is_significant,
    pinv,
    qr,
    svd,
    svdvals,
)
from tinynet.ops.matrix_functions import matrix_exp, matrix_power
from tinynet.ops.products import matmul
from tinynet.ops.shape import checked_parts
from tinynet.ops.solving import (
    check_matrices,
    cholesky,
    det,
    for_lapack,
    inv,
    slogdet,
    solve,
    solve_triangular,
)

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv",
    "lstsq", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot",
    "norm", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensorinv",
    "tensorsolve", "vander", "vecdot", "vector_norm",
]  # fmt: skip


@op
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """``sum(|x| ** ord) ** (1 / ord)`` over `dim`, or over all the elements.

    An `ord` of inf or -inf gives the largest or least size, and 0 counts what is not 0.

    >>> tn.linalg.vector_norm(tn.tensor([[3.0], [-4.0]]))
    tensor(5.)
    """
    if isinstance(ord, str):
        raise TypeError(f"ord must be a number, but got {ord!r}; use matrix_norm")
    return x.to(dtype=dtype).norm(ord, dim, keepdim)


@op
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """A norm of each matrix, whose rows and columns are the axes `dim`.

    `ord` is "fro" for the Euclidean length, "nuc" for the sum of the singular values, 2 for the
    largest of those, 1 for the largest sum of sizes in a column, and inf for that in a row. The
    negatives of the last three take the least instead.

    >>> A = tn.tensor([[3.0, 0.0], [0.0, -4.0]])
    >>> tn.linalg.matrix_norm(A), tn.linalg.matrix_norm(A, "nuc")
    (tensor(5.), tensor(7.))
    """
    A = A.to(dtype=dtype)
    check_floats("matrix_norm", A.array)
    check_matrices(A, square=False)
    axes = [checked_axis(axis, A.ndim) for axis in as_shape((dim,))]
    if len(axes) != 2 or axes[0] == axes[1]:
        raise ValueError(f"dim must be two different axes, but got {dim}")
    if ord == "fro":
        return A.norm(2, axes, keepdim)
    x = for_lapack(A).movedim(axes, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(x)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = x.abs().sum(-2 if ord in (1, -1) else -1)
    else:
        raise ValueError(f"ord must be 'fro', 'nuc', ±1, ±2 or ±inf, but got {ord!r}")
    if isinstance(ord, str) or (ord > 0 and not sizes.shape[-1]):
        result = sizes.sum(-1)
    else:
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    if keepdim:
        result = result.reshape([1 if i in axes else size for i, size in enumerate(A.shape)])
    return result.to(A.dtype)


@takes_common_keywords
def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """:func:`vector_norm` over one axis, or :func:`matrix_norm` over two. By default, Euclidean.

    With an `ord` but no `dim`, A must be a vector or a matrix.

    >>> tn.linalg.norm(tn.tensor([[3.0, -4.0]]), dim=1)
    tensor([5.])
    """
    if not isinstance(A, Tensor):
        raise TypeError(f"norm: A must be a Tensor, but got {type(A).__name__}")
    if ord is None:
        return vector_norm(A, 2, dim, keepdim, dtype=dtype)
    axes = tuple(range(A.ndim)) if dim is None else as_shape((dim,))
    if len(axes) not in (1, 2):
        raise ValueError(f"norm: with an ord it takes one axis or two, but got {axes} of {A.shape}")
    function = vector_norm if len(axes) == 1 else matrix_norm
    return function(A, ord, axes, keepdim, dtype=dtype)  # type: ignore[arg-type]


@op(widen=True)
def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """The condition number: :func:`matrix_norm` of A times that of its inverse, by default for 2.

    >>> tn.linalg.cond(tn.tensor([[10.0, 0.0], [0.0, 2.0]]))
    tensor(5.)
    """
    if p not in (None, 2, -2):
        return matrix_norm(A, p) * matrix_norm(inv(A), p)
    values = svdvals(A)
    if not values.shape[-1]:
        return values.sum(-1)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


@op
def matrix_rank(
    A: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """How many singular values of each matrix exceed the tolerances of :func:`pinv`.

    `tol` is an `atol`, with an `rtol` of 0.

    >>> tn.linalg.matrix_rank(tn.ones(3, 3))
    tensor(1)
    """
    x = for_lapack(A.detach())
    sizes = eigvalsh(x).abs() if hermitian else svdvals(x)
    tolerances = (atol, rtol) if tol is None else (tol, 0)
    return is_significant(sizes, max(A.shape[-2:]), *tolerances).sum(-1)


class LeastSquares(NamedTuple):
    """What `lstsq` finds. Those that it does not compute are empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@op
def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> LeastSquares:
    """The X that brings ``A @ X`` closest to B, and of several such the smallest: ``pinv(A) @ B``.

    `driver` decides only which other results are filled in: the `rank` for "gelsy" (the default),
    the squared `residuals` of a tall A of full rank for "gels", and both of these and the
    `singular_values` for "gelsd" and "gelss".

    >>> A = tn.tensor([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])
    >>> tn.linalg.lstsq(A, tn.tensor([1.0, 3.0, 5.0])).solution
    tensor([1., 2.])
    """
    driver = driver or "gelsy"
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise ValueError(f"driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', but got {driver!r}")
    check_floats("lstsq", A.array, B.array)
    check_matrices(A, square=False)
    holds_vectors = B.ndim == 1 or B.shape == A.shape[:-1]
    a, b = for_lapack(A), for_lapack(B.unsqueeze(-1) if holds_vectors else B)
    rows, columns = a.shape[-2:]
    if b.shape[-2:-1] != (rows,):
        raise ValueError(f"B must have the {rows} rows of A, but has shape {B.shape}")
    x, values = pinv(a, rcond) @ b, svdvals(a.detach())
    rank = is_significant(values, max(rows, columns), None, rcond).sum(-1)
    residuals = a.new_zeros(0)
    if driver != "gelsy" and rows > columns and (rank == columns).all():
        residuals = (a @ x - b).square().sum(-2)
    return LeastSquares(
        (x.squeeze(-1) if holds_vectors else x).to(A.dtype),
        residuals.to(A.dtype),
        A.new_zeros(0, dtype=int64) if driver == "gels" else rank,
        values.to(A.dtype) if driver in ("gelsd", "gelss") else A.new_zeros(0),
    )


@op
def tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    """:func:`inv`, where the first `ind` axes together are the rows, and the rest the columns.

    >>> tn.linalg.tensorinv(tn.eye(6).reshape(2, 3, 6)).shape
    (6, 2, 3)
    """
    rows, columns = A.array.shape[:ind], A.array.shape[ind:]
    if ind < 1 or math.prod(rows) != math.prod(columns):
        raise ValueError(f"the first {ind} axes of {A.shape} must hold as much as the others")
    return inv(A.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)


@op
def tensorsolve(A: Tensor, B: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """The X for which ``tensordot(A, X, X.ndim)`` is B, once the axes `dims` of A are moved last.

    >>> tn.linalg.tensorsolve(tn.eye(6).reshape(6, 2, 3), tn.ones(6)).shape
    (2, 3)
    """
    a = A.movedim(dims, [*range(-len(dims), 0)]) if dims else A
    unknown, count = a.array.shape[B.array.ndim :], B.numel()
    if not math.prod(a.shape[: B.ndim]) == math.prod(unknown) == count:
        raise ValueError(f"A must start with the axes {B.shape}, and be square, but is {a.shape}")
    return solve(a.reshape(count, count), B.flatten()).reshape(unknown)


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
