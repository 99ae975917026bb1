"""Losses for predicted distributions. `reduction` and its older spellings are as in losses.py."""

import math

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats
from tinynet.core.tensor import Tensor
from tinynet.ops.losses import chosen_reduction, in_one_pass, reduced
from tinynet.ops.pointwise import floats, operand, unchanged, where

_divergence = fused(lambda log_q, p: p * (where(p == 0, 1, p).log() - log_q))
_divergence_of_logs = fused(lambda log_q, log_p: log_p.exp() * (log_p - log_q))


@op(F=True, widen=True)
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """``target * (log(target) - input)``, for log-probabilities `input` and probabilities `target`.

    With `log_target`, `target` holds log-probabilities too. `reduction` is "mean", "sum", "none"
    or "batchmean". The last divides the sum by the length of axis 0, and so is the mean
    Kullback-Leibler divergence of the rows.

    >>> log_q = tn.tensor([[0.5, 0.5]]).log()
    >>> F.kl_div(log_q, tn.tensor([[1.0, 0.0]]), reduction="batchmean")  # ln 2
    tensor(0.6931)
    """
    check_floats("kl_div", input.array)
    reduction = chosen_reduction(size_average, reduce, reduction)
    loss = _divergence_of_logs if log_target else _divergence
    if reduction != "batchmean":
        return in_one_pass(loss, reduction, input, floats(target))
    total = in_one_pass(loss, "sum", input, floats(target))
    return total / input.shape[0] if input.ndim else total


_poisson_of_log = fused(lambda log_rate, count, eps: log_rate.exp() - count * log_rate)
_poisson = fused(lambda rate, count, eps: rate - count * (rate + eps).log())


@fused
def _stirling(count: Tensor) -> Tensor:
    """Stirling's estimate of log(count!), which is 0 for a count up to 1."""
    n = where(count <= 1, 1, count)
    return where(count <= 1, 0, n * n.log() - n + 0.5 * (2 * math.pi * n).log())


@op(F=True, widen=True)
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``exp(input) - target * input``, for the logarithms of Poisson rates, and counts `target`.

    Without `log_input`, `input` holds the rates: ``input - target * log(input + eps)``. `full` adds
    Stirling's estimate of ``log(target!)``. `reduction` is "mean", "sum" or "none".

    >>> F.poisson_nll_loss(tn.zeros(2), tn.tensor([1.0, 3.0]))
    tensor(1.)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    loss, rates = _poisson_of_log if log_input else _poisson, floats(input)
    if not full:
        return in_one_pass(loss, reduction, rates, target, eps)
    return reduced(loss(rates, target, eps) + _stirling(target, dtype=rates.dtype), reduction)


@fused
def _gaussian(mean: Tensor, target: Tensor, var: Tensor, eps: Tensor, constant: Tensor) -> Tensor:
    # A variance below eps keeps its gradient, so that it can recover.
    spread = record("clamp", dispatch.map("maximum", var.array, eps.array), (var,), unchanged)
    return 0.5 * (spread.log() + (mean - target) ** 2 / spread) + constant


@op(F=True, widen=True)
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """``(log(var) + (input - target) ** 2 / var) / 2``, for predicted means and variances.

    `var` is a number, or broadcasts to the shape of `input`, or has that shape without its last
    axis. It counts as at least `eps`. `full` adds the constant ``log(2 * pi) / 2``. `reduction` is
    "mean", "sum" or "none".

    >>> F.gaussian_nll_loss(tn.zeros(2), tn.tensor([1.0, 3.0]), tn.ones(2))
    tensor(2.5)
    """
    shape, spread = input.array.shape, operand(var)
    if not isinstance(spread, Tensor):
        spread = input.new_full((), spread)
    elif spread.ndim and spread.shape == shape[:-1]:
        spread = spread.unsqueeze(-1)
    elif spread.ndim not in (0, len(shape)):
        raise ValueError(f"var must have the axes of the input {shape}, but has {spread.shape}")
    dispatch.check_range("var", floats(spread).array, 0, math.inf)
    constant = math.log(2 * math.pi) / 2 if full else 0.0
    return in_one_pass(_gaussian, reduction, input, target, spread, eps, constant)
