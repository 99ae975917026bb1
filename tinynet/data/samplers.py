"""Samplers: the order in which a loader reads its data set."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from tinynet.core.dtypes import float64
from tinynet.core.random import Generator, stream
from tinynet.io import mpi
from tinynet.ops.importing import tensor

Index = TypeVar("Index", covariant=True)

_DRAWS_AT_ONCE = 1024  # programs ask for 10**10 samples, to mean no end


class Sampler(Generic[Index]):
    """A base for samplers, though any iterable of indices will do. ``__iter__`` gives one pass.

    >>> class Backwards(tn.data.Sampler):
    ...     def __iter__(self):
    ...         return iter([2, 1, 0])
    >>> list(tn.data.DataLoader(["a", "b", "c"], batch_size=2, sampler=Backwards()))
    [['c', 'b'], ['a']]
    """

    def __init__(self, data_source: Any = None) -> None:
        pass  # older programs hand it their data set

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index of `data_source`, in order.

    >>> list(tn.data.SequentialSampler("abc"))
    [0, 1, 2]
    """

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))


class RandomSampler(Sampler[int]):
    """`num_samples` random indices of `data_source`: by default, as many as it has.

    Without `replacement`, no index comes again until all have come.

    >>> sorted(tn.data.RandomSampler("abc", num_samples=6))
    [0, 0, 1, 1, 2, 2]
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if num_samples is not None:
            num_samples = checked_count("RandomSampler: num_samples", num_samples)
            if not len(data_source):
                raise ValueError(f"RandomSampler: cannot draw {num_samples} from an empty set")
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator

    @property
    def num_samples(self) -> int:
        """How many indices a pass gives.

        >>> tn.data.RandomSampler("abc").num_samples
        3
        """
        return self._num_samples or len(self.data_source)

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        first = self._draw()  # now, so that it is iter() that moves the generator
        return islice(self._endless(first), self.num_samples)

    def _draw(self) -> list[int]:
        count, random = len(self.data_source), stream(self.generator)
        if self.replacement and count:
            return random.integers(count, size=min(self.num_samples, _DRAWS_AT_ONCE)).tolist()
        return random.permutation(count).tolist()

    def _endless(self, indices: list[int]) -> Iterator[int]:
        while indices:
            yield from indices
            indices = self._draw()


class SubsetRandomSampler(Sampler[int]):
    """The given `indices`, in a new order for each pass.

    >>> sorted(tn.data.SubsetRandomSampler([7, 2, 5]))
    [2, 5, 7]
    """

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        indices = _listed(self.indices)
        return iter([indices[i] for i in stream(self.generator).permutation(len(indices)).tolist()])


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its entry in `weights`.

    >>> list(tn.data.WeightedRandomSampler([0, 2.5, 0], num_samples=4))
    [1, 1, 1, 1]
    """

    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.num_samples = checked_count("WeightedRandomSampler: num_samples", num_samples)
        self.weights = tensor(weights, float64, "cpu").detach()
        self.replacement, self.generator = replacement, generator
        self._probabilities()

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        chances, random = self._probabilities(), stream(self.generator)
        return iter(random.choice(len(chances), len(self), self.replacement, chances).tolist())

    def _probabilities(self) -> np.ndarray[Any, Any]:
        weights = np.array(_listed(self.weights), float)  # programs change them between passes
        needed = 1 if self.replacement else self.num_samples
        is_sound = weights.ndim == 1 and np.isfinite(weights).all() and (weights >= 0).all()
        if not is_sound or np.count_nonzero(weights) < needed:
            raise ValueError(
                "WeightedRandomSampler: expected one finite weight from 0 for each sample, with at "
                f"least {needed} above 0, but got {weights}"
            )
        return weights / weights.sum()


class BatchSampler(Sampler[list[int]]):
    """The indices of `sampler`, in lists of `batch_size`. `drop_last` leaves out a short one.

    >>> list(tn.data.BatchSampler(range(5), batch_size=2, drop_last=False))
    [[0, 1], [2, 3], [4]]
    """

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        self.batch_size = checked_count("BatchSampler: batch_size", batch_size)
        self.sampler, self.drop_last = sampler, drop_last

    def __len__(self) -> int:
        return group_count(len(self.sampler), self.batch_size, self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        return groups(iter(self.sampler), self.batch_size, self.drop_last)


class DistributedSampler(Sampler[int]):
    """This rank's share of the indices of `dataset`. It exchanges nothing with the other ranks.

    The order follows from `seed` and the epoch alone, so call :meth:`set_epoch` before each pass,
    as ``fit`` does. To even out the shares, a few indices repeat, or with `drop_last` are cut.
    `num_replicas` and `rank` default to those of the MPI job.

    >>> [list(tn.data.DistributedSampler("abcde", 2, rank, shuffle=False)) for rank in (0, 1)]
    [[0, 2, 4], [1, 3, 0]]
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            mpi.join()
        self.num_replicas = mpi.size() if num_replicas is None else num_replicas
        self.rank = mpi.rank() if rank is None else rank
        if self.rank not in range(self.num_replicas):
            raise ValueError(
                f"DistributedSampler: rank must be in {range(self.num_replicas)}, but got {rank}"
            )
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.num_samples = group_count(len(dataset), self.num_replicas, drop_last)
        self.total_size, self.epoch = self.num_samples * self.num_replicas, 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the passes from now on.

        >>> sampler = tn.data.DistributedSampler(range(100))
        >>> first = list(sampler)
        >>> sampler.set_epoch(1)
        >>> list(sampler) == first
        False
        """
        self.epoch = epoch

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            stream(Generator("cpu").manual_seed(self.seed + self.epoch)).shuffle(order)
        return iter(np.resize(order, self.total_size)[self.rank :: self.num_replicas].tolist())


def groups(items: Iterator[Any], size: int, drop_last: bool = False) -> Iterator[list[Any]]:
    while len(group := list(islice(items, size))) == size:
        yield group
    if group and not drop_last:
        yield group


def group_count(count: int, size: int, drop_last: bool) -> int:
    return count // size if drop_last else -(-count // size)


def checked_count(what: str, count: Any) -> int:
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{what} must be a positive integer, but got {count!r}")
    return int(count)


def _listed(values: Iterable[Any]) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)
