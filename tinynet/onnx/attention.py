"""Translations of the attention ops. Both lengths may be free."""

import math
from typing import Any

import numpy as np

from tinynet.core.dtypes import bool_
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.shape import transposed
from tinynet.onnx.translations import fixed, require, translates


@translates("scaled_dot_product_attention")
def _attention(
    g: Builder,
    q: Symbol,
    k: Symbol,
    v: Symbol,
    mask: Symbol | None,
    p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> str:
    if enable_gqa:
        k, v = (_repeated_heads(g, x, q.shape[-3]) for x in (k, v))
    return g("MatMul", _weights(g, q, k, mask, p, is_causal, scale), v)


@translates("attention_and_weights")
def _attention_and_weights(
    g: Builder, q: Symbol, k: Symbol, v: Symbol, mask: Symbol | None, p: float, is_causal: bool
) -> list[str]:
    weights = _weights(g, q, k, mask, p, is_causal, None)
    return [g("MatMul", weights, v), weights]


def _repeated_heads(g: Builder, x: Symbol, heads: Any) -> Symbol:
    heads, groups = fixed([heads, x.shape[-3]])
    name = g("Gather", x, g.ints((np.arange(heads) * groups // heads).tolist()), axis=-3)
    return Symbol(name, (*x.shape[:-3], heads, *x.shape[-2:]), g.result.dtype)


def _weights(
    g: Builder, q: Symbol, k: Symbol, mask: Symbol | None, p: float, is_causal: bool, scale: Any
) -> str:
    require(not p, "dropout_p")
    if scale is None:
        scale = fixed(q.shape[-1:])[0] ** -0.5
    scores = g("MatMul", g("Mul", q, scale), transposed(g, k, -1, -2))
    if mask is not None and mask.dtype == bool_:
        scores = g("Where", mask.name, scores, -math.inf)
    elif mask is not None:
        scores = g("Where", g("Equal", mask, -math.inf), -math.inf, g("Add", scores, mask))
    if is_causal:
        queries = g("Unsqueeze", g.arange(q.shape[-2]), g.ints([1]))
        scores = g("Where", g("LessOrEqual", g.arange(k.shape[-2]), queries), scores, -math.inf)
    weights = g("Softmax", scores, axis=-1)
    if mask is None:
        return weights
    return g("Where", g("Equal", scores, -math.inf), 0, weights)  # not NaN, if all is hidden
