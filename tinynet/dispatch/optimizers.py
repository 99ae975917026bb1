"""Optimizer steps, by PyTorch's formulas.

Each takes `rows`, one for each parameter: ``(parameter, gradient, state...)``. The arrays of a row
have one shape, type and device. Parameters and state are updated in place. float16 is stepped in
float32, and its state should be float32 too, since the square of a small gradient would vanish.
"""

from collections import defaultdict
from typing import Any

from tinynet import cpu
from tinynet.core.checks import check_floats, check_output, check_shape
from tinynet.core.devices import device_of, is_array, namespace
from tinynet.core.dtypes import Rows, float16, float32
from tinynet.cpu import library
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import Backend, Versions, backend, kernel
from tinynet.dispatch.copying import copy


def sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, weight_decay: float, nesterov: bool
) -> None:
    """Rows are ``(parameter, gradient, velocity)``, without the last if `momentum` is 0.

    >>> p, g = np.ones(1), np.full(1, 2.0)
    >>> dispatch.sgd_step([(p, g)], 0.1, 0, 0, 0, False)
    >>> p
    array([0.8])
    """
    settings = float(lr), float(momentum), float(dampening), float(weight_decay), bool(nesterov)
    _step("sgd_step", _sgd_step, rows, 3 if momentum else 2, *settings)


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
    """Rows are ``(parameter, gradient, mean, mean square)``. `step` counts from 1.

    >>> p, g = np.ones(1), np.full(1, 2.0)
    >>> dispatch.adam_step([(p, g, np.zeros(1), np.zeros(1))], 1, 0.1, 0.9, 0.999, 0, 0, False)
    >>> p
    array([0.9])
    """
    if step < 1:
        raise ValueError(f"adam_step: step counts from 1, but is {step}")
    shrink, decay = (1 - lr * weight_decay, 0.0) if decoupled else (1.0, weight_decay)
    step_size, unbias = lr / (1 - beta1**step), (1 - beta2**step) ** -0.5
    settings = [*map(float, (step_size, unbias, beta1, beta2, eps, decay, shrink))]
    _step("adam_step", _adam_step, rows, 4, *settings)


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

    >>> p, g = np.ones(1), np.full(1, 2.0)
    >>> dispatch.rmsprop_step([(p, g, np.zeros(1))], 0.1, 0.75, 0, 0, 0, False)
    >>> p
    array([0.8])
    """
    settings = float(lr), float(alpha), float(eps), float(weight_decay), float(momentum)
    width = 3 + bool(momentum) + bool(centered)
    _step("rmsprop_step", _rmsprop_step, rows, width, *settings, bool(centered))


def _step(name: str, versions: Versions[..., None], rows: Rows, width: int, *settings: Any) -> None:
    """Check all the rows, then step them in groups that one call of a kernel can take."""
    if library.kernels and getattr(cpu, name)(rows, *settings) is not NotImplemented:
        return  # as usual, they made one group, which the kernel has checked
    for target, positions in _checked(name, rows, width):
        group = [rows[position] for position in positions]
        if group[0][0].dtype != float16:
            versions[target](group, *settings)
            continue
        for row in group:
            wide = [x if x.dtype == float32 else copy(x, dtype=float32) for x in row]
            _step(name, versions, [wide], width, *settings)
            for result, array in zip([wide[0], *wide[2:]], [row[0], *row[2:]], strict=True):
                if result is not array:
                    copy(result, out=array)


@remembered
def _checked(name: str, rows: Rows, width: int) -> list[tuple[Backend, list[int]]]:
    """For each backend, type, device and layout among `rows`: the backend, and their positions."""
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
            is_wider = (parameter.dtype, array.dtype) == (float16, float32)
            check_shape(name, "a parameter and its state", array, parameter.shape)
            check_output(name, "a parameter and its state", array, array if is_wider else parameter)
        is_row_major = all(array.flags.c_contiguous for array in row)
        target = backend(name, *row)  # by row, so that an empty one slows no other down
        groups[target, parameter.dtype, device_of(parameter), is_row_major].append(position)
    return [(target, positions) for (target, *_), positions in groups.items()]


@kernel(cpu.sgd_step, may_decline=True)
def _sgd_step(
    rows: Rows, lr: float, momentum: float, dampening: float, decay: float, nesterov: bool
) -> None:
    for parameter, gradient, *state in rows:
        step = gradient + decay * parameter if decay else gradient
        if momentum:
            (velocity,) = state
            velocity[...] = momentum * velocity + (1 - dampening) * step
            step = step + momentum * velocity if nesterov else velocity
        parameter -= lr * step


@kernel(cpu.adam_step, may_decline=True)
def _adam_step(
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


@kernel(cpu.rmsprop_step, may_decline=True)
def _rmsprop_step(
    rows: Rows, lr: float, alpha: float, eps: float, decay: float, momentum: float, centered: bool
) -> None:
    for parameter, gradient, square, *state in rows:
        step = gradient + decay * parameter if decay else gradient
        square[...] = variance = alpha * square + (1 - alpha) * step * step
        if centered:
            mean = state[-1]
            mean[...] = alpha * mean + (1 - alpha) * step
            variance = (square - mean * mean).clip(0)  # rounding can take it below
        step = step / (namespace(square).sqrt(variance) + eps)
        if momentum:
            velocity = state[0]
            velocity[...] = step = momentum * velocity + step
        parameter -= lr * step
