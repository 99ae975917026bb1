"""Translations of the pooling ops."""

import math
from functools import partial
from typing import Any

import numpy as np

from tinynet import functional as F
from tinynet.core.dtypes import float64, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.convolution import windowed
from tinynet.onnx.translations import (
    TRANSLATIONS,
    fixed,
    require,
    translates,
)
from tinynet.ops.convolution import sizes
from tinynet.ops.creation import eye, ones


def _pool_window(
    g: Builder, x: Symbol, count: int, size: Any, stride: Any, padding: Any, dilation: Any
) -> dict[str, Any]:
    """Runtimes disagree on ceil_mode, so the far edges are padded to give the right size."""
    given = (size, size if stride is None else stride, padding, dilation)
    kernel, steps, near, gaps = (sizes("each size", value, count) for value in given)
    lengths = fixed(x.shape[-count:])
    axes = zip(lengths, g.result.shape[-count:], kernel, steps, near, gaps, strict=True)
    far = [max((out - 1) * s + d * (k - 1) + 1 - length - p, 0) for length, out, k, s, p, d in axes]
    return {"kernel_shape": kernel, "strides": steps, "dilations": gaps, "pads": [*near, *far]}


def _max_pool(
    count: int,
    g: Builder,
    x: Symbol,
    size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil: bool,
    with_indices: bool,
) -> Any:
    window = _pool_window(g, x, count, size, stride, padding, dilation)
    pads, kernel = window["pads"], window["kernel_shape"]
    overhangs = any(pad >= length for pad, length in zip(pads, kernel * 2, strict=True))
    if with_indices:
        require(x.ndim == count + 2 and not overhangs, "return_indices with this window or rank")
        y, flat = g("MaxPool", x, outputs=2, **window)
        return [y, g("Mod", flat, g.cast(math.prod(x.shape[2:]), int64))]

    def pooled(x: str) -> str:
        if overhangs:  # ONNX Runtime wants less padding than kernel
            x = g("Pad", x, g.ints(window.pop("pads")), -math.inf, g.ints(range(-count, 0)))
        return g("MaxPool", x, **window)

    return windowed(g, x, count, pooled)


TRANSLATIONS |= {"max_pool1d": partial(_max_pool, 1), "max_pool2d": partial(_max_pool, 2)}


@translates("avg_pool2d")
def _avg_pool(
    g: Builder,
    x: Symbol,
    size: Any,
    stride: Any,
    padding: Any,
    ceil: bool,
    with_padding: bool,
    divisor: Any,
) -> str:
    window = _pool_window(g, x, 2, size, stride, padding, 1)
    del window["dilations"]
    y = windowed(g, x, 2, lambda x: g("AveragePool", x, **window))
    # That divides by the number of real pixels. An image of ones shows what the op does instead.
    blank = ones(1, *x.shape[-2:], dtype=float64, device="cpu")
    factor = F.avg_pool2d(blank, size, stride, padding, ceil, with_padding, divisor).numpy()[0]
    return y if np.allclose(factor, 1, 0, 1e-12) else g("Mul", y, factor)


@translates("adaptive_avg_pool2d")
def _adaptive_avg_pool(g: Builder, x: Symbol, size: Any) -> str:
    image, wanted = fixed(x.shape[-2:]), g.result.shape[-2:]
    if wanted == (1, 1):
        return windowed(g, x, 2, lambda x: g("GlobalAveragePool", x))
    # Each axis is pooled by a matrix, which is what the op makes of the identity.
    rows, columns = (
        F.adaptive_avg_pool2d(eye(old, dtype=float64, device="cpu")[None], (None, new)).numpy()[0]
        for old, new in zip(image, wanted, strict=True)
    )
    return g("MatMul", rows.T, g("MatMul", x, columns))
