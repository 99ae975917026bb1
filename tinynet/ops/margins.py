"""Losses that ask for a margin. `reduction` and its older spellings are as in losses.py."""

from collections.abc import Callable
from functools import partial

from tinynet import dispatch
from tinynet.autograd import fused, op
from tinynet.core.checks import broadcast_shape, check_floats, check_shape
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.activations import log_one_plus_exp
from tinynet.ops.indexing import gathered
from tinynet.ops.losses import (
    binary_cross_entropy_with_logits,
    chosen_reduction,
    in_one_pass,
    reduced,
)
from tinynet.ops.places import checked_indices
from tinynet.ops.pointwise import floats, where
from tinynet.ops.similarity import inner_products, pairwise_distance


def _hinge(x: Tensor) -> Tensor:
    return where(x < 0, 0, x)


def _check_ranks(**tensors: Tensor) -> None:
    if len({x.array.ndim for x in tensors.values()}) > 1:
        shapes = ", ".join(f"{name} is {x.shape}" for name, x in tensors.items())
        raise ValueError(f"the tensors must have as many axes as each other, but {shapes}")


_ranking = fused(lambda a, b, sign, margin: _hinge(margin - sign * (a - b)))


@op(F=True, widen=True)
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``max(0, margin - target * (input1 - input2))``.

    `target` is 1 where `input1` should be the larger, and -1 where `input2` should. `reduction` is
    "mean", "sum" or "none".

    >>> F.margin_ranking_loss(tn.tensor([1.0, 5.0]), tn.tensor([3.0, 3.0]), tn.ones(2))
    tensor(1.)
    """
    _check_ranks(input1=input1, input2=input2, target=target)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return in_one_pass(_ranking, reduction, input1, input2, target, margin)


@fused
def _near_or_far(distance: Tensor, sign: Tensor, margin: Tensor) -> Tensor:
    return where(sign == -1, 0, distance) + where(sign == 1, 0, _hinge(margin - distance))


@op(F=True, widen=True)
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A distance `input` itself where `target` is 1, and ``max(0, margin - input)`` where it is -1.

    `reduction` is "mean", "sum" or "none".

    >>> F.hinge_embedding_loss(tn.tensor([0.25, 0.25]), tn.tensor([1, -1]), reduction="none")
    tensor([0.25, 0.75])
    """
    check_floats("hinge_embedding_loss", input.array)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return in_one_pass(_near_or_far, reduction, input, target.to(input.dtype), margin)


@fused
def _alike_or_not(dot: Tensor, a: Tensor, b: Tensor, sign: Tensor, margin: Tensor) -> Tensor:
    """a and b are the squared lengths."""
    cosine = dot / (a + 1e-12).sqrt() / (b + 1e-12).sqrt()
    return where(sign == 1, 1 - cosine, where(sign == -1, _hinge(cosine - margin), 0))


@op(F=True, widen=True)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``1 - cos`` for rows whose `target` is 1, and ``max(0, cos - margin)`` where it is -1.

    cos is the cosine of the angle between the rows of the inputs (N, D). `target` is (N,), and N
    may be left out. `reduction` is "mean", "sum" or "none".

    >>> F.cosine_embedding_loss(tn.tensor([[1.0, 0.0]]), tn.tensor([[0.0, 2.0]]), tn.ones(1))
    tensor(1.)
    """
    if target.array.ndim > 1 or not input1.array.ndim == input2.array.ndim == target.ndim + 1:
        raise ValueError(
            "expected inputs (N, D) and a target (N,), with or without N, "
            f"but got {input1.shape}, {input2.shape} and {target.shape}"
        )
    shape = broadcast_shape([input1.array, input2.array])
    products = inner_products(input1.expand(shape), input2.expand(shape), -1)
    losses = _alike_or_not(*products, target, margin, dtype=floats(input1).dtype)
    return reduced(losses, chosen_reduction(size_average, reduce, reduction))


@op(F=True, widen=True)
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """:func:`triplet_margin_loss`, with ``distance_function(a, b)`` for the distance.

    >>> a, p, n = tn.tensor([[0.0]]), tn.tensor([[2.0]]), tn.tensor([[1.0]])
    >>> squared = lambda x, y: (x - y).square().sum(1)
    >>> F.triplet_margin_with_distance_loss(a, p, n, distance_function=squared)
    tensor(4.)
    """
    distance = distance_function or pairwise_distance
    return reduced(_triplet_losses(anchor, positive, negative, distance, margin, swap), reduction)


def _triplet_losses(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance: Callable[[Tensor, Tensor], Tensor],
    margin: float,
    swap: bool,
) -> Tensor:
    _check_ranks(anchor=anchor, positive=positive, negative=negative)
    if not margin > 0:
        raise ValueError(f"margin must be positive, but got {margin}")
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return (margin + near - far).clamp(min=0)


@op(F=True, widen=True)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``max(0, margin + d(anchor, positive) - d(anchor, negative))`` for each row.

    d is :func:`pairwise_distance` with `p` and `eps`. With `swap`, ``d(positive, negative)``
    replaces the last term where it is smaller. `reduction` is "mean", "sum" or "none".

    >>> F.triplet_margin_loss(tn.tensor([[0.0]]), tn.tensor([[2.0]]), tn.tensor([[1.0]]))
    tensor(2.)
    """
    distance = partial(pairwise_distance, p=p, eps=eps)
    losses = _triplet_losses(anchor, positive, negative, distance, margin, swap)
    return reduced(losses, chosen_reduction(size_average, reduce, reduction))


