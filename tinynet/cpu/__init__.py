"""Kernels tuned for the CPU: these functions lay the arrays out, and kernels/*.cpp do the loops."""

from tinynet.cpu import library
from tinynet.cpu.attention import attention, attention_backward
from tinynet.cpu.batch_norm import (
    batch_norm_backward,
    batch_norm_forward,
    batch_norm_input_grad,
    batch_norm_stats,
    batch_norm_sums,
    batch_norm_train,
    batch_norm_update,
)
from tinynet.cpu.convolution import conv2d, conv2d_input_grad, conv2d_weight_grad
from tinynet.cpu.copying import copy
from tinynet.cpu.indexing import first_outside, gather, scatter
from tinynet.cpu.normalization import layer_norm, layer_norm_backward
from tinynet.cpu.optimizers import adam_step, rmsprop_step, sgd_step
from tinynet.cpu.pointwise import Code, compile, dropout, map
from tinynet.cpu.pooling import max_pool2d, max_pool2d_backward, sum_pool2d, sum_pool2d_backward
from tinynet.cpu.products import matmul
from tinynet.cpu.recurrent import recurrence, recurrence_backward
from tinynet.cpu.reductions import reduce
from tinynet.cpu.resampling import resample, warp, warp_backward
from tinynet.cpu.sampling import random
from tinynet.cpu.scans import scan
from tinynet.cpu.softmaxes import cross_entropy, softmax, softmax_backward
from tinynet.cpu.sorting import search, sort
