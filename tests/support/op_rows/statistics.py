"""Products and running totals, order statistics, searching and counting."""

import math

import numpy as np
import op_references as ref
from op_samples import (
    EXTREME_ROWS,
    NO_ELEMENTS,
    NOT_FLOAT,
    ROWS,
    TWO_AXES,
    K,
    N,
    Sample,
    call,
    chance,
    edge,
    fixed,
    ids,
    mask,
    ours,
    positive,
    refuse,
    row,
    small,
    x,
)
from scipy import integrate

BAD_AXIS = refuse(IndexError, x(2), 1)
GAPS = np.array([[3, math.nan, 1, 2, math.nan], [5, 4, 8, 6, 7], [math.nan] * 5])
RISING = np.array([-1.0, 0, 0, 0.5, 1.5])


def near_one(*shape):
    """So that long products stay in range. Like probabilities, these are never scaled."""
    return Sample(shape, 0.98, 0.999)


def along_lines(choose):
    """An op that gives (values, indices), from `choose`, which gives one index for a list."""

    def reference(a, dim=-1, keepdim=False):
        if not a.ndim:
            return a, np.array(0)
        lines = np.moveaxis(a, dim, -1)
        found = [choose(line.tolist()) for line in lines.reshape(-1, lines.shape[-1])]
        indices = np.expand_dims(np.array(found, int).reshape(lines.shape[:-1]), dim)
        both = np.take_along_axis(a, indices, dim), indices
        return both if keepdim else tuple(part.squeeze(dim) for part in both)

    return reference


def ranked(line):
    return sorted((i for i, v in enumerate(line) if v == v), key=line.__getitem__)


