"""Pooling."""

import math

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape, float64, int32
from tinynet.core.windows import Window
from tinynet.portable._windows import channels_first, channels_last, framed, padded, taps


def max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    xp = namespace(x)
    best = xp.full((y_shape[0], *y_shape[2:], y_shape[1]), -math.inf, x.dtype)
    where = xp.full(best.shape, -1, int32)
    values = taps(padded(x, window, -math.inf), x.shape, window)
    for (_, _, value), position in zip(values, _positions(x, x.shape, window), strict=True):
        better = (value > best) | xp.isnan(value) | (where < 0)
        best, where = xp.where(better, value, best), xp.where(better, position, where)
    return channels_first(best), channels_first(where)


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    frame, dx = framed(dy, x_shape, window, 0, dy.dtype)
    views = taps(frame, x_shape, window)
    for (_, _, view), position in zip(views, _positions(dy, x_shape, window), strict=True):
        view += namespace(dy).where(channels_last(positions) == position, channels_last(dy), 0)
    return dx.copy(order="K")


def _positions(like: Array, shape: Shape, window: Window) -> list[Array]:
    """For each tap, the position in the image that it visits; -1 in the padding."""
    image = namespace(like).arange(shape[2] * shape[3], dtype=int32).reshape(1, 1, *shape[2:])
    return [view for _, _, view in taps(padded(image, window, -1), shape, window)]


def sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    total = sum(view.astype(float64) for _, _, view in taps(padded(x, window), x.shape, window))
    return channels_first((total * scale[..., None]).astype(x.dtype))


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    frame, dx = framed(dy, x_shape, window, 0, dy.dtype)
    share = channels_last(dy * scale)
    for _, _, view in taps(frame, x_shape, window):
        view += share
    return dx.copy(order="K")
