"""Data as users bring it converts exactly, or raises an error that names the column."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import tinynet as tn
from tinynet.data import TensorDataset

BIG = 2**53 + 1
CONVERTERS = [tn.tensor, tn.as_tensor]
WITH_A_GAP = [
    pd.Series([1, np.nan]),
    pd.Series([1, None], dtype="Int64"),
    pd.Series([True, None], dtype="boolean"),
    pd.Series([1, None], dtype="Float32"),
    pd.Series([True, None], dtype=object),
    pd.Series([1, pd.NA], dtype=object),
    pd.Series([1, None], dtype="category"),
]
NOT_NUMBERS = [
    pd.Series(["007", "1"]),
    pd.Series(["007", "1"], dtype="string"),
    pd.Series(["007", "1"], dtype="category"),
    pd.Series([1, "007"]),
    pd.Series([b"7", b"1"]),
    pd.Series(pd.to_datetime(["2020-01-01", None])),
    pd.Series(pd.to_timedelta([1, 2])),
]


def shapes_of(column):
    """The column alone, in a frame, and beside others."""
    frame = pd.DataFrame({"height": [0, 1], "age": column, "tall": [True, False]})
    return [column.rename("age"), frame[["age"]], frame, frame[["height", "age"]]]


@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize("column", WITH_A_GAP)
def test_a_missing_value_is_nan_or_an_error(convert, column):
    for data in shapes_of(column):
        assert convert(data).isnan().sum() == convert(data, tn.float32).isnan().sum() == 1
        for dtype in (tn.bool, tn.int64, tn.uint8):
            with pytest.raises(ValueError, match="column 'age' has a missing value"):
                convert(data, dtype)


@pytest.mark.parametrize("convert", [*CONVERTERS, tn.Tensor, lambda x: tn.tensor(x, tn.int64)])
@pytest.mark.parametrize("column", NOT_NUMBERS)
def test_text_and_dates_are_never_read_as_numbers(convert, column):
    for data in shapes_of(column):
        with pytest.raises(TypeError, match="column 'age' holds"):
            convert(data)


@pytest.mark.parametrize("convert", [*CONVERTERS, tn.Tensor, TensorDataset])
@pytest.mark.parametrize("data", [["007"], np.array(["007"]), np.array([[1, "007"]], object)])
def test_nor_is_text_elsewhere(convert, data):
    with pytest.raises(TypeError):
        convert(data)


@pytest.mark.parametrize("kind", ["int64", "Int64", "uint64", object, "category"])
def test_a_large_integer_is_exact_or_refused(kind):
    frame = pd.DataFrame({"id": pd.Series([BIG, 1], dtype=kind), "score": [2.0, 3.0]})
    assert tn.tensor(frame, tn.int64).tolist() == [[BIG, 2], [1, 3]]
    assert tn.tensor(frame, tn.float32)[0, 0] == 2.0**53  # which was asked for
    with pytest.raises(ValueError, match=f"column 'id' holds {BIG}, which float64 rounds"):
        tn.tensor(frame)
    with pytest.raises(ValueError, match=f"column 'id' holds {BIG}, which does not fit in int32"):
        tn.tensor(frame, tn.int32)


def test_a_gap_does_not_hide_a_large_integer():
    with pytest.raises(ValueError, match=f"column 'id' holds {BIG}"):
        tn.tensor(pd.Series([BIG, None], dtype="Int64", name="id"))


def test_columns_of_several_kinds_make_float64():
    frame = pd.DataFrame({"a": [True], "b": pd.array([3]), "c": [Decimal("0.5")], "d": [1e300]})
    for data in (frame, frame.to_numpy()):
        assert tn.tensor(data).tolist() == [[1, 3, 0.5, 1e300]]
    assert tn.tensor(frame.iloc[:0]).shape == (0, 4)


def test_integers_in_a_list_are_exact_or_refused():
    assert tn.tensor([BIG, 1.0], tn.int64).tolist() == [BIG, 1]
    assert tn.tensor([-1, 255], tn.uint8).tolist() == [255, 255]
    assert tn.tensor([10**30, 0.5]).dtype == tn.float32
    unfit = [([2**63, -1], None), ([2**64], None), ([300], tn.uint8), ([np.nan], tn.int64)]
    for data, dtype in unfit:
        with pytest.raises(ValueError, match="does not fit"):
            tn.tensor(data, dtype)


@pytest.mark.parametrize("convert", [*CONVERTERS, tn.Tensor, lambda x: tn.ones(2) + x])
def test_a_mask_is_never_dropped(convert):
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    for data in (masked, [masked, masked], [np.ones(2), masked], [[[0, 1], masked]]):
        with pytest.raises(TypeError, match="would lose its mask"):
            convert(data)
