"""The range check for indices."""

from tinynet.core.dtypes import Array, int64
from tinynet.cuda.launch import MOST_PARTS, Kernel, blocks_for, dense, empty

_first_outside = Kernel("indexing.cu", "first_outside", [(int64,)])


def first_outside(x: Array, low: float, high: float, skip: int | None) -> float | None:
    if x.dtype != int64:
        return NotImplemented
    x, blocks = dense(x), blocks_for(x.size, MOST_PARTS)
    positions = empty(blocks, int64)
    _first_outside((int64,), blocks, x, x.size, low, high, skip is not None, skip or 0, positions)
    first = min(positions.get().tolist())
    return None if first == x.size else x.reshape(-1)[first].item()
