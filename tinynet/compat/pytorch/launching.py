"""Making ``import torch`` give tinynet, and running a program so."""

import os
import runpy
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import tinynet as tn
from tinynet.compat.pytorch import habits, modules


class _Installed:
    """Answers ``importlib.metadata.version("torch")``, whether or not PyTorch is installed."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        return None

    def find_distributions(self, context: Any) -> list[Any]:
        from importlib.metadata import Distribution

        if context.name not in habits.VERSIONS:
            return []
        text = f"Name: {context.name}\nVersion: {habits.VERSIONS[context.name]}\n"
        members = {
            "read_text": lambda self, filename: text if filename == "METADATA" else None,
            "locate_file": lambda self, path: path,
        }
        return [type("StandIn", (Distribution,), members)()]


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
    modules.extend(sys.modules["tinynet.ops"], "ops")  # libraries name ``torch.ops.aten``
    sys.path.insert(1, os.path.join(os.path.dirname(__file__), "path"))
    sys.meta_path.insert(0, _Installed())
    habits.adopt()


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
