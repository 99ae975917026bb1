"""The loader, which cuts a data set into batches."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic

import numpy as np

from tinynet.core import devices
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor
from tinynet.data import sharding
from tinynet.data.collation import default_collate, default_convert
from tinynet.data.datasets import IterableDataset, Sample, Subset, TensorDataset, by_rows
from tinynet.data.samplers import (
    BatchSampler,
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    checked_count,
    group_count,
    groups,
)
from tinynet.io import mpi
from tinynet.ops.importing import as_tensor


class DataLoader(Generic[Sample]):
    """Batches from an indexable `dataset` or an :class:`IterableDataset`, made in this process.

    A TensorDataset, Tensor or array gives each batch by one indexing call. Other data sets are
    read sample by sample. The arguments about workers and pinned memory are accepted and have no
    effect: the loader behaves as PyTorch's does with ``num_workers=0``.

    Args:
        batch_size: With None, each sample comes as it is, through `collate_fn` or
            :func:`default_convert`.
        shuffle: Draw a new order for each pass, from `generator` if there is one.
        sampler: Instead, an iterable that gives the indices of each pass.
        batch_sampler: Instead of those three and `drop_last`, one that gives lists of indices.
        collate_fn: Joins a list of samples into a batch, in place of :func:`default_collate`.
        drop_last: Leave out a last batch that is short.
        shard: Give each rank of an MPI job its own part of the samples, in batches of the same
            sizes. To even them out, up to one sample for each rank is repeated, unless `drop_last`.
            The order is rank 0's. A `batch_sampler`'s batches are dealt out whole.

    >>> dataset = tn.data.TensorDataset(tn.zeros(5, 2), tn.arange(5))
    >>> [labels.tolist() for inputs, labels in tn.data.DataLoader(dataset, batch_size=2)]
    [[0, 1], [2, 3], [4]]
    """

    _sampler: Any = None  # those that the user gave
    _batch_sampler: Any = None
    _repeats = True  # whether shards are evened out

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        shard: bool = False,
    ) -> None:
        if batch_size is not None:
            batch_size = checked_count("DataLoader: batch_size", batch_size)
        has_sampler, has_batches = sampler is not None, batch_sampler is not None
        is_stream = isinstance(dataset, IterableDataset)
        orders = {"shuffle": shuffle, "sampler": has_sampler, "batch_sampler": has_batches}
        _at_most_one(orders | {"an IterableDataset": is_stream})
        _at_most_one({"batch_sampler": has_batches, "batch_size": batch_size != 1})
        _at_most_one({"batch_sampler": has_batches, "drop_last": drop_last})
        _at_most_one({"batch_size=None": batch_size is None, "drop_last": drop_last})
        if not is_stream:
            dataset = by_rows("DataLoader", dataset, needs_length=not (has_sampler or has_batches))
        self.dataset, self._sampler, self._batch_sampler = dataset, sampler, batch_sampler
        self.batch_size = None if has_batches else batch_size
        self.shuffle, self.drop_last, self.generator = shuffle, drop_last, generator
        self.collate_fn, self.shard = collate_fn, shard
        # These have no effect, but trainers read them to make a like loader.
        self.num_workers, self.pin_memory, self.timeout = num_workers, pin_memory, timeout
        self.worker_init_fn, self.multiprocessing_context = worker_init_fn, multiprocessing_context
        self.prefetch_factor, self.persistent_workers = prefetch_factor, persistent_workers
        if shard:
            is_shared_out = any(isinstance(x, DistributedSampler) for x in samplers_of(self))
            _at_most_one({"shard": shard, "a DistributedSampler": is_shared_out})
            mpi.join()
            sharding.check_same_samples(self.dataset)

    @property
    def sampler(self) -> Any:
        """What gives the indices of a pass: the given sampler, or else the one for `shuffle`.

        >>> list(tn.data.DataLoader(["a", "b", "c"]).sampler)
        [0, 1, 2]
        """
        if self._sampler is not None:
            return self._sampler
        if self.shuffle:
            return RandomSampler(self.dataset, generator=self.generator)
        return SequentialSampler(self.dataset)

    @sampler.setter
    def sampler(self, sampler: Any) -> None:
        self._sampler = sampler

    @property
    def batch_sampler(self) -> Any:
        """What gives the indices of each batch, before any sharding. None if there are no batches.

        >>> list(tn.data.DataLoader(["a", "b", "c"], batch_size=2).batch_sampler)
        [[0, 1], [2]]
        """
        if self.batch_size is None:
            return self._batch_sampler
        return BatchSampler(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        ranks = mpi.size() if self.shard else 1
        return group_count(len(self._source()), (self.batch_size or 1) * ranks, self.drop_last)

    def _source(self) -> Any:
        """What a pass goes through: samples, indices, or lists of indices."""
        if isinstance(self.dataset, IterableDataset):
            return self.dataset
        return self.sampler if self._batch_sampler is None else self._batch_sampler

    def __iter__(self) -> Iterator[Any]:
        source = self._source()
        items, is_stream = iter(source), isinstance(self.dataset, IterableDataset)
        if self.shard and mpi.size() > 1:
            if not (is_stream or type(source) is SequentialSampler):
                items = sharding.first_ranks(items)
            items = sharding.own_share(items, self.drop_last, self._repeats)
        if self.batch_size is not None:
            items = groups(items, self.batch_size, self.drop_last)
        elif self._batch_sampler is None:
            convert = self.collate_fn or default_convert
            return _Pass(self, items, convert if is_stream else lambda i: convert(self.dataset[i]))
        make = (self.collate_fn or default_collate) if is_stream else self._batch
        return _Pass(self, items, make)

    def _batch(self, rows: Any) -> Any:
        dataset, collate = self.dataset, self.collate_fn or default_collate
        rows = rows.tolist() if hasattr(rows, "tolist") else list(rows)
        while type(dataset) is Subset:
            rows, dataset = [dataset.indices[i] for i in rows], dataset.dataset
        kind = type(dataset)  # a wrapper's __getattr__ must not lead past it
        if collate is default_collate:
            # A subclass with its own __getitem__ may expect one index at a time.
            if kind.__getitem__ is TensorDataset.__getitem__:
                return list(dataset[np.array(rows)])
            if isinstance(dataset, Tensor) or devices.is_array(dataset):
                return as_tensor(dataset[np.array(rows)])
            if hasattr(kind, "_collated"):  # the image sets transform a whole batch at once
                return dataset._collated(rows)
        if hasattr(kind, "__getitems__"):
            return collate(dataset.__getitems__(rows))
        return collate([dataset[row] for row in rows])


class _Pass(Iterator[Any]):
    """An iterator that has its loader's length, and goes on after a batch that raised."""

    def __init__(self, loader: Any, items: Iterator[Any], make: Callable[[Any], Any]) -> None:
        self.loader, self.items, self.make = loader, items, make

    def __next__(self) -> Any:
        item = next(self.items)
        try:
            return self.make(item)
        except StopIteration as error:  # it would pass for the end of the data
            raise RuntimeError("DataLoader: making a batch raised StopIteration") from error

    def __len__(self) -> int:
        return len(self.loader)


