"""Tensor: an array, and its place in the graph of ops that made it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tinynet.core import devices
from tinynet.core.dtypes import Array, DType, Shape, float32
from tinynet.core.graph import Handle, Node, Storage
from tinynet.core.methods import TensorMethods
from tinynet.core.modes import mode

if TYPE_CHECKING:
    from tinynet.autograd.views import View


class Tensor(TensorMethods):
    """An n-dimensional array that remembers how it was computed, so that it has gradients.

    Make one with :func:`tinynet.tensor`. As in PyTorch, ``Tensor(data)`` converts to float32 and
    ``Tensor(2, 3)`` makes a float32 tensor of that shape.
    """

    array: Array  #: The values, as a NumPy or CuPy array.
    _storage: Storage  # shared by all tensors over the same memory
    _node: Node | None = None  # None unless a gradient is wanted
    _view: View | None = None  # set when this is a window on another tensor
    _grad: Tensor | None = None

    __array_ufunc__ = None  # makes `ndarray + Tensor` call our __radd__
    __pandas_priority__ = 5000  # and `DataFrame + Tensor`

    def __init__(self, *data: Any) -> None:
        if all(isinstance(size, int | np.integer) for size in data):
            values = np.zeros(data or 0, float32)
        else:
            (source,) = data
            values = np.array(source, float32)
        self.array = devices.transfer(values, devices.resolve(None))
        self._storage = Storage()

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self.array.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.array.ndim

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.array.dtype

    @property
    def device(self) -> devices.device:
        """Where the values live."""
        return devices.device_of(self.array)

    @property
    def xp(self) -> Any:
        """The module that computes on :attr:`array`: NumPy or CuPy."""
        return devices.namespace(self.array)

    @property
    def node(self) -> Node | None:
        """This tensor's node in the graph, or None if it needs no gradient."""
        return self._node if self._view is None else self._view.current_node(self)

    @property
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor; None for a leaf."""
        node = self.node
        return node if node is not None and node.parents else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor."""
        return self.grad_fn is None

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded."""
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Start or stop collecting gradients for this leaf."""
        if bool(requires_grad) == self.requires_grad:
            return self
        if not self.is_leaf:
            raise RuntimeError("requires_grad_: only a leaf can be switched off; use detach()")
        if not requires_grad:
            self._resting_node, self._node = self._node, None  # its hooks outlast a freeze
        elif self.dtype.kind == "f":
            self._node = vars(self).pop("_resting_node", None) or Node("leaf", self.array)
            self._node.describe(self.array)
            self._node.keeper, self._view = weakref.ref(self), None
        else:
            raise TypeError(f"requires_grad_: only floats have gradients, but got {self.dtype}")
        return self

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that :meth:`backward` has brought here, or None."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise TypeError(f"grad: expected a Tensor or None, but got {type(grad).__name__}")
            if grad.shape != self.shape or grad.dtype != self.dtype:
                raise ValueError(
                    f"grad: expected {self.dtype} of shape {self.shape}, "
                    f"but got {grad.dtype} of shape {grad.shape}"
                )
            devices.check_same_device("grad", self.array, grad.array)
        self._grad = grad

    @property
    def data(self) -> Tensor:
        """The same memory, outside the graph. Assigning to it swaps this tensor's values."""
        return self.detach()

    @data.setter
    def data(self, source: Tensor) -> None:
        if not isinstance(source, Tensor):
            raise TypeError(f"data: expected a Tensor, but got {type(source).__name__}")
        if self.requires_grad and source.dtype.kind != "f":
            raise TypeError(f"data: only floats have gradients, but got {source.dtype}")
        if source.array is not self.array:
            self._storage.version += 1
            self.array, self._storage, self._view = source.array, source._storage, None
            if self._node is not None and self.is_leaf:
                self._node.describe(self.array)

    def retain_grad(self) -> None:
        """Have :meth:`backward` fill in :attr:`grad` although this is not a leaf."""
        self._tracked_node("retain_grad").keeper = weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call ``hook(grad)`` on this tensor's gradient. What it returns replaces the gradient."""
        node = self._tracked_node("register_hook")
        node.hooks = node.hooks or {}
        return Handle(node.hooks, hook)

    def _tracked_node(self, caller: str) -> Node:
        node = self.node
        if node is None:
            raise RuntimeError(
                f"{caller}: this tensor does not require a gradient. Was it computed under "
                "no_grad(), or from tensors that all have requires_grad=False?"
            )
        return node

    def numpy(self) -> np.ndarray[Any, Any]:
        """The values as a NumPy array, without a copy."""
        if self.device.type != "cpu":
            raise RuntimeError(f"numpy: the tensor is on {self.device}; call .cpu() first")
        return self._exported("numpy") if mode.grad_enabled else self.array

    def _exported(self, caller: str) -> Array:
        if self.requires_grad:
            raise RuntimeError(f"{caller}: the tensor requires a gradient; call .detach() first")
        return self.array

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.array.size != 1:
            raise ValueError(f"item: expected one element, but the tensor has shape {self.shape}")
        return self.array.item()

    def tolist(self) -> Any:
        """The values as nested Python lists."""
        return self.array.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        with devices.using(self.device):  # the reader waits for the current stream of that GPU
            return self._exported("__dlpack__").__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if isinstance(self.array, np.ndarray):
            raise AttributeError("a tensor on the CPU has no __cuda_array_interface__")
        with devices.using(self.device):  # it names the current stream of that GPU
            return self._exported("__cuda_array_interface__").__cuda_array_interface__

    def __bool__(self) -> bool:
        if self.array.size != 1:
            raise ValueError(f"bool: a tensor of shape {self.shape} is ambiguous; use any or all")
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.array.size != 1:
            raise TypeError(f"an index is one integer, but got {self.dtype} of shape {self.shape}")
        return int(self)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d tensor has no length; use .item() for its value")
        return len(self.array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    __hash__ = object.__hash__

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.ndim else repr(self)

    def __repr__(self) -> str:
        values = devices.transfer(self.array, devices.CPU)
        parts = [np.array2string(values, precision=4, separator=", ", prefix="tensor(")]
        if not values.size and self.ndim > 1:
            parts.append(f"size={self.shape}")
        if self.device.type != "cpu":
            parts.append(f"device='{self.device}'")
        if self.dtype.name not in ("float32", "int64", "bool"):
            parts.append(f"dtype={self.dtype}")
        if self._node is not None:
            parts.append(f"grad_fn={self._node}" if self._node.parents else "requires_grad=True")
        return f"tensor({', '.join(parts)})"

    def __getstate__(self) -> dict[str, Any]:
        if not self.is_leaf:
            raise RuntimeError("only a leaf tensor can be copied or pickled; call .detach() first")
        graph = ("_node", "_resting_node", "_view")
        state = {name: value for name, value in vars(self).items() if name not in graph}
        return state | {"device": str(self.device), "requires_grad": self.requires_grad}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if name == "device":  # CuPy unpickles onto the current GPU
                self.array = devices.transfer(self.array, devices.device(value))
            else:
                setattr(self, name, value)


def wrap(array: Array, storage: Storage | None = None) -> Tensor:
    """A Tensor around `array`, without a copy or a check."""
    tensor = object.__new__(Tensor)
    # NumPy hands back a scalar where the result has no axes.
    tensor.array = np.asarray(array) if isinstance(array, np.generic) else array
    tensor._storage = storage or Storage()
    return tensor
