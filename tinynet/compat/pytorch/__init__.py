"""What exists only so that programs written for PyTorch run. `modules` says what goes where."""

from tinynet.compat.pytorch import absent, members, modules  # noqa: F401
from tinynet.core.methods import TensorMethods
from tinynet.layers.module import Module


def install() -> None:
    modules.install()
    absent.mark(TensorMethods, absent.TENSOR_MEMBERS)
    absent.mark(Module, absent.MODULE_MEMBERS)
