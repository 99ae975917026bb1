"""Variances and norms. Their sums of powers are taken in float64, and rounded once."""

import math

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Dims, float32, float64
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.pointwise import private, unchanged, where
from tinynet.ops.reductions import amax, amin, reduced_axes


def _variance(x: Tensor, dim: Dims, unbiased: bool, correction: float | None) -> Tensor:
    """In float64, with the reduced axes kept."""
    check_floats("var", x.array)
    axes, _ = reduced_axes(x, dim)
    count = math.prod(x.shape[axis] for axis in axes)
    freedom = max(count - (unbiased if correction is None else correction), 0)
    centre = dispatch.reduce("mean", axes, x.array, keepdims=True, dtype=float64)
    squares = dispatch.reduce(
        "sum", axes, x.array, centre, formula="(a - b) * (a - b)", keepdims=True, dtype=float64
    )
    variance = dispatch.map("div", squares, freedom)
    if not (mode.grad_enabled and x.requires_grad):
        return wrap(variance)
    # The deviations are saved in place of x, which may then be overwritten.
    deviations = dispatch.map("sub", x.array, centre, dtype=max(x.dtype, float32))
    shifted = record("sub", deviations, (x,), unchanged, saved=())

    def first_order(grad: Tensor) -> Tensor:
        return shifted * (2 * grad / freedom).to(shifted.dtype)

    def higher_order(grad: Tensor, needed: object) -> list[Tensor]:
        return [(shifted - shifted.mean(dim, keepdim=True)) * (2 * grad / freedom)]

    return record("var", variance, (shifted,), first_order, higher_order=higher_order)


def _finished(result: Tensor, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    result = result.to(x.dtype)
    return result if keepdim else result.squeeze(reduced_axes(x, dim)[0])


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
    return _finished(_variance(input, dim, unbiased, correction), input, dim, keepdim)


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
    return _finished(_square_root(_variance(input, dim, unbiased, correction)), input, dim, keepdim)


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
        result = _size.reduce("sum", axes, x)
    elif degree == 2:
        result = _square_root(_square.reduce("sum", axes, x, dtype=float64))
    else:
        result = _root(_power.reduce("sum", axes, x, degree, dtype=float64), degree)
    return _finished(result, input, dim, keepdim)


@op(F=True, widen=True)
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """`input` over its :func:`norm` along `dim`, or over `eps` if that is larger.

    >>> F.normalize(tn.tensor([[3.0, 4.0]]))
    tensor([[0.6, 0.8]])
    """
    return input / norm(input, p, dim, keepdim=True).clamp(min=eps)
