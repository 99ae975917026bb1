"""Schedules that scale the starting rate."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tinynet.optim.lr_scheduler.base import LRScheduler, cosine, for_each_group, groups_of
from tinynet.optim.optimizer import Optimizer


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

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self.gamma ** (self.last_epoch // self.step_size) for base in self.base_lrs]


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

    def _get_closed_form_lr(self) -> list[float]:
        passed = sum(step <= self.last_epoch for step in Counter(self.milestones).elements())
        return [base * self.gamma**passed for base in self.base_lrs]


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

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self.gamma**self.last_epoch for base in self.base_lrs]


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
        groups = groups_of(self, optimizer)
        self.lr_lambdas = for_each_group("LambdaLR: lr_lambda", lr_lambda, groups)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]


class MultiplicativeLR(LRScheduler):
    """Multiplies the rate by ``lr_lambda(t)`` at step t. Give one function, or one per group.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.MultiplicativeLR(optimizer, lambda t: 1 / t)
    >>> rates = []
    >>> for epoch in range(4):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 1.0, 0.5, 0.167]
    """

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        groups = groups_of(self, optimizer)
        self.lr_lambdas = for_each_group("MultiplicativeLR: lr_lambda", lr_lambda, groups)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._is_starting:
            return self.get_last_lr()
        pairs = zip(self.get_last_lr(), self.lr_lambdas, strict=True)
        return [rate * factor(self.last_epoch) for rate, factor in pairs]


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
        before = cosine(1, 0, (self.last_epoch - 1) / self.T_max)
        now = cosine(1, 0, self.last_epoch / self.T_max)
        pairs = zip(self.get_last_lr(), self.base_lrs, strict=False)
        if (self.last_epoch - 1 - self.T_max) % (2 * self.T_max) == 0:  # rising from the bottom
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [self.eta_min + (rate - self.eta_min) * now / before for rate, _ in pairs]

    def _get_closed_form_lr(self) -> list[float]:
        return [cosine(base, self.eta_min, self.last_epoch / self.T_max) for base in self.base_lrs]


class _Ramp(LRScheduler):
    """The starting rate times ``_factor(t)``, which stays as it is from `total_iters` on."""

    def __init__(self, optimizer: Optimizer, total_iters: int, last_epoch: int) -> None:
        if not total_iters >= 0:
            name = type(self).__name__
            raise ValueError(f"{name}: total_iters must not be negative, but got {total_iters}")
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, progress: float) -> float:
        raise NotImplementedError

    def _factor_at(self, step: float) -> float:
        return self._factor(step / self.total_iters if step < self.total_iters else 1)

    def get_lr(self) -> list[float]:
        # Each rate follows from the last, so that changes made by others carry forward.
        if self._is_starting and self.last_epoch > 0:
            return self.get_last_lr()
        before = self._factor_at(self.last_epoch - 1) if self.last_epoch > 0 else 1
        if before == 0:
            return self._get_closed_form_lr()
        return [rate * (self._factor_at(self.last_epoch) / before) for rate in self.get_last_lr()]

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._factor_at(self.last_epoch) for base in self.base_lrs]


class ConstantLR(_Ramp):
    """Multiplies the rate by `factor` for the first `total_iters` steps.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.ConstantLR(optimizer, 0.5, total_iters=2)
    >>> rates = []
    >>> for epoch in range(4):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [0.5, 0.5, 1.0, 1.0]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"ConstantLR: factor must be from 0 to 1, but got {factor}")
        self.factor = factor
        super().__init__(optimizer, total_iters, last_epoch)

    def _factor(self, progress: float) -> float:
        return self.factor if progress < 1 else 1


class LinearLR(_Ramp):
    """Moves the rate from `start_factor` to `end_factor` times its own, in `total_iters` steps.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.LinearLR(optimizer, 0.25, total_iters=3)
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [0.25, 0.5, 0.75, 1.0, 1.0]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 <= start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                f"LinearLR: factors must be from 0 to 1, but got {start_factor} and {end_factor}"
            )
        self.start_factor, self.end_factor = start_factor, end_factor
        super().__init__(optimizer, total_iters, last_epoch)

    def _factor(self, progress: float) -> float:
        return self.start_factor * (1 - progress) + self.end_factor * progress


class PolynomialLR(_Ramp):
    """Lowers the rate to 0 in `total_iters` steps: ``lr * (1 - t / total_iters) ** power``.

    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = optim.lr_scheduler.PolynomialLR(optimizer, total_iters=2, power=2)
    >>> rates = []
    >>> for epoch in range(4):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [1.0, 0.25, 0.0, 0.0]
    """

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.power = power
        super().__init__(optimizer, total_iters, last_epoch)

    def _factor(self, progress: float) -> float:
        return (1 - progress) ** self.power
