"""Attention. The kernels read operands of any strides."""

from functools import lru_cache
from typing import Any

from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import order_of
from tinynet.cpu import library

__all__ = ["attention", "attention_backward"]


def attention(
    query: Array, key: Array, value: Array, mask: Array | None, settings: Any
) -> tuple[Array, Array]:
    y = _laid_out_like(query, (*query.shape[:-1], value.shape[-1]))
    statistics = library.kernels.empty((*query.shape[:-2], 2, query.shape[-2]), query.dtype)
    library.kernels.attention(query, key, value, mask, *settings, y, statistics)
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
    dquery, dkey, dvalue = (_laid_out_like(x, x.shape) for x in (query, key, value))
    scores = (*query.shape[:-1], key.shape[-2])
    dmask = library.kernels.empty(scores, query.dtype) if mask_grad else None
    gradients = dquery, dkey, dvalue, dmask
    library.kernels.attention_backward(
        query, key, value, mask, *settings, y, statistics, dy, *gradients
    )
    return gradients


def _laid_out_like(x: Array, shape: Shape) -> Array:
    """Heads that were split from one axis can then be joined without a copy."""
    return library.kernels.empty(shape, x.dtype, _with_dense_rows(x.shape, x.strides))


@lru_cache(maxsize=1024)
def _with_dense_rows(shape: Shape, strides: Shape) -> Shape:
    return (*order_of(shape[:-1], strides[:-1]), len(shape) - 1)
