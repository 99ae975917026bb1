"""Optimizer steps, by PyTorch's formulas.

Each takes `rows`, one for each parameter: ``(parameter, gradient, state...)``. The arrays of a row
have one shape, type and device. Parameters and state are updated in place.
"""

from collections import defaultdict

from tinynet import cpu, cuda
from tinynet.core.checks import check_floats, check_output, check_shape
from tinynet.core.devices import device_of, is_array, namespace
from tinynet.core.dtypes import Rows
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import Backend, backend, kernel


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
    for target, group in _groups("sgd_step", rows, 3 if momentum else 2):
        _sgd_step[target](group, *settings)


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
    for target, group in _groups("adam_step", rows, 4):
        _adam_step[target](group, *settings)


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
    for target, group in _groups("rmsprop_step", rows, 3 + bool(momentum) + bool(centered)):
        _rmsprop_step[target](group, *settings, bool(centered))


def _groups(name: str, rows: Rows, width: int) -> list[tuple[Backend, Rows]]:
    """The rows, checked, in groups that one call of a kernel can take."""
    groups = _checked(name, rows, width)
    return [(target, [rows[position] for position in positions]) for target, positions in groups]


@remembered
def _checked(name: str, rows: Rows, width: int) -> list[tuple[Backend, list[int]]]:
    """For each type, device and layout among `rows`: the backend, and those rows' positions."""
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
        is_row_major = all(array.flags.c_contiguous for array in row)
        groups[parameter.dtype, device_of(parameter), is_row_major].append(position)
    return [
        (backend(name, *[x for i in positions for x in rows[i]]), positions)
        for positions in groups.values()
    ]


@kernel(cpu.sgd_step, cuda.sgd_step)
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


@kernel(cpu.adam_step, cuda.adam_step)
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


@kernel(cpu.rmsprop_step, cuda.rmsprop_step)
def _rmsprop_step(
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
