"""Share memory with PyCUDA. Import ``pycuda.autoprimaryctx`` first, not ``pycuda.autoinit``."""

from functools import cache
from typing import Any

from tinynet import cuda
from tinynet.core import gpus
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor

__all__ = ["from_gpuarray", "to_gpuarray"]


def to_gpuarray(tensor: Tensor) -> Any:
    """A ``GPUArray`` over the memory of `tensor`, which it keeps alive.

    This waits for the GPU, so the values are ready on any stream. Autograd does not see what
    PyCUDA writes, and a PyCUDA kernel does not see strides: give it a ``contiguous()`` tensor.

    >>> from tinynet.gpuarray import to_gpuarray
    >>> import pycuda.autoprimaryctx  # doctest: +SKIP
    >>> to_gpuarray(tn.ones(3, device="cuda")).shape  # doctest: +SKIP
    (3,)
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"to_gpuarray: expected a Tensor, but got {type(tensor).__name__}")
    if tensor.device.type != "cuda":
        raise RuntimeError("to_gpuarray: the tensor is on the CPU; call .cuda() first")
    array, pycuda = tensor._exported("to_gpuarray"), _pycuda("to_gpuarray")
    _check_context("to_gpuarray", pycuda.driver, gpus.index_of(array))
    cuda.synchronize(gpus.index_of(array))
    return pycuda.gpuarray.GPUArray(
        array.shape, array.dtype, gpudata=gpus.address_of(array), base=array, strides=array.strides
    )


def from_gpuarray(array: Any) -> Tensor:
    """A Tensor over the memory of a ``GPUArray``, which it keeps alive.

    This waits for PyCUDA's kernels on every stream, since a ``GPUArray`` does not name its own.

    >>> from tinynet.gpuarray import from_gpuarray, to_gpuarray
    >>> import pycuda.autoprimaryctx  # doctest: +SKIP
    >>> array = to_gpuarray(tn.ones(3, device="cuda"))  # doctest: +SKIP
    >>> from_gpuarray(2 * array).tolist()  # doctest: +SKIP
    [2.0, 2.0, 2.0]
    """
    pycuda = _pycuda("from_gpuarray")
    if not isinstance(array, pycuda.gpuarray.GPUArray):
        raise TypeError(f"from_gpuarray: expected a GPUArray, but got {type(array).__name__}")
    _check_context("from_gpuarray", pycuda.driver, gpus.cupy().cuda.runtime.getDevice())
    pycuda.driver.Context.synchronize()
    return as_tensor(array)


def _pycuda(caller: str) -> Any:
    try:
        import pycuda.driver
        import pycuda.gpuarray
    except ImportError as error:
        raise RuntimeError(
            f"{caller}: PyCUDA could not be imported ({error}). It needs an NVIDIA driver, and "
            'in tinynet\'s source folder, pip install ".[pycuda]".'
        ) from error
    return pycuda


@cache
def _primary_context(driver: Any, index: int) -> Any:
    """Kept, since PyCUDA pushes a context as it lets go of it, and never pops a primary one."""
    return driver.Device(index).retain_primary_context()


def _check_context(caller: str, driver: Any, index: int) -> None:
    """CuPy works in a GPU's primary context, and no other may use its memory."""
    current = driver.Context.get_current()
    if current is None or current != _primary_context(driver, index):
        raise RuntimeError(
            f"{caller}: PyCUDA must be in the primary context of cuda:{index}. Import "
            "pycuda.autoprimaryctx, not pycuda.autoinit; CUDA_DEVICE chooses its GPU."
        )
