"""Optimizer steps: one launch for every 48 parameters."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array, Rows, Shape, int64
from tinynet.cuda.launch import Kernel, dense, struct
from tinynet.cuda.walks import Layout, Layouts, dense_steps, layouts_of, outermost_first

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


@replayed  # since its Table holds addresses
def _step(
    kernel: Kernel, rows: Rows, settings: tuple[Any, ...], slots: Sequence[int] = range(_ARRAYS)
) -> None:
    """`slots` says where in the kernel's Row each array of a row belongs."""
    arrays = [array for row in rows for array in row]
    plan = _planned(layouts_of(arrays), len(rows[0]))
    if plan is None:
        return NotImplemented
    table, copied = plan[0].copy(), plan[1]
    for number, order in copied:
        arrays[number] = dense(arrays[number], order)
    addresses = np.array([x.data.ptr for x in arrays]).reshape(len(rows), -1)  # type: ignore[attr-defined]
    table[: len(rows), [2 + slot for slot in slots[: addresses.shape[1]]]] = addresses
    for part in table.reshape(-1, _ROWS, 2 + _ARRAYS):
        kernel((arrays[0].dtype,), int(part[-1, 0]), struct("Table", part), *settings)


@lru_cache(maxsize=64)
def _planned(layouts: Layouts, width: int) -> tuple[Array, list[tuple[int, Shape]]] | None:
    """The Tables but for their addresses, and the gradients to copy into another order."""
    sizes, copied = [], []
    for start in range(0, len(layouts), width):
        parameter, gradient, *state = (Layout(*x) for x in layouts[start : start + width])
        shape, steps = parameter.shape, parameter.steps(len(parameter.shape))
        order = tuple(outermost_first(range(len(shape)), steps))
        has_gaps = any(a and a != b for a, b in zip(steps, dense_steps(shape, order), strict=True))
        if has_gaps or any(x.steps(len(shape)) != steps for x in state):
            return None
        if gradient.steps(len(shape)) != steps:
            copied.append((start + 1, order))
        sizes.append(math.prod(shape))
    table = np.zeros((-(-len(sizes) // _ROWS), _ROWS, 2 + _ARRAYS), int64)
    table[..., 1].flat[: len(sizes)] = sizes
    table[..., 0] = np.cumsum(-(-table[..., 1] // _CHUNK), 1)
    return table.reshape(-1, 2 + _ARRAYS), copied