def median(skips_nan):
    def choose(line):
        numbers = ranked(line)
        if len(numbers) < len(line) and not (skips_nan and numbers):
            return next(i for i, v in enumerate(line) if v != v)
        return numbers[(len(numbers) - 1) // 2]

    along = along_lines(choose)
    return lambda a, dim=None, keepdim=False: (
        along(a.ravel())[0] if dim is None else along(a, dim, keepdim)
    )


def commonest(line):
    values, counts = np.unique(line, return_counts=True)
    return np.flatnonzero(line == values[counts.argmax()])[-1]


def kthvalue(a, k, *args):
    return along_lines(lambda line: ranked(line)[k - 1])(a, *args)


def quantile(function):
    def reference(a, q, dim=None, keepdim=False, interpolation="linear"):
        return function(a, q, dim, keepdims=keepdim, method=interpolation)

    return reference


def running(extreme):
    def reference(a, dim):
        line = np.moveaxis(np.atleast_1d(a), dim, -1)
        best = extreme.accumulate(line, -1)
        seen = np.where((line == best) | (line != line), np.arange(line.shape[-1]), 0)
        return tuple(
            np.moveaxis(y, -1, dim).reshape(a.shape)
            for y in (best, np.maximum.accumulate(seen, -1))
        )

    return reference


def with_mean(function):
    spread = ref.spread(function)
    return lambda a, dim=None, unbiased=True, keepdim=False, correction=None: (
        spread(a, dim, unbiased, keepdim, correction),
        a.mean(dim, keepdims=keepdim),
    )


def renorm(a, p, dim, maxnorm):
    norms = ref.norm(a, p, tuple(i for i in range(a.ndim) if i != dim % a.ndim), True)
    return np.where(norms > maxnorm, a * maxnorm / (norms + 1e-7), a)


def searchsorted(ordered, values, out_int32=False, right=False, side=None, sorter=None):
    if sorter is not None:
        ordered = np.take_along_axis(ordered, sorter, -1)
    side = side or ("right" if right else "left")
    if ordered.ndim == 1:
        return np.searchsorted(ordered, values, side)
    return np.array([np.searchsorted(a, b, side) for a, b in zip(ordered, values, strict=True)])


def unique(a, return_inverse=False, return_counts=False, dim=None):
    return np.unique(a, False, return_inverse, return_counts, dim, equal_nan=False)


def unique_consecutive(a, return_inverse=False, return_counts=False, dim=None):
    items = a.ravel() if dim is None else np.moveaxis(a, dim, 0)
    is_start = [i == 0 or np.any(items[i] != items[i - 1]) for i in range(len(items))]
    numbers = np.cumsum(is_start, dtype=int) - 1
    firsts = np.compress(is_start, a, dim)
    inverse = numbers.reshape(a.shape) if dim is None else numbers
    return (firsts, *[inverse] * return_inverse, *[np.bincount(numbers)] * return_counts)


def histogram(a, bins=100, range=None, weight=None, density=False):
    counts, edges = np.histogram(a, bins, range, density, weight)
    return counts.astype(float), edges


def histc(a, bins=100, min=0, max=0):
    return histogram(a[a == a], bins, None if min == max else (min, max))[0]


def diff(a, n=1, dim=-1, **ends):
    return np.diff(a, n, dim, **ends)


def cov(a, correction=1, **weights):
    return np.cov(a, ddof=correction, **weights)


def integral(function):
    return lambda y, x=None, dx=1, dim=-1: function(y, x, dx, dim)


QUANTILES = [
    call(x(K), 0.25),
    call(x(2, K), np.array([0, 0.25, 1]), 1),
    call(x(K, 2), 0.5, 0, True),
    call(x(), 0.5),
]
QUANTILES += [
    call(x(2, 5), chance(2), keepdim=True),
    call(GAPS, 0.5, 1),
    refuse(ValueError, x(3), 1.5),
    refuse(ValueError, x(0), 0.5),
]
MEDIANS = [
    call(x(2, K)),
    call(x(2, K), 1),
    call(x(K, 2), 0, True),
    call(small(N, 4), 1),
    call(x(), 0),
    call(GAPS),
    ours(GAPS, 1),
    NO_ELEMENTS,
]

# fmt: off
row("prod", lambda a, dim=None, keepdim=False, dtype=None: np.prod(a, dim, dtype, keepdims=keepdim), call(near_one(2, N)), call(x(N, 3), 1), call(x(2, N), 0, True), call(x()), call(mask(N, 2), 1), ours(small(3), dtype=np.int32), edge(EXTREME_ROWS[4:], 1), BAD_AXIS)
row("cumprod", lambda a, dim: np.cumprod(a, dim).reshape(a.shape), call(near_one(2, N), 1), call(x(3, N), 0), call(x(), 0), call(small(N, 3), -1), edge(EXTREME_ROWS[4:], 1), BAD_AXIS)
row("cummax", running(np.maximum), ROWS, call(x(2, N), 1), call(small(N, 2), 0), call(x(), 0), BAD_AXIS)
row("cummin", running(np.minimum), ROWS, call(x(N, 2), 0), call(small(2, N), -1), BAD_AXIS)
row("logcumsumexp", lambda a, dim: np.logaddexp.accumulate(np.atleast_1d(a), dim).reshape(a.shape), ROWS, edge(np.array([-math.inf, -math.inf, -900, 900, math.inf, 1]), 0), call(x(2, N), 1), call(x(N, 2), 0), call(x(), 0), BAD_AXIS)
row("nansum", ref.reduction(np.nansum), ROWS, call(x(2, N), 1), TWO_AXES, call(GAPS, 0, True), call(small(N)), BAD_AXIS)
row("nanmean", ref.reduction(np.nanmean), ROWS, call(x(2, K), 1), call(x()), call(GAPS, 1, True), NOT_FLOAT)
row("count_nonzero", np.count_nonzero, call(ids(2, N)), call(mask(2, N), 1), call(GAPS, (0, 1)), BAD_AXIS)
row("aminmax", lambda a, dim=None, keepdim=False: (a.min(dim, keepdims=keepdim), a.max(dim, keepdims=keepdim)), call(x(K)), call(x(2, K), dim=1, keepdim=True), refuse(ValueError, x(0)))
row("var_mean", with_mean(np.var), call(x(2, K)), call(x(K, 2), 0, correction=0, keepdim=True), NOT_FLOAT)
row("std_mean", with_mean(np.std), call(x(2, K), 1), NOT_FLOAT)
row("dist", lambda a, b, p=2: ref.norm(a - b, p), call(x(2, 1), x(K)), call(x(K), x(K), 1), refuse(ValueError, x(2), x(3)))
row("renorm", renorm, call(x(N, 3), 2, 0, 2), call(x(2, K, 2), 1, -2, 4), refuse(ValueError, x(3), 2, 0, 1), refuse(ValueError, x(2, 2), 2, 0, -1))

row("msort", lambda a: np.sort(a, 0), call(x(N, 2)), refuse(TypeError, [1.0]))
row("kthvalue", kthvalue, call(x(2, K), 2), call(x(K, 2), 3, 0, True), ours(small(N, 4), 2), call(x(), 1), refuse(ValueError, x(3), 0))
row("median", median(False), *MEDIANS)
row("nanmedian", median(True), *MEDIANS)
row("mode", along_lines(commonest), call(small(N, 7)), ours(small(K, 2), 0, True), call(x(N, 3)), call(ids(1, 4)), call(x()), NO_ELEMENTS)
row("quantile", quantile(np.quantile), *QUANTILES, *[call(x(K, 4), 0.25, 1, interpolation=how) for how in ("lower", "higher", "midpoint", "nearest")], refuse(ValueError, x(3), 0.5, interpolation="cubic"), refuse(TypeError, small(3), 0.5))
row("nanquantile", quantile(np.nanquantile), *QUANTILES[1:2], *QUANTILES[5:])

row("searchsorted", searchsorted, call(RISING, fixed(2, N)), call(RISING, RISING, right=True), call(RISING, 0), call(np.array([[1, 2, 2], [0, 1, 3]]), small(2, N), side="right", out_int32=True), call(np.array([3, 1, 2]), fixed(N), sorter=np.array([1, 2, 0])), call(RISING, GAPS), call(RISING[:0], fixed(2)), refuse(ValueError, fixed(2, 3), fixed(3, 3)), refuse(ValueError, RISING, 0, side="left", right=True))
row("bucketize", lambda a, edges, right=False: searchsorted(edges, a, right=right), call(fixed(2, N), RISING), call(ids(2, N), RISING, right=True), refuse(ValueError, fixed(2, 2), fixed(2, 2)))
row("isin", np.isin, call(ids(9, 2, N), ids(9, 4)), call(ids(9, 4), ids(9, N), invert=True), call(small(N), 2), call(GAPS, GAPS[0]), refuse(TypeError, small(2), "text"))
row("unique", unique, call(small(2, N)), call(ids(9, 2, N), return_inverse=True, return_counts=True), call(ids(2, K, 3), return_inverse=True, return_counts=True, dim=0), call(mask(2, K), dim=-1), call(GAPS, return_counts=True), refuse(IndexError, small(2), dim=1))
row("unique_consecutive", unique_consecutive, call(ids(2, 2, N), return_inverse=True, return_counts=True), call(ids(2, 2, K), return_counts=True, dim=1), refuse(IndexError, small(2), dim=1))
row("bincount", np.bincount, call(ids(6, N)), call(ids(6, K), fixed(K), 8), call(ids(6, N, dtype=np.uint8), minlength=2), refuse(ValueError, np.array([1, -1])), refuse(TypeError, x(2)), refuse(ValueError, small(2), fixed(3)))
row("histc", histc, call(fixed(2, N), 4, -1, 1), call(RISING, 5), call(GAPS, 2, 1, 5), refuse(ValueError, GAPS), refuse(ValueError, x(2), 0))
row("histogram", histogram, call(RISING, 5), call(fixed(2, N), np.array([-1.0, 0, 1.5])), call(RISING, 2, range=(-1, 1), weight=positive(5, fixed=True), density=True), refuse(ValueError, RISING, 2, range=(1, 0)))

row("diff", diff, call(x(2, N)), call(x(K, 2), 2, 0, prepend=x(1, 2), append=x(2, 2)), call(mask(N)), refuse(ValueError, x(3), -1))
row("trapezoid", integral(np.trapezoid), call(x(2, N)), call(x(K, 2), x(K), dim=0), call(small(K), dx=0.5), refuse(ValueError, x(3), x(4)))
row("cumulative_trapezoid", integral(integrate.cumulative_trapezoid), call(x(2, K), x(2, K)), call(x(K, 2), dx=2, dim=0), refuse(ValueError, x(3), x(3), dx=1))
row("trace", np.trace, call(x(N, 4)), call(small(2, 2)), refuse(ValueError, x(3)))
row("cov", cov, call(x(2, K)), call(x(K), correction=0), call(x(2, K), fweights=small(K), aweights=chance(K)), refuse(ValueError, x(2, 2, 2)), refuse(ValueError, x(2, 2), aweights=np.array([1.0, -1])))
row("corrcoef", np.corrcoef, call(x(3, 5)), refuse(ValueError, x(2, 2, 2)))
