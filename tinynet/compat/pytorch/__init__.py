"""What exists only so that programs written for PyTorch run. `modules` says what goes where."""

from types import ModuleType

from tinynet.compat.importing import after_import
from tinynet.compat.pytorch import absent, members, modules
from tinynet.core.methods import TensorMethods


def install() -> None:
    modules.install()
    absent.mark(TensorMethods, absent.TENSOR_MEMBERS)
    after_import("tinynet.layers.module", _extend_module)


def _extend_module(home: ModuleType) -> None:
    home.Module.compile = members.compile_in_place
    absent.mark(home.Module, absent.MODULE_MEMBERS)
