"""Samplers, streams, joined data sets, and the loader's arguments for them."""

import copy
import itertools
from collections import Counter

import numpy as np
import pytest

import tinynet as tn
from tinynet import data
from tinynet.data import DataLoader


def plain(batch):
    if isinstance(batch, dict):
        return {key: plain(value) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        return [plain(item) for item in batch]
    return ("tensor", batch.tolist()) if hasattr(batch, "requires_grad") else batch


def stream(d, count):
    class Stream(d.IterableDataset[int]):
        def __iter__(self):
            return ({"x": np.full(2, i), "name": str(i)} for i in range(count))

        def __len__(self):
            return count

    return Stream()


def keyed(d):
    class Keyed(d.Dataset[str]):
        def __getitem__(self, key):
            return key.upper()

    return Keyed()


def fetched_at_once(d):
    class AtOnce(d.Dataset):
        def __len__(self):
            return 5

        def __getitems__(self, rows):
            return [(row, len(rows)) for row in rows]

    return AtOnce()


LOADERS = [
    lambda d, rows: d.DataLoader(rows, 2, False, [4, 0, 3]),
    lambda d, rows: d.DataLoader(rows, 2, sampler=rows.tensors[0].flip(0), drop_last=True),
    lambda d, rows: d.DataLoader(rows, batch_sampler=[[1], np.array([4, 2])]),
    lambda d, rows: d.DataLoader(rows, batch_sampler=d.BatchSampler(range(5), 2, True)),
    lambda d, rows: d.DataLoader(d.Subset(rows, [4, 2, 0]), None, sampler=[[0, 1], [2]]),
    lambda d, rows: d.DataLoader(rows, None, collate_fn=len, timeout=0, worker_init_fn=print),
    lambda d, rows: d.DataLoader(rows + d.Subset(rows, []) + d.Subset(rows, [1]), 4),
    lambda d, rows: d.DataLoader(rows, 2, sampler=d.DistributedSampler(rows, 3, 2, False)),
    lambda d, rows: d.DataLoader(rows, sampler=d.DistributedSampler(rows, 2, 1, False, 0, True)),
    lambda d, rows: d.DataLoader(rows, sampler=d.DistributedSampler(range(2), 7, 5, False)),
    lambda d, rows: d.DataLoader(stream(d, 5), 2),
    lambda d, rows: d.DataLoader(stream(d, 3) + stream(d, 2), 2, drop_last=True),
    lambda d, rows: d.DataLoader(stream(d, 2), None),
    lambda d, rows: d.DataLoader(keyed(d), 2, sampler="abc"),
    lambda d, rows: d.DataLoader(d.Subset(fetched_at_once(d), [4, 1, 0]), 2),
]


@pytest.mark.parametrize("make", LOADERS)
def test_batches_are_pytorchs(make):
    torch, found = pytest.importorskip("torch"), []
    for t, d in [(tn, data), (torch, torch.utils.data)]:
        loader = make(d, d.TensorDataset(t.arange(5), t.arange(10).reshape(5, 2)))
        found.append([len(loader), loader.batch_size, plain(list(loader)), plain(list(loader))])
    assert found[0] == found[1]


RANDOM = [
    lambda own: data.RandomSampler(range(9), generator=own),
    lambda own: data.RandomSampler(range(9), True, 1500, own),
    lambda own: data.SubsetRandomSampler(tn.arange(3, 12), own),
    lambda own: data.WeightedRandomSampler(tn.arange(12), 9, False, own),
]


@pytest.mark.parametrize("make", RANDOM)
def test_each_pass_is_new_and_follows_the_generator(make):
    state = tn.get_rng_state()
    sampler = make(tn.Generator().manual_seed(1))
    twin = copy.deepcopy(sampler)
    first, second = list(sampler), list(sampler)
    assert first != second and [list(twin), list(twin)] == [first, second]
    assert len(first) == len(sampler) and {type(index) for index in first} == {int}
    assert len(set(first)) == 9 and tn.equal(state, tn.get_rng_state())


def test_draws_have_the_right_frequencies():
    counts = Counter(data.WeightedRandomSampler([1, 0, 3], 4000))
    assert 1 not in counts and abs(counts[0] - 1000) < 4 * np.sqrt(4000 * 3 / 16)
    counts = Counter(data.RandomSampler("ab", True, 4000))
    assert 0 < abs(counts[0] - 2000) < 4 * np.sqrt(1000)
    assert sorted(Counter(data.RandomSampler("abc", num_samples=7)).values()) == [2, 2, 3]


@pytest.mark.parametrize("replacement", [True, False])
def test_a_sampler_may_have_no_end(replacement):
    sampler = data.RandomSampler(range(5), replacement, int(1e10))
    loader = DataLoader(np.arange(5), 700, sampler=sampler)
    assert [len(batch) for batch in itertools.islice(loader, 3)] == [700] * 3


def test_distributed_shares_cover_the_set_in_each_epochs_order():
    def order(epoch, seed=0):
        samplers = [data.DistributedSampler(range(20), 4, rank, seed=seed) for rank in range(4)]
        for sampler in samplers:
            sampler.set_epoch(epoch)
        return [index for sampler in samplers for index in sampler]

    assert sorted(order(0)) == sorted(order(1)) == list(range(20))
    assert order(0) == order(0) != order(1) and order(0) != order(0, seed=5)


def test_a_pass_goes_on_after_a_bad_batch_and_never_ends_early():
    batches = iter(DataLoader([[1], [], [3]], collate_fn=lambda batch: next(iter(batch[0]))))
    assert len(batches) == 3 and next(batches) == 1
    with pytest.raises(RuntimeError, match="StopIteration"):
        next(batches)
    assert list(batches) == [3]


def test_a_concatenation_counts_from_either_end():
    both = data.ConcatDataset(["ab", "", "c"])
    assert [both[i] for i in range(-3, 3)] == [*"abcabc"] and list(both) == [*"abc"]
    with pytest.raises(IndexError, match="index -4 is out of range for 3"):
        both[-4]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), "shuffle cannot be used with sampler"),
        (lambda: DataLoader([1], 2, batch_sampler=[[0]]), "batch_sampler .* batch_size"),
        (lambda: DataLoader([1], batch_sampler=[[0]], drop_last=True), "drop_last"),
        (lambda: DataLoader([1], None, drop_last=True), "drop_last"),
        (lambda: DataLoader(stream(data, 1), shuffle=True), "shuffle .* IterableDataset"),
        (lambda: DataLoader([1], sampler=data.DistributedSampler([1]), shard=True), "shard"),
        (lambda: data.Subset(stream(data, 1), [0]), "Subset: expected a sized, indexable"),
        (lambda: data.ConcatDataset([]), "empty"),
        (lambda: data.RandomSampler([], num_samples=1), "empty"),
        (lambda: data.RandomSampler([1], num_samples=1e3), "positive integer"),
        (lambda: data.BatchSampler([1], 0, False), "batch_size"),
        (lambda: data.WeightedRandomSampler([1, -1], 1), "weight from 0"),
        (lambda: data.WeightedRandomSampler([1, np.nan], 1), "finite"),
        (lambda: data.WeightedRandomSampler([[1, 2]], 1), "for each sample"),
        (lambda: data.WeightedRandomSampler([1, 0], 2, False), "at least 2 above 0"),
        (lambda: data.DistributedSampler([1], 2, 2), r"rank must be in range\(0, 2\)"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
