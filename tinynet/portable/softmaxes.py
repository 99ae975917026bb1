"""Softmax and cross-entropy."""

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float64


def softmax(x: Array, axis: int, log: bool) -> Array:
    xp = namespace(x)
    shifted = x - x.max(axis, keepdims=True) if x.size else x
    powers = xp.exp(shifted)
    total = powers.sum(axis, float64, keepdims=True)
    return (shifted - xp.log(total) if log else powers / total).astype(x.dtype, copy=False)


def softmax_backward(dy: Array, y: Array, axis: int, log: bool) -> Array:
    total = (dy if log else dy * y).sum(axis, float64, keepdims=True).astype(y.dtype)
    return dy - namespace(y).exp(y) * total if log else y * (dy - total)


def cross_entropy(
    logits: Array, labels: Array, ignore_index: int, mean: bool
) -> tuple[Array, Array]:
    xp = namespace(logits)
    log_p = softmax(logits, 1, log=True)
    counted = (labels != ignore_index)[:, None]
    chosen = counted & (labels[:, None] == xp.arange(logits.shape[1]))
    count = counted.sum(dtype=float64) if mean else 1
    loss = xp.where(chosen, -log_p, 0).sum(dtype=float64) / count
    gradient = xp.where(counted, (xp.exp(log_p) - chosen) / count, 0)
    return loss.astype(logits.dtype), gradient.astype(logits.dtype)
