"""Limited-memory BFGS, a quasi-Newton method for full-batch problems."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tinynet import dispatch
from tinynet.core.dtypes import Array, float32
from tinynet.core.modes import enable_grad, no_grad
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import cat
from tinynet.ops.creation import zeros_like
from tinynet.optim.line_search import Point, strong_wolfe
from tinynet.optim.optimizer import Group, Optimizer

_LEAST_CURVATURE = 1e-10  # a step with less says nothing reliable about the Hessian


class LBFGS(Optimizer):
    """Steps by an estimate of the inverse Hessian, from the last `history_size` steps' gradients.

    :meth:`step` needs a closure that zeroes the gradients, computes the loss, calls ``backward()``
    and returns the loss. It takes one group of parameters, on one device.

    Args:
        lr: The length of a move, or the first one that the line search tries.
        max_iter: The most moves in one step.
        max_eval: The most calls of the closure in one step. By default, 5/4 of `max_iter`.
        tolerance_grad: A step ends once no element of the gradient is larger.
        tolerance_change: It also ends once the loss, or every parameter, changes by less.
        line_search_fn: None, or "strong_wolfe" to search for the length of each move.

    >>> p = nn.Parameter(tn.zeros(()))
    >>> optimizer = optim.LBFGS([p], line_search_fn="strong_wolfe")
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = (p - 3) ** 2
    ...     loss.backward()
    ...     return loss
    >>> optimizer.step(closure).item(), round(p.item(), 3)
    (9.0, 3.0)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        settings: Group = dict(lr=lr, max_iter=max_iter, max_eval=max_eval)
        settings.update(tolerance_grad=tolerance_grad, tolerance_change=tolerance_change)
        settings.update(history_size=history_size, line_search_fn=line_search_fn)
        super().__init__(params, settings)

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS: it takes one group of parameters, but got a second")
        super().add_param_group(param_group)

    def check(self, group: Group) -> None:
        lr, size, search = group["lr"], group["history_size"], group["line_search_fn"]
        if not (lr >= 0 and size >= 1 and search in (None, "strong_wolfe")):
            raise ValueError(
                "LBFGS: expected lr from 0, history_size from 1, and the line_search_fn None or "
                f"'strong_wolfe', but got {lr}, {size} and {search!r}"
            )

    def _fitted(self, label: str, parameter: Tensor, state: Any) -> Any:
        count = sum(p.numel() for p in self._parameters())
        if "d" in state and state["d"] is not None and state["d"].shape != (count,):
            raise ValueError(f"{label}: d has shape {state['d'].shape}, not {(count,)}")
        return state

    @no_grad
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if closure is None:
            raise TypeError(
                "LBFGS.step: it needs a closure that computes the loss and its gradient"
            )
        (group,), closure = self.param_groups, enable_grad(closure)
        state = self.state[group["params"][0]]
        state.setdefault("n_iter", 0)
        calls_allowed = state.setdefault("func_evals", 0) + group["max_eval"]
        first_loss, gradient = self._evaluate(closure)
        loss, least_change = float(first_loss), group["tolerance_change"]
        for move in range(1, group["max_iter"] + 1):
            if _largest(gradient) <= group["tolerance_grad"]:
                break
            direction, length = _plan_move(state, gradient, group)
            state.update(d=wrap(direction), t=length, prev_flat_grad=wrap(gradient), prev_loss=loss)
            start = Point(0, loss, _dot(gradient, direction), gradient)
            if start.slope > -least_change:
                break
            reach, origin = _largest(direction), self._joined(group["params"])
            if group["line_search_fn"]:
                trial = partial(self._try, closure, origin, direction)
                tries = calls_allowed - state["func_evals"]
                end = strong_wolfe(trial, start, length, tries, least_change / reach)
                length = state["t"] = end.length
                self._place(origin, direction, length)
            elif move < group["max_iter"]:
                end = self._try(closure, origin, direction, length)
            else:  # the next step begins by evaluating there
                self._place(origin, direction, length)
                break
            loss, gradient = end.loss, end.gradient
            is_stuck = reach * length <= least_change or abs(loss - start.loss) < least_change
            if is_stuck or state["func_evals"] >= calls_allowed:
                break
        return first_loss

    def _joined(self, tensors: list[Tensor]) -> Array:
        """All their elements in one new vector, in at least float32."""
        dtype = max(float32, *(x.dtype for x in tensors))
        return cat([x.to(dtype).reshape(-1) for x in tensors]).array

    def _evaluate(self, closure: Callable[[], Any]) -> tuple[Any, Array]:
        loss, parameters = closure(), self._parameters()
        if loss is None:
            raise TypeError("LBFGS.step: the closure must return the loss, but returned None")
        self.state[parameters[0]]["func_evals"] += 1
        return loss, self._joined([zeros_like(p) if p.grad is None else p.grad for p in parameters])

    def _place(self, origin: Array, direction: Array, length: float) -> None:
        parameters = self._parameters()
        values = wrap(dispatch.map("a + b * c", origin, length, direction))
        for p, part in zip(parameters, values.split([p.numel() for p in parameters]), strict=True):
            p.copy_(part.reshape(p.shape))

    def _try(self, closure: Any, origin: Array, direction: Array, length: float) -> Point:
        self._place(origin, direction, length)
        loss, gradient = self._evaluate(closure)
        return Point(length, float(loss), _dot(gradient, direction), gradient)


def _plan_move(state: dict[str, Any], gradient: Array, group: Group) -> tuple[Array, float]:
    """Learn from the last move, and give the direction and the length of the next."""
    state["n_iter"] += 1
    direction, lr = dispatch.map("neg", gradient), float(group["lr"])
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        total = float(dispatch.reduce("sum", (0,), gradient, formula="abs"))
        return direction, lr / max(1, total)
    change = dispatch.map("sub", gradient, state["prev_flat_grad"].array)
    move = dispatch.map("mul", state["d"].array, float(state["t"]))
    curvature = _dot(change, move)
    if curvature > _LEAST_CURVATURE:
        state["H_diag"] = curvature / _dot(change, change)
        for key, new in dict(old_dirs=wrap(change), old_stps=wrap(move), ro=1 / curvature).items():
            state[key] = [*state[key], new][-group["history_size"] :]

    # The two-loop recursion multiplies by the estimate without ever forming it.
    parts = zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True)
    history = [(change.array, move.array, float(weight)) for change, move, weight in parts]
    shares = []
    for change, move, weight in reversed(history):
        shares.append(weight * _dot(move, direction))
        dispatch.map("a - b * c", direction, shares[-1], change, out=direction)
    dispatch.map("mul", direction, float(state["H_diag"]), out=direction)
    for change, move, weight in history:
        share = shares.pop() - weight * _dot(change, direction)
        dispatch.map("a + b * c", direction, share, move, out=direction)
    return direction, lr


def _dot(a: Array, b: Array) -> float:
    return float(dispatch.reduce("sum", (0,), a, b, formula="mul"))


def _largest(x: Array) -> float:
    return float(dispatch.reduce("max", (0,), x, formula="abs")) if x.size else 0.0
