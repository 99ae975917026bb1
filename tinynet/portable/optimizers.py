"""Optimizer steps."""

from collections.abc import Sequence

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array

Rows = Sequence[Sequence[Array]]


def sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, decay: float, nesterov: bool
) -> None:
    for parameter, gradient, *state in rows:
        step = gradient + decay * parameter if decay else gradient
        if momentum:
            (velocity,) = state
            velocity[...] = momentum * velocity + (1 - dampening) * step
            step = step + momentum * velocity if nesterov else velocity
        parameter -= lr * step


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
    for parameter, gradient, mean, square in rows:
        step = gradient + decay * parameter if decay else gradient
        mean[...] = beta1 * mean + (1 - beta1) * step
        square[...] = beta2 * square + (1 - beta2) * step * step
        spread = namespace(square).sqrt(square) * unbias + eps
        parameter[...] = shrink * parameter - step_size * mean / spread


def rmsprop_step(
    rows: Rows, lr: float, alpha: float, eps: float, decay: float, momentum: float, centered: bool
) -> None:
    for parameter, gradient, square, *state in rows:
        step = gradient + decay * parameter if decay else gradient
        square[...] = variance = alpha * square + (1 - alpha) * step * step
        if centered:
            mean = state[-1]
            mean[...] = alpha * mean + (1 - alpha) * step
            variance = square - mean * mean
        step = step / (namespace(square).sqrt(variance) + eps)
        if momentum:
            velocity = state[0]
            velocity[...] = step = momentum * velocity + step
        parameter -= lr * step
