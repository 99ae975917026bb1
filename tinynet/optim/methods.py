"""SGD, Adam, AdamW and RMSprop. Each steps all its parameters in one kernel call.

They accept `foreach` and `fused`, which choose among PyTorch's implementations, and ignore them.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tinynet import dispatch
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor
from tinynet.optim.optimizer import Group, Optimizer


class _Method(Optimizer):
    def check(self, group: Group) -> None:
        name = type(self).__name__
        for key in ("lr", "momentum", "weight_decay", "eps", "alpha"):
            if not group.get(key, 0) >= 0:
                raise ValueError(f"{name}: {key} must not be negative, but got {group[key]}")
        betas = group.get("betas", (0, 0))
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{name}: betas must be two values in [0, 1), but got {betas}")
        if group.get("nesterov") and (not group["momentum"] or group["dampening"]):
            raise ValueError(f"{name}: nesterov needs momentum and no dampening")
        if unsupported := [key for key in ("amsgrad", "maximize") if group.get(key)]:
            raise ValueError(f"{name}: {unsupported[0]}=True is not supported")

    def _rows(self, parameters: list[Any], names: Iterable[str]) -> list[list[Array]]:
        """For each parameter: itself, its gradient, and its state by name, which starts at zero."""
        rows = []
        for parameter in parameters:
            state = self.state[parameter]
            row = [parameter.array, parameter._grad.array]
            for name in names:
                if state.get(name) is None:
                    state[name] = parameter.detach().clone().zero_()
                row.append(state[name].array)
            rows.append(row)
        return rows

    def _count_step(self, parameters: list[Tensor]) -> None:
        for parameter in parameters:
            state = self.state[parameter]
            state["step"] = state.get("step", 0) + 1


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
        lr, momentum, decay = group["lr"], group["momentum"], group["weight_decay"]
        batches = defaultdict(list)
        for parameter in parameters:
            # A parameter's first velocity is the gradient itself, undamped.
            dampening = group["dampening"] if self.state[parameter] else 0
            batches[dampening].append(parameter)
        for dampening, batch in batches.items():
            rows = self._rows(batch, ["momentum_buffer"] if momentum else [])
            dispatch.sgd_step(rows, lr, momentum, dampening, decay, group["nesterov"])


class Adam(_Method):
    """Steps along a running mean of the gradient, divided by its running root mean square.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with m and v starting at 0::

        g = g + weight_decay * p
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        p = p - lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + eps)

    `betas` is ``(beta1, beta2)``. `params` lists tensors, or groups as for :class:`Optimizer`.
    PyTorch's `foreach` and `fused` are ignored.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.Adam([p], lr=0.1)
    >>> (1000 * p).backward()
    >>> optimizer.step()  # by about lr, however steep the slope
    >>> round(p.item(), 3)
    0.9
    """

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
        beta1, beta2 = group["betas"]
        settings = (group["lr"], beta1, beta2, group["eps"], group["weight_decay"], self._decoupled)
        batches = defaultdict(list)
        for parameter in parameters:
            step = self.state[parameter].get("step", 0) + 1
            batches[step].append(parameter)
        for step, batch in batches.items():
            dispatch.adam_step(self._rows(batch, ("exp_avg", "exp_avg_sq")), step, *settings)
            self._count_step(batch)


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
        names = ["square_avg"]
        if group["momentum"]:
            names.append("momentum_buffer")
        if group["centered"]:
            names.append("grad_avg")
        keys = ("lr", "alpha", "eps", "weight_decay", "momentum", "centered")
        dispatch.rmsprop_step(self._rows(parameters, names), *(group[key] for key in keys))
        self._count_step(parameters)
