"""Front functions for optimizer steps, by PyTorch's formulas.

Each takes `rows`, one for each parameter: ``(parameter, gradient, state...)``. The arrays of a row
have one shape, type and device. Parameters and state are updated in place.
"""

from collections import defaultdict
from typing import Any

from tinynet.core.checks import check_floats, check_output, check_shape
from tinynet.core.devices import device_of, is_array
from tinynet.cpu.signatures import remembered
from tinynet.dispatch._backends import backend
from tinynet.portable.optimizers import Rows


def sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, weight_decay: float, nesterov: bool
) -> None:
    """Rows are ``(parameter, gradient, velocity)``, without the last if `momentum` is 0."""
    settings = (*map(float, (lr, momentum, dampening, weight_decay)), bool(nesterov))
    _step("sgd_step", rows, 3 if momentum else 2, *settings)


def adam_step(
    rows: Rows,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled: bool,
) -> None:
    """Rows are ``(parameter, gradient, mean, mean square)``. `step` counts from 1."""
    if step < 1:
        raise ValueError(f"adam_step: step counts from 1, but is {step}")
    shrink, decay = (1 - lr * weight_decay, 0.0) if decoupled else (1.0, weight_decay)
    step_size, unbias = lr / (1 - beta1**step), (1 - beta2**step) ** -0.5
    _step("adam_step", rows, 4, *map(float, (step_size, unbias, beta1, beta2, eps, decay, shrink)))


def rmsprop_step(
    rows: Rows,
    lr: float,
    alpha: float,
    eps: float,
    weight_decay: float,
    momentum: float,
    centered: bool,
) -> None:
    """Rows are ``(parameter, gradient, mean square, velocity, mean)``.

    Leave out the velocity if `momentum` is 0, and the mean unless `centered`.
    """
    settings = (*map(float, (lr, alpha, eps, weight_decay, momentum)), bool(centered))
    _step("rmsprop_step", rows, 3 + bool(momentum) + bool(centered), *settings)


def _step(name: str, rows: Rows, width: int, *settings: Any) -> None:
    for kernel, positions in _checked(name, rows, width):
        kernel([rows[position] for position in positions], *settings)


@remembered
def _checked(name: str, rows: Rows, width: int) -> list[tuple[Any, list[int]]]:
    """For each type and device among `rows`: the kernel, and the positions of those rows."""
    groups = defaultdict(list)
    for position, row in enumerate(rows):
        if len(row) != width:
            raise ValueError(f"{name}: each row must hold {width} arrays, but one has {len(row)}")
        if not all(map(is_array, row)):
            raise TypeError(f"{name}: expected arrays, but got {[type(x).__name__ for x in row]}")
        parameter, gradient, *state = row
        check_floats(name, parameter, gradient)
        check_shape(name, "a parameter's gradient", gradient, parameter.shape)
        for array in (parameter, *state):
            check_output(name, "a parameter and its state", array, parameter)
        groups[parameter.dtype, device_of(parameter)].append(position)
    return [
        (getattr(backend(name, *[x for i in positions for x in rows[i]]), name), positions)
        for positions in groups.values()
    ]
