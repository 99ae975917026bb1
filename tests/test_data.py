"""Data sets, splits and the loader."""

from collections import namedtuple

import numpy as np
import pytest

import tinynet as tn
from tinynet import layers as nn
from tinynet.data import DataLoader, Subset, TensorDataset, random_split


def listed(loader):
    return [[x.tolist() for x in batch] for batch in loader]


def test_tensor_dataset_takes_tensors_arrays_and_lists(device):
    data = TensorDataset(tn.arange(3), np.arange(6.0)[::-2], [[0.5], [1.5], [2.5]])
    assert len(data) == 3
    assert [x.tolist() for x in data[1]] == [1, 3.0, [1.5]]
    assert listed(DataLoader(data, 2)) == [[[0, 1], [5, 3], [[0.5], [1.5]]], [[2], [1], [[2.5]]]]


def test_pandas_objects_go_by_position():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"a": [1, 2], "b": [0.5, 1.5], "c": [True, False]}, index=[1, 0])
    rows = [[1, 0.5, 1], [2, 1.5, 0]]
    assert listed(DataLoader(TensorDataset(table, table["a"]), 2)) == [[rows, [1, 2]]]
    assert listed(DataLoader(table, 2)) == [rows]
    assert Subset(table["a"], [0])[0].item() == 1
    with pytest.raises((TypeError, ValueError), match="cannot convert this DataFrame"):
        TensorDataset(table.assign(name=["x", "y"]))


@pytest.mark.parametrize("columns", [(), ([1, 2], [1]), (3,)])
def test_tensor_dataset_needs_one_length(columns):
    with pytest.raises(ValueError, match="one length"):
        TensorDataset(*columns)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Linear(3, 2),
        lambda: nn.Conv2d(2, 2, 1),
        lambda: nn.BatchNorm2d(2),
        lambda: nn.LayerNorm(3),
    ],
)
def test_a_float64_batch_gets_the_fix(make, device):
    [[batch]] = DataLoader(TensorDataset(np.ones((4, 2, 3, 3))), 4)
    with pytest.raises(TypeError, match=r"float64.*\.float\(\)"):
        make()(batch)


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [3, 3, 1]), (True, [3, 3])])
def test_batch_sizes(drop_last, sizes):
    loader = DataLoader(np.arange(7), 3, drop_last=drop_last, num_workers=2, pin_memory=True)
    assert [len(batch) for batch in loader] == sizes and len(loader) == len(sizes)
    assert list(DataLoader([], 3, shuffle=True)) == []


def test_shuffling_keeps_rows_together_and_follows_the_seed():
    data = TensorDataset(np.arange(20), -np.arange(20))

    def epochs(generator=None):
        loader = DataLoader(data, 20, shuffle=True, generator=generator)
        return listed(loader) + listed(loader)

    (x, y), (later, _) = first = epochs()
    assert sorted(x) == list(range(20)) and y == [-i for i in x] and x != later
    tn.manual_seed(0)
    assert epochs() == first
    state = tn.get_rng_state()
    assert epochs(tn.Generator().manual_seed(1)) == epochs(tn.Generator().manual_seed(1)) != first
    assert tn.equal(state, tn.get_rng_state())


def test_array_data_is_batched_by_one_indexing_call():
    calls = []

    class Counted(np.ndarray):
        def __getitem__(self, index):
            calls.append(index)
            return np.asarray(self)[index]

    data = np.arange(10).view(Counted)
    [batch] = DataLoader(Subset(Subset(data, range(9, 0, -1)), [0, 2, 4]), 3)
    assert batch.tolist() == [9, 7, 5] and len(calls) == 1


def test_a_subclass_is_read_sample_by_sample():
    class Named(TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index], "abc"[index]

    [(values, names)] = DataLoader(Subset(Named([1, 2, 3]), tn.tensor([2, 0])), 2)
    assert (values.tolist(), list(names)) == ([3, 1], ["c", "a"])


def test_collating_keeps_the_structure_of_samples():
    Pair = namedtuple("Pair", "x y")
    samples = [{"pair": Pair(np.full(2, i), i / 2), "flag": i > 0} for i in range(2)]
    [batch] = DataLoader(samples, 2)
    assert batch["pair"].x.tolist() == [[0, 0], [1, 1]]
    assert batch["pair"].y.tolist() == [0, 0.5] and batch["flag"].tolist() == [False, True]
    assert list(DataLoader(TensorDataset([1, 2, 3]), 2, collate_fn=len)) == [2, 1]


@pytest.mark.parametrize("samples", [[np.ones(2), np.ones(3)], [[1], [1, 2]]])
def test_ragged_samples_get_the_fix(samples):
    with pytest.raises(ValueError, match="collate_fn"):
        list(DataLoader(samples, 2))


def test_bad_arguments():
    with pytest.raises(TypeError, match="DataLoader.*generator"):
        DataLoader(i for i in range(3))
    with pytest.raises(ValueError, match="batch_size"):
        DataLoader([1], 0)
    with pytest.raises(TypeError, match="Subset.*bool"):
        Subset([1, 2], [True, False])


@pytest.mark.parametrize(
    ("total", "lengths", "sizes"),
    [
        (10, [7, 3], [7, 3]),
        (10, [0, 10], [0, 10]),
        (10, [1.0], [10]),
        (1, [0, 1], [0, 1]),
        (11, [0.5, 0.25, 0.25], [6, 3, 2]),
        (100, [0.7, 0.2, 0.1], [70, 20, 10]),
    ],
)
def test_random_split_deals_each_sample_once(total, lengths, sizes):
    parts = random_split(range(total), lengths)
    assert [len(part) for part in parts] == sizes
    assert sorted(sample for part in parts for sample in part) == list(range(total))


def test_random_split_follows_its_generator():
    first, again, other = (
        random_split(range(20), [15, 5], tn.Generator().manual_seed(seed))[1].indices
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("lengths", [[7, 2], [0.5, 0.4], [11, -1], [1.5, -0.5], [7.5, 2.5], []])
def test_random_split_refuses_lengths_that_do_not_add_up(lengths):
    with pytest.raises(ValueError, match="add up to 10"):
        random_split(range(10), lengths)
