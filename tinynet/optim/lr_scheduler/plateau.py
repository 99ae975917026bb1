"""A schedule that watches a metric."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet.optim.lr_scheduler.base import LRScheduler, for_each_group, groups_of
from tinynet.optim.optimizer import Optimizer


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
        groups = groups_of(self, optimizer)
        self.min_lrs = for_each_group("ReduceLROnPlateau: min_lr", min_lr, groups)
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.eps = cooldown, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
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
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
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
