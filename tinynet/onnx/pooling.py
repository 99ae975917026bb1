"""Translations of the pooling ops."""

import math
from functools import partial
from typing import Any

from tinynet import functional
from tinynet.core.dtypes import float64, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.convolution import windowed
from tinynet.onnx.translations import TRANSLATIONS, fixed, require
from tinynet.ops.convolution import sizes
from tinynet.ops.creation import ones
from tinynet.ops.resampling import average_taps


def _window(
    count: int, size: Any, stride: Any, padding: Any, dilation: Any, ceil: bool
) -> dict[str, Any]:
    """Runtimes disagree on ceil_mode, so the far edges are padded to give the right size."""
    given = (size, stride or size, padding, dilation)
    kernel, steps, near, gaps = (sizes("each size", value, count) for value in given)
    axes = zip(kernel, steps, near, gaps, strict=True)
    far = [min(p + (s - 1) * ceil, d * (k - 1)) for k, s, p, d in axes]
    return {"kernel_shape": kernel, "strides": steps, "dilations": gaps, "pads": [*near, *far]}


def _max_pool(
    count: int, g: Builder, x: Symbol, size: Any, stride: Any, padding: Any, dilation: Any,
    ceil: bool, with_indices: bool,
) -> Any:  # fmt: skip
    window = _window(count, size, stride, padding, dilation, ceil)
    pads, kernel = window["pads"], window["kernel_shape"]
    overhangs = any(pad >= length for pad, length in zip(pads, kernel * 2, strict=True))
    if with_indices:
        require(x.ndim == count + 2 and not overhangs, "return_indices with this window or rank")
        y, flat = g("MaxPool", x, outputs=2, **window)
        return [y, g("Mod", flat, g("ReduceProd", g.ints(x.shape[2:]), keepdims=0))]

    def pooled(x: str) -> str:
        if overhangs:  # ONNX Runtime wants less padding than kernel
            x = g("Pad", x, g.ints(window.pop("pads")), -math.inf, g.ints(range(-count, 0)))
        return g("MaxPool", x, **window)

    return windowed(g, x, count, pooled)


def _avg_pool(
    count: int, g: Builder, x: Symbol, size: Any, stride: Any, padding: Any, ceil: bool,
    with_padding: bool, divisor: Any,
) -> str:  # fmt: skip
    window = _window(count, size, stride, padding, 1, ceil)
    del window["dilations"]
    factor: Any = math.prod(window["kernel_shape"]) / divisor if divisor else 1
    counts_padding = with_padding and any(window["pads"][:count])
    if counts_padding and ceil and not divisor:
        # Only part of the far padding counts. An image of ones shows what the op makes of it.
        blank = ones(1, *fixed(x.shape[-count:]), dtype=float64, device="cpu")
        average = getattr(functional, f"avg_pool{count}d")
        factor = average(blank, size, stride, padding, ceil).numpy()[0]
        counts_padding = False
    window["count_include_pad"] = int(bool(counts_padding or divisor))
    y = windowed(g, x, count, lambda x: g("AveragePool", x, **window))
    return y if isinstance(factor, int) else g("Mul", y, factor)


def _adaptive_avg_pool(count: int, g: Builder, x: Symbol, size: Any) -> str:
    require(g.result.shape[-count:] == (1,) * count, "along a free axis, any output size but 1")
    return windowed(g, x, count, lambda x: g("GlobalAveragePool", x))


def _adaptive_max_pool(count: int, g: Builder, x: Symbol, size: Any) -> str:
    y = x.name
    for axis in range(x.ndim - count, x.ndim):
        length, wanted = x.shape[axis], g.result.shape[axis]
        if wanted == 1:
            y = g.reduce("Max", y, [axis])
        elif wanted != length:
            sources = average_taps(*fixed([length, wanted])).sources.astype(int64)
            y = g.reduce("Max", g("Gather", y, g.constant(sources), axis=axis), [axis + 1], False)
    return y


def _max_unpool(
    count: int, g: Builder, x: Symbol, indices: Symbol, size: Any, stride: Any, padding: Any,
    output_size: Any,
) -> str:  # fmt: skip
    planes = g.ints([*[0] * (x.ndim - count), -1])  # 0 keeps a size
    zeros = g("Expand", 0, g.ints(g.result.shape))
    flat = [g("Reshape", part, planes) for part in (zeros, g.cast(indices, int64), x)]
    return g.reshape(g("ScatterElements", *flat, axis=-1), g.result.shape)


for _count in (1, 2, 3):
    TRANSLATIONS[f"max_unpool{_count}d"] = partial(_max_unpool, _count)
    TRANSLATIONS[f"max_pool{_count}d"] = partial(_max_pool, _count)
    TRANSLATIONS[f"adaptive_avg_pool{_count}d"] = partial(_adaptive_avg_pool, _count)
    TRANSLATIONS[f"adaptive_max_pool{_count}d"] = partial(_adaptive_max_pool, _count)
TRANSLATIONS |= {
    "avg_pool1d": lambda g, x, size, stride, padding, ceil, with_padding: _avg_pool(
        1, g, x, size, stride, padding, ceil, with_padding, None
    ),
    "avg_pool2d": partial(_avg_pool, 2),
    "avg_pool3d": partial(_avg_pool, 3),
}
