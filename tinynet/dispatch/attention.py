"""Attention, by blocks, so that the scores of all pairs of positions are never held at once."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape, bool_
from tinynet.core.layout import expanded
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import TUNED_TYPES, Backend, backend, kernel
from tinynet.dispatch.pointwise import _DROPOUT_BITS, _scramble

__all__ = ["attention", "attention_backward"]

Gradients = tuple[Array, Array, Array, Array | None]
_BLOCK_SCORES, _FEWEST_QUERIES = 2**20, 64  # in a block of the portable version


def attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None = None,
    is_causal: bool = False,
    scale: float = 1.0,
    p: float = 0.0,
    seed: int = 0,
) -> tuple[Array, Array]:
    """``dropout(softmax(query @ key.T * scale + mask), p, seed) @ value``, and its statistics.

    The arrays are (..., L, D), (..., S, D) and (..., S, E), in float32 or float64. `mask`
    broadcasts to (..., L, S), and leading axes broadcast together. A key is hidden from a query
    where the mask is false or -inf, or with `is_causal` if it comes later. What is hidden changes
    nothing, even if it is NaN, and a query that sees nothing gives 0.

    The statistics are (..., 2, L): what the softmax takes from each query's scores, and the factor
    that then makes their exponentials add up to 1.

    >>> x, values = np.zeros((2, 1)), np.array([[2.0], [4.0]])
    >>> y, statistics = dispatch.attention(x, x, values, is_causal=True)
    >>> y.tolist(), statistics.tolist()
    ([[2.0], [3.0]], [[0.0, 0.0], [1.0, 0.5]])
    """
    target, scores = _checked(query, key, value, mask)
    operands = _broadcast(scores, query, key, value, mask)
    return _attention[target](*operands, _settings(is_causal, scale, p, seed))


def attention_backward(
    dy: Array,
    y: Array,
    statistics: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None = None,
    is_causal: bool = False,
    scale: float = 1.0,
    p: float = 0.0,
    seed: int = 0,
    mask_grad: bool = False,
) -> Gradients:
    """The gradients of :func:`attention`'s query, key, value and mask, from what it returned.

    They are not summed over broadcast axes. The last is None unless `mask_grad` asks for it.

    >>> x, values = np.zeros((2, 1)), np.array([[2.0], [4.0]])
    >>> arrays = x, x, values
    >>> y, statistics = dispatch.attention(*arrays, is_causal=True)
    >>> dispatch.attention_backward(np.ones((2, 1)), y, statistics, *arrays, is_causal=True)[2].T
    array([[1.5, 0.5]])
    """
    target, scores = _checked_backward(dy, y, statistics, query, key, value, mask)
    operands = _broadcast(scores, query, key, value, mask)
    settings = _settings(is_causal, scale, p, seed)
    return _attention_backward[target](dy, y, statistics, *operands, settings, bool(mask_grad))


class Settings(NamedTuple):
    is_causal: bool
    scale: float
    threshold: int  # dropout keeps the weights whose draws reach it
    kept_scale: float
    seed: int


def _settings(is_causal: bool, scale: float, p: float, seed: int) -> Settings:
    if not 0 <= p <= 1:
        raise ValueError(f"attention: the rate of dropout must be from 0 to 1, but got {p}")
    threshold, kept_scale = round(p * 2**_DROPOUT_BITS), 1 / (1 - p) if p < 1 else 0.0
    return Settings(bool(is_causal), float(scale), threshold, kept_scale, seed % 2**64)


@remembered
def _checked(query: Array, key: Array, value: Array, mask: Array | None) -> tuple[Backend, Shape]:
    """The version to run, and the shape of the scores."""
    target = backend("attention", query, key, value, mask)
    if key is None or value is None:
        raise TypeError("attention: expected arrays, but got None")
    check_floats("attention", query, key, value)
    if query.dtype not in TUNED_TYPES:
        raise TypeError(f"attention: expected float32 or float64, but got {query.dtype}")
    if mask is not None and mask.dtype not in (bool_, query.dtype):
        raise TypeError(f"attention: the mask must be bool or {query.dtype}, but is {mask.dtype}")
    q, k, v = query.shape, key.shape, value.shape
    batch = _common_shape(q[:-2], k[:-2], v[:-2])
    if min(map(len, (q, k, v))) < 2 or q[-1] != k[-1] or k[-2] != v[-2] or batch is None:
        raise ValueError(
            "attention: query, key and value must be (..., L, D), (..., S, D) and (..., S, E), "
            f"with leading axes that broadcast, but are {q}, {k} and {v}"
        )
    unmasked = (*batch, q[-2], k[-2])
    scores = _common_shape(unmasked, () if mask is None else mask.shape)
    if scores is None or scores[-2:] != unmasked[-2:]:
        assert mask is not None
        raise ValueError(
            f"attention: the mask must broadcast to the scores, {unmasked}, but is {mask.shape}"
        )
    return target, scores


@remembered
def _checked_backward(
    dy: Array,
    y: Array,
    statistics: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
) -> tuple[Backend, Shape]:
    name, scores = "attention_backward", _checked(query, key, value, mask)[1]
    target = backend(name, dy, y, statistics, query, key, value, mask)
    if y is None or statistics is None:
        raise TypeError(f"{name}: expected arrays, but got None")
    check_floats(name, query, dy, y, statistics)
    check_shape(name, "y", y, (*scores[:-1], value.shape[-1]))
    check_shape(name, "dy", dy, y.shape)
    check_shape(name, "statistics", statistics, (*scores[:-2], 2, scores[-2]))
    return target, scores


def _common_shape(*shapes: Shape) -> Shape | None:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


def _broadcast(
    scores: Shape, query: Array, key: Array, value: Array, mask: Array | None
) -> tuple[Array, Array, Array, Array | None]:
    """Views that all have the leading axes of the scores."""
    batch = scores[:-2]
    query, key, value = (
        x if x.shape[:-2] == batch else expanded(x, batch + x.shape[-2:])
        for x in (query, key, value)
    )
    return query, key, value, None if mask is None else expanded(mask, scores)


@kernel(cpu.attention)
def _attention(
    query: Array, key: Array, value: Array, mask: Array | None, settings: Settings
) -> tuple[Array, Array]:
    xp, (*batch, length, _) = namespace(query), query.shape
    y = xp.zeros((*batch, length, value.shape[-1]), query.dtype)
    statistics = xp.zeros((*batch, 2, length), query.dtype)
    if _may_hide(mask, settings):
        key, value = _spoiled_by(value, key), _finite(value)
    for rows, seen, scores, kept in _blocks(query, key, mask, settings):
        peak = scores.max(-1, keepdims=True)
        shift = xp.where(peak == -math.inf, 0, peak)
        powers = xp.exp(scores - shift)
        total = powers.sum(-1, keepdims=True)
        factor = xp.where(total == 0, 0, 1 / total)
        y[..., rows, :] = (powers * kept) @ value[..., seen, :] * factor
        statistics[..., 0, rows], statistics[..., 1, rows] = shift[..., 0], factor[..., 0]
    return y, statistics


@kernel(cpu.attention_backward)
def _attention_backward(
    dy: Array,
    y: Array,
    statistics: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    settings: Settings,
    mask_grad: bool,
) -> Gradients:
    xp = namespace(query)
    dquery, dkey, dvalue = (xp.zeros(x.shape, x.dtype) for x in (query, key, value))
    dmask = xp.zeros((*query.shape[:-1], key.shape[-2]), query.dtype) if mask_grad else None
    scored = query, key
    if _may_hide(mask, settings):
        scored = query, _spoiled_by(value, key)
        query, key, value = _finite(query), _finite(key), _finite(value)
    for rows, seen, scores, kept in _blocks(*scored, mask, settings):
        shift, factor = statistics[..., 0, rows, None], statistics[..., 1, rows, None]
        weights, upstream = xp.exp(scores - shift) * factor, dy[..., rows, :]
        dweights = upstream @ value[..., seen, :].swapaxes(-1, -2) * kept
        # The softmax needs sum(weights * dweights), which equals this far shorter sum.
        dscores = weights * (dweights - (upstream * y[..., rows, :]).sum(-1, keepdims=True))
        dquery[..., rows, :] = dscores @ key[..., seen, :] * settings.scale
        dkey_seen, dvalue_seen = dkey[..., seen, :], dvalue[..., seen, :]
        dkey_seen += dscores.swapaxes(-1, -2) @ query[..., rows, :] * settings.scale
        dvalue_seen += (weights * kept).swapaxes(-1, -2) @ upstream
        if dmask is not None:
            dmask[..., rows, seen] = dscores
    return dquery, dkey, dvalue, dmask


def _may_hide(mask: Array | None, settings: Settings) -> bool:
    return mask is not None or settings.is_causal


def _finite(x: Array) -> Array:
    """Safe to multiply by a weight of 0, which would otherwise let a hidden NaN through."""
    xp = namespace(x)
    return xp.where(xp.isfinite(x), x, 0)


def _spoiled_by(value: Array, key: Array) -> Array:
    """The keys, but NaN where the value is not finite, so that a query that sees it gives NaN."""
    return key + (value * 0).sum(-1, keepdims=True)


def _blocks(
    query: Array, key: Array, mask: Array | None, settings: Settings
) -> Iterator[tuple[slice, slice, Array, Array | float]]:
    """Runs of queries, with the keys that they may see, their scores, and dropout's factors."""
    xp, (*batch, length, _), keys = namespace(query), query.shape, key.shape[-2]
    heads = math.prod(batch)
    if not heads * keys:
        return
    step = max(_BLOCK_SCORES // (heads * keys), _FEWEST_QUERIES)
    for start in range(0, length, step):
        rows = slice(start, min(start + step, length))
        seen = slice(0, min(rows.stop, keys) if settings.is_causal else keys)
        scores = query[..., rows, :] * settings.scale @ key[..., seen, :].swapaxes(-1, -2)
        if mask is not None:
            part = mask[..., rows, seen]
            if part.dtype == bool_:
                scores = xp.where(part, scores, -math.inf)
            else:
                scores = xp.where(part == -math.inf, part, scores + part)
        queries, positions = (xp.arange(s.start, s.stop, dtype=np.uint64) for s in (rows, seen))
        if settings.is_causal:
            scores = xp.where(positions <= queries[:, None], scores, -math.inf)
        kept: Array | float = settings.kept_scale
        if settings.threshold:
            head = xp.arange(heads, dtype=np.uint64).reshape(*batch, 1, 1)
            index = (head * length + queries[:, None]) * keys + positions
            kept = _is_kept(index, settings).astype(query.dtype) * kept
        yield rows, seen, scores, kept


def _is_kept(index: Array, settings: Settings) -> Array:
    """What `dropout` draws for the elements with these numbers."""
    low, high = index.astype(np.uint32), (index >> 32).astype(np.uint32)
    bits = _scramble(_scramble(low + settings.seed % 2**32) ^ (high + (settings.seed >> 32)))
    return (bits >> (32 - _DROPOUT_BITS)) >= settings.threshold
