"""The choice of backend."""

from collections.abc import Container
from typing import Any

import numpy as np

from tinynet import cpu, cuda, portable
from tinynet.core.devices import check_same_device, is_array
from tinynet.core.dtypes import Array, DType, float32, float64

TUNED_TYPES: Container[DType] = frozenset({float32, float64})


def backend(name: str, *arrays: Array, tuned_types: Container[DType] = TUNED_TYPES) -> Any:
    """The module of kernels for `arrays`. All but the first may be None.

    Tuned kernels never see an empty or misaligned array, nor a first one of another type.
    """
    tuned, on_cpu = cpu.library.kernels is not None, True
    for array in arrays:
        if type(array) is np.ndarray:
            tuned = tuned and array.size > 0 and array.flags.aligned
        elif array is not None or array is arrays[0]:
            if not is_array(array):
                raise TypeError(f"{name}: expected arrays, but got {type(array).__name__}")
            tuned, on_cpu = False, on_cpu and isinstance(array, np.ndarray)
    if on_cpu:
        return cpu if tuned and arrays[0].dtype in tuned_types else portable
    check_same_device(name, *arrays)
    filled = all(array is None or array.size for array in arrays)
    return cuda.backend(arrays[0], filled and arrays[0].dtype in tuned_types)
