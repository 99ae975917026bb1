"""Variances and norms. Their sums of powers are taken in float64, and rounded once."""

import math

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Dims, DType, float32, float64
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.pointwise import private, unchanged, where
from tinynet.ops.reductions import amax, amin, reduced_axes


def _variance(x: Tensor, dim: Dims, lost: float, keepdim: bool, dtype: DType) -> Tensor:
    """The squared deviations, summed and divided by their count less `lost`."""
    array = x.array
    check_floats("var", array)
    axes, kept = reduced_axes(x, dim)
    freedom = max(math.prod([array.shape[axis] for axis in axes]) - lost, 0)
    centre = dispatch.reduce("mean", axes, array, keepdims=True, dtype=float64)
    squares = dispatch.reduce(
        "sum", axes, array, centre, formula="(a - b) * (a - b)", keepdims=keepdim, dtype=float64
    )
    variance = dispatch.map("div", squares, freedom, dtype=dtype)
    if not (mode.grad_enabled and x.requires_grad):
        return wrap(variance)
    # The deviations are saved in place of x, which may then be overwritten.
    deviations = dispatch.map("sub", array, centre, dtype=max(array.dtype, float32))
    shifted = record("sub", deviations, (x,), unchanged, saved=())

    def factor(grad: Tensor) -> Tensor:
        return (2 * grad.double() / freedom).reshape(kept)

    def first_order(grad: Tensor) -> Tensor:
        return shifted * factor(grad).to(shifted.dtype)

    def higher_order(grad: Tensor, needed: object) -> list[Tensor]:
        return [(shifted - shifted.mean(dim, keepdim=True)) * factor(grad)]

    return record("var", variance, (shifted,), first_order, higher_order=higher_order, saved=())


@op(tn=True, method=True)
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance: squared deviations over n - `correction`, which is 1 if `unbiased`, else 0.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.var(m, 1), tn.var(m, 1, correction=0)
    (tensor([4., 4.]), tensor([2.6667, 2.6667]))
    """
    if isinstance(dim, bool):  # var(False), as PyTorch allows
        return var(input, None, dim, keepdim)
    lost = unbiased if correction is None else correction
    return _variance(input, dim, lost, keepdim, input.dtype)


@op(tn=True, method=True)
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of :func:`var`.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.std(m, 1)
    tensor([2., 2.])
    """
    if isinstance(dim, bool):
        return std(input, None, dim, keepdim)
    lost = unbiased if correction is None else correction
    return _square_root(_variance(input, dim, lost, keepdim, float64), dtype=input.dtype)


# Roots with a gradient of 0, not infinity, at 0.
_square_root = fused(lambda x: where(x == 0, 0, where(x == 0, 1, x).sqrt()))
_root = fused(lambda x, degree: where(x == 0, 0, where(x == 0, 1, x) ** (1 / degree)))
_size = fused(lambda x: x.abs())
_square = fused(lambda x: x * x)
_power = fused(lambda x, degree: x.abs() ** degree)


@op(tn=True, method=True)
def norm(input: Tensor, p: float | str = "fro", dim: Dims = None, keepdim: bool = False) -> Tensor:
    """``sum(|input| ** p) ** (1 / p)``; by default the Euclidean length.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.norm(tn.tensor([3.0, -4.0])), tn.norm(x, 1)
    (tensor(5.), tensor(3.))
    """
    check_floats("norm", input.array)
    degree = 2 if p in ("fro", None) else p
    if isinstance(degree, str):
        raise ValueError(f"p must be a number or 'fro', but got {p!r}")
    if math.isinf(degree):
        return (amax if degree > 0 else amin)(input.abs(), dim, keepdim)
    if degree == 0:
        return (input != 0).sum(dim, keepdim).to(input.dtype)
    axes, x = reduced_axes(input, dim)[0], private(input)
    if degree == 1:
        return _size.reduce("sum", axes, x, keepdim=keepdim)
    if degree == 2:
        squares = _square.reduce("sum", axes, x, keepdim=keepdim, dtype=float64)
        return _square_root(squares, dtype=x.dtype)
    powers = _power.reduce("sum", axes, x, degree, keepdim=keepdim, dtype=float64)
    return _root(powers, degree, dtype=x.dtype)


@op(F=True, widen=True)
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """`input` over its :func:`norm` along `dim`, or over `eps` if that is larger.

    >>> F.normalize(tn.tensor([[3.0, 4.0]]))
    tensor([[0.6, 0.8]])
    """
    return input / norm(input, p, dim, keepdim=True).clamp(min=eps)
