"""Every kernel once, in plain array code that runs on NumPy and on CuPy.

These state the maths, are the oracle for the tuned kernels, and run wherever those cannot.
`tinynet.dispatch` has their contracts.
"""

from tinynet.portable.arrays import arithmetic, copy, first_outside, index_add, sum, where, zeros
from tinynet.portable.batch_norm import (
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_update,
)
from tinynet.portable.layer_norms import layer_norm, layer_norm_backward
from tinynet.portable.linear import conv2d, conv2d_input_grad, conv2d_weight_grad, matmul
from tinynet.portable.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.portable.pointwise import activation, activation_backward, dropout
from tinynet.portable.pooling import (
    max_pool2d,
    max_pool2d_backward,
    sum_pool2d,
    sum_pool2d_backward,
)
from tinynet.portable.softmaxes import cross_entropy, softmax, softmax_backward
