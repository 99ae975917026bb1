"""Ops that reduce axes. `dim` is one axis, several, or None for all of them."""

import builtins
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet.autograd.recording import op, record
from tinynet.core.checks import check_floats, checked_axes, checked_axis
from tinynet.core.dtypes import Dims, DType, Shape, float32, float64, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.creation import as_shape
from tinynet.ops.indexing import gather
from tinynet.ops.pointwise import floats, maximum, minimum, where


class Selection(NamedTuple):
    """Values picked along an axis, and where they were."""

    values: Tensor
    indices: Tensor


def _reduced(x: Tensor, dim: Dims) -> tuple[Shape, Shape]:
    """The axes that `dim` names, and the shape of x with those axes at size 1."""
    shape = x.array.shape
    if dim is None or (isinstance(dim, Sequence) and not dim):
        return tuple(range(len(shape))), (1,) * len(shape)
    axes = checked_axes(dim, len(shape) or 1)[: len(shape)]
    return axes, tuple(1 if i in axes else size for i, size in enumerate(shape))


@op
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum. Floats are added in float64, so a long sum is as accurate as a short one."""
    (axes, kept), shape = _reduced(input, dim), input.shape
    x = input.to(dtype=dtype)
    total = dispatch.sum(x.array, axes)
    total = total.reshape(kept) if keepdim else total
    return record("sum", total, (x,), lambda grad: grad.reshape(kept).expand(shape)).to(dtype=dtype)


@op
def sum_to_size(input: Tensor, size: Sequence[int]) -> Tensor:
    """Undo broadcasting: sum over the axes along which a tensor of `size` would have grown."""
    shape, size = input.array.shape, as_shape((size,))
    if shape == size:
        return input
    padded = (1,) * (len(shape) - len(size)) + size
    pairs = zip(padded, shape, strict=False)
    if len(size) > len(shape) or builtins.any(a not in (1, b) for a, b in pairs):
        raise ValueError(f"shape {size} does not broadcast to {shape}")
    axes = [i for i, length in enumerate(padded) if length == 1]
    return sum(input, axes).reshape(size)


@op
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The average."""
    axes, _ = _reduced(input, dim)
    x = input.to(dtype=dtype)
    check_floats("mean", x.array)
    count = math.prod(x.shape[axis] for axis in axes)
    wide = x.to(builtins.max(x.dtype, float32))  # a float16 sum could overflow
    return (sum(wide, dim, keepdim) / count).to(x.dtype)


@op
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance: squared deviations over n - `correction`, which is 1 if `unbiased`, else 0."""
    check_floats("var", input.array)
    if isinstance(dim, bool):  # var(False), as PyTorch allows
        return var(input, None, dim, keepdim)
    count = math.prod(input.shape[axis] for axis in _reduced(input, dim)[0])
    wide = input.to(float64)
    deviations = wide - mean(wide, dim, keepdim=True)
    freedom = builtins.max(count - (unbiased if correction is None else correction), 0)
    return (sum(deviations * deviations, dim, keepdim) / freedom).to(input.dtype)


@op
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of :func:`var`."""
    return _root(var(input, dim, unbiased, keepdim, correction=correction), 2)


def _root(x: Tensor, degree: float) -> Tensor:
    """With a gradient of 0, not infinity, at 0."""
    zero = x == 0
    return (x.masked_fill(zero, 1) ** (1 / degree)).masked_fill(zero, 0)


@op
def norm(input: Tensor, p: float | str = "fro", dim: Dims = None, keepdim: bool = False) -> Tensor:
    """``sum(|input| ** p) ** (1 / p)``; by default the Euclidean length."""
    check_floats("norm", input.array)
    degree = 2 if p in ("fro", None) else p
    if isinstance(degree, str):
        raise ValueError(f"p must be a number or 'fro', but got {p!r}")
    if math.isinf(degree):
        return (amax if degree > 0 else amin)(input.abs(), dim, keepdim)
    if degree == 0:
        return sum(input != 0, dim, keepdim).to(input.dtype)
    wide = input.to(float64)  # the powers could overflow
    powers = wide * wide if degree == 2 else wide.abs() ** degree
    return _root(sum(powers, dim, keepdim), degree).to(input.dtype)


@op
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """`input` over its :func:`norm` along `dim`, or over `eps` if that is larger."""
    return input / norm(input, p, dim, keepdim=True).clamp(min=eps)


