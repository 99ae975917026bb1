"""Kernels tuned for the CPU: these functions lay the arrays out, and kernels/*.cpp do the loops."""

from tinynet.cpu import library
from tinynet.cpu.arrays import copy, first_outside, index_add, sum, zeros
from tinynet.cpu.batch_norm import (
    batch_norm_backward,
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_train,
    batch_norm_update,
)
from tinynet.cpu.broadcasting import arithmetic, where
from tinynet.cpu.linear import conv2d, conv2d_input_grad, conv2d_weight_grad, matmul
from tinynet.cpu.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.cpu.pointwise import activation, activation_backward, dropout
from tinynet.cpu.pooling import max_pool2d, max_pool2d_backward, sum_pool2d, sum_pool2d_backward
from tinynet.cpu.rows import (
    cross_entropy,
    layer_norm,
    layer_norm_backward,
    softmax,
    softmax_backward,
)
