"""Translations of the attention ops."""

import math
from typing import Any

import numpy as np

from tinynet.core.dtypes import bool_
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.shape import transposed
from tinynet.onnx.translations import (
    fixed,
    require,
    translates,
)


@translates("scaled_dot_product_attention")
def _attention(
    g: Builder, q: Symbol, k: Symbol, v: Symbol, mask: Any, p: float, is_causal: bool, scale: Any
) -> str:
    require(not p, "dropout_p")
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = g("Mul", g("MatMul", q, transposed(g, k, -1, -2)), scale)
    if is_causal:
        allowed = np.tri(*fixed([q.shape[-2], k.shape[-2]]), dtype=bool_)
        scores = g("Where", g.constant(allowed), scores, -math.inf)
    if mask is not None:
        is_bool = mask.dtype == bool_
        scores = g("Where", mask.name, scores, -math.inf) if is_bool else g("Add", scores, mask)
    hidden = g("Equal", scores, -math.inf)  # a query that sees nothing gives 0, not NaN
    return g("MatMul", g("Where", hidden, 0, g("Softmax", scores, axis=-1)), v)
