"""Matrix products. The kernel reads operands of any strides."""

from tinynet.core.dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def matmul(a: Array, b: Array, bias: Array | None) -> Array:
    c = library.kernels.empty(a.shape[:-1] + b.shape[-1:], a.dtype)
    library.kernels.matmul(a, b, arranged(bias), c)
    return c
