"""QR, eigenvalues and singular values. Matrices are the last two axes, after any batch.

The signs of the vectors are LAPACK's choice, and their gradients need distinct values.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.declaring import export, method
from tinynet.autograd.recording import record_outputs
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import cat
from tinynet.ops.pointwise import where
from tinynet.ops.solving import (
    check_matrices,
    for_lapack,
    identity_for,
    mirrored,
    solve_triangular,
)

Gradients = Sequence[Tensor | None]


class QR(NamedTuple):
    """A matrix as ``Q @ R``."""

    Q: Tensor
    R: Tensor


class Eigen(NamedTuple):
    """Eigenvalues in rising order, and a column of unit length for each."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    """A matrix as ``U @ diag(S) @ Vh``."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class USV(NamedTuple):
    """A matrix as ``U @ diag(S) @ V.mT``."""

    U: Tensor
    S: Tensor
    V: Tensor


@op
def qr(A: Tensor, mode: str = "reduced") -> QR:
    """A as ``Q @ R``, where Q has orthonormal columns and R is upper triangular.

    For an (M, N) matrix Q has min(M, N) columns. With `mode` "complete" it has M, and the extra
    ones have no gradient. With "r" it is empty.

    >>> Q, R = tn.linalg.qr(tn.tensor([[3.0], [4.0]]))
    >>> R.abs(), Q @ R
    (tensor([[5.]]), tensor([[3.],
            [4.]]))
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode must be 'reduced', 'complete' or 'r', but got {mode!r}")
    x = for_lapack(A)
    arrays = dispatch.lapack("qr_full" if mode == "complete" else "qr", x.array)
    q, r = record_outputs("qr", arrays, (x,), _qr_gradient, save_output=True)
    return QR(A.new_zeros(0) if mode == "r" else q.to(A.dtype), r.to(A.dtype))


def _qr_gradient(grads: Gradients, needed: object, q: Tensor, r: Tensor) -> list[Tensor]:
    rank, columns = r.shape[-2:]
    if rank > columns:
        raise NotImplementedError("qr: a tall matrix has a gradient only in mode 'reduced'")
    dq, dr = (x.new_zeros(x.shape) if g is None else g for g, x in zip(grads, (q, r), strict=True))
    # The columns past the square part of R are just Q's transpose times those of A.
    square, rest, d_square, d_rest = r[..., :rank], r[..., rank:], dr[..., :rank], dr[..., rank:]
    dq = dq + q @ (rest @ d_rest.mT)
    mixed = dq + q @ mirrored(square @ d_square.triu().mT - dq.mT @ q)
    return [cat([solve_triangular(square.mT, mixed, upper=False, left=False), q @ d_rest], -1)]


def _is_upper(triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"UPLO must be 'L' or 'U', but got {triangle!r}")
    return triangle in "Uu"


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """``(x - x.mT)[i, j] / (values[j] - values[i])``, with 0 on the diagonal."""
    gaps = values.unsqueeze(-2) - values.unsqueeze(-1) + identity_for(values)
    return (x - x.mT) / gaps


@op
def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """The eigenvalues of each symmetric matrix, in rising order, and its eigenvectors as columns.

    It reads only the lower triangle, or the upper one for "U", and the gradient is symmetric.

    >>> values, vectors = tn.linalg.eigh(tn.tensor([[2.0, 1.0], [1.0, 2.0]]))
    >>> values, vectors[:, 0].abs()
    (tensor([1., 3.]), tensor([0.7071, 0.7071]))
    """

    def gradient(grads: Gradients, needed: object, values: Tensor, v: Tensor) -> list[Tensor]:
        d_values, dv = grads
        inner = (values.new_zeros(values.shape) if d_values is None else d_values).diag_embed()
        if dv is not None:
            inner = inner + _over_gaps(v.mT @ dv, values) / 2
        return [v @ inner @ v.mT]

    x = for_lapack(A)
    arrays = dispatch.lapack("eigh_upper" if _is_upper(UPLO) else "eigh", x.array)
    parts = record_outputs("eigh", arrays, (x,), gradient, save_output=True)
    return Eigen(*(part.to(A.dtype) for part in parts))


@op
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """Just the eigenvalues of :func:`eigh`. They have a gradient even where some are equal.

    >>> tn.linalg.eigvalsh(tn.tensor([[2.0, 1.0], [1.0, 2.0]]))
    tensor([1., 3.])
    """
    if mode.grad_enabled and A.requires_grad:
        return eigh(A, UPLO).eigenvalues
    x = for_lapack(A.mT if _is_upper(UPLO) else A)
    return wrap(dispatch.lapack("eigvalsh", x.array)[0]).to(A.dtype)


@op
def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """A as ``U @ diag(S) @ Vh``, with orthonormal U and Vh, and singular values S that fall.

    With `full_matrices`, U and Vh are square. Their extra vectors count as constants.

    >>> U, S, Vh = tn.linalg.svd(tn.tensor([[0.0, 3.0, 0.0], [4.0, 0.0, 0.0]]), full_matrices=False)
    >>> U.shape, S, Vh.shape
    ((2, 2), tensor([4., 3.]), (2, 3))
    """
    x = for_lapack(A)
    arrays = dispatch.lapack("svd_full" if full_matrices else "svd", x.array)
    parts = record_outputs("svd", arrays, (x,), _svd_gradient, save_output=True)
    return SVD(*(part.to(A.dtype) for part in parts))


def _svd_gradient(
    grads: Gradients, needed: object, u: Tensor, s: Tensor, vh: Tensor
) -> list[Tensor]:
    (du, ds, dvh), rank, scale = grads, s.shape[-1], s.unsqueeze(-2)
    u, v = u[..., :rank], vh.mT[..., :rank]

    def through(vectors: Tensor, grad: Tensor) -> Tensor:
        """What one side's gradient adds, before the other side's vectors multiply it."""
        along = vectors.mT @ grad
        turning = vectors @ (_over_gaps(along, s * s) * scale)
        return turning if vectors.shape[-2] == rank else turning + (grad - vectors @ along) / scale

    left = u * (0 if ds is None else ds.unsqueeze(-2))
    if du is not None:
        left = left + through(u, du[..., :rank])
    total = left @ v.mT
    return [total if dvh is None else total + u @ through(v, dvh.mT[..., :rank]).mT]


@op
def svdvals(A: Tensor) -> Tensor:
    """Just the singular values of :func:`svd`. They have a gradient even where some are equal.

    >>> tn.linalg.svdvals(tn.tensor([[0.0, 3.0], [4.0, 0.0]]))
    tensor([4., 3.])
    """
    if mode.grad_enabled and A.requires_grad:
        return svd(A, full_matrices=False).S
    return wrap(dispatch.lapack("svdvals", for_lapack(A).array)[0]).to(A.dtype)


Tolerance = float | Tensor | None


def is_significant(sizes: Tensor, side: int, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Which singular values count as more than 0, for matrices whose longer axis is `side`."""
    atol = 0.0 if atol is None else atol
    if rtol is None:
        rounding = side * 2.0 ** (-52 if sizes.dtype.itemsize == 8 else -23)
        rtol = where(atol > 0, 0, rounding) if isinstance(atol, Tensor) else rounding * (atol <= 0)
    atol, rtol = (x.unsqueeze(-1) if isinstance(x, Tensor) else x for x in (atol, rtol))
    largest = sizes.amax(-1, keepdim=True) if sizes.shape[-1] else sizes
    return (sizes > atol) & (sizes > largest * rtol)


