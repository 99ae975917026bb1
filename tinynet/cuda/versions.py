"""The kernels that have a CUDA version, under the names that `tinynet.dispatch` has for them."""

from tinynet.cuda.attention import attention, attention_backward
from tinynet.cuda.batch_norm import (
    batch_norm_backward,
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_train,
    batch_norm_update,
)
from tinynet.cuda.convolution import conv2d, conv2d_input_grad, conv2d_weight_grad
from tinynet.cuda.indexing import first_outside, gather, scatter
from tinynet.cuda.launch import empty
from tinynet.cuda.normalization import layer_norm, layer_norm_backward
from tinynet.cuda.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.cuda.pointwise import copy, dropout, map
from tinynet.cuda.pooling import max_pool2d, max_pool2d_backward, sum_pool2d, sum_pool2d_backward
from tinynet.cuda.products import matmul
from tinynet.cuda.recurrent import recurrence, recurrence_backward
from tinynet.cuda.reductions import reduce
from tinynet.cuda.sampling import random
from tinynet.cuda.softmaxes import cross_entropy, softmax, softmax_backward
