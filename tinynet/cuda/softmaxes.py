"""Cross-entropy."""

from tinynet.core import gpus
from tinynet.core.dtypes import Array, float64
from tinynet.cuda.launch import MOST_PARTS, Kernel, blocks_for, dense, team_for

_cross_entropy = Kernel("softmaxes.cu", "cross_entropy")
_finish = Kernel("softmaxes.cu", "cross_entropy_finish")


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    xp, (rows, classes), dtype = gpus.cupy(), logits.shape, logits.dtype
    team = team_for(classes // 4)
    parts = blocks_for(rows * team, MOST_PARTS)
    loss, gradient = xp.empty((), dtype), xp.empty(logits.shape, dtype)
    totals, inputs = xp.empty((parts, 2), float64), (dense(logits), dense(labels))
    _cross_entropy((dtype,), parts, *inputs, rows, classes, ignore_index, team, gradient, totals)
    blocks = blocks_for(logits.size, MOST_PARTS) if mean else 1
    _finish((dtype,), blocks, totals, parts, mean, logits.size, gradient, loss)
    return loss, gradient
