"""Arithmetic, activations and dropout."""

from tinynet import portable
from tinynet.core import gpus
from tinynet.core.dtypes import Array
from tinynet.cuda.launch import Kernel, blocks_for, dense, memory_order, restored

_KINDS = ("relu", "leaky_relu", "sigmoid", "silu", "tanh", "erf", "gelu")  # as in pointwise.cu

_activation = Kernel("pointwise.cu", "activation")
_dropout = Kernel("pointwise.cu", "dropout")


def arithmetic(kind: str, a: Array, b: Array, in_place: bool) -> Array:
    """CuPy's results are row-major, which would cost a channels-last net two copies a shortcut."""
    alike = not in_place and getattr(a, "shape", None) == getattr(b, "shape", None)
    if not alike or (order := memory_order(a)) is None:
        return portable.arithmetic(kind, a, b, in_place)
    return restored(portable.arithmetic(kind, a.transpose(order), b.transpose(order), False), order)


def activation(kind: str, x: Array, slope: float, in_place: bool) -> Array:
    y = _applied(kind, x, None, slope, in_place)
    if in_place and y.data.ptr != x.data.ptr:
        x[...] = y
    return x if in_place else y


def activation_backward(kind: str, dy: Array, saved: Array, slope: float) -> Array:
    return _applied(kind, saved, dy, slope, False)


def _applied(kind: str, x: Array, dy: Array, slope: float, overwrite: bool) -> Array:
    order = memory_order(x)
    x, dy = dense(x, order), dense(dy, order)
    out = x if overwrite else gpus.cupy().empty(x.shape, x.dtype)
    _activation((x.dtype,), blocks_for(x.size), _KINDS.index(kind), x, dy, slope, x.size, out)
    return restored(out, order)


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    y, (high, low) = gpus.cupy().empty(x.shape, x.dtype), divmod(key, 2**32)
    _dropout((x.dtype,), blocks_for(x.size), dense(x), threshold, scale, low, high, x.size, y)
    return y
