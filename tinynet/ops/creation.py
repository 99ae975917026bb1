"""Making tensors: from data, from a shape, and at random."""

import operator
from collections import deque
from typing import Any

import numpy as np

from tinynet.core import devices, gpus
from tinynet.core.devices import DeviceLike, resolve, transfer, using
from tinynet.core.dtypes import (
    Array,
    DType,
    Shape,
    checked_dtype,
    float32,
    float64,
    int64,
    result_type,
)
from tinynet.core.modes import no_grad
from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor, wrap

_PYTHON_TYPES = (bool, int, float, list, tuple, deque)


def tensor(
    data: Any,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A copy of `data`. Python floats become float32; arrays and DataFrames keep their type."""
    with no_grad():  # a list of losses gives its values, as one Tensor does
        array = _array("tensor", data, dtype)
    home = devices.device_of(array)
    with using(home):
        array = array.copy()
    place = home if device is None and home.type == "cuda" else resolve(device)
    return wrap(transfer(array, place)).requires_grad_(requires_grad)


def as_tensor(data: Any, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Like :func:`tensor`, but sharing memory, and a Tensor's history, where it can."""
    if not isinstance(data, Tensor):
        data = wrap(_array("as_tensor", data, dtype))
        device = resolve(device) if data.device.type == "cpu" else device
    return data.to(device=device, dtype=dtype)


def from_numpy(array: np.ndarray[Any, Any]) -> Tensor:
    """A Tensor over the memory of `array`, whatever its strides."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, but got {type(array).__name__}")
    if not array.dtype.isnative:
        raise ValueError(f"from_numpy: {array.dtype} has foreign byte order; use tn.tensor(array)")
    return wrap(_array("from_numpy", array, None))


def from_dlpack(source: Any) -> Tensor:
    """A Tensor over the memory of another library's array."""
    if not hasattr(source, "__dlpack_device__"):
        raise TypeError(f"from_dlpack: {type(source).__name__} does not support DLPack")
    kind, index = source.__dlpack_device__()
    with using(devices.device("cuda", index) if kind in (2, 13) else devices.CPU) as xp:
        return wrap(_array("from_dlpack", xp.from_dlpack(source), None))


def _array(name: str, data: Any, dtype: DType | None) -> Array:
    """`data` as a plain array of a supported type, copied only if it has to be."""
    if isinstance(data, Tensor):
        data = data.array
    try:
        if isinstance(data, np.ma.MaskedArray):
            raise TypeError("a masked array would lose its mask; call .filled(value) first")
        on_gpu = hasattr(data, "__cuda_array_interface__")
        array = gpus.adopted(data) if on_gpu else np.asarray(_on_host(data))
        if array.dtype == object and hasattr(data, "to_numpy"):  # columns of several types
            array = data.to_numpy(dtype=float64, na_value=np.nan)
        found = checked_dtype(array.dtype).newbyteorder("=")
        if dtype is None and found == float64 and type(_first_item(data)) in _PYTHON_TYPES:
            dtype = float32
        with using(devices.device_of(array)):
            return array.astype(found if dtype is None else checked_dtype(dtype), copy=False)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: cannot convert this {type(data).__name__}: {error}") from None


def _first_item(data: Any) -> Any:
    while isinstance(data, list | tuple | deque) and data:
        data = data[0]
    return data


def _on_host(data: Any) -> Any:
    """`data`, with the Tensors that it lists brought to the CPU."""
    if not isinstance(_first_item(data), Tensor):
        return data
    return data.cpu() if isinstance(data, Tensor) else [_on_host(item) for item in data]


def as_shape(size: tuple[Any, ...]) -> Shape:
    """The shape meant by ``f(2, 3)`` or ``f((2, 3))``."""
    if len(size) == 1 and isinstance(size[0], tuple | list):
        size = tuple(size[0])
    try:
        return tuple(map(operator.index, size))
    except TypeError:
        raise TypeError(f"sizes and axes must be integers, but got {size}") from None


def _size(name: str, size: Any) -> Shape:
    """The shape of a new tensor, from ``f(2, 3)`` or ``f((2, 3))``."""
    try:
        shape = as_shape(tuple(size) if isinstance(size, tuple | list) else (size,))
    except TypeError:
        raise TypeError(f"{name}: sizes must be integers, but got {size}") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"{name}: a size cannot be negative, but got {shape}")
    return shape


