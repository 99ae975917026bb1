"""Distances between all pairs of rows."""

import math
from functools import partial

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import cat
from tinynet.ops.pointwise import where

# For each `compute_mode`, the most rows whose Euclidean distances are taken without a product.
_MOST_ROWS = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}

# Where a distance or a difference is 0, these have a gradient of 0.
_square_root = fused(lambda x: where(x <= 0, 0, where(x <= 0, 1, x).sqrt()))
_over_power = fused(lambda grad, y, p: where(y == 0, 0, grad / where(y == 0, 1, y) ** p))

# How a distance y moves with a, times a weight. For a finite p, that holds y ** (1 - p).
_SLOPES = {
    0: fused(lambda a, b, weight, y, p: (a - b).sign() * weight * 0),
    1: fused(lambda a, b, weight, y, p: (a - b).sign() * weight),
    2: fused(lambda a, b, weight, y, p: (a - b) * weight),
    math.inf: fused(
        lambda a, b, weight, y, p: where((a - b).abs() == y, (a - b).sign() * weight, 0)
    ),
}
_any_slope = fused(lambda a, b, weight, y, p: _over_power((a - b) * weight, (a - b).abs(), 2 - p))
_TERMS = {0: "abs(sign(a - b))", 1: "abs(a - b)", 2: "(a - b) * (a - b)", math.inf: "abs(a - b)"}


@op(tn=True, widen=True)
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm distance from each row of `x1` (..., P, M) to each row of `x2` (..., R, M).

    Past 25 rows, Euclidean distances come from a matrix product. That is much faster, but those
    far smaller than the rows' lengths lose digits. `compute_mode` can choose:
    "use_mm_for_euclid_dist" or "donot_use_mm_for_euclid_dist".

    >>> tn.cdist(tn.zeros(1, 2), tn.tensor([[3.0, 4.0], [0.0, 1.0]]))
    tensor([[5., 1.]])
    """
    check_floats("cdist", x1.array, x2.array)
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ValueError(f"expected (..., P, M) and (..., R, M), but got {x1.shape} and {x2.shape}")
    if not p >= 0:
        raise ValueError(f"p cannot be negative, but got {p}")
    if compute_mode not in _MOST_ROWS:
        raise ValueError(f"compute_mode must be one of {tuple(_MOST_ROWS)}, not {compute_mode!r}")
    if p == 2 and max(x1.shape[-2], x2.shape[-2]) > _MOST_ROWS[compute_mode]:
        return _by_product(x1, x2)
    return _by_differences(x1, x2, p)


def _by_product(a: Tensor, b: Tensor) -> Tensor:
    """|a - b|² is |a|² + |b|² - 2 a·b, which two more columns make a single product."""
    left, right = (a * a).sum(-1, keepdim=True), (b * b).sum(-1, keepdim=True)
    a = cat([a * -2, left, left.new_ones(left.shape)], -1)
    b = cat([b, right.new_ones(right.shape), right], -1)
    return _square_root(a @ b.mT)


def _by_differences(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    """Each way it is one reduction, so the (P, R, M) differences are never stored."""
    ndim = max(x1.ndim, x2.ndim) + 1
    a, b, across, along = x1.unsqueeze(-2), x2.unsqueeze(-3), ndim - 2, ndim - 1
    if x2.shape[-1] < x2.shape[-2]:  # the longer axis goes last, where it fills the vectors
        a, b, across, along = a.mT, b.mT.contiguous(), along, across
    if p == math.inf and x1.shape[-1]:
        y = dispatch.reduce("max", [along], a.array, b.array, formula=_TERMS[p], keepdims=True)
    else:
        inputs = (a.array, b.array) if p in _TERMS else (a.array, b.array, p)
        terms = _TERMS.get(p, "abs(a - b) ** c")
        y = dispatch.reduce("sum", [along], *inputs, formula=terms, keepdims=True)
    has_root = p not in (0, 1, math.inf)
    if has_root:
        y = dispatch.map("sqrt", y) if p == 2 else dispatch.map("pow", y, 1 / p)

    def gradient(own: Tensor, other: Tensor, axis: int, grad: Tensor, y: Tensor) -> Tensor:
        weight = _over_power(grad, y, p - 1) if has_root else grad
        return _SLOPES.get(p, _any_slope).reduce("sum", (axis,), own, other, weight, y, p)

    rules = partial(gradient, a, b, across), partial(gradient, b, a, ndim - 3)
    return record("cdist", y, (a, b), *rules, save_output=True).squeeze(along)
