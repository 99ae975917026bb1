"""Padding and resizing, one axis at a time."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from tinynet.autograd.recording import op, record
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import float32, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.indexing import take


@op
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add ``(before, after)`` elements to the last axis, then the one before it, and so on.

    A negative amount crops. `mode` is "constant", "reflect", "replicate" or "circular".
    """
    shape, xp = input.array.shape, input.xp
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        raise ValueError(f"pad must hold pairs, at most one for each axis of {shape}, but is {pad}")
    if mode not in (modes := ("constant", "reflect", "replicate", "circular")):
        raise ValueError(f"mode must be one of {modes}, but got {mode!r}")
    if value and mode != "constant":
        raise ValueError(f"only the mode 'constant' takes a value, but got {value} for {mode!r}")
    edges = [(0, 0)] * (len(shape) - len(pad) // 2) + [*zip(pad[::2], pad[1::2], strict=True)][::-1]
    if any(size + min(a, 0) + min(b, 0) < 0 for size, (a, b) in zip(shape, edges, strict=True)):
        raise ValueError(f"cannot crop more than there is, but got shape {shape} and pad {pad}")
    if mode == "constant":
        return _framed(input, edges, value or 0)
    result = input.clone() if not any(pad) else input
    for axis, (size, (before, after)) in enumerate(zip(shape, edges, strict=True)):
        if before or after:
            limit = {"reflect": size - 1, "circular": size}.get(mode, math.inf if size else 0)
            if max(before, after) > limit:
                raise ValueError(f"mode {mode!r} can add {limit} to an axis of {size}, not {pad}")
            index = xp.arange(-before, size + after)
            if mode == "reflect":
                index = size - 1 - abs(size - 1 - abs(index))
            index = index % size if mode == "circular" else index.clip(0, size - 1)
            result = take(result, index, axis)
    return result


def _framed(x: Tensor, edges: list[tuple[int, int]], value: float) -> Tensor:
    axes = [(size, *edge) for size, edge in zip(x.shape, edges, strict=True)]
    kept = x[tuple(slice(max(-a, 0), size - max(-b, 0)) for size, a, b in axes)]
    inside = tuple(slice(max(a, 0), size + a + min(b, 0)) for size, a, b in axes)
    frame = x.xp.full_like(x.array, value, shape=tuple(map(sum, axes)))
    frame[inside] = kept.array
    return record("pad", frame, (kept,), lambda grad: grad[inside])


@op
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    *,
    coordinates: str | None = None,
) -> Tensor:
    """Resize the axes after N and C. `mode` is "nearest", "linear", "bilinear" or "trilinear".

    The linear modes read output i from position ``(i + 0.5) * in / out - 0.5``; with
    `align_corners`, from ``i * (in - 1) / (out - 1)``; and with ``coordinates="asymmetric"``,
    which is PaddlePaddle's rule, from ``i * in / out``.
    """
    lengths, xp = input.array.shape[2:], input.xp
    linear_mode = {1: "linear", 2: "bilinear", 3: "trilinear"}.get(len(lengths))
    if not linear_mode or mode not in ("nearest", linear_mode) or 0 in lengths:
        raise ValueError(
            "expected (N, C) and 1 to 3 filled axes, and the mode 'nearest' or the linear one for "
            f"that many, but got shape {input.shape} and mode {mode!r}"
        )
    if coordinates not in (None, "asymmetric") or (coordinates and align_corners):
        raise ValueError(f"coordinates may be 'asymmetric', without align_corners: {coordinates!r}")
    if mode == "nearest" and align_corners is not None:
        raise ValueError("align_corners applies to the linear modes only, but mode is 'nearest'")
    targets, spatial = _targets(lengths, size, scale_factor), range(len(lengths))
    if mode == "nearest":  # in float32 as in PyTorch, which decides the pixels on a boundary
        result = input
        for axis, (count, ratio) in enumerate(targets, 2):
            source = xp.arange(count, dtype=float32) * ratio
            result = take(result, source.astype(int64).clip(0, input.shape[axis] - 1), axis)
        return result
    check_floats("interpolate", input.array)
    # With N and C innermost, every step moves long runs of memory.
    result = input.permute(*(axis + 2 for axis in spatial), 0, 1).contiguous()
    for axis, (count, ratio) in enumerate(targets):
        length = lengths[axis]
        if count == length:
            ratio = 1  # as in PyTorch, whatever the scale_factor
        elif align_corners:
            ratio = (length - 1) / max(count - 1, 1)
        half = 0.0 if align_corners or coordinates else 0.5
        source = ((xp.arange(count) + half) * ratio - half).clip(0, length - 1)
        low = source.astype(int64)
        share = wrap((source - low).astype(input.dtype).reshape(-1, *[1] * (input.ndim - axis - 1)))
        below, above = take(result, low, axis), take(result, xp.minimum(low + 1, length - 1), axis)
        result = below * (1 - share) + above * share
    return result.permute(-2, -1, *spatial).contiguous()


def _targets(lengths: Sequence[int], size: Any, scale_factor: Any) -> list[tuple[int, float]]:
    """For each axis, the new length and the input's pixels for each of the output's."""
    if (size is None) == (scale_factor is None):
        raise ValueError(f"give either size or scale_factor, but got {size} and {scale_factor}")
    given = scale_factor if size is None else size
    listed = list(given) if isinstance(given, Sequence) else [given] * len(lengths)
    pairs = list(zip(lengths, listed, strict=False))
    counts = [math.floor(a * b) if size is None else operator.index(b) for a, b in pairs]
    if len(listed) != len(lengths) or min(counts) < 1:
        raise ValueError(f"expected a positive new size for each of {lengths}, but got {given}")
    ratios = [float(1 / b if size is None else a / b) for a, b in pairs]
    return list(zip(counts, ratios, strict=True))
