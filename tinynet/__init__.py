"""tinynet: a differentiable tensor micro-framework that you can read in an afternoon."""

from importlib import import_module as _import_module
from typing import Any as _Any

from tinynet import autograd, cuda, data, dispatch, functional, layers, optim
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
from tinynet.core.tensor import Tensor
from tinynet.cpu.library import get_num_threads, set_num_threads
from tinynet.debug.anomalies import detect_anomaly
from tinynet.debug.profiling import profile
from tinynet.debug.summarizing import summary
from tinynet.io.checkpoints import load, save
from tinynet.ops.activations import erf, log_softmax, relu, sigmoid, softmax, tanh
from tinynet.ops.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_dlpack,
    from_numpy,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
    tensor,
    zeros,
    zeros_like,
)
from tinynet.ops.indexing import gather, index_select
from tinynet.ops.pointwise import (
    abs,
    add,
    allclose,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    clamp,
    clone,
    cos,
    detach,
    div,
    eq,
    equal,
    exp,
    expm1,
    floor_divide,
    ge,
    gt,
    isfinite,
    isnan,
    le,
    log,
    log1p,
    logical_and,
    logical_not,
    logical_or,
    lt,
    masked_fill,
    maximum,
    minimum,
    mul,
    ne,
    neg,
    pow,
    remainder,
    round,
    rsqrt,
    sign,
    sin,
    sqrt,
    square,
    sub,
    where,
)
from tinynet.ops.products import bmm, einsum, matmul, mm, outer
from tinynet.ops.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    argsort,
    cumsum,
    logsumexp,
    max,
    mean,
    min,
    norm,
    sort,
    std,
    sum,
    topk,
    var,
)
from tinynet.ops.sampling import bernoulli, multinomial
from tinynet.ops.shape import (
    cat,
    chunk,
    flatten,
    flip,
    meshgrid,
    permute,
    reshape,
    roll,
    split,
    squeeze,
    stack,
    transpose,
    tril,
    triu,
    unbind,
    unflatten,
    unsqueeze,
)

__version__ = "0.1.0"

bool, long, half, float, double = bool_, int64, float16, float32, float64
Size = tuple  # shapes are plain tuples

__all__ = [
    "Generator", "Size", "Tensor", "abs", "add", "all", "allclose", "amax", "amin", "any", "arange",
    "argmax", "argmin", "argsort", "as_tensor", "autograd", "bernoulli", "bitwise_and",
    "bitwise_not", "bitwise_or", "bitwise_xor", "bmm", "bool", "cat", "chunk", "clamp", "clone",
    "cos", "cuda", "cumsum", "data", "detach", "detect_anomaly", "device", "dispatch", "div",
    "double", "einsum", "empty", "empty_like", "enable_grad", "eq", "equal", "erf", "exp", "expm1",
    "eye", "flatten", "flip", "float", "float16", "float32", "float64", "floor_divide",
    "from_dlpack", "from_numpy", "full", "full_like", "functional", "gather", "ge",
    "get_num_threads", "get_rng_state", "gt", "half", "index_select", "inference_mode", "int32",
    "int64", "int8", "is_grad_enabled", "isfinite", "isnan", "layers", "le", "linspace", "load",
    "log", "log1p", "log_softmax", "logical_and", "logical_not", "logical_or", "logsumexp", "long",
    "lt", "manual_seed", "masked_fill", "matmul", "max", "maximum", "mean", "meshgrid", "min",
    "minimum", "mm", "mul", "multinomial", "ne", "neg", "no_grad", "norm", "ones", "ones_like",
    "optim", "outer", "permute", "pow", "profile", "rand", "rand_like", "randint", "randn",
    "randn_like", "randperm", "relu", "remainder", "reshape", "roll", "round", "rsqrt", "save",
    "set_default_device", "set_grad_enabled", "set_num_threads", "set_rng_state", "sigmoid", "sign",
    "sin", "softmax", "sort", "split", "sqrt", "square", "squeeze", "stack", "std", "sub", "sum",
    "summary", "tanh", "tensor", "topk", "transpose", "tril", "triu", "uint8", "unbind",
    "unflatten", "unsqueeze", "var", "where", "zeros", "zeros_like",
]  # fmt: skip


def __getattr__(name: str) -> _Any:
    """Import the optional parts when they are first used."""
    if name in ("distributed", "onnx", "train"):
        return _import_module(f"tinynet.{name}")
    raise AttributeError(f"module 'tinynet' has no attribute {name!r}")
