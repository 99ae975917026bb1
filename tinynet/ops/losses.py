"""The common losses. `reduction` is "mean", "sum", or "none" for one loss for each element."""

import math

import numpy as np

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.engine import rule_from
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.dtypes import Shape, int64, result_type
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.activations import log_one_plus_exp
from tinynet.ops.indexing import added_at, gathered
from tinynet.ops.places import checked_indices
from tinynet.ops.pointwise import floats, where
from tinynet.ops.shape import reshaped_to_read
from tinynet.ops.softmaxes import log_softmax


def _check_reduction(reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}")


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """`reduction`, unless one of the two older arguments is given, which then decide."""
    if size_average is None and reduce is None:
        return reduction
    if isinstance(size_average, str) and size_average != "mean":
        raise TypeError(f"size_average is True or False. Write reduction={size_average!r}.")
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def reduced(losses: Tensor, reduction: str) -> Tensor:
    _check_reduction(reduction)
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.mean()


def in_one_pass(loss: fused, reduction: str, first: Tensor, *others: Tensor | float) -> Tensor:
    """``reduced(loss(first, *others))``, without storing each element's loss."""
    _check_reduction(reduction)
    if reduction == "none":
        return loss(first, *others)
    rank = max([x.array.ndim for x in (first, *others) if isinstance(x, Tensor)])
    return loss.reduce(reduction, tuple(range(rank)), first, *others, keepdim=False)


