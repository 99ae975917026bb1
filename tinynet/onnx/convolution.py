"""Translations of the convolutions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import fixed, translates
from tinynet.ops.convolution import padding_edges, sizes


def windowed(g: Builder, x: Symbol, count: int, apply: Callable[[str], str]) -> str:
    """ONNX insists on an axis for samples and one for channels."""
    fixed(x.shape[-count:])
    if x.ndim == count + 2:
        return apply(g.cast(x, g.result.dtype))
    return g("Squeeze", apply(g("Unsqueeze", x, g.ints([0]))), g.ints([0]))


@translates("conv1d", "conv2d")
def _conv(
    g: Builder, x: Symbol, w: Symbol, b: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> str:
    count = w.ndim - 2
    steps, gaps = sizes("stride", stride, count), sizes("dilation", dilation, count)
    edges = padding_edges(padding, w.shape[2:], steps, gaps)
    window: Any = {"strides": steps, "dilations": gaps, "pads": edges[-2::-2] + edges[::-2]}
    return windowed(g, x, count, lambda x: g("Conv", x, w, b, group=groups, **window))


@translates("conv_transpose2d")
def _conv_transpose(
    g: Builder,
    x: Symbol,
    w: Symbol,
    b: Any,
    stride: Any,
    padding: Any,
    extra: Any,
    groups: int,
    dilation: Any,
) -> str:
    steps = sizes("stride", stride)
    # ONNX Runtime wants less output_padding than stride. Each whole stride is a row of zeros more.
    rows, rest = np.divmod(sizes("output_padding", extra), steps)
    window: Any = {
        "strides": steps,
        "pads": sizes("padding", padding) * 2,
        "output_padding": rest.tolist(),
        "dilations": sizes("dilation", dilation),
    }

    def convolved(x: str) -> str:
        if rows.any():
            x = g("Pad", x, g.ints([0, 0, 0, 0, 0, 0, *rows]))
        return g("ConvTranspose", x, w, b, group=groups, **window)

    return windowed(g, x, 2, convolved)
