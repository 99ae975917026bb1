"""Attention: a kernel that stores no scores, and the same in plain ops for where they are due."""

import math
from typing import NamedTuple

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import promise, promised
from tinynet.core.dtypes import Array, bool_, float16
from tinynet.core.layout import order_of
from tinynet.core.random import next_key
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.creation import ones


class _Settings(NamedTuple):
    is_causal: bool
    scale: float
    p: float
    seed: int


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
    enable_gqa: bool = False,
) -> Tensor:
    """``softmax(query @ key.T * scale) @ value``, for shapes (..., positions, features).

    The scores are never stored, so memory is linear in the length. A query that sees nothing
    gives 0, and a key or value that it cannot see changes nothing, even if it is NaN.

    Args:
        attn_mask: It broadcasts to (..., queries, keys). A bool one is true where a query may
            look, and a float one is added to the scores.
        dropout_p: The rate of dropout on the softmax's result, in eval mode too.
        is_causal: Hide from query i the keys after key i.
        scale: By default, ``1 / sqrt(features)``.
        enable_gqa: Let `key` and `value` have fewer heads, on axis -3, than `query`. Each serves
            a run of its heads.

    >>> q, v = tn.zeros(3, 4), tn.tensor([[2.0], [4.0], [9.0]])
    >>> F.scaled_dot_product_attention(q, q, v, is_causal=True).T
    tensor([[2., 3., 5.]])
    """
    settings = _settings(query, dropout_p, is_causal, scale)
    attend = _attend_in_groups if enable_gqa else _attend
    result = attend(*_operands(query, key, value, attn_mask), settings).to(query.dtype)
    if query.ndim == 4 and result.shape == query.shape and not dropout_p:
        layout = promised(query)
        order = order_of(layout.shape, layout.strides)
        if order[-1] == 3:  # PyTorch's fused kernel then lays the result out like the query
            return promise(result, order)
    return promise(result)


@op
def attention_and_weights(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor]:
    """:func:`scaled_dot_product_attention`, and the weights that it gave the values.

    The result still comes from the kernel, so backward is as fast unless it uses the weights.
    """
    settings = _settings(query, dropout_p, is_causal, None)
    q, k, v, mask = _operands(query, key, value, attn_mask)
    result = _attend(q, k, v, mask, settings)
    weights = _weights(q, k, mask, settings).expand(*result.shape[:-1], k.shape[-2])
    return promise(result.to(query.dtype)), _dropped(weights, settings).to(query.dtype)


def _settings(query: Tensor, p: float, is_causal: bool, scale: float | None) -> _Settings:
    if scale is None:
        scale = max(math.prod(query.shape[-1:]), 1) ** -0.5
    return _Settings(is_causal, float(scale), float(p), next_key() if p else 0)


def _operands(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """In the type that attention is computed in."""
    if query.array.dtype == key.array.dtype == value.array.dtype == float16:
        query, key, value = query.float(), key.float(), value.float()
    if mask is not None and mask.is_floating_point():
        mask = mask.to(query.dtype)
    return query, key, value, mask


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, settings: _Settings
) -> Tensor:
    def arguments() -> tuple[Array, Array, Array, Array | None, bool, float, float, int]:
        return query.array, key.array, value.array, None if mask is None else mask.array, *settings

    def kernel(grad: Tensor, needed: list[bool]) -> list[Tensor | None]:
        # A result that has been overwritten is computed again, so programs may work in place on it.
        result, kept = dispatch.attention(*arguments()) if storage.version else (y, statistics)
        arrays = dispatch.attention_backward(grad.array, result, kept, *arguments(), needed[3])
        return [None if array is None else wrap(array) for array in arrays]

    def formula(grad: Tensor, needed: object) -> list[Tensor]:
        return _gradients(grad, query, key, value, mask, settings)

    y, statistics = dispatch.attention(*arguments())
    inputs = query, key, value, mask
    name = "scaled_dot_product_attention"
    result = record(name, y, inputs, joint=kernel, higher_order=formula, saved=inputs)
    storage = result._storage
    return result


def _attend_in_groups(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, settings: _Settings
) -> Tensor:
    """Splits the heads into (groups, members), so that a group's key and value broadcast."""
    heads, groups, values = (x.shape[-3] if x.ndim > 2 else 0 for x in (query, key, value))
    if not heads or not groups or heads % groups or values != groups:
        raise ValueError(
            "with enable_gqa, key and value must have one number of heads, on axis -3, that "
            f"divides the query's, but the shapes are {query.shape}, {key.shape} and {value.shape}"
        )
    split = groups, heads // groups
    if mask is not None and mask.ndim > 2:
        mask = mask.unsqueeze(-3) if mask.shape[-3] == 1 else mask.unflatten(-3, split)
    query, key, value = query.unflatten(-3, split), key.unsqueeze(-3), value.unsqueeze(-3)
    result = _attend(query, key, value, mask, settings).flatten(-4, -3)
    return result.clone()  # a view could not be given a layout of its own


# The same in plain ops


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, settings: _Settings) -> Tensor:
    query = query * settings.scale
    if mask is None and not settings.is_causal:
        return (query @ key.transpose(-1, -2)).softmax(-1)
    # What is not finite spoils its scores by a sum, whose gradient, unlike a product's, is masked.
    bias = _nan_unless_finite(query) + _nan_unless_finite(key).transpose(-1, -2)
    if mask is not None:
        is_seen = mask if mask.dtype == bool_ else mask != -math.inf
        bias = (bias if mask.dtype == bool_ else bias + mask).where(is_seen, -math.inf)
    if settings.is_causal:
        is_seen = ones(query.shape[-2], key.shape[-2], dtype=bool_, device=key.device).tril()
        bias = bias.where(is_seen, -math.inf)
    sees = (bias != -math.inf).any(-1, keepdim=True)  # a query that does not gives 0, not NaN
    scores = _finite(query) @ _finite(key).transpose(-1, -2) + bias.where(sees, 0)
    return scores.softmax(-1) * sees


def _gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    settings: _Settings,
) -> list[Tensor]:
    scored = query, key
    if mask is not None or settings.is_causal:
        scored = query, key + _nan_unless_finite(value)
        query, key, value = _finite(query), _finite(key), _finite(value)
    weights = _weights(*scored, mask, settings).expand(*grad.shape[:-1], key.shape[-2])
    dweights = _dropped(grad @ value.transpose(-1, -2), settings)
    dscores = weights * (dweights - (weights * dweights).sum(-1, keepdim=True))
    dquery = dscores @ key * settings.scale
    dkey = dscores.transpose(-1, -2) @ query * settings.scale
    return [dquery, dkey, _dropped(weights, settings).transpose(-1, -2) @ grad, dscores]


def _dropped(x: Tensor, settings: _Settings) -> Tensor:
    if not settings.p:
        return x
    y = dispatch.dropout(x.array, settings.p, settings.seed)
    return record("dropout", y, (x,), lambda grad: _dropped(grad, settings), saved=())


def _finite(x: Tensor) -> Tensor:
    return x.where(x.isfinite(), 0)


def _nan_unless_finite(x: Tensor) -> Tensor:
    """For each row, 0 or NaN."""
    return (x.detach() * 0).sum(-1, keepdim=True)
