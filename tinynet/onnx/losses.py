"""Translations of the losses on class labels. The others are formulas, and need none."""

from functools import partial
from typing import Any

from tinynet.core.dtypes import int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import TRANSLATIONS, filled, require
from tinynet.ops.losses import chosen_reduction


def _likelihood(
    kind: str, g: Builder, x: Symbol, target: Symbol, weight: Any, size_average: Any, ignored: int,
    reduce: Any, reduction: str,
) -> str:  # fmt: skip
    require(target.dtype.kind != "f" and x.ndim > 1, "an input without a batch")
    filled(x.shape)
    reduction = chosen_reduction(size_average, reduce, reduction)
    return g(kind, x, g.cast(target, int64), weight, ignore_index=ignored, reduction=reduction)


TRANSLATIONS |= {
    "nll_loss": partial(_likelihood, "NegativeLogLikelihoodLoss"),
    "cross_entropy": partial(_likelihood, "SoftmaxCrossEntropyLoss"),
}
