"""Matrix products on cuBLAS, convolution as im2col around them, and pooling."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tinynet.core import gpus
from tinynet.core.dtypes import Array, Shape, int32
from tinynet.core.windows import Window, output_size
from tinynet.cuda.launch import Kernel, blocks_for, dense, restored, struct

WORKSPACE = 2**28  # bytes of columns at a time
_NHWC = (0, 2, 3, 1)

_im2col = Kernel("windows.cu", "im2col")
_col2im = Kernel("windows.cu", "col2im")
_max_pool = Kernel("windows.cu", "max_pool")
_max_pool_backward = Kernel("windows.cu", "max_pool_backward")
_sum_pool = Kernel("windows.cu", "sum_pool")
_sum_pool_backward = Kernel("windows.cu", "sum_pool_backward")


def matmul(a: Array, b: Array, bias: Array) -> Array:
    product = a.dot(b) if a.ndim == 2 else a @ b  # dot is CuPy's shortest way to cuBLAS
    if bias is not None:
        product += bias
    return product


def conv2d(
    x: Array, weight: Array, bias: Array, y_shape: Shape, window: Window, groups: int
) -> Array:
    y, filters = _images(y_shape, x), _filters(weight, groups).swapaxes(1, 2)
    for pixels, columns in _unfolded(x, window, groups):
        rows = _by_group(y, groups)[:, pixels]
        if groups == 1:
            columns[0].dot(filters[0], out=rows[0])
        else:
            rows[...] = columns @ filters
    if bias is not None:
        y += bias
    return restored(y, _NHWC)


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array, x_shape: Shape, window: Window, groups: int
) -> Array:
    dx, geometry, area = _images(x_shape, dy), _geometry(x_shape, window), math.prod(dy.shape[2:])
    dx[...] = 0 if bias is None else bias
    filters, rows = _filters(weight, groups), _by_group(dense(dy, _NHWC), groups)
    for pixels in _slices(x_shape, window, dy.itemsize):
        columns = dense(_products(rows[:, pixels], filters))
        images = dx[pixels.start // area : -(-pixels.stop // area)]
        span = pixels.start % area, columns.shape[1], images.size
        _col2im((dx.dtype,), blocks_for(images.size), columns, geometry, groups, *span, images)
    return restored(dx, _NHWC)


def conv2d_weight_grad(
    dy: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    rows = _by_group(dense(dy, _NHWC), groups).swapaxes(1, 2)
    parts = (_products(rows[..., at], columns) for at, columns in _unfolded(x, window, groups))
    total = sum(parts, next(parts))
    return dense(restored(total.reshape([weight_shape[axis] for axis in _NHWC]), _NHWC))


def _unfolded(x: Array, window: Window, groups: int) -> Iterator[tuple[slice, Array]]:
    """Runs of output pixels, each with what its windows hold: (groups, pixels, values)."""
    images, geometry = dense(x, _NHWC), _geometry(x.shape, window)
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
    return dense(weight, _NHWC).reshape(groups, len(weight) // groups, -1)


def _by_group(images: Array, groups: int) -> Array:
    """A view of dense NHWC images as (groups, pixels, channels)."""
    return images.reshape(-1, groups, images.shape[3] // groups).swapaxes(0, 1)


def max_pool2d(x: Array, y_shape: Shape, window: Window) -> tuple[Array, Array]:
    y = _images(y_shape, x)
    positions, geometry = gpus.cupy().empty(y.shape, int32), _geometry(x.shape, window)
    _max_pool((x.dtype,), blocks_for(y.size), dense(x, _NHWC), geometry, y.size, y, positions)
    return restored(y, _NHWC), restored(positions, _NHWC)


def max_pool2d_backward(dy: Array, positions: Array, x_shape: Shape, window: Window) -> Array:
    geometry = _geometry(x_shape, window)
    return _pooled(_max_pool_backward, dy, dense(positions, _NHWC), geometry, x_shape)


def sum_pool2d(x: Array, scale: Array, y_shape: Shape, window: Window) -> Array:
    return _pooled(_sum_pool, x, dense(scale), _geometry(x.shape, window), y_shape)


def sum_pool2d_backward(dy: Array, scale: Array, x_shape: Shape, window: Window) -> Array:
    return _pooled(_sum_pool_backward, dy, dense(scale), _geometry(x_shape, window), x_shape)


def _pooled(kernel: Kernel, x: Array, extra: Array, geometry: Any, shape: Shape) -> Array:
    out = _images(shape, x)
    kernel((x.dtype,), blocks_for(out.size), dense(x, _NHWC), extra, geometry, out.size, out)
    return restored(out, _NHWC)


def _images(shape: Shape, like: Array) -> Array:
    """Room for NCHW images of `shape`, as NHWC."""
    return gpus.cupy().empty(tuple(shape[axis] for axis in _NHWC), like.dtype)


@lru_cache(maxsize=1024)
def _geometry(x_shape: Shape, window: Window) -> Any:
    down, across = zip(x_shape[2:], output_size(window, x_shape[2:]), *window[:4], strict=True)
    return struct("Geometry", (*down, *across, x_shape[1]))
