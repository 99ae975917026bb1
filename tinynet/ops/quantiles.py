"""Statistics that come from sorting. Equal values keep their order, which decides the indices."""

import math
from typing import Any

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats, checked_axis
from tinynet.core.dtypes import float64, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.importing import as_tensor
from tinynet.ops.pointwise import where
from tinynet.ops.reductions import Selection, selected
from tinynet.ops.scans import last_true
from tinynet.ops.sorting import line_length, sorted_positions

_EXACT_IN_FLOAT32 = 2**24


def _checked_length(x: Tensor, dim: int) -> int:
    length = line_length(x, dim)
    if not length:
        raise ValueError(f"cannot choose along an empty axis, but the shape is {x.shape}")
    return length


def _at_rank(x: Tensor, dim: int, order: Tensor, rank: Tensor, keepdim: bool) -> Selection:
    return selected(x, dim, selected(order, dim, rank, keepdim=True).values, keepdim)


def _count_numbers(x: Tensor, dim: int) -> Tensor:
    """How many elements of each line are not NaN. They sort before those that are."""
    axes = [dim] if x.ndim else []
    return wrap(dispatch.reduce("sum", axes, x.array, formula="a == a", keepdims=True))


@op(tn=True, method=True)
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Selection:
    """The `k`-th smallest value along `dim`, counting from 1, and its index.

    >>> tuple(tn.kthvalue(tn.tensor([7, 1, 5, 3]), 2))
    (tensor(3), tensor(3))
    """
    length = line_length(input, dim)
    if not 1 <= k <= length:
        raise ValueError(f"k must be from 1 to {length}, but got {k}")
    order = sorted_positions(input, dim, count=k)
    return selected(input, dim, order.narrow(dim, k - 1, 1) if input.ndim else order, keepdim)


@op(tn=True, method=True)
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle value, or the lower of two; along `dim`, ``(values, indices)``. It keeps a NaN.

    >>> tn.median(tn.tensor([7, 1, 5, 3])), tn.median(tn.tensor([[7, 1, 5]]), 1).indices
    (tensor(3), tensor([2]))
    """
    return _median(input, dim, keepdim, skips_nan=False)


@op(tn=True, method=True)
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The :func:`median` of the elements that are not NaN.

    >>> tn.nanmedian(tn.tensor([7.0, tn.nan, 5.0, 3.0]))
    tensor(5.)
    """
    return _median(input, dim, keepdim, skips_nan=True)


_is_same = fused(lambda a, b: (a == b).logical_or((a != a).logical_and(b != b)))
_share_of_ties = fused(lambda x, chosen, share: where(_is_same(x, chosen), share, 0))


def _median(x: Tensor, dim: int | None, keepdim: bool, skips_nan: bool) -> Any:
    if dim is not None:
        length, count = _checked_length(x, dim), _count_numbers(x, dim)
        rank = (count - 1).clamp(min=0) // 2
        if not skips_nan:
            rank = where(count < length, count, rank)
        return _at_rank(x, dim, sorted_positions(x, dim), rank, keepdim)
    if not x.array.size and x.is_floating_point():
        return x.sum() + math.nan

    def gradient(grad: Tensor, y: Tensor) -> Tensor:  # ties split it evenly, as in amax
        ties = _is_same.reduce("sum", tuple(range(x.ndim)), x.detach(), y.detach())
        return _share_of_ties(x, y, grad.double() / ties, dtype=x.dtype)

    middle = _median(x.detach().reshape(-1), 0, False, skips_nan).values
    return record("median", middle.array, (x,), gradient, saved=(x,), save_output=True)


@op(tn=True, method=True)
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Selection:
    """The commonest value along `dim`, or the smallest of several, and where it is last found.

    >>> tuple(tn.mode(tn.tensor([7, 1, 7, 3])))
    (tensor(7), tensor(2))
    """
    length, order = _checked_length(input, dim), sorted_positions(input, dim)
    if length == 1:
        return selected(input, dim, order, keepdim)
    values = selected(input.detach(), dim, order, keepdim=True).values
    axis = dim % input.ndim
    places = dispatch.arange(length, input.device).reshape(length, *[1] * (input.ndim - axis - 1))
    run_so_far = wrap(places) - last_true(values != values.roll(1, axis), axis)
    return _at_rank(input, dim, order, run_so_far.argmax(dim, keepdim=True), keepdim)


@op(tn=True, method=True, widen=True)
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which a share `q` of the elements lie, along `dim` or overall.

    A 1-d `q` adds a first axis. Between two elements, `interpolation` is "linear", "lower",
    "higher", "midpoint" or "nearest". A NaN in a line makes its quantiles NaN.

    >>> tn.quantile(tn.tensor([0.0, 10.0, 20.0]), tn.tensor([0.25, 1.0]))
    tensor([ 5., 20.])
    """
    return _quantile(input, q, dim, keepdim, interpolation, skips_nan=False)


@op(tn=True, method=True, widen=True)
def nanquantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The :func:`quantile` of the elements that are not NaN.

    >>> tn.nanquantile(tn.tensor([0.0, tn.nan, 20.0]), 0.25)
    tensor(5.)
    """
    return _quantile(input, q, dim, keepdim, interpolation, skips_nan=True)


_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}
_INTERPOLATIONS = ("linear", "midpoint", *_ROUNDINGS)


def _quantile(
    x: Tensor,
    q: Tensor | float,
    dim: int | None,
    keepdim: bool,
    interpolation: str,
    skips_nan: bool,
) -> Tensor:
    check_floats("quantile", x.array)
    if interpolation not in _INTERPOLATIONS:
        raise ValueError(
            f"interpolation must be one of {_INTERPOLATIONS}, but got {interpolation!r}"
        )
    if dim is None:
        lines = x.reshape([1] * (x.ndim * keepdim) + [x.numel()])
    else:
        axis = checked_axis(dim, x.ndim or 1)
        lines = x.unsqueeze(-1).transpose(axis, -1)
        lines = lines if keepdim or not x.ndim else lines.squeeze(axis)
    length = _checked_length(lines, -1)
    shares = as_tensor(q, x.dtype if length <= _EXACT_IN_FLOAT32 else float64, x.device)
    if shares.ndim > 1:
        raise ValueError(f"q must be one number or a row of them, but has shape {shares.shape}")
    dispatch.check_range("q", shares.nan_to_num(math.inf).array, 0, 1)

    count, order = _count_numbers(lines, -1), sorted_positions(lines, -1)
    ranks = shares.reshape(-1) * (count - 1).clamp(min=0)
    if not skips_nan:
        ranks = where(count < length, length - 1, ranks)

    def rounded(how: str) -> Tensor:
        whole = wrap(dispatch.map(how, ranks.array, dtype=int64))
        return _at_rank(lines, -1, order, whole, keepdim=True).values

    if interpolation in _ROUNDINGS:
        found = rounded(_ROUNDINGS[interpolation])
    else:
        weight = ranks.frac().to(x.dtype) if interpolation == "linear" else 0.5
        found = rounded("floor").lerp(rounded("ceil"), weight)
    return found.movedim(-1, 0) if shares.ndim else found.squeeze(-1)
