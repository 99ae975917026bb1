"""Dropout. `map` runs on CuPy's own kernels, one for each step."""

from tinynet.core.dtypes import Array
from tinynet.cuda.launch import Kernel, blocks_for, dense, empty

_dropout = Kernel("pointwise.cu", "dropout")


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    y = empty(x.shape, x.dtype)
    _dropout((x.dtype,), blocks_for(x.size), dense(x), threshold, scale, key, x.size, y)
    return y
