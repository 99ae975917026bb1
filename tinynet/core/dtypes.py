"""Element types, which are NumPy's, and the rule that combines them, which is PyTorch's."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]  # or CuPy's, which has the same interface
MaybeArray = TypeVar("MaybeArray", Array, Array | None)  # for functions that pass None through
Shape: TypeAlias = tuple[int, ...]
Dims: TypeAlias = int | Sequence[int] | None  # one axis, several, or all
Rows: TypeAlias = Sequence[Sequence[Array]]  # for each parameter: itself, its gradient, its state
Index: TypeAlias = tuple[Array | int, ...]  # as dispatch.gather describes

float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
int8: DType = np.dtype("int8")
uint8: DType = np.dtype("uint8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
bool_: DType = np.dtype("bool")

_CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2}
_default_float = float32
TYPE_CACHES: list[dict[Any, Any]] = []  # of decisions that depend on the default


def default_float() -> DType:
    """The type that a Python float stands for."""
    return _default_float


def set_default_float(dtype: DType) -> None:
    global _default_float
    _default_float = dtype
    for cache in TYPE_CACHES:
        cache.clear()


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
        if isinstance(operand, int | float):
            dtype, rank = _number_type(operand), 0
        else:
            dtype, rank = operand.dtype, 2 if operand.ndim else 1
        standing = (category(dtype), rank)
        if standing > best:
            best, result = standing, dtype
        elif standing == best:
            result = np.promote_types(result, dtype)
    return result


def _number_type(number: float) -> DType:
    if isinstance(number, float):
        return _default_float
    return bool_ if isinstance(number, bool) else int64
