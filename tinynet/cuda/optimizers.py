"""Optimizer steps: one launch for every 48 parameters."""

from collections.abc import Sequence
from typing import Any

from tinynet.core import gpus
from tinynet.core.dtypes import Rows
from tinynet.cuda.launch import Kernel, dense, memory_order, struct

_ROWS, _CHUNK, _ARRAYS = 48, 2048, 5  # as in optimizers.cu

_sgd = Kernel("optimizers.cu", "sgd_step")
_adam = Kernel("optimizers.cu", "adam_step")
_rmsprop = Kernel("optimizers.cu", "rmsprop_step")


def sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, decay: float, nesterov: bool
) -> None:
    return _step(_sgd, rows, (lr, momentum, dampening, decay, nesterov))


def adam_step(
    rows: Rows,
    step_size: float,
    unbias: float,
    beta1: float,
    beta2: float,
    eps: float,
    decay: float,
    shrink: float,
) -> None:
    return _step(_adam, rows, (step_size, unbias, beta1, beta2, eps, decay, shrink))


def rmsprop_step(
    rows: Rows, lr: float, alpha: float, eps: float, decay: float, momentum: float, centered: bool
) -> None:
    settings = (lr, alpha, eps, decay, momentum, centered)
    return _step(_rmsprop, rows, settings, slots=(0, 1, 2, 3, 4) if momentum else (0, 1, 2, 4))


def _step(
    kernel: Kernel, rows: Rows, settings: tuple[Any, ...], slots: Sequence[int] = range(_ARRAYS)
) -> None:
    """`slots` says where in the kernel's Row each array of a row belongs."""
    ready = []
    for row in rows:
        order = memory_order(row[0])
        views = [array.transpose(order) for array in row] if order else list(row)
        views[1] = dense(views[1])
        if not all(view.flags.c_contiguous for view in views):
            return NotImplemented  # a parameter with gaps in it, or state that lies differently
        ready.append(views)
    for start in range(0, len(ready), _ROWS):
        table, blocks = [], 0
        for views in ready[start : start + _ROWS]:
            blocks += -(-views[0].size // _CHUNK)
            addresses = [0] * _ARRAYS
            for slot, view in zip(slots, views, strict=False):
                addresses[slot] = gpus.address_of(view)
            table += [blocks, views[0].size, *addresses]
        table += [0] * (_ROWS * (2 + _ARRAYS) - len(table))
        kernel((rows[0][0].dtype,), blocks, struct("Table", table), *settings)
