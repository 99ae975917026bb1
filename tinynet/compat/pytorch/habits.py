"""Where tinynet behaves as PyTorch does only while it stands in for it."""

import functools
import importlib
import re
from types import SimpleNamespace
from typing import Any, NoReturn

import tinynet as tn
from tinynet.compat.importing import loaded
from tinynet.compat.pytorch.trees import tree_leaves, tree_map
from tinynet.compat.pytorch.typed import MissingType
from tinynet.core.devices import resolve
from tinynet.core.tensor import Tensor
from tinynet.io.checkpoints import load
from tinynet.layers.parameter import Parameter
from tinynet.ops import places
from tinynet.ops.importing import tensor
from tinynet.ops.types import finfo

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
_MISSING_FLOATS = {  # bits, eps, tiny and max
    "bfloat16": (16, 2**-7, 2**-126, (2 - 2**-7) * 2**127),
    "float8_e4m3fn": (8, 2**-3, 2**-6, 448.0),
    "float8_e5m2": (8, 2**-2, 2**-14, 57344.0),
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


def _taking_byte_masks(where: Any) -> Any:
    @functools.wraps(where)
    def call(condition: Any, *args: Any, **kwargs: Any) -> Any:
        is_bytes = getattr(condition, "dtype", None) == tn.uint8
        return where(condition.bool() if is_bytes else condition, *args, **kwargs)

    return call


class _finfo(finfo):
    """Libraries tabulate the limits of the types that tinynet lacks too."""

    def __init__(self, type: Any = None) -> None:
        limits = _MISSING_FLOATS.get(getattr(type, "name", ""))
        if limits is None:
            super().__init__(type)
        else:
            self.bits, self.eps, self.tiny, self.max = limits
            self.dtype, self.min, self.smallest_normal = type, -self.max, self.tiny


class _Elsewhere(tn.device):
    """A device that may be named and compared, but where no tensor can be put."""

    @property
    def index(self) -> NoReturn:  # type: ignore[override]
        raise NotImplementedError(f"tinynet has no {self.type!r} device, only 'cpu' and 'cuda'")

    def __str__(self) -> str:
        return self.type


def _naming_any(initialize: Any) -> Any:
    def __init__(self: tn.device, type: Any, index: int | None = None) -> None:
        if str(type) in ("meta", "mps", "xpu"):
            self.type, self.__class__ = str(type), _Elsewhere
        else:
            initialize(self, type, index)

    return __init__


_outer_devices: list[tn.device] = []


def _enter_device(self: tn.device) -> tn.device:
    """Make tensors here for a block. "meta" only saves memory, so they are then made as usual."""
    outer = resolve(None)
    tn.set_default_device(outer if self.type == "meta" else self)
    _outer_devices.append(outer)
    return self


def _measuring_missing_types(empty: Any) -> Any:
    """Libraries learn each type's width from ``empty(0, dtype=dtype).element_size()``."""

    @functools.wraps(empty)
    def call(*size: Any, **options: Any) -> Any:
        if size == (0,) and isinstance(dtype := options.get("dtype"), MissingType):
            return SimpleNamespace(dtype=dtype, element_size=lambda: dtype.itemsize)
        return empty(*size, **options)

    return call


def adopt() -> None:
    # tensorboardX and others know a tensor by the "torch" in the name of its class's module.
    Tensor.__module__ = Parameter.__module__ = __name__
    loaded(tn).update(empty=_measuring_missing_types(tn.empty))
    device: Any = tn.device
    device.__init__, device.__enter__ = _naming_any(device.__init__), _enter_device
    device.__exit__ = lambda *_: tn.set_default_device(_outer_devices.pop())
    loaded(tn).update(finfo=_finfo, where=_taking_byte_masks(tn.where))
    tn.Tensor.__init__ = _aliasing(tn.Tensor.__init__)  # type: ignore[method-assign]
    loaded(tn).update(tensor=_taking_numbers(tn.tensor), as_tensor=_taking_numbers(tn.as_tensor))
    tn.Tensor.data = _unwatched_data(tn.Tensor.data)  # type: ignore[assignment, method-assign]
    module: Any = tn.layers.Module
    module.to_empty = lambda self, *, device, recurse=True: self.to(device)
    module._non_persistent_buffers_set = property(
        lambda self: {name for name, is_saved in self._persistent.items() if not is_saved}
    )
    places.set_pytorch_indexing(True)
    tn.Size.__repr__ = _size_text  # type: ignore[method-assign]
    for name, (keyword, count) in _FACTOR_FIRST.items():
        for owner in (tn, tn.Tensor):
            if hasattr(owner, name):
                setattr(owner, name, _with_factor_first(getattr(owner, name), keyword, count))
    loaded(tn).update(load=_load, save=_save, __version__=Version(VERSIONS["torch"]))
