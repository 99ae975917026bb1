"""Softmax and cross-entropy, whose kernels work along dense rows."""

from tinynet.core.dtypes import Array, float64
from tinynet.core.layout import ending_in
from tinynet.cuda.launch import MOST_PARTS, Kernel, blocks_for, dense, empty, restored, team_for

_softmax = Kernel("softmaxes.cu", "softmax")
_softmax_backward = Kernel("softmaxes.cu", "softmax_backward")
_cross_entropy = Kernel("softmaxes.cu", "cross_entropy")
_finish = Kernel("softmaxes.cu", "cross_entropy_finish")


def softmax(x: Array, axis: int, log: bool) -> Array:
    return _along_rows(_softmax, axis, log, x)


def softmax_backward(dy: Array, y: Array, axis: int, log: bool) -> Array:
    return _along_rows(_softmax_backward, axis, log, dy, y)


def _along_rows(kernel: Kernel, axis: int, log: bool, *arrays: Array) -> Array:
    ndim, width = arrays[0].ndim, arrays[0].shape[axis]
    order = None if axis == ndim - 1 else ending_in(axis, ndim)
    inputs = [dense(array, order) for array in arrays]
    out = empty(inputs[0].shape, inputs[0].dtype)
    rows, team = out.size // width, team_for(width // 4)
    kernel((out.dtype,), blocks_for(rows * team), *inputs, rows, width, team, log, out)
    return restored(out, order)


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    (rows, classes), dtype = logits.shape, logits.dtype
    team = team_for(classes // 4)
    parts = blocks_for(rows * team, MOST_PARTS)
    loss, gradient = empty((), dtype), empty(logits.shape, dtype)
    totals, inputs = empty((parts, 2), float64), (dense(logits), dense(labels))
    _cross_entropy((dtype,), parts, *inputs, rows, classes, ignore_index, team, gradient, totals)
    blocks = blocks_for(logits.size, MOST_PARTS) if mean else 1
    _finish((dtype,), blocks, totals, parts, mean, logits.size, gradient, loss)
    return loss, gradient
