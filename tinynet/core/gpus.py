"""Loading CuPy, when a GPU is first asked for, and choosing the GPU that it computes on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from tinynet.core.dtypes import Array

has_several = False  # CuPy has found more than one GPU, so ops must look where their tensors are
checks_indices = True  # as cuda.set_index_checks left it
ndarray: Any = None  # CuPy's, once that has a GPU
array_types: tuple[type, ...] = (np.ndarray,)  # which CuPy's then joins
current: Callable[[], int]  # the GPU that CuPy computes on, likewise
_PLAIN = frozenset({type(None), type(...), bool, int, float, str})
_preferred: int | None = None
_INSUFFICIENT_DRIVER = 35  # cudaErrorInsufficientDriver
_OLDEST_FOR_CUDA_13 = 75  # compute capability 7.5


def device_count() -> int:
    """The number of GPUs that tinynet can use.

    >>> (tn.cuda.device_count() > 0) == tn.cuda.is_available()
    True
    """
    try:
        return cupy().cuda.runtime.getDeviceCount()
    except RuntimeError:
        return 0


def import_cupy() -> Any:
    """CuPy, which can compile kernels even where there is no GPU."""
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(
            "device 'cuda' needs CuPy, which could not be imported. In tinynet's source folder, "
            'run pip install ".[cuda13]", or ".[cuda12]" if nvidia-smi shows CUDA 12.'
        ) from error
    return cupy


@cache
def cupy() -> Any:
    """CuPy, once it is known to have a GPU."""
    global array_types, current, has_several, ndarray
    module = import_cupy()
    runtime = module.cuda.runtime
    try:
        has_several = runtime.getDeviceCount() > 1
    except runtime.CUDARuntimeError as error:
        version = runtime.driverGetVersion()
        if not version:
            cause = "an NVIDIA driver, and none is installed. Install one, so that nvidia-smi runs"
        elif error.status == _INSUFFICIENT_DRIVER:
            cause = (
                f"a newer NVIDIA driver: this one stops at CUDA {version // 1000}."
                f'{version % 1000 // 10}. Update it, or for CUDA 12 install ".[cuda12]" instead'
            )
        else:
            cause = f"a GPU, and the driver offers none ({error}). See CUDA_VISIBLE_DEVICES"
        raise RuntimeError(f"device 'cuda' needs {cause}.") from None
    if _preferred is not None:
        module.cuda.Device(_preferred % runtime.getDeviceCount()).use()
    capability = int(module.cuda.Device().compute_capability)
    if capability < _OLDEST_FOR_CUDA_13 and runtime.runtimeGetVersion() >= 13000:
        raise RuntimeError(
            f"device 'cuda' has compute capability {capability / 10}, for which CUDA 13 cannot "
            'compile. Uninstall cupy-cuda13x and install ".[cuda12]", whatever nvidia-smi shows.'
        )
    current, ndarray = runtime.getDevice, module.ndarray
    array_types = np.ndarray, ndarray
    return module


def prefer(rank: int) -> None:
    """Make "cuda" mean GPU `rank`, modulo their number, so that processes spread over them."""
    global _preferred
    _preferred = rank
    cupy.cache_clear()


@contextmanager
def using(index: int | None) -> Iterator[Any]:
    """A context that gives CuPy, and in which GPU `index` is the current one."""
    xp = cupy()
    if index is not None and index >= (count := device_count()):
        raise RuntimeError(f"device 'cuda:{index}' does not exist: the last is 'cuda:{count - 1}'")
    with xp.cuda.Device(index):
        yield xp


def adopted(source: Any) -> Array:
    """A CuPy array over the memory of anything with a ``__cuda_array_interface__``."""
    xp = cupy()
    if isinstance(source, xp.ndarray):
        return source
    address = source.__cuda_array_interface__["data"][0]
    # CuPy would copy it to the current GPU.
    with using(xp.cuda.runtime.pointerGetAttributes(address).device if address else None):
        return xp.asarray(source)


def moved(array: Array, index: int | None) -> Array:
    """A NumPy or CuPy array on GPU `index`. An upload does not wait; a move between GPUs does."""
    with using(index) as xp:
        if not is_elsewhere(array):
            return xp.asarray(array)
        # CuPy moves only dense arrays, and does not order the copy with the source's stream.
        with using(index_of(array)):
            source = array.astype(array.dtype, order="C", copy=False)
            xp.cuda.runtime.deviceSynchronize()
        result = source.copy()
        xp.cuda.runtime.deviceSynchronize()
        return result


def index_of(array: Any) -> int:
    """The GPU that holds a CuPy array."""
    return array.data.device_id


def address_of(array: Any) -> int:
    """Where a CuPy array starts in the memory of its GPU."""
    return array.data.ptr


def is_elsewhere(array: Array) -> bool:
    """Whether `array` is on a GPU other than the current one, which is where CuPy computes."""
    xp = cupy()
    return isinstance(array, xp.ndarray) and index_of(array) != xp.cuda.runtime.getDevice()


def signature(values: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """A key for caches of plans: CuPy arrays' types, layouts and GPUs, and the other values.

    It is None unless those are all plain, or tuples and lists of such.
    """
    key: list[Any] = []
    pending = list(values)
    for x in pending:  # the list grows as it is read
        if type(x) is ndarray:
            key += x.dtype, x.shape, x.strides, x.data.device_id
        elif type(x) in _PLAIN:
            key += type(x), x
        elif type(x) in (tuple, list) or isinstance(x, tuple):
            key += (tuple,)
            pending += *x, ...  # which marks their end
        else:
            return None
    return tuple(key)


def type_signature(values: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """Likewise, with just what decides the type of an element-wise result."""
    key: list[Any] = []
    for x in values:
        if type(x) is ndarray:
            key += x.dtype, x.ndim > 0
        elif type(x) in _PLAIN:
            key += None, type(x)
        else:
            return None
    return tuple(key)
