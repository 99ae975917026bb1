"""Making ``import torch`` give tinynet, and running a program so."""

import functools
import importlib
import os
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import tinynet as tn
from tinynet.compat.pytorch import modules
from tinynet.ops import places

PYTORCH_VERSION = "2.13.0"  # whose behaviour tinynet follows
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


def _save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
    """Write `obj` to the path or file `f`, in PyTorch's format."""
    importlib.import_module("tinynet.io.pytorch_writer").save(obj, f, *args, **kwargs)


def stand_in_for_pytorch() -> None:
    """From now on, this process's ``torch`` is tinynet and its ``torchvision`` is ours."""
    if "torch" in modules.roots:
        return
    for name in ("torch", "torchvision"):
        if sys.modules.get(name) is not None:
            raise ImportError(
                f"tinynet cannot stand in for PyTorch, since the real {name} is already imported. "
                "Import tinynet.as_torch before anything else; in a notebook, restart the kernel."
            )
    modules.roots.update(torch="", torchvision="vision")
    modules.roots["safetensors.torch"] = "compat.pytorch.safetensors"
    sys.modules["torch"] = tn
    sys.path.insert(1, os.path.join(os.path.dirname(__file__), "path"))
    places.set_pytorch_indexing(True)
    tn.Size.__repr__ = lambda self: f"torch.Size({list(self)})"  # type: ignore[method-assign]
    for name, (keyword, count) in _FACTOR_FIRST.items():
        for owner in (tn, tn.Tensor):
            if hasattr(owner, name):
                setattr(owner, name, _with_factor_first(getattr(owner, name), keyword, count))
    vars(tn).update(save=_save, __version__=Version(f"{PYTORCH_VERSION}+tinynet.{tn.__version__}"))


def run(program: str, arguments: list[str], is_module: bool) -> None:
    """Run a script or a module as Python itself would."""
    if not (is_module or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(program))  # in place of the working folder
    stand_in_for_pytorch()
    sys.argv = [program, *arguments]
    if is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    # runpy.run_path would give `__file__` and `sys.argv[0]` one value, which Python does not.
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = os.path.abspath(program)
    exec(compile(Path(program).read_bytes(), main.__file__, "exec"), vars(main))
