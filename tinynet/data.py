"""Data sets, and the loader that cuts them into batches."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tinynet.core import devices
from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor
from tinynet.io import mpi
from tinynet.ops.copying import stack
from tinynet.ops.importing import as_tensor

__all__ = ["DataLoader", "Dataset", "Subset", "TensorDataset", "default_collate", "random_split"]


class Dataset:
    """A base for data sets, though anything with ``__len__`` and ``__getitem__`` will do.

    >>> class Squares(tn.data.Dataset):
    ...     def __len__(self):
    ...         return 4
    ...     def __getitem__(self, i):
    ...         return i * i
    >>> list(tn.data.DataLoader(Squares(), batch_size=2))
    [tensor([0, 1]), tensor([4, 9])]
    """

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")


class TensorDataset(Dataset):
    """Tensors, arrays, lists or pandas objects of one length. Sample i is row i of each.

    >>> dataset = tn.data.TensorDataset(np.zeros((5, 2), np.float32), [0, 1, 2, 3, 4])
    >>> len(dataset), dataset[3]
    (5, (tensor([0., 0.]), tensor(3)))
    """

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


class Subset(Dataset):
    """The samples of `dataset` at `indices`, without a copy.

    >>> list(tn.data.Subset(["a", "b", "c"], [2, 0]))
    ['c', 'a']
    """

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset = _by_rows("Subset", dataset)
        rows = np.asarray(indices.tolist() if isinstance(indices, Tensor) else indices)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise TypeError(
                f"Subset: indices must be a list of integers, but got {rows.dtype} of {rows.shape}"
            )
        self.indices: list[int] = rows.tolist()

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Any:
        return self.dataset[self.indices[index]]


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Deal the samples at random into parts with these `lengths`: counts, or fractions of 1.

    Each part is a :class:`Subset`. Fractions are rounded down, and the first parts each take one
    of the samples left over.

    In an MPI job every rank must make the call, and gets rank 0's split. A seeded `generator`
    exchanges nothing: its seed alone decides.

    >>> training, held_out = tn.data.random_split(range(100), [0.8, 0.2])
    >>> len(training), len(held_out)
    (80, 20)
    """
    dataset = _by_rows("random_split", dataset)
    total, counts = len(dataset), list(lengths)
    are_whole = all(isinstance(count, int | np.integer) for count in counts)
    if math.isclose(sum(counts), 1) and not (are_whole and total == 1):
        counts = [math.floor(total * share) for share in counts]
        spare = total - sum(counts)  # from rounding down; the first parts get one each
        counts = [count + 1 if i < spare else count for i, count in enumerate(counts)]
        are_whole = True
    if not are_whole or sum(counts) != total or min(lengths, default=-1) < 0:
        raise ValueError(
            f"random_split: lengths must be counts that add up to {total}, or fractions that add "
            f"up to 1, but got {list(lengths)}"
        )
    is_seeded = generator is not None and "numpy" in vars(generator)
    order = stream(generator).permutation(total)
    cuts = np.cumsum(counts[:-1], dtype=int)
    parts = [Subset(dataset, rows.tolist()) for rows in np.split(order, cuts)]
    if not is_seeded:  # or each rank would train on the rows that the others hold out
        mpi.when_joined(partial(_take_first_ranks_split, [part.indices for part in parts]))
    return parts


def _take_first_ranks_split(parts: list[list[int]]) -> None:
    totals = mpi.gather_objects("random_split", sum(map(len, parts)))
    if len(set(totals)) == 1:  # otherwise each rank splits data of its own
        for rows in parts:
            rows[:] = mpi.broadcast("random_split", np.array(rows, np.int64)).tolist()


def _by_rows(caller: str, dataset: Any) -> Any:
    if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
        raise TypeError(
            f"{caller}: expected a sized, indexable set, but got {type(dataset).__name__}"
        )
    # Indexing a pandas object would pick columns or labels, not rows.
    return as_tensor(dataset) if hasattr(dataset, "iloc") else dataset


