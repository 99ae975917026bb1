"""The choice among a kernel's versions."""

from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np

from tinynet.core import gpus
from tinynet.core.capture import replayed
from tinynet.core.devices import check_same_device, is_array
from tinynet.core.dtypes import Array, DType, float32, float64, int64
from tinynet.cpu import library

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Backend: TypeAlias = Literal["portable", "cpu", "cuda", "portable on cuda"]
Versions: TypeAlias = dict[Backend, Callable[Arguments, Result]]

TUNED_TYPES: Container[DType] = frozenset({float32, float64})
NUMBER_TYPES = frozenset({float32, float64, int64})
STORED_TYPES = frozenset(map(np.dtype, ["?", "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]))
PORTABLE: dict[str, Callable[..., Any]] = {}  # each kernel's portable version, by name


def backend(
    name: str, *arrays: Array | None, tuned_types: Container[DType] = TUNED_TYPES
) -> Backend:
    """Which version of a kernel takes `arrays`. All but the first may be None.

    Tuned kernels never see an empty or misaligned array, nor a first one of another type.
    """
    first = arrays[0]
    if not is_array(first):
        raise TypeError(f"{name}: expected arrays, but got {type(first).__name__}")
    is_tuned, on_cpu = first.dtype in tuned_types, True
    for array in arrays:
        if isinstance(array, np.ndarray):
            is_tuned = is_tuned and array.size > 0 and array.flags.aligned
        elif is_array(array):
            is_tuned, on_cpu = is_tuned and array.size > 0, False
        elif array is not None:
            raise TypeError(f"{name}: expected arrays, but got {type(array).__name__}")
    if on_cpu:
        return "cpu" if is_tuned and library.kernels is not None else "portable"
    check_same_device(name, *arrays)
    gpus.cupy()  # in case the arrays came straight from CuPy
    return "cuda" if is_tuned else "portable on cuda"


@cache
def cuda_versions() -> Any:
    """The CUDA kernels, which are imported only once there is work for a GPU."""
    from tinynet.cuda import versions

    return versions


def kernel(
    cpu: Callable[Arguments, Result], may_decline: bool = False
) -> Callable[[Callable[Arguments, Result]], Versions[Arguments, Result]]:
    """Declare a kernel by its portable version, beside tuned ones of the same signature.

    The one for CUDA is the function of the same name in cuda/versions.py.
    A backend that lacks a version leaves its calls to the portable one. So does one that returns
    NotImplemented before it has written anything, which on the CPU needs `may_decline`.
    """

    def declare(function: Callable[Arguments, Result]) -> Versions[Arguments, Result]:
        versions = portable_kernel(function)
        portable = versions["portable"]
        versions["cpu"] = _or_else(cpu, portable) if may_decline else cpu
        versions["cuda"] = _on_its_gpu(portable, function.__name__.lstrip("_"))
        return versions

    return declare


def portable_kernel(function: Callable[Arguments, Result]) -> Versions[Arguments, Result]:
    """Declare a kernel that needs no tuned version."""
    portable = replayed(np.errstate(all="ignore")(function))  # inf and NaN arise silently
    PORTABLE[function.__name__.lstrip("_")] = portable
    on_gpu = _on_its_gpu(portable)
    return {"portable": portable, "cpu": portable, "cuda": on_gpu, "portable on cuda": on_gpu}


def _or_else(
    tuned: Callable[Arguments, Result], portable: Callable[Arguments, Result]
) -> Callable[Arguments, Result]:
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result = tuned(*args, **kwargs)
        return portable(*args, **kwargs) if result is NotImplemented else result

    return run


def _on_its_gpu(
    portable: Callable[Arguments, Result], name: str = ""
) -> Callable[Arguments, Result]:
    """The CUDA version `name`, or else `portable`, with the arrays' GPU as the current one."""

    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if gpus.has_several and (index := _first_gpu(args)) not in (None, gpus.current()):
            with gpus.using(index):
                return run(*args, **kwargs)
        result = getattr(cuda_versions(), name, portable)(*args, **kwargs)
        return portable(*args, **kwargs) if result is NotImplemented else result

    return run


def _first_gpu(values: Sequence[Any]) -> int | None:
    for value in values:
        if isinstance(value, gpus.ndarray):
            return value.data.device_id
        if isinstance(value, list | tuple) and (index := _first_gpu(value)) is not None:
            return index
    return None
