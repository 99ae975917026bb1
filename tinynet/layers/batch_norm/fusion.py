"""Neighbouring layers that can run as one op, since no hook or subclass could tell."""

from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.layers.activations import ReLU
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.layers.linear import Linear
from tinynet.layers.module import Module
from tinynet.layers.pooling import MaxPool2d
from tinynet.ops.batch_norm import Running
from tinynet.ops.batch_norm_fusions import linear_batch_norm, pooled_batch_norm


def run_in_order(layers: list[Module], x: Any) -> Any:
    """Pass x through `layers`. A BatchNorm and a ReLU fuse, and may take in a neighbour too."""
    padded: list[Any] = [*layers, None, None]
    position = 0
    while position < len(layers):
        a, b, c = padded[position : position + 3]
        may_take_linear = type(a) is Linear and type(c) is ReLU and b.training
        if may_take_linear and _is_pair(b, c) and _takes_linear(a, b, x):
            x = linear_batch_norm(x, a.weight, a.bias, b.weight, b.bias, b.eps, _running(b))
            position += 3
        elif not _is_pair(a, b):
            x = a(x)
            position += 1
        elif type(c) is MaxPool2d and _takes_pool(a, c):
            a._check(x)
            pool = c.kernel_size, c.stride, c.padding, c.dilation, c.ceil_mode
            try:
                x = pooled_batch_norm(x, a.weight, a.bias, pool, a.eps, _running(a))
            except ValueError:
                c(x)  # if the fault is the pooling's, let that layer say so
                raise
            position += 3
        else:
            x = a.normalize(x, activation="relu")
            position += 2
    return x


def is_plain(layer: Module, kind: type[Module]) -> bool:
    """Whether calling `layer` would run `kind`'s own forward and nothing else."""
    return (
        type(layer).forward is kind.forward
        and type(layer).__call__ is Module.__call__
        and not (layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks)
        and "forward" not in vars(layer)
    )


def _is_pair(norm: Any, relu: Any) -> bool:
    return type(relu) is ReLU and is_plain(norm, BatchNorm) and is_plain(relu, ReLU)


def _trains_as_usual(norm: BatchNorm) -> bool:
    is_ordinary = getattr(norm.normalize, "__func__", None) is BatchNorm.normalize
    return is_ordinary and norm.training and norm.track_running_stats and norm.axis == 1


def _takes_pool(norm: BatchNorm, pool: MaxPool2d) -> bool:
    return _trains_as_usual(norm) and is_plain(pool, MaxPool2d) and not pool.return_indices


def _takes_linear(linear: Linear, norm: Any, input: Any) -> bool:
    """Whatever the two layers would refuse is left for them to report."""
    if not (_trains_as_usual(norm) and is_plain(linear, Linear) and isinstance(input, Tensor)):
        return False
    x, matrix, mean = input.array, linear.weight.array, norm.running_mean
    return (
        linear.weight._node is not None  # a frozen layer would not have saved its input
        and x.ndim == 2
        and len(x) > 1
        and (not norm._ranks or 2 in norm._ranks)
        and matrix.shape == (*norm._shape, x.shape[1])
        and mean is not None
        and x.dtype == matrix.dtype == mean.array.dtype
    )


def _running(norm: BatchNorm) -> Running:
    buffers = norm.running_mean, norm.running_var, norm.num_batches_tracked
    return Running(*buffers, norm.momentum, norm.unbiased, norm.window)
