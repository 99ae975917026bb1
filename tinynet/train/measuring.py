"""The loss and the metrics of one pass over the data, on all ranks."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinynet.core.devices import DeviceLike
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, tensors_in
from tinynet.io import mpi
from tinynet.train.batches import Batch, joined, mapped

Measure = Callable[[Any, Any], Any]

MOST_BYTES = 2**28  # of the outputs and targets that are kept for metrics of the whole set


def accumulates(metric: Any) -> bool:
    return all(hasattr(metric, method) for method in ("update", "compute", "reset"))


class Tally:
    """Means over rows, or with `whole`, metrics of all the outputs and targets at once."""

    def __init__(
        self, caller: str, metrics: Mapping[str, Any], whole: bool, across_ranks: bool = True
    ) -> None:
        self.caller, self.ranks = caller, mpi.size() if across_ranks else 1
        self.accumulators = {name: x for name, x in metrics.items() if accumulates(x)}
        self.functions = {name: x for name, x in metrics.items() if not accumulates(x)}
        self.totals, self.rows = dict.fromkeys(["loss", *metrics], 0.0), 0
        self.wants_whole = whole and bool(self.functions or (metrics and self.ranks > 1))
        self.kept: list[tuple[Any, Any, int]] = []  # outputs, targets and rows, not yet measured
        self.bytes = 0
        for metric in self.accumulators.values():
            metric.reset()

    @no_grad
    def add(self, batch: Batch, output: Any, loss: Any) -> None:
        self.rows += batch.rows
        self.totals["loss"] += batch.rows * number(self.caller, "loss", loss)
        for metric in self.accumulators.values():
            metric.update(output, batch.target)
        pair = output, batch.target
        if self.wants_whole:
            self.bytes += sum(x.array.nbytes for x in tensors_in(pair))
            pair = mapped(lambda x: x.clone() if isinstance(x, Tensor) else x, pair)
        self.kept.append((*pair, batch.rows))
        if not self.wants_whole or self.bytes > MOST_BYTES:
            self._measure_each_batch()

    def _measure_each_batch(self) -> None:
        for output, target, rows in self.kept:
            for name, function in self.functions.items():
                self.totals[name] += rows * number(self.caller, name, function(output, target))
        self.kept.clear()

    @no_grad
    def results(self, place: DeviceLike) -> dict[str, float]:
        """Each by name. It is empty if there were no rows."""
        whole = self._whole_set(place) if self.wants_whole else None
        if whole is None:
            self._measure_each_batch()
            for name, metric in self.accumulators.items() if self.rows else ():
                self.totals[name] = self.rows * number(self.caller, name, metric.compute())
        sums = np.array([self.rows, *self.totals.values()])
        if self.ranks > 1:
            sums = mpi.all_reduce(f"{self.caller}'s means", sums)
        if not sums[0]:
            return {}
        found = dict(zip(self.totals, (sums[1:] / sums[0]).tolist(), strict=True))
        if whole is not None:
            for name, function in self.functions.items():
                found[name] = number(self.caller, name, function(*whole))
            for name, metric in self.accumulators.items():
                metric.reset()
                metric.update(*whole)
                found[name] = number(self.caller, name, metric.compute())
        return found

    def _whole_set(self, place: DeviceLike) -> Any:
        """All outputs and all targets, or None with a warning. Every rank decides alike."""
        pairs, size = [(output, target) for output, target, _ in self.kept], self.bytes
        if self.ranks > 1:
            size = sum(mpi.gather_objects(f"{self.caller}'s sizes", size))
        try:
            if size > MOST_BYTES:
                raise ValueError(f"they take more than {MOST_BYTES / 2**20:g} MiB")
            if self.ranks > 1:
                shares = mpi.gather_objects(f"{self.caller}'s outputs", _moved(pairs, "cpu"))
                pairs = _moved([pair for share in shares for pair in share], place)
            return joined(pairs) if pairs else None
        except ValueError as reason:
            warnings.warn(
                f"{self.caller}: metrics are means over batches, which is wrong for F1, AUC and "
                f"their like, since the outputs and targets cannot be joined: {reason}. A metric "
                "with update, compute and reset methods needs no joining on one rank.",
                stacklevel=6,
            )
            return None


def _moved(value: Any, place: DeviceLike) -> Any:
    return mapped(lambda x: x.to(place) if isinstance(x, Tensor) else x, value)


def number(caller: str, name: str, value: Any) -> float:
    shape = np.shape(value)
    if math.prod(shape) != 1:
        raise ValueError(f"{caller}: {name} must be one number, but has shape {shape}")
    return float(value.item() if hasattr(value, "item") else value)
