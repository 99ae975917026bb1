"""LayerNorm."""

from tinynet.core.dtypes import Array
from tinynet.cuda.launch import MOST_PARTS, THREADS, Kernel, blocks_for, dense, empty, team_for
from tinynet.cuda.reductions import summed

_forward = Kernel("normalization.cu", "layer_norm")
_backward = Kernel("normalization.cu", "layer_norm_backward")


def layer_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    (rows, width), y = x.shape, empty(x.shape, x.dtype)
    team, inputs = team_for(width // 4), (dense(x), dense(weight), dense(bias))
    _forward((x.dtype,), blocks_for(rows * team), *inputs, eps, rows, width, team, y)
    return y


def layer_norm_backward(
    dy: Array, x: Array, weight: Array | None, eps: float
) -> tuple[Array, Array, Array]:
    (rows, width), dx = x.shape, empty(x.shape, x.dtype)
    team, inputs = team_for(width // 4), (dense(dy), dense(x), dense(weight))
    blocks = blocks_for(rows * team, MOST_PARTS)
    parts = empty((min(rows, blocks * THREADS // team), 2, width), x.dtype)
    _backward((x.dtype,), blocks, *inputs, eps, rows, width, team, dx, parts)
    sums = summed(parts, x.dtype)
    return dx, sums[0], sums[1]
