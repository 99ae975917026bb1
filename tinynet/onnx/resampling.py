"""Translations of padding and resizing."""

from typing import Any

import numpy as np

from tinynet import functional as F
from tinynet.core.dtypes import float32, float64, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import fixed, translates
from tinynet.ops.creation import arange


@translates("pad")
def _pad(g: Builder, x: Symbol, pad: Any, mode: str, value: Any) -> str:
    axes = range(x.ndim - 1, x.ndim - 1 - len(pad) // 2, -1)
    if mode == "constant":
        return g("Pad", x, g.ints([*pad[::2], *pad[1::2]]), value or 0, g.ints(axes))
    y = x.name
    for i, axis in enumerate(axes):  # padding the positions shows where each element comes from
        positions = arange(*fixed([x.shape[axis]]), device="cpu")
        y = g(
            "Gather", y, g.ints(F.pad(positions, pad[2 * i : 2 * i + 2], mode).tolist()), axis=axis
        )
    return y


@translates("interpolate")
def _interpolate(
    g: Builder, x: Symbol, size: Any, scale: Any, mode: str, corners: Any, coordinates: Any
) -> str:
    old, new = fixed(x.shape[2:]), fixed(g.result.shape[2:])
    is_nearest, scales = mode == "nearest", np.divide(new, old)
    if (scales % 1 == 0).all() and (size is not None or (scales == scale).all()) and not is_nearest:
        rule = "align_corners" if corners else coordinates or "half_pixel"
        factors = g.cast([1, 1, *scales], float32)
        return g("Resize", x, None, factors, mode="linear", coordinate_transformation_mode=rule)
    # Runtimes round the other cases their own way. Resizing the positions shows the op's way.
    y = x.name
    for axis, (length, count) in enumerate(zip(old, new, strict=True), 2):
        factor = scale[axis - 2] if isinstance(scale, list | tuple) else scale
        source = F.interpolate(
            arange(length, dtype=float64, device="cpu")[None, None],
            None if size is None else count,
            factor,
            mode if is_nearest else "linear",
            corners,
            coordinates=coordinates,
        ).numpy()[0, 0]
        low = source.astype(int64)
        below = g("Gather", y, g.constant(low), axis=axis)
        if is_nearest:
            y = below
            continue
        above = g("Gather", y, g.constant(np.minimum(low + 1, length - 1)), axis=axis)
        share = (source - low).reshape(-1, *[1] * (x.ndim - axis - 1))
        y = g("Add", g("Mul", below, 1 - share), g("Mul", above, share))
    return y
