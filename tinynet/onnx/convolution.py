"""Translations of the convolutions, and of the ops that cut out their windows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet.core.dtypes import int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import require, translates
from tinynet.ops.convolution import padding_edges, sizes


def windowed(g: Builder, x: Symbol, count: int, apply: Callable[[str], str]) -> str:
    """ONNX insists on an axis for samples and one for channels."""
    if x.ndim == count + 2:
        return apply(g.cast(x, g.result.dtype))
    return g("Squeeze", apply(g("Unsqueeze", x, g.ints([0]))), g.ints([0]))


@translates("conv1d", "conv2d", "conv3d")
def _conv(
    g: Builder, x: Symbol, w: Symbol, b: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> str:
    count = w.ndim - 2
    steps, gaps = sizes("stride", stride, count), sizes("dilation", dilation, count)
    edges = padding_edges(padding, w.shape[2:], steps, gaps)
    window: Any = {"strides": steps, "dilations": gaps, "pads": edges[-2::-2] + edges[::-2]}
    return windowed(g, x, count, lambda x: g("Conv", x, w, b, group=groups, **window))


@translates("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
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
    count = w.ndim - 2
    steps = sizes("stride", stride, count)
    # ONNX Runtime wants less output_padding than stride. Each whole stride is a row of zeros more.
    rows, rest = np.divmod(sizes("output_padding", extra, count), steps)
    window: Any = {
        "strides": steps,
        "pads": sizes("padding", padding, count) * 2,
        "output_padding": rest.tolist(),
        "dilations": sizes("dilation", dilation, count),
    }

    def convolved(x: str) -> str:
        if rows.any():
            x = g("Pad", x, g.ints([*[0] * (count + 4), *rows]))
        return g("ConvTranspose", x, w, b, group=groups, **window)

    return windowed(g, x, count, convolved)


@translates("unfold_axis")
def _unfold_axis(g: Builder, x: Symbol, dim: int, size: int, step: int) -> str:
    require(x.ndim, "a tensor without axes")
    axis = dim % x.ndim
    order = [*range(axis + 1), *range(axis + 2, x.ndim + 1), axis + 1]
    windows = g("Gather", x, _window_positions(g, x.name, axis, size, step, 1), axis=axis)
    return g("Transpose", windows, perm=order)


@translates("unfold")
def _unfold(g: Builder, x: Symbol, size: Any, dilation: Any, padding: Any, stride: Any) -> str:
    y = g("Pad", x, g.ints(sizes("padding", padding) * 2), 0, g.ints([-2, -1]))
    windows = zip(*(sizes("each size", given) for given in (size, stride, dilation)), strict=True)
    for axis, window in reversed(list(enumerate(windows, x.ndim - 2))):
        y = g("Gather", y, _window_positions(g, y, axis, *window), axis=axis)
    # From (..., rows, kernel rows, columns, kernel columns).
    rows = x.ndim - 2
    order = [*range(rows), rows + 1, rows + 3, rows, rows + 2]
    return g.reshape(g("Transpose", y, perm=order), g.result.shape)


def _window_positions(g: Builder, x: str, axis: int, size: int, step: int, gap: int) -> str:
    """A row for each window that fits along an axis of x."""
    length = g("Gather", g("Shape", x), g.cast(axis, int64))
    end = g("Sub", length, g.cast(gap * (size - 1), int64))
    starts = g("Range", g.cast(0, int64), end, g.cast(step, int64))
    return g("Add", g("Unsqueeze", starts, g.ints([1])), g.ints(range(0, size * gap, gap)))


@translates("fold")
def _fold(
    g: Builder, x: Symbol, image: Any, size: Any, dilation: Any, padding: Any, stride: Any
) -> str:
    window: Any = {"dilations": sizes("dilation", dilation), "strides": sizes("stride", stride)}
    window["pads"] = sizes("padding", padding) * 2
    shapes = g.ints(g.result.shape[-2:]), g.ints(sizes("kernel_size", size))
    return windowed(g, x, 1, lambda x: g("Col2Im", x, *shapes, **window))
