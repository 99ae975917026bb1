"""Front functions for softmax and cross-entropy."""

import operator
from typing import Any

from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.dtypes import Array, int64
from tinynet.cpu.signatures import remembered
from tinynet.dispatch._backends import backend
from tinynet.dispatch.arrays import check_range


def softmax(x: Array, axis: int, log: bool = False) -> Array:
    """exp(x) over its sum along `axis`, or the logarithm of that, without overflow."""
    kernels = backend("softmax", x)
    check_floats("softmax", x)
    return kernels.softmax(x, checked_axis(axis, x.ndim), bool(log))


def softmax_backward(dy: Array, y: Array, axis: int, log: bool = False) -> Array:
    """The gradient of :func:`softmax`, from its output `y`."""
    kernels = backend("softmax_backward", dy, y)
    check_floats("softmax_backward", dy, y)
    check_shape("softmax_backward", "dy", dy, y.shape)
    return kernels.softmax_backward(dy, y, checked_axis(axis, y.ndim), bool(log))


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int = -100, mean: bool = True
) -> tuple[Array, Array]:
    """The loss of (rows, classes) `logits` against int64 `labels`, and its gradient.

    The loss is the sum, or the `mean`, of -log softmax(row)[label] over the rows whose label is
    not `ignore_index`.
    """
    kernels = _checked_scores(logits, labels)
    check_range("cross_entropy: label", labels, 0, logits.shape[1] - 1, ignore_index)
    return kernels.cross_entropy(logits, labels, operator.index(ignore_index), bool(mean))


@remembered
def _checked_scores(logits: Array, labels: Array) -> Any:
    kernels = backend("cross_entropy", logits, labels)
    check_floats("cross_entropy", logits)
    if logits.ndim != 2 or not logits.shape[1]:
        raise ValueError(f"cross_entropy: logits must be (rows, classes), but are {logits.shape}")
    check_shape("cross_entropy", "labels", labels, logits.shape[:1])
    if labels.dtype != int64:
        raise TypeError(f"cross_entropy: labels must be int64, but are {labels.dtype}")
    return kernels
