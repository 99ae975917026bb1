"""Ops that reduce axes. `dim` is one axis, several, or None for all of them."""

import builtins
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import as_shape, check_floats, checked_axes, checked_axis
from tinynet.core.dtypes import Dims, DType, Shape, float16, float32
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.indexing import gathered
from tinynet.ops.pointwise import floats, maximum, minimum, where


class Selection(NamedTuple):
    """Values picked along an axis, and where they were."""

    values: Tensor
    indices: Tensor


def reduced_axes(x: Tensor, dim: Dims) -> tuple[Shape, Shape]:
    """The axes that `dim` names, and the shape of x with those axes at size 1."""
    return _reduced_axes(x.array.shape, tuple(dim) if isinstance(dim, list) else dim)


@lru_cache(maxsize=1024, typed=True)
def _reduced_axes(shape: Shape, dim: Dims) -> tuple[Shape, Shape]:
    dim = tuple(dim) if isinstance(dim, Sequence) else dim
    if dim is None or (isinstance(dim, tuple) and not dim):
        return tuple(range(len(shape))), (1,) * len(shape)
    axes = checked_axes(dim, len(shape) or 1)[: len(shape)]
    return axes, tuple(1 if i in axes else size for i, size in enumerate(shape))


def totalled_as(dtype: DType | None, total: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """``total(x)``, where `dtype` is that of the terms and the result. float16 is rounded once."""
    if dtype is None and x.array.dtype != float16:
        return total(x)
    x = x.to(dtype=dtype)
    return total(x.float() if x.dtype == float16 else x).to(x.dtype)


def _total(kind: str, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    (axes, kept), shape = reduced_axes(x, dim), x.array.shape

    def gradient(grad: Tensor) -> Tensor:
        if kind == "mean":
            grad = grad / math.prod(shape[axis] for axis in axes)
        return (grad.reshape(kept) if grad.array.ndim else grad).expand(shape)

    total = dispatch.reduce(kind, axes, x.array, keepdims=keepdim)
    return record(kind, total, (x,), gradient, saved=())


@op(tn=True, method=True)
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sum. Floats are added in float64, so a long sum is as accurate as a short one.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.sum(m, 1)
    tensor([ 9., 12.])
    """
    if dtype is None:
        return _total("sum", input, dim, keepdim)
    return _total("sum", input.to(dtype=dtype), dim, keepdim).to(dtype=dtype)


@op(method=True, variadic=True)
def sum_to_size(input: Tensor, size: Sequence[int]) -> Tensor:
    """Undo broadcasting: sum over the axes along which a tensor of `size` would have grown.

    >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
    >>> x.sum_to_size(1, 3)
    tensor([[5., 7., 9.]])
    """
    shape, size = input.array.shape, as_shape((size,))
    if shape and shape == size:
        return input
    padded = (1,) * (len(shape) - len(size)) + size
    pairs = zip(padded, shape, strict=False)
    if len(size) > len(shape) or builtins.any(a not in (1, b) for a, b in pairs):
        raise ValueError(f"shape {size} does not broadcast to {shape}")
    axes = [i for i, length in enumerate(padded) if length == 1]
    total = dispatch.reduce("sum", axes, input.array, keepdims=True).reshape(size)
    return record("sum", total, (input,), lambda grad: grad.expand(shape), saved=())


@op(tn=True, method=True)
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The average.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.mean(m, 0, keepdim=True)
    tensor([[2.5, 3.5, 4.5]])
    """
    x = input if dtype is None else input.to(dtype=dtype)
    check_floats("mean", x.array)
    return _total("mean", x, dim, keepdim)


@fused
def _is_winner(x: Tensor, best: Tensor) -> Tensor:
    return (x == best).logical_or(x != x)


@fused
def _share_of_winners(x: Tensor, best: Tensor, share: Tensor) -> Tensor:
    return where(_is_winner(x, best), share, 0)


def _extreme(kind: str, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    axes, kept = reduced_axes(x, dim)

    def gradient(grad: Tensor, y: Tensor) -> Tensor:
        best = y.reshape(kept)
        ties = _is_winner.reduce("sum", axes, x.detach(), best.detach())
        return _share_of_winners(x, best, grad.reshape(kept) / ties)

    best = dispatch.reduce(kind, axes, x.array, keepdims=keepdim)
    return record(f"a{kind}", best, (x,), gradient, saved=(x,), save_output=True)


@op(tn=True, method=True, widen=True)
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest value. Ties split the gradient evenly.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.amax(m, 0)
    tensor([4., 5., 6.])
    """
    return _extreme("max", input, dim, keepdim)


@op(tn=True, method=True, widen=True)
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest value. Ties split the gradient evenly.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.amin(m, 0)
    tensor([1., 2., 3.])
    """
    return _extreme("min", input, dim, keepdim)


class Extremes(NamedTuple):
    min: Tensor
    max: Tensor


@op(tn=True, method=True)
def aminmax(input: Tensor, *, dim: Dims = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """:func:`amin` and :func:`amax`, as ``(min, max)``.

    >>> tuple(tn.aminmax(tn.tensor([3, 1, 5])))
    (tensor(1), tensor(5))
    """
    return Extremes(amin(input, dim, keepdim), amax(input, dim, keepdim))


def _position(kind: str, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axes, _ = reduced_axes(x, None if dim is None else checked_axis(dim, x.array.ndim or 1))
    return wrap(dispatch.reduce(kind, axes, x.array, keepdims=keepdim))


@op(tn=True, method=True)
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first largest value; without `dim`, in the flattened tensor.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.argmax(m, 1)
    tensor([1, 2])
    """
    return _position("argmax", input, dim, keepdim)


@op(tn=True, method=True)
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first smallest value; without `dim`, in the flattened tensor.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.argmin(m, 1)
    tensor([0, 1])
    """
    return _position("argmin", input, dim, keepdim)


def selected(x: Tensor, dim: int, indices: Tensor, keepdim: bool) -> Selection:
    """The values at `indices`, which are known to be good. The caller gets a copy of those."""
    ndim, chosen = x.array.ndim, indices.array
    if not ndim:
        return Selection(x.clone(), indices)
    index: list[Any] = list(range(ndim))
    axis = index[dim]
    if not keepdim:
        chosen = chosen.squeeze(axis)
        index[axis + 1 :] = index[axis:-1]
    index[axis] = chosen
    values = gathered(x, tuple(index), chosen.shape)
    return Selection(values, wrap(dispatch.copy(chosen, tuple(range(chosen.ndim)))))


@op(tn=True, method=True)
def max(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest value; along `dim`, ``(values, indices)``; with a Tensor, :func:`maximum`.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.max(m), tn.max(m, 1).indices
    (tensor(6.), tensor([1, 2]))
    """
    if isinstance(dim, Tensor):
        return maximum(input, dim)
    if dim is None:
        return amax(input, None, keepdim)
    return selected(input, dim, argmax(input, dim, keepdim=True), keepdim)


@op(tn=True, method=True)
def min(input: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest value; along `dim`, ``(values, indices)``; with a Tensor, :func:`minimum`.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.min(m), tn.min(m, 1).values
    (tensor(1.), tensor([1., 2.]))
    """
    if isinstance(dim, Tensor):
        return minimum(input, dim)
    if dim is None:
        return amin(input, None, keepdim)
    return selected(input, dim, argmin(input, dim, keepdim=True), keepdim)


@fused
def _log_of_sum(total: Tensor, peak: Tensor) -> Tensor:
    """A sum of 0 gives -inf with a gradient of 0, where the plain logarithm's would be NaN."""
    is_zero = total == 0
    return where(is_zero, -math.inf, where(is_zero, 1, total).log() + peak)


@op(tn=True, method=True)
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """``log(sum(exp(input)))``, without overflow.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> tn.logsumexp(tn.tensor([1000.0, 1000.0]), 0)
    tensor(1000.6932)
    """
    x = floats(input)
    axes, _ = reduced_axes(x, dim)
    peak = dispatch.reduce("max" if x.numel() else "sum", axes, x.array, keepdims=True)
    peak = dispatch.map("where(a * 0 == 0, a, 0)", peak)
    powers = dispatch.map("exp(a - b)", x.array, peak, dtype=builtins.max(x.dtype, float32))
    terms = record("exp", powers, (x,), lambda grad, y: y * grad, save_output=True)
    result = _log_of_sum(sum(terms, dim, keepdim=True), wrap(peak), dtype=x.dtype)
    return result if keepdim else result.squeeze(axes)


def _test(kind: str, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    axes, formula = reduced_axes(x, dim)[0], "copy" if x.dtype.kind == "b" else "a != 0"
    return wrap(dispatch.reduce(kind, axes, x.array, formula=formula, keepdims=keepdim))


@op(tn=True, method=True)
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.any(m > 5, 1)
    tensor([False,  True])
    """
    return _test("any", input, dim, keepdim)


@op(tn=True, method=True)
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true.

    `dim` is one axis, several, or None for all of them. With `keepdim` they stay, at size 1.

    >>> m = tn.tensor([[1.0, 5.0, 3.0], [4.0, 2.0, 6.0]])
    >>> tn.all(m > 1, 1)
    tensor([False,  True])
    """
    return _test("all", input, dim, keepdim)


@op(tn=True, method=True)
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not 0, along one axis, several or all.

    >>> tn.count_nonzero(tn.tensor([[0, 5, 3], [0, 0, 6]]), 1)
    tensor([2, 1])
    """
    return wrap(dispatch.reduce("sum", reduced_axes(input, dim)[0], input.array, formula="a != 0"))


@fused
def _zero_for_nan(x: Tensor) -> Tensor:
    return where(x != x, 0, x)


@op(tn=True, method=True)
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The :func:`sum` of the elements that are not NaN.

    >>> tn.nansum(tn.tensor([1.0, tn.nan, 3.0]))
    tensor(4.)
    """
    if dtype is not None and dtype != input.dtype:  # no integer holds a NaN
        return sum(input.masked_fill(input.isnan(), 0), dim, keepdim, dtype=dtype)
    return _zero_for_nan.reduce(
        "sum", reduced_axes(input, dim)[0], input, keepdim=keepdim, dtype=dtype
    )


@op(tn=True, method=True)
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The :func:`mean` of the elements that are not NaN.

    >>> tn.nanmean(tn.tensor([1.0, tn.nan, 3.0]))
    tensor(2.)
    """
    x, (axes, _) = input.to(dtype=dtype), reduced_axes(input, dim)
    check_floats("nanmean", x.array)
    count = dispatch.reduce("sum", axes, x.array, formula="a == a", keepdims=keepdim)
    return totalled_as(None, lambda x: nansum(x, dim, keepdim) / wrap(count), x)
