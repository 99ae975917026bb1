"""Reading DataFrames, Series and arrays of objects, a column at a time so that nothing is lost."""

from collections.abc import Iterator
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from tinynet.core.dtypes import Array, DType, float64

_EXACT_IN_FLOAT64 = 2**53


def is_table(data: Any) -> bool:
    return hasattr(data, "to_numpy") and hasattr(data, "shape")


def read_table(data: Any, dtype: DType | None) -> Array:
    """The numbers in `data`. Missing ones are NaN, and columns of several kinds make float64."""
    with np.errstate(invalid="ignore"):
        whole = np.asarray(data)
    if whole.dtype.kind == "f" and _stays_float(whole, dtype):
        return whole
    columns = [(name, place, _numbers(name, part)) for name, place, part in _columns(data, whole)]
    # pandas itself makes an integer of a missing category, so the columns have the last word.
    if dtype is None and {whole.dtype.kind, *(part.dtype.kind for *_, part in columns)} <= {*"biu"}:
        return whole
    result = np.empty(whole.shape, float64 if dtype is None else dtype)
    for name, place, part in columns:
        result[place] = _checked(name, part, dtype)
    return result


def _stays_float(whole: Array, dtype: DType | None) -> bool:
    """Whether `whole` is as good as its columns, though some of those may have been integers."""
    if dtype is not None:
        return dtype.kind == "f"
    return whole.dtype != float64 or not (abs(whole) >= _EXACT_IN_FLOAT64).any()


def _columns(data: Any, whole: Array) -> Iterator[tuple[str, Any, Any]]:
    """Each column's name, its place in the result, and its values."""
    if whole.ndim != 2:
        name = getattr(data, "name", None)
        yield "it" if name is None else f"column {name!r}", ..., data
    elif hasattr(data, "columns"):
        for position, name in enumerate(data.columns):
            column = data.iloc[:, position] if hasattr(data, "iloc") else data[name]
            yield f"column {name!r}", (..., position), column
    else:
        for position in range(whole.shape[1]):
            yield f"column {position}", (..., position), whole[:, position]


def _numbers(name: str, column: Any) -> Array:
    """A column as an array of numbers, or of Python's numbers where no one type is exact."""
    values = np.asarray(column)
    if values.dtype == float64 and not isinstance(column.dtype, np.dtype):
        values = np.array(list(column), object)  # integers, perhaps, but for a missing one
    if values.dtype.kind in "biuf":
        return values
    if values.dtype != object:
        raise TypeError(f"{name} holds {values.dtype}, not numbers")
    missing = np.asarray(column.isna()) if hasattr(column, "isna") else np.equal(values, None)  # type: ignore[call-overload]
    values = np.where(missing, np.nan, values)
    for value in values.flat:
        if not isinstance(value, Real | Decimal | np.bool_):
            raise TypeError(f"{name} holds the {type(value).__name__} {value!r}, not a number")
    return values


def _checked(name: str, values: Array, dtype: DType | None) -> Array:
    if dtype is None:
        if values.dtype.kind in "iuO":
            for value in values[abs(values.astype(float64)) >= _EXACT_IN_FLOAT64].tolist():
                if isinstance(value, Integral) and int(float(value)) != int(value):
                    raise ValueError(f"{name} holds {value}, which float64 rounds. Give a dtype.")
    elif dtype.kind != "f" and values.size:
        if (values != values).any():
            raise ValueError(f"{name} has a missing value, which {dtype} cannot hold")
        if dtype.kind != "b":
            check_fits(name, values, dtype, np.iinfo(dtype).min)
    return values


def check_fits(name: str, values: Array, dtype: DType, least: int) -> None:
    for value in (values.min(), values.max()):
        number = value.item() if isinstance(value, np.generic) else value
        if not least - 1 < number < np.iinfo(dtype).max + 1:
            raise ValueError(f"{name} holds {number}, which does not fit in {dtype}")
