"""Losses for predicted distributions, as layers."""

from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.losses import _Loss

__all__ = ["CTCLoss", "GaussianNLLLoss", "KLDivLoss", "PoissonNLLLoss"]


class KLDivLoss(_Loss):
    """``target * (log(target) - input)``, for log-probabilities `input`.

    :func:`~tinynet.functional.kl_div` describes the arguments.

    >>> log_q = tn.tensor([[0.5, 0.5]]).log()
    >>> nn.KLDivLoss(reduction="batchmean")(log_q, tn.tensor([[1.0, 0.0]]))  # log(2)
    tensor(0.6931)
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, log_target=self.log_target, reduction=self.reduction)


class PoissonNLLLoss(_Loss):
    """``exp(input) - target * input``, for the logarithms of Poisson rates, and counts.

    :func:`~tinynet.functional.poisson_nll_loss` describes the arguments.

    >>> nn.PoissonNLLLoss()(tn.zeros(2), tn.tensor([1.0, 3.0]))
    tensor(1.)
    """

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: bool | None = None,
        eps: float = 1e-8,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def forward(self, log_input: Tensor, target: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            log_input,
            target,
            log_input=self.log_input,
            full=self.full,
            eps=self.eps,
            reduction=self.reduction,
        )


class GaussianNLLLoss(_Loss):
    """``(log(var) + (input - target) ** 2 / var) / 2``, for predicted means and variances.

    :func:`~tinynet.functional.gaussian_nll_loss` describes the arguments.

    >>> nn.GaussianNLLLoss()(tn.zeros(2), tn.tensor([1.0, 3.0]), tn.ones(2))
    tensor(2.5)
    """

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full, self.eps = full, eps

    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        return F.gaussian_nll_loss(
            input, target, var, full=self.full, eps=self.eps, reduction=self.reduction
        )


class CTCLoss(_Loss):
    """Minus the log-probability of a sequence of labels, over all its alignments with the frames.

    :func:`~tinynet.functional.ctc_loss` describes the arguments.

    >>> log_probs = tn.randn(50, 2, 20).log_softmax(2)  # frames, samples, classes
    >>> nn.CTCLoss()(log_probs, tn.tensor([[3, 7, 7], [5, 0, 0]]), [50, 40], [3, 1]).shape
    ()
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction=reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any
    ) -> Tensor:
        return F.ctc_loss(
            log_probs,
            targets,
            input_lengths,
            target_lengths,
            blank=self.blank,
            zero_infinity=self.zero_infinity,
            reduction=self.reduction,
        )