def _at_most_one(options: dict[str, Any]) -> None:
    given = [name for name, is_given in options.items() if is_given]
    if len(given) > 1:
        raise ValueError(f"DataLoader: {given[0]} cannot be used with {given[1]}")


def samplers_of(loader: Any) -> list[Any]:
    """The samplers that `loader` was given, if it is a DataLoader, and those that they wrap."""
    if not isinstance(loader, DataLoader):
        return []
    found = []
    for sampler in (loader._sampler, loader._batch_sampler):
        while sampler is not None:
            found.append(sampler)
            sampler = getattr(sampler, "sampler", None)
    return found


def without_repeats(loader: Any) -> Any:
    """`loader`, or if it evens out shards, a copy that gives each sample to just one rank."""
    if not isinstance(loader, DataLoader):
        return loader
    sampler = loader._sampler
    if loader.shard or type(sampler) is DistributedSampler:
        loader = copy.copy(loader)
        loader._repeats = False
    if type(sampler) is DistributedSampler:
        own = range(sampler.rank, len(sampler.dataset), sampler.num_replicas)
        loader._sampler = list(sampler)[: len(own)]
    return loader


def get_worker_info() -> None:
    """None, as in PyTorch's main process: the loader has no workers.

    >>> print(tn.data.get_worker_info())
    None
    """
