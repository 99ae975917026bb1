"""Finding values among others, and counting them. These have no gradient."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.dtypes import bool_, int32, int64, result_type
from tinynet.core.layout import expanded
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.creation import linspace
from tinynet.ops.importing import as_tensor
from tinynet.ops.indexing import gathered, take
from tinynet.ops.pointwise import Operand, pair
from tinynet.ops.sorting import sorted_positions


def _comparable(a: Operand, b: Operand) -> list[Tensor]:
    """Two operands as Tensors of one type."""
    operands = pair(a, b)
    dtype = result_type(*values_of(operands))
    if dtype.kind != "f":
        dtype = int64  # in which any number fits
    device = next(x.device for x in operands if isinstance(x, Tensor))
    return [
        x.detach().to(dtype) if isinstance(x, Tensor) else as_tensor(x, dtype, device)
        for x in operands
    ]


@op(tn=True)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each of `input` would go along the last axis of `sorted_sequence`, to keep its order.

    That is before any equal elements, or after them if `right` or ``side="right"``. A sequence with
    several axes has a row for each row of `input`. One that is unsorted needs its :func:`argsort`
    as `sorter`.

    >>> tn.searchsorted(tn.tensor([1, 3, 5]), tn.tensor([3, 4, 9]))
    tensor([1, 2, 3])
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise ValueError(
            f"side must be 'left' or 'right', and agree with {right=}, but is {side!r}"
        )
    ordered, values = _comparable(sorted_sequence, input)
    if sorter is not None:
        check_shape("searchsorted", "sorter", sorter.array, ordered.array.shape)
        ordered = ordered.gather(-1, sorter)
    places = wrap(dispatch.search(ordered.array, values.array, right or side == "right"))
    return places.to(int32) if out_int32 else places


@op(tn=True)
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """How many of the rising `boundaries` are below each element, or with `right`, not above it.

    >>> tn.bucketize(tn.tensor([0.2, 1.0, 7.0]), tn.tensor([1.0, 5.0]))
    tensor([0, 0, 2])
    """
    if boundaries.array.ndim != 1:
        raise ValueError(f"boundaries must have one axis, but has shape {boundaries.shape}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op(tn=True)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Which `elements` are among `test_elements`, or with `invert`, are not.

    `assume_unique` has no effect.

    >>> tn.isin(tn.tensor([1, 2, 3]), tn.tensor([3, 1]))
    tensor([ True, False,  True])
    """
    values, known = _comparable(elements, test_elements)
    if not known.numel():
        return wrap(dispatch.full(values.shape, bool(invert), bool_, values.device))
    known = known.reshape(-1).sort().values
    places = dispatch.search(known.array[:-1], values.array)
    nearest = gathered(known, (places,), places.shape)
    return nearest != values if invert else nearest == values


@op(tn=True, method=True)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or the distinct slices along `dim`. They are always `sorted`.

    `return_inverse` adds the place of each original among them, and `return_counts` how often each
    occurs. No two NaNs are equal.

    >>> tn.unique(tn.tensor([5, 1, 5, 2]), return_inverse=True, return_counts=True)
    (tensor([1, 2, 5]), tensor([2, 0, 2, 1]), tensor([1, 1, 2]))
    """
    rows = _rows(input, dim)
    order = None
    for column in reversed(range(rows.shape[1])):  # a stable sort, from the least important key
        keys = rows[:, column]
        order = (
            sorted_positions(keys, 0) if order is None else order[sorted_positions(keys[order], 0)]
        )
    return _runs(input, dim, rows, order, return_inverse, return_counts)


@op(tn=True, method=True)
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like :func:`unique`, but it sorts nothing, and merges only equal neighbours.

    >>> tn.unique_consecutive(tn.tensor([5, 5, 1, 5]), return_counts=True)
    (tensor([5, 1, 5]), tensor([2, 1, 1]))
    """
    return _runs(input, dim, _rows(input, dim), None, return_inverse, return_counts)


def _rows(x: Tensor, dim: int | None) -> Tensor:
    """A matrix, with a row for each thing that is compared."""
    if dim is None:
        return x.detach().reshape(x.array.size, 1)
    slices = x.detach().movedim(checked_axis(dim, x.array.ndim), 0)
    return slices.reshape(len(slices), math.prod(slices.shape[1:]))


