"""Translations of the norms."""

import math
from typing import Any

import numpy as np

from tinynet.core.dtypes import bool_
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.sizes import Size
from tinynet.onnx.translations import (
    axes_of,
    fixed,
    in_float32,
    require,
    translates,
)

_SMALL_EPS = 1e-7  # with less, ONNX's own norms turn a constant channel into noise or NaN


def _standardised(g: Builder, x: Any, axes: list[int], eps: float) -> str:
    # Measured from one of their own values, constant values have a mean of exactly 0.
    offsets = g("Sub", x, g.reduce("Max", x, axes))
    centred = g("Sub", offsets, g.reduce("Mean", offsets, axes))
    variance = g.reduce("Mean", g("Mul", centred, centred), axes)
    return g("Div", centred, _spread(g, variance, eps))


def _spread(g: Builder, variance: str, eps: float) -> str:
    """``sqrt(variance + eps)``, but infinite for 0, so that a constant channel comes out as 0."""
    spread = g("Sqrt", g("Add", variance, eps))
    return spread if eps >= _SMALL_EPS else g("Where", g("Equal", spread, 0), math.inf, spread)


def _affine(g: Builder, y: str, weight: Any, bias: Any, shape: Any) -> str:
    y = y if weight is None else g("Mul", y, g.reshape(weight, shape))
    return y if bias is None else g("Add", y, g.reshape(bias, shape))


@translates("batch_norm")
def _batch_norm(
    g: Builder, x: Symbol, mean: Any, var: Any, weight: Any, bias: Any, training: bool,
    momentum: Any, eps: float, axis: Any, mask: Any, activation: Any, residual: Any,
    unbiased: bool, window: Any, counter: Any,
) -> str:  # fmt: skip
    require(x.dtype.kind == "f", "an integer input")
    axes = axes_of(x, axis)
    spaced = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    if training:
        require(mean is None and mask is None, "training with running statistics or a mask")
        others = [i for i in range(x.ndim) if i not in axes]
        y = _affine(g, _standardised(g, x, others, eps), weight, bias, spaced)
    elif axes == [1] and eps >= _SMALL_EPS:
        weight, bias = weight or np.ones(mean.shape), bias or np.zeros(mean.shape)
        y = g("BatchNormalization", x, weight, bias, mean, var, epsilon=float(eps))
    else:
        spread = _spread(g, g.reshape(var, spaced), eps)
        y = _affine(g, g("Div", g("Sub", x, g.reshape(mean, spaced)), spread), weight, bias, spaced)
    y = y if residual is None else g("Add", y, residual)
    y = y if activation is None else g("Relu", y)
    if mask is None:
        return y
    valid = [1 if i in axes else size for i, size in enumerate(x.shape)]
    return g("Where", g.reshape(g.cast(mask, bool_), valid), y, 0)


@translates("layer_norm")
def _layer_norm(g: Builder, x: Symbol, shape: Any, weight: Any, bias: Any, eps: float) -> str:
    shape = fixed([shape] if isinstance(shape, int | Size) else shape)
    if eps < _SMALL_EPS:
        return _affine(
            g, _standardised(g, x, list(range(-len(shape), 0)), eps), weight, bias, shape
        )
    scale = weight or np.ones(shape)
    return g("LayerNormalization", x, scale, bias, axis=-len(shape), epsilon=float(eps))


@translates("group_norm")
def _group_norm(g: Builder, x: Symbol, groups: int, weight: Any, bias: Any, eps: float) -> str:
    grouped = g("Reshape", x, g.ints([0, groups, -1]))  # 0 keeps a size
    y = g.reshape(_standardised(g, grouped, [2], eps), x.shape)
    return _affine(g, y, weight, bias, [-1, *[1] * (x.ndim - 2)])


in_float32("group_norm")
