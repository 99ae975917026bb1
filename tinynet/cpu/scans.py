"""Running sums and products."""

import math

from tinynet.core.dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def scan(kind: str, x: Array, axis: int, reverse: bool) -> Array:
    y, inner = library.kernels.empty(x.shape, x.dtype), math.prod(x.shape[axis + 1 :])
    library.kernels.scan(arranged(x), x.shape[axis], inner, kind == "prod", reverse, y)
    return y