_soft_margin = fused(lambda score, sign: log_one_plus_exp(-sign * score))


@op(F=True, widen=True)
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``log(1 + exp(-target * input))``, the logistic loss for targets of 1 and -1.

    `reduction` is "mean", "sum" or "none".

    >>> F.soft_margin_loss(tn.zeros(2), tn.tensor([1.0, -1.0]))  # ln 2
    tensor(0.6931)
    """
    check_floats("soft_margin_loss", input.array)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return in_one_pass(_soft_margin, reduction, input, target.expand(input.shape))


@op(F=True, widen=True)
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """:func:`binary_cross_entropy_with_logits`, averaged over the classes on the last axis.

    `reduction` is "mean", "sum", or "none" for a loss for each row.

    >>> F.multilabel_soft_margin_loss(tn.zeros(1, 2), tn.tensor([[1.0, 0.0]]))  # ln 2
    tensor(0.6931)
    """
    losses = binary_cross_entropy_with_logits(input, target, weight, reduction="none")
    return reduced(losses.mean(-1), chosen_reduction(size_average, reduce, reduction))


@fused
def _shortfall(score: Tensor, bar: Tensor, column: Tensor, label: Tensor) -> Tensor:
    return where(column == label, 0, (score - bar).relu())


_SHORTFALLS = {1: _shortfall, 2: fused(lambda a, b, c, d: _shortfall(a, b, c, d) ** 2)}


@op(F=True, widen=True)
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The sum of ``max(0, margin - x[label] + x[j]) ** p`` over the other classes j, over C.

    `input` holds scores x, (N, C) or (C,), and `target` a label for each row. `p` is 1 or 2.
    `weight` has a factor for each label. `reduction` is "mean", "sum" or "none".

    >>> F.multi_margin_loss(tn.tensor([[1.0, 2.0]]), tn.tensor([0]))
    tensor(1.)
    """
    check_floats("multi_margin_loss", input.array)
    scores = input if input.ndim == 2 else input.reshape(1, -1)
    count, classes = scores.array.shape
    if input.ndim > 2 or target.array.ndim > 1 or target.numel() != count or p not in _SHORTFALLS:
        raise ValueError(
            "expected scores (N, C), labels (N,) and a p of 1 or 2, "
            f"but got {input.shape}, {target.shape} and {p}"
        )
    labels = checked_indices("label", target, classes).reshape(count, 1)
    bar = gathered(scores, (0, labels), labels.shape) - margin
    columns = wrap(dispatch.arange(classes, input.device))
    terms = scores, bar, columns.to(input.dtype), wrap(labels).to(input.dtype)
    losses = _SHORTFALLS[p].reduce("mean", (1,), *terms)
    if weight is not None:
        check_shape("multi_margin_loss", "weight", weight.array, (classes,))
        losses = losses * gathered(weight, (labels,), labels.shape)
    return reduced(losses.reshape(target.shape), chosen_reduction(size_average, reduce, reduction))
