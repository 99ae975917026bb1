"""Taking batches apart, and joining what a model makes of them. Tensors may lie in containers."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tinynet.core.devices import DeviceLike
from tinynet.core.tensor import Tensor, tensors_in
from tinynet.data import ConcatDataset, Subset, TensorDataset
from tinynet.layers.module import Module
from tinynet.ops.copying import cat
from tinynet.ops.importing import as_tensor


class Batch(NamedTuple):
    inputs: list[Any]
    target: Any
    rows: int


def device_of(model: Module) -> DeviceLike:
    return next((parameter.device for parameter in model.parameters()), None)


def check_batches(caller: str, batches: Any) -> None:
    is_data_set = isinstance(batches, TensorDataset | Subset | ConcatDataset)
    if is_data_set or hasattr(batches, "shape") or not isinstance(batches, Iterable):
        raise TypeError(
            f"{caller}: expected batches, but got a {type(batches).__name__}. "
            "Use DataLoader(TensorDataset(x, y), batch_size=...)."
        )


def unpacked(caller: str, batch: Any, place: DeviceLike) -> Batch:
    if not isinstance(batch, list | tuple) or len(batch) < 2:
        kind = type(batch).__name__
        if isinstance(batch, list | tuple):
            kind += f" of {len(batch)}"
        raise TypeError(f"{caller}: each batch must be (input, ..., target), but got a {kind}")
    inputs, target = [placed(x, place) for x in batch[:-1]], batch[-1]
    with suppress(TypeError, ValueError):  # sparse labels reach the loss as they are
        target = placed(target, place)
    counted = target
    if _is_container(target):  # its length is not that of the batch
        counted = next((x for x in tensors_in([inputs, target]) if x.ndim), [None])
    return Batch(inputs, target, counted.shape[0] if hasattr(counted, "shape") else len(counted))


def placed(value: Any, place: DeviceLike) -> Any:
    """A Tensor on that device. A container of tensors or a dict stays one."""
    if not _is_container(value):
        return as_tensor(value, device=place)
    return mapped(lambda x: as_tensor(x, device=place) if hasattr(x, "dtype") else x, value)


def _is_container(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(x.ndim for x in tensors_in(value))
    return isinstance(value, Mapping)


def mapped(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`function` of each leaf of `first`, and of those in the same place in `others`."""
    if not isinstance(first, Mapping | list | tuple):
        return function(first, *others)
    if any(type(other) is not type(first) or len(other) != len(first) for other in others):
        raise ValueError("they differ in structure from batch to batch")
    if isinstance(first, Mapping):
        return {key: mapped(function, first[key], *[x.get(key) for x in others]) for key in first}
    items = [mapped(function, *parts) for parts in zip(first, *others, strict=True)]
    return type(first)(*items) if hasattr(first, "_fields") else type(first)(items)


def joined(parts: list[Any]) -> Any:
    """The rows of all `parts`, in their structure. A ValueError says why they do not join."""
    return parts[0] if len(parts) == 1 else mapped(_joined_leaves, *parts)


def _joined_leaves(*leaves: Any) -> Tensor | None:
    if all(x is None for x in leaves):
        return None
    for x in leaves:
        if not isinstance(x, Tensor) or not x.ndim:
            raise ValueError(
                f"one is a {'single number' if hasattr(x, 'item') else type(x).__name__}"
            )
        if x.shape[1:] != leaves[0].shape[1:]:
            raise ValueError(f"they have the shapes {leaves[0].shape} and {x.shape}")
    return cat(leaves)
