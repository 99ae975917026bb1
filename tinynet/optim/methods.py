"""SGD, Adam, AdamW and RMSprop. Each steps all its parameters in one kernel call.

They accept `foreach` and `fused`, which choose among PyTorch's implementations, and ignore them.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tinynet import dispatch
from tinynet.core.dtypes import Array, float32
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.optim.optimizer import Group, Optimizer


def _new_moment(parameter: Tensor) -> Tensor:
    """Zeros in the parameter's layout, and in at least float32."""
    return parameter.detach().to(max(parameter.dtype, float32)).clone().zero_()


class _Method(Optimizer):
    _moments: tuple[str, ...] = ()  # the names of its state that has the parameter's shape
    _required: tuple[str, ...] = ()  # the state that every step leaves
    _unconverted: set[Tensor] | None = None  # the parameters whose state is still as it was loaded

    def check(self, group: Group) -> None:
        name = type(self).__name__
        own = {key: group[key] for key in self.defaults if key in group}  # the rest are the user's
        for key in ("lr", "momentum", "weight_decay", "eps", "alpha"):
            if not own.get(key, 0) >= 0:
                raise ValueError(f"{name}: {key} must not be negative, but got {group[key]}")
        betas = own.get("betas", (0, 0))
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{name}: betas must be two values in [0, 1), but got {betas}")
        if own.get("nesterov") and (not group["momentum"] or group["dampening"]):
            raise ValueError(f"{name}: nesterov needs momentum and no dampening")
        for key in ("amsgrad", "maximize", "differentiable"):
            if group.get(key):
                raise ValueError(f"{name}: {key}=True is not supported")

    def _fitted(self, label: str, parameter: Tensor, state: Any) -> Any:
        kind = type(self)
        if kind.step is Optimizer.step and kind.update.__module__ == __name__:
            return self._converted(label, parameter, state)
        # A subclass may keep anything under our names, unless it turns out to call our update.
        vars(self).setdefault("_unconverted", set()).add(parameter)
        return state

    def _converted(self, label: str, parameter: Tensor, state: dict[str, Any]) -> dict[str, Any]:
        """`state` as the kernels need it: an int for the step, and moments like the parameter."""
        lacking = [key for key in self._required if key not in state]
        if 0 < len(lacking) < len(self._required) or "mu_product" in state:  # which is NAdam's
            raise ValueError(f"{label} has another optimizer's state: {list(state)}")
        result = dict(state)
        if self._required and not lacking:
            result["step"] = int(state["step"])
        for key in self._moments:
            if state.get(key) is not None:
                moment = _new_moment(parameter)
                values = as_tensor(state[key], moment.dtype, parameter.device)
                if values.shape != parameter.shape:
                    raise ValueError(
                        f"{label}: {key} has shape {values.shape}, not {parameter.shape}"
                    )
                result[key] = moment.copy_(values)
        return result

    def _prepare(self, group: Group, parameters: list[Tensor]) -> None:
        if group.get("amsgrad") or group.get("maximize") or group.get("differentiable"):
            self.check(group)  # it was edited by hand
        if self._unconverted:
            label = f"{type(self).__name__}: a loaded parameter"
            for parameter in self._unconverted.intersection(parameters):
                state = self.state[parameter]
                state.update(self._converted(label, parameter, state))
                self._unconverted.remove(parameter)

    def _rows(self, parameters: list[Any], names: Iterable[str]) -> list[list[Array]]:
        """For each parameter: itself, its gradient, and its state by name, which starts at zero."""
        rows = []
        for parameter in parameters:
            state = self.state[parameter]
            row = [parameter.array, parameter._grad.array]
            for name in names:
                moment = state.get(name)
                if moment is None:
                    moment = state[name] = _new_moment(parameter)
                row.append(moment.array)
            rows.append(row)
        return rows


class SGD(_Method):
    """Gradient descent, with optional momentum. For each parameter p with gradient g::

        g = g + weight_decay * p
        v = momentum * v + (1 - dampening) * g
        p = p - lr * v

    The first step sets ``v = g``, as does every step without momentum. With `nesterov` the step is
    along ``g + momentum * v``, which needs momentum and no dampening. `params` lists tensors, or
    groups as for :class:`Optimizer`. PyTorch's `foreach` and `fused` are ignored.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.SGD([p], lr=0.1, momentum=0.9)
    >>> for _ in range(2):
    ...     optimizer.zero_grad()
    ...     (2 * p).backward()
    ...     optimizer.step()
    ...     print(round(p.item(), 3))
    0.8
    0.42
    """

    _moments = ("momentum_buffer",)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        settings = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
        super().__init__(params, settings | {"nesterov": nesterov})

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        self._prepare(group, parameters)
        lr, momentum, decay = group["lr"], group["momentum"], group["weight_decay"]
        batches = {0: parameters}
        if group["dampening"]:
            batches = defaultdict(list)
            for parameter in parameters:
                # A parameter's first velocity is the gradient itself, undamped.
                is_first = self.state[parameter].get("momentum_buffer") is None
                batches[0 if is_first else group["dampening"]].append(parameter)
        for dampening, batch in batches.items():
            rows = self._rows(batch, self._moments if momentum else ())
            dispatch.sgd_step(rows, lr, momentum, dampening, decay, group["nesterov"])