@op(widen=True)
def pinv(
    A: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """The Moore-Penrose pseudo-inverse of each matrix. Its gradient holds the rank constant.

    Singular values count as 0 up to `atol`, and up to `rtol` (or `rcond`) times the largest.
    Without either, that is as far as rounding reaches. `hermitian` reads only the lower triangle.

    >>> tn.linalg.pinv(tn.tensor([[3.0, 4.0]])).mT
    tensor([[0.12, 0.16]])
    """
    check_matrices(A, square=hermitian)
    if A.shape[-2] < A.shape[-1]:  # so that the gradient's square matrices are the small ones
        return pinv(A.mT, rcond, atol=atol, rtol=rtol).mT.contiguous()
    if hermitian:
        s, u = eigh(A.detach())
        vh = u.mT
    else:
        u, s, vh = svd(A.detach(), full_matrices=False)
    kept = is_significant(s.abs(), A.shape[-2], atol, rcond if rtol is None else rtol)
    result = (vh.mT * where(kept, 1 / s, 0).unsqueeze(-2)) @ u.mT

    def gradient(grad: Tensor, p: Tensor) -> Tensor:
        right, left = grad.mT @ (p @ p.mT), p @ grad.mT
        return right - A @ (p @ right) + p.mT @ (left - left @ (p @ A) - left.mT)

    return record("pinv", result.array, (A,), gradient, save_output=True)


@op(tn=True, method=True)
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The pseudo-inverse of :func:`tinynet.linalg.pinv`, with a far smaller default tolerance.

    >>> tn.pinverse(tn.tensor([[3.0, 4.0]])).mT
    tensor([[0.12, 0.16]])
    """
    return pinv(input, rcond)


def older_qr(input: Tensor, some: bool = True) -> QR:
    """:func:`tinynet.linalg.qr`, which is "reduced" with `some` and otherwise "complete".

    >>> tn.qr(tn.ones(5, 2)).Q.shape
    (5, 2)
    """
    return qr(input, "reduced" if some else "complete")


def older_svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> USV:
    """:func:`tinynet.linalg.svd`, but with V for its transpose, and reduced with `some`.

    Without `compute_uv`, U and V are square matrices of zeros.

    >>> tn.svd(tn.ones(2, 5)).V.shape
    (5, 2)
    """
    if not compute_uv:
        values, (*batch, m, n) = svdvals(input), input.shape
        return USV(input.new_zeros(*batch, m, m), values, input.new_zeros(*batch, n, n))
    u, values, vh = svd(input, full_matrices=not some)
    return USV(u, values, vh.mT)


method(export(older_qr, "qr"), "qr")
method(export(older_svd, "svd"), "svd")
