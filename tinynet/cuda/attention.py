"""Attention. The kernels read operands of any strides, and store no scores."""

import math
from functools import lru_cache
from typing import Any

from tinynet.core.dtypes import Array, Shape, bool_, float32, float64
from tinynet.core.layout import order_of
from tinynet.cuda.launch import Kernel, dense, empty, restored, struct

_TILE, _BATCH_AXES = 64, 4  # as in attention.cu
_MOST_FEATURES = 256  # each band of 64 computes the scores again, so wider heads are left to cuBLAS
_VIEWS = ("query", "key", "value", "terms", "seen", "y", "dy", "dquery", "dkey", "dvalue")
_PASSES = [(dtype, by_key) for dtype in (float32, float64) for by_key in (0, 1)]

_forward = Kernel("attention.cu", "attention", strided=_VIEWS)
_backward = Kernel("attention.cu", "attention_backward", _PASSES, strided=_VIEWS)


def attention(
    query: Array, key: Array, value: Array, mask: Array | None, settings: Any
) -> tuple[Array, Array]:
    *batch, queries, _ = query.shape
    y = _laid_out_like(query, (*batch, queries, value.shape[-1]))
    problem = _problem(query, key, value, mask, y, None, None, None, None)
    if problem is None:
        return NotImplemented
    statistics = empty((*batch, 2, queries), y.dtype)
    operands = query, key, value, *_masks(mask), problem, *settings
    _forward((y.dtype,), _blocks(y), *operands, y, statistics)
    return y, statistics


def attention_backward(
    dy: Array,
    y: Array,
    statistics: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    settings: Any,
    mask_grad: bool,
) -> tuple[Array, Array, Array, Array | None]:
    dquery, dkey, dvalue = [_laid_out_like(x, x.shape) for x in (query, key, value)]
    problem = _problem(query, key, value, mask, y, dy, dquery, dkey, dvalue)
    if problem is None:
        return NotImplemented
    dmask = empty((*y.shape[:-1], key.shape[-2]), y.dtype) if mask_grad else None
    operands = dy, y, dense(statistics), query, key, value, *_masks(mask), problem, *settings
    results = empty(y.shape[:-1], y.dtype), dquery, dkey, dvalue, dmask
    _backward((y.dtype, 0), _blocks(dquery), *operands, *results)
    _backward((y.dtype, 1), max(_blocks(dkey), _blocks(dvalue)), *operands, *results)
    return dquery, dkey, dvalue, dmask


def _masks(mask: Array | None) -> tuple[Array | None, Array | None]:
    return (None, mask) if mask is not None and mask.dtype == bool_ else (mask, None)


def _blocks(result: Array) -> int:
    *batch, rows, features = result.shape
    return math.prod(batch) * -(-rows // _TILE) * -(-features // _TILE)


def _laid_out_like(x: Array, shape: Shape) -> Array:
    """Heads that were split from one axis can then be joined without a copy."""
    order = (*order_of(x.shape[:-1], x.strides[:-1]), x.ndim - 1)
    return restored(empty(tuple([shape[axis] for axis in order]), x.dtype), order)


def _problem(query: Array, key: Array, value: Array, *others: Array | None) -> Any:
    """The kernels' struct of sizes and strides, or None for too many features or leading axes."""
    layouts = [None if x is None else (x.strides, x.itemsize) for x in (query, key, value, *others)]
    return _packed(query.shape, value.shape, *layouts)


@lru_cache(maxsize=1024)
def _packed(query_shape: Shape, value_shape: Shape, *layouts: tuple[Shape, int] | None) -> Any:
    *batch, queries, features = query_shape
    axes = [axis for axis, size in enumerate(batch) if size > 1]
    spare = _BATCH_AXES - len(axes)
    if spare < 0 or max(features, value_shape[-1]) > _MOST_FEATURES:
        return None
    fields = [1] * spare + [batch[axis] for axis in axes]
    fields += [queries, value_shape[-2], features, value_shape[-1]]
    for layout in layouts:
        strides, itemsize = layout or ((0,) * len(query_shape), 1)
        fields += [0] * spare + [strides[axis] // itemsize for axis in (*axes, -2, -1)]
    return struct("Problem", fields)
