"""NVIDIA GPUs, through CuPy, which is imported when one is first asked for.

The kernels that are imported here have a CUDA version. `tinynet.dispatch` has their contracts.
"""

from typing import Any

from tinynet.core import gpus
from tinynet.core.gpus import cupy, device_count, using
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
from tinynet.cuda.formulas import Formula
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

__all__ = ["device_count", "is_available", "set_index_checks", "synchronize"]


def is_available() -> bool:
    """Whether tensors can be put on ``"cuda"``. If not, trying to says why.

    >>> x = tn.ones(2, device="cuda" if tn.cuda.is_available() else "cpu")
    """
    return device_count() > 0


def synchronize(device: Any = None) -> None:
    """Wait until a GPU has done all its work: the current one, or a device, name or index.

    >>> if tn.cuda.is_available():
    ...     tn.cuda.synchronize()
    """
    kind, _, index = f"cuda:{device}".rpartition("cuda")[2].partition(":")
    if device is not None and (kind or not (index or "0").isdigit()):
        raise ValueError(f"synchronize: expected a CUDA device or its index, but got {device!r}")
    with using(int(index) if index.isdigit() else None) as xp:
        xp.cuda.runtime.deviceSynchronize()


def set_index_checks(enabled: bool) -> None:
    """Whether to check the range of indices, labels and probabilities that are on a GPU.

    Each check waits for the GPU. Without them no memory is at risk, but nothing is raised: a bad
    index finds some other element, and a bad label gives a meaningless loss.

    >>> tn.cuda.set_index_checks(True)  # the default
    """
    gpus.checks_indices = bool(enabled)
