"""What exists only so that programs written for PyTorch run. `modules` says what goes where."""

import sys
from types import ModuleType

from tinynet.compat.importing import LazyModule, after_import
from tinynet.compat.pytorch import absent, members, modules
from tinynet.core.methods import TensorMethods


def install() -> None:
    modules.install()
    absent.mark(TensorMethods, absent.TENSOR_MEMBERS)
    after_import("tinynet.layers.module", _extend_module)
    for name in ("tinynet", "tinynet.functional"):
        sys.modules[name].__class__ = LazyModule


def _extend_module(home: ModuleType) -> None:
    home.Module.compile = members.compile_in_place
    absent.mark(home.Module, absent.MODULE_MEMBERS)
