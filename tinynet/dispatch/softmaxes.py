"""Softmax and cross-entropy."""

import operator

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float64, int64
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import Backend, backend, kernel
from tinynet.dispatch.indexing import check_range


def softmax(x: Array, axis: int, log: bool = False) -> Array:
    """exp(x) over its sum along `axis`, or the logarithm of that, without overflow.

    >>> y = dispatch.softmax(np.zeros(2), 0)
    >>> y
    array([0.5, 0.5])
    """
    target = backend("softmax", x)
    check_floats("softmax", x)
    return _softmax[target](x, checked_axis(axis, x.ndim), bool(log))


def softmax_backward(dy: Array, y: Array, axis: int, log: bool = False) -> Array:
    """The gradient of :func:`softmax`, from its output `y`.

    That is ``y * (dy - sum(y * dy))``.

    >>> y = dispatch.softmax(np.zeros(2), 0)
    >>> dispatch.softmax_backward(np.array([1.0, 0.0]), y, 0)
    array([ 0.25, -0.25])
    """
    target = backend("softmax_backward", dy, y)
    check_floats("softmax_backward", dy, y)
    check_shape("softmax_backward", "dy", dy, y.shape)
    return _softmax_backward[target](dy, y, checked_axis(axis, y.ndim), bool(log))


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int = -100, mean: bool = True
) -> tuple[Array, Array]:
    """The loss of (rows, classes) `logits` against int64 `labels`, and its gradient.

    The loss is the sum, or the `mean`, of -log softmax(row)[label] over the rows whose label is
    not `ignore_index`.

    >>> loss, gradient = dispatch.cross_entropy(np.zeros((1, 2)), np.array([1]))
    >>> round(float(loss), 4), gradient
    (0.6931, array([[ 0.5, -0.5]]))
    """
    target = _checked_scores(logits, labels)
    check_range("cross_entropy: label", labels, 0, logits.shape[1] - 1, ignore_index)
    return _cross_entropy[target](logits, labels, operator.index(ignore_index), bool(mean))


@remembered
def _checked_scores(logits: Array, labels: Array) -> Backend:
    target = backend("cross_entropy", logits, labels)
    check_floats("cross_entropy", logits)
    if logits.ndim != 2 or not logits.shape[1]:
        raise ValueError(f"cross_entropy: logits must be (rows, classes), but are {logits.shape}")
    check_shape("cross_entropy", "labels", labels, logits.shape[:1])
    if labels.dtype != int64:
        raise TypeError(f"cross_entropy: labels must be int64, but are {labels.dtype}")
    return target


@kernel(cpu.softmax)
def _softmax(x: Array, axis: int, log: bool) -> Array:
    xp = namespace(x)
    shifted = x - x.max(axis, keepdims=True) if x.size else x
    powers = xp.exp(shifted)
    total = powers.sum(axis, float64, keepdims=True)
    return (shifted - xp.log(total) if log else powers / total).astype(x.dtype, copy=False)


@kernel(cpu.softmax_backward)
def _softmax_backward(dy: Array, y: Array, axis: int, log: bool) -> Array:
    total = (dy if log else dy * y).sum(axis, float64, keepdims=True).astype(y.dtype)
    return dy - namespace(y).exp(y) * total if log else y * (dy - total)


@kernel(cpu.cross_entropy)
def _cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    xp = namespace(logits)
    log_p = _softmax["portable"](logits, 1, True)
    counted = (labels != ignore_index)[:, None]
    chosen = counted & (labels[:, None] == xp.arange(logits.shape[1]))
    count = counted.sum(dtype=float64) if mean else 1
    loss = xp.where(chosen, -log_p, 0).sum(dtype=float64) / count
    gradient = xp.where(counted, (xp.exp(log_p) - chosen) / count, 0)
    return loss.astype(logits.dtype), gradient.astype(logits.dtype)
