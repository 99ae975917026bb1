"""The methods that have no kernel of their own. Each is a few passes of `map`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor, wrap
from tinynet.optim.elementwise import Elementwise, descend, follow, follow_square
from tinynet.optim.optimizer import Group


class Adagrad(Elementwise):
    """Steps along the gradient, divided by the root of the sum of all its squares so far.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with s starting at
    `initial_accumulator_value`::

        g = g + weight_decay * p
        s = s + g**2
        p = p - lr / (1 + (t - 1) * lr_decay) * g / (sqrt(s) + eps)

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.Adagrad([p], lr=0.1)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(p.item(), 3)
    0.9
    """

    _moments = ("sum",)
    _required = ("step", *_moments)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay)
        settings.update(initial_accumulator_value=initial_accumulator_value, maximize=maximize)
        super().__init__(params, settings, **hints)

    def _new_moment(self, group: Group, parameter: Tensor) -> Tensor:
        return super()._new_moment(group, parameter).fill_(group["initial_accumulator_value"])

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        parameter, gradient, total = row
        dispatch.map("a + b * b", total, gradient, out=total)
        rate = group["lr"] / (1 + (state["step"] - 1) * group["lr_decay"])
        descend(parameter, float(rate), gradient, total, group["eps"])


class Adadelta(Elementwise):
    """Scales the gradient by the ratio of two running root mean squares: the steps' and its own.

    For each parameter p with gradient g, with v and u starting at 0::

        g = g + weight_decay * p
        v = rho * v + (1 - rho) * g**2
        d = sqrt((u + eps) / (v + eps)) * g
        u = rho * u + (1 - rho) * d**2
        p = p - lr * d

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.Adadelta([p], lr=1.0)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(p.item(), 3)
    0.997
    """

    _moments = ("square_avg", "acc_delta")
    _required = ("step", *_moments)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize)
        super().__init__(params, settings, **hints)

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        parameter, gradient, square, step_square = row
        lr, rho, eps = float(group["lr"]), float(group["rho"]), float(group["eps"])
        follow_square(square, gradient, rho)
        step = dispatch.map("sqrt((a + c) / (b + c)) * d", step_square, square, eps, gradient)
        follow_square(step_square, step, rho)
        dispatch.map("a - b * c", parameter, lr, step, out=parameter)


class Adamax(Elementwise):
    """:class:`Adam`, with a fading maximum of the gradient's size for its root mean square.

    For each parameter p with gradient g, at its step t = 1, 2, ..., with m and u starting at 0::

        g = g + weight_decay * p
        m = beta1 * m + (1 - beta1) * g
        u = max(beta2 * u, abs(g) + eps)
        p = p - lr * (m / (1 - beta1**t)) / u

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.Adamax([p], lr=0.1)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(p.item(), 3)
    0.9
    """

    _moments = ("exp_avg", "exp_inf")
    _required = ("step", *_moments)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize)
        super().__init__(params, settings, **hints)

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        parameter, gradient, mean, largest = row
        (beta1, beta2), eps = map(float, group["betas"]), float(group["eps"])
        follow(mean, gradient, beta1)
        dispatch.map("maximum(a * b, abs(c) + d)", beta2, largest, gradient, eps, out=largest)
        rate = float(group["lr"]) / (1 - beta1 ** state["step"])
        dispatch.map("a - b * c / d", parameter, rate, mean, largest, out=parameter)


class NAdam(Elementwise):
    """:class:`Adam` with Nesterov's momentum, which warms up at a pace set by `momentum_decay`.

    With Adam's m and v, and P(t) the product of mu(1) to mu(t)::

        mu(t) = beta1 * (1 - 0.96 ** (t * momentum_decay) / 2)
        d = mu(t + 1) * m / (1 - P(t + 1)) + (1 - mu(t)) * g / (1 - P(t))
        p = p - lr * d / (sqrt(v / (1 - beta2**t)) + eps)

    `decoupled_weight_decay` decays as :class:`AdamW` does.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.NAdam([p], lr=0.1)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(p.item(), 3)
    0.894
    """

    _moments = ("exp_avg", "exp_avg_sq")
    _required = ("step", "mu_product", *_moments)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize)
        settings.update(
            momentum_decay=momentum_decay, decoupled_weight_decay=decoupled_weight_decay
        )
        super().__init__(params, settings, **hints)

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        parameter, gradient, mean, square = row
        (beta1, beta2), t = map(float, group["betas"]), state["step"]
        mu, next_mu = (beta1 * (1 - 0.96 ** (i * group["momentum_decay"]) / 2) for i in (t, t + 1))
        state["mu_product"] = _scalar(float(state.get("mu_product", 1)) * np.float32(mu))
        product = float(state["mu_product"])
        follow(mean, gradient, beta1)
        follow_square(square, gradient, beta2)
        shares = next_mu / (1 - product * next_mu), (1 - mu) / (1 - product)
        slope = dispatch.map("a * c + b * d", *shares, mean, gradient)
        descend(parameter, float(group["lr"]), slope, square, group["eps"], 1 - beta2**t)


class RAdam(Elementwise):
    """:class:`Adam` with a warm-up of its own, while v rests on too few gradients to be trusted.

    With Adam's m and v, n(t) says how many those are, and N is its limit::

        N = 2 / (1 - beta2) - 1
        n = N - 2 * t * beta2**t / (1 - beta2**t)
        r = sqrt((1 - beta2**t) * (n - 4) * (n - 2) * N / ((N - 4) * (N - 2) * n))
        p = p - lr * (m / (1 - beta1**t)) * (r / (sqrt(v) + eps) if n > 5 else 1)

    `decoupled_weight_decay` decays as :class:`AdamW` does.

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.RAdam([p], lr=0.1)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(p.item(), 3)
    0.8
    """

    _moments = ("exp_avg", "exp_avg_sq")
    _required = ("step", *_moments)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize)
        settings.update(decoupled_weight_decay=decoupled_weight_decay)
        super().__init__(params, settings, **hints)

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        parameter, gradient, mean, square = row
        (beta1, beta2), t = map(float, group["betas"]), state["step"]
        follow(mean, gradient, beta1)
        follow_square(square, gradient, beta2)
        rate = float(group["lr"]) / (1 - beta1**t)
        limit = 2 / (1 - beta2) - 1
        count = limit - 2 * t * beta2**t / (1 - beta2**t)
        if count > 5:
            trust = (count - 4) * (count - 2) * limit / ((limit - 4) * (limit - 2) * count)
            descend(parameter, rate * math.sqrt((1 - beta2**t) * trust), mean, square, group["eps"])
        else:
            dispatch.map("a - b * c", parameter, rate, mean, out=parameter)


class ASGD(Elementwise):
    """Gradient descent that also keeps each parameter's mean from step `t0` on, as ``"ax"``.

    For each parameter p with gradient g, at its step t = 0, 1, ...::

        eta = lr / (1 + lambd * lr * t) ** alpha
        p = (1 - lambd * eta) * p - eta * (g + weight_decay * p)
        ax = ax + (p - ax) / max(1, t - t0)

    >>> p = nn.Parameter(tn.ones(()))
    >>> optimizer = optim.ASGD([p], lr=0.1)
    >>> (2 * p).backward()
    >>> optimizer.step()
    >>> round(optimizer.state[p]["ax"].item(), 3)
    0.8
    """

    _moments = ("ax",)
    _required = ("step", "eta", "mu", *_moments)

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: bool | None,
    ) -> None:
        settings = dict(lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay)
        super().__init__(params, dict(settings, maximize=maximize), **hints)

    def _move(self, group: Group, state: dict[str, Any], *row: Array) -> None:
        parameter, gradient, mean = row
        lr, fading, t = float(group["lr"]), float(group["lambd"]), state["step"]
        eta = float(state["eta"] if "eta" in state else _scalar(lr))
        dispatch.map("a * b - c * d", 1 - fading * eta, parameter, eta, gradient, out=parameter)
        follow(mean, parameter, 1 - float(state.get("mu", 1)))
        state["eta"] = _scalar(lr / (1 + fading * lr * t) ** group["alpha"])
        state["mu"] = _scalar(1 / max(1, t - group["t0"]))


def _scalar(value: Any) -> Tensor:
    """A number of the state as PyTorch keeps it: in float32 on the CPU, whatever the parameter."""
    return wrap(np.array(value, np.float32))
