"""The common losses as layers."""

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module
from tinynet.ops.losses import chosen_reduction

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CrossEntropyLoss", "HuberLoss", "L1Loss", "MSELoss", "NLLLoss",
    "SmoothL1Loss",
]  # fmt: skip


class _Loss(Module):
    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        self.reduction = chosen_reduction(size_average, reduce, reduction)


class _WeightedLoss(_Loss):
    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)


class CrossEntropyLoss(_WeightedLoss):
    """``-log(softmax(input)[target])``: the loss for choosing one of C classes.

    Call it with logits (C,), (N, C) or (N, C, ...), which have not been through a softmax, and
    integer labels (), (N,) or (N, ...). The target may instead hold probabilities t, in the shape
    of the logits. The loss is then ``-sum(weight * t * log(softmax(input)))`` over the classes.

    Args:
        weight: A factor for each class, of shape (C,).
        reduction: "mean", "sum", or "none" for a loss for each sample. With labels, the mean
            divides by the total weight of those that are not ignored.
        ignore_index: A label whose samples give no loss and no gradient.
        label_smoothing: The share of each target, from 0 to 1, to spread evenly over all classes.

    >>> nn.CrossEntropyLoss()(tn.zeros(2, 10), tn.tensor([3, 7]))  # log(10)
    tensor(2.3026)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
        )


class NLLLoss(_WeightedLoss):
    """``-input[target]``: the negative log-likelihood of the right one of C classes.

    Call it with log-probabilities (C,), (N, C) or (N, C, ...), as :class:`LogSoftmax` gives, and
    integer labels (), (N,) or (N, ...).

    Args:
        weight: A factor for each class, of shape (C,).
        reduction: "mean", "sum", or "none" for a loss for each sample. The mean divides by the
            total weight of the labels that are not ignored.
        ignore_index: A label whose samples give no loss and no gradient.

    >>> nn.NLLLoss()(tn.tensor([[-0.5, -2.0]]), tn.tensor([1]))
    tensor(2.)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(
            input, target, self.weight, reduction=self.reduction, ignore_index=self.ignore_index
        )


class MSELoss(_Loss):
    """The squared error, ``(input - target) ** 2``.

    The two have one shape, or one broadcasts to the other's. `reduction` is "mean", "sum", or
    "none" for a loss for each element.

    >>> nn.MSELoss(reduction="sum")(tn.tensor([-1.0, 0.0, 2.0]), tn.zeros(3))
    tensor(5.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """The absolute error, ``abs(input - target)``.

    The two have one shape, or one broadcasts to the other's. `reduction` is "mean", "sum", or
    "none" for a loss for each element.

    >>> nn.L1Loss()(tn.tensor([-1.0, 0.0, 2.0]), tn.zeros(3))
    tensor(1.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(_Loss):
    """For ``e = abs(input - target)``: ``e**2 / (2 * beta)`` below `beta`, then ``e - beta / 2``.

    The two have one shape, or one broadcasts to the other's. `reduction` is "mean", "sum", or
    "none" for a loss for each element.

    >>> nn.SmoothL1Loss(reduction="none")(tn.tensor([-1.0, 0.0, 2.0]), tn.zeros(3))
    tensor([0.5, 0. , 1.5])
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class BCELoss(_WeightedLoss):
    """Binary cross-entropy, ``-t * log(p) - (1 - t) * log(1 - p)``, with each log at least -100.

    Call it with probabilities p and targets t of one shape, both from 0 to 1. If p comes from a
    sigmoid, :class:`BCEWithLogitsLoss` is more exact.

    Args:
        weight: A factor for each element's loss, which broadcasts to the input's shape.
        reduction: "mean", "sum", or "none" for a loss for each element.

    >>> nn.BCELoss()(tn.tensor([0.5]), tn.ones(1))  # log(2)
    tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """Binary cross-entropy of ``sigmoid(x)``, which stays exact where the sigmoid would round.

    Call it with logits x and targets t from 0 to 1, of one shape::

        -pos_weight * t * log(sigmoid(x)) - (1 - t) * log(1 - sigmoid(x))

    Args:
        weight: A factor for each element's loss, which broadcasts to the input's shape.
        reduction: "mean", "sum", or "none" for a loss for each element.
        pos_weight: A factor for the positive targets, such as one for each class on the last axis.

    >>> nn.BCEWithLogitsLoss(reduction="none")(tn.tensor([0.0, -200.0]), tn.ones(2))
    tensor([  0.6931, 200.    ])
    """

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class HuberLoss(_Loss):
    """For ``e = abs(input - target)``: ``e**2 / 2`` below `delta`, then ``delta * (e - delta /
    2)``.

    The two have one shape, or one broadcasts to the other's. `reduction` is "mean", "sum", or
    "none" for a loss for each element.

    >>> nn.HuberLoss("none", delta=2)(tn.tensor([1.0, 5.0]), tn.zeros(2))
    tensor([0.5, 8. ])
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, self.reduction, self.delta)
