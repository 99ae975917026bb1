"""The kernels that have a CUDA version. `tinynet.dispatch` has their contracts."""

# ruff: noqa: F401
from tinynet.cuda.batch_norm import (
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_update,
)
from tinynet.cuda.labels import cross_entropy, first_outside
from tinynet.cuda.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.cuda.pointwise import activation, activation_backward, arithmetic, dropout
from tinynet.cuda.windows import (
    conv2d,
    conv2d_input_grad,
    conv2d_weight_grad,
    matmul,
    max_pool2d,
    max_pool2d_backward,
    sum_pool2d,
    sum_pool2d_backward,
)
