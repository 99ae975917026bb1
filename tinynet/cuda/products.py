"""Matrix products, on cuBLAS."""

from tinynet.core.dtypes import Array


def matmul(a: Array, b: Array, bias: Array | None) -> Array:
    product = a.dot(b) if a.ndim == 2 else a @ b  # dot is CuPy's shortest way to cuBLAS
    if bias is not None:
        product += bias
    return product
