"""Running totals and extremes, and products, whose gradients are running products."""

import math
from collections.abc import Callable
from functools import partial

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import checked_axis
from tinynet.core.dtypes import DType, float64, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.pointwise import floats, where
from tinynet.ops.reductions import Selection, reduced_axes, totalled_as


def _along(scan: Callable[[Tensor, int], Tensor], x: Tensor, dim: int) -> Tensor:
    """``scan(x, axis)``, where a 0-d tensor counts as a line of one."""
    axis = checked_axis(dim, x.array.ndim or 1)
    return scan(x, axis) if x.array.ndim else scan(x.reshape(1), axis).reshape(())


@op(tn=True, method=True, inplace=True)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running total along `dim`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.cumsum(x, 0)
    tensor([-1., -1.,  1.])
    """
    return totalled_as(dtype, partial(_along, _running_sum, dim=dim), input)


def _running_sum(x: Tensor, axis: int, reverse: bool = False) -> Tensor:
    totals = dispatch.scan("sum", x.array, axis, reverse)
    return record(
        "cumsum", totals, (x,), lambda grad: _running_sum(grad, axis, not reverse), saved=()
    )


def _previous(x: Tensor, axis: int, reverse: bool, first: float) -> Tensor:
    """For each element, the one that a scan meets before it, or else `first`."""
    before = (slice(None),) * axis
    start, rest, earlier = slice(1), slice(1, None), slice(-1)
    if reverse:
        start, rest, earlier = slice(-1, None), earlier, rest
    y = dispatch.empty(x.array.shape, x.dtype, x.device)
    dispatch.map("copy", first, out=y[(*before, start)])
    dispatch.copy(x.array[(*before, earlier)], out=y[(*before, rest)])
    return record("previous", y, (x,), lambda grad: _previous(grad, axis, not reverse, 0), saved=())


def _recurrence(terms: Tensor, factors: Tensor, axis: int, reverse: bool = False) -> Tensor:
    """``y[i] = factors[i] * y[i - 1] + terms[i]``. Its gradient is one that runs the other way."""

    def gradients(grad: Tensor, needed: list[bool], y: Tensor) -> list[Tensor | None]:
        total = _carried_back(grad, factors, axis, reverse)
        return [total, total * _previous(y, axis, reverse, 0) if needed[1] else None]

    y = dispatch.scan("sum", terms.array, axis, reverse, factors.array)
    return record("recurrence", y, (terms, factors), joint=gradients, save_output=True)


def _carried_back(grad: Tensor, factors: Tensor, axis: int, reverse: bool) -> Tensor:
    return _recurrence(grad, _previous(factors, axis, not reverse, 0), axis, not reverse)


@op(tn=True, method=True, inplace=True)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running product along `dim`. Its gradient divides by nothing, so zeros do no harm.

    >>> tn.cumprod(tn.tensor([2, 3, 4]), 0)
    tensor([ 2,  6, 24])
    """
    return totalled_as(dtype, partial(_along, _running_product, dim=dim), input)


def _running_product(x: Tensor, axis: int, reverse: bool = False) -> Tensor:
    def gradient(grad: Tensor, y: Tensor) -> Tensor:
        return _previous(y, axis, reverse, 1) * _carried_back(grad, x, axis, reverse)

    products = dispatch.scan("prod", x.array, axis, reverse)
    return record("cumprod", products, (x,), gradient, saved=(x,), save_output=True)


