"""What programs ask of a Tensor or a Module in passing, which is kept out of the core."""

import ctypes
import gc
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from tinynet.autograd.declaring import method
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor, wrap


def _property(function: Callable[[Tensor], Any]) -> None:
    method(property(function), function.__name__)


@_property
def is_cuda(self: Tensor) -> bool:
    """Whether the values are on a GPU.

    >>> tn.ones(2, device="cpu").is_cuda
    False
    """
    return self.device.type == "cuda"


@_property
def is_cpu(self: Tensor) -> bool:
    """Whether the values are on the CPU.

    >>> tn.ones(2, device="cpu").is_cpu
    True
    """
    return self.device.type == "cpu"


@_property
def layout(self: Tensor) -> str:
    """PyTorch's name for a dense tensor, which all of ours are.

    >>> tn.ones(2).layout == tn.strided
    True
    """
    return "torch.strided"


@_property
def itemsize(self: Tensor) -> int:
    """The bytes in one element.

    >>> tn.ones(2).itemsize
    4
    """
    return self.array.itemsize


@_property
def nbytes(self: Tensor) -> int:
    """The bytes in all the elements.

    >>> tn.ones(2).nbytes
    8
    """
    return self.array.nbytes


@_property
def _version(self: Tensor) -> int:
    return self._storage.version


class _Memory:
    def __init__(self, array: Any) -> None:
        while isinstance(array.base, type(array)):
            array = array.base
        self.data_ptr, self.nbytes = wrap(array).data_ptr, lambda: array.nbytes
        self.size = self.nbytes

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes()


@method
def untyped_storage(self: Tensor) -> Any:
    """The whole memory that the tensor is cut from, with just ``data_ptr()`` and ``nbytes()``.

    >>> tn.ones(4)[:1].untyped_storage().nbytes()
    16
    """
    return _Memory(self.array)


@method
def get_device(self: Tensor) -> int:
    """The number of the tensor's GPU, or -1 on the CPU.

    >>> tn.ones(2, device="cpu").get_device()
    -1
    """
    return -1 if self.device.index is None else self.device.index


@method
def is_complex(self: Tensor) -> bool:
    """False, since there are no complex types.

    >>> tn.ones(2).is_complex()
    False
    """
    return False


@method
def pin_memory(self: Tensor) -> Tensor:
    """The tensor itself. In PyTorch it is a hint for faster copies to a GPU.

    >>> tn.ones(2).pin_memory()
    tensor([1., 1.])
    """
    return self


@method
def to_dense(self: Tensor) -> Tensor:
    """The tensor itself, which is dense already.

    >>> tn.ones(2).to_dense()
    tensor([1., 1.])
    """
    return self


@method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element by what a Python function makes of it, which is slow.

    >>> tn.arange(3).apply_({0: 5, 1: 3, 2: 4}.get)
    tensor([5, 3, 4])
    """
    values = [callable(value) for value in self.numpy().ravel().tolist()]
    return self.copy_(self.new_tensor(values).view(self.shape))


@method
def resize_(self: Tensor, *sizes: Any) -> Tensor:
    """Take another shape in place, keeping the first values in row-major order. New ones are 0.

    >>> tn.arange(4).resize_(2, 3)
    tensor([[0, 1, 2],
            [3, 0, 0]])
    """
    if self.requires_grad:
        raise RuntimeError("resize_: the tensor requires a gradient; use reshape")
    resized = self.new_zeros(*sizes)
    kept = min(self.numel(), resized.numel())
    if kept == resized.numel() and self.is_contiguous():
        resized = self.view(-1)[:kept].view(resized.shape)
    else:
        resized.view(-1)[:kept] = self.reshape(-1)[:kept]
    self.data = resized
    return self


@method
def resize_as_(self: Tensor, other: Tensor) -> Tensor:
    """:meth:`resize_` to the shape of `other`.

    >>> tn.arange(4).resize_as_(tn.ones(2))
    tensor([0, 1])
    """
    return resize_(self, other.shape)


_type = Tensor.type


@wraps(_type)
def _type_or_class(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    if dtype is Tensor:  # which programs write for FloatTensor
        return self.float()
    return _type(self.to(dtype.place) if hasattr(dtype, "place") else self, dtype)


def initial_seed(self: Generator) -> int:
    """The seed that the stream started from.

    >>> tn.Generator().manual_seed(7).initial_seed()
    7
    """
    sequence: Any = self.numpy.bit_generator.seed_seq
    return sequence.entropy % 2**64


def compile_in_place(self: Any, *args: Any, **kwargs: Any) -> None:
    """A hint that has no effect. Call what :func:`tinynet.compile` returns instead.

    >>> nn.Linear(3, 2).compile()
    """


method(_type_or_class, "type")
Generator.initial_seed = initial_seed  # type: ignore[attr-defined]
for _kind in ("meta", "mps", "nested", "quantized", "sparse", "sparse_csr"):
    method(False, f"is_{_kind}")

# Our dtypes are NumPy's own, and PyTorch programs ask them these questions. A class that is written
# in C refuses setattr, so the properties go straight into its dictionary.
(_members,) = gc.get_referents(np.dtype.__dict__)
_members["is_floating_point"] = property(lambda self: self.kind == "f")
_members["is_complex"] = property(lambda self: self.kind == "c")
_members["is_signed"] = property(lambda self: self.kind in "ifc")
ctypes.pythonapi.PyType_Modified(ctypes.py_object(np.dtype))
