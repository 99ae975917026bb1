"""Gradients against finite differences."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinynet import _devices, _random
from tinynet._dtypes import float64
from tinynet._graph import Node, Storage
from tinynet._modes import enable_grad, observe
from tinynet._tensor import Tensor, wrap
from tinynet.autograd.engine import grad
from tinynet.autograd.recording import tensors_in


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

    `fn` is a function or a Module, whose parameters are checked too. The inputs that require a
    gradient are checked, or all float inputs if none does. Every tensor that `fn` touches is
    replaced by a float64 copy for the duration, and every call draws the same random numbers, so
    nothing has changed afterwards. At a kink, any gradient between the two one-sided slopes is
    right.

    Returns True, or raises a RuntimeError that names the input, the element and both values.
    """
    if order < 1:
        raise ValueError(f"gradcheck: order must be at least 1, but got {order}")
    args = list(inputs) if isinstance(inputs, tuple | list) else [inputs]
    args = [wrap(x) if _devices.is_array(x) else x for x in args]
    floats = {f"input {i}": x for i, x in enumerate(tensors_in(args)) if x.dtype.kind == "f"}
    checked = {name: x for name, x in floats.items() if x.requires_grad} or floats
    for name, parameter in getattr(fn, "named_parameters", list)():
        if parameter.requires_grad:
            checked[f"parameter {name}"] = parameter
    if not checked:
        raise ValueError("gradcheck: there is no float Tensor among the inputs to check")
    checked = dict({id(x): (name, x) for name, x in reversed(checked.items())}.values())
    points = {name: x.array.astype(float64) for name, x in reversed(checked.items())}

    def evaluate(level: int, with_gradients: bool = False) -> Any:
        """A random sum of the derivatives of order `level`, or the gradients of that sum."""
        random = np.random.default_rng(0)
        with _sandbox() as adopt, enable_grad():
            leaves = [
                adopt(checked[name], point).requires_grad_() for name, point in points.items()
            ]
            outputs = tensors_in(fn(*(adopt(x) if isinstance(x, Tensor) else x for x in args)))
            if not any(y.dtype.kind == "f" for y in outputs):
                raise TypeError("gradcheck: fn must return at least one float Tensor")
            for _ in range(level):
                # The square makes the upstream gradient depend on the inputs, as it does in use.
                total = _random_sum(outputs, random) + _random_sum([y * y for y in outputs], random)
                outputs = _gradients(total, leaves, create_graph=True)
            total = _random_sum(outputs, random)
            if with_gradients:
                return [g.detach().cpu().numpy() for g in _gradients(total, leaves)]
            return total.item()

    for level in range(order):
        centre = evaluate(level)
        for (name, point), gradient in zip(points.items(), evaluate(level, True), strict=True):
            for index in np.ndindex(point.shape):

                def slope(step: float) -> float:
                    start = float(point[index])  # noqa: B023
                    point[index] = start + step  # noqa: B023
                    moved, value = float(point[index]) - start, evaluate(level)  # noqa: B023
                    point[index] = start  # noqa: B023
                    return (value - centre) / moved if moved else np.nan  # noqa: B023

                if fault := _fault(float(gradient[index]), slope, eps, atol, rtol):
                    raise RuntimeError(
                        f"gradcheck: order {level + 1}, {name}, element {index}: {fault}"
                    )
    return True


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
    # On a smooth curve the two slopes draw together as the step shrinks. At a kink they do not.
    near_left, near_right = slope(-eps / 8), slope(eps / 8)
    if abs(claimed - (near_left + near_right) / 2) <= atol + rtol * abs(claimed) < np.inf:
        return None  # a kink close by, which the smaller step does not reach
    if not abs(near_right - near_left) > max(abs(right - left) / 2, 10 * tolerance):
        return f"the gradient is wrong: {values}"
    margin = atol + rtol * abs(claimed)
    if min(left, right) - margin <= claimed <= max(left, right) + margin and margin < np.inf:
        return None
    return (
        f"{values}. There is a kink here, with slope {left:.8g} on the left and {right:.8g} on "
        "the right, and the gradient is not between them. Move the input off the kink to be sure."
    )


def _random_sum(tensors: list[Tensor], random: "np.random.Generator") -> Any:
    """Weights of both signs and no zeros: a plain sum would hide errors that cancel."""
    total = 0
    for y in tensors:
        if y.dtype.kind == "f":
            weights = random.uniform(0.5, 1.5, y.shape) * random.choice([-1, 1], y.shape)
            total += (y * wrap(_devices.transfer(np.asarray(weights), y.device))).sum()  # type: ignore[assignment]
    return total


def _gradients(total: Tensor, leaves: list[Tensor], create_graph: bool = False) -> list[Tensor]:
    found: Any = [None] * len(leaves)
    if total.requires_grad:
        found = grad(total, leaves, create_graph=create_graph, allow_unused=True)
    pairs = zip(found, leaves, strict=True)
    return [wrap(x.xp.zeros_like(x.array)) if g is None else g for g, x in pairs]


@contextmanager
def _sandbox() -> Iterator[Callable[..., Tensor]]:
    """Until exit, each outside tensor that an op touches holds a float64 copy of its values."""
    originals: list[tuple[Tensor, dict[str, Any]]] = []
    own: set[Storage] = set()

    def adopt(x: Tensor, values: Any = None) -> Tensor:
        if x._storage not in own:
            values = x.array if values is None else values
            originals.append((x, vars(x).copy()))
            x.array = values.astype(float64 if x.dtype.kind == "f" else x.dtype)
            x._storage, x._node, x._view, x._grad = Storage(), None, None, None
            vars(x).pop("_resting_node", None)
            own.add(x._storage)
        return x

    def observer(name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if name.endswith(" backward"):
            return run(*args, **kwargs)
        for x in tensors_in([args, kwargs]):
            # Gradients that the engine hands out come from no op, yet belong to this call.
            adopt(x) if x._node is None or x._node.order < first_node else own.add(x._storage)
        result = run(*args, **kwargs)
        own.update(y._storage for y in tensors_in(result))
        return result

    first_node = Node("start", np.empty(0)).order
    random_state = _random.get_rng_state()
    try:
        with observe(observer):
            yield adopt
    finally:
        _random.set_rng_state(random_state)
        for x, attributes in originals:
            vars(x).clear()
            vars(x).update(attributes)
