"""Schedules that are made of others."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from tinynet.optim.lr_scheduler.base import LRScheduler, groups_of
from tinynet.optim.lr_scheduler.plateau import ReduceLROnPlateau
from tinynet.optim.optimizer import Optimizer


class Combination(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        name, self._schedulers = type(self).__name__, list(schedulers)
        kinds = [type(part).__name__ for part in self._schedulers]
        if not kinds or not all(map(_needs_no_metric, self._schedulers)):
            raise ValueError(f"{name}: expected schedulers that watch no metric, but got {kinds}")
        self.optimizer = optimizer or self._schedulers[0].optimizer
        groups = groups_of(self, self.optimizer)
        if any(part.optimizer is not self.optimizer for part in self._schedulers):
            raise ValueError(f"{name}: the schedulers must all belong to one optimizer")
        # From now on it is for the whole to put back what a part's first step wrote over.
        self._overwritten = [{"lr": group["lr"]} for group in groups]
        for part in self._schedulers:
            for own, settings in zip(self._overwritten, part._overwritten, strict=False):
                own.update(settings)
            part._overwritten = ()

    def _jump_to(self, epoch: Any) -> None:
        """Start again, and step from there."""
        for group in self.optimizer.param_groups:
            group["lr"] = group.get("initial_lr", group["lr"])
        self._take_first_step()
        for _ in range(int(epoch)):
            self.step()


def _needs_no_metric(scheduler: Any) -> bool:
    return isinstance(scheduler, LRScheduler) and not isinstance(scheduler, ReduceLROnPlateau)


def _start_again(scheduler: LRScheduler) -> None:
    scheduler.last_epoch = -1
    scheduler._take_first_step()


class SequentialLR(Combination):
    """Follows each of `schedulers` in turn. At each of `milestones` the next begins from its start.

    >>> from tinynet.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR
    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> parts = [LinearLR(optimizer, 0.5, total_iters=2), CosineAnnealingLR(optimizer, 2)]
    >>> scheduler = SequentialLR(optimizer, parts, milestones=[2])
    >>> rates = []
    >>> for epoch in range(5):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [0.5, 0.75, 1.0, 0.5, 0.0]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._milestones = list(map(int, milestones))
        if len(milestones) != len(schedulers) - 1 or self._milestones != sorted(self._milestones):
            raise ValueError(
                f"SequentialLR: {len(schedulers)} schedulers need one milestone fewer, in order, "
                f"but got {self._milestones}"
            )
        super().__init__(optimizer, schedulers)
        self._jump_to(last_epoch + 1)

    def _take_first_step(self) -> None:
        self.last_epoch = 0
        _start_again(self._schedulers[bisect_right(self._milestones, 0)])

    def step(self, epoch: float | None = None) -> None:
        if epoch is not None:
            return self._jump_to(epoch)
        self.last_epoch += 1
        current = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            current._jump_to(0)
        else:
            current.step()


class ChainedScheduler(Combination):
    """Steps all of `schedulers` at each step, so that each acts on the rate that the last one left.

    >>> from tinynet.optim.lr_scheduler import ChainedScheduler, ConstantLR, ExponentialLR
    >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
    >>> scheduler = ChainedScheduler([ConstantLR(optimizer, 0.1, 2), ExponentialLR(optimizer, 0.5)])
    >>> rates = []
    >>> for epoch in range(4):
    ...     rates += scheduler.get_last_lr()
    ...     scheduler.step()
    >>> np.round(rates, 3).tolist()
    [0.1, 0.05, 0.25, 0.125]
    """

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)

    @property
    def last_epoch(self) -> int:
        """The number of steps so far.

        >>> parts = [optim.lr_scheduler.LinearLR(optim.SGD(nn.Linear(1, 1).parameters()))]
        >>> optim.lr_scheduler.ChainedScheduler(parts).last_epoch
        0
        """
        return self._schedulers[0].last_epoch

    @last_epoch.setter
    def last_epoch(self, epoch: int) -> None:
        for part in self._schedulers:
            part.last_epoch = epoch

    def _take_first_step(self) -> None:
        for part in self._schedulers:
            _start_again(part)

    def step(self, epoch: float | None = None) -> None:
        if epoch is not None:
            return self._jump_to(epoch)
        for part in self._schedulers:
            part.step()
