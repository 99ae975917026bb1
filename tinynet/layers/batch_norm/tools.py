"""Freezing, pausing and measuring the running statistics of all the BatchNorms in a model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from tinynet.core import devices
from tinynet.core.dtypes import Array
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, tensors_in, wrap
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.layers.module import Model, Module
from tinynet.ops.batch_norm import batch_norm, merged_statistics
from tinynet.ops.importing import as_tensor

Forward = Callable[[Any], Any]


def freeze_batch_norm(model: Model, mode: bool = True, *, parameters: bool = True) -> Model:
    """Keep every BatchNorm in `model` in eval mode, even after ``model.train()``. Returns `model`.

    With `parameters`, their weights and biases stop learning too. ``mode=False`` undoes it.

    >>> model = nn.freeze_batch_norm(nn.Sequential(nn.Linear(4, 8), nn.BatchNorm(8))).train()
    >>> model[1].training, model[1].weight.requires_grad
    (False, False)
    """
    for layer in batch_norms("freeze_batch_norm", model).values():
        layer._frozen = bool(mode)
        layer.train(model.training)
        if parameters:
            layer.requires_grad_(not mode)
            layer.zero_grad()  # an optimizer would still act on an old gradient
    return model


@contextmanager
def pause_batch_norm_updates(model: Module) -> Iterator[None]:
    """A context in which training uses each batch's statistics, but leaves the running ones be.

    >>> layer = nn.BatchNorm(1, eps=0)
    >>> with nn.pause_batch_norm_updates(layer):
    ...     layer(tn.tensor([[100.0], [300.0]])).tolist()
    [[-1.0], [1.0]]
    >>> layer.running_mean
    tensor([0.])
    """
    layers = batch_norms("pause_batch_norm_updates", model).values()
    with _changed(layers, "track_running_stats", False):
        yield


def update_batch_norm(
    model: Module, batches: Iterable[Any], *, forward: Forward | None = None, one_pass: bool = False
) -> None:
    """Set the running statistics to the mean and variance of all that reaches each BatchNorm.

    The result is what one batch holding all the data would give, without dropout, however the
    data is cut. That takes a pass for each layer. With `one_pass`, each layer instead sees what
    the layers before it make of each batch by its own statistics.

    A batch is the model's input, or a tuple or list that starts with it. For anything else, give
    ``forward(batch)``, which runs the model. Frozen layers keep their statistics.

    >>> layer, x = nn.BatchNorm(1), tn.tensor([[1.0], [2.0], [3.0], [4.0]])
    >>> nn.update_batch_norm(layer, [x[:3], x[3:]])
    >>> layer.running_mean, layer.running_var
    (tensor([2.5]), tensor([1.6667]))
    """
    name = "update_batch_norm"
    layers = {
        layer: (layer.running_mean, layer.running_var, layer.num_batches_tracked)
        for layer in batch_norms(name, model).values()
        if layer.running_mean is not None and not layer._frozen
    }
    if not layers:
        return
    found: dict[BatchNorm, tuple[Array, ...]] = {}
    batches, calls = repeatable(batches), {}
    while len(found) < len(layers):
        seen = measure(name, model, batches, forward, layers.keys() - found.keys(), found)
        if not seen:
            break  # the rest are never called
        settled = list(seen)
        if not one_pass:
            settled = settled[:1]  # the inputs of later layers depend on this one's statistics
        for layer in settled:
            mean, var, count = merged_statistics(seen[layer])
            if count.min(initial=2) < 2 or not np.isfinite(mean + var).all():
                path = next(path for path, other in model.named_modules() if other is layer)
                raise ValueError(
                    f"{name}: layer {path!r} needs two or more values for each channel, all "
                    f"finite, but got {count.min():.0f}, with a variance of up to {var.max()}"
                )
            found[layer], calls[layer] = (mean, var, count), len(seen[layer])
    for layer, (mean, var, count) in found.items():  # nothing is stored until all are known
        if layer.unbiased:
            var = var * count / (count - 1)
        for buffer, value in zip(layers[layer], (mean, var, calls[layer]), strict=True):
            buffer.copy_(value)  # type: ignore[union-attr]
        layer._measured = True


def batch_norms(caller: str, model: Module) -> dict[str, BatchNorm]:
    if not isinstance(model, Module):
        raise TypeError(f"{caller}: expected a Module, but got {type(model).__name__}")
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, BatchNorm)}


def repeatable(batches: Any) -> Iterable[Any]:
    """`batches`, fit for several passes. A lone tensor, table or dict is one batch."""
    if hasattr(batches, "shape") or isinstance(batches, Mapping):
        return [batches]
    return list(batches) if isinstance(batches, Iterator) else batches


def measure(
    caller: str,
    model: Module,
    batches: Iterable[Any],
    forward: Forward | None,
    watched: Iterable[BatchNorm],
    known: Mapping[BatchNorm, tuple[Array, ...]],
    training: Iterable[Module] = (),
) -> dict[BatchNorm, Array]:
    """Run the model, changing nothing, and note what reaches each `watched` layer.

    The result has the layers in the order of their first calls, each with an array (calls, 4,
    ...) of means, variances, counts and batch sizes. Watched layers normalise by each batch's
    statistics, the `known` ones by those given, and only the modules in `training` train.
    """
    seen: dict[BatchNorm, list[list[Array]]] = {}

    def normalize(
        layer: BatchNorm, input: Any, mask: Any = None, residual: Any = None, activation: Any = None
    ) -> Tensor:
        if not isinstance(input, Tensor):
            raise TypeError(f"{caller}: a BatchNorm got {type(input).__name__}, not a Tensor")
        if layer in known:
            statistics = [devices.transfer(array, input.device) for array in known[layer]]
        else:
            statistics = list(layer._statistics(input, mask))
            noted = [wrap(array).cpu().numpy() for array in statistics]
            seen.setdefault(layer, []).append([*noted, np.full_like(noted[0], len(input))])
            if layer._frozen or (noted[2] < 2).any():
                return BatchNorm.normalize(layer, input, mask, residual, activation)
        return batch_norm(
            input, wrap(statistics[0]), wrap(statistics[1]), layer.weight, layer.bias,
            eps=layer.eps, axis=layer.axis, mask=mask, activation=activation, residual=residual,
        )  # fmt: skip

    spies = {layer: partial(normalize, layer) for layer in [*watched, *known]}
    count = 0
    with (
        no_grad(),
        _changed(model.modules(), "training", False),
        _changed(training, "training", True),
    ):
        try:
            for layer, spy in spies.items():
                vars(layer)["normalize"] = spy  # unlike a hook, this sees masks and fused calls
            for batch in batches:
                if forward:
                    forward(batch)
                else:
                    _call(caller, model, batch)
                count += 1
        finally:
            for layer in spies:
                vars(layer).pop("normalize", None)
    if not count:
        raise ValueError(f"{caller}: there are no batches")
    return {layer: np.array(calls) for layer, calls in seen.items()}


def _call(caller: str, model: Module, batch: Any) -> None:
    own = next(iter([*model.parameters(), *model.buffers()]), None)
    try:
        model(_suited(batch[0] if isinstance(batch, tuple | list) else batch, own))
    except (AttributeError, TypeError) as error:
        if not isinstance(batch, Mapping):
            raise
        advice = "a batch is a dict that the model refuses; pass forward=lambda batch: model(...)"
        raise TypeError(f"{caller}: {advice}") from error


def _suited(x: Any, own: Tensor | None) -> Any:
    """x on the device of `own`, and no wider. Dicts and pairs of tensors keep their structure."""
    if x is None or isinstance(x, str):
        return x
    if isinstance(x, Mapping):
        return {key: _suited(item, own) for key, item in x.items()}
    if isinstance(x, tuple | list) and any(_is_structured(item) for item in x):
        parts = [_suited(item, own) for item in x]
        return type(x)(*parts) if hasattr(x, "_fields") else type(x)(parts)
    if own is None:
        return as_tensor(x)
    x = as_tensor(x, device=own.device)
    is_wider = x.dtype.kind == own.dtype.kind == "f" and x.dtype > own.dtype
    return x.to(own.dtype) if is_wider else x


def _is_structured(item: Any) -> bool:
    """Whether `item` is more than a row of numbers."""
    return isinstance(item, str) or any(x.ndim for x in tensors_in(item))


@contextmanager
def _changed(modules: Iterable[Module], name: str, value: Any) -> Iterator[None]:
    before = [(module, getattr(module, name)) for module in modules]
    try:
        for module, _ in before:
            setattr(module, name, value)
        yield
    finally:
        for module, old in before:
            setattr(module, name, old)
