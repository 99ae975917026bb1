"""Running sums and products."""

from tinynet import cpu
from tinynet.core.checks import checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float16, float32, float64, int64
from tinynet.dispatch.backends import NUMBER_TYPES, backend, kernel
from tinynet.dispatch.copying import copy


def scan(kind: str, x: Array, axis: int, reverse: bool = False) -> Array:
    """The running "sum" or "prod" along `axis`, from its end if `reverse`.

    Floats run in float64 and keep their type. The rest give int64.

    >>> dispatch.scan("sum", np.array([1, 2, 3]), 0, reverse=True)
    array([6, 5, 3])
    """
    backend("scan", x)
    if kind not in ("sum", "prod"):
        raise ValueError(f"scan: kind must be 'sum' or 'prod', but got {kind!r}")
    if x.dtype == float16:
        return copy(scan(kind, copy(x, dtype=float32), axis, reverse), dtype=float16)
    if x.dtype not in NUMBER_TYPES:
        x = copy(x, dtype=x.dtype.newbyteorder("=") if x.dtype.kind == "f" else int64)
    target = backend("scan", x, tuned_types=NUMBER_TYPES)
    return _scan[target](kind, x, checked_axis(axis, x.ndim), bool(reverse))


@kernel(cpu.scan)
def _scan(kind: str, x: Array, axis: int, reverse: bool) -> Array:
    xp, wide = namespace(x), float64 if x.dtype.kind == "f" else int64
    line = xp.flip(x, axis) if reverse else x
    totals = line.cumsum(axis, wide) if kind == "sum" else line.cumprod(axis, wide)
    return (xp.flip(totals, axis) if reverse else totals).astype(x.dtype, order="C")
