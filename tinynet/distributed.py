"""Data-parallel training: run the same script under ``mpiexec``, or without it as one rank.

Under ``mpiexec``, importing this module joins the job. Every rank must then make the same
exchanges in the same order.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinynet.core import devices
from tinynet.core.capture import live
from tinynet.core.dtypes import Array, float16, float32
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, wrap
from tinynet.io import mpi
from tinynet.layers.module import Module

__all__ = ["DataParallel", "all_reduce", "broadcast", "get_rank", "get_world_size"]

_MESSAGE_BYTES = 2**25  # tensors travel joined, in copies of about this size

mpi.join()  # before the script picks a GPU or sets its number of threads


def get_rank() -> int:
    """This process's number, from 0.

    >>> tn.distributed.get_rank()  # without mpiexec
    0
    """
    return mpi.rank()


def get_world_size() -> int:
    """The number of processes.

    >>> tn.distributed.get_world_size()  # without mpiexec
    1
    """
    return mpi.size()


def all_reduce(tensor: Tensor, op: str = "sum") -> Tensor:
    """Overwrite `tensor` with the "sum", "mean", "min" or "max" over all ranks, and return it.

    No gradient passes through this.

    >>> tn.distributed.all_reduce(tn.tensor([1.0, 2.0]), "mean")  # on one rank
    tensor([1., 2.])
    """
    _check_tensor("all_reduce", tensor)
    if op not in ("sum", "mean", "min", "max"):
        raise ValueError(f"all_reduce: op must be 'sum', 'mean', 'min' or 'max', but got {op!r}")
    allowed_kinds = "f" if op == "mean" else "fiu"
    if tensor.dtype.kind not in allowed_kinds:
        raise TypeError(f"all_reduce: cannot store a {op} in {tensor.dtype}. Use .float().")
    with devices.using(tensor.device):
        if op == "mean":
            total = _mean("all_reduce", tensor.array.copy())
        else:
            total = mpi.all_reduce("all_reduce", tensor.array, op)
    return _overwritten(tensor, total)


def broadcast(tensor: Tensor, src: int = 0) -> Tensor:
    """Overwrite `tensor` with that of rank `src`, and return it. No gradient passes through.

    >>> tn.distributed.broadcast(tn.tensor([1, 2]), src=0)
    tensor([1, 2])
    """
    _check_tensor("broadcast", tensor)
    if src not in range(mpi.size()):
        raise ValueError(f"broadcast: src must be a rank below {mpi.size()}, but got {src!r}")
    with devices.using(tensor.device):
        return _overwritten(tensor, mpi.broadcast("broadcast", tensor.array, int(src)))


class DataParallel(Module):
    """`module`, starting from rank 0's parameters and buffers, and kept equal by its gradients.

    When ``backward()`` returns, each gradient is the mean over the ranks. A rank that did not use
    a parameter adds zero, and a parameter that no rank used keeps None.

    The wrapper's keys start with ``module.``, so save the ``state_dict`` of its ``module`` to load
    it without one.

    >>> model = tn.distributed.DataParallel(nn.Linear(4, 1))
    >>> model(tn.ones(3, 4)).sum().backward()
    >>> model.module.bias.grad
    tensor([3.])
    """

    _learned: Sequence[Tensor] = ()

    def __init__(self, module: Module) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"DataParallel: expected a Module, but got {type(module).__name__}")
        self.module, self._is_syncing = module, True
        if mpi.size() > 1:
            self._copy_first_rank()
            self._watch()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if mpi.size() > 1:
            self._watch()  # some may have been added or unfrozen
        return self.module(*args, **kwargs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """A context in which ``backward()`` exchanges nothing. The next one outside catches up.

        >>> model = tn.distributed.DataParallel(nn.Linear(4, 1))
        >>> with model.no_sync():
        ...     model(tn.ones(1, 4)).sum().backward()
        >>> model(tn.ones(1, 4)).sum().backward()
        >>> model.module.bias.grad
        tensor([2.])
        """
        before, self._is_syncing = self._is_syncing, False
        try:
            yield
        finally:
            self._is_syncing = before

    def _copy_first_rank(self) -> None:
        state = dict([*self.module.named_parameters(), *self.module.named_buffers()])
        own = [
            f"{name} {x.dtype} {x.shape}{' learned' * x.requires_grad}" for name, x in state.items()
        ]
        for rank, other in enumerate(mpi.gather_objects("DataParallel", own)):
            if other != own:  # tensors travel by position, so even their order counts
                differences = sorted(set(own) ^ set(other))[:4] or ["the order of their layers"]
                raise ValueError(
                    f"DataParallel: every rank needs the same model, but ranks {get_rank()} and "
                    f"{rank} differ in {', '.join(differences)}"
                )
        for group in _messages(state.values()):
            with devices.using(group[0].device):
                flat = mpi.broadcast("DataParallel's state", _joined([x.array for x in group]))
            for x, values in zip(group, _parts(flat, group), strict=True):
                _overwritten(x, values)

    def _watch(self) -> None:
        learned = [p for p in self.module.parameters() if p.requires_grad]
        if list(map(id, learned)) != list(map(id, self._learned)):
            self._learned = learned
        for parameter in self._learned:
            node = parameter._tracked_node("DataParallel")
            if self._average not in node.after_backward:
                node.after_backward += (self._average,)

    @live
    def _average(self) -> None:
        if not self._is_syncing:
            return
        for group in _messages(self._learned):
            with devices.using(group[0].device) as xp:
                own = [xp.zeros_like(p.array) if p._grad is None else p._grad.array for p in group]
                used = xp.asarray(np.array([p._grad is not None for p in group], group[0].dtype))
                flat = _mean("the gradients of backward()", _joined([*own, used]))
            users = flat[-len(group) :].tolist()
            for parameter, values, share in zip(group, _parts(flat, group), users, strict=True):
                if parameter._grad is not None and not parameter._grad.requires_grad:
                    _overwritten(parameter._grad, values)  # where a compiled step looks for it
                elif share:
                    parameter._grad = _laid_out_like(parameter, values)


def _mean(what: str, array: Array) -> Array:
    """The mean over the ranks. It may overwrite `array`."""
    shares = array.astype(float32) if array.dtype == float16 else array  # small ones would vanish
    shares /= mpi.size()
    return mpi.all_reduce(what, shares).astype(array.dtype, copy=False)


def _laid_out_like(parameter: Tensor, values: Array) -> Tensor:
    if parameter.array.flags.c_contiguous:
        return wrap(values)
    return _overwritten(parameter.detach().clone(), values)


def _check_tensor(caller: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"{caller}: expected a Tensor, but got {type(tensor).__name__}. "
            "Convert it with tn.tensor(...)."
        )


def _overwritten(tensor: Tensor, values: Array) -> Tensor:
    with no_grad():
        return tensor.copy_(wrap(values))


def _messages(tensors: Iterable[Tensor]) -> list[list[Tensor]]:
    """The tensors in few groups, each of one type and device, and of bounded size."""
    groups: dict[Any, list[Tensor]] = {}
    offset = 0
    for x in tensors:
        key = (x.dtype, str(x.device), offset // _MESSAGE_BYTES)
        groups.setdefault(key, []).append(x)
        offset += x.array.nbytes
    return list(groups.values())


def _joined(arrays: list[Array]) -> Array:
    return devices.namespace(arrays[0]).concatenate([array.reshape(-1) for array in arrays])


def _parts(flat: Array, tensors: list[Tensor]) -> Iterator[Array]:
    end = 0
    for x in tensors:
        start, end = end, end + x.numel()
        yield flat[start:end].reshape(x.shape)
