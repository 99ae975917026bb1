"""Neighbouring layers that can run as one op, since no hook or subclass could tell."""

from typing import Any

from tinynet._tensor import Tensor
from tinynet.layers.activations import ReLU
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.module import Module
from tinynet.layers.shapes import MaxPool2d
from tinynet.ops.pooled_batch_norm import pooled_batch_norm


def run_in_order(layers: list[Module], input: Any) -> Any:
    """Pass `input` through `layers`, fusing BatchNorm with a ReLU and a MaxPool2d after it."""
    waiting: list[Any] = [None, *reversed(layers)]  # a stack, with the next layer on top
    while (layer := waiting.pop()) is not None:
        if type(waiting[-1]) is ReLU and is_plain(layer, BatchNorm) and is_plain(waiting[-1], ReLU):
            waiting.pop()
            if type(waiting[-1]) is MaxPool2d and _can_pool(layer, waiting[-1]):
                input = _pooled(layer, waiting.pop(), input)
            else:
                input = layer.normalize(input, activation="relu")
        else:
            input = layer(input)
    return input


def is_plain(layer: Module, kind: type[Module]) -> bool:
    """Whether calling `layer` would run `kind`'s own forward and nothing else."""
    return (
        getattr(type(layer), "forward", None) is kind.forward
        and type(layer).__call__ is Module.__call__
        and not (layer._hooks or layer._pre_hooks or "forward" in vars(layer))
    )


def _can_pool(norm: BatchNorm, pool: MaxPool2d) -> bool:
    is_ordinary = getattr(norm.normalize, "__func__", None) is BatchNorm.normalize
    is_training = is_ordinary and norm.training and norm.track_running_stats and norm.axis == 1
    return is_training and is_plain(pool, MaxPool2d) and not pool.return_indices


def _pooled(norm: BatchNorm, pool: MaxPool2d, input: Tensor) -> Tensor:
    norm._check(input)
    return pooled_batch_norm(
        input,
        norm.running_mean,
        norm.running_var,
        norm.weight,
        norm.bias,
        (pool.kernel_size, pool.stride, pool.padding, pool.dilation, pool.ceil_mode),
        norm.momentum,
        norm.eps,
        unbiased=norm.unbiased,
        window=norm.window,
        num_batches_tracked=norm.num_batches_tracked,
    )
