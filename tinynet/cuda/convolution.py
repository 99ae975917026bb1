"""Convolution, as im2col around cuBLAS's products. 1x1 and depthwise filters need no columns."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import CHANNELS_LAST
from tinynet.core.windows import Window, output_size
from tinynet.cuda.launch import (
    MOST_PARTS,
    THREADS,
    Kernel,
    assign,
    blocks_for,
    dense,
    empty,
    struct,
)
from tinynet.cuda.products import add_to, matmul, product
from tinynet.cuda.reductions import summed
from tinynet.cuda.windows import VARIANTS, channels_first, divisors, empty_images, filled, plan_for

WORKSPACE = 2**28  # bytes of columns at a time
_POINTWISE = Window((1, 1))
_TAPS_FIRST = (1, 2, 3, 0)  # the order in which the depthwise kernels read their filters
_PIXELS_IN_A_PART = 32  # at least, in a depthwise filter's gradient

_im2col = Kernel("convolution.cu", "im2col", VARIANTS)
_col2im = Kernel("convolution.cu", "col2im", VARIANTS)
_depthwise = Kernel("convolution.cu", "depthwise", VARIANTS)
_depthwise_input_grad = Kernel("convolution.cu", "depthwise_input_grad", VARIANTS)
_depthwise_weight_grad = Kernel("convolution.cu", "depthwise_weight_grad", VARIANTS)


def conv2d(
    x: Array, weight: Array, bias: Array | None, y_shape: Shape, window: Window, groups: int
) -> Array:
    images, bias = dense(x, CHANNELS_LAST), dense(bias)
    if x.shape[1] == y_shape[1] == groups:
        filters = dense(weight, _TAPS_FIRST)
        plan = plan_for(x.shape, window, groups, images, filters)
        return filled(_depthwise, plan, y_shape, images, filters, bias)
    y, filters = empty_images(y_shape, x.dtype), _filters(weight, groups).swapaxes(-1, -2)
    rows = _by_group(y, groups)
    for pixels, columns in _unfolded(images, x.shape, window, groups):
        if groups == 1:
            product(columns, filters, rows[pixels])
        else:
            assign(rows[:, pixels], matmul(columns, filters, None))
    if bias is not None:
        add_to(y, bias)
    return channels_first(y)


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array | None, x_shape: Shape, window: Window, groups: int
) -> Array:
    images, bias = dense(dy, CHANNELS_LAST), dense(bias)
    if x_shape[1] == dy.shape[1] == groups:
        filters = dense(weight, _TAPS_FIRST)
        plan = plan_for(x_shape, window, groups, images, filters)
        return filled(_depthwise_input_grad, plan, x_shape, images, filters, bias)
    filters, rows = _filters(weight, groups), _by_group(images, groups)
    if window == _POINTWISE and groups == 1:
        return channels_first(matmul(rows, filters, bias).reshape(*images.shape[:3], -1))
    dx, area, width = empty_images(x_shape, dy.dtype), math.prod(dy.shape[2:]), weight.shape[1]
    variant, geometry = plan_for(x_shape, window, width, dx)
    for pixels in _slices(x_shape, window, dy.itemsize):
        columns = matmul(rows[..., pixels, :], filters, None)
        reached = dx[pixels.start // area : -(-pixels.stop // area)]
        run = _run(pixels.start % area, pixels.stop - pixels.start, width // variant[2])
        count = reached.size // variant[2]
        _col2im(variant, blocks_for(count), columns, bias, geometry, run, count, reached)
    return channels_first(dx)


def conv2d_weight_grad(
    dy: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    slopes, images = dense(dy, CHANNELS_LAST), dense(x, CHANNELS_LAST)
    if x.shape[1] == dy.shape[1] == groups:
        variant, geometry = plan_for(x.shape, window, groups, slopes, images)
        pixels, packs = dy.size // groups, math.prod(weight_shape) // variant[2]
        count = max(min(pixels // _PIXELS_IN_A_PART, MOST_PARTS * THREADS // packs), 1)
        parts, blocks = empty((count, *weight_shape), x.dtype), blocks_for(count * packs)
        _depthwise_weight_grad(variant, blocks, slopes, images, geometry, pixels, count, parts)
        return summed(parts, x.dtype)
    rows = _by_group(slopes, groups).swapaxes(-1, -2)
    runs = _unfolded(images, x.shape, window, groups)
    terms = (matmul(rows[..., run], columns, None) for run, columns in runs)
    total = next(terms)
    for term in terms:
        add_to(total, term)
    return dense(channels_first(total.reshape(weight_shape[0], *window.size, -1)))


def _unfolded(
    images: Array, x_shape: Shape, window: Window, groups: int
) -> Iterator[tuple[slice, Array]]:
    """Runs of output pixels, each with what its windows hold, as :func:`_by_group` has it."""
    if window == _POINTWISE:
        yield slice(None), _by_group(images, groups)
        return
    width = x_shape[1] // groups
    variant, geometry = plan_for(x_shape, window, width, images)
    for pixels in _slices(x_shape, window, images.itemsize):
        shape = pixels.stop - pixels.start, math.prod(window.size) * width
        columns = empty(shape if groups == 1 else (groups, *shape), images.dtype)
        run = _run(pixels.start, shape[0], width // variant[2])
        count = groups * -(-shape[0] // 4) * shape[1] // variant[2]  # a thread takes four pixels
        _im2col(variant, blocks_for(count), images, geometry, run, count, columns)
        yield pixels, columns


def _slices(x_shape: Shape, window: Window, itemsize: int) -> list[slice]:
    """The output pixels of the whole batch, in runs whose columns fit the workspace."""
    total = x_shape[0] * math.prod(output_size(window, x_shape[2:]))
    step = max(WORKSPACE // (math.prod(window.size) * x_shape[1] * itemsize), 1)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


@lru_cache(maxsize=1024)
def _run(first: int, pixels: int, width: int) -> Any:
    return struct("Run", [first, pixels, *divisors(-(-pixels // 4), width)])


def _filters(weight: Array, groups: int) -> Array:
    """As (filters, values), or (groups, filters, values), with the values in im2col's order."""
    shape = (len(weight),) if groups == 1 else (groups, len(weight) // groups)
    return dense(weight, CHANNELS_LAST).reshape(*shape, -1)


def _by_group(images: Array, groups: int) -> Array:
    """A view of dense NHWC images as (pixels, channels), or (groups, pixels, channels)."""
    if groups == 1:
        return images.reshape(-1, images.shape[3])
    return images.reshape(-1, groups, images.shape[3] // groups).swapaxes(0, 1)
