"""SGD, Adam, AdamW and RMSprop. Each steps all its parameters in one kernel call."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tinynet import dispatch
from tinynet.core.dtypes import Array, Rows
from tinynet.core.tensor import Tensor
from tinynet.optim.elementwise import Elementwise, descend, follow, follow_square
from tinynet.optim.optimizer import Group


class _KernelMethod(Elementwise):
    """A method with a kernel. ``tn.compile`` keeps the rows, and calls `_step_rows` itself."""

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        self._prepare(group, parameters)
        rows = self._rows(group, parameters, self._moments_in_use(group))
        self._step_rows(group, [self.state[parameter] for parameter in parameters], rows)

    def _moments_in_use(self, group: Group) -> tuple[str, ...]:
        raise NotImplementedError

    def _step_rows(self, group: Group, states: list[dict[str, Any]], rows: Rows) -> None:
        raise NotImplementedError


class SGD(_KernelMethod):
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
        if group["dampening"]:  # a parameter's first velocity is the gradient itself, undamped
            first = [p for p in parameters if self.state[p].get("momentum_buffer") is None]
            parameters = [p for p in parameters if self.state[p].get("momentum_buffer") is not None]
            super().update(group | {"dampening": 0}, first)
        super().update(group, parameters)

    def _moments_in_use(self, group: Group) -> tuple[str, ...]:
        return self._moments if group["momentum"] else ()

    def _step_rows(self, group: Group, states: list[dict[str, Any]], rows: Rows) -> None:
        lr, momentum, decay = group["lr"], group["momentum"], group["weight_decay"]
        dispatch.sgd_step(rows, lr, momentum, group["dampening"], decay, group["nesterov"])


class Adam(_KernelMethod):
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
        if group.get("amsgrad"):
            return Elementwise.update(self, group, parameters)
        super().update(group, parameters)

    def _moments_in_use(self, group: Group) -> tuple[str, ...]:
        if self._decoupled and not group.get("decoupled_weight_decay", True):
            self.check(group)  # it may have been edited by hand
        return "exp_avg", "exp_avg_sq"

    def _step_rows(self, group: Group, states: list[dict[str, Any]], rows: Rows) -> None:
        decoupled = group.get("decoupled_weight_decay", self._decoupled)
        settings = (group["lr"], *group["betas"], group["eps"], group["weight_decay"], decoupled)
        steps = [state.get("step", 0) + 1 for state in states]
        batches = defaultdict(list)
        for step, row in zip(steps, rows):  # noqa: B905
            batches[step].append(row)
        for step, batch in batches.items():
            dispatch.adam_step(batch, step, *settings)
        for step, state in zip(steps, states):  # noqa: B905
            state["step"] = step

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


class RMSprop(_KernelMethod):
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

    def _moments_in_use(self, group: Group) -> tuple[str, ...]:
        names = ["square_avg"]
        if group["momentum"]:
            names.append("momentum_buffer")
        if group["centered"]:
            names.append("grad_avg")
        return tuple(names)

    def _step_rows(self, group: Group, states: list[dict[str, Any]], rows: Rows) -> None:
        settings = group["lr"], group["alpha"], group["eps"], group["weight_decay"]
        dispatch.rmsprop_step(rows, *settings, group["momentum"], group["centered"])
        for state in states:
            state["step"] = state.get("step", 0) + 1
