"""Schedules for the learning rate. Call ``scheduler.step()`` after ``optimizer.step()``."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tinynet.optim.attributes import attributes_of, load_attributes
from tinynet.optim.optimizer import Group, Optimizer
from tinynet.optim.state import copied

__all__ = [
    "CosineAnnealingLR", "ExponentialLR", "LRScheduler", "LambdaLR", "MultiStepLR", "OneCycleLR",
    "ReduceLROnPlateau", "StepLR",
]  # fmt: skip

_SCHEDULED = ("lr", "momentum", "betas", "weight_decay")  # the settings that schedules move


class LRScheduler:
    """The base of the schedules, which set each group's rate. A subclass defines :meth:`get_lr`.

    ``last_epoch`` counts the calls of :meth:`step`, and ``base_lrs`` holds the starting rates. To
    resume, use :meth:`load_state_dict`, or pass a resumed optimizer and the number of the last
    step taken as `last_epoch`.

    >>> class Halve(optim.lr_scheduler.LRScheduler):
    ...     def get_lr(self):
    ...         return [lr * 0.5**self.last_epoch for lr in self.base_lrs]
    >>> scheduler = Halve(optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0))
    >>> scheduler.step()
    >>> scheduler.get_last_lr()
    [0.5]
    """

    _is_starting = False  # true during the first step, when a resumed rate is already right
    _computed: tuple[str, ...] = ()  # the settings that follow from last_epoch alone
    _overwritten: Sequence[Group] = ()  # for each group, what the first step wrote over its own

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        name, groups = type(self).__name__, _groups(self, optimizer)
        if last_epoch != -1 and not all("initial_lr" in group for group in groups):
            raise ValueError(f"{name}: last_epoch needs an optimizer that was resumed")
        self.optimizer, self.last_epoch = optimizer, last_epoch
        self.base_lrs = [group.setdefault("initial_lr", group["lr"]) for group in groups]
        before = _settings(optimizer)
        self._is_starting = True
        self.step()
        del self._is_starting
        self._overwritten = [
            {
                key: value
                for key, value in new.items()
                if key in self._computed or value != old.get(key)
            }
            for old, new in zip(before, _settings(optimizer), strict=True)
        ]

    def get_lr(self) -> list[float]:
        """The rate of each group for step ``last_epoch``, which :meth:`step` then sets.

        It may build on the present rates, so to read those use :meth:`get_last_lr`.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
        >>> optim.lr_scheduler.LambdaLR(optimizer, lambda t: (t + 1) / 4).get_lr()
        [0.25]
        """
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def get_last_lr(self) -> list[float]:
        """The rate that each group has now.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=0.1)
        >>> optim.lr_scheduler.StepLR(optimizer, step_size=10).get_last_lr()
        [0.1]
        """
        return [group["lr"] for group in self.optimizer.param_groups]

    def step(self) -> None:
        """Move one step along the schedule. Call it after ``optimizer.step()``.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
        >>> scheduler = optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.5)
        >>> scheduler.step()
        >>> optimizer.param_groups[0]["lr"]
        0.5
        """
        self.last_epoch += 1
        self._set_groups()

    def _set_groups(self) -> None:
        for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=False):
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        """A copy of the attributes, without the optimizer and any functions, and the groups' rates.

        A scheduler that this one holds is saved too, as are the numbers in a callable object.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
        >>> saved = optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.5).state_dict()
        >>> saved["gamma"], saved["last_epoch"]
        (0.5, 0)
        """
        state = attributes_of(self)
        state.pop("_overwritten", None)
        return state | {"_settings": copied(_settings(self.optimizer))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Copy in what :meth:`state_dict` gave. If it does not fit, nothing changes.

        Load the optimizer's state too, before or after. A rate that the constructor wrote over
        goes back to the saved one.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
        >>> old, new = (optim.lr_scheduler.StepLR(optimizer, step_size=10) for _ in range(2))
        >>> old.step()
        >>> new.load_state_dict(old.state_dict())
        >>> new.last_epoch
        1
        """
        name, groups = f"{type(self).__name__}.load_state_dict", self.optimizer.param_groups
        required = set(vars(self)) - {"_overwritten", "lr_lambdas"}  # older states lack the last
        missing = [key for key in self.state_dict() if key in required and key not in state_dict]
        if missing:
            raise ValueError(f"{name}: the state lacks {missing}")
        state = {key: value for key, value in state_dict.items() if key != "_overwritten"}
        settings = copied(state.pop("_settings", None))
        load_attributes(name, self, state)
        starts = list(zip(groups, self._overwritten, strict=False))
        if settings is not None:
            for (group, first), saved in zip(starts, settings, strict=False):
                group.update({key: saved[key] for key in first if key in saved})
        elif self._computed and starts and all(g["lr"] == first["lr"] for g, first in starts):
            self._set_groups()  # the state is an older one, or PyTorch's, and has no rates


