"""Distances between all pairs of rows."""

import math

from tinynet.autograd import fused, op
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import float64
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import cat
from tinynet.ops.pointwise import where

# For each `compute_mode`, the most rows whose Euclidean distances are taken without a product.
_MOST_ROWS = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}
_MOST_DIFFERENCES = 2**22  # that are in memory at once

# Where a distance or a difference is 0, these have a gradient of 0.
_gap = fused(lambda a, b: (a - b).abs())
_squared_gap = fused(lambda a, b: (a - b) * (a - b))
_raised_gap = fused(lambda a, b, p: where(a == b, 0, where(a == b, 1, a - b).abs() ** p))
_root = fused(lambda x, p: where(x == 0, 0, where(x == 0, 1, x) ** (1 / p)))
_square_root = fused(lambda x: where(x <= 0, 0, where(x <= 0, 1, x).sqrt()))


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
    rows = max(_MOST_DIFFERENCES // max(x2.numel(), 1), 1)
    parts = [_by_differences(a.unsqueeze(-2), x2.unsqueeze(-3), p) for a in x1.split(rows, -2)]
    return parts[0] if len(parts) == 1 else cat(parts, -2)


def _by_product(a: Tensor, b: Tensor) -> Tensor:
    """|a - b|² is |a|² + |b|² - 2 a·b, which two more columns make a single product."""
    left, right = (a * a).sum(-1, keepdim=True), (b * b).sum(-1, keepdim=True)
    a = cat([a * -2, left, left.new_ones(left.shape)], -1)
    b = cat([b, right.new_ones(right.shape), right], -1)
    return _square_root(a @ b.mT)


def _by_differences(a: Tensor, b: Tensor, p: float) -> Tensor:
    last = (max(a.ndim, b.ndim) - 1,)
    if p == 0:
        return (a - b).sign().abs().sum(-1)
    if math.isinf(p) and a.shape[-1]:
        return _gap(a, b).amax(-1)
    if p == 1 or not a.shape[-1]:
        return _gap.reduce("sum", last, a, b, keepdim=False)
    if p == 2:
        squares = _squared_gap.reduce("sum", last, a, b, keepdim=False, dtype=float64)
        return _square_root(squares, dtype=a.dtype)
    powers = _raised_gap.reduce("sum", last, a, b, p, keepdim=False, dtype=float64)
    return _root(powers, p, dtype=a.dtype)
