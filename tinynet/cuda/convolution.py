"""Convolution, as im2col around cuBLAS's products."""

import math
from collections.abc import Iterator

from tinynet.core import gpus
from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window, output_size
from tinynet.cuda.launch import Kernel, blocks_for, dense, restored
from tinynet.cuda.windows import empty_images, geometry_of

WORKSPACE = 2**28  # bytes of columns at a time

_im2col = Kernel("convolution.cu", "im2col")
_col2im = Kernel("convolution.cu", "col2im")


def conv2d(
    x: Array, weight: Array, bias: Array | None, y_shape: Shape, window: Window, groups: int
) -> Array:
    y, filters = empty_images(y_shape, x), _filters(weight, groups).swapaxes(1, 2)
    for pixels, columns in _unfolded(x, window, groups):
        rows = _by_group(y, groups)[:, pixels]
        if groups == 1:
            columns[0].dot(filters[0], out=rows[0])
        else:
            rows[...] = columns @ filters
    if bias is not None:
        y += bias
    return restored(y, CHANNELS_LAST)


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array | None, x_shape: Shape, window: Window, groups: int
) -> Array:
    dx, geometry, area = (
        empty_images(x_shape, dy),
        geometry_of(x_shape, window),
        math.prod(dy.shape[2:]),
    )
    dx[...] = 0 if bias is None else bias
    filters, rows = _filters(weight, groups), _by_group(dense(dy, CHANNELS_LAST), groups)
    for pixels in _slices(x_shape, window, dy.itemsize):
        columns = dense(_products(rows[:, pixels], filters))
        images = dx[pixels.start // area : -(-pixels.stop // area)]
        span = pixels.start % area, columns.shape[1], images.size
        _col2im((dx.dtype,), blocks_for(images.size), columns, geometry, groups, *span, images)
    return restored(dx, CHANNELS_LAST)


def conv2d_weight_grad(
    dy: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    rows = _by_group(dense(dy, CHANNELS_LAST), groups).swapaxes(1, 2)
    parts = (_products(rows[..., at], columns) for at, columns in _unfolded(x, window, groups))
    total = sum(parts, next(parts))
    return dense(
        restored(total.reshape([weight_shape[axis] for axis in CHANNELS_LAST]), CHANNELS_LAST)
    )


def _unfolded(x: Array, window: Window, groups: int) -> Iterator[tuple[slice, Array]]:
    """Runs of output pixels, each with what its windows hold: (groups, pixels, values)."""
    images, geometry = dense(x, CHANNELS_LAST), geometry_of(x.shape, window)
    for pixels in _slices(x.shape, window, x.itemsize):
        count, values = pixels.stop - pixels.start, math.prod(window.size) * x.shape[1] // groups
        columns = gpus.cupy().empty((groups, count, values), x.dtype)
        blocks = blocks_for(columns.size)
        _im2col((x.dtype,), blocks, images, geometry, groups, pixels.start, count, columns)
        yield pixels, columns


def _slices(x_shape: Shape, window: Window, itemsize: int) -> list[slice]:
    """The output pixels of the whole batch, in runs whose columns fit the workspace."""
    total = x_shape[0] * math.prod(output_size(window, x_shape[2:]))
    step = max(WORKSPACE // (math.prod(window.size) * x_shape[1] * itemsize), 1)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def _products(a: Array, b: Array) -> Array:
    return a[0].dot(b[0])[None] if len(a) == 1 else a @ b


def _filters(weight: Array, groups: int) -> Array:
    """As (groups, filters, values), with the values in im2col's order."""
    return dense(weight, CHANNELS_LAST).reshape(groups, len(weight) // groups, -1)


def _by_group(images: Array, groups: int) -> Array:
    """A view of dense NHWC images as (groups, pixels, channels)."""
    return images.reshape(-1, groups, images.shape[3] // groups).swapaxes(0, 1)
