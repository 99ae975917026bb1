"""Data sets, and the loader that cuts them into batches."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tinynet import _devices, _random
from tinynet._creation import as_tensor
from tinynet._random import Generator
from tinynet._tensor import Tensor
from tinynet.ops.shape import stack

__all__ = ["DataLoader", "Dataset", "TensorDataset", "default_collate"]


class Dataset:
    """A base for data sets, though anything with ``__len__`` and ``__getitem__`` will do."""

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")


class TensorDataset(Dataset):
    """Tensors, arrays, lists or pandas objects of one length. Sample i is row i of each."""

    def __init__(self, *tensors: Any) -> None:
        self.tensors = tuple(x if isinstance(x, Tensor) else as_tensor(x) for x in tensors)
        lengths = {x.shape[:1] for x in self.tensors}
        if len(lengths) != 1 or () in lengths:
            shapes = [x.shape for x in self.tensors]
            raise ValueError(f"TensorDataset: expected tensors of one length, but got {shapes}")

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)


def default_collate(samples: list[Any]) -> Any:
    """Stack samples into a batch, keeping their structure of tuples, lists and dicts."""
    first = samples[0]
    if isinstance(first, str | bytes):
        return samples
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in samples]) for key in first}
    if isinstance(first, tuple | list):
        if len(lengths := {len(sample) for sample in samples}) > 1:
            raise ValueError(
                f"DataLoader: samples have lengths {sorted(lengths)}; pass a collate_fn"
            )
        columns = [default_collate(list(column)) for column in zip(*samples, strict=True)]
        return type(first)(*columns) if hasattr(first, "_fields") else columns
    if isinstance(first, int | float | np.generic):
        return as_tensor(samples)
    if len(shapes := {np.shape(sample) for sample in samples}) > 1:
        raise ValueError(f"DataLoader: samples have shapes {sorted(shapes)}; pass a collate_fn")
    return stack([x if isinstance(x, Tensor) else as_tensor(x) for x in samples])


class DataLoader:
    """Batches from any sized, indexable `dataset`, made in this process.

    A TensorDataset, Tensor or array gives each batch by one indexing call. Other data sets are
    read sample by sample, and `collate_fn` joins the samples. `num_workers`, `pin_memory`,
    `prefetch_factor` and `persistent_workers` are accepted and have no effect.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            raise TypeError(
                f"DataLoader: expected a sized, indexable set, but got {type(dataset).__name__}"
            )
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(
                f"DataLoader: batch_size must be a positive integer, but got {batch_size!r}"
            )
        # Indexing a DataFrame would pick columns, not rows.
        self.dataset = as_tensor(dataset) if hasattr(dataset, "iloc") else dataset
        self.batch_size, self.shuffle, self.drop_last = int(batch_size), shuffle, drop_last
        self.collate_fn, self.generator = collate_fn, generator

    def __len__(self) -> int:
        whole, rest = divmod(len(self.dataset), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        count, size = len(self.dataset), self.batch_size
        order = (
            _random.stream(self.generator).permutation(count) if self.shuffle else np.arange(count)
        )
        return (self._batch(order[i * size : (i + 1) * size]) for i in range(len(self)))

    def _batch(self, rows: Any) -> Any:
        dataset = self.dataset
        if self.collate_fn is None:
            # A subclass with its own __getitem__ may expect one index at a time.
            if type(dataset).__getitem__ is TensorDataset.__getitem__:
                return list(dataset[rows])
            if isinstance(dataset, Tensor) or _devices.is_array(dataset):
                return as_tensor(dataset[rows])
        return (self.collate_fn or default_collate)([dataset[row] for row in rows.tolist()])
