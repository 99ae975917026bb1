"""The heavy CUDA kernels against the portable ones, on random calls of any layout."""

import random

import numpy as np
import pytest
from kernel_calls import CALLS, Maker
from test_kernel_properties import EXAMPLES, arrays_in, assert_alike, describe, owner, replica

import tinynet as tn
from tinynet import dispatch
from tinynet.cpu import library

FAMILIES = ("attention", "batch_norm", "conv2d", "cross", "layer_norm", "max_pool", "recurrence")
NAMES = [name for name in CALLS if name.startswith((*FAMILIES, "softmax", "sum_pool"))]


def uploaded(value, buffers):
    """`value` on the GPU, with the same strides, offsets and overlaps."""
    xp = tn.cuda.cupy()
    if isinstance(value, list):
        return [uploaded(item, buffers) for item in value]
    if not isinstance(value, np.ndarray):
        return value
    if not value.size:
        return xp.asarray(value)
    base = owner(value)
    start, skipped = divmod(value.ctypes.data - base.ctypes.data, value.itemsize)
    if id(base) not in buffers:  # a GPU has no arrays that are misaligned for their type
        buffers[id(base)] = xp.asarray(base.ravel("K").view(np.uint8)[skipped:].view(value.dtype))
    return xp.lib.stride_tricks.as_strided(buffers[id(base)][start:], value.shape, value.strides)


def downloaded(value):
    if isinstance(value, list | tuple):
        return [downloaded(item) for item in value]
    return value.get() if hasattr(value, "get") else value


@pytest.mark.parametrize("name", NAMES)
def test_cuda_kernels_match_the_portable_ones(gpu, full_size, name):
    library.use("portable")
    for seed in range(EXAMPLES if full_size else EXAMPLES // 4):
        arguments = CALLS[name](Maker(random.Random(seed), 150_000 if full_size else 3000))
        known, buffers = {}, {}
        there = {key: uploaded(value, known) for key, value in arguments.items()}
        here = {key: replica(value, buffers) for key, value in arguments.items()}
        found, wanted = (
            arrays_in(downloaded([getattr(dispatch, name)(**given), *given.values()]))
            for given in (there, here)
        )
        try:
            assert_alike(found, wanted, arguments)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}:\n{describe(arguments)}\n{error}") from None