@op(F=True, widen=True)
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """``-log softmax(input)[target]``, for logits (C,), (N, C) or (N, C, ...).

    `target` holds class labels, or probabilities in the shape of `input`. `weight` has one value
    for each class, and `label_smoothing` moves that share of each target to all classes evenly.

    Samples whose label is `ignore_index` add nothing. `reduction` is "mean", "sum" or "none". In
    every loss, the older ``size_average=False`` means "sum" and ``reduce=False`` means "none".

    >>> F.cross_entropy(tn.zeros(2, 10), tn.tensor([3, 7]))  # ln 10
    tensor(2.3026)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, but got {label_smoothing}")
    if target.array.dtype.kind == "f" and target.shape == input.array.shape:
        if ignore_index >= 0:
            raise ValueError(f"ignore_index={ignore_index} needs labels, but got probabilities")
        return _soft_cross_entropy(input, target, weight, reduction, label_smoothing)
    logits, labels = _rows(input, target, weight)
    if weight is None and not label_smoothing and reduction in ("mean", "sum"):
        return _fused_cross_entropy(logits, labels, ignore_index, reduction)
    log_p = _log_p(logits, labels, ignore_index)
    return _nll(log_p, labels, weight, ignore_index, reduction, target.array.shape, label_smoothing)


@op(F=True, widen=True)
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``-input[target]``, for log-probabilities. The arguments are :func:`cross_entropy`'s.

    >>> F.nll_loss(tn.tensor([[-0.5, -2.0]]), tn.tensor([1]))
    tensor(2.)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    log_p, labels = _rows(input, target, weight)
    if weight is None and reduction in ("mean", "sum"):
        return _plain_nll(log_p, labels, ignore_index, reduction == "mean")
    return _nll(log_p, labels, weight, ignore_index, reduction, target.array.shape)


_shares = fused(lambda grad, counted, n: where(counted != 0, -grad / where(n == 0, 1, n), 0))


def _plain_nll(log_p: Tensor, labels: Tensor, ignore_index: int, is_mean: bool) -> Tensor:
    """As one op. An ignored label reads some other class, whose share is 0."""
    check_floats("loss", log_p.array)
    shape = log_p.array.shape
    ids = checked_indices("label", labels, shape[1], ignore_index)
    counted = dispatch.map("ne", ids, ignore_index)
    count = wrap(dispatch.reduce("sum", (0,), counted)) if is_mean else 1.0
    picked = dispatch.gather(log_p.array, (0, ids), ids.shape)
    total = dispatch.reduce("sum", (0,), counted, picked, formula="where(a, -b, 0)")

    def gradient(grad: Tensor) -> Tensor:
        shares = _shares(grad, wrap(counted), count)
        return added_at(shares, (0, ids), shape, None)

    return record(
        "nll_loss", dispatch.map("div", total, *values_of([count])), (log_p,), gradient, saved=()
    )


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
        input = reshaped_to_read(input.permute(order), (target.numel(), shape[axis]))
        target = target.flatten()
    return input, target if target.array.dtype == int64 else target.long()


def _fused_cross_entropy(
    logits: Tensor, labels: Tensor, ignore_index: int, reduction: str
) -> Tensor:
    is_mean = reduction == "mean"
    loss, slope = dispatch.cross_entropy(logits.array, labels.array, ignore_index, is_mean)

    def kernel(grad: Tensor) -> Tensor:
        return wrap(dispatch.map("mul", slope, grad.array))

    def formula(x: Tensor) -> Tensor:
        log_p = _log_p(x, labels, ignore_index)
        return _nll(log_p, labels, None, ignore_index, reduction, labels.array.shape)

    rule, saved = rule_from(formula, logits), (logits, labels)
    return record("cross_entropy", loss, (logits,), kernel, higher_order=rule, saved=saved)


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
    ids = checked_indices("label", labels, log_p.array.shape[1], ignore_index)
    counted = wrap(dispatch.map("ne", ids, ignore_index, dtype=log_p.dtype))
    known = dispatch.map("where(a == b, 0, a)", ids, ignore_index)
    weights = counted if weight is None else counted * gathered(weight, (known,), known.shape)
    terms = gathered(log_p, (0, known), known.shape), weights, counted
    if smoothing:
        spread = (log_p if weight is None else log_p * weight).mean(1)
        losses = (1 - smoothing) * _surprise(*terms) + smoothing * _surprise(spread, 1.0, counted)
        total = reduced(losses, "none" if reduction == "none" else "sum")
    else:
        total = in_one_pass(_surprise, "sum" if reduction == "mean" else reduction, *terms)
    _check_reduction(reduction)
    if reduction == "mean":
        return total / weights.sum()
    return total.reshape(shape) if reduction == "none" else total


_surprise = fused(lambda log_p, weight, counted: -where(counted != 0, log_p, 0) * weight)


def _soft_cross_entropy(
    logits: Tensor, target: Tensor, weight: Tensor | None, reduction: str, smoothing: float
) -> Tensor:
    if not logits.ndim:
        raise ValueError("the logits need an axis of classes, but have shape ()")
    logits = logits.to(result_type(logits.array, target.array))
    axis = min(logits.ndim - 1, 1)
    classes = logits.array.shape[axis]
    if smoothing:
        target = target * (1 - smoothing) + smoothing / classes
    if weight is not None:
        check_shape("loss", "weight", weight.array, (classes,))
        target = target * weight.reshape(classes, *[1] * (logits.ndim - axis - 1))
    return reduced(-_weighted(target, log_softmax(logits, axis)).sum(axis), reduction)


@fused
def _weighted(weights: Tensor, values: Tensor) -> Tensor:
    """The product, where a weight of 0 cancels even an infinite value."""
    return weights * where((weights == 0).logical_and(values.abs() == math.inf), 0, values)


def _difference(input: Tensor, target: Tensor) -> Tensor:
    shapes = input.array.shape, target.array.shape
    if shapes[0] != shapes[1] and np.broadcast_shapes(*shapes) not in shapes:
        raise ValueError(
            f"input {shapes[0]} and target {shapes[1]} would compare every row with every other. "
            "Give them one shape, with squeeze() or unsqueeze()."
        )
    return floats(input) - target  # integers would wrap around


_squared_error = fused(lambda error: error * error)
_absolute_error = fused(lambda error: error.abs())


@fused
def _smooth_error(error: Tensor, beta: Tensor, steepness: Tensor) -> Tensor:
    """`steepness` is 1 / beta."""
    formula = "minimum(abs(a), b) * c * (abs(a) - minimum(abs(a), b) * 0.5)"
    losses = dispatch.map(formula, error.array, beta.array, steepness.array)
    return record("smooth_l1", losses, (error,), lambda g: g * _saturated(error * steepness))


def _saturated(x: Tensor, limit: Tensor | float = 1) -> Tensor:
    y = dispatch.map("clamp", *values_of((x, -limit, limit)))
    return record("clamp", y, (x,), lambda grad: where(x.abs() < limit, grad, 0))


@op(F=True, widen=True)
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``(input - target) ** 2``.

    `reduction` is "mean", "sum", or "none" for a loss for each element.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.mse_loss(x, tn.zeros(3), reduction="sum")
    tensor(5.)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    return in_one_pass(_squared_error, reduction, _difference(input, target))


@op(F=True, widen=True)
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``|input - target|``.

    `reduction` is "mean", "sum", or "none" for a loss for each element.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.l1_loss(x, tn.zeros(3))
    tensor(1.)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    return in_one_pass(_absolute_error, reduction, _difference(input, target))


@op(F=True, widen=True)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """For an error e, ``e * e / (2 * beta)`` while ``|e| < beta``, then ``|e| - beta / 2``.

    `reduction` is "mean", "sum", or "none" for a loss for each element.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.smooth_l1_loss(x, tn.zeros(3), reduction="none")
    tensor([0.5, 0. , 1.5])
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    if beta < 0:
        raise ValueError(f"beta must not be negative, but got {beta}")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return in_one_pass(_smooth_error, reduction, _difference(input, target), float(beta), 1 / beta)


