"""Attention, in plain ops."""

import math

from tinynet.autograd import op
from tinynet.core.dtypes import bool_
from tinynet.core.tensor import Tensor
from tinynet.ops.activations import dropout
from tinynet.ops.creation import ones


@op(F=True)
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
    if attn_mask is None:
        return dropout(scores.softmax(-1), dropout_p) @ value
    scores = scores.where(attn_mask, -math.inf) if attn_mask.dtype == bool_ else scores + attn_mask
    blind = (scores == -math.inf).all(-1, keepdim=True)  # such a query gives 0, not NaN
    weights = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
    return dropout(weights, dropout_p) @ value
