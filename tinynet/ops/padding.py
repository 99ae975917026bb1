"""Padding and cropping."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images, promise
from tinynet.core.devices import device
from tinynet.core.dtypes import Array
from tinynet.core.layout import order_of
from tinynet.core.tensor import Tensor
from tinynet.ops.indexing import take

# Where position a, which may lie outside an axis of length b, is read from.
_SOURCES = {
    "reflect": "b - 1 - abs(b - 1 - abs(a))",
    "replicate": "minimum(maximum(a, 0), b - 1)",
    "circular": "a % b",
}


@op(F=True)
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add ``(before, after)`` elements to the last axis, then the one before it, and so on.

    A negative amount crops. `mode` is "constant", "reflect", "replicate" or "circular".

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.pad(x, (1, 2), value=9)
    tensor([ 9., -1.,  0.,  2.,  9.,  9.])
    """
    shape = input.array.shape
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        raise ValueError(f"pad must hold pairs, at most one for each axis of {shape}, but is {pad}")
    if mode not in (modes := ("constant", "reflect", "replicate", "circular")):
        raise ValueError(f"mode must be one of {modes}, but got {mode!r}")
    if value and mode != "constant":
        raise ValueError(f"only the mode 'constant' takes a value, but got {value} for {mode!r}")
    given = list(zip(pad[::2], pad[1::2], strict=True))
    edges = [(0, 0)] * (len(shape) - len(given)) + given[::-1]
    if any(size + min(a, 0) + min(b, 0) < 0 for size, (a, b) in zip(shape, edges, strict=True)):
        raise ValueError(f"cannot crop more than there is, but got shape {shape} and pad {pad}")
    if mode == "constant":
        return like_images(_framed(input, edges, value or 0), input)
    indices = {}
    for axis, (size, (before, after)) in enumerate(zip(shape, edges, strict=True)):
        if before or after:
            indices[axis] = _sources(mode, size, before, after, input.device)
    padded = take(input, indices, keep_layout=True)
    return promise(padded) if mode == "circular" else like_images(padded, input)


@lru_cache(maxsize=64)
def _sources(mode: str, size: int, before: int, after: int, place: device) -> Array:
    """For each position along a padded axis, the one that it is read from."""
    start, length = 0, size
    if mode == "circular":  # it wraps around what is left after cropping
        start, length = max(-before, 0), size + min(before, 0) + min(after, 0)
    limit = {"reflect": size - 1, "circular": length}.get(mode, math.inf if size else 0)
    if max(before, after) > limit:
        raise ValueError(
            f"mode {mode!r} can add {limit} to an axis of {length}, not {before, after}"
        )
    positions = dispatch.map("sub", dispatch.arange(size + before + after, place), before + start)
    return dispatch.map(_SOURCES[mode] + " + c", positions, length, start)


def _framed(x: Tensor, edges: list[tuple[int, int]], value: float) -> Tensor:
    if min(map(min, edges), default=0) < 0:
        ends = zip(x.shape, edges, strict=True)
        x = x[tuple(slice(max(-a, 0), size - max(-b, 0)) for size, (a, b) in ends)]
        edges = [(max(a, 0), max(b, 0)) for a, b in edges]
    array = x.array
    shape = [a + size + b for size, (a, b) in zip(array.shape, edges, strict=True)]
    frame = dispatch.empty(shape, array.dtype, x.device, order_of(array.shape, array.strides))
    inside: Any = ()
    for size, (before, after) in zip(array.shape, edges, strict=True):
        if before:
            dispatch.map("copy", value, out=frame[(*inside, slice(before))])
        if after:
            dispatch.map("copy", value, out=frame[(*inside, slice(before + size, None))])
        inside += (slice(before, before + size),)
    dispatch.copy(array, out=frame[(*inside, ...)])
    return record("pad", frame, (x,), lambda grad: grad[inside], saved=())
