"""Linear systems, inverses and determinants. Matrices are the last two axes, after any batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.recording import record_outputs
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import float16, float32
from tinynet.core.tensor import Tensor
from tinynet.ops.axes import broadcast_shapes
from tinynet.ops.creation import eye
from tinynet.ops.pointwise import unchanged, where


class SignedLog(NamedTuple):
    """A determinant, which is ``sign * exp(logabsdet)``."""

    sign: Tensor
    logabsdet: Tensor


def check_matrices(x: Tensor, square: bool = True) -> None:
    shape = x.array.shape
    if len(shape) < 2 or (square and shape[-2] != shape[-1]):
        kind = "square matrices" if square else "matrices"
        raise ValueError(f"expected {kind} on the last two axes, but got shape {shape}")


def for_lapack(x: Tensor) -> Tensor:
    """x in a type that LAPACK has, for an op with several results, which `widen` cannot round."""
    return x.to(float32) if x.array.dtype == float16 else x


def identity_for(x: Tensor) -> Tensor:
    """The identity matrix with as many columns as x."""
    return eye(x.array.shape[-1], dtype=x.dtype, device=x.device)


@op(widen=True)
def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix. For ``inv(A) @ B``, :func:`solve` is quicker and more exact.

    >>> tn.linalg.inv(tn.tensor([[2.0, 0.0], [0.0, 4.0]])).tolist()
    [[0.5, 0.0], [0.0, 0.25]]
    """
    (result,) = dispatch.lapack("inv", A.array)
    return record("inv", result, (A,), lambda grad, y: -(y.mT @ grad @ y.mT), save_output=True)


@op(tn=True, method=True)
def inverse(input: Tensor) -> Tensor:
    """The inverse of each matrix, as :func:`tinynet.linalg.inv` gives it.

    >>> tn.inverse(tn.tensor([[2.0, 0.0], [0.0, 4.0]])).tolist()
    [[0.5, 0.0], [0.0, 0.25]]
    """
    return inv(input)


def _solved(routine: str, a: Tensor, b: Tensor) -> Tensor:
    """The x for which ``a @ x`` is b, where `routine` says what a is like. Batches broadcast."""
    transposed = {"solve_upper": "solve_lower", "solve_lower": "solve_upper"}.get(routine, routine)

    def gradients(grad: Tensor, needed: Sequence[bool], x: Tensor) -> list[Tensor | None]:
        for_b = _solved(transposed, a.mT, grad)
        return [-(for_b @ x.mT) if needed[0] else None, for_b]

    if a.ndim == 2 < b.ndim:  # one factorization serves the whole batch
        columns = b.movedim(-2, 0)
        return _solved(routine, a, columns.flatten(1)).reshape(columns.shape).movedim(0, -2)
    if a.shape[:-2] != b.shape[:-2]:
        batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return _solved(routine, a.expand(*batch, -1, -1), b.expand(*batch, -1, -1))
    (solution,) = dispatch.lapack(routine, a.array, b.array)
    return record("solve", solution, (a, b), joint=gradients, saved=(a,), save_output=True)


def _check_system(a: Tensor, b: Tensor, left: bool = True) -> None:
    check_floats("solve", a.array, b.array)
    check_matrices(a)
    if b.ndim < 2 or b.shape[-2 if left else -1] != a.shape[-1]:
        wanted = f"(..., {a.shape[-1]}, K)" if left else f"(..., K, {a.shape[-1]})"
        raise ValueError(f"for matrices {a.shape}, B must be {wanted}, but is {b.shape}")


