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


@op(F=True, widen=True)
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

    >>> F.interpolate(tn.tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    lengths = input.array.shape[2:]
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
    targets = dict(enumerate(_targets(lengths, size, scale_factor), 2))
    if mode == "nearest":
        indices = {i: _nearest(input.array.shape[i], *targets[i], input.device) for i in targets}
        return like_images(take(input, indices, keep_layout=True), input)
    check_floats("interpolate", input.array)
    tables = {}
    for axis, (count, ratio) in targets.items():
        length = input.array.shape[axis]
        if count == length:
            ratio = 1  # as in PyTorch, whatever the scale_factor
        elif align_corners:
            ratio = (length - 1) / max(count - 1, 1)
        shift = 0.0 if align_corners or coordinates else 0.5
        tables[axis] = _linear_taps(length, count, ratio, shift)
    return like_images(resampled(input, tables), input)


@lru_cache(maxsize=64)
def _nearest(length: int, count: int, ratio: float, place: device) -> Array:
    sources = np.arange(count, dtype=float32) * ratio  # as PyTorch rounds, at a pixel's boundary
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