def _runs(
    x: Tensor, dim: int | None, rows: Tensor, order: Tensor | None, inverse: bool, counts: bool
) -> Any:
    """The first of each run of equal rows, when they are taken in `order`."""
    ordered = rows if order is None else take(rows, {0: order.array}, keep_layout=False)
    length, later, earlier = len(rows), ordered.array[1:], ordered.array[:-1]
    is_start = wrap(dispatch.full((length,), True, bool_, x.device))
    if dim is None:
        dispatch.map("ne", later[:, 0], earlier[:, 0], out=is_start.array[1:])
    else:
        dispatch.copy(
            dispatch.reduce("any", [1], later, earlier, formula="ne"), out=is_start.array[1:]
        )
    starts = wrap(dispatch.nonzero(is_start.array)[0])
    if dim is None:
        results = [gathered(ordered[:, 0], (starts.array,), starts.shape)]
    else:
        results = [x.detach().index_select(dim, starts if order is None else order[starts])]
    if inverse:
        numbers = is_start.cumsum(0) - 1
        numbers = numbers if order is None else numbers.scatter(0, order, numbers)
        results.append(numbers.reshape(x.shape) if dim is None else numbers)
    if counts:
        results.append(starts.diff(append=wrap(dispatch.full((1,), length, int64, x.device))))
    return tuple(results) if inverse or counts else results[0]


def _tally(bins: Tensor, size: int, weights: Tensor | None) -> Tensor:
    """The count or the float64 weight in each of `size` bins, given each element's int64 bin."""
    terms = wrap(dispatch.full((), 1, int64, bins.device)) if weights is None else weights.double()
    totals = dispatch.full((size,), 0, terms.dtype, bins.device)
    dispatch.scatter(totals, (bins.array,), expanded(terms.array, bins.array.shape), add=True)
    return wrap(totals)


@op(tn=True, method=True)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in `input`, or the sum of its `weights`.

    >>> tn.bincount(tn.tensor([3, 0, 3]), minlength=5)
    tensor([1, 0, 0, 2, 0])
    """
    if input.array.dtype.kind not in "iu":
        raise TypeError(f"input must hold integers, but is {input.dtype}")
    if input.ndim != 1:
        raise ValueError(f"input must have one axis, but has shape {input.shape}")
    low, high = map(int, input.aminmax()) if input.numel() else (0, -1)
    if low < 0 or minlength < 0:
        raise ValueError(
            f"neither input nor minlength can be negative, but got {min(low, minlength)}"
        )
    if weights is not None:
        check_shape("bincount", "weights", weights.array, input.array.shape)
    totals = _tally(input.long(), max(high + 1, minlength), weights)
    return (
        totals.to(weights.dtype) if weights is not None and weights.is_floating_point() else totals
    )


def _checked_range(x: Tensor, bins: int, span: Sequence[float] | None) -> tuple[float, float]:
    """`span`, or else that of x, made wider if it is one point."""
    if operator.index(bins) < 1:
        raise ValueError(f"bins must be at least 1, but got {bins}")
    low, high = map(float, span or (x.aminmax() if x.numel() else (0, 1)))
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"the range must be finite and rising, but is from {low} to {high}")
    return low, high


@op(tn=True, method=True)
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """How many elements lie in each of `bins` equal parts of the range from `min` to `max`.

    If those two are equal, the range is that of `input`. The counts have its type.

    >>> tn.histc(tn.tensor([0.1, 0.2, 0.9, 7.0]), 2, 0, 1)
    tensor([2., 1.])
    """
    low, high = _checked_range(input, bins, None if min == max else (min, max))
    if low == high:
        low, high = low - 1, high + 1
    # What is out of range goes to one more bin.
    formula = "where(logical_and(a >= b, a <= c), minimum(floor((a - b) * d / e), d - 1), d)"
    places = dispatch.map(formula, input.array, low, high, int(bins), high - low, dtype=int64)
    return _tally(wrap(places), bins + 1, None)[:-1].to(input.dtype)


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


@op(tn=True, method=True)
def histogram(
    input: Tensor,
    bins: Tensor | int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    """``(hist, bin_edges)``: the count or `weight` of the elements in each bin, and the edges.

    `bins` is the rising edges, or a number of equal parts of `range`, by default that of `input`.
    With `density` the histogram's area is 1.

    >>> tuple(tn.histogram(tn.tensor([0.0, 1.0, 4.0]), 2))
    (tensor([2., 1.]), tensor([0., 2., 4.]))
    """
    check_floats("histogram", input.array)
    if isinstance(bins, Tensor):
        if bins.ndim != 1 or len(bins) < 2 or range is not None:
            raise ValueError(f"edges are a row of two or more, with no range, but got {bins.shape}")
        edges = bins.detach().to(input.dtype, copy=True)
    else:
        low, high = _checked_range(input, bins, range)
        margin = 0.5 if low == high else 0
        edges = linspace(
            low - margin, high + margin, bins + 1, dtype=input.dtype, device=input.device
        )
    if weight is not None:
        check_shape("histogram", "weight", weight.array, input.array.shape)
    # The last bin holds its right edge too. One more on each side takes what is out of range.
    places = searchsorted(edges, input, right=True) - (input == edges[-1]).long()
    totals = _tally(places, len(edges) + 1, weight)[1:-1].double()
    if density:
        totals = totals / totals.sum() / edges.double().diff()
    return Histogram(totals.to(input.dtype), edges)
