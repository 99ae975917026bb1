"""What the optimizers that treat each element alone share: settings, moments, parts of a step."""

from collections.abc import Iterable
from typing import Any

from tinynet import dispatch
from tinynet.core.dtypes import Array, float32
from tinynet.core.layout import is_writable
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.optim.optimizer import Group, Optimizer

_HINTS = ("foreach", "fused", "capturable")  # they choose among PyTorch's implementations
_NOT_NEGATIVE = (
    "lr", "momentum", "weight_decay", "eps", "alpha", "rho", "lr_decay", "momentum_decay",
    "initial_accumulator_value",
)  # fmt: skip


class Elementwise(Optimizer):
    """A method that keeps `_moments` for each element. It defines `_move`, or all of `update`."""

    _moments: tuple[str, ...] = ()  # the names of its state that has the parameter's shape
    _required: tuple[str, ...] = ()  # the state that every step leaves
    _decoupled = False  # how it decays weights, unless the group says
    _unconverted: set[Tensor] | None = None  # the parameters whose state is still as it was loaded

    def __init__(self, params: Iterable[Any], defaults: Group, **hints: bool | None) -> None:
        name = type(self).__name__
        if hints.pop("differentiable", False):
            raise ValueError(f"{name}: differentiable=True is not supported")
        if unknown := [key for key in hints if key not in _HINTS]:
            raise TypeError(f"{name}: there is no argument {unknown[0]!r}")
        super().__init__(params, defaults)

    def check(self, group: Group) -> None:
        name = type(self).__name__
        own = {key: group[key] for key in self.defaults if key in group}  # the rest are the user's
        for key in _NOT_NEGATIVE:
            if not own.get(key, 0) >= 0:
                raise ValueError(f"{name}: {key} must not be negative, but got {group[key]}")
        if own.get("rho", 0) > 1:
            raise ValueError(f"{name}: rho must not exceed 1, but got {group['rho']}")
        betas = own.get("betas", (0, 0))
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{name}: betas must be two values in [0, 1), but got {betas}")
        if own.get("nesterov") and (not group["momentum"] or group["dampening"]):
            raise ValueError(f"{name}: nesterov needs momentum and no dampening")
        if group.get("differentiable"):
            raise ValueError(f"{name}: differentiable=True is not supported")
        if group.get("amsgrad") and "max_exp_avg_sq" not in self._moments:
            raise ValueError(f"{name}: amsgrad=True is only for Adam and AdamW")

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "param_groups" in state_dict:  # an older state lacks the options that came later
            later = dict(maximize=False, amsgrad=False, decoupled_weight_decay=self._decoupled)
            later = {key: value for key, value in later.items() if key in self.defaults}
            groups = [group | (later | group) for group in state_dict["param_groups"]]
            state_dict = {**state_dict, "param_groups": groups}
        super().load_state_dict(state_dict)

    def _fitted(self, label: str, parameter: Tensor, state: Any) -> Any:
        kind = type(self)
        if kind.step is Optimizer.step and kind.update.__module__.startswith("tinynet."):
            return self._converted(label, parameter, state)
        # A subclass may keep anything under our names, unless it turns out to call our update.
        vars(self).setdefault("_unconverted", set()).add(parameter)
        return state

    def _converted(self, label: str, parameter: Tensor, state: dict[str, Any]) -> dict[str, Any]:
        """`state` as the kernels need it: an int for the step, and moments like the parameter."""
        lacking = [key for key in self._required if key not in state]
        is_nadams = "mu_product" in state and "mu_product" not in self._required
        if 0 < len(lacking) < len(self._required) or is_nadams:
            raise ValueError(f"{label} has another optimizer's state: {list(state)}")
        result = dict(state)
        if self._required and not lacking:
            result["step"] = int(state["step"])
        for key in self._moments:
            if state.get(key) is not None:
                moment = _zeros_for(parameter)
                values = as_tensor(state[key], moment.dtype, parameter.device)
                if values.shape != parameter.shape:
                    raise ValueError(
                        f"{label}: {key} has shape {values.shape}, not {parameter.shape}"
                    )
                result[key] = moment.copy_(values)
        return result

    def _prepare(self, group: Group, parameters: list[Tensor]) -> None:
        if group.get("amsgrad") or group.get("differentiable"):
            self.check(group)  # it may have been edited by hand
        if self._unconverted:
            label = f"{type(self).__name__}: a loaded parameter"
            for parameter in self._unconverted.intersection(parameters):
                state = self.state[parameter]
                state.update(self._converted(label, parameter, state))
                self._unconverted.remove(parameter)

    def _rows(self, group: Group, parameters: list[Any], names: Iterable[str]) -> list[list[Array]]:
        """For each parameter: itself, the gradient to descend, and its moments by name."""
        rows = []
        for parameter in parameters:
            state = self.state[parameter]
            row = [parameter.array, parameter._grad.array]
            for name in names:
                moment = state.get(name)
                if moment is None:
                    moment = state[name] = self._new_moment(group, parameter)
                row.append(moment.array)
            rows.append(row)
        if group.get("maximize"):
            for row in rows:
                row[1] = dispatch.map("neg", row[1])
        return rows

    def _new_moment(self, group: Group, parameter: Tensor) -> Tensor:
        return _zeros_for(parameter)

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        self._prepare(group, parameters)
        if not all(is_writable(parameter.array) for parameter in parameters):
            raise ValueError(f"{type(self).__name__}: a parameter is read-only or expanded")
        lr, decay = float(group["lr"]), float(group["weight_decay"])
        rows = self._rows(group, parameters, self._moments)
        for parameter, (values, gradient, *moments) in zip(parameters, rows, strict=True):
            if decay and group.get("decoupled_weight_decay", self._decoupled):
                dispatch.map("mul", values, 1 - lr * decay, out=values)
            elif decay:
                gradient = dispatch.map(
                    "a + b * c", gradient, decay, values, dtype=moments[0].dtype
                )
            state = self.state[parameter]
            state["step"] = state.get("step", 0) + 1
            self._move(group, state, values, gradient, *moments)

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        """Step one parameter. `row` is it, its gradient with any weight decay, and its moments."""
        raise NotImplementedError


def _zeros_for(parameter: Tensor) -> Tensor:
    """In the parameter's layout, and in at least float32."""
    return parameter.detach().to(max(parameter.dtype, float32)).clone().zero_()


def follow(mean: Array, x: Array, beta: float) -> None:
    """mean = beta * mean + (1 - beta) * x"""
    dispatch.map("a * b + c * d", beta, mean, 1 - beta, x, out=mean)


def follow_square(mean: Array, x: Array, beta: float) -> None:
    """mean = beta * mean + (1 - beta) * x**2"""
    dispatch.map("a * b + c * d * d", beta, mean, 1 - beta, x, out=mean)


def descend(
    parameter: Array, rate: float, slope: Array, square: Array, eps: float, weight: float = 1.0
) -> None:
    """parameter -= rate * slope / (sqrt(square / weight) + eps)"""
    inputs = parameter, rate, slope, square, weight**-0.5, float(eps)
    dispatch.map("a - b * c / (sqrt(d) * e + f)", *inputs, out=parameter)
