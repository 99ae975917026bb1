"""The training loop."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from operator import length_hint
from typing import Any

import numpy as np

from tinynet.core.modes import set_grad_enabled
from tinynet.core.tensor import Tensor
from tinynet.data import ConcatDataset, Subset, TensorDataset
from tinynet.io import mpi
from tinynet.io.paths import Path, checked_path
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.layers.batch_norm.sync import SyncBatchNorm
from tinynet.layers.module import Module
from tinynet.layers.tracing import switched
from tinynet.ops.importing import as_tensor
from tinynet.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau
from tinynet.optim.optimizer import Optimizer
from tinynet.train import ranks
from tinynet.train.history import History
from tinynet.train.run import Run

Measure = Callable[[Any, Any], Any]


def fit(
    model: Module,
    optimizer: Optimizer,
    loss: Measure,
    data: Iterable[Any],
    epochs: int,
    *,
    validation: Iterable[Any] | None = None,
    metrics: Mapping[str, Measure] | None = None,
    scheduler: LRScheduler | None = None,
    schedule_every: str | None = None,
    checkpoint: Path | None = None,
    progress: bool = True,
) -> History:
    """Train `model` until it has had `epochs` passes over `data`, and return their history.

    In an MPI job, every rank gets the history of all, and only rank 0 shows progress and saves.

    Args:
        model: It is called with all but the last item of each batch. Modules that were put in
            eval mode inside a training model, such as a frozen BatchNorm, stay so.
        optimizer: It takes one step for each batch.
        loss: ``loss(output, target)`` gives the batch's mean. If it is not finite, training stops
            with a RuntimeError.
        data: A DataLoader, or a list, of batches ``(input, ..., target)``.
        epochs: The total, counting those in the checkpoint.
        validation: Batches to evaluate after each epoch.
        metrics: Further functions like `loss` to record, by name.
        scheduler: ReduceLROnPlateau watches the loss, or in its "max" mode the first metric, on
            the validation data if there is any.
        schedule_every: "epoch" or "batch". The default is "epoch", but "batch" for OneCycleLR.
        checkpoint: A file to write after each epoch. If it exists, training carries on from it,
            or raises a ValueError if its model or its schedule is not this one.
        progress: Whether to show a progress bar.

    >>> x = tn.linspace(-1, 1, 32).reshape(32, 1)
    >>> batches = tn.data.DataLoader(tn.data.TensorDataset(x, 3 * x), batch_size=8)
    >>> model = nn.Linear(1, 1)
    >>> optimizer = optim.SGD(model.parameters(), lr=0.1)
    >>> history = tn.train.fit(
    ...     model, optimizer, F.mse_loss, batches, 5, validation=[(x, 3 * x)], progress=False
    ... )
    >>> list(history), history["loss"][-1] < history["loss"][0]
    (['loss', 'val_loss', 'lr'], True)
    """
    from tqdm.auto import tqdm

    metrics = dict(metrics or {})
    every = schedule_every or ("batch" if isinstance(scheduler, OneCycleLR | CyclicLR) else "epoch")
    _check(model, optimizer, data, validation, epochs, metrics, scheduler, every)
    unwrapped = ranks.unwrapped_parameters(model, optimizer, data)
    names = ["loss", *metrics]
    if validation is not None:
        names += [f"val_{name}" for name in names]
    history = History({name: [] for name in [*names, "lr"]})
    run = Run(model, optimizer, scheduler, [data, validation], history)
    if checkpoint is not None:
        checkpoint = checked_path("fit", checkpoint)
        run.resume(checkpoint, every)
    measures = {"loss": loss, **metrics}
    per_epoch = length_hint(data)  # 0 for a stream
    is_quiet = not progress or mpi.rank() > 0
    bar = tqdm(total=epochs * per_epoch, initial=run.step, unit="batch", disable=is_quiet)

    def learn(value: Tensor | None) -> None:
        run.step += 1
        if value is not None:
            run.require(math.isfinite(value.item()), f"the loss is {value.item()} at")
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
        if scheduler is not None and every == "batch":
            scheduler.step()
        bar.update()

    # A model that already trains is left alone, so that its parts in eval mode stay so.
    training_mode = nullcontext() if model.training else switched(model, training=True)
    with bar, training_mode:
        while run.epoch < epochs:
            bar.set_description(f"epoch {run.epoch + 1}/{epochs}", refresh=False)
            run.begin_epoch()
            row = {"lr": float(optimizer.param_groups[0]["lr"])}
            row |= _one_pass(model, data, measures, learn)
            is_sound = all(x.detach().isfinite().all() for x in model.parameters())
            run.require(is_sound, "the parameters are not finite after")
            ranks.check_in_step(unwrapped)
            if validation is not None:
                with switched(model, training=False):
                    means = _one_pass(model, validation, measures)
                row |= {f"val_{name}": mean for name, mean in means.items()}
                found = row["val_loss"]
                run.require(math.isfinite(found), f"the validation loss is {found} after")
            if isinstance(scheduler, ReduceLROnPlateau):
                watched = "loss" if scheduler.mode == "min" else next(iter(metrics))
                scheduler.step(row.get(f"val_{watched}", row[watched]))
            elif scheduler is not None and every == "epoch":
                scheduler.step()
            for name, values in history.items():
                values.append(row[name])
            bar.set_postfix({name: row[name] for name in names}, refresh=False)
            if checkpoint is not None:
                run.save(checkpoint)
    return history


def _check(
    model: Any,
    optimizer: Any,
    data: Any,
    validation: Any,
    epochs: Any,
    metrics: dict[str, Measure],
    scheduler: Any,
    every: str,
) -> None:
    if not isinstance(model, Module) or not isinstance(optimizer, Optimizer):
        raise TypeError(
            "fit: expected a Module and then an Optimizer, "
            f"but got {type(model).__name__} and {type(optimizer).__name__}"
        )
    learned = {id(x) for x in model.parameters() if x.requires_grad}
    held = {id(x) for group in optimizer.param_groups for x in group["params"]}
    if learned and learned.isdisjoint(held):
        raise ValueError(
            "fit: the optimizer holds none of the model's trainable parameters. "
            "After making a new model, make a new optimizer too."
        )
    if getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise ValueError("fit: the scheduler belongs to another optimizer; make a new scheduler")
    for batches in (data, [] if validation is None else validation):
        is_unbatched = isinstance(batches, TensorDataset | Subset | ConcatDataset) or hasattr(
            batches, "shape"
        )
        if is_unbatched or isinstance(batches, Iterator) or not isinstance(batches, Iterable):
            raise TypeError(
                "fit: expected batches that can be read once for each epoch, but got a "
                f"{type(batches).__name__}. Use DataLoader(TensorDataset(x, y), batch_size=...)."
            )
    if not isinstance(epochs, int | np.integer) or epochs < 0:
        raise ValueError(f"fit: epochs must be an integer from 0, but got {epochs!r}")
    if taken := [name for name in metrics if name in ("loss", "lr") or name.startswith("val_")]:
        raise ValueError(f"fit: the name {taken[0]!r} is the history's own; rename that metric")
    on_plateau = isinstance(scheduler, ReduceLROnPlateau)
    allowed = ["epoch"] if on_plateau else ["epoch", "batch"]
    if every not in allowed:
        raise ValueError(f"fit: schedule_every must be one of {allowed}, but got {every!r}")
    if on_plateau and scheduler.mode == "max" and not metrics:
        raise ValueError("fit: ReduceLROnPlateau in 'max' mode watches a metric, but there is none")


def _one_pass(
    model: Module,
    batches: Iterable[Any],
    measures: dict[str, Measure],
    learn: Callable[[Tensor | None], None] | None = None,
) -> dict[str, float]:
    """The mean of each measure over the rows. `learn` gets each loss, or None for a skipped one."""
    place = next((parameter.device for parameter in model.parameters()), None)
    norms = [module for module in model.modules() if isinstance(module, BatchNorm)]
    if mpi.size() > 1:  # these have the other ranks' rows too
        norms = [norm for norm in norms if not (isinstance(norm, SyncBatchNorm) and norm.training)]
    needs_two_rows = any(norm.training or norm.running_mean is None for norm in norms)
    totals = dict.fromkeys(measures, 0.0)
    count = largest = 0
    for batch in batches:
        if not isinstance(batch, list | tuple) or len(batch) < 2:
            kind = type(batch).__name__
            if isinstance(batch, list | tuple):
                kind += f" of {len(batch)}"
            raise TypeError(f"fit: each batch must be (input, ..., target), but got a {kind}")
        inputs = [as_tensor(x, device=place) for x in batch[:-1]]
        target = batch[-1]
        with suppress(TypeError, ValueError):  # sparse labels reach the loss as they are
            target = as_tensor(target, device=place)
        rows = target.shape[0] if hasattr(target, "shape") else len(target)
        largest = max(largest, rows)
        value = None
        is_leftover_row = rows == 1 and largest > 1
        if not (needs_two_rows and is_leftover_row):  # BatchNorm cannot take one row's variance
            with set_grad_enabled(learn is not None):
                output = model(*inputs)
                value = measures["loss"](output, target)
            if learn is not None and not isinstance(value, Tensor):
                raise TypeError(f"fit: loss must return a Tensor, but gave {type(value).__name__}")
            with set_grad_enabled(False):
                for name, measure in measures.items():
                    found = value if name == "loss" else measure(output, target)
                    shape = np.shape(found)
                    if math.prod(shape) != 1:
                        raise ValueError(f"fit: {name} must be one number, but has shape {shape}")
                    totals[name] += rows * float(found)
            count += rows
        if learn is not None:
            learn(value)
    count, *sums = mpi.all_reduce("fit's means", np.array([count, *totals.values()])).tolist()
    if not count:
        raise ValueError(f"fit: the {'training' if learn else 'validation'} data gave no batches")
    return {name: total / count for name, total in zip(totals, sums, strict=True)}
