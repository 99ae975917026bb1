"""New arrays, and copies."""

import operator
from collections.abc import Sequence
from functools import lru_cache

from tinynet import cpu
from tinynet.core import devices
from tinynet.core.capture import constant
from tinynet.core.dtypes import Array, DType, Shape, checked_dtype, int64
from tinynet.core.layout import inverse
from tinynet.cpu import library
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import STORED_TYPES, Backend, backend, cuda_versions, kernel
from tinynet.dispatch.pointwise import map


def empty(
    shape: Sequence[int], dtype: DType, device: devices.device, order: Shape | None = None
) -> Array:
    """An array with any values, dense in `order` or else row-major. It may reuse freed memory.

    >>> dispatch.empty((2, 3), tn.float32, tn.device("cpu")).shape
    (2, 3)
    """
    shape, dtype = _checked_layout(tuple(shape), dtype, order and tuple(order))
    place = devices.resolve(device)
    if place.type == "cpu" and library.kernels is not None and 0 not in shape:
        return library.kernels.empty(shape, dtype, order)
    with devices.using(place) as xp:
        allocate = xp.empty if place.type == "cpu" else cuda_versions().empty
        if order is None:
            return allocate(shape, dtype)
        return allocate(tuple([shape[axis] for axis in order]), dtype).transpose(inverse(order))


@lru_cache(maxsize=1024)
def _checked_layout(shape: Shape, dtype: DType, order: Shape | None) -> tuple[Shape, DType]:
    shape = tuple([operator.index(size) for size in shape])
    if shape and min(shape) < 0:
        raise ValueError(f"empty: a shape cannot have a negative size, but got {shape}")
    if order is not None and sorted(order) != list(range(len(shape))):
        raise ValueError(f"empty: order must list each of {len(shape)} axes once, but is {order}")
    return shape, checked_dtype(dtype)


def full(shape: Sequence[int], value: float, dtype: DType, device: devices.device) -> Array:
    """A row-major array whose every element is `value`.

    >>> dispatch.full((2,), 7, tn.int64, tn.device("cpu"))
    array([7, 7])
    """
    return map("copy", value, out=empty(shape, dtype, device))


def arange(count: int, device: devices.device) -> Array:
    """The int64 numbers from 0 up to `count`.

    >>> dispatch.arange(3, tn.device("cpu"))
    array([0, 1, 2])
    """
    with devices.using(devices.resolve(device)) as xp:
        return constant(xp.arange(operator.index(count), dtype=int64))


def transfer(x: Array, device: devices.device) -> Array:
    """x itself if it is on `device`, otherwise a copy there.

    >>> x = np.ones(2)
    >>> dispatch.transfer(x, tn.device("cpu")) is x
    True
    """
    backend("transfer", x)
    return devices.transfer(x, devices.resolve(device))


def copy(
    x: Array, order: Shape | None = None, *, dtype: DType | None = None, out: Array | None = None
) -> Array:
    """A dense copy whose axes lie in memory in `order`, outermost first; by default, as in x.

    With `out`, which may be any view, x is broadcast and converted into that instead.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> dispatch.copy(x, (1, 0)).flags.f_contiguous
    True
    >>> dispatch.copy(x[0], out=x[1]), x.tolist()
    (array([1., 2.]), [[1.0, 2.0], [1.0, 2.0]])
    """
    if not hasattr(x, "ndim"):
        raise TypeError(f"copy: expected an array, but got {type(x).__name__}")
    if order is None or out is not None:
        return map("copy", x, dtype=dtype, out=out)
    order = tuple(order)
    return _copy[_checked(x, order)](x, order, x.dtype if dtype is None else checked_dtype(dtype))


@remembered
def _checked(x: Array, order: Shape) -> Backend:
    target = backend("copy", x, tuned_types=STORED_TYPES)
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"copy: order must list each of {x.ndim} axes once, but is {order}")
    return target


@kernel(cpu.copy)
def _copy(x: Array, order: Shape, dtype: DType) -> Array:
    return x.transpose(order).astype(dtype, order="C").transpose(inverse(order))
