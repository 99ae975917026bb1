"""The primitives and kernels that every op computes with, a file for each family.

A front function states a kernel's contract, checks it, and picks a backend. Below it stands the
portable version: the same maths in plain array code, for NumPy and CuPy. The tuned versions, in
``cpu`` and ``cuda``, trust their arguments. All work on arrays of any strides, and know nothing of
gradients.
"""

from tinynet.core.windows import Window
from tinynet.dispatch.attention import attention, attention_backward
from tinynet.dispatch.batch_norm import (
    batch_norm_backward,
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_train,
    batch_norm_update,
)
from tinynet.dispatch.convolution import conv2d, conv2d_input_grad, conv2d_weight_grad
from tinynet.dispatch.copying import arange, copy, empty, full, transfer
from tinynet.dispatch.indexing import check_range, gather, nonzero, scatter
from tinynet.dispatch.linalg import lapack
from tinynet.dispatch.normalization import layer_norm, layer_norm_backward
from tinynet.dispatch.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.dispatch.pointwise import dropout, map
from tinynet.dispatch.pooling import (
    max_pool2d,
    max_pool2d_backward,
    sum_pool2d,
    sum_pool2d_backward,
)
from tinynet.dispatch.products import matmul
from tinynet.dispatch.recurrent import recurrence, recurrence_backward
from tinynet.dispatch.reductions import reduce
from tinynet.dispatch.resampling import resample, warp, warp_backward
from tinynet.dispatch.sampling import choose, random
from tinynet.dispatch.scans import scan
from tinynet.dispatch.shorthands import (
    activation,
    activation_backward,
    arithmetic,
    index_add,
    sum,
    where,
    zeros,
)
from tinynet.dispatch.softmaxes import cross_entropy, softmax, softmax_backward
from tinynet.dispatch.sorting import search, sort

__all__ = [
    "Window", "activation", "activation_backward", "adam_step", "arange", "arithmetic", "attention",
    "attention_backward", "batch_norm_backward", "batch_norm_forward", "batch_norm_input_grad",
    "batch_norm_stats", "batch_norm_sums", "batch_norm_train", "batch_norm_update", "check_range",
    "choose", "conv2d", "conv2d_input_grad", "conv2d_weight_grad", "copy", "cross_entropy",
    "dropout", "empty", "full", "gather", "index_add", "lapack", "layer_norm",
    "layer_norm_backward", "map", "matmul", "max_pool2d", "max_pool2d_backward", "nonzero",
    "random", "recurrence", "recurrence_backward", "reduce", "resample", "rmsprop_step", "scan",
    "scatter", "search", "sgd_step", "softmax", "softmax_backward", "sort", "sum", "sum_pool2d",
    "sum_pool2d_backward", "transfer", "warp", "warp_backward", "where", "zeros",
]  # fmt: skip
