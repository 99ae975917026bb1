"""How a recorder gets to see a call. For as long as it lasts, a few names are swapped.

So eager code pays nothing for being recordable. Other threads pass through the stand-ins unseen.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from tinynet.core.capture import not_replayable
from tinynet.core.dtypes import Array
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor
from tinynet.cpu import library

# These work on a tensor's array with NumPy. All the rest of tinynet goes through dispatch.
_OUTSIDE_DISPATCH = ("tinynet.distributed", "tinynet.gpuarray", "tinynet.io", "tinynet.onnx")


class _Kernels:
    """Stands in for the module of C++ kernels."""

    def __init__(self, kernels: Any) -> None:
        self.real = kernels

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.real, name)
        return partial(_call_kernel, name, member) if callable(member) else member


def _call_kernel(name: str, kernel: Callable[..., Any], *args: Any) -> Any:
    return kernel(*args) if mode.recorder is None else mode.recorder.kernel(name, kernel, args)


def _own_plans(signature: Callable[[Any], bytes | None], values: Any) -> bytes | None:
    """Cached plans hold kernels, so the recording thread needs plans that hold the stand-ins."""
    key = signature(values)
    return key + b"recorded" if key and mode.recorder is not None else key


def _get_array(x: Tensor) -> Array:
    array = vars(x)["array"]
    if mode.recorder is None:
        return array
    reader = sys._getframe(1).f_globals.get("__name__", "")
    if not reader.startswith("tinynet.") or reader.startswith(_OUTSIDE_DISPATCH):
        not_replayable("works on a tensor's array directly", "Use Tensor ops.")
        return array
    return mode.recorder.array_of(x, array)


def _set_array(x: Tensor, array: Array) -> None:
    vars(x)["array"] = array


def _read_by_python(method: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    def read(x: Tensor) -> Any:
        not_replayable("reads a tensor's values", "Return the tensor, and read it outside.")
        return method(x)

    return read


@contextmanager
def _swapped(holder: Any, name: str, stand_in: Any) -> Iterator[None]:
    own = {name: vars(holder)[name]} if name in vars(holder) else {}
    setattr(holder, name, stand_in)
    try:
        yield
    finally:
        if own:
            setattr(holder, name, own[name])
        else:
            delattr(holder, name)


@contextmanager
def watched_by(recorder: Any) -> Iterator[None]:
    """Send this thread's kernel calls and reads to `recorder`."""
    swaps = [
        (library, "kernels", _Kernels(library.kernels)),
        (library, "signature", partial(_own_plans, library.signature)),
        (library, "type_signature", partial(_own_plans, library.type_signature)),
        (Tensor, "array", property(_get_array, _set_array)),
        (Tensor, "_read", _read_by_python(Tensor._read)),
        (Tensor, "__repr__", _read_by_python(Tensor.__repr__)),
    ]
    with ExitStack() as stack:
        for swap in swaps:
            stack.enter_context(_swapped(*swap))
        mode.recorder = recorder
        stack.callback(setattr, mode, "recorder", None)
        yield
