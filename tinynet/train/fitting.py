"""The training loop."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from operator import length_hint
from typing import Any

import numpy as np

from tinynet import compiling
from tinynet.data.samplers import checked_count, group_count, groups
from tinynet.io import mpi
from tinynet.io.paths import Path, checked_path
from tinynet.layers.module import Module
from tinynet.layers.tracing import switched
from tinynet.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau
from tinynet.optim.optimizer import Optimizer
from tinynet.train import passes, ranks
from tinynet.train.batches import check_batches, device_of
from tinynet.train.best import Best
from tinynet.train.history import History
from tinynet.train.measuring import Measure, Tally
from tinynet.train.run import Run


def fit(
    model: Module,
    optimizer: Optimizer,
    loss: Measure,
    data: Iterable[Any],
    epochs: int,
    *,
    validation: Iterable[Any] | None = None,
    metrics: Mapping[str, Any] | None = None,
    scheduler: LRScheduler | None = None,
    schedule_every: str | None = None,
    checkpoint: Path | None = None,
    progress: bool = True,
    patience: int | None = None,
    best: Path | None = None,
    monitor: str | None = None,
    mode: str | None = None,
    clip_norm: float | None = None,
    accumulate: int = 1,
    callback: Callable[[History], Any] | None = None,
    compile: bool = False,
) -> History:
    """Train `model` until it has had `epochs` passes over `data`, and return their history.

    In an MPI job, every rank gets the history of all, and only rank 0 shows progress and saves.

    Args:
        model: It is called with all but the last item of each batch. Modules that were put in
            eval mode inside a training model, such as a frozen BatchNorm, stay so.
        optimizer: It takes one step for each batch, or for every `accumulate` of them.
        loss: ``loss(output, target)`` gives the batch's mean. If it is not finite, training stops
            with a RuntimeError.
        data: A DataLoader, or a list, of batches ``(input, ..., target)``. Any of those may be a
            list, tuple or dict of tensors, which is passed on as it is.
        epochs: The total, counting those in the checkpoint.
        validation: Batches to evaluate after each epoch.
        metrics: Further functions like `loss` to record, by name. In training they are means over
            the batches. For validation they are called once, on all its outputs and targets. A
            metric may instead be an object with ``reset()``, ``update(output, target)`` and
            ``compute()``.
        scheduler: ReduceLROnPlateau watches the loss, or in its "max" mode the first metric, on
            the validation data if there is any.
        schedule_every: "epoch" or "batch". "batch" means each step of the optimizer, and is the
            default for OneCycleLR and CyclicLR.
        checkpoint: A file to write after each epoch. If it exists, training carries on from it,
            or raises a ValueError if its model or its schedule is not this one.
        progress: Whether to show a progress bar.
        patience: Stop after this many epochs in a row that are no better than the best. However
            the run ends, the model is left with the best epoch's weights.
        best: A file for the model's ``state_dict`` at its best epoch.
        monitor: The key of the history that says which epoch is best. The default is "val_loss",
            or "loss" without validation.
        mode: "min" or "max": which is better. A metric needs it said.
        clip_norm: Scale the gradients before each step, so that their joint norm is at most this.
        accumulate: The number of batches whose gradients make one step, as one large batch would.
        callback: ``callback(history)`` runs after each epoch, before the checkpoint is written.
        compile: Whether to run the training step through :func:`tinynet.compile`.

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
    checkpoint = None if checkpoint is None else checked_path("fit", checkpoint)
    best = None if best is None else checked_path("fit", best)
    _check_options(accumulate, clip_norm, patience, monitor or mode, best, checkpoint)
    leader = Best(model, history, monitor, mode, best) if patience or best else None
    run = Run(model, optimizer, scheduler, [data, validation], history, leader)

    def is_out_of_patience() -> bool:
        return bool(leader and patience and run.epoch - leader.epoch >= patience)

    if checkpoint is not None:
        run.resume(checkpoint, every)
    if run.epoch:
        if leader is not None:
            leader.consider_last_epoch()  # the earlier run may have kept no best
            leader.save()
        is_done = run.epoch >= epochs or is_out_of_patience()
        plan = "nothing is left to do. Delete it to start anew" if is_done else "the run resumes"
        _say(f"{checkpoint} holds epoch {run.epoch} of {epochs}, so {plan}.")
    per_epoch = group_count(length_hint(data), accumulate, drop_last=False)  # 0 for a stream
    is_quiet = not progress or mpi.rank() > 0
    bar = tqdm(total=epochs * per_epoch, initial=run.step, unit="step", disable=is_quiet)

    learn = compiling.compile(passes.learn, disable=not compile)

    def train() -> dict[str, float]:
        tally = Tally("fit", metrics, whole=False)
        for dealt in groups(passes.usable_batches("fit", model, data), accumulate):
            run.step += 1
            if group := [batch for batch in dealt if batch is not None]:
                try:
                    results = learn(model, optimizer, loss, group, clip_norm)
                except passes.LossNotFinite as value:
                    raise run.failure(f"the loss is {value} at") from None
                for batch, (output, batch_loss) in zip(group, results, strict=True):
                    tally.add(batch, output, batch_loss)
            if scheduler is not None and every == "batch":
                scheduler.step()
            bar.update()
        if not all(x.detach().isfinite().all() for x in model.parameters()):
            raise run.failure("the parameters are not finite after")
        return _of_some_rows("training", tally.results(device_of(model)))

    def validate(batches: Iterable[Any]) -> dict[str, float]:
        found = _of_some_rows("validation", passes.measure("fit", model, loss, batches, metrics))
        if not math.isfinite(found["loss"]):
            raise run.failure(f"the validation loss is {found['loss']} after")
        return {f"val_{name}": value for name, value in found.items()}

    # A model that already trains is left alone, so that its parts in eval mode stay so.
    training_mode = nullcontext() if model.training else switched(model, training=True)
    with bar, training_mode:
        while run.epoch < epochs and not is_out_of_patience():
            bar.set_description(f"epoch {run.epoch + 1}/{epochs}", refresh=False)
            run.begin_epoch()
            row = {"lr": float(optimizer.param_groups[0]["lr"]), **train()}
            ranks.check_in_step(unwrapped)
            if validation is not None:
                row |= validate(validation)
            if isinstance(scheduler, ReduceLROnPlateau):
                watched = "loss" if scheduler.mode == "min" else next(iter(metrics))
                scheduler.step(row.get(f"val_{watched}", row[watched]))
            elif scheduler is not None and every == "epoch":
                scheduler.step()
            for name, value in row.items():
                history[name].append(value)
            bar.set_postfix({name: row[name] for name in names}, refresh=False)
            if leader is not None:
                leader.consider_last_epoch()
            if callback is not None:
                callback(history)
            if checkpoint is not None:
                run.save(checkpoint)
    if leader is not None and patience and leader.epoch:
        model.load_state_dict(leader.weights)
        if progress:
            _say(
                f"the model has the weights of epoch {leader.epoch}, the best by {leader.monitor}."
            )
    return history


def _say(news: str) -> None:
    if mpi.rank() == 0:
        print(f"fit: {news}", file=sys.stderr)


def _of_some_rows(what: str, found: dict[str, float]) -> dict[str, float]:
    if not found:
        raise ValueError(f"fit: the {what} data gave no batches")
    return found


def _check_options(
    accumulate: Any, clip_norm: Any, patience: Any, goal: Any, best: Any, checkpoint: Any
) -> None:
    checked_count("fit: accumulate", accumulate)
    if patience is not None:
        checked_count("fit: patience", patience)
    if clip_norm is not None and not clip_norm > 0:
        raise ValueError(f"fit: clip_norm must be positive, but got {clip_norm}")
    if goal and not (patience or best):
        raise ValueError(
            "fit: monitor and mode choose the best epoch, so give patience or best too"
        )
    if best and checkpoint and os.path.abspath(best) == os.path.abspath(checkpoint):
        raise ValueError(f"fit: best and checkpoint must be two files, but both are {best}")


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
        check_batches("fit", batches)
        if isinstance(batches, Iterator):
            raise TypeError(
                "fit: expected batches that can be read once for each epoch, but got a "
                f"{type(batches).__name__}. Use a list, or a DataLoader over an IterableDataset."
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