@fused
def _huber(error: Tensor, delta: Tensor) -> Tensor:
    formula = "minimum(abs(a), b) * (abs(a) - minimum(abs(a), b) * 0.5)"
    losses = dispatch.map(formula, error.array, delta.array)
    return record("huber", losses, (error,), lambda g: g * _saturated(error, delta))


@op(F=True, widen=True)
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """For an error e, ``e * e / 2`` while ``|e| < delta``, then ``delta * (|e| - delta / 2)``.

    `reduction` is "mean", "sum", or "none" for a loss for each element.

    >>> F.huber_loss(tn.tensor([1.0, 5.0]), tn.zeros(2), reduction="none", delta=2)
    tensor([0.5, 8. ])
    """
    if not delta > 0:
        raise ValueError(f"delta must be positive, but got {delta}")
    return in_one_pass(_huber, reduction, _difference(input, target), float(delta))


def _factor(what: str, weight: Tensor | None, shape: Shape) -> Tensor | float:
    if weight is None:
        return 1.0
    if np.broadcast_shapes(shape, weight.array.shape) != shape:
        raise ValueError(f"{what} must broadcast to shape {shape}, but has {weight.shape}")
    return weight


LEAST_LOG = -100  # as in PyTorch, so that a certain but wrong answer has a finite loss
LEAST_DIVISOR = 1e-12  # and a finite gradient


def _logs(p: Tensor) -> tuple[Tensor, Tensor]:
    return p.log().clamp(min=LEAST_LOG), (-p).log1p().clamp(min=LEAST_LOG)


@fused
def _probability_loss(p: Tensor, t: Tensor, weight: Tensor) -> Tensor:
    yes, no = _logs(p)
    losses = record(
        "binary_cross_entropy",
        (-t * yes - (1 - t) * no).array,
        (p, t),
        lambda grad: grad * (p - t) / (p * (1 - p)).clamp(min=LEAST_DIVISOR),
        lambda grad: grad * (no - yes),
    )
    return losses * weight


# Of the logit a, weighted b if it is true and c if it is false. A weight of 0 beats an infinity.
_LOGIT_LOSS = "(b + c) * log1p(exp(-abs(a))) + where({side}, {side} * abs(a), 0)".format(
    side="where(a > 0, c, b)"
)


@fused
def _logit_loss(x: Tensor, t: Tensor, weight: Tensor, pos_weight: Tensor) -> Tensor:
    yes, no = t * pos_weight, 1 - t
    losses = record(
        "binary_cross_entropy_with_logits",
        dispatch.map(_LOGIT_LOSS, x.array, yes.array, no.array),
        (x, yes, no),
        lambda grad: grad * (no * x.sigmoid() - yes * (-x).sigmoid()),
        lambda grad: grad * log_one_plus_exp(-x),
        lambda grad: grad * log_one_plus_exp(x),
    )
    return losses * weight


@op(F=True, widen=True)
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``-t * log(p) - (1 - t) * log(1 - p)``, with each logarithm at least -100.

    `reduction` is "mean", "sum", or "none" for a loss for each element.

    >>> F.binary_cross_entropy(tn.tensor([0.5]), tn.ones(1))  # ln 2
    tensor(0.6931)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    check_floats("binary_cross_entropy", input.array)
    check_shape("binary_cross_entropy", "target", target.array, input.array.shape)
    dispatch.check_range("probability", input.array, 0, 1)
    p, t = input, target.to(input.dtype)
    dispatch.check_range("target", t.array, 0, 1)
    return in_one_pass(_probability_loss, reduction, p, t, _factor("weight", weight, p.shape))


@op(F=True, widen=True)
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """:func:`binary_cross_entropy` of ``sigmoid(input)``, without its rounding.

    `pos_weight` multiplies the term for positive targets.

    `reduction` is "mean", "sum", or "none" for a loss for each element.

    >>> F.binary_cross_entropy_with_logits(tn.tensor([-200.0]), tn.ones(1))
    tensor(200.)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    check_floats("binary_cross_entropy_with_logits", input.array)
    check_shape("binary_cross_entropy_with_logits", "target", target.array, input.array.shape)
    weights = (
        _factor("weight", weight, input.array.shape),
        _factor("pos_weight", pos_weight, input.array.shape),
    )
    return in_one_pass(_logit_loss, reduction, input, target.to(input.dtype), *weights)
