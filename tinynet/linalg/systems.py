"""More ways to solve: by least squares, without an error, and over several axes."""

import bisect
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tinynet.autograd import op
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import int32, int64
from tinynet.core.tensor import Tensor
from tinynet.dispatch.linalg import LinAlgError
from tinynet.ops.decompositions import (
    is_significant,
    pinv,
    svdvals,
)
from tinynet.ops.pointwise import where
from tinynet.ops.solving import (
    check_matrices,
    cholesky,
    for_lapack,
    identity_for,
    inv,
    solve,
)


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


Factored = NamedTuple("Factored", [("L", Tensor), ("info", Tensor)])  # noqa: UP014
Inverted = NamedTuple("Inverted", [("inverse", Tensor), ("info", Tensor)])  # noqa: UP014
Solved = NamedTuple("Solved", [("result", Tensor), ("info", Tensor)])  # noqa: UP014


def _with_info(
    function: Callable[[Tensor], Tensor], A: Tensor, fault: Callable[[Tensor], int], raises: bool
) -> tuple[Tensor, Tensor]:
    """``function(A)``, and each matrix's `fault`. One that has a fault counts as the identity."""
    try:
        return function(A), A.new_zeros(A.shape[:-2], dtype=int32)
    except LinAlgError:
        if raises:
            raise
    faults = [fault(matrix) for matrix in A.detach().reshape(-1, *A.shape[-2:])]
    info = A.new_tensor(faults, dtype=int32).reshape(A.shape[:-2])
    return function(where(info[..., None, None] > 0, identity_for(A), A)), info


def _fails(function: Callable[[Tensor], Tensor], matrix: Tensor) -> bool:
    try:
        function(matrix)
    except LinAlgError:
        return True
    return False


def cholesky_ex(A: Tensor, *, upper: bool = False, check_errors: bool = False) -> Factored:
    """:func:`cholesky`, with an `info` for each matrix in place of an error.

    It is 0, or the size of the first leading block that is not positive definite. The result for
    such a matrix means nothing.

    >>> tn.linalg.cholesky_ex(tn.stack([tn.eye(2), tn.ones(2, 2)])).info.tolist()
    [0, 2]
    """
    factor = functools.partial(cholesky, upper=upper)

    def fault(matrix: Tensor) -> int:
        sizes = range(len(matrix) + 1)
        first = bisect.bisect_left(sizes, True, key=lambda n: _fails(factor, matrix[:n, :n]))
        return first % len(sizes)

    return Factored(*_with_info(factor, A, fault, check_errors))


def inv_ex(A: Tensor, *, check_errors: bool = False) -> Inverted:
    """:func:`inv`, with an `info` of 1 for a singular matrix, whose result means nothing.

    >>> tn.linalg.inv_ex(tn.stack([tn.eye(2), tn.ones(2, 2)])).info.tolist()
    [0, 1]
    """
    return Inverted(*_with_info(inv, A, functools.partial(_fails, inv), check_errors))


def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Solved:
    """:func:`solve`, with the `info` of :func:`inv_ex` in place of an error.

    >>> tn.linalg.solve_ex(tn.stack([tn.eye(2), tn.ones(2, 2)]), tn.ones(2)).info.tolist()
    [0, 1]
    """

    def fault(matrix: Tensor) -> int:
        return _fails(inv, matrix if left else matrix.mT)

    return Solved(*_with_info(lambda a: solve(a, B, left=left), A, fault, check_errors))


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