@op(widen=True)
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X for which ``A @ X`` is B, or ``X @ A`` is B if not `left`.

    B holds vectors if it has one axis, or the shape of A without its last. Batches broadcast.

    >>> tn.linalg.solve(tn.tensor([[2.0, 1.0], [0.0, 4.0]]), tn.tensor([4.0, 8.0]))
    tensor([1., 2.])
    """
    if left and B.array.ndim and (B.ndim == 1 or B.shape == A.shape[:-1]):
        return solve(A, B.unsqueeze(-1)).squeeze(-1)
    _check_system(A, B, left)
    return _solved("solve", A, B) if left else _solved("solve", A.mT, B.mT).mT


@op(widen=True)
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """:func:`solve` for matrices B, reading only the `upper` or the lower triangle of A.

    With `unitriangular`, the diagonal of A counts as ones.

    >>> A = tn.tensor([[2.0, 9.0], [1.0, 4.0]])
    >>> tn.linalg.solve_triangular(A, tn.tensor([[2.0], [9.0]]), upper=False).tolist()
    [[1.0], [2.0]]
    """
    _check_system(A, B, left)
    a, b = (A, B) if left else (A.mT, B.mT)
    is_upper = bool(upper) == bool(left)
    triangle = a.triu(int(unitriangular)) if is_upper else a.tril(-int(unitriangular))
    if unitriangular:
        triangle = triangle + identity_for(a)
    x = _solved("solve_upper" if is_upper else "solve_lower", triangle, b)
    return x if left else x.mT


@op(tn=True, method=True, widen=True)
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L for which ``L @ L.mT`` is the positive definite `input`.

    It reads only the lower triangle, and the gradient is symmetric. `upper` transposes both.

    >>> tn.linalg.cholesky(tn.tensor([[4.0, 2.0], [2.0, 10.0]])).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    check_matrices(input)
    if upper:
        return cholesky(input.mT).mT

    def gradient(grad: Tensor, factor: Tensor) -> Tensor:
        inner = _solved("solve_upper", factor.mT, mirrored(factor.mT @ grad) / 2)
        return _solved("solve_upper", factor.mT, inner.mT)

    (result,) = dispatch.lapack("cholesky", input.array)
    return record("cholesky", result, (input,), gradient, save_output=True)


def mirrored(x: Tensor) -> Tensor:
    """The symmetric matrices that have the lower triangles of x."""
    return x.tril() + x.tril(-1).mT


@op(tn=True, method=True, widen=True)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The X for which ``A @ X`` is `input`, given ``input2 = cholesky(A, upper)``.

    It reads only one triangle of the factor. The gradient is for the whole matrix, as in PyTorch.

    >>> factor = tn.tensor([[2.0, 0.0], [1.0, 3.0]])
    >>> tn.cholesky_solve(tn.tensor([[6.0], [12.0]]), factor).tolist()
    [[1.0], [1.0]]
    """
    _check_system(input2, input)
    factor = input2.mT if upper else input2
    lower = record("tril", factor.detach().tril().array, (factor,), unchanged, saved=())
    return _solved("solve_upper", lower.mT, _solved("solve_lower", lower, input))


@op(tn=True, method=True, widen=True)
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of A, given ``input = cholesky(A, upper)``.

    >>> tn.cholesky_inverse(tn.tensor([[2.0, 0.0], [0.0, 1.0]])).tolist()
    [[0.25, 0.0], [0.0, 1.0]]
    """
    check_matrices(input)
    return cholesky_solve(identity_for(input), input, upper)


@op(tn=True, method=True, widen=True)
def det(input: Tensor) -> Tensor:
    """The determinant of each matrix. It has a gradient at singular ones too.

    >>> tn.linalg.det(tn.tensor([[1.0, 2.0], [3.0, 4.0]]))
    tensor(-2.)
    """

    def gradient(grad: Tensor, value: Tensor) -> Tensor:
        if (value == 0).any():
            return grad[..., None, None] * _cofactors(input)
        return (grad * value)[..., None, None] * inv(input).mT

    (result,) = dispatch.lapack("det", input.array)
    return record("det", result, (input,), gradient, save_output=True)


def _cofactors(x: Tensor) -> Tensor:
    """``det(x) * inv(x).mT`` without the inverse: each singular value gives way to the others."""
    u, values, v = x.svd()
    others = where(identity_for(x) == 1, 1, values.unsqueeze(-2)).prod(-1)
    sign = (det(u.detach()) * det(v.detach())).sign()
    return (u * (sign.unsqueeze(-1) * others).unsqueeze(-2)) @ v.mT


@op(tn=True, method=True)
def slogdet(input: Tensor) -> SignedLog:
    """The sign of each determinant and the logarithm of its size, which does not overflow.

    >>> tn.linalg.slogdet(tn.tensor([[0.0, 1.0], [10.0, 0.0]]))
    SignedLog(sign=tensor(-1.), logabsdet=tensor(2.3026))
    """
    x = for_lapack(input)

    def gradient(grads: Sequence[Tensor | None], needed: object) -> list[Tensor | None]:
        return [None if grads[1] is None else grads[1][..., None, None] * inv(x).mT]

    parts = record_outputs("slogdet", dispatch.lapack("slogdet", x.array), (x,), gradient)
    return SignedLog(*(part.to(input.dtype) for part in parts))


@op(tn=True, method=True)
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant, which is NaN for a negative one.

    >>> tn.logdet(tn.tensor([[2.0, 0.0], [0.0, 5.0]]))
    tensor(2.3026)
    """
    sign, size = slogdet(input)
    return size.masked_fill(sign < 0, math.nan)
