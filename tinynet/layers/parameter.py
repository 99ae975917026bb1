"""The tensors that a Module holds."""

from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.ops.creation import empty
from tinynet.ops.importing import as_tensor


class Parameter(Tensor):
    """A Tensor that a Module learns. It shares the memory of `data`.

    Assign one to an attribute of a Module, and it is in ``parameters()`` and ``state_dict()``.

    >>> nn.Parameter(tn.ones(2)).requires_grad
    True
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        source = empty(0) if data is None else as_tensor(data)
        source._reveal()
        self.array, self._storage = source.array, source._storage
        self.requires_grad_(requires_grad)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_grad": None}  # a copied model starts without gradients

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A Tensor that becomes a buffer of the Module that it is assigned to, as by `register_buffer`.

    >>> module = nn.Module()
    >>> module.count = nn.Buffer(tn.zeros(1))
    >>> list(module.state_dict())
    ['count']
    """

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        source = empty(0) if data is None else as_tensor(data)
        source._reveal()
        self.array, self._storage, self.persistent = source.array, source._storage, persistent
