"""Matrix products, on cuBLAS."""

from tinynet.core import gpus
from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array, float32, float64
from tinynet.cuda.formulas import applying
from tinynet.cuda.launch import empty
from tinynet.cuda.pointwise import map

_ADD = {dtype: applying("add", 2, dtype, dtype) for dtype in (float32, float64)}


@replayed
def product(a: Array, b: Array, out: Array) -> None:
    """``a @ b``, into a dense `out`."""
    if out.ndim == 2:
        a.dot(b, out)  # CuPy's shortest way to cuBLAS
    else:
        gpus.cupy().matmul(a, b, out=out)


def add_to(out: Array, x: Array) -> None:
    """Broadcast x, and add it to `out`."""
    map(_ADD[out.dtype], (out, x), out)


def matmul(a: Array, b: Array, bias: Array | None) -> Array:
    out = empty((*a.shape[:-1], b.shape[-1]), a.dtype)
    product(a, b, out)
    if bias is not None:
        add_to(out, bias)
    return out
