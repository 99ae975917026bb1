"""Arithmetic, activations and dropout."""

import numpy as np

from tinynet import portable
from tinynet._dtypes import Array
from tinynet.cpu import library
from tinynet.cpu.layouts import arranged, order_of

_KINDS = ["relu", "sigmoid", "tanh", "leaky_relu", "gelu", "silu", "erf"]  # as in pointwise.cpp
_NUMPY_IS_FASTER_BELOW = 16384  # elements


def _suits_kernel(a: Array, b: Array) -> bool:
    return a.size >= _NUMPY_IS_FASTER_BELOW and (a.shape == b.shape or b.ndim == 0)


def add(a: Array, b: Array, in_place: bool) -> Array:
    if not _suits_kernel(a, b):
        return portable.add(a, b, in_place)
    order = order_of(a.shape, a.strides)
    dense = arranged(a, order)
    if in_place and (dense is not a or np.may_share_memory(a, b)):
        return portable.add(a, b, in_place)
    total = a if in_place else library.kernels.empty(a.shape, a.dtype, order)
    library.kernels.add(dense, arranged(b, order) if b.ndim else b, total)
    return total


def multiply(a: Array, b: Array) -> Array:
    if not _suits_kernel(a, b):
        return a * b
    order = order_of(a.shape, a.strides)
    product = library.kernels.empty(a.shape, a.dtype, order)
    library.kernels.multiply(arranged(a, order), arranged(b, order) if b.ndim else b, product)
    return product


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
