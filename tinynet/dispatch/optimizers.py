"""Front functions for optimizer steps, by PyTorch's formulas.

Each takes `rows`, one for each parameter: ``(parameter, gradient, state...)``. The arrays of a row
have one shape, and all rows have one type and device. Parameters and state are updated in place.
"""

from collections.abc import Sequence
from typing import Any

from tinynet._dtypes import Array
from tinynet.cpu.library import remembered
from tinynet.dispatch._backends import backend, check_floats, check_output, check_shape

Rows = Sequence[Sequence[Array]]


def sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, weight_decay: float, nesterov: bool
) -> None:
    """Rows are ``(parameter, gradient, velocity)``, without the last if `momentum` is 0."""
    kernels = _checked("sgd_step", rows, 3 if momentum else 2)
    kernels.sgd_step(rows, *map(float, (lr, momentum, dampening, weight_decay)), bool(nesterov))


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
    kernels = _checked("adam_step", rows, 4)
    if step < 1:
        raise ValueError(f"adam_step: step counts from 1, but is {step}")
    shrink, decay = (1 - lr * weight_decay, 0.0) if decoupled else (1.0, weight_decay)
    step_size, unbias = lr / (1 - beta1**step), (1 - beta2**step) ** -0.5
    kernels.adam_step(rows, *map(float, (step_size, unbias, beta1, beta2, eps, decay, shrink)))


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
    kernels = _checked("rmsprop_step", rows, 3 + bool(momentum) + bool(centered))
    kernels.rmsprop_step(
        rows, *map(float, (lr, alpha, eps, weight_decay, momentum)), bool(centered)
    )


@remembered
def _checked(name: str, rows: Rows, width: int) -> Any:
    if not rows:
        raise ValueError(f"{name}: there must be at least one parameter")
    kernels = backend(name, *[array for row in rows for array in row])
    dtype = rows[0][0].dtype
    check_floats(name, rows[0][0])
    for row in rows:
        if len(row) != width:
            raise ValueError(f"{name}: each row must hold {width} arrays, but one has {len(row)}")
        shape = row[0].shape
        for array in row:
            if array.shape != shape or array.dtype != dtype:
                check_shape(name, "a parameter's gradient and state", array, shape)
                check_floats(name, rows[0][0], array)
            if not getattr(array.flags, "writeable", True) and array is not row[1]:
                check_output(name, "a parameter and its state", array, array)
    return kernels
