"""LayerNorm, computed in float64 and rounded once."""

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float64


def layer_norm(x: Array, weight: Array, bias: Array, eps: float) -> Array:
    y, _ = _standardized(x, eps)
    y = y if weight is None else y * weight
    return (y if bias is None else y + bias).astype(x.dtype)


def layer_norm_backward(dy: Array, x: Array, weight: Array, eps: float) -> tuple[Array, ...]:
    (y, scale), dy = _standardized(x, eps), dy.astype(float64)
    inner = dy if weight is None else dy * weight
    dx = scale * (inner - _row_mean(inner) - y * _row_mean(inner * y))
    return tuple(gradient.astype(x.dtype) for gradient in (dx, (dy * y).sum(0), dy.sum(0)))


def _row_mean(x: Array) -> Array:
    return x.sum(1, keepdims=True) / max(x.shape[1], 1)


def _standardized(x: Array, eps: float) -> tuple[Array, Array]:
    xp, centred = namespace(x), x - x[:, :1].astype(float64)
    centred -= _row_mean(centred)
    spread = _row_mean(centred * centred) + eps
    scale = 1 / xp.sqrt(xp.where(spread == 0, xp.inf, spread))
    return centred * scale, scale
