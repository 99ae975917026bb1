"""Where tinynet behaves as PyTorch does only while it stands in for it."""

import functools
import importlib
import re
from typing import Any

import tinynet as tn
from tinynet.compat.pytorch.trees import tree_leaves, tree_map
from tinynet.io.checkpoints import load
from tinynet.ops import places
from tinynet.ops.importing import tensor

# The releases whose behaviour tinynet follows.
VERSIONS = {
    "torch": f"2.13.0+tinynet.{tn.__version__}",
    "torchvision": f"0.28.0+tinynet.{tn.__version__}",
}
# Old optimizers write ``p.add_(-lr, grad)``. Each has the factor's name, and its count of operands.
_FACTOR_FIRST = {
    **dict.fromkeys(["add", "add_", "sub", "sub_"], ("alpha", 1)),
    **dict.fromkeys(["addcdiv", "addcdiv_", "addcmul", "addcmul_"], ("value", 2)),
}


class Version(str):
    """Like PyTorch's version, it compares by its numbers, with text or with a tuple."""

    def _compare(self, other: Any) -> int:
        text = ".".join(map(str, other)) if isinstance(other, tuple) else str(other)
        ours, theirs = (
            [*map(int, re.findall(r"\d+", x.partition("+")[0])), 0, 0][:3] for x in (self, text)
        )
        return (ours > theirs) - (ours < theirs)

    def __lt__(self, other: Any) -> bool:
        return self._compare(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._compare(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._compare(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._compare(other) >= 0


def _with_factor_first(function: Any, keyword: str, count: int) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == count + 2:
            input, factor, *others = args
            return function(input, *others, **{keyword: factor}, **kwargs)
        return function(*args, **kwargs)

    return call


def _size_text(self: Any) -> str:
    return f"torch.Size({list(self)})"


def _save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
    """Write `obj` to the path or file `f`, in PyTorch's format."""
    importlib.import_module("tinynet.io.pytorch_writer").save(obj, f, *args, **kwargs)


def _load(f: Any, *args: Any, **kwargs: Any) -> Any:
    """Read the path or file `f`, as :func:`tinynet.load` does."""
    return load(f, *args, **kwargs)


def _unwatched_data(watched: Any) -> property:
    """``x.data``, through which programs write on purpose behind the back of autograd."""

    def get(self: tn.Tensor) -> tn.Tensor:
        alias = watched.fget(self)
        alias._counts_writes = False
        return alias

    def assign(self: tn.Tensor, source: tn.Tensor) -> None:
        storage, version = self._storage, self._storage.version
        watched.fset(self, source)
        storage.version = version

    return property(get, assign, doc=watched.__doc__)


def _numbers(data: Any) -> Any:
    """A nested list of tensors with one element each, as one tensor. Other data as it is."""
    first = data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if first is data or not isinstance(first, tn.Tensor) or first.numel() != 1:
        return data
    kinds = {tn.as_tensor(x).dtype for x in tree_leaves(data)}
    values = tree_map(lambda x: x.item() if isinstance(x, tn.Tensor) else x, data)
    return tensor(values, functools.reduce(tn.promote_types, kinds))


def _taking_numbers(function: Any) -> Any:
    @functools.wraps(function)
    def call(data: Any, *args: Any, **kwargs: Any) -> tn.Tensor:
        return function(_numbers(data), *args, **kwargs)

    return call


def _aliasing(initialize: Any) -> Any:
    """``Tensor(x)`` is x itself in all but name, so its gradient passes."""

    def __init__(self: tn.Tensor, *data: Any) -> None:
        if len(data) == 1 and isinstance(data[0], tn.Tensor):
            data[0]._reveal()
            vars(self).update(vars(data[0].view_as(data[0])))
        else:
            initialize(self, *map(_numbers, data))

    return __init__


def adopt() -> None:
    tn.Tensor.__init__ = _aliasing(tn.Tensor.__init__)  # type: ignore[method-assign]
    vars(tn).update(tensor=_taking_numbers(tn.tensor), as_tensor=_taking_numbers(tn.as_tensor))
    tn.Tensor.data = _unwatched_data(tn.Tensor.data)  # type: ignore[assignment, method-assign]
    places.set_pytorch_indexing(True)
    tn.Size.__repr__ = _size_text  # type: ignore[method-assign]
    for name, (keyword, count) in _FACTOR_FIRST.items():
        for owner in (tn, tn.Tensor):
            if hasattr(owner, name):
                setattr(owner, name, _with_factor_first(getattr(owner, name), keyword, count))
    vars(tn).update(load=_load, save=_save, __version__=Version(VERSIONS["torch"]))
