"""A run's checkpoint: what goes into it, and how a run takes it up again."""

import copy
import os
import random
from typing import Any

import numpy as np

from tinynet.core.random import Generator, default_generator
from tinynet.data.loader import samplers_of
from tinynet.io import checkpoints, mpi
from tinynet.layers.module import Module
from tinynet.train import schedules
from tinynet.train.best import Best
from tinynet.train.history import History

# Entries that only some runs need, and that older checkpoints lack.
_OUTSIDE, _FIRST_SCHEDULE, _BEST = "other parameters", "first schedule", "best"


class Run:
    """Everything that decides how training goes on, and so everything in a checkpoint."""

    def __init__(
        self,
        model: Module,
        optimizer: Any,
        scheduler: Any,
        loaders: list[Any],
        history: History,
        best: Best | None,
    ) -> None:
        self.parts: dict[str, Any] = {"model": model, "optimizer": optimizer}
        if scheduler is not None:
            self.parts["scheduler"] = scheduler
        if best is not None:
            self.parts[_BEST] = best
        inside, groups = set(model.parameters()), optimizer.param_groups
        # What the optimizer learns besides the model, such as the weights of a loss.
        self.outside = [x for group in groups for x in group["params"] if x not in inside]
        self.notes: dict[str, Any] = {}
        self.samplers = [sampler for loader in loaders for sampler in samplers_of(loader)]
        own = [getattr(part, "generator", None) for part in [*loaders, *self.samplers]]
        self.generators = [default_generator, *[x for x in own if isinstance(x, Generator)]]
        self.history, self.step = history, 0
        self.last_saved = ""

    @property
    def epoch(self) -> int:
        """How many are complete."""
        return len(self.history["loss"])

    def begin_epoch(self) -> None:
        for sampler in self.samplers:
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(self.epoch)

    def failure(self, trouble: str) -> RuntimeError:
        return RuntimeError(
            f"fit: {trouble} step {self.step}, in epoch {self.epoch + 1}.{self.last_saved} "
            "Check the data, lower the learning rate, or run under tn.detect_anomaly()."
        )

    def state(self) -> dict[str, Any]:
        return {
            **{name: part.state_dict() for name, part in self.parts.items()},
            **({_OUTSIDE: [x.detach() for x in self.outside]} if self.outside else {}),
            **self.notes,
            "epoch": self.epoch,
            "step": self.step,
            "history": self.history,
            "random": {
                "tinynet": [generator.get_state() for generator in self.generators],
                "numpy": np.random.get_state(),  # data sets often augment with these two
                "python": random.getstate(),
            },
        }

    def save(self, path: str) -> None:
        state = self.state()
        _, *others = mpi.gather_objects("fit's random states", state["random"])
        if others:
            state["random"]["other ranks"] = others
        if mpi.rank() == 0:
            checkpoints.save(state, path)
        self.last_saved = f" {path} holds epoch {self.epoch}."

    def resume(self, path: str, schedule_every: str) -> None:
        """Take up the state in rank 0's `path`, if any. If it does not fit, nothing changes."""
        scheduler = self.parts.get("scheduler")
        if scheduler is not None and not schedules.is_known(scheduler):
            # Only the state that it starts with shows which of its attributes are settings.
            self.notes[_FIRST_SCHEDULE] = copy.deepcopy(scheduler.state_dict())
        found = []
        if mpi.rank() == 0:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            if os.path.exists(path):
                found.append(checkpoints.load(path, "cpu"))
        found = mpi.gather_objects("fit's checkpoint", found)[0]
        if not found:
            return
        saved, before = found[0], copy.deepcopy(self.state())
        try:
            keys = list(saved) if isinstance(saved, dict) else []
            if (set(keys) ^ set(before)) - {_OUTSIDE, _FIRST_SCHEDULE, _BEST}:
                raise ValueError(f"expected the entries {list(before)}, but it has {keys[:8]}")
            if set(saved["history"]) != set(self.history):
                raise ValueError(f"it records {list(saved['history'])}, not {list(self.history)}")
            if len(saved["random"]["tinynet"]) != len(self.generators):
                raise ValueError("its loaders had other generators")
            if scheduler is not None:
                schedules.check_same(scheduler, schedule_every, saved, saved.get(_FIRST_SCHEDULE))
            # A rank that the earlier job did not have keeps its own random numbers.
            streams = [saved["random"], *saved["random"].get("other ranks", []), before["random"]]
            saved["random"] = streams[min(mpi.rank(), len(streams) - 1)]
            self._restore_parts(before | saved)
            schedules.follow_the_script(scheduler)
            self._restore_position(saved)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            self._restore_parts(before)
            self._restore_position(before)
            raise ValueError(
                f"fit: {path} is not a checkpoint of this run, so run as it did, choose another "
                f"path or delete it: {error}"
            ) from None
        self.last_saved = f" {path} holds epoch {self.epoch}."

    def _restore_parts(self, state: dict[str, Any]) -> None:
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        for parameter, values in zip(self.outside, state.get(_OUTSIDE, []), strict=True):
            if values.shape != parameter.shape:
                raise ValueError(f"it has a parameter of {values.shape}, not {parameter.shape}")
            parameter.detach().copy_(values.to(parameter.device))
        self.notes = {name: state[name] for name in self.notes}

    def _restore_position(self, state: dict[str, Any]) -> None:
        for generator, position in zip(self.generators, state["random"]["tinynet"], strict=True):
            generator.set_state(position)
        np.random.set_state(state["random"]["numpy"])
        random.setstate(state["random"]["python"])
        self.history.update(state["history"])
        self.step = state["step"]
