"""An optimizer's step in a replay. Ours go straight to their kernels, with settings read afresh."""

from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from tinynet.compiling.state import CONTENTS, Slot, dict_slots
from tinynet.core.dtypes import Array
from tinynet.core.graph import Storage
from tinynet.core.tensor import Tensor
from tinynet.optim.methods import SGD, Adam, AdamW, RMSprop

OPTIMIZERS = (SGD, Adam, AdamW, RMSprop)  # a subclass may do anything
_OPTIONS = ("amsgrad", "maximize", "differentiable")  # that no kernel has
_steps: "WeakValueDictionary[int, KernelStep]" = WeakValueDictionary()  # all of them, by id


class _Plan(NamedTuple):
    guards: list[Slot]
    groups: list[tuple[Any, ...]]  # each with its moments' names, its states and its rows
    written: list[Storage]


class KernelStep:
    """``optimizer.step()``, given the window on each parameter's gradient.

    It finds the kernels' arrays once, and again after a step in Python if any has been replaced.
    """

    def __init__(self, step: partial[Any], gradients: dict[Tensor, Array], unchanged: Any) -> None:
        self._step, self._gradients, self._unchanged = step, gradients, unchanged
        (self._optimizer,) = step.args
        self._plan: _Plan | None = None
        _steps[id(self)] = self

    def __call__(self) -> None:
        optimizer, plan = self._optimizer, self._plan
        if plan is None or not self._unchanged(plan.guards):
            return self._step_in_python()
        for group, names, _, _ in plan.groups:
            if optimizer._moments_in_use(group) != names:
                return self._step_in_python()
        for storage in plan.written:
            storage.version += 1
        for group, _, states, rows in plan.groups:
            optimizer._step_rows(group, states, rows)

    def _step_in_python(self) -> None:
        self._step()
        self._plan = self._planned()
        for other in filter(None, [ref() for ref in _steps.valuerefs()] if self._plan else []):
            if (plan := other._plan) and not other._unchanged(plan.guards):
                other._plan = None  # it would keep replaced state alive

    def _planned(self) -> _Plan | None:
        """None if this step needs more than its kernels."""
        optimizer = self._optimizer
        guards = dict_slots(vars(optimizer), vars(optimizer))
        guards += [_slot(optimizer, "__class__", type(optimizer)), _items(optimizer.param_groups)]
        plan = _Plan(guards, [], [])
        for group in optimizer.param_groups:
            if any(map(group.get, _OPTIONS)) or "update" in vars(optimizer):
                return None
            guards += [*dict_slots(group, (*_OPTIONS, "params")), _items(group["params"])]
            names, states, rows = optimizer._moments_in_use(group), [], []
            for parameter in group["params"]:
                if parameter not in self._gradients:
                    if parameter._grad is not None:  # from outside, or from an earlier live step
                        return None
                    guards.append(_slot(parameter, "_grad", None))
                    continue
                state = optimizer.state[parameter]
                guards += [_slot(optimizer.state, parameter, state), *dict_slots(state, names)]
                guards += [_slot(state[name], "array", state[name].array) for name in names]
                states.append(state)
                moments = [state[name].array for name in names]
                rows.append([parameter.array, self._gradients[parameter], *moments])
                plan.written.append(parameter._storage)
            if rows:
                plan.groups.append((group, names, states, rows))
        return plan


def _slot(holder: Any, key: Any, value: Any) -> Slot:
    return Slot(holder, key, value, "")


def _items(holder: list[Any]) -> Slot:
    return _slot(holder, CONTENTS, tuple(holder))
