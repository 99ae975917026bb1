"""Recurrent layers, whose kernels run all the steps of a batch in one call."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tinynet.core.capture import constant
from tinynet.core.dtypes import Array, int64
from tinynet.cpu import library
from tinynet.cpu.copying import arranged, copy
from tinynet.cpu.products import matmul

__all__ = ["recurrence", "recurrence_backward"]

GATES = {"tanh": 1, "relu": 1, "lstm": 4, "gru": 3}  # how many each kind of cell has
_CACHED_BYTES = 768 << 10  # a weight of this size stays in a core's own cache
_LEAST_BAND = 4  # with fewer sequences, a thread waits on its reads of the weight


def recurrence(
    cell: str,
    x: Array,
    state: Sequence[Array],
    weights: Sequence[Array],
    batch_sizes: Sequence[int],
    reverse: bool,
) -> tuple[Array, list[Array], list[Array]]:
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    gates = matmul(x, weight_ih.T, bias_ih)
    h, c = _copies(state)
    shape = len(x), h.shape[1]
    y, previous = (library.kernels.empty(shape, x.dtype) for _ in range(2))
    notes = library.kernels.empty(shape, x.dtype) if GATES[cell] > 1 else None
    library.kernels.recurrence(
        list(GATES).index(cell), gates, arranged(weight_hh), arranged(bias_hh),
        _starts(batch_sizes), reverse, _bands(len(h), weight_hh), h, c, y, previous, notes,
    )  # fmt: skip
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
    gates, previous = arranged(history[0]), arranged(history[1])
    notes = arranged(history[2]) if GATES[cell] > 1 else None
    dh, dc = _copies(dstate)
    dinput = library.kernels.empty(gates.shape, gates.dtype)
    dhidden = library.kernels.empty(gates.shape, gates.dtype) if cell == "gru" else dinput
    library.kernels.recurrence_backward(
        list(GATES).index(cell), gates, arranged(weight_hh), _starts(batch_sizes), reverse,
        _bands(len(dh), weight_hh), dh, dc, arranged(dy), previous, notes, dinput, dhidden,
    )  # fmt: skip
    return dinput, dhidden, [dh, dc][: len(dstate)]


def _copies(state: Sequence[Array]) -> tuple[Array, Any]:
    """h and c, for the kernel to update. c may be None."""
    h, *others = (copy(x, (0, 1), x.dtype) for x in state)
    return h, others[0] if others else None


def _starts(batch_sizes: Sequence[int]) -> Array:
    return constant(np.array([0, *accumulate(batch_sizes)], int64))


def _bands(batch: int, weight: Array) -> int:
    """Into how many parts the batch is cut. No sum crosses them, so the bits stay the same."""
    threads = library.get_num_threads()
    if weight.nbytes > _CACHED_BYTES and batch < 16 * _LEAST_BAND * threads:
        return 1
    return max(1, min(threads, batch // _LEAST_BAND))
