"""Keeping the weights of a run's best epoch."""

import math
import os
from typing import Any

from tinynet.io import checkpoints, mpi
from tinynet.layers.module import Module
from tinynet.train.history import History


class Best:
    """The epoch in which ``history[monitor]`` was best so far, and the model's state after it."""

    def __init__(
        self,
        model: Module,
        history: History,
        monitor: str | None,
        mode: str | None,
        path: str | None,
    ) -> None:
        names = [name for name in history if name != "lr"]
        monitor = monitor or ("val_loss" if "val_loss" in history else "loss")
        if monitor not in names:
            raise ValueError(f"fit: monitor must be one of {names}, but got {monitor!r}")
        if mode is None and monitor in ("loss", "val_loss"):
            mode = "min"
        if mode not in ("min", "max"):
            raise ValueError(
                f"fit: to monitor {monitor}, mode must be 'min' or 'max', not {mode!r}"
            )
        self.model, self.history, self.monitor, self.path = model, history, monitor, path
        self.sign = 1 if mode == "min" else -1
        self.epoch = 0  # counted from 1
        self.weights: dict[str, Any] = {}

    def consider_last_epoch(self) -> None:
        values = [self.sign * value for value in self.history[self.monitor]]
        so_far = values[self.epoch - 1] if self.epoch else math.nan
        if values and (math.isnan(so_far) or values[-1] < so_far):
            self.epoch = len(values)
            self.weights = {name: x.clone() for name, x in self.model.state_dict().items()}
            self.save()

    def save(self) -> None:
        if self.path is not None and self.epoch and mpi.rank() == 0:
            os.makedirs(os.path.dirname(self.path) or ".", exist_ok=True)
            checkpoints.save(self.weights, self.path)

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "model": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self.weights = state["epoch"], state["model"]
