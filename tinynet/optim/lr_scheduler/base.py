"""What all schedules share: the position, the step, and saving."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet.core.capture import live
from tinynet.optim.attributes import attributes_of, load_attributes
from tinynet.optim.optimizer import Group, Optimizer
from tinynet.optim.state import copied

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
    _get_lr_called_within_step = True  # schedules that were written for PyTorch ask
    _computed: tuple[str, ...] = ()  # the settings that follow from last_epoch alone
    _overwritten: Sequence[Group] = ()  # for each group, what the first step wrote over its own

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        name, groups = type(self).__name__, groups_of(self, optimizer)
        if last_epoch != -1 and not all("initial_lr" in group for group in groups):
            raise ValueError(f"{name}: last_epoch needs an optimizer that was resumed")
        self.optimizer, self.last_epoch = optimizer, last_epoch
        self.base_lrs = [group.setdefault("initial_lr", group["lr"]) for group in groups]
        before = _settings(optimizer)
        self._take_first_step()
        self._overwritten = [
            {
                key: value
                for key, value in new.items()
                if key in self._computed or value != old.get(key)
            }
            for old, new in zip(before, _settings(optimizer), strict=True)
        ]

    def _take_first_step(self) -> None:
        self._is_starting = True
        self.step()
        del self._is_starting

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

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "step" in vars(cls):
            cls.step = live(cls.step)  # type: ignore[method-assign]

    @live
    def step(self, epoch: float | None = None) -> None:
        """Move one step along the schedule, or to step `epoch`. Call it after ``optimizer.step()``.

        >>> optimizer = optim.SGD(nn.Linear(1, 1).parameters(), lr=1.0)
        >>> scheduler = optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.5)
        >>> scheduler.step()
        >>> optimizer.param_groups[0]["lr"]
        0.5
        """
        if epoch is None:
            self.last_epoch += 1
            self._set_groups(self.get_lr())
        else:
            self._jump_to(epoch)

    def _jump_to(self, epoch: Any) -> None:
        self.last_epoch = epoch
        self._set_groups(self._get_closed_form_lr())

    def _get_closed_form_lr(self) -> list[float]:
        """The rates for ``last_epoch``, whatever the present ones are."""
        return self.get_lr()

    def _set_groups(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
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
            self._set_groups(self.get_lr())  # an older state, or PyTorch's, has no rates


def _settings(optimizer: Optimizer) -> list[Group]:
    return [{k: group[k] for k in _SCHEDULED if k in group} for group in optimizer.param_groups]


def groups_of(scheduler: LRScheduler, optimizer: Optimizer) -> list[dict[str, Any]]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"{type(scheduler).__name__}: expected an Optimizer, but got {type(optimizer).__name__}"
        )
    return optimizer.param_groups


def for_each_group(what: str, value: Any, groups: Sequence[Any]) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value] * len(groups)
    if len(values) != len(groups):
        raise ValueError(f"{what} needs a value for each of {len(groups)} groups, but got {value}")
    return values


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2
