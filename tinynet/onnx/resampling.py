"""Translations of padding, resizing and warping."""

from collections.abc import Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.dtypes import float32, float64, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.sizes import Size
from tinynet.onnx.translations import fixed, require, translates
from tinynet.ops.creation import arange

_PAD_MODES = {"reflect": "reflect", "replicate": "edge"}
_NEAREST_SHIFTS = {"nearest": 0.0, "nearest-exact": 0.5}


@translates("pad")
def _pad(g: Builder, x: Symbol, pad: Any, mode: str, value: Any) -> str:
    axes = range(x.ndim - 1, x.ndim - 1 - len(pad) // 2, -1)
    edges = g.ints([*pad[::2], *pad[1::2]])
    if mode == "constant":
        return g("Pad", x, edges, value or 0, g.ints(axes))
    if mode in _PAD_MODES and min(fixed(pad), default=-1) >= 0:
        return g("Pad", x, edges, None, g.ints(axes), mode=_PAD_MODES[mode])
    y = x.name
    for i, axis in enumerate(axes):  # padding the positions shows where each element comes from
        positions = arange(*fixed([x.shape[axis]]), device="cpu")
        sources = F.pad(positions, pad[2 * i : 2 * i + 2], mode).tolist()
        y = g("Gather", y, g.ints(sources), axis=axis)
    return y


@translates("interpolate")
def _interpolate(
    g: Builder, x: Symbol, size: Any, scale: Any, mode: str, corners: Any, recompute: Any,
    *, coordinates: Any,
) -> str:  # fmt: skip
    """Runtimes round most cases their own way. Those are left to the op's own tables."""
    options: dict[str, Any]
    scales = list(scale) if isinstance(scale, Sequence) else [scale] * (x.ndim - 2)
    if mode in _NEAREST_SHIFTS:
        if size is None and set(scales) <= {1, 2, 4, 8} and x.dtype.kind == "f":
            options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return g("Resize", x, None, g.cast([1, 1, *scales], float32), **options)
        return _nearest(g, x, size, scales, _NEAREST_SHIFTS[mode], recompute)
    require(mode.endswith("linear"), f"along a free axis, the mode {mode!r}")
    rule = "align_corners" if corners else coordinates or "half_pixel"
    options = {"mode": "linear", "coordinate_transformation_mode": rule}
    if size is None:
        require(all(factor % 1 == 0 for factor in scales), "along a free axis, a fractional scale")
        return g("Resize", x, None, g.cast([1, 1, *scales], float32), **options)
    pairs = zip(x.shape[2:], g.result.shape[2:], strict=True)
    require(all(Size in map(type, pair) or pair[1] % pair[0] == 0 for pair in pairs), "this size")
    return g("Resize", x, None, None, g.ints(g.result.shape), **options)


def _nearest(g: Builder, x: Symbol, size: Any, scales: Any, shift: float, recompute: Any) -> str:
    """With the op's own arithmetic, since a rounding the other way would pick another pixel."""
    y = x.name
    for axis, scale in enumerate(scales, 2):
        length = g.cast(x.shape[axis], float64)
        if size is None:
            count = g("Floor", g("Mul", length, g.cast(scale, float64)))
        else:
            count = g.cast(g.result.shape[axis], float64)
        is_given = size is None and not recompute
        ratio = g.cast(1 / scale, float64) if is_given else g("Div", length, count)
        places = g("Range", g.cast(0, int64), g.converted(count, int64), g.cast(1, int64))
        places = g("Add", g.converted(places, float32), g.cast(shift, float32))
        sources = g.converted(g("Mul", places, g.converted(ratio, float32)), int64)
        last = g("Sub", g.cast(x.shape[axis], int64), g.cast(1, int64))
        y = g("Gather", y, g("Min", sources, last), axis=axis)
    return y


@translates("dispatch.resample")
def _resample(g: Builder, x: Symbol, axis: int, sources: Symbol, weights: Symbol) -> str:
    axis %= x.ndim
    spread = g.reshape(weights, [*weights.shape, *[1] * (x.ndim - axis - 1)])
    taps = g("Gather", x, g.cast(sources, int64), axis=axis)
    return g.reduce("Sum", g("Mul", taps, spread), [axis + 1], keepdim=False)


@translates("grid_sample")
def _grid_sample(g: Builder, x: Symbol, grid: Symbol, mode: str, padding: str, corners: Any) -> str:
    require(x.ndim == 4, "a volume")
    options: Any = {"mode": mode, "padding_mode": padding, "align_corners": int(bool(corners))}
    return g("GridSample", x, grid, **options)
