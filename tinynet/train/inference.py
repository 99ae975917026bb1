"""Running a trained model over a whole data set."""

from collections.abc import Iterator, Mapping
from typing import Any

from tinynet.core.modes import no_grad
from tinynet.data.samplers import checked_count
from tinynet.layers.module import Module
from tinynet.layers.tracing import switched
from tinynet.ops.importing import as_tensor
from tinynet.train import passes, ranks
from tinynet.train.batches import check_batches, device_of, joined, placed
from tinynet.train.measuring import Measure


def predict(model: Module, data: Any, *, batch_size: int = 256, has_targets: bool = True) -> Any:
    """The model's outputs for all of `data`, in eval mode and without gradients, joined by rows.

    Args:
        data: A Tensor, array or DataFrame, which is cut into batches of `batch_size`. Or batches,
            each an input, or ``(input, ..., target)`` as for :func:`fit`. A dict is one batch.
        has_targets: With False, all the items of such a batch are inputs.

    >>> tn.train.predict(nn.Sequential(nn.Linear(4, 2), nn.Dropout()), tn.ones(1000, 4)).shape
    (1000, 2)
    """
    _check_model("predict", model)
    batches = _cut("predict", batch_size, data) if hasattr(data, "shape") else data
    if isinstance(data, Mapping):
        batches = [data]
    check_batches("predict", batches)
    outputs, place = [], device_of(model)
    with switched(model, training=False), no_grad():
        for batch in batches:
            inputs = batch if isinstance(batch, list | tuple) else [batch]
            if has_targets and len(inputs) > 1:
                inputs = inputs[:-1]
            outputs.append(model(*[placed(x, place) for x in inputs]))
    if not outputs:
        raise ValueError("predict: the data gave no batches")
    try:
        return joined(outputs)
    except ValueError as reason:
        raise ValueError(f"predict: the batches' outputs cannot be joined: {reason}") from None


def evaluate(
    model: Module,
    loss: Measure,
    data: Any,
    target: Any = None,
    *,
    metrics: Mapping[str, Any] | None = None,
    batch_size: int = 256,
) -> dict[str, float]:
    """The loss and `metrics` on `data` in eval mode, by name, as :func:`fit` validates.

    `data` is batches, or with `target` a Tensor, array or DataFrame, which is cut into batches of
    `batch_size`. If it is sharded, every rank must make the call, and gets the results of all.

    >>> accuracy = lambda output, target: (output.argmax(1) == target).float().mean()
    >>> x, y = tn.tensor([[0.0, 200.0], [0.0, 200.0]]), tn.tensor([1, 0])
    >>> tn.train.evaluate(nn.Identity(), F.cross_entropy, x, y, metrics={"accuracy": accuracy})
    {'loss': 100.0, 'accuracy': 0.5}
    """
    _check_model("evaluate", model)
    if "loss" in (metrics := metrics or {}):
        raise ValueError("evaluate: the name 'loss' is taken; rename that metric")
    if target is None and hasattr(data, "shape"):
        raise TypeError(f"evaluate: data is one {type(data).__name__}, so it needs a target")
    batches = data if target is None else _cut("evaluate", batch_size, data, target)
    check_batches("evaluate", batches)
    found = passes.measure("evaluate", model, loss, batches, metrics, ranks.is_sharded(batches))
    if not found:
        raise ValueError("evaluate: the data gave no batches")
    return found


def _check_model(caller: str, model: Any) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"{caller}: expected a Module, but got {type(model).__name__}")


def _cut(caller: str, batch_size: int, *columns: Any) -> Iterator[list[Any]]:
    size = checked_count(f"{caller}: batch_size", batch_size)
    tensors = [as_tensor(column) for column in columns]
    if len({x.shape[:1] for x in tensors}) > 1 or not tensors[0].ndim:
        shapes = " and ".join(str(x.shape) for x in tensors)
        raise ValueError(f"{caller}: expected one number of rows, but got {shapes}")
    for start in range(0, max(len(tensors[0]), 1), size):
        yield [x[start : start + size] for x in tensors]
