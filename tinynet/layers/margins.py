"""Losses that ask for a margin, and the distances that they use, as layers."""

from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.losses import _Loss, _WeightedLoss
from tinynet.layers.module import Module

__all__ = [
    "CosineEmbeddingLoss", "CosineSimilarity", "HingeEmbeddingLoss", "MarginRankingLoss",
    "MultiLabelSoftMarginLoss", "MultiMarginLoss", "PairwiseDistance", "SoftMarginLoss",
    "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip


class MarginRankingLoss(_Loss):
    """``max(0, margin - target * (input1 - input2))``, for targets of 1 and -1.

    :func:`~tinynet.functional.margin_ranking_loss` describes the arguments.

    >>> nn.MarginRankingLoss()(tn.tensor([1.0, 5.0]), tn.tensor([3.0, 3.0]), tn.ones(2))
    tensor(1.)
    """

    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.margin_ranking_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


class HingeEmbeddingLoss(_Loss):
    """A distance itself where the target is 1, and ``max(0, margin - input)`` where it is -1.

    :func:`~tinynet.functional.hinge_embedding_loss` describes the arguments.

    >>> nn.HingeEmbeddingLoss()(tn.tensor([0.25, 0.25]), tn.tensor([1, -1]))
    tensor(0.5)
    """

    def __init__(
        self,
        margin: float = 1.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, target, margin=self.margin, reduction=self.reduction)


class CosineEmbeddingLoss(_Loss):
    """``1 - cos`` for pairs of rows whose target is 1, and ``max(0, cos - margin)`` for -1.

    :func:`~tinynet.functional.cosine_embedding_loss` describes the arguments.

    >>> nn.CosineEmbeddingLoss()(tn.tensor([[1.0, 0.0]]), tn.tensor([[0.0, 2.0]]), tn.ones(1))
    tensor(1.)
    """

    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.cosine_embedding_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


class TripletMarginLoss(_Loss):
    """``max(0, margin + d(anchor, positive) - d(anchor, negative))``, where d is the `p`-norm.

    :func:`~tinynet.functional.triplet_margin_loss` describes the arguments.

    >>> nn.TripletMarginLoss()(tn.tensor([[0.0]]), tn.tensor([[2.0]]), tn.tensor([[1.0]]))
    tensor(2.)
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin, self.p, self.eps = margin, p, eps
        self.swap = swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(
            anchor,
            positive,
            negative,
            margin=self.margin,
            p=self.p,
            eps=self.eps,
            swap=self.swap,
            reduction=self.reduction,
        )


class TripletMarginWithDistanceLoss(_Loss):
    """:class:`TripletMarginLoss`, with ``distance_function(a, b)`` for the distance.

    :func:`~tinynet.functional.triplet_margin_with_distance_loss` describes the arguments.

    >>> loss = nn.TripletMarginWithDistanceLoss(distance_function=nn.PairwiseDistance(p=1))
    >>> loss(tn.tensor([[0.0]]), tn.tensor([[2.0]]), tn.tensor([[1.0]]))
    tensor(2.)
    """

    def __init__(
        self,
        *,
        distance_function: Any = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.distance_function, self.margin, self.swap = distance_function, margin, swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


class SoftMarginLoss(_Loss):
    """``log(1 + exp(-target * input))``, the logistic loss for targets of 1 and -1.

    :func:`~tinynet.functional.soft_margin_loss` describes the arguments.

    >>> nn.SoftMarginLoss()(tn.zeros(2), tn.tensor([1.0, -1.0]))  # log(2)
    tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.soft_margin_loss(input, target, reduction=self.reduction)


class MultiLabelSoftMarginLoss(_WeightedLoss):
    """:class:`BCEWithLogitsLoss`, averaged over the classes on the last axis.

    :func:`~tinynet.functional.multilabel_soft_margin_loss` describes the arguments.

    >>> nn.MultiLabelSoftMarginLoss()(tn.zeros(1, 2), tn.tensor([[1.0, 0.0]]))  # log(2)
    tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_soft_margin_loss(
            input, target, weight=self.weight, reduction=self.reduction
        )


class MultiMarginLoss(_WeightedLoss):
    """The hinge loss for choosing one of C classes, from scores (N, C) and labels (N,).

    :func:`~tinynet.functional.multi_margin_loss` describes the arguments.

    >>> nn.MultiMarginLoss()(tn.tensor([[1.0, 2.0]]), tn.tensor([0]))
    tensor(1.)
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.p, self.margin = p, margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multi_margin_loss(
            input,
            target,
            p=self.p,
            margin=self.margin,
            weight=self.weight,
            reduction=self.reduction,
        )


class CosineSimilarity(Module):
    """The cosine of the angle between the vectors along `dim`. A length counts as at least `eps`.

    >>> nn.CosineSimilarity()(tn.tensor([[3.0, 4.0]]), tn.tensor([[1.0, 0.0]]))
    tensor([0.6])
    """

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = dim, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Module):
    """The `p`-norm of ``x1 - x2 + eps`` along the last axis.

    >>> nn.PairwiseDistance()(tn.tensor([[3.0, 4.0]]), tn.zeros(1, 2))
    tensor([5.])
    """

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__()
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def _given_arguments(self) -> dict[str, Any]:
        return vars(self) | {"p": self.norm}

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
