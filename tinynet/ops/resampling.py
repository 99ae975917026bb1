"""Resizing, one axis at a time. Tables of what each output reads are made once for each size."""

import math
import operator
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images
from tinynet.core.checks import check_floats
from tinynet.core.devices import device
from tinynet.core.dtypes import Array, DType, float32, int64
from tinynet.core.tensor import Tensor
from tinynet.ops.indexing import take

_SMOOTH_MODES = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}  # by axes
_NEAREST_SHIFTS = {"nearest": 0.0, "nearest-exact": 0.5}


@op(F=True, widen=True)
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    coordinates: str | None = None,
) -> Tensor:
    """Resize the one to three axes after N and C, to `size` or by `scale_factor`.

    Args:
        mode: "nearest" reads output i from pixel ``floor(i * in / out)``, and "nearest-exact" from
            ``floor((i + 0.5) * in / out)``. "area" is adaptive average pooling. The smooth modes,
            "linear", "bilinear", "bicubic" and "trilinear", read around the position
            ``(i + 0.5) * in / out - 0.5``.
        align_corners: The smooth modes read around ``i * (in - 1) / (out - 1)`` instead.
        recompute_scale_factor: Take ``in / out`` from the rounded size, not from `scale_factor`.
        antialias: Widen a smooth mode's filter when shrinking, as Pillow does.
        coordinates: With "asymmetric", which is PaddlePaddle's rule, read around ``i * in / out``.

    >>> F.interpolate(tn.tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    lengths = input.array.shape[2:]
    smooth_modes = _SMOOTH_MODES.get(len(lengths), [])
    modes = [*_NEAREST_SHIFTS, "area", *smooth_modes]
    if not smooth_modes or mode not in modes or 0 in lengths:
        raise ValueError(
            f"expected (N, C) and 1 to 3 filled axes, and for these a mode in {modes}, "
            f"but got shape {input.shape} and mode {mode!r}"
        )
    if coordinates not in (None, "asymmetric") or (coordinates and (align_corners or antialias)):
        raise ValueError(
            f"coordinates may be 'asymmetric', without align_corners or antialias: {coordinates!r}"
        )
    if mode not in smooth_modes and (align_corners is not None or antialias):
        raise ValueError(f"align_corners and antialias need a smooth mode, but mode is {mode!r}")
    targets = _targets(lengths, size, scale_factor)
    if recompute_scale_factor:
        targets = _targets(lengths, [count for count, _ in targets], None)
    axes = {i + 2: (length, *targets[i]) for i, length in enumerate(lengths)}
    if mode in _NEAREST_SHIFTS:
        shift = _NEAREST_SHIFTS[mode]
        indices = {i: _nearest(*axis, shift, input.device) for i, axis in axes.items()}
        return like_images(take(input, indices, keep_layout=True), input)
    check_floats("interpolate", input.array)
    tables = {}
    for axis, (length, count, ratio) in axes.items():
        if align_corners:
            ratio = (length - 1) / (count - 1) if count > 1 else 0
        shift = 0.0 if align_corners or coordinates else 0.5
        if mode == "area":
            tables[axis] = average_taps(length, count)
        elif antialias:
            tables[axis] = _antialiased_taps(length, count, ratio, mode == "bicubic")
        elif mode == "bicubic":
            tables[axis] = _cubic_taps(length, count, ratio, shift)
        else:  # as in PyTorch, an axis that keeps its length is copied, whatever the scale_factor
            tables[axis] = _linear_taps(length, count, 1 if count == length else ratio, shift)
    return like_images(resampled(input, tables), input)


@op(F=True)
def upsample(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The older name of :func:`interpolate`.

    >>> F.upsample(tn.ones(1, 3, 4, 4), scale_factor=2).shape
    (1, 3, 8, 8)
    """
    return interpolate(input, size, scale_factor, mode, align_corners)


@op(F=True)
def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """:func:`interpolate` in the mode "nearest".

    >>> F.upsample_nearest(tn.tensor([[[0.0, 4.0]]]), scale_factor=2)
    tensor([[[0., 0., 4., 4.]]])
    """
    return interpolate(input, size, scale_factor)


@op(F=True)
def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """:func:`interpolate` in the mode "bilinear", with `align_corners`.

    >>> F.upsample_bilinear(tn.tensor([[[[0.0, 4.0]]]]), size=(1, 3))
    tensor([[[[0., 2., 4.]]]])
    """
    return interpolate(input, size, scale_factor, "bilinear", True)


