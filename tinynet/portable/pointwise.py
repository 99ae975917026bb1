"""Activations and dropout."""

import math
from functools import cache
from typing import Any

import numpy as np

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float64


def activation(kind: str, x: Array, slope: float, in_place: bool) -> Array:
    xp = namespace(x)
    match kind:
        case "relu":
            y = xp.maximum(x, 0)
        case "leaky_relu":
            y = xp.where(x > 0, x, slope * x)
        case "sigmoid":
            y = _sigmoid(xp, x)
        case "silu":
            y = x * _sigmoid(xp, x)
        case "tanh":
            y = xp.tanh(x)
        case "erf":
            y = _erf(xp, x)
        case "gelu":
            y = x * ((1 + _erf(xp, x * math.sqrt(0.5))) / 2)
    if in_place:
        x[...] = y
    return x if in_place else y


def activation_backward(kind: str, dy: Array, saved: Array, slope: float) -> Array:
    xp, x, y = namespace(dy), saved, saved
    match kind:
        case "relu":
            return xp.where(y <= 0, 0, dy)
        case "leaky_relu":
            return xp.where(x > 0, dy, slope * dy)
        case "sigmoid":
            return dy * y * (1 - y)
        case "silu":
            gate = _sigmoid(xp, x)
            return dy * gate * (1 + x * (1 - gate))
        case "tanh":
            return dy * (1 - y * y)
        case "erf":
            return dy * xp.exp(-x * x) * (2 / math.sqrt(math.pi))
        case "gelu":
            density = xp.exp(-x * x / 2) / math.sqrt(2 * math.pi)
            return dy * ((1 + _erf(xp, x * math.sqrt(0.5))) / 2 + x * density)


def _sigmoid(xp: Any, x: Array) -> Array:
    small = xp.exp(-xp.abs(x))  # never overflows
    return xp.where(x >= 0, 1, small) / (1 + small)


def _erf(xp: Any, x: Array) -> Array:
    """NumPy has no erf, so integrate exp(-t * t) from -x to x. Beyond 6 it is 1 to the last bit."""
    wide = xp.clip(x.astype(float64), -6, 6)
    area = sum(weight * xp.exp(-((point * wide) ** 2)) for point, weight in _quadrature())
    erf = xp.clip(wide * area * (2 / math.sqrt(math.pi)), -1, 1)
    return xp.where(xp.abs(wide) == 6, xp.sign(wide), erf).astype(x.dtype)


@cache
def _quadrature() -> list[tuple[float, float]]:
    points, weights = np.polynomial.legendre.leggauss(42)
    return list(zip(points[21:].tolist(), weights[21:].tolist(), strict=True))


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    xp = namespace(x)
    index = xp.arange(x.size, dtype=np.uint64)
    low, high = index.astype(np.uint32), (index >> 32).astype(np.uint32)
    bits = _scramble(_scramble(low + key % 2**32) ^ (high + (key >> 32)))
    return x * (((bits >> 8) >= threshold).reshape(x.shape).astype(x.dtype) * scale)


def _scramble(bits: Array) -> Array:
    """The finishing step of MurmurHash3: every input bit flips half of the output bits."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)
