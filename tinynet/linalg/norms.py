"""Norms of vectors and of matrices, and the measures that follow from them."""

import math
from collections.abc import Sequence

from tinynet.autograd import op
from tinynet.autograd.keywords import takes_common_keywords
from tinynet.core.checks import as_shape, check_floats, checked_axis
from tinynet.core.dtypes import Dims, DType
from tinynet.core.tensor import Tensor
from tinynet.ops.decompositions import (
    Tolerance,
    eigvalsh,
    is_significant,
    svdvals,
)
from tinynet.ops.solving import (
    check_matrices,
    for_lapack,
    inv,
)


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
