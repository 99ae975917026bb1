"""Schedules that raise the rate as well as lower it."""

from collections.abc import Callable, Sequence
from typing import Any

from tinynet.optim.lr_scheduler.base import LRScheduler, cosine, for_each_group, groups_of
from tinynet.optim.optimizer import Optimizer

_SCALE_MODES = ("cycle", "iterations")


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine wave, and then starts again from the top.

    The first wave takes `T_0` steps, and each is `T_mult` times as long as the last. To move
    within an epoch, pass a fraction: ``scheduler.step(epoch + i / len(loader))``.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, T_0=2, T_mult=2)
    >>> rates = []
    >>> for epoch in range(7):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 0.5, 1.0, 0.854, 0.5, 0.146, 1.0]
    """

    _computed = ("lr",)

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if not (T_0 >= 1 and T_mult >= 1):
            raise ValueError(
                "CosineAnnealingWarmRestarts: T_0 and T_mult must be at least 1, but got "
                f"{T_0} and {T_mult}"
            )
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i = T_0  # the length of this wave
        self.T_cur: float = 0  # and the position in it
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        if epoch is None and self._is_starting:
            epoch = self.last_epoch + 1
        elif epoch is None:
            self._advance(self.T_cur + 1, self.T_i)
        super().step(epoch)

    def _jump_to(self, epoch: Any) -> None:
        if epoch < 0:
            raise ValueError(f"{type(self).__name__}: epoch must not be negative, but got {epoch}")
        self._advance(epoch, self.T_0)
        super()._jump_to(int(epoch))

    def _advance(self, position: float, length: int) -> None:
        while position >= length and self.T_mult > 1:
            position, length = position - length, length * self.T_mult
        self.T_cur, self.T_i = position % length, length


class CyclicLR(LRScheduler):
    """Moves the rate from `base_lr` to `max_lr` and back, over and over. Step it after every batch.

    Args:
        base_lr: It, `max_lr` and the two momenta may each be a list, with a value for each group.
        step_size_up: The number of steps in which the rate rises.
        step_size_down: And in which it falls. By default, as many.
        mode: What scales the height: nothing in "triangular", a half for each cycle in
            "triangular2", and ``gamma**t`` in "exp_range".
        scale_fn: Instead, a function that gives the scale. Its argument is the cycle's number from
            1 if `scale_mode` is "cycle", or t if that is "iterations".
        cycle_momentum: Move the momentum, or Adam's first beta, the opposite way: from
            `max_momentum` to `base_momentum` at the peak, and back.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.CyclicLR(optimizer, 0.1, 0.5, step_size_up=2)
    >>> rates = []
    >>> for batch in range(6):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [0.1, 0.3, 0.5, 0.3, 0.1, 0.3]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        groups = groups_of(self, optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        is_known = scale_fn is not None or mode in ("triangular", "triangular2", "exp_range")
        if step_size_up <= 0 or down < 0 or not is_known or scale_mode not in _SCALE_MODES:
            raise ValueError(
                "CyclicLR: expected positive step sizes, the mode 'triangular', 'triangular2' or "
                f"'exp_range', and a scale_mode in {_SCALE_MODES}, but got {step_size_up}, {down}, "
                f"{mode!r} and {scale_mode!r}"
            )
        if cycle_momentum and not {"momentum", "betas"} & set(optimizer.defaults):
            name = type(optimizer).__name__
            raise ValueError(f"CyclicLR: {name} has no momentum, so pass cycle_momentum=False")
        self.total_size = step_size_up + down
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.cycle_momentum = mode, gamma, cycle_momentum
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        self.max_lrs = for_each_group("CyclicLR: max_lr", max_lr, groups)
        if cycle_momentum:
            self.base_momentums = for_each_group("CyclicLR: base_momentum", base_momentum, groups)
            self.max_momentums = for_each_group("CyclicLR: max_momentum", max_momentum, groups)
        bases = for_each_group("CyclicLR: base_lr", base_lr, groups)
        for group, base in zip(groups, bases, strict=True):
            group["initial_lr"] = base
        super().__init__(optimizer, last_epoch)

    @property
    def _computed(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("lr", "momentum", "betas") if self.cycle_momentum else ("lr",)

    def _between(self, starts: list[float], peaks: list[float]) -> list[float]:
        cycles, phase = divmod(self.last_epoch / self.total_size, 1)
        rise = self.step_ratio
        height = phase / rise if phase <= rise else (1 - phase) / (1 - rise)
        if self._scale_fn_custom is not None:
            by_cycle = self.scale_mode == "cycle"
            height *= self._scale_fn_custom(int(cycles) + 1 if by_cycle else self.last_epoch)
        elif self.mode == "triangular2":
            height *= 0.5**cycles
        elif self.mode == "exp_range":
            height *= self.gamma**self.last_epoch
        return [a + (b - a) * height for a, b in zip(starts, peaks, strict=True)]

    def get_lr(self) -> list[float]:
        return self._between(self.base_lrs, self.max_lrs)

    def _set_groups(self, rates: list[float]) -> None:
        super()._set_groups(rates)
        if self.cycle_momentum:
            _set_momenta(self.optimizer, self._between(self.max_momentums, self.base_momentums))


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
        groups = groups_of(self, optimizer)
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
        peaks = for_each_group("OneCycleLR: max_lr", max_lr, groups)
        lows = for_each_group("OneCycleLR: base_momentum", base_momentum, groups)
        highs = for_each_group("OneCycleLR: max_momentum", max_momentum, groups)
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
        return cosine(start, end, progress)

    def get_lr(self) -> list[float]:
        return [self._now(rates) for rates in self.rates]

    def step(self, epoch: float | None = None) -> None:
        if (self.last_epoch + 1 if epoch is None else epoch) > self.total_steps:
            raise ValueError(f"OneCycleLR: all {self.total_steps} steps have been taken")
        super().step(epoch)

    def _set_groups(self, rates: list[float]) -> None:
        super()._set_groups(rates)
        if self.cycle_momentum:
            _set_momenta(self.optimizer, [self._now(momenta) for momenta in self.momenta])


def _set_momenta(optimizer: Optimizer, momenta: list[float]) -> None:
    for group, momentum in zip(optimizer.param_groups, momenta, strict=False):
        if "betas" in group:
            group["betas"] = (momentum, group["betas"][1])
        else:
            group["momentum"] = momentum
