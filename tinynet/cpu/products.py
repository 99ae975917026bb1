"""Matrix products. The kernel reads operands of any strides."""

from tinynet.core.dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def matmul(a: Array, b: Array, bias: Array | None) -> Array:
    c = library.kernels.empty(a.shape[:-1] + b.shape[-1:], a.dtype)
    if c.shape[1:] == (1,) and bias is None:  # one column fills no vector, but one row does
        library.kernels.matmul(b.T, a.T, None, c.T)
    else:
        library.kernels.matmul(a, b, arranged(bias), c)
    return c