class Adam(_Method):
    """Steps along a running mean of the gradient, divided by its running root mean square.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with m and v starting at 0::

        g = g + weight_decay * p
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        p = p - lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + eps)

    `betas` is ``(beta1, beta2)``. `params` lists tensors, or groups as for :class:`Optimizer`.
    A group with a true ``"decoupled_weight_decay"`` steps as in :class:`AdamW`. PyTorch's `foreach`
    and `fused` are ignored.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.Adam([p], lr=0.1)
    >>> (1000 * p).backward()
    >>> optimizer.step()  # by about lr, however steep the slope
    >>> round(p.item(), 3)
    0.9
    """

    _moments = ("exp_avg", "exp_avg_sq")
    _required = ("step", *_moments)
    _decoupled = False

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay))

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        self._prepare(group, parameters)
        decoupled = group.get("decoupled_weight_decay", self._decoupled)
        if self._decoupled and not decoupled:
            self.check(group)  # it may have been edited by hand
        settings = (group["lr"], *group["betas"], group["eps"], group["weight_decay"], decoupled)
        batches = defaultdict(list)
        for parameter in parameters:
            step = self.state[parameter].get("step", 0) + 1
            batches[step].append(parameter)
        for step, batch in batches.items():
            dispatch.adam_step(self._rows(batch, self._moments), step, *settings)
            for parameter in batch:
                self.state[parameter]["step"] = step


class AdamW(Adam):
    """:class:`Adam`, except that weight decay shrinks the parameter rather than joining g.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with m and v starting at 0::

        p = (1 - lr * weight_decay) * p
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        p = p - lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + eps)

    `betas` is ``(beta1, beta2)``. `params` lists tensors, or groups as for :class:`Optimizer`.
    PyTorch's `foreach` and `fused` are ignored.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.AdamW([p], lr=0.1, weight_decay=0.5)
    >>> (2 * p).backward()
    >>> optimizer.step()  # shrinks p to 0.95, then moves it by lr
    >>> round(p.item(), 3)
    0.85
    """

    _decoupled = True

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        *,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)

    def add_param_group(self, param_group: Group) -> None:
        # As in PyTorch, the saved state says how it decays. It is no default: older states lack it.
        super().add_param_group({"decoupled_weight_decay": True} | param_group)

    def check(self, group: Group) -> None:
        super().check(group)
        if group["weight_decay"] and not group.get("decoupled_weight_decay", True):
            raise ValueError(
                f"{type(self).__name__}: decoupled_weight_decay must be True, but is False with "
                f"weight_decay={group['weight_decay']}. Use Adam."
            )


class RMSprop(_Method):
    """Steps along the gradient, divided by its running root mean square.

    For each parameter p with gradient g, with v and b starting at 0::

        g = g + weight_decay * p
        v = alpha * v + (1 - alpha) * g**2
        b = momentum * b + g / (sqrt(v) + eps)
        p = p - lr * b

    `centered` subtracts the squared running mean of g from v under the root. `params` lists
    tensors, or groups as for :class:`Optimizer`. PyTorch's `foreach` is ignored.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.RMSprop([p], lr=0.1, alpha=0.75)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(p.item(), 3)
    0.8
    """

    _moments = ("square_avg", "momentum_buffer", "grad_avg")
    _required = ("step", "square_avg")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        foreach: bool | None = None,
    ) -> None:
        settings = dict(lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum)
        super().__init__(params, settings | {"centered": centered})

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        self._prepare(group, parameters)
        names = ["square_avg"]
        if group["momentum"]:
            names.append("momentum_buffer")
        if group["centered"]:
            names.append("grad_avg")
        rows = self._rows(parameters, names)
        settings = group["lr"], group["alpha"], group["eps"], group["weight_decay"]
        dispatch.rmsprop_step(rows, *settings, group["momentum"], group["centered"])
        for parameter in parameters:
            state = self.state[parameter]
            state["step"] = state.get("step", 0) + 1
