"""Translations of the losses."""

from functools import partial
from typing import Any

from tinynet.core.dtypes import int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import TRANSLATIONS, filled, require, translates


def _reduced(g: Builder, losses: str, reduction: str, weight: Any = None) -> str:
    losses = losses if weight is None else g("Mul", losses, weight)
    return losses if reduction == "none" else g(f"Reduce{reduction.title()}", losses, keepdims=0)


@translates("smooth_l1_loss")
def _smooth_l1(g: Builder, x: Symbol, target: Symbol, reduction: str, beta: float) -> str:
    size = g("Abs", g("Sub", x, target))
    if beta:
        near = g("Div", g("Mul", size, size), 2 * beta)
        size = g("Where", g("Less", size, beta), near, g("Sub", size, beta / 2))
    return _reduced(g, size, reduction)


def _binary_entropy(g: Builder, t: Symbol, yes: str, no: str, weight: Any, reduction: str) -> str:
    """From the costs of a target of 1 and of 0."""
    losses = g("Add", g("Mul", t, yes), g("Mul", g("Sub", 1, t), no))
    return _reduced(g, losses, reduction, weight)


@translates("binary_cross_entropy")
def _bce(g: Builder, p: Symbol, target: Symbol, weight: Any, reduction: str) -> str:
    yes, no = (g("Min", g("Neg", g("Log", q)), 100) for q in (p, g("Sub", 1, p)))
    return _binary_entropy(g, target, yes, no, weight, reduction)


@translates("binary_cross_entropy_with_logits")
def _bce_with_logits(
    g: Builder, x: Symbol, target: Symbol, weight: Any, reduction: str, positive: Any
) -> str:
    yes = g("Mul", g("Softplus", g("Neg", x)), positive or 1)
    return _binary_entropy(g, target, yes, g("Softplus", x), weight, reduction)


def _likelihood(
    kind: str, g: Builder, x: Symbol, target: Symbol, weight: Any, ignored: int, reduction: str
) -> str:
    require(target.dtype.kind != "f" and x.ndim > 1, "a soft target, or an input without a batch,")
    filled(x.shape)
    return g(kind, x, g.cast(target, int64), weight, ignore_index=ignored, reduction=reduction)


TRANSLATIONS |= {
    "mse_loss": lambda g, x, t, reduction: _reduced(g, g("Pow", g("Sub", x, t), 2), reduction),
    "l1_loss": lambda g, x, t, reduction: _smooth_l1(g, x, t, reduction, 0),
    "nll_loss": partial(_likelihood, "NegativeLogLikelihoodLoss"),
    "cross_entropy": partial(_likelihood, "SoftmaxCrossEntropyLoss"),
}
