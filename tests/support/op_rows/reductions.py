"""Reductions."""

import math

import numpy as np
import op_references as ref
from op_samples import (
    EXTREME_ROWS,
    INTEGERS,
    NO_ELEMENTS,
    NOT_FLOAT,
    ROWS,
    TWO_AXES,
    K,
    N,
    call,
    edge,
    mask,
    ours,
    reducing,
    refuse,
    row,
    small,
    x,
)


def norm(a, p=2, dim=None, keepdim=False):
    return np.linalg.norm(a, p, dim) if p == "nuc" else ref.norm(a, p, dim, keepdim)


# fmt: off
row("sum", ref.reduction(np.sum), *reducing(), TWO_AXES, INTEGERS, call(mask(2, N), 1), call(x(2, N), np.int64(1)), refuse(ValueError, x(2, 3), (1, -1)))
row("sum_to_size", ref.sum_to_size, call(x(N, 2, 3), (2, 1)), call(x(N), ()), call(x(2, 3), (2, 3)), refuse(ValueError, x(2, 3), (2,)))
row("mean", ref.reduction(np.mean), *reducing(), TWO_AXES, NOT_FLOAT)
row("var", ref.spread(np.var), *reducing(K)[:4], TWO_AXES, call(x(K), 0, False), call(x(2, K), 1, correction=2), NOT_FLOAT)
row("std", ref.spread(np.std), *reducing(K)[:4], TWO_AXES, call(x(K), unbiased=False), NOT_FLOAT)
row("norm", norm, *[edge(EXTREME_ROWS, p, 1) for p in (1, 2, 3)], call(x(2, N)), call(x()), *[call(x(2, K), p, 1) for p in (0, 1, 3, 0.5, -1, math.inf, -math.inf)], call(x(2, 3, K), 2, (0, 2), True), NOT_FLOAT, call(x(2, 3, 2), "nuc", (0, 1)), refuse(ValueError, x(2), "nuc"))
row("normalize", lambda a, p=2, dim=1: a / ref.norm(a, p, dim, True), call(x(N, 3)), call(x(K, 2), 1, 0), refuse(IndexError, x(3)))
row("amax", ref.reduction(np.max), *reducing(K), TWO_AXES, call(x(N, 3), 1), call(small(2, K), 1), NO_ELEMENTS)
row("amin", ref.reduction(np.min), *reducing(K), TWO_AXES, NO_ELEMENTS)
row("argmax", ref.reduction(np.argmax), *reducing(K), call(small(N, 5), -1), NO_ELEMENTS)
row("argmin", ref.reduction(np.argmin), *reducing(K), call(small(N, 5), -1), NO_ELEMENTS)
row("max", ref.selection(np.max, np.argmax, np.maximum), *reducing(K), call(x(N, 3), -1), call(x(N), x(N)), NO_ELEMENTS)
row("min", ref.selection(np.min, np.argmin, np.minimum), *reducing(K), call(x(N), x(N)), NO_ELEMENTS)
row("sort", ref.sort, ROWS, call(x(2, N)), call(x(N, 2), 0, True), ours(small(2, K), 1, True), refuse(IndexError, x(2), 1))
row("argsort", lambda *args: ref.sort(*args)[1], call(x(2, N)), call(x(N, 2), 0, True), refuse(IndexError, x(2), 1))
row("topk", ref.topk, call(x(N, 4), 2), call(x(K, 2), 3, 0, False), call(x(3), 0), ours(small(2, K), 3), refuse(ValueError, x(3), 4))
row("logsumexp", ref.logsumexp, ROWS, call(x(2, N), 1), call(x(K, 2), 0, True), TWO_AXES, call(x(), 0), refuse(IndexError, x(2), 1))
row("cumsum", lambda a, dim, dtype=None: np.cumsum(a, dim, dtype).reshape(a.shape), ours(small(N), 0, dtype=np.int32), ROWS, call(x(2, N), 1), call(x(N, 2), -2), call(x(), 0), call(mask(N), 0), refuse(IndexError, x(2), 1))
row("any", ref.reduction(np.any), call(mask(N)), call(mask(N, 2), 1), call(small(2, N), 0, True), call(mask()), refuse(IndexError, mask(2), 1))
row("all", ref.reduction(np.all), call(mask(N)), call(mask(N, 2), 1), call(small(2, N), 0, True), call(mask()), refuse(IndexError, mask(2), 1))
