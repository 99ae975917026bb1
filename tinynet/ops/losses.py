"""Losses. `reduction` is "mean", "sum", or "none" for one loss for each element."""

import math
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd.engine import differentiate
from tinynet.autograd.recording import op, record
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.dtypes import int64
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.arrays import promoted_arithmetic
from tinynet.ops.activations import log_softmax, softplus
from tinynet.ops.indexing import checked_indices, gather, take
from tinynet.ops.pointwise import where


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


@op
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """``-log softmax(input)[target]``, for logits (C,), (N, C) or (N, C, ...).

    `target` holds class labels, or probabilities in the shape of `input`. `weight` has one value
    for each class, and `label_smoothing` moves that share of each target to all classes evenly.
    """
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, but got {label_smoothing}")
    if target.array.dtype.kind == "f" and target.shape == input.array.shape:
        return _soft_cross_entropy(input, target, weight, reduction, label_smoothing)
    logits, labels = _rows(input, target, weight)
    if weight is None and not label_smoothing and reduction in ("mean", "sum"):
        return _fused_cross_entropy(logits, labels, ignore_index, reduction)
    log_p = _log_p(logits, labels, ignore_index)
    return _nll(log_p, labels, weight, ignore_index, reduction, target.shape, label_smoothing)


@op
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """``-input[target]``, for log-probabilities. The arguments are :func:`cross_entropy`'s."""
    return _nll(*_rows(input, target, weight), weight, ignore_index, reduction, target.shape)


