"""One pass over the data: to learn from it, or to measure the model."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array
from tinynet.core.modes import enable_grad, no_grad
from tinynet.core.tensor import Tensor
from tinynet.data.loader import without_repeats
from tinynet.io import mpi
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.layers.batch_norm.sync import SyncBatchNorm
from tinynet.layers.module import Module
from tinynet.layers.tracing import switched
from tinynet.layers.utils import clip_grad_norm_
from tinynet.optim.optimizer import Optimizer
from tinynet.train.batches import Batch, device_of, unpacked
from tinynet.train.measuring import Measure, Tally, number


def usable_batches(caller: str, model: Module, data: Iterable[Any]) -> Iterator[Batch | None]:
    """Each batch, but None for a leftover row, of which a BatchNorm could not take the variance."""
    norms = [module for module in model.modules() if isinstance(module, BatchNorm)]
    if mpi.size() > 1:  # these have the other ranks' rows too
        norms = [norm for norm in norms if not (isinstance(norm, SyncBatchNorm) and norm.training)]
    needs_two_rows = any(norm.training or norm.running_mean is None for norm in norms)
    place, largest = device_of(model), 0
    for item in data:
        batch = unpacked(caller, item, place)
        largest = max(largest, batch.rows)
        yield None if needs_two_rows and batch.rows == 1 < largest else batch


class LossNotFinite(Exception):
    pass


@replayed
def _require_finite(loss: Array) -> None:
    if not math.isfinite(value := number("fit", "loss", loss)):
        raise LossNotFinite(value)


@enable_grad
def learn(
    model: Module, optimizer: Optimizer, loss: Measure, group: list[Batch], clip_norm: float | None
) -> list[tuple[Any, Tensor]]:
    """One step of the optimizer, on the mean loss over `group`. Gives each output and loss."""
    optimizer.zero_grad()
    results, rows = [], sum(batch.rows for batch in group)
    for batch in group:
        with ExitStack() as stack:
            if batch is not group[-1]:  # the last backward exchanges the gradients of all
                for wrapper in [x for x in model.modules() if hasattr(x, "no_sync")]:
                    stack.enter_context(wrapper.no_sync())
            output = model(*batch.inputs)
            value = loss(output, batch.target)
            if not isinstance(value, Tensor):
                raise TypeError(f"fit: loss must return a Tensor, but gave {type(value).__name__}")
            _require_finite(value.array)
            (value if batch.rows == rows else value * (batch.rows / rows)).backward()
        results.append((output, value))
    if clip_norm is not None:
        clip_grad_norm_(optimizer._parameters(), clip_norm)
    optimizer.step()
    return results


def measure(
    caller: str,
    model: Module,
    loss: Measure,
    data: Iterable[Any],
    metrics: Mapping[str, Any],
    across_ranks: bool = True,
) -> dict[str, float]:
    """The loss and the metrics in eval mode. It is empty if there are no rows."""
    tally = Tally(caller, metrics, whole=True, across_ranks=across_ranks)
    with switched(model, training=False), no_grad():
        for batch in usable_batches(caller, model, without_repeats(data)):
            if batch is not None:
                output = model(*batch.inputs)
                tally.add(batch, output, loss(output, batch.target))
    return tally.results(device_of(model))
