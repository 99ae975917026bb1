"""Softmax, cross-entropy and LayerNorm, whose kernels work along dense rows."""

import numpy as np

from tinynet.core.dtypes import Array, Shape
from tinynet.cpu import arrays, library
from tinynet.cpu.layouts import arranged


def _ending_in(axis: int, ndim: int) -> Shape:
    return (*range(axis), *range(axis + 1, ndim), axis)


def softmax(x: Array, axis: int, log: bool) -> Array:
    order = _ending_in(axis, x.ndim)
    y = library.kernels.empty(x.shape, x.dtype, order)
    library.kernels.softmax(arranged(x, order), x.shape[axis], log, y)
    return y


def softmax_backward(dy: Array, y: Array, axis: int, log: bool) -> Array:
    order = _ending_in(axis, y.ndim)
    dx = library.kernels.empty(y.shape, y.dtype, order)
    library.kernels.softmax_backward(
        arranged(dy, order), arranged(y, order), y.shape[axis], log, dx
    )
    return dx


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    gradient = library.kernels.empty(logits.shape, logits.dtype)
    loss = library.kernels.cross_entropy(
        arranged(logits), arranged(labels), ignore_index, mean, gradient
    )
    return np.array(loss, logits.dtype), gradient


def layer_norm(x: Array, weight: Array, bias: Array, eps: float) -> Array:
    y = library.kernels.empty(x.shape, x.dtype)
    library.kernels.layer_norm(arranged(x), arranged(weight), arranged(bias), eps, y)
    return y


def layer_norm_backward(
    dy: Array, x: Array, weight: Array, eps: float
) -> tuple[Array, Array, Array]:
    dx, partials = (
        library.kernels.empty(x.shape, x.dtype),
        library.kernels.empty((-(-len(x) // 64), 2, x.shape[1]), x.dtype),
    )
    library.kernels.layer_norm_backward(
        arranged(dy), arranged(x), arranged(weight), eps, dx, partials
    )
    dweight, dbias = arrays.sum(partials, (0,))
    return dx, dweight, dbias
