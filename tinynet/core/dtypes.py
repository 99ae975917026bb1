"""Element types, which are NumPy's, and the rule that combines them, which is PyTorch's."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy or CuPy array
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Dims: TypeAlias = int | Sequence[int] | None  # one axis, several, or all

float16, float32, float64 = np.dtype("float16"), np.dtype("float32"), np.dtype("float64")
int8, uint8 = np.dtype("int8"), np.dtype("uint8")
int32, int64 = np.dtype("int32"), np.dtype("int64")
bool_ = np.dtype("bool")

_CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2}
_SCALAR_TYPES: dict[type, DType] = {bool: bool_, int: int64, float: float32}


def checked_dtype(dtype: Any) -> DType:
    """`dtype` as a NumPy dtype that a Tensor can hold."""
    result: DType = np.dtype(dtype)
    if result.kind not in _CATEGORY or result.itemsize > 8:
        raise TypeError(f"a Tensor holds booleans, integers or floats, but got dtype {result}")
    return result


def category(dtype: DType) -> int:
    """0 for booleans, 1 for integers and 2 for floats."""
    return _CATEGORY[dtype.kind]


def result_type(*operands: Array | float) -> DType:
    """The type of an element-wise result.

    Arrays with axes outrank 0-d arrays, which outrank Python numbers. A lower rank counts only
    when it is of a higher category (bool, integer, float), so a scalar never widens a float.
    """
    best, result = (-1, -1), bool_
    for operand in operands:
        if type(operand) in _SCALAR_TYPES:
            dtype, rank = _SCALAR_TYPES[type(operand)], 0
        else:
            dtype, rank = operand.dtype, 2 if operand.ndim else 1  # type: ignore[union-attr]
        standing = (category(dtype), rank)
        if standing > best:
            best, result = standing, dtype
        elif standing == best:
            result = np.promote_types(result, dtype)
    return result