def full(
    size: Shape,
    fill_value: Any,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of shape `size` with every element equal to `fill_value`."""
    shape = _size("full", size)
    fill_value = fill_value.item() if hasattr(fill_value, "item") else fill_value
    dtype = result_type(fill_value) if dtype is None else checked_dtype(dtype)
    with using(resolve(device)) as xp:
        return wrap(xp.full(shape, fill_value, dtype)).requires_grad_(requires_grad)


def zeros(*shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor of zeros. It takes the keywords of :func:`full`."""
    return full(_size("zeros", shape if size is None else size), 0.0, **options)


def ones(*shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor of ones. It takes the keywords of :func:`full`."""
    return full(_size("ones", shape if size is None else size), 1.0, **options)


def empty(*shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor to be filled in later. It takes the keywords of :func:`full`."""
    return full(_size("empty", shape if size is None else size), 0.0, **options)


def _like(input: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(input, Tensor):
        raise TypeError(f"*_like: input must be a Tensor, but got {type(input).__name__}")
    given = {name: value for name, value in options.items() if value is not None}
    return {"dtype": input.dtype, "device": input.device, "size": input.shape} | given


def full_like(input: Tensor, fill_value: Any, **options: Any) -> Tensor:
    """:func:`full` with the shape, type and device of `input`."""
    return full(fill_value=fill_value, **_like(input, options))


def zeros_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`zeros` with the shape, type and device of `input`."""
    return zeros(**_like(input, options))


def ones_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`ones` with the shape, type and device of `input`."""
    return ones(**_like(input, options))


def empty_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`empty` with the shape, type and device of `input`."""
    return empty(**_like(input, options))


def rand_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`rand` with the shape, type and device of `input`."""
    return rand(**_like(input, options))


def randn_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`randn` with the shape, type and device of `input`."""
    return randn(**_like(input, options))


def _computed(
    function: str,
    *args: Any,
    default: DType,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    with using(resolve(device)) as xp:
        array = getattr(xp, function)(*args).astype(checked_dtype(dtype or default), copy=False)
    return wrap(array).requires_grad_(requires_grad)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """``start, start + step, ...`` up to but not including `end`. ``arange(n)`` starts at 0."""
    given = (0, start, step) if end is None else (start, end, step)
    bounds = [x.item() if hasattr(x, "item") else x for x in given]
    if step == 0:
        raise ValueError("arange: step must not be 0")
    return _computed("arange", *bounds, default=result_type(*bounds), **options)


def linspace(start: float, end: float, steps: int, **options: Any) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    return _computed("linspace", float(start), float(end), steps, default=float32, **options)


def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    """An `n` by `m` matrix with ones on its diagonal; square without `m`."""
    return _computed("eye", n, m, default=float32, **options)


def _drawn(name: str, method: str, shape: Shape, generator: Any, options: Any) -> Tensor:
    shape, dtype = _size(name, shape), checked_dtype(options.pop("dtype", None) or float32)
    if dtype.kind != "f":
        raise TypeError(f"{name}: dtype must be a float type, but got {dtype}")
    values = getattr(stream(generator), method)(shape, float64 if dtype == float64 else float32)
    if method == "random" and dtype.itemsize == 2:
        values = np.floor(values * 2048) / 2048  # rounding to float16 could give 1
    return tensor(values, dtype, **options)


def rand(
    *shape: Any, size: Shape | None = None, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Random numbers, uniform in [0, 1)."""
    return _drawn("rand", "random", shape if size is None else size, generator, options)


def randn(
    *shape: Any, size: Shape | None = None, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Random numbers from the standard normal distribution."""
    return _drawn("randn", "standard_normal", shape if size is None else size, generator, options)


def randint(
    low: int = 0,
    high: Any = None,
    size: Shape | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **options: Any,
) -> Tensor:
    """Random integers in [low, high). ``randint(high, size)`` starts at 0."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint: size must be a tuple, but got {size!r}")
    if not low < high:
        raise ValueError(f"randint: low must be less than high, but got {low} and {high}")
    values = stream(generator).integers(low, high, _size("randint", size))
    return tensor(values, dtype or int64, **options)


def randperm(
    n: int, *, generator: Generator | None = None, dtype: DType | None = None, **options: Any
) -> Tensor:
    """The integers from 0 to n - 1 in random order."""
    if operator.index(n) < 0:
        raise ValueError(f"randperm: n must not be negative, but got {n}")
    return tensor(stream(generator).permutation(int(n)), dtype or int64, **options)
