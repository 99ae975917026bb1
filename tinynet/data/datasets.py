"""Data sets, and ways to join and split them."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any, Generic, TypeVar

import numpy as np

from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor
from tinynet.io import mpi
from tinynet.ops.importing import as_tensor

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """A base for data sets, though anything with ``__len__`` and ``__getitem__`` will do.

    ``a + b`` is a :class:`ConcatDataset`. If a set has ``__getitems__(indices)``, the loader asks
    it for a batch's samples at once.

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

    def __add__(self, other: Any) -> "Dataset[Any]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample]):
    """A base for streams of samples. The loader calls ``__iter__`` once for each pass.

    >>> class Countdown(tn.data.IterableDataset):
    ...     def __iter__(self):
    ...         yield from (3, 2, 1)
    >>> list(tn.data.DataLoader(Countdown(), batch_size=2))
    [tensor([3, 2]), tensor([1])]
    """

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __add__(self, other: Any) -> Dataset[Any]:
        return ChainDataset([self, other])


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


class Subset(Dataset[Sample]):
    """The samples of `dataset` at `indices`, without a copy.

    >>> list(tn.data.Subset(["a", "b", "c"], [2, 0]))
    ['c', 'a']
    """

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset = by_rows("Subset", dataset)
        rows = np.asarray(indices.tolist() if isinstance(indices, Tensor) else indices)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise TypeError(
                f"Subset: indices must be a list of integers, but got {rows.dtype} of {rows.shape}"
            )
        self.indices: list[int] = rows.tolist()

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]


class ConcatDataset(Dataset[Sample]):
    """The samples of each of `datasets` in turn, without a copy.

    >>> both = tn.data.ConcatDataset([["a", "b"], ["c"]])
    >>> len(both), both[2]
    (3, 'c')
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = [by_rows("ConcatDataset", dataset) for dataset in datasets]
        if not self.datasets:
            raise ValueError("ConcatDataset: the list of data sets is empty")
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(
                f"ConcatDataset: index {index} is out of range for {len(self)} samples"
            )
        index = int(index) % len(self)
        part = bisect_right(self.cumulative_sizes, index)
        start = self.cumulative_sizes[part - 1] if part else 0
        return self.datasets[part][index - start]


class ChainDataset(IterableDataset[Sample]):
    """One stream of samples after another.

    >>> list(tn.data.ChainDataset([range(2), range(3)]))
    [0, 1, 0, 1, 2]
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Deal the samples at random into parts with these `lengths`: counts, or fractions of 1.

    Each part is a :class:`Subset`. Fractions are rounded down, and the first parts each take one
    of the samples left over.

    In an MPI job every rank must make the call, and gets rank 0's split. A seeded `generator`
    exchanges nothing: its seed alone decides.

    >>> training, held_out = tn.data.random_split(range(100), [0.8, 0.2])
    >>> len(training), len(held_out)
    (80, 20)
    """
    dataset = by_rows("random_split", dataset)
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
    parts: list[Subset[Any]] = [Subset(dataset, rows.tolist()) for rows in np.split(order, cuts)]
    if not is_seeded:  # or each rank would train on the rows that the others hold out
        mpi.when_joined(partial(_take_first_ranks_split, [part.indices for part in parts]))
    return parts


def _take_first_ranks_split(parts: list[list[int]]) -> None:
    totals = mpi.gather_objects("random_split", sum(map(len, parts)))
    if len(set(totals)) == 1:  # otherwise each rank splits data of its own
        for rows in parts:
            rows[:] = mpi.broadcast("random_split", np.array(rows, np.int64)).tolist()


def by_rows(caller: str, dataset: Any, needs_length: bool = True) -> Any:
    is_indexable = hasattr(dataset, "__getitem__") and not isinstance(dataset, IterableDataset)
    if not (is_indexable and (hasattr(dataset, "__len__") or not needs_length)):
        raise TypeError(
            f"{caller}: expected a sized, indexable set, but got {type(dataset).__name__}"
        )
    # Indexing a pandas object would pick columns or labels, not rows.
    return as_tensor(dataset) if hasattr(dataset, "iloc") else dataset
