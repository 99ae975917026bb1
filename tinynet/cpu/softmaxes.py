"""Softmax and cross-entropy, whose kernels work along dense rows."""

from tinynet.core.dtypes import Array
from tinynet.core.layout import ending_in
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def softmax(x: Array, axis: int, log: bool) -> Array:
    order = ending_in(axis, x.ndim)
    y = library.kernels.empty(x.shape, x.dtype, order)
    library.kernels.softmax(arranged(x, order), x.shape[axis], log, y)
    return y


def softmax_backward(dy: Array, y: Array, axis: int, log: bool) -> Array:
    order = ending_in(axis, y.ndim)
    dx = library.kernels.empty(y.shape, y.dtype, order)
    library.kernels.softmax_backward(
        arranged(dy, order), arranged(y, order), y.shape[axis], log, dx
    )
    return dx


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    gradient = library.kernels.empty(logits.shape, logits.dtype)
    loss = library.kernels.empty((), logits.dtype)
    library.kernels.cross_entropy(
        arranged(logits), arranged(labels), ignore_index, mean, loss, gradient
    )
    return loss, gradient
