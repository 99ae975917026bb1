"""tinynet: a differentiable tensor micro-framework whose core you can read in an afternoon."""

from importlib import import_module as _import_module
from typing import Any as _Any

from tinynet import autograd, cuda, dispatch, functional, ops
from tinynet.compat import pytorch as _pytorch
from tinynet.compat import released as _released  # noqa: F401
from tinynet.core.devices import device, set_default_device
from tinynet.core.dtypes import bool_, float16, float32, float64, int8, int32, int64, uint8
from tinynet.core.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from tinynet.core.random import Generator, get_rng_state, manual_seed, set_rng_state
from tinynet.core.tensor import Size, Tensor
from tinynet.cpu.library import get_num_threads, set_num_threads, set_winograd_enabled
from tinynet.ops.creation import (
    arange,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from tinynet.ops.importing import as_tensor, from_dlpack, from_numpy, tensor
from tinynet.ops.sampling import rand, rand_like, randint, randn, randn_like, randperm

__version__ = "0.1.0"

bool, long, half, float, double = bool_, int64, float16, float32, float64

__all__ = [
    "Generator", "Size", "Tensor", "arange", "as_tensor", "autograd", "bool", "cuda", "data",
    "detect_anomaly", "device", "dispatch", "double", "empty", "empty_like", "enable_grad", "eye",
    "float", "float16", "float32", "float64", "from_dlpack", "from_numpy", "full", "full_like",
    "functional", "get_num_threads", "get_rng_state", "half", "inference_mode", "int32", "int64",
    "int8", "is_grad_enabled", "layers", "linspace", "load", "long", "manual_seed", "no_grad",
    "ones", "ones_like", "optim", "profile", "rand", "rand_like", "randint", "randn", "randn_like",
    "randperm", "save", "set_default_device", "set_grad_enabled", "set_num_threads",
    "set_rng_state", "set_winograd_enabled", "summary", "tensor", "uint8", "zeros", "zeros_like",
]  # fmt: skip
__all__ += ops.names("tn")  # each by its own declaration

# What is imported when it is first used: packages, and functions with their homes.
_PACKAGES = (
    "compiling", "data", "debug", "distributed", "distributions", "func", "io", "layers", "linalg",
    "nn", "onnx", "optim", "special", "train", "utils", "vision",
)  # fmt: skip
_FUNCTIONS = {
    "compile": "compiling",
    "detect_anomaly": "debug.anomalies",
    "load": "io.checkpoints",
    "profile": "debug.profiling",
    "save": "io.checkpoints",
    "summary": "debug.summarizing",
}


def __getattr__(name: str) -> _Any:
    if name in (*_PACKAGES, "portable"):
        return _import_module(f"tinynet.{name}")
    if name in _FUNCTIONS:
        found = getattr(_import_module(f"tinynet.{_FUNCTIONS[name]}"), name)
    else:
        found = ops.find("tn", name)
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_FUNCTIONS, "linalg", "special"})


_pytorch.install()
