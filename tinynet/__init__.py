"""tinynet: a differentiable tensor micro-framework that you can read in an afternoon."""

from tinynet import autograd, cuda, data, dispatch, functional, layers, optim
from tinynet._creation import (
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
from tinynet._devices import device, set_default_device
from tinynet._dtypes import bool_, float16, float32, float64, int8, int32, int64, uint8
from tinynet._modes import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from tinynet._random import Generator, get_rng_state, manual_seed, set_rng_state
from tinynet._tensor import Tensor
from tinynet.cpu.library import get_num_threads, set_num_threads
from tinynet.ops.activations import erf, log_softmax, relu, sigmoid, softmax, tanh
from tinynet.ops.elementwise import (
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
    lt,
    masked_fill,
    maximum,
    minimum,
    mul,
    ne,
    neg,
    pow,
    remainder,
    rsqrt,
    sign,
    sin,
    sqrt,
    sub,
    where,
)
from tinynet.ops.indexing import gather, index_select
from tinynet.ops.products import einsum, matmul
from tinynet.ops.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    cumsum,
    logsumexp,
    max,
    mean,
    min,
    norm,
    std,
    sum,
    topk,
    var,
)
from tinynet.ops.shape import (
    cat,
    chunk,
    flatten,
    flip,
    permute,
    reshape,
    split,
    squeeze,
    stack,
    transpose,
    tril,
    triu,
    unsqueeze,
)

__version__ = "0.1.0"

bool, long, half, float, double = bool_, int64, float16, float32, float64

__all__ = [
    "Generator", "Tensor", "abs", "add", "all", "allclose", "amax", "amin", "any", "arange",
    "argmax", "argmin", "as_tensor", "autograd", "bitwise_and", "bitwise_not", "bitwise_or",
    "bitwise_xor", "bool", "cat", "chunk", "clamp", "clone", "cos", "cuda", "cumsum", "data",
    "detach", "device", "dispatch", "div", "double", "einsum", "empty", "empty_like", "enable_grad",
    "eq", "equal", "erf", "exp", "expm1", "eye", "flatten", "flip", "float", "float16", "float32",
    "float64", "floor_divide", "from_dlpack", "from_numpy", "full", "full_like", "functional",
    "gather", "ge", "get_num_threads", "get_rng_state", "gt", "half", "index_select", "int32",
    "int64", "int8", "is_grad_enabled", "isfinite", "isnan", "layers", "le", "linspace", "log",
    "log1p", "log_softmax", "logsumexp", "long", "lt", "manual_seed", "masked_fill", "matmul",
    "max", "maximum", "mean", "min", "minimum", "mul", "ne", "neg", "no_grad", "norm", "ones",
    "ones_like", "optim", "permute", "pow", "rand", "rand_like", "randint", "randn", "randn_like",
    "randperm", "relu", "remainder", "reshape", "rsqrt", "set_default_device", "set_grad_enabled",
    "set_num_threads", "set_rng_state", "sigmoid", "sign", "sin", "softmax", "split", "sqrt",
    "squeeze", "stack", "std", "sub", "sum", "tanh", "tensor", "topk", "transpose", "tril", "triu",
    "uint8", "unsqueeze", "var", "where", "zeros", "zeros_like",
]  # fmt: skip
