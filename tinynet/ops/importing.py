"""Making tensors from data: lists, arrays, DataFrames and other libraries' tensors."""

from collections import deque
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd.declaring import method
from tinynet.core import devices, gpus
from tinynet.core.capture import constant, replayed
from tinynet.core.devices import DeviceLike, resolve, transfer, using
from tinynet.core.dtypes import (
    Array,
    DType,
    checked_dtype,
    default_float,
    float64,
    int64,
)
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Size, Tensor, wrap
from tinynet.ops.conversions import to
from tinynet.ops.tables import check_fits, is_table, read_table

_PYTHON_TYPES = (bool, int, float, list, tuple, deque)


def tensor(
    data: Any,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A copy of `data`. Python floats become float32; arrays and DataFrames keep their type.

    >>> tn.tensor([[1, 2], [3, 4.5]], requires_grad=True)
    tensor([[1. , 2. ],
            [3. , 4.5]], requires_grad=True)
    """
    with no_grad():  # a list of losses gives its values, as one Tensor does
        array = _array("tensor", data, dtype)
    home = devices.device_of(array)
    array = dispatch.copy(array, tuple(range(array.ndim)))
    place = home if device is None and home.type == "cuda" else resolve(device)
    return wrap(transfer(array, place)).requires_grad_(requires_grad)


def as_tensor(data: Any, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Like :func:`tensor`, but sharing memory, and a Tensor's history, where it can.

    >>> x = tn.ones(2)
    >>> tn.as_tensor(x) is x
    True
    """
    if not isinstance(data, Tensor):
        data = wrap(_array("as_tensor", data, dtype))
        device = resolve(device) if data.device.type == "cpu" else device
    return to(data, device, dtype)


@method
def new_tensor(
    self: Tensor,
    data: Any,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """A copy of `data`, with this tensor's type and device.

    >>> tn.ones(1).new_tensor([1, 2])
    tensor([1., 2.])
    """
    return tensor(data, dtype or self.dtype, device or self.device, requires_grad)


@method
def new(self: Tensor, *data: Any) -> Tensor:
    """What ``Tensor(*data)`` makes, but with this tensor's type and device.

    >>> tn.arange(1).new(2), tn.arange(1).new([4, 5])
    (tensor([0, 0]), tensor([4, 5]))
    """
    if all(isinstance(size, int | np.integer | Size) for size in data):
        return self.new_zeros(*data or [0])
    return new_tensor(self, *data)


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A Tensor over the memory of `array`, whatever its strides.

    >>> array = np.zeros(4, np.float32)
    >>> tn.from_numpy(array[::2])[:] = 1
    >>> array
    array([1., 0., 1., 0.], dtype=float32)
    """
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, but got {type(array).__name__}")
    if not array.dtype.isnative:
        raise ValueError(f"from_numpy: {array.dtype} has foreign byte order; use tn.tensor(array)")
    return wrap(_array("from_numpy", array, None))


def from_dlpack(source: Any) -> Tensor:
    """A Tensor over the memory of another library's array.

    >>> tn.from_dlpack(np.arange(3))
    tensor([0, 1, 2])
    """
    if not hasattr(source, "__dlpack_device__"):
        raise TypeError(f"from_dlpack: {type(source).__name__} does not support DLPack")
    kind, index = source.__dlpack_device__()
    with using(devices.device("cuda", index) if kind in (2, 13) else devices.CPU) as xp:
        return wrap(_array("from_dlpack", xp.from_dlpack(source), None))


def _array(name: str, data: Any, dtype: DType | None) -> Array:
    """`data` as a plain array of a supported type, copied only if it has to be."""
    if isinstance(data, Tensor):
        data = data._read()
    try:
        dtype = None if dtype is None else checked_dtype(dtype)
        _check_unmasked(data)
        is_python = type(_first_item(data)) in _PYTHON_TYPES
        if hasattr(data, "__cuda_array_interface__"):
            array = gpus.adopted(data)
        elif is_table(data) or getattr(data, "dtype", None) == np.dtype(object):
            array = read_table(data, dtype)
        elif is_python:
            array = _from_python(data, dtype)
        else:
            array = np.asarray(_on_host(data))
            truncates = array.dtype.kind == "f" and dtype is not None and dtype.kind in "iu"
            if (array.dtype == object and data is not None) or (truncates and array is not data):
                array = read_table(array, dtype)
        found = checked_dtype(array.dtype).newbyteorder("=")
        wanted = dtype or found
        if is_python or isinstance(data, np.generic):
            return constant(array.astype(wanted, copy=False))
        return array if array.dtype == wanted else _converted(array, wanted)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: cannot convert this {type(data).__name__}: {error}") from None


@replayed
def _converted(array: Array, dtype: DType) -> Array:
    with using(devices.device_of(array)):
        return array.astype(dtype)


def _check_unmasked(data: Any) -> None:
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; call .filled(value) first")
    if isinstance(data, list | tuple | deque) and data and hasattr(data[0], "__len__"):
        for item in data:
            _check_unmasked(item)


def _from_python(data: Any, dtype: DType | None) -> Array:
    """Numbers in lists. Floats become float32, and an integer is exact or refused."""
    array = np.asarray(data)
    if array.dtype == object or (array.dtype == float64 and (abs(array) >= 2**53).any()):
        array = np.array(data, object)
        if any(item is None for item in array.flat):
            raise TypeError("it holds None, which is not a number")
        are_integers = all(isinstance(item, int) for item in array.flat)
        return read_table(array, dtype or (int64 if are_integers else default_float()))
    if dtype is None:
        return array.astype(default_float()) if array.dtype == float64 else array
    if dtype.kind in "iu" and array.dtype.kind in "iuf" and array.size:
        limits = np.iinfo(dtype)
        # As in PyTorch, -1 is uint8's 255.
        check_fits("it", array, dtype, min(limits.min, -limits.max))
    return array


@method
def _float_copy(self: Tensor, data: Any) -> Array:
    """What ``Tensor(data)`` holds."""
    values = _array("Tensor", data, default_float())
    return dispatch.copy(values, tuple(range(values.ndim)))


def _first_item(data: Any) -> Any:
    while isinstance(data, list | tuple | deque) and data:
        data = data[0]
    return data


def _on_host(data: Any) -> Any:
    """`data`, with the Tensors that it lists brought to the CPU."""
    if not isinstance(_first_item(data), Tensor):
        return data
    return data.cpu() if isinstance(data, Tensor) else [_on_host(item) for item in data]
