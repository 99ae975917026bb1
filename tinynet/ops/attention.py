"""Attention, in plain ops."""

import math

from tinynet.autograd import op
from tinynet.autograd.layouts import promise, promised
from tinynet.core.dtypes import bool_
from tinynet.core.layout import order_of
from tinynet.core.tensor import Tensor
from tinynet.ops.activations import dropout
from tinynet.ops.creation import ones


@op(F=True, widen=True)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Tensor:
    """``softmax(query @ key.T * scale) @ value``, for shapes (..., positions, features).

    A bool `attn_mask` is true where a query may look, and a float one is added to the scores.
    With `is_causal`, no query looks ahead. `scale` is ``1 / sqrt(features)`` unless it is given.

    >>> q, v = tn.zeros(3, 4), tn.tensor([[2.0], [4.0], [9.0]])
    >>> F.scaled_dot_product_attention(q, q, v, is_causal=True).T
    tensor([[2., 3., 5.]])
    """
    scores = query @ key.transpose(-1, -2)
    scores = scores * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        ahead = ones(scores.shape[-2:], dtype=bool_, device=scores.device).triu(1)
        scores = scores.masked_fill(ahead, -math.inf)
    weights = scores.softmax(-1) if attn_mask is None else _masked_softmax(scores, attn_mask)
    result = dropout(weights, dropout_p) @ value
    if query.ndim == 4 and result.shape == query.shape and not dropout_p:
        layout = promised(query)
        order = order_of(layout.shape, layout.strides)
        if order[-1] == 3:  # PyTorch's fused kernel then lays the result out like the query
            promise(result, order)
    return result


def _masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    scores = scores.where(mask, -math.inf) if mask.dtype == bool_ else scores + mask
    blind = (scores == -math.inf).all(-1, keepdim=True)  # such a query gives 0, not NaN
    return scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