def _check_filled(x: Tensor, axes: Shape) -> None:
    if builtins.any(x.shape[axis] == 0 for axis in axes):
        raise ValueError(f"cannot choose along an empty axis, but the shape is {x.shape}")


def _extreme(name: str, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    axes, kept = _reduced(x, dim)
    _check_filled(x, axes)

    def gradient(grad: Tensor, y: Tensor) -> Tensor:
        winners = (x == y.reshape(kept)) | x.isnan()
        return where(winners, grad.reshape(kept) / sum(winners, dim, keepdim=True), 0)

    best = getattr(x.xp, name)(x.array, axes, keepdims=keepdim)
    return record(name, best, (x,), gradient, save_output=True)


@op
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest value. Ties split the gradient evenly."""
    return _extreme("amax", input, dim, keepdim)


@op
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest value. Ties split the gradient evenly."""
    return _extreme("amin", input, dim, keepdim)


def _position(name: str, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axes, kept = _reduced(x, None if dim is None else checked_axis(dim, x.array.ndim or 1))
    _check_filled(x, axes)
    found = getattr(x.array, name)(dim if x.ndim else None).astype(int64, copy=False)
    return wrap(found.reshape(kept) if keepdim else found)


@op
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest value; without `dim`, in the flattened tensor."""
    return _position("argmax", input, dim, keepdim)


@op
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest value; without `dim`, in the flattened tensor."""
    return _position("argmin", input, dim, keepdim)


def _selected(x: Tensor, dim: int, indices: Tensor, keepdim: bool) -> Selection:
    if not x.ndim:
        return Selection(x.clone(), indices)
    both = gather(x, dim, indices), indices
    return Selection(*(part if keepdim else part.squeeze(dim) for part in both))


@op
def max(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest value; along `dim`, ``(values, indices)``; with a Tensor, :func:`maximum`."""
    if isinstance(dim, Tensor):
        return maximum(input, dim)
    if dim is None:
        return amax(input, None, keepdim)
    return _selected(input, dim, argmax(input, dim, keepdim=True), keepdim)


@op
def min(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest value; along `dim`, ``(values, indices)``; with a Tensor, :func:`minimum`."""
    if isinstance(dim, Tensor):
        return minimum(input, dim)
    if dim is None:
        return amin(input, None, keepdim)
    return _selected(input, dim, argmin(input, dim, keepdim=True), keepdim)


@op
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort `input` along `dim`. Equal values always keep their order."""
    x, xp = input.array, input.xp
    axis = checked_axis(dim, x.ndim)
    if not descending:
        return wrap(xp.argsort(x, axis, kind="stable"))
    from_the_end = xp.argsort(xp.flip(x, axis), axis, kind="stable")
    return wrap(x.shape[axis] - 1 - xp.flip(from_the_end, axis))


@op
def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Selection:
    """The values in order along `dim`, and the indices from :func:`argsort`."""
    return _selected(input, dim, argsort(input, dim, descending), keepdim=True)


@op
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selection:
    """The `k` largest or smallest values along `dim`, best first, and their indices."""
    axis = checked_axis(dim, input.array.ndim)
    if not 0 <= k <= input.shape[axis]:
        raise ValueError(f"k must be from 0 to {input.shape[axis]}, but got {k}")
    best = argsort(input, axis, largest)[(slice(None),) * axis + (slice(k),)]
    return _selected(input, axis, best.clone(), keepdim=True)


@op
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """``log(sum(exp(input)))``, without overflow."""
    x = floats(input)
    axes, _ = _reduced(x, dim)
    peak = amax(x.detach(), dim, keepdim=True) if x.numel() else sum(x.detach(), dim, keepdim=True)
    peak = where(peak.isfinite(), peak, 0)
    result = sum((x - peak).exp(), dim, keepdim=True).log() + peak
    return result if keepdim else result.squeeze(axes)


@op
def cumsum(input: Tensor, dim: int) -> Tensor:
    """The running total along `dim`."""
    x = input.array
    axis = checked_axis(dim, x.ndim or 1)
    is_float = x.dtype.kind == "f"
    totals = x.cumsum(axis, float64).astype(x.dtype) if is_float else x.cumsum(axis, int64)

    def gradient(grad: Tensor) -> Tensor:
        return cumsum(grad.flip(axis), axis).flip(axis)

    return record("cumsum", totals.reshape(x.shape), (input,), gradient)


@op
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true."""
    return wrap(input.array.any(_reduced(input, dim)[0], keepdims=keepdim))


@op
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return wrap(input.array.all(_reduced(input, dim)[0], keepdims=keepdim))
