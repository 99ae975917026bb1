"""An optimizer's step in a replay. Ours go straight to their kernels, with settings read afresh."""

from functools import partial
from typing import Any

from tinynet.compiling.state import CONTENTS, Slot, dict_slots
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor
from tinynet.optim.methods import SGD, Adam, AdamW, RMSprop

OPTIMIZERS = (SGD, Adam, AdamW, RMSprop)  # a subclass may do anything
_OPTIONS = ("amsgrad", "maximize", "differentiable")  # that no kernel has


class KernelStep:
    """``optimizer.step()``, given the window on each parameter's gradient.

    It finds the kernels' arrays once, and again after a step in Python if any has been replaced.
    """

    def __init__(self, step: partial[Any], gradients: dict[Tensor, Array], unchanged: Any) -> None:
        self._step, self._gradients, self._unchanged = step, gradients, unchanged
        (self._optimizer,) = step.args
        self._guards: list[Slot] | None = None
        self._groups: list[tuple[Any, ...]] = []  # each with its moments' names, states and rows
        self._written: list[Any] = []

    def __call__(self) -> None:
        optimizer = self._optimizer
        is_known = self._guards is not None and self._unchanged(self._guards)
        for group, names, _, _ in self._groups:
            is_known = is_known and optimizer._moments_in_use(group) == names
        if not is_known:
            self._step()
            self._guards = self._find_arrays()
            return
        for storage in self._written:
            storage.version += 1
        for group, _, states, rows in self._groups:
            optimizer._step_rows(group, states, rows)

    def _find_arrays(self) -> list[Slot] | None:
        """The guards on them, or None if this step needs more than its kernels."""
        optimizer, self._groups, self._written = self._optimizer, [], []
        guards = [
            *dict_slots(vars(optimizer), vars(optimizer)),
            _slot(optimizer, "__class__", type(optimizer)),
        ]
        guards.append(_slot(optimizer.param_groups, CONTENTS, tuple(optimizer.param_groups)))
        for group in optimizer.param_groups:
            names, states, rows = optimizer._moments_in_use(group), [], []
            if any(map(group.get, _OPTIONS)) or "update" in vars(optimizer):
                return None
            guards += dict_slots(group, (*_OPTIONS, "params"))
            guards.append(_slot(group["params"], CONTENTS, tuple(group["params"])))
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
                self._written.append(parameter._storage)
            if rows:
                self._groups.append((group, names, states, rows))
        return guards


def _slot(holder: Any, key: Any, value: Any) -> Slot:
    return Slot(holder, key, value, "")
