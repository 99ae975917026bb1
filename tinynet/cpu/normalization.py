"""LayerNorm, whose kernels work along dense rows."""

import math

from tinynet.core.dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.copying import arranged
from tinynet.cpu.reductions import summed

_ROWS_IN_A_PART = 64  # each part has sums of its own for the weight and the bias


def layer_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    y = library.kernels.empty(x.shape, x.dtype)
    library.kernels.layer_norm(arranged(x), arranged(weight), arranged(bias), eps, y)
    return y


def layer_norm_backward(
    dy: Array, x: Array, weight: Array | None, eps: float
) -> tuple[Array, Array, Array]:
    dx = library.kernels.empty(x.shape, x.dtype)
    partials = library.kernels.empty((math.ceil(len(x) / _ROWS_IN_A_PART), 2, x.shape[1]), x.dtype)
    library.kernels.layer_norm_backward(
        arranged(dy), arranged(x), arranged(weight), eps, dx, partials
    )
    sums = summed(partials)
    return dx, sums[0], sums[1]
