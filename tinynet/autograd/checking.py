"""Gradients against finite differences."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from tinynet.autograd.engine import grad
from tinynet.core import devices
from tinynet.core.dtypes import Array, float64
from tinynet.core.graph import Storage, clock
from tinynet.core.modes import enable_grad, observe
from tinynet.core.random import get_rng_state, set_rng_state
from tinynet.core.tensor import Tensor, tensors_in, wrap

_STEP_SHRINK = 8  # how much smaller the second step is, which tells a kink from a curve
_MIN_KINK = 10  # in tolerances: slopes that differ by less than this are rounding


def gradcheck(
    fn: Callable[..., Any],
    inputs: Any,
    order: int = 1,
    *,
    eps: float = 1e-6,
    atol: float = 1e-6,
    rtol: float = 1e-5,
) -> bool:
    """Compare the gradients of ``fn(*inputs)`` with central differences, up to `order`.

    For each element x, the gradient must be within ``atol + rtol * abs(slope)`` of
    ``slope = (f(x + eps) - f(x - eps)) / (2 * eps)``, where f is a randomly weighted sum of the
    outputs. At a kink, any gradient between the two one-sided slopes is right.

    `fn` is a function or a Module, whose parameters are checked too. The inputs that require a
    gradient are checked, or all float inputs if none does. Every tensor that `fn` touches is
    replaced by a float64 copy for the duration, and every call draws the same random numbers, so
    nothing has changed afterwards.

    Returns True, or raises a RuntimeError that names the input, the element and both values.

    >>> tn.autograd.gradcheck(nn.BatchNorm(3), tn.arange(12.0).sin().reshape(4, 3), order=2)
    True
    """
    if order < 1 or not eps > 0:
        raise ValueError(f"gradcheck: order and eps must be positive, but got {order} and {eps}")
    args = list(inputs) if isinstance(inputs, tuple | list) else [inputs]
    args = [wrap(x) if devices.is_array(x) else x for x in args]
    checked = _tensors_to_check(fn, args)
    points = {x: np.array(x.detach().cpu().numpy(), float64, order="C") for x in checked}
    for level in range(order):
        with _evaluated(fn, args, points, level) as total:
            centre = total.item()
            gradients = [g.detach().cpu().numpy() for g in _gradients(total, list(points))]
        first = next(iter(points))
        if np.isfinite(centre) and _value(fn, args, points, level, first, shift=0) != centre:
            raise RuntimeError("gradcheck: fn gives different results for the same inputs")
        for (x, name), gradient in zip(checked.items(), gradients, strict=True):
            value = partial(_value, fn, args, points, level, x)
            for index in _suspects(value, points[x], gradient, eps, atol):
                slope = partial(_slope, value, centre, points[x], index)
                if fault := _fault(float(gradient[index]), slope, eps, atol, rtol):
                    where = f"order {level + 1}, {name}, element {index}"
                    raise RuntimeError(f"gradcheck: {where}: {fault}")
    return True


def _tensors_to_check(fn: Callable[..., Any], args: list[Any]) -> dict[Tensor, str]:
    """Each tensor once, with its name."""
    floats = [(f"input {i}", x) for i, arg in enumerate(args) for x in _floats_in(arg)]
    named = [(name, x) for name, x in floats if x.requires_grad] or floats
    parameters: Any = getattr(fn, "named_parameters", list)()
    named += [(f"parameter {name}", x) for name, x in parameters if x.requires_grad]
    checked: dict[Tensor, str] = {}
    for name, x in named:
        if x.numel():
            checked.setdefault(x, name)
    if not checked:
        raise ValueError("gradcheck: the inputs hold no floats, so there is nothing to check")
    return checked


def _floats_in(value: object) -> list[Tensor]:
    return [x for x in tensors_in(value) if x.dtype.kind == "f"]


@contextmanager
def _evaluated(
    fn: Callable[..., Any], args: list[Any], points: dict[Tensor, Array], level: int
) -> Iterator[Tensor]:
    """A random sum of the derivatives of order `level`, where the tensors hold `points`."""
    random = np.random.default_rng(0)
    with _sandbox() as adopt, enable_grad():
        leaves = [adopt(x, point).requires_grad_() for x, point in points.items()]
        for x in tensors_in(args):
            adopt(x)
        outputs = _floats_in(fn(*args))
        if not any(y.numel() for y in outputs):
            raise ValueError("gradcheck: fn returns no floats, so there is nothing to check")
        for _ in range(level):
            # The square makes the upstream gradient depend on the inputs, as it does in use.
            total = _random_sum(outputs + [y * y for y in outputs], random)
            outputs = _gradients(total, leaves, create_graph=True)
        yield _random_sum(outputs, random)


def _value(
    fn: Any,
    args: list[Any],
    points: dict[Tensor, Array],
    level: int,
    x: Tensor,
    shift: Array | float,
) -> float:
    """The sum of :func:`_evaluated`, with `shift` added to x."""
    with _evaluated(fn, args, points | {x: np.asarray(points[x] + shift)}, level) as total:
        return total.item()


def _suspects(
    value: Callable[[Array], float], point: Array, gradient: Array, eps: float, atol: float
) -> Iterator[tuple[int, ...]]:
    """The elements that need a check of their own.

    One difference in a random direction clears a whole run of elements, to a tighter tolerance
    than any one of them gets. A run that fails is halved.
    """
    random = np.random.default_rng(1)
    runs = [np.arange(point.size)]
    while runs:
        run = runs.pop()
        if len(run) == 1:
            yield tuple(map(int, np.unravel_index(run[0], point.shape)))
            continue
        shift = np.zeros(point.shape)
        shift.flat[run] = eps * _weights(run.shape, random)
        with np.errstate(all="ignore"):
            moved = ((point + shift) - (point - shift)).flat[run]  # after rounding
            error = value(shift) - value(-shift) - (gradient.flat[run] * moved).sum()
        if not (moved.all() and abs(error) <= eps * atol / 2):
            runs += np.array_split(run, 2)[::-1]


def _slope(
    value: Callable[[Array], float], centre: float, point: Array, index: Any, step: float
) -> float:
    shift = np.zeros(point.shape)
    shift[index] = step
    start = float(point[index])
    moved = (start + step) - start  # after rounding
    return (value(shift) - centre) / moved if moved else np.nan


def _fault(
    claimed: float, slope: Callable[[float], float], eps: float, atol: float, rtol: float
) -> str | None:
    """What is wrong with the gradient `claimed`, if anything. NaN fails every comparison."""
    left, right = slope(-eps), slope(eps)
    central = (left + right) / 2
    tolerance = atol + rtol * abs(central)
    if abs(claimed - central) <= tolerance < np.inf:
        return None
    values = f"backward gives {claimed:.8g}, but finite differences give {central:.8g}"
    if not np.isfinite(central):
        return f"{values}. fn must be finite around the inputs, and eps large enough to move them."
    # On a smooth curve the two slopes draw together as the step shrinks. At a kink they do not.
    near_left, near_right = slope(-eps / _STEP_SHRINK), slope(eps / _STEP_SHRINK)
    margin = atol + rtol * abs(claimed)
    if abs(claimed - (near_left + near_right) / 2) <= margin < np.inf:
        return None  # a kink close by, which the smaller step does not reach
    is_kink = abs(near_right - near_left) > max(abs(right - left) / 2, _MIN_KINK * tolerance)
    if not is_kink:
        return f"the gradient is wrong: {values}"
    if min(left, right) - margin <= claimed <= max(left, right) + margin and margin < np.inf:
        return None
    return (
        f"{values}. There is a kink here, with slope {left:.8g} on the left and {right:.8g} on "
        "the right, and the gradient is not between them. Move the input off the kink to be sure."
    )


def _weights(shape: tuple[int, ...], random: "np.random.Generator") -> Array:
    """Both signs and nothing near 0: equal weights would hide errors that cancel."""
    draws = random.uniform(-1, 1, shape)
    return np.asarray(draws + np.copysign(0.5, draws))


def _random_sum(tensors: list[Tensor], random: "np.random.Generator") -> Tensor:
    terms = [(y * wrap(_weights(y.shape, random)).to(y.device)).sum() for y in tensors]
    return sum(terms[1:], terms[0])


def _gradients(total: Tensor, leaves: list[Tensor], create_graph: bool = False) -> list[Tensor]:
    found: Any = [None] * len(leaves)
    if total.requires_grad:
        found = grad(total, leaves, create_graph=create_graph, allow_unused=True)
    pairs = zip(found, leaves, strict=True)
    return [x.new_zeros(x.shape) if g is None else g for g, x in pairs]


@contextmanager
def _sandbox() -> Iterator[Callable[..., Tensor]]:
    """Until exit, each outside tensor that an op touches holds a float64 copy of its values."""
    originals: list[tuple[Tensor, dict[str, Any]]] = []
    own: set[Storage] = set()

    def adopt(x: Tensor, values: Any = None) -> Tensor:
        if x._storage not in own:
            values = x.array if values is None else devices.transfer(values, x.device)
            originals.append((x, vars(x).copy()))
            with devices.using(x.device):
                x.array = values.astype(float64 if x.dtype.kind == "f" else x.dtype)
            x._shadow = x._steps = None
            x._storage, x._node, x._view, x._grad = Storage(), None, None, None
            vars(x).pop("_resting_node", None)
            own.add(x._storage)
        return x

    def observer(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if name.endswith(" backward"):
            return run(*args, **kwargs)
        for x in tensors_in([args, kwargs]):
            if x._node is None or x._node.order < first_node:
                adopt(x)
            else:  # gradients that the engine hands out come from no op, yet belong to this call
                own.add(x._storage)
        result = run(*args, **kwargs)
        if name == "to" and result.dtype.kind == "f":  # so that .float() loses nothing
            result = run(args[0], result.device, float64)
        own.update(y._storage for y in tensors_in(result))
        return result

    first_node = next(clock)
    random_state = get_rng_state()
    try:
        with observe(observer):
            yield adopt
    finally:
        set_rng_state(random_state)
        for x, attributes in originals:
            vars(x).clear()
            vars(x).update(attributes)
