"""One front function for each kernel: it states the contract, checks it, and picks a backend.

These work on NumPy or CuPy arrays of any strides, and know nothing of gradients. The backends
(``portable``, ``cpu`` and ``cuda``) trust their arguments, so every check is made here.
"""

from tinynet.core.windows import Window
from tinynet.dispatch.arrays import arithmetic, check_range, copy, index_add, sum, where, zeros
from tinynet.dispatch.batch_norm import (
    batch_norm_backward,
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_train,
    batch_norm_update,
)
from tinynet.dispatch.layer_norms import layer_norm, layer_norm_backward
from tinynet.dispatch.linear import conv2d, conv2d_input_grad, conv2d_weight_grad, matmul
from tinynet.dispatch.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.dispatch.pointwise import activation, activation_backward, dropout
from tinynet.dispatch.pooling import (
    max_pool2d,
    max_pool2d_backward,
    sum_pool2d,
    sum_pool2d_backward,
)
from tinynet.dispatch.softmaxes import cross_entropy, softmax, softmax_backward

__all__ = [
    "Window", "activation", "activation_backward", "adam_step", "arithmetic",
    "batch_norm_backward", "batch_norm_forward", "batch_norm_input_grad", "batch_norm_stats",
    "batch_norm_sums", "batch_norm_train", "batch_norm_update", "check_range", "conv2d",
    "conv2d_input_grad", "conv2d_weight_grad", "copy", "cross_entropy", "dropout", "index_add",
    "layer_norm", "layer_norm_backward", "matmul", "max_pool2d", "max_pool2d_backward",
    "rmsprop_step", "sgd_step", "softmax", "softmax_backward", "sum", "sum_pool2d",
    "sum_pool2d_backward", "where", "zeros",
]  # fmt: skip