@lru_cache(maxsize=64)
def _nearest(length: int, count: int, ratio: float, shift: float, place: device) -> Array:
    sources = (np.arange(count, dtype=float32) + shift) * ratio  # rounded as PyTorch's are
    return dispatch.transfer(sources.astype(int64).clip(0, length - 1), place)


class Taps:
    """A sparse matrix that resizes an axis of `length`: what each output reads, and how much."""

    def __init__(self, length: int, sources: Array, weights: Array) -> None:
        self.length, self.sources, self.weights = length, sources, weights
        self._copies: dict[tuple[DType, device], tuple[Array, Array]] = {}

    def like(self, x: Tensor) -> tuple[Array, Array]:
        """The sources and weights, on the device of x and in its type."""
        key = x.dtype, x.device
        if key not in self._copies:
            weights = dispatch.transfer(self.weights.astype(x.dtype), x.device)
            self._copies[key] = dispatch.transfer(self.sources, x.device), weights
        return self._copies[key]

    @cached_property
    def transposed(self) -> "Taps":
        outputs, taps = np.nonzero(self.weights)
        by_source = np.argsort(self.sources[outputs, taps], kind="stable")
        outputs, taps = outputs[by_source], taps[by_source]
        rows = self.sources[outputs, taps]
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        shape = self.length, columns.max() + 1
        sources, weights = np.zeros(shape, int64), np.zeros(shape)
        sources[rows, columns], weights[rows, columns] = outputs, self.weights[outputs, taps]
        return Taps(len(self.sources), sources, weights)


@lru_cache(maxsize=64)
def _linear_taps(length: int, count: int, ratio: float, shift: float) -> Taps:
    positions = ((np.arange(count) + shift) * ratio - shift).clip(0, length - 1)
    below = positions.astype(int64)
    sources = np.stack([below, np.minimum(below + 1, length - 1)], 1)
    return Taps(length, sources, np.stack([1 - (positions - below), positions - below], 1))


def _cubic(distance: Array, sharpness: float) -> Array:
    """Keys's cubic filter, which reaches two pixels each way."""
    d = np.minimum(np.abs(distance), 2)
    near = ((sharpness + 2) * d - (sharpness + 3)) * d * d + 1
    return np.where(d <= 1, near, sharpness * (((d - 5) * d + 8) * d - 4))


@lru_cache(maxsize=64)
def _cubic_taps(length: int, count: int, ratio: float, shift: float) -> Taps:
    positions = (np.arange(count)[:, None] + shift) * ratio - shift
    sources = np.floor(positions).astype(int64) + np.arange(-1, 3)
    return Taps(length, sources.clip(0, length - 1), _cubic(sources - positions, -0.75))


@lru_cache(maxsize=64)
def _antialiased_taps(length: int, count: int, ratio: float, is_cubic: bool) -> Taps:
    stretch = max(ratio, 1)
    centres, reach = (np.arange(count)[:, None] + 0.5) * ratio, stretch * (2 if is_cubic else 1)
    sources = np.floor(centres - reach + 0.5).astype(int64) + np.arange(2 * math.ceil(reach) + 1)
    distances = (sources + 0.5 - centres) / stretch
    weights = _cubic(distances, -0.5) if is_cubic else np.maximum(1 - np.abs(distances), 0)
    weights *= (sources >= 0) & (sources < length)
    return Taps(length, sources.clip(0, length - 1), weights / weights.sum(1, keepdims=True))


@lru_cache(maxsize=64)
def average_taps(length: int, count: int) -> Taps:
    """The windows of adaptive pooling. A short one repeats its last source, with a weight of 0."""
    edges = np.arange(count + 1)[:, None] * length
    starts, ends = edges[:-1] // count, (edges[1:] + count - 1) // count
    sources = starts + np.arange((ends - starts).max())
    return Taps(length, np.minimum(sources, ends - 1), (sources < ends) / (ends - starts))


def resampled(x: Tensor, tables: dict[int, Taps]) -> Tensor:
    """x, resized along each axis in `tables`."""
    # The innermost axis has no long runs of memory, so it goes while the tensor is smallest.
    grows = math.prod(len(taps.sources) / taps.length for taps in tables.values()) > 1
    for axis in sorted(tables, reverse=grows):
        x = _along(x, axis, tables[axis])
    return x


def _along(x: Tensor, axis: int, taps: Taps) -> Tensor:
    y = dispatch.resample(x.array, axis, *taps.like(x))
    return record("resample", y, (x,), lambda grad: _along(grad, axis, taps.transposed), saved=())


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
