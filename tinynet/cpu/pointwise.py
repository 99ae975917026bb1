"""Activations and dropout."""

from tinynet.core.dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.layouts import arranged, order_of

_KINDS = ["relu", "sigmoid", "tanh", "leaky_relu", "gelu", "silu", "erf"]  # as in pointwise.cpp


def activation(kind: str, x: Array, slope: float, in_place: bool) -> Array:
    order = order_of(x.shape, x.strides)
    dense = arranged(x, order)
    y = dense if in_place else library.kernels.empty(x.shape, x.dtype, order)
    library.kernels.activation(_KINDS.index(kind), dense, slope, y)
    if in_place and y is not x:
        x[...] = y
    return x if in_place else y


def activation_backward(kind: str, dy: Array, saved: Array, slope: float) -> Array:
    order = order_of(saved.shape, saved.strides)
    dx = library.kernels.empty(dy.shape, dy.dtype, order)
    library.kernels.activation_backward(
        _KINDS.index(kind), arranged(dy, order), arranged(saved, order), slope, dx
    )
    return dx


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    y = library.kernels.empty(x.shape, x.dtype)
    library.kernels.dropout(arranged(x), threshold, scale, key, y)
    return y