def _rows(input: Tensor, target: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
    """Scores as (rows, classes), and one int64 label for each row."""
    shape = input.array.shape
    axis = min(len(shape) - 1, 1)
    if not shape or target.array.shape != shape[:axis] + shape[axis + 1 :]:
        raise ValueError(
            "for scores (N, C, ...) the labels must be (N, ...), "
            f"but their shapes are {shape} and {target.shape}"
        )
    if target.array.dtype.kind not in "iu":
        raise TypeError(f"labels must be integers, but got {target.dtype}. Use .long().")
    if weight is not None:
        check_shape("loss", "weight", weight.array, (shape[axis],))
    if len(shape) != 2:
        order = [i for i in range(len(shape)) if i != axis] + [axis]
        input, target = input.permute(order).reshape(target.numel(), shape[axis]), target.flatten()
    return input, target if target.array.dtype == int64 else target.long()


def _fused_cross_entropy(
    logits: Tensor, labels: Tensor, ignore_index: int, reduction: str
) -> Tensor:
    is_mean = reduction == "mean"
    loss, slope = dispatch.cross_entropy(logits.array, labels.array, ignore_index, is_mean)

    def gradient(grad: Tensor) -> Any:
        if not mode.grad_enabled:
            return wrap(promoted_arithmetic("mul", slope, grad.array))

        def formula(x: Tensor) -> Tensor:
            log_p = _log_p(x, labels, ignore_index)
            return _nll(log_p, labels, None, ignore_index, reduction, labels.shape)

        return differentiate(formula, [logits], grad, [True])[0]

    return record("cross_entropy", loss, (logits,), gradient)


def _log_p(logits: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """An ignored row is blanked first, so that even NaN there gets a gradient of 0."""
    return log_softmax(logits.masked_fill((labels == ignore_index).unsqueeze(1), 0), 1)


def _nll(
    log_p: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    shape: tuple[int, ...],
    smoothing: float = 0.0,
) -> Tensor:
    check_floats("loss", log_p.array, None if weight is None else weight.array)
    classes, xp = log_p.shape[1], log_p.xp
    ids = checked_indices("label", labels, classes, ignore_index)
    ignored = wrap(ids == ignore_index)
    ids = xp.where(ignored.array, 0, ids)
    weights = (~ignored).to(log_p.dtype) if weight is None else take(weight, ids, 0) * ~ignored
    losses = -gather(log_p, 1, wrap(ids[:, None])).squeeze(1).masked_fill(ignored, 0) * weights
    if smoothing:
        spread = -(log_p if weight is None else log_p * weight).mean(1).masked_fill(ignored, 0)
        losses = (1 - smoothing) * losses + smoothing * spread
    if reduction == "mean":
        return losses.sum() / weights.sum()
    return reduced(losses.reshape(shape), reduction)


def _soft_cross_entropy(
    logits: Tensor, target: Tensor, weight: Tensor | None, reduction: str, smoothing: float
) -> Tensor:
    if not logits.ndim:
        raise ValueError("the logits need an axis of classes, but have shape ()")
    axis = min(logits.ndim - 1, 1)
    classes = logits.shape[axis]
    if smoothing:
        target = target * (1 - smoothing) + smoothing / classes
    if weight is not None:
        check_shape("loss", "weight", weight.array, (classes,))
        target = target * weight.reshape(classes, *[1] * (logits.ndim - axis - 1))
    return reduced(-_weighted(target, log_softmax(logits, axis)).sum(axis), reduction)


def _weighted(weights: Tensor, values: Tensor) -> Tensor:
    """The product, where a weight of 0 cancels even an infinite value."""
    return weights * values.masked_fill((weights == 0) & (values.abs() == math.inf), 0)


def _difference(input: Tensor, target: Tensor) -> Tensor:
    shapes = input.array.shape, target.array.shape
    if np.broadcast_shapes(*shapes) not in shapes:
        raise ValueError(
            f"input {shapes[0]} and target {shapes[1]} would compare every row with every other. "
            "Give them one shape, with squeeze() or unsqueeze()."
        )
    return input - target


@op
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """``(input - target) ** 2``."""
    return reduced(_difference(input, target) ** 2, reduction)


@op
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """``|input - target|``."""
    return reduced(_difference(input, target).abs(), reduction)


@op
def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """For an error e, ``e * e / (2 * beta)`` while ``|e| < beta``, then ``|e| - beta / 2``."""
    if beta < 0:
        raise ValueError(f"beta must not be negative, but got {beta}")
    error = _difference(input, target)
    size = error.abs()
    losses = where(size < beta, error * error / (2 * beta), size - beta / 2) if beta else size
    return reduced(losses, reduction)


def _scaled(x: Tensor, what: str, weight: Tensor | None) -> Tensor:
    if weight is not None and np.broadcast_shapes(x.shape, weight.array.shape) != x.shape:
        raise ValueError(f"{what} must broadcast to shape {x.shape}, but has {weight.shape}")
    return x if weight is None else x * weight


@op
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """``-t * log(p) - (1 - t) * log(1 - p)``, with each logarithm at least -100."""
    check_floats("binary_cross_entropy", input.array)
    check_shape("binary_cross_entropy", "target", target.array, input.shape)
    dispatch.check_range("probability", input.array, 0, 1)
    p, t = input, target.to(input.dtype)
    dispatch.check_range("target", t.array, 0, 1)

    def logs(p: Tensor) -> tuple[Tensor, Tensor]:
        return p.log().clamp(min=-100), (-p).log1p().clamp(min=-100)

    yes, no = (log.array for log in logs(p.detach()))
    losses = record(
        "binary_cross_entropy",
        -t.array * yes - (1 - t.array) * no,
        (p, t),
        lambda grad: grad * (p - t) / (p * (1 - p)).clamp(min=1e-12),
        lambda grad: -grad * Tensor.sub(*logs(p)),
    )
    return reduced(_scaled(losses, "weight", weight), reduction)


@op
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """:func:`binary_cross_entropy` of ``sigmoid(input)``, without its rounding.

    `pos_weight` multiplies the term for positive targets.
    """
    check_floats("binary_cross_entropy_with_logits", input.array)
    check_shape("binary_cross_entropy_with_logits", "target", target.array, input.shape)
    t = target.to(input.dtype)
    losses = _weighted(_scaled(t, "pos_weight", pos_weight), softplus(-input, threshold=40))
    losses = losses + _weighted(1 - t, softplus(input, threshold=40))
    return reduced(_scaled(losses, "weight", weight), reduction)
