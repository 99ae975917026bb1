"""A tensor's rarer properties, and its meetings with Python and NumPy."""

from collections.abc import Iterator
from typing import Any

from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import promised
from tinynet.core.checks import checked_axis
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor


@method
def stride(self: Tensor, dim: int | None = None) -> Any:
    """How many elements apart neighbours lie along each axis, or along axis `dim`.

    >>> tn.ones(2, 3).T.stride()
    (1, 3)
    """
    layout = promised(self)
    strides = tuple(step // layout.itemsize for step in layout.strides)
    return strides if dim is None else strides[checked_axis(dim, self.ndim)]


@method
def element_size(self: Tensor) -> int:
    """The bytes in one element.

    >>> tn.ones(2).element_size()
    4
    """
    return self.array.itemsize


@method
def data_ptr(self: Tensor) -> int:
    """The address of the first element.

    >>> x = tn.ones(2)
    >>> x[1:].data_ptr() - x.data_ptr()
    4
    """
    array: Any = self.detach()._exported("data_ptr")
    return array.ctypes.data if self.device.type == "cpu" else array.data.ptr


@method
def nelement(self: Tensor) -> int:
    """Another name for :meth:`numel`.

    >>> tn.ones(2, 3).nelement()
    6
    """
    return self.numel()


@method
def ndimension(self: Tensor) -> int:
    """Another name for :meth:`dim`.

    >>> tn.ones(2, 3).ndimension()
    2
    """
    return self.ndim


@method
def __contains__(self: Tensor, element: Any) -> bool:
    return bool((self == element).any())


@method
def __reversed__(self: Tensor) -> Tensor | Iterator[Tensor]:
    return self.flip(0)


@method
def __array_wrap__(self: Tensor, array: Any, *_: Any, **__: Any) -> Tensor:
    """So that ``np.exp(tensor)`` gives a Tensor."""
    return as_tensor(array, device="cpu")
