"""Matrix products, on cuBLAS."""

from tinynet.core import gpus
from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array
from tinynet.cuda.launch import empty


@replayed
def product(a: Array, b: Array, out: Array) -> None:
    """``a @ b``, into a dense `out`."""
    if out.ndim == 2:
        a.dot(b, out)  # CuPy's shortest way to cuBLAS
    else:
        gpus.cupy().matmul(a, b, out=out)


def matmul(a: Array, b: Array, bias: Array | None) -> Array:
    out = empty((*a.shape[:-1], b.shape[-1]), a.dtype)
    product(a, b, out)
    if bias is not None:
        out += bias
    return out
