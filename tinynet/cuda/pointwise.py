"""Dropout. `map` runs on CuPy's own kernels, one for each step."""

from tinynet.core import gpus
from tinynet.core.dtypes import Array
from tinynet.cuda.launch import Kernel, blocks_for, dense

_dropout = Kernel("pointwise.cu", "dropout")


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    y, (high, low) = gpus.cupy().empty(x.shape, x.dtype), divmod(key, 2**32)
    _dropout((x.dtype,), blocks_for(x.size), dense(x), threshold, scale, low, high, x.size, y)
    return y
