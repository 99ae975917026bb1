"""Running sums, products and extremes."""

from typing import Any

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float16, float32, float64, int64
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import NUMBER_TYPES, Backend, backend, kernel
from tinynet.dispatch.copying import copy

KINDS = ("sum", "prod", "max", "min")


def scan(
    kind: str, x: Array, axis: int, reverse: bool = False, factors: Array | None = None
) -> Array:
    """The running "sum", "prod", "max" or "min" along `axis`, from its end if `reverse`.

    Floats run in float64 and keep their type. The rest give int64. An extreme keeps a NaN.

    With `factors`, a sum of floats is the recurrence ``y[i] = factors[i] * y[i - 1] + x[i]``. A
    factor of 0 starts it afresh, even after an infinity.

    >>> dispatch.scan("sum", np.array([1, 2, 3]), 0, reverse=True)
    array([6, 5, 3])
    >>> dispatch.scan("sum", np.ones(3), 0, factors=np.full(3, 0.5))
    array([1.  , 1.5 , 1.75])
    """
    target, axis, wide = _checked(kind, x, axis, factors)
    if wide is None:
        return _scan[target](kind, x, axis, bool(reverse), factors)
    factors = None if factors is None else copy(factors, dtype=wide)
    y = scan(kind, copy(x, dtype=wide), axis, reverse, factors)
    return copy(y, dtype=float16) if x.dtype == float16 else y


@remembered
def _checked(kind: str, x: Array, axis: int, factors: Array | None) -> tuple[Backend, int, Any]:
    """The backend, the axis from the front, and the type that x must first be copied to, if any."""
    target, wide = backend("scan", x, factors, tuned_types=NUMBER_TYPES), None
    if kind not in KINDS:
        raise ValueError(f"scan: kind must be one of {KINDS}, but got {kind!r}")
    if factors is not None:
        if kind != "sum":
            raise ValueError(f"scan: only a sum takes factors, but the kind is {kind!r}")
        check_floats("scan", x, factors)
        check_shape("scan", "factors", factors, x.shape)
    if x.dtype not in NUMBER_TYPES:
        wide = max(x.dtype.newbyteorder("="), float32) if x.dtype.kind == "f" else int64
    return target, checked_axis(axis, x.ndim), wide


@kernel(cpu.scan)
def _scan(kind: str, x: Array, axis: int, reverse: bool, factors: Array | None) -> Array:
    xp, wide = namespace(x), float64 if x.dtype.kind == "f" else int64

    def turned(array: Array) -> Array:
        """With the scan running forwards along the first axis."""
        return (xp.flip(array, axis) if reverse else array).swapaxes(0, axis)

    y, totals = xp.empty(x.shape, x.dtype), turned(x).astype(wide)
    if factors is None and kind in ("sum", "prod"):
        turned(y)[...] = totals.cumsum(0) if kind == "sum" else totals.cumprod(0)
        return y
    scales = None if factors is None else turned(factors).astype(wide)
    reach = 1
    while reach < len(totals):  # each element takes in the one so far back, so its reach doubles
        if scales is None:
            join = xp.maximum if kind == "max" else xp.minimum
            totals[reach:] = join(totals[reach:], totals[:-reach])
        else:
            own = scales[reach:]
            totals[reach:] = totals[reach:] + xp.where(own == 0, 0, own * totals[:-reach])
            scales[reach:] = xp.where((own == 0) | (scales[:-reach] == 0), 0, own * scales[:-reach])
        reach *= 2
    turned(y)[...] = totals
    return y
