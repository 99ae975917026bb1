"""Running sums, products and extremes."""

import math

from tinynet.core.dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def scan(kind: str, x: Array, axis: int, reverse: bool, factors: Array | None) -> Array:
    y = library.kernels.empty(x.shape, x.dtype)
    inner = math.prod(x.shape[axis + 1 :])
    library.kernels.scan(kind, arranged(x), arranged(factors), x.shape[axis], inner, reverse, y)
    return y
