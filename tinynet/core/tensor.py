"""Tensor: an array, and its place in the graph of ops that made it."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tinynet.core import devices
from tinynet.core.capture import constant
from tinynet.core.checks import InputError, checked_axis
from tinynet.core.dtypes import Array, DType, default_float
from tinynet.core.graph import Handle, Node, Storage
from tinynet.core.layout import inverse, order_of
from tinynet.core.methods import TensorMethods
from tinynet.core.modes import mode

if TYPE_CHECKING:
    from tinynet.autograd.layouts import Steps
    from tinynet.autograd.views import View

_SCALAR_TYPES = frozenset(np.sctypeDict.values())


class Size(tuple[int, ...]):
    """A shape. It is a tuple, but ``Tensor(size)`` takes it for a shape rather than for data.

    >>> tn.ones(2, 3).shape == tn.Size([2, 3]) == (2, 3)
    True
    """

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def numel(self) -> int:
        """The number of elements in a tensor of this shape.

        >>> tn.ones(2, 3, 4).shape[1:].numel()
        12
        """
        return math.prod(self)


class Tensor(TensorMethods):
    """An n-dimensional array that remembers how it was computed, so that it has gradients.

    Make one with :func:`tinynet.tensor`. As in PyTorch, ``Tensor(data)`` converts to float32 and
    ``Tensor(2, 3)`` makes a float32 tensor of that shape.

    The operators ``+ - * / // % ** @``, the comparisons, ``& | ^ ~`` and indexing all work, also
    with an array or a number on the left. Tensors pickle, deep-copy, and cross to other libraries
    through ``__array__`` and DLPack.

    >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
    >>> 2 * x @ np.ones(3, np.float32)
    tensor([12., 30.])
    """

    array: Array  #: The values, as a NumPy or CuPy array.
    _storage: Storage  # shared by all tensors over the same memory
    _node: Node | None = None  # None unless a gradient is wanted
    _view: View | None = None  # set when this is a window on another tensor
    _grad: Tensor | None = None
    _shadow: Array | None = None  # PyTorch's layout for it, where ours is another
    _steps: Steps = None  # which cut it from the whole memory, if it has a shadow
    _counts_writes = True  # in its storage's version; PyTorch's `.data` does not

    __array_priority__ = 1000  # makes `ndarray + Tensor` call our __radd__
    __pandas_priority__ = 5000  # and `DataFrame + Tensor`

    def __init__(self, *data: Any) -> None:
        if len(data) == 1 and isinstance(data[0], Size):
            values = constant(np.zeros(data[0], default_float()))
        elif all(isinstance(size, int | np.integer) for size in data):
            values = constant(np.zeros(data or 0, default_float()))
        else:
            (source,) = data
            values = self._float_copy(source)
        self.array = devices.transfer(values, devices.resolve(None))
        self._storage = Storage()

    @property
    def shape(self) -> Size:
        """The length of each axis.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.shape
        (2, 3)
        """
        return Size(self.array.shape)

    @property
    def ndim(self) -> int:
        """The number of axes.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.ndim
        2
        """
        return self.array.ndim

    @property
    def dtype(self) -> DType:
        """The type of the elements.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.dtype
        dtype('float32')
        """
        return self.array.dtype

    @property
    def device(self) -> devices.device:
        """Where the values live.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> print(x.device)
        cpu
        """
        return devices.device_of(self.array)

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the length of axis `dim`.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.size(), x.size(-1)
        ((2, 3), 3)
        """
        return self.shape if dim is None else self.array.shape[checked_axis(dim, self.array.ndim)]

    def dim(self) -> int:
        """The number of axes.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.dim()
        2
        """
        return self.array.ndim

    def numel(self) -> int:
        """The number of elements.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.numel()
        6
        """
        return self.array.size

    def is_contiguous(self, memory_format: str = "contiguous") -> bool:
        """Whether the elements lie in memory in row-major order, or else in `memory_format`.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.is_contiguous(), x.T.is_contiguous()
        (True, False)
        """
        if "channels_last" in memory_format:
            return self.ndim > 3 and self.movedim(1, -1).is_contiguous()
        if self._shadow is None:
            return self.array.flags.c_contiguous
        return self._shadow.flags.c_contiguous and self.contiguous() is self

    def is_floating_point(self) -> bool:
        """Whether the elements are floats.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.is_floating_point()
        True
        """
        return self.array.dtype.kind == "f"

    @property
    def xp(self) -> Any:
        """The module that computes on :attr:`array`: NumPy or CuPy.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.xp is np
        True
        """
        return devices.namespace(self.array)

    @property
    def node(self) -> Node | None:
        """This tensor's node in the graph, or None if it needs no gradient.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> w.exp().node.parents
        [<leaf>]
        """
        return self._node if self._view is None else self._view.current_node(self)

    @property
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor; None for a leaf.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> w.exp().grad_fn
        <exp>
        """
        node = self.node
        return node if node is not None and node.parents else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> w.is_leaf, (w + 1).is_leaf
        (True, False)
        """
        return self.grad_fn is None

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> x.requires_grad, (w + 1).requires_grad
        (False, True)
        """
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Start or stop collecting gradients for this leaf.

        >>> tn.ones(2).requires_grad_()
        tensor([1., 1.], requires_grad=True)
        """
        if bool(requires_grad) == self.requires_grad:
            return self
        if not self.is_leaf:
            raise RuntimeError("requires_grad_: only a leaf can be switched off; use detach()")
        if not requires_grad:
            self._resting_node, self._node = self._node, None  # its hooks outlast a freeze
        elif self.dtype.kind == "f":
            self._node = vars(self).pop("_resting_node", None) or Node("leaf", (), self.dtype)
            self._node.shape, self._node.dtype = self.shape, self.dtype
            self._node.grad_owner, self._view = weakref.ref(self), None
        else:
            raise TypeError(f"requires_grad_: only floats have gradients, but got {self.dtype}")
        return self

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that :meth:`backward` has brought here, or None.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> w.grad = None
        >>> w.sum().backward()
        >>> w.grad
        tensor([1., 1.])
        """
        if (grad := self._grad) is not None:
            grad._storage.loan = None
        return grad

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
        """The same memory, outside the graph. Assigning to it swaps this tensor's values.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> w.data
        tensor([1., 2.])
        """
        return self.detach()

    @data.setter
    def data(self, source: Tensor) -> None:
        if not isinstance(source, Tensor):
            raise TypeError(f"data: expected a Tensor, but got {type(source).__name__}")
        if self.requires_grad and source.dtype.kind != "f":
            raise TypeError(f"data: only floats have gradients, but got {source.dtype}")
        if source.array is not self.array:
            source._reveal()
            self._storage.version += 1
            self._shadow = self._steps = None
            self.array, self._storage, self._view = source.array, source._storage, None
            if self._node is not None and self.is_leaf:
                self._node.shape, self._node.dtype = self.shape, self.dtype

    def retain_grad(self) -> None:
        """Have :meth:`backward` fill in :attr:`grad` although this is not a leaf.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> h = w + 1
        >>> h.retain_grad()
        >>> (3 * h).sum().backward()
        >>> h.grad
        tensor([3., 3.])
        """
        self._tracked_node("retain_grad").grad_owner = weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call ``hook(grad)`` on this tensor's gradient. What it returns replaces the gradient.

        >>> w = tn.tensor([1.0, 2.0], requires_grad=True)
        >>> with w.register_hook(print):
        ...     (5 * w).sum().backward()
        tensor([5., 5.])
        """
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

    def _read(self) -> Array:
        """The one door by which values leave a tensor, and so the one that tracing watches."""
        return self.array

    def numpy(self, *, force: bool = False) -> np.ndarray[Any, Any]:
        """The values as a NumPy array, without a copy. `force` detaches and fetches them first.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x[0].numpy()
        array([1., 2., 3.], dtype=float32)
        """
        if force:
            return self.detach().cpu().numpy()
        if not isinstance(self.array, np.ndarray):
            raise RuntimeError(f"numpy: the tensor is on {self.device}; call .cpu() first")
        if self.node is not None and not mode.grad_enabled:
            return self.detach().numpy()
        return self._exported("numpy")

    def _exported(self, caller: str) -> Array:
        if self.node is not None:
            raise RuntimeError(f"{caller}: the tensor requires a gradient; call .detach() first")
        self._reveal()  # whoever gets the memory could not follow a later move
        self._storage.unwatched += 1  # and may write to it
        return self._read()

    def item(self) -> Any:
        """The only element, as a Python number.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.sum().item()
        21.0
        """
        if self.array.size != 1:
            raise InputError(f"item: expected one element, but the tensor has shape {self.shape}")
        return self._read().item()

    def tolist(self) -> Any:
        """The values as nested Python lists.

        >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
        >>> x.tolist()
        [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
        """
        return self._read().tolist()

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
            raise InputError(f"bool: a tensor of shape {self.shape} is ambiguous; use any or all")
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
        if self.dtype.name not in (default_float().name, "int64", "bool"):
            parts.append(f"dtype={self.dtype}")
        if self._node is not None:
            parts.append(f"grad_fn={self._node}" if self._node.parents else "requires_grad=True")
        return f"tensor({', '.join(parts)})"

    def __getstate__(self) -> dict[str, Any]:
        if not self.is_leaf:
            raise RuntimeError("only a leaf tensor can be copied or pickled; call .detach() first")
        self._reveal()
        graph = ("_node", "_resting_node", "_view", "_shadow", "_steps", "_counts_writes")
        state = {name: value for name, value in vars(self).items() if name not in graph}
        state |= {"device": str(self.device), "requires_grad": self.requires_grad}
        if self._grad is not None:
            state["_grad"] = self.grad
        return state | {"axis_order": order_of(self.array.shape, self.array.strides)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if name == "device":  # CuPy unpickles onto the current GPU
                self.array = devices.transfer(self.array, devices.device(value))
            elif name == "axis_order":  # CuPy's copies, and NumPy's pickles, come back row-major
                ordered = self.array.transpose(value)
                if self.array.flags.c_contiguous and not ordered.flags.c_contiguous:
                    with devices.using(self.device):
                        self.array = ordered.copy().transpose(inverse(value))
            else:
                setattr(self, name, value)


def wrap(array: Array, storage: Storage | None = None) -> Tensor:
    """A Tensor around `array`, without a copy or a check."""
    tensor = object.__new__(Tensor)
    # NumPy hands back a scalar where the result has no axes.
    tensor.array = np.asarray(array) if type(array) in _SCALAR_TYPES else array
    tensor._storage = Storage() if storage is None else storage
    return tensor


def values_of(operands: Iterable[Tensor | float]) -> list[Array | float]:
    """Each tensor's array. Numbers stay as they are."""
    values = []
    for x in operands:  # a comprehension would take longer to start than to run
        values.append(x.array if isinstance(x, Tensor) else x)
    return values


def tensors_in(value: object) -> list[Tensor]:
    """Every Tensor in `value`, looking inside lists, tuples and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []
