"""Cross-entropy, and the range check for indices."""

from typing import Any

from tinynet.core import gpus
from tinynet.core.dtypes import Array, float64, int64
from tinynet.cuda.launch import Kernel, blocks_for, dense, team_for

_PARTS = 1024  # at most this many blocks, each of which leaves a partial result

_cross_entropy = Kernel("labels.cu", "cross_entropy")
_finish = Kernel("labels.cu", "cross_entropy_finish")
_first_outside = Kernel("labels.cu", "first_outside", [(int64,)])


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    xp, (rows, classes), dtype = gpus.cupy(), logits.shape, logits.dtype
    team = team_for(classes // 4)
    parts = blocks_for(rows * team, _PARTS)
    loss, gradient = xp.empty((), dtype), xp.empty(logits.shape, dtype)
    totals, inputs = xp.empty((parts, 2), float64), (dense(logits), dense(labels))
    _cross_entropy((dtype,), parts, *inputs, rows, classes, ignore_index, team, gradient, totals)
    blocks = blocks_for(logits.size, _PARTS) if mean else 1
    _finish((dtype,), blocks, totals, parts, mean, logits.size, gradient, loss)
    return loss, gradient


def first_outside(x: Array, low: float, high: float, skip: int | None) -> Any:
    x, blocks = dense(x), blocks_for(x.size, _PARTS)
    positions = gpus.cupy().empty(blocks, int64)
    _first_outside((int64,), blocks, x, x.size, low, high, skip is not None, skip or 0, positions)
    first = min(positions.get().tolist())
    return None if first == x.size else x.reshape(-1)[first].item()
