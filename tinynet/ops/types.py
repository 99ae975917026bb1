"""Questions about types and tensors, and the default type of floats."""

import math
from typing import Any

import numpy as np

from tinynet.autograd.declaring import export
from tinynet.core import dtypes
from tinynet.core.dtypes import DType, category, checked_dtype
from tinynet.core.tensor import Tensor, values_of

_CONSTANTS = {"e": math.e, "inf": math.inf, "nan": math.nan, "newaxis": None, "pi": math.pi}
_TYPES = {"dtype": np.dtype, "int": dtypes.int32, "int16": dtypes.int16, "short": dtypes.int16}
for _name, _value in (_CONSTANTS | _TYPES).items():
    export(_value, _name)


@export
class finfo:
    """The limits of a float type: `bits`, `eps`, `max`, `min`, `tiny` and `resolution`.

    >>> tn.finfo(tn.float16).max
    65504.0
    """

    def __init__(self, type: DType | None = None) -> None:
        self.dtype = dtypes.default_float() if type is None else checked_dtype(type)
        if self.dtype.kind != "f":
            raise TypeError(f"finfo: expected a float type, but got {self.dtype}; use iinfo")
        limits = np.finfo(self.dtype)
        self.bits, self.eps = limits.bits, float(limits.eps)
        self.max, self.min = float(limits.max), float(limits.min)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution = 10.0**-limits.precision


@export
class iinfo:
    """The limits of an integer type: `bits`, `max` and `min`.

    >>> tn.iinfo(tn.int8).min
    -128
    """

    def __init__(self, type: DType) -> None:
        self.dtype = checked_dtype(type)
        if self.dtype.kind not in "iu":
            raise TypeError(f"iinfo: expected an integer type, but got {self.dtype}")
        limits = np.iinfo(self.dtype)
        self.bits, self.max, self.min = limits.bits, limits.max, limits.min


@export
def get_default_dtype() -> DType:
    """The type that Python floats and new parameters get.

    >>> tn.get_default_dtype()
    dtype('float32')
    """
    return dtypes.default_float()


@export
def set_default_dtype(d: DType) -> None:
    """Choose the type that Python floats and new parameters get, in every thread.

    >>> tn.set_default_dtype(tn.float64)
    >>> nn.Linear(2, 3).weight.dtype
    dtype('float64')
    >>> tn.set_default_dtype(tn.float32)
    """
    if checked_dtype(d).kind != "f":
        raise TypeError(f"set_default_dtype: expected a float type, but got {d}")
    dtypes.set_default_float(checked_dtype(d))


@export
def promote_types(type1: DType, type2: DType) -> DType:
    """The type of an element-wise result from tensors of these two types.

    >>> tn.promote_types(tn.int64, tn.float16)
    dtype('float16')
    """
    return dtypes.result_type(np.empty(0, checked_dtype(type1)), np.empty(0, checked_dtype(type2)))


@export
def result_type(tensor: Tensor | float, other: Tensor | float) -> DType:
    """The type of an element-wise result from these two operands.

    >>> tn.result_type(tn.arange(3), 0.5)
    dtype('float32')
    """
    return dtypes.result_type(*values_of([tensor, other]))


@export
def can_cast(from_: DType, to: DType) -> bool:
    """Whether a result of the first type may be written in place to the second.

    >>> tn.can_cast(tn.float64, tn.float16), tn.can_cast(tn.float32, tn.int64)
    (True, False)
    """
    return category(checked_dtype(from_)) <= category(checked_dtype(to))


@export
def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor.

    >>> tn.is_tensor(tn.ones(1)), tn.is_tensor([1.0])
    (True, False)
    """
    return isinstance(obj, Tensor)


@export
def is_floating_point(input: Tensor) -> bool:
    """Whether the elements of `input` are floats.

    >>> tn.is_floating_point(tn.arange(2))
    False
    """
    return input.is_floating_point()


@export
def numel(input: Tensor) -> int:
    """The number of elements in `input`.

    >>> tn.numel(tn.ones(2, 3))
    6
    """
    return input.numel()
