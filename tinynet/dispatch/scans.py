"""Running sums, products and extremes."""

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float16, float32, float64, int64
from tinynet.dispatch.backends import NUMBER_TYPES, backend, kernel
from tinynet.dispatch.copying import copy

KINDS = ("sum", "prod", "argmax", "argmin")


def scan(
    kind: str, x: Array, axis: int, reverse: bool = False, factors: Array | None = None
) -> Array:
    """The running "sum", "prod", "argmax" or "argmin" along `axis`, from its end if `reverse`.

    Floats run in float64 and keep their type. The rest give int64. A position counts from where the
    scan starts, and is the last of equal extremes, or the last NaN.

    With `factors`, a sum of floats is the recurrence ``y[i] = factors[i] * y[i - 1] + x[i]``.

    >>> dispatch.scan("sum", np.array([1, 2, 3]), 0, reverse=True)
    array([6, 5, 3])
    >>> dispatch.scan("sum", np.ones(3), 0, factors=np.full(3, 0.5))
    array([1.  , 1.5 , 1.75])
    """
    backend("scan", x, factors)
    if kind not in KINDS:
        raise ValueError(f"scan: kind must be one of {KINDS}, but got {kind!r}")
    if factors is not None:
        if kind != "sum":
            raise ValueError(f"scan: only a sum takes factors, but the kind is {kind!r}")
        check_floats("scan", x, factors)
        check_shape("scan", "factors", factors, x.shape)
    is_half = x.dtype == float16
    if x.dtype not in NUMBER_TYPES:
        dtype = max(x.dtype.newbyteorder("="), float32) if x.dtype.kind == "f" else int64
        x, factors = copy(x, dtype=dtype), None if factors is None else copy(factors, dtype=dtype)
    target = backend("scan", x, factors, tuned_types=NUMBER_TYPES)
    y = _scan[target](kind, x, checked_axis(axis, x.ndim), bool(reverse), factors)
    return copy(y, dtype=float16) if is_half and y.dtype == float32 else y


@kernel(cpu.scan)
def _scan(kind: str, x: Array, axis: int, reverse: bool, factors: Array | None) -> Array:
    xp, wide = namespace(x), float64 if x.dtype.kind == "f" else int64

    def turned(array: Array) -> Array:
        """With the scan running forwards along the first axis."""
        return (xp.flip(array, axis) if reverse else array).swapaxes(0, axis)

    y = xp.empty(x.shape, int64 if kind.startswith("arg") else x.dtype)
    if kind.startswith("arg"):
        turned(y)[...] = _running_position(turned(x), kind == "argmax")
    elif factors is not None:
        turned(y)[...] = _recurrence(turned(x).astype(wide), turned(factors).astype(wide))
    else:
        turned(y)[...] = turned(x).cumsum(0, wide) if kind == "sum" else turned(x).cumprod(0, wide)
    return y


# In each round of these two, an element takes in the one `reach` before it, so its reach doubles.


def _recurrence(totals: Array, factors: Array) -> Array:
    for reach in _doubling(len(totals)):
        totals[reach:] = totals[reach:] + factors[reach:] * totals[:-reach]
        factors[reach:] = factors[reach:] * factors[:-reach]
    return totals


def _running_position(x: Array, largest: bool) -> Array:
    xp, best = namespace(x), x.copy()
    positions = xp.zeros(x.shape, int64) + xp.arange(len(x)).reshape(len(x), *[1] * (x.ndim - 1))
    for reach in _doubling(len(x)):
        own, earlier = best[reach:], best[:-reach]
        stays = (own >= earlier if largest else own <= earlier) | (own != own)
        positions[reach:] = xp.where(stays, positions[reach:], positions[:-reach])
        best[reach:] = xp.where(stays, own, earlier)
    return positions


def _doubling(length: int) -> list[int]:
    return [2**i for i in range(max(length - 1, 0).bit_length())]
