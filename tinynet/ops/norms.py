"""Variances and norms. Their sums of powers are taken in float64, and rounded once."""

import math
from collections.abc import Callable

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats, checked_axis
from tinynet.core.dtypes import Dims, DType, Shape, float16, float32, float64
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.decompositions import svdvals
from tinynet.ops.pointwise import private, unchanged, where
from tinynet.ops.reductions import amax, amin, reduced_axes, totalled_as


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


@op(tn=True)
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """:func:`var` and :func:`mean`.

    >>> tn.var_mean(tn.tensor([1.0, 5.0, 3.0]))
    (tensor(4.), tensor(3.))
    """
    return _with_mean(var, input, dim, unbiased, keepdim, correction)


@op(tn=True)
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """:func:`std` and :func:`mean`.

    >>> tn.std_mean(tn.tensor([1.0, 5.0, 3.0]))
    (tensor(2.), tensor(3.))
    """
    return _with_mean(std, input, dim, unbiased, keepdim, correction)


def _with_mean(
    spread: Callable[..., Tensor],
    x: Tensor,
    dim: Dims,
    unbiased: bool,
    keepdim: bool,
    correction: float | None,
) -> tuple[Tensor, Tensor]:
    wide = x.float() if x.array.dtype == float16 else x
    first = spread(wide, dim, unbiased, keepdim, correction=correction)
    return first.to(x.dtype), wide.mean(None if isinstance(dim, bool) else dim, keepdim).to(x.dtype)


# Roots with a gradient of 0, not infinity, at 0.
_square_root = fused(lambda x: where(x == 0, 0, where(x == 0, 1, x).sqrt()))
_root = fused(lambda x, degree: where(x == 0, 0, where(x == 0, 1, x) ** (1 / degree)))
_size = fused(lambda x: x.abs())
_square = fused(lambda x: x * x)
_power = fused(lambda x, degree: x.abs() ** degree)


@fused
def _steep_power(x: Tensor, degree: Tensor) -> Tensor:
    """Below degree 1 the slope at 0 is infinite, and is taken as 0."""
    return where(x == 0, where(degree < 0, math.inf, 0), _power(where(x == 0, 1, x), degree))


@op(tn=True, method=True)
def norm(
    input: Tensor,
    p: float | str = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """``sum(|input| ** p) ** (1 / p)``; by default the Euclidean length.

    ``p="nuc"`` is the sum of the singular values, over two axes.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.norm(tn.tensor([3.0, -4.0])), tn.norm(x, 1)
    (tensor(5.), tensor(3.))
    """
    if dtype is not None:
        input = input.to(dtype=dtype)
    check_floats("norm", input.array)
    if p == "nuc":
        return _nuclear_norm(input, *reduced_axes(input, dim), keepdim)
    degree = 2 if p in ("fro", None) else p
    if isinstance(degree, str):
        raise ValueError(f"p must be a number, 'fro' or 'nuc', but got {p!r}")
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
    power = _power if degree > 1 else _steep_power
    powers = power.reduce("sum", axes, x, degree, keepdim=keepdim, dtype=float64)
    return _root(powers, degree, dtype=x.dtype)


def _nuclear_norm(x: Tensor, axes: Shape, kept: Shape, keepdim: bool) -> Tensor:
    if len(axes) != 2:
        raise ValueError(f"the nuclear norm is over two axes, but got {axes} of shape {x.shape}")
    total = totalled_as(None, lambda x: svdvals(x.movedim(axes, (-2, -1))).sum(-1), x)
    return total.reshape(kept) if keepdim else total


@op(tn=True, method=True, widen=True)
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The :func:`norm` of ``input - other``.

    >>> tn.dist(tn.tensor([4.0, 6.0]), tn.tensor([1.0, 2.0]))
    tensor(5.)
    """
    return norm(input - other, p)


@op(tn=True, method=True, inplace=True, widen=True)
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """`input`, with each slice along `dim` scaled down if its `p`-norm is above `maxnorm`.

    >>> tn.renorm(tn.tensor([[3.0, 4.0], [0.5, 0.0]]), 2, 0, 1)
    tensor([[0.6, 0.8],
            [0.5, 0. ]])
    """
    if input.array.ndim < 2:
        raise ValueError(f"input must have at least two axes, but has shape {input.shape}")
    if not (p > 0 and maxnorm >= 0):
        raise ValueError(f"p must be above 0 and maxnorm not below, but they are {p} and {maxnorm}")
    kept = checked_axis(dim, input.ndim)
    norms = norm(input, p, [axis for axis in range(input.ndim) if axis != kept], keepdim=True)
    return input * where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)


@op(F=True, widen=True)
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """`input` over its :func:`norm` along `dim`, or over `eps` if that is larger.

    >>> F.normalize(tn.tensor([[3.0, 4.0]]))
    tensor([[0.6, 0.8]])
    """
    return input / norm(input, p, dim, keepdim=True).clamp(min=eps)