def _settings(optimizer: Optimizer) -> list[Group]:
    return [{k: group[k] for k in _SCHEDULED if k in group} for group in optimizer.param_groups]


def _groups(scheduler: LRScheduler, optimizer: Optimizer) -> list[dict[str, Any]]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"{type(scheduler).__name__}: expected an Optimizer, but got {type(optimizer).__name__}"
        )
    return optimizer.param_groups


def _for_each_group(what: str, value: Any, groups: Sequence[Any]) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value] * len(groups)
    if len(values) != len(groups):
        raise ValueError(f"{what} needs a value for each of {len(groups)} groups, but got {value}")
    return values


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` steps: ``lr * gamma ** (t // step_size)``.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.StepLR(optimizer, step_size=2)
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 1.0, 0.1, 0.1, 0.01]
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        if step_size < 1:
            raise ValueError(f"StepLR: step_size must be positive, but got {step_size}")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        factor = self.gamma if is_due else 1
        return [rate * factor for rate in self.get_last_lr()]


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each of the steps in `milestones`.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.MultiStepLR(optimizer, milestones=[1, 4])
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 0.1, 0.1, 0.1, 0.01]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = list(map(int, milestones)), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = self.gamma ** Counter(self.milestones)[self.last_epoch]  # PyTorch saves a Counter
        return [rate * factor for rate in self.get_last_lr()]


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` at every step, so that after t it is ``lr * gamma**t``.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.9)
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 0.9, 0.81, 0.729, 0.656]
    """

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = 1 if self._is_starting else self.gamma
        return [rate * factor for rate in self.get_last_lr()]


class LambdaLR(LRScheduler):
    """The starting rate times ``lr_lambda(t)`` at step t. Give one function, or one per group.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.LambdaLR(optimizer, lambda t: min(1, (t + 1) / 4))
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> rates
    [0.25, 0.5, 0.75, 1.0, 1.0]
    """

    _computed = ("lr",)

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        groups = _groups(self, optimizer)
        self.lr_lambdas = _for_each_group("LambdaLR: lr_lambda", lr_lambda, groups)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine wave, over `T_max` steps.

    At step t it is ``eta_min + (lr - eta_min) * (1 + cos(pi * t / T_max)) / 2``, so after `T_max`
    it rises again.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=4)
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 0.854, 0.5, 0.146, 0.0]
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if T_max <= 0:
            raise ValueError(f"CosineAnnealingLR: T_max must be positive, but got {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        # Each rate follows from the last, so that changes made by others carry forward.
        if self._is_starting:
            return self.get_last_lr()
        before = _cosine(1, 0, (self.last_epoch - 1) / self.T_max)
        now = _cosine(1, 0, self.last_epoch / self.T_max)
        pairs = zip(self.get_last_lr(), self.base_lrs, strict=False)
        if (self.last_epoch - 1 - self.T_max) % (2 * self.T_max) == 0:  # rising from the bottom
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [self.eta_min + (rate - self.eta_min) * now / before for rate, _ in pairs]


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr`, then lowers it to almost 0. Step it after every batch.

    Args:
        max_lr: The peak. It and the two momenta may each be a list, with a value for each group.
        total_steps: The length of the cycle. Give this, or `epochs` and `steps_per_epoch`.
        pct_start: The fraction of the steps in which the rate rises.
        anneal_strategy: The shape of each phase: "cos" or "linear".
        cycle_momentum: Move the momentum, or Adam's first beta, the opposite way: from
            `max_momentum` to `base_momentum` at the peak, and back.
        div_factor: The rate starts at ``max_lr / div_factor``, whatever the optimizer's was.
        final_div_factor: It ends at the starting rate over this.
        three_phase: Fall back to the starting rate as fast as it rose, and only then to the end.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters())
    >>> scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 1.0, total_steps=5, pct_start=0.4)
    >>> rates = []
    >>> for batch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [0.04, 1.0, 0.75, 0.25, 0.0]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        groups = _groups(self, optimizer)
        self.total_steps = total_steps or (epochs or 0) * (steps_per_epoch or 0)
        is_known = anneal_strategy in ("cos", "linear")
        if self.total_steps < 1 or not 0 <= pct_start <= 1 or not is_known:
            raise ValueError(
                "OneCycleLR: expected positive total_steps (or epochs and steps_per_epoch), "
                "pct_start from 0 to 1, and the strategy 'cos' or 'linear', but got "
                f"{self.total_steps}, {pct_start} and {anneal_strategy!r}"
            )
        self.anneal_strategy, self.cycle_momentum = anneal_strategy, cycle_momentum
        rise = pct_start * self.total_steps - 1
        self.turns = [0, rise, self.total_steps - 1]  # the steps at which a phase starts or ends
        if three_phase:
            self.turns.insert(2, 2 * rise)
        peaks = _for_each_group("OneCycleLR: max_lr", max_lr, groups)
        lows = _for_each_group("OneCycleLR: base_momentum", base_momentum, groups)
        highs = _for_each_group("OneCycleLR: max_momentum", max_momentum, groups)
        self.rates, self.momenta = [], []  # for each group, the value at each turn
        for group, peak, low, high in zip(groups, peaks, lows, highs, strict=True):
            start = group["initial_lr"] = peak / div_factor
            end = start / final_div_factor
            if three_phase:
                self.rates.append([start, peak, start, end])
                self.momenta.append([high, low, high, high])
            else:
                self.rates.append([start, peak, end])
                self.momenta.append([high, low, high])
        super().__init__(optimizer, last_epoch)

    @property
    def _computed(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("lr", "momentum", "betas") if self.cycle_momentum else ("lr",)

    def _now(self, values: list[float]) -> float:
        turns, step = self.turns, self.last_epoch
        phase, last_phase = 0, len(turns) - 2
        while phase < last_phase and step > turns[phase + 1]:
            phase += 1
        span = turns[phase + 1] - turns[phase]
        start, end = values[phase : phase + 2]
        progress = (step - turns[phase]) / span if span else 1
        if self.anneal_strategy == "linear":
            return start + (end - start) * progress
        return _cosine(start, end, progress)

    def get_lr(self) -> list[float]:
        return [self._now(rates) for rates in self.rates]

    def step(self) -> None:
        if self.last_epoch >= self.total_steps:
            raise ValueError(f"OneCycleLR: all {self.total_steps} steps have been taken")
        super().step()

    def _set_groups(self) -> None:
        super()._set_groups()
        for group, momenta in zip(self.optimizer.param_groups, self.momenta, strict=False):
            if self.cycle_momentum and "betas" in group:
                group["betas"] = (self._now(momenta), group["betas"][1])
            elif self.cycle_momentum:
                group["momentum"] = self._now(momenta)


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for over `patience` steps.

    Args:
        mode: "min" if a lower metric is better, or "max" if a higher one is.
        threshold: How far a value must beat the best so far to count as an improvement.
        threshold_mode: "rel" if that is a fraction of the best, or "abs" if it is an amount.
        cooldown: The number of steps after a cut that do not count against `patience`.
        min_lr: The lowest rate, or one for each group.
        eps: A cut no larger than this is skipped.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)
    >>> rates = []
    >>> for loss in [0.9, 0.7, 0.7, 0.7, 0.6]:
    ...     scheduler.step(loss)
    ...     rates += scheduler.get_last_lr()
    >>> rates
    [1.0, 1.0, 1.0, 0.1, 0.1]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        is_known = mode in ("min", "max") and threshold_mode in ("rel", "abs")
        if not is_known or not 0 <= factor < 1:
            raise ValueError(
                "ReduceLROnPlateau: expected the mode 'min' or 'max', the threshold_mode 'rel' or "
                f"'abs', and a factor in [0, 1), but got {mode!r}, {threshold_mode!r} and {factor}"
            )
        groups = _groups(self, optimizer)
        self.min_lrs = _for_each_group("ReduceLROnPlateau: min_lr", min_lr, groups)
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.eps = cooldown, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Take in the latest value of the metric, such as the validation loss.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters())
        >>> scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        >>> scheduler.step(0.7)
        >>> scheduler.best
        0.7
        """
        value = float(metrics)
        sign = 1 if self.mode == "min" else -1
        if self.threshold_mode == "rel":
            bar = self.best * (1 - sign * self.threshold)
        else:
            bar = self.best - sign * self.threshold
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if sign * value < sign * bar:
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter = self.cooldown
            self.num_bad_epochs = 0
            for number, group in enumerate(self.optimizer.param_groups):
                floor = self.min_lrs[min(number, len(self.min_lrs) - 1)]
                lower = max(group["lr"] * self.factor, floor)
                if group["lr"] - lower > self.eps:
                    group["lr"] = lower
