"""Recurrent layers. A step is one product on cuBLAS, and one launch."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from tinynet.core.dtypes import Array
from tinynet.cuda.launch import Kernel, assign, blocks_for, dense, empty
from tinynet.cuda.products import matmul, product

_CELLS = ("tanh", "relu", "lstm", "gru")  # as in recurrent.cu

_step = Kernel("recurrent.cu", "recurrent_step")
_step_backward = Kernel("recurrent.cu", "recurrent_step_backward")


def recurrence(
    cell: str,
    x: Array,
    state: Sequence[Array],
    weights: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool,
) -> tuple[Array, list[Array], list[Array]]:
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    gates, (h, c) = matmul(x, weight_ih.T, bias_ih), _copies(state)
    (batch, size), dtype, kind = h.shape, x.dtype, _CELLS.index(cell)
    y, previous = empty((len(x), size), dtype), empty((len(x), size), dtype)
    notes = empty(y.shape, dtype) if cell in ("lstm", "gru") else None
    weight, products = dense(weight_hh).T, empty((batch, len(weight_hh)), dtype)
    arrays = products, dense(bias_hh), gates, h, c, y, previous, notes
    for first, count in _steps(batch_sizes, reverse):
        product(h[:count], weight, products[:count])
        _step((dtype,), blocks_for(count * size), kind, first, count, size, *arrays)
    history = [gates, previous] if notes is None else [gates, previous, notes]
    return y, [h, c][: len(state)], history


def recurrence_backward(
    cell: str,
    dy: Array | None,
    dstate: Sequence[Array],
    weight_hh: Array,
    history: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool,
) -> tuple[Array, Array, list[Array]]:
    gates, previous = dense(history[0]), dense(history[1])
    notes = dense(history[2]) if len(history) > 2 else None
    (dh, dc), dtype, kind = _copies(dstate), gates.dtype, _CELLS.index(cell)
    dinput = empty(gates.shape, dtype)
    dhidden = empty(gates.shape, dtype) if cell == "gru" else dinput
    weight, products = dense(weight_hh), empty(dh.shape, dtype)
    arrays = products, dense(dy), gates, previous, notes, dh, dc, dinput, dhidden
    size, pending = dh.shape[1], 0
    # A last step, which has no rows, adds the last product to dh.
    for first, count in [*_steps(batch_sizes, not reverse), (0, 0)]:
        blocks = blocks_for(max(count, pending) * size)
        _step_backward((dtype,), blocks, kind, first, count, size, pending, *arrays)
        if count:
            product(dhidden[first : first + count], weight, products[:count])
        pending = count
    return dinput, dhidden, [dh, dc][: len(dstate)]


def _copies(state: Sequence[Array]) -> tuple[Array, Any]:
    """h and c, for the kernel to update. c may be None."""
    copies = [empty(x.shape, x.dtype) for x in state]
    for copy, x in zip(copies, state, strict=True):
        assign(copy, x)
    return copies[0], copies[1] if len(copies) > 1 else None


def _steps(batch_sizes: Sequence[int], reverse: bool) -> list[tuple[int, int]]:
    """For each step that has rows, the first of them and their number."""
    ends = zip(accumulate(batch_sizes), batch_sizes, strict=True)
    steps = [(end - count, count) for end, count in ends if count]
    return steps[::-1] if reverse else steps
