"""SGD, Adam, AdamW and RMSprop. Each steps all its parameters in one kernel call."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tinynet import dispatch
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor
from tinynet.optim.elementwise import Elementwise, descend, follow, follow_square
from tinynet.optim.optimizer import Group


class SGD(Elementwise):
    """Gradient descent, with optional momentum. For each parameter p with gradient g::

        g = g + weight_decay * p
        v = momentum * v + (1 - dampening) * g
        p = p - lr * v

    The first step sets ``v = g``, as does every step without momentum. With `nesterov` the step is
    along ``g + momentum * v``, which needs momentum and no dampening. `params` lists tensors, or
    groups as for :class:`Optimizer`.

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
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
        super().__init__(params, dict(settings, nesterov=nesterov, maximize=maximize), **hints)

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
            rows = self._rows(group, batch, self._moments if momentum else ())
            dispatch.sgd_step(rows, lr, momentum, dampening, decay, group["nesterov"])


class Adam(Elementwise):
    """Steps along a running mean of the gradient, divided by its running root mean square.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with m and v starting at 0::

        g = g + weight_decay * p
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        p = p - lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + eps)

    `betas` is ``(beta1, beta2)``. `params` lists tensors, or groups as for :class:`Optimizer`.
    `amsgrad` divides by the largest v so far. `decoupled_weight_decay` steps as in :class:`AdamW`.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.Adam([p], lr=0.1)
    >>> (1000 * p).backward()
    >>> optimizer.step()  # by about lr, however steep the slope
    >>> round(p.item(), 3)
    0.9
    """

    _moments = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    _required = ("step", "exp_avg", "exp_avg_sq")
    _decoupled = False

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad)
        settings.update(maximize=maximize, decoupled_weight_decay=decoupled_weight_decay)
        super().__init__(params, settings, **hints)

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        decoupled = group.get("decoupled_weight_decay", self._decoupled)
        if self._decoupled and not decoupled:
            self.check(group)  # it may have been edited by hand
        if group.get("amsgrad"):
            return super().update(group, parameters)
        self._prepare(group, parameters)
        settings = (group["lr"], *group["betas"], group["eps"], group["weight_decay"], decoupled)
        batches = defaultdict(list)
        for parameter in parameters:
            step = self.state[parameter].get("step", 0) + 1
            batches[step].append(parameter)
        for step, batch in batches.items():
            dispatch.adam_step(self._rows(group, batch, ("exp_avg", "exp_avg_sq")), step, *settings)
            for parameter in batch:
                self.state[parameter]["step"] = step

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        """The step with `amsgrad`, which has no kernel."""
        parameter, gradient, mean, square, largest = row
        (beta1, beta2), t = map(float, group["betas"]), state["step"]
        follow(mean, gradient, beta1)
        follow_square(square, gradient, beta2)
        dispatch.map("maximum", largest, square, out=largest)
        step_size = float(group["lr"]) / (1 - beta1**t)
        descend(parameter, step_size, mean, largest, group["eps"], 1 - beta2**t)


class AdamW(Adam):
    """:class:`Adam`, except that weight decay shrinks the parameter rather than joining g.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with m and v starting at 0::

        p = (1 - lr * weight_decay) * p
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        p = p - lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + eps)

    `betas` is ``(beta1, beta2)``. `params` lists tensors, or groups as for :class:`Optimizer`.
    `amsgrad` divides by the largest v so far.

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
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        **hints: Any,
    ) -> None:
        settings = lr, betas, eps, weight_decay, amsgrad
        super().__init__(params, *settings, maximize=maximize, decoupled_weight_decay=True, **hints)

    def check(self, group: Group) -> None:
        super().check(group)
        if group["weight_decay"] and not group.get("decoupled_weight_decay", True):
            raise ValueError(
                f"{type(self).__name__}: decoupled_weight_decay must be True, but is False with "
                f"weight_decay={group['weight_decay']}. Use Adam."
            )


class RMSprop(Elementwise):
    """Steps along the gradient, divided by its running root mean square.

    For each parameter p with gradient g, with v and b starting at 0::

        g = g + weight_decay * p
        v = alpha * v + (1 - alpha) * g**2
        b = momentum * b + g / (sqrt(v) + eps)
        p = p - lr * b

    `centered` subtracts the squared running mean of g from v under the root. `params` lists
    tensors, or groups as for :class:`Optimizer`.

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
        maximize: bool = False,
        foreach: bool | None = None,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, alpha=alpha, eps=eps, weight_decay=weight_decay, momentum=momentum)
        super().__init__(params, dict(settings, centered=centered, maximize=maximize), **hints)

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        self._prepare(group, parameters)
        names = ["square_avg"]
        if group["momentum"]:
            names.append("momentum_buffer")
        if group["centered"]:
            names.append("grad_avg")
        rows = self._rows(group, parameters, names)
        settings = group["lr"], group["alpha"], group["eps"], group["weight_decay"]
        dispatch.rmsprop_step(rows, *settings, group["momentum"], group["centered"])
        for parameter in parameters:
            state = self.state[parameter]
            state["step"] = state.get("step", 0) + 1
