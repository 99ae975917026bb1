"""Optimizer steps. Each kernel checks its arrays, and declines unless they are all row-major."""

from tinynet.core.dtypes import Rows
from tinynet.cpu import library


def sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, decay: float, nesterov: bool
) -> None:
    return library.kernels.sgd_step(rows, lr, momentum, dampening, decay, nesterov)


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
    return library.kernels.adam_step(rows, step_size, unbias, beta1, beta2, eps, decay, shrink)


def rmsprop_step(
    rows: Rows, lr: float, alpha: float, eps: float, decay: float, momentum: float, centered: bool
) -> None:
    return library.kernels.rmsprop_step(rows, lr, alpha, eps, decay, momentum, centered)