def default_collate(samples: list[Any]) -> Any:
    """Stack samples into a batch, keeping their structure of tuples, lists and dicts.

    Tensors, arrays and numbers gain a first axis. Strings stay in a list, and a plain tuple
    becomes a list.

    >>> tn.data.default_collate([{"id": 1, "name": "a"}, {"id": 2, "name": "b"}])
    {'id': tensor([1, 2]), 'name': ['a', 'b']}
    """
    first = samples[0]
    if isinstance(first, str | bytes):
        return samples
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in samples]) for key in first}
    if isinstance(first, tuple | list):
        lengths = {len(sample) for sample in samples}
        if len(lengths) > 1:
            raise ValueError(
                f"DataLoader: samples have lengths {sorted(lengths)}; pass a collate_fn"
            )
        columns = [default_collate(list(column)) for column in zip(*samples, strict=True)]
        return type(first)(*columns) if hasattr(first, "_fields") else columns
    if isinstance(first, int | float | np.generic):
        return as_tensor(samples)
    shapes = {np.shape(sample) for sample in samples}
    if len(shapes) > 1:
        raise ValueError(f"DataLoader: samples have shapes {sorted(shapes)}; pass a collate_fn")
    return stack([x if isinstance(x, Tensor) else as_tensor(x) for x in samples])


def _check_same_samples(dataset: Any) -> None:
    if mpi.size() == 1:
        return
    count, checksum = len(dataset), 0
    while type(dataset) is Subset:
        checksum = zlib.crc32(np.array(dataset.indices, np.int64).tobytes(), checksum)
        dataset = dataset.dataset
    found = mpi.gather_objects("DataLoader(shard=True)", (count, checksum))
    if len(set(found)) > 1:
        raise ValueError(
            "DataLoader: shard=True needs the same samples on every rank, in the same order, but "
            f"the ranks have different sets, of {[count for count, _ in found]} samples. Split "
            "with one seed on all of them."
        )


class DataLoader:
    """Batches from any sized, indexable `dataset`, made in this process.

    A TensorDataset, Tensor or array gives each batch by one indexing call. Other data sets are
    read sample by sample. `num_workers`, `pin_memory`, `prefetch_factor` and `persistent_workers`
    are accepted and have no effect.

    Args:
        shuffle: Draw a new order for each pass, from `generator` if there is one.
        collate_fn: Joins a list of samples into a batch, in place of :func:`default_collate`.
        drop_last: Leave out a last batch that is short.
        shard: Give each rank of an MPI job its own part of the samples, in batches of the same
            sizes. To even them out, up to one sample for each rank is repeated, unless `drop_last`.

    >>> dataset = tn.data.TensorDataset(tn.zeros(5, 2), tn.arange(5))
    >>> [labels.tolist() for inputs, labels in tn.data.DataLoader(dataset, batch_size=2)]
    [[0, 1], [2, 3], [4]]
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
        shard: bool = False,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(
                f"DataLoader: batch_size must be a positive integer, but got {batch_size!r}"
            )
        self.dataset = _by_rows("DataLoader", dataset)
        self.batch_size, self.shuffle, self.drop_last = int(batch_size), shuffle, drop_last
        self.collate_fn, self.generator, self.shard = collate_fn, generator, shard
        if shard:
            mpi.join()
            _check_same_samples(self.dataset)

    def __len__(self) -> int:
        ranks = mpi.size() if self.shard else 1
        whole, rest = divmod(len(self.dataset), self.batch_size * ranks)
        return whole + 1 if rest and not self.drop_last else whole

    def __iter__(self) -> Iterator[Any]:
        count, size = len(self.dataset), self.batch_size
        order = np.arange(count)
        if self.shuffle:
            stream(self.generator).shuffle(order)
        if self.shard:
            if self.shuffle:  # the ranks may have different seeds
                order = mpi.broadcast("DataLoader's order", order)
            repeats = -count % mpi.size()  # so that every rank gets as many samples
            order = np.resize(order, count + repeats)
            order = order[mpi.rank() :: mpi.size()]
        return (self._batch(order[i * size : (i + 1) * size]) for i in range(len(self)))

    def _batch(self, rows: Any) -> Any:
        dataset = self.dataset
        while type(dataset) is Subset:
            rows = np.array([dataset.indices[i] for i in rows.tolist()])
            dataset = dataset.dataset
        if self.collate_fn is None:
            # A subclass with its own __getitem__ may expect one index at a time.
            if type(dataset).__getitem__ is TensorDataset.__getitem__:
                return list(dataset[rows])
            if isinstance(dataset, Tensor) or devices.is_array(dataset):
                return as_tensor(dataset[rows])
        collate = self.collate_fn or default_collate
        return collate([dataset[row] for row in rows.tolist()])