@op(tn=True, method=True)
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The product along `dim`, or of all the elements. With `keepdim` the axis stays, at size 1.

    >>> tn.prod(tn.tensor([[1, 5, 3], [4, 2, 6]]), 1)
    tensor([15, 48])
    """
    axis = None if dim is None else checked_axis(dim, input.array.ndim or 1)
    return totalled_as(dtype, partial(_product, axis=axis, keepdim=keepdim), input)


def _product(x: Tensor, axis: int | None, keepdim: bool) -> Tensor:
    axes, kept = reduced_axes(x, axis)

    def first_order(grad: Tensor) -> Tensor:
        zeros = dispatch.reduce(
            "sum", axes, x.array, formula="a == 0", keepdims=True, dtype=x.dtype
        )
        rest = dispatch.reduce("prod", axes, x.array, formula="where(a, a, 1)", keepdims=True)
        scale = dispatch.map("a * b", rest, grad.reshape(kept).array)
        formula = "where(a, where(b, 0, c / a), where(b == 1, c, 0))"
        return wrap(dispatch.map(formula, x.array, zeros, scale))

    def higher_order(grad: Tensor, needed: object) -> list[Tensor]:
        line, along = (x, axes[0]) if len(axes) == 1 else (x.reshape(-1), 0)
        before, after = (
            _previous(_running_product(line, along, reverse), along, reverse, 1)
            for reverse in (False, True)
        )
        return [(before * after).reshape(x.shape) * grad.reshape(kept)]

    product = dispatch.reduce("prod", axes, x.array, keepdims=keepdim)
    return record("prod", product, (x,), first_order, higher_order=higher_order, saved=(x,))


def last_true(mask: Tensor, axis: int) -> Tensor:
    """For each element, the index along `axis` of the last true one so far, or else 0."""
    length = mask.shape[axis]
    places = dispatch.arange(length, mask.device).reshape(length, *[1] * (mask.ndim - axis - 1))
    return wrap(dispatch.scan("max", dispatch.map("mul", places, mask.array), axis))


def _running_extreme(kind: str, x: Tensor, dim: int) -> Selection:
    axis, shape = checked_axis(dim, x.array.ndim or 1), x.array.shape
    if not shape:
        return Selection(x.clone(), wrap(dispatch.full((), 0, int64, x.device)))
    best = dispatch.scan(kind, x.array, axis)
    is_best = wrap(dispatch.map("logical_or(a == b, a != a)", x.array, best))

    def gradient(grad: Tensor) -> Tensor:  # each extreme gets the sum over the run that it starts
        goes_on = _previous(~is_best, axis, True, False).to(grad.dtype)
        return where(is_best, _recurrence(grad, goes_on, axis, reverse=True), 0)

    values = record(f"cum{kind}", best, (x,), gradient, saved=())
    return Selection(values.to(x.dtype), last_true(is_best, axis))


@op(tn=True, method=True)
def cummax(input: Tensor, dim: int) -> Selection:
    """The largest value so far along `dim`, and where it was last seen.

    >>> tuple(tn.cummax(tn.tensor([1, 3, 2, 3]), 0))
    (tensor([1, 3, 3, 3]), tensor([0, 1, 1, 3]))
    """
    return _running_extreme("max", input, dim)


@op(tn=True, method=True)
def cummin(input: Tensor, dim: int) -> Selection:
    """The smallest value so far along `dim`, and where it was last seen.

    >>> tuple(tn.cummin(tn.tensor([3, 1, 2, 0]), 0))
    (tensor([3, 1, 1, 0]), tensor([0, 1, 1, 3]))
    """
    return _running_extreme("min", input, dim)


@op(tn=True, method=True)
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """``log(cumsum(exp(input), dim))``, without overflow or underflow.

    >>> tn.logcumsumexp(tn.tensor([-1000.0, 1000.0, 1000.0]), 0)
    tensor([-1000.    ,  1000.    ,  1000.6932])
    """
    return _along(_running_log_of_sum, floats(input), dim)


@fused
def _share_of_peak(x: Tensor, peak: Tensor) -> Tensor:
    """``exp(x - peak)``, but 1 for equal infinities."""
    return where((x == peak).logical_and(peak.abs() == math.inf), 0, x - peak).exp()


_log_plus = fused(lambda total, peak: total.log() + peak)


def _running_log_of_sum(x: Tensor, axis: int) -> Tensor:
    """The sum is kept relative to the largest term so far, and shrinks when that rises."""
    peaks = wrap(dispatch.scan("max", x.array, axis))
    shrinking = _share_of_peak(_previous(peaks, axis, False, -math.inf), peaks, dtype=float64)
    totals = _recurrence(_share_of_peak(x, peaks, dtype=float64), shrinking, axis)
    return _log_plus(totals, peaks).to(x.dtype)
