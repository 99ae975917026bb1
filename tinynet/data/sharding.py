"""Dealing one pass over the data out to the ranks of an MPI job."""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from tinynet.data.datasets import Subset
from tinynet.data.samplers import groups
from tinynet.io import mpi

_SENT_AT_ONCE = 2**14  # a sampler may have no end


def check_same_samples(dataset: Any) -> None:
    if mpi.size() == 1 or not hasattr(dataset, "__len__"):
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


def first_ranks(items: Iterator[Any]) -> Iterator[Any]:
    """Rank 0's `items`, on every rank, since the ranks may have different seeds."""
    while True:
        own = list(islice(items, _SENT_AT_ONCE))
        part = mpi.gather_objects("DataLoader's order", None if mpi.rank() else own)[0]
        yield from part
        if len(part) < _SENT_AT_ONCE:
            return


def own_share(items: Iterator[Any], drop_last: bool, repeats: bool) -> Iterator[Any]:
    """One item of each round of the ranks. With `repeats`, the first round fills up the last."""
    first: list[Any] = []
    for dealt in groups(items, mpi.size(), drop_last):
        first = first or dealt * mpi.size()
        if repeats or mpi.rank() < len(dealt):
            yield (dealt + first)[mpi.rank()]
