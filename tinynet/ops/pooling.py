"""Pooling over windows of a given size. Sequences and volumes go through the images' kernels."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images, promise, promised
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Array, DType, Shape, float16, int64
from tinynet.core.layout import channels_last, is_channels_last
from tinynet.core.tensor import Tensor, wrap
from tinynet.core.windows import Pair, Window, output_size
from tinynet.ops.convolution import Size, as_images, as_sequences, check_images, sizes, window_of
from tinynet.ops.indexing import added_at
from tinynet.ops.shape import reshaped_to_read

Sizes: TypeAlias = tuple[Shape, Shape, Shape, Shape]  # kernel size, stride, padding and dilation


def pooling_window(
    size: Size, stride: Size | None, padding: Size, dilation: Size, ceil: bool
) -> Window:
    return window_of(
        size, size if stride in (None, (), []) else stride, padding, dilation, bool(ceil)
    )


@op(F=True)
def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest value in each window. The stride is the kernel size unless it is given.

    The input is (N, C, H, W) or (C, H, W). With `ceil_mode` a last window may hang over the edge.
    `return_indices` adds the position ``row * W + column`` of each value.

    >>> image = tn.arange(9.0).reshape(1, 1, 3, 3)
    >>> F.max_pool2d(image, 2, stride=1).tolist()
    [[[[4.0, 5.0], [7.0, 8.0]]]]
    """
    check_images(input, 2)
    x = input if input.ndim == 4 else input[None]
    shape, window = x.array.shape, pooling_window(kernel_size, stride, padding, dilation, ceil_mode)
    y, positions = dispatch.max_pool2d(x.array, window)

    def kernel(grad: Tensor) -> Tensor:
        return wrap(dispatch.max_pool2d_backward(grad.array, positions, shape, window))

    def formula(grad: Tensor, needed: object) -> list[Tensor]:
        index = (0, 1, dispatch.copy(positions, dtype=int64))
        return [added_at(grad, index, (*shape[:2], shape[2] * shape[3]), None).reshape(shape)]

    results = [record("max_pool2d", y, (x,), kernel, higher_order=formula, saved=())]
    if return_indices:
        results.append(wrap(dispatch.copy(positions, dtype=int64)))
    results = [like_images(y, x) if x is input else promise(y)[0] for y in results]
    return tuple(results) if return_indices else results[0]


@op(F=True)
def max_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """:func:`max_pool2d` for sequences (N, C, L).

    >>> F.max_pool1d(tn.tensor([[[1.0, 3.0, 4.0, 2.0]]]), 2)
    tensor([[[3., 4.]]])
    """
    check_images(input, 1)
    result = max_pool2d(
        as_images(input),
        (1, *sizes("kernel_size", kernel_size, 1)),
        None if stride is None else (1, *sizes("stride", stride, 1)),
        (0, *sizes("padding", padding, 1)),
        (1, *sizes("dilation", dilation, 1)),
        ceil_mode,
        return_indices,
    )
    order = None
    if input.ndim == 3 and (return_indices or input.requires_grad):  # then PyTorch keeps the layout
        (n, c, length), (*outer, step) = input.array.shape, promised(input).strides
        if is_channels_last((n, c, 1, length), (*outer, step * length, step)):
            order = channels_last(3)
    if return_indices:
        return tuple(promise(as_sequences(part, input), order) for part in result)
    return promise(as_sequences(result, input), order)


@op(F=True, widen=True)
def avg_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The average of each window. The stride is the kernel size unless it is given.

    The input is (N, C, H, W) or (C, H, W). Padding counts as zeros, unless `count_include_pad` is
    False. `divisor_override` replaces the count.

    >>> image = tn.arange(9.0).reshape(1, 1, 3, 3)
    >>> F.avg_pool2d(image, 2, stride=1).tolist()
    [[[[2.0, 3.0], [5.0, 6.0]]]]
    """
    check_images(input, 2)
    check_floats("avg_pool2d", input.array)
    if divisor_override == 0:
        raise ValueError("divisor_override must not be 0")
    x = input if input.ndim == 4 else input[None]
    window = pooling_window(kernel_size, stride, padding, 1, ceil_mode)
    scale = _shares(
        window, x.array.shape[2:], count_include_pad, divisor_override, x.dtype, x.device
    )
    y = _sum_pool(x, scale, window)
    return like_images(y, x) if x is input else promise(y)[0]


@lru_cache(maxsize=64)
def _shares(
    window: Window, image: Pair, with_padding: bool, divisor: int | None, dtype: DType, place: Any
) -> Array:
    """One over the number of values in each window."""
    counts, places = [], output_size(window, image)
    for length, count, size, stride, padding in zip(image, places, *window[:3], strict=True):
        starts, margin = np.arange(count) * stride - padding, padding * with_padding
        counts.append(np.minimum(starts + size, length + margin) - np.maximum(starts, -margin))
    total = np.full(places, divisor) if divisor else np.outer(*counts)
    return dispatch.transfer((1 / total).astype(dtype), place)


def _sum_pool(x: Tensor, scale: Array, window: Window) -> Tensor:
    shape = x.array.shape
    y = dispatch.sum_pool2d(x.array, scale, window)
    return record("avg_pool2d", y, (x,), lambda grad: _spread(grad, scale, shape, window), saved=())


def _spread(dy: Tensor, scale: Array, shape: Shape, window: Window) -> Tensor:
    dx = dispatch.sum_pool2d_backward(dy.array, scale, shape, window)
    return record("avg_unpool2d", dx, (dy,), lambda grad: _sum_pool(grad, scale, window))


@op(F=True, widen=True)
def avg_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """:func:`avg_pool2d` for sequences (N, C, L).

    >>> F.avg_pool1d(tn.tensor([[[1.0, 3.0, 4.0, 2.0]]]), 2)
    tensor([[[2., 3.]]])
    """
    check_images(input, 1)
    (size,), (step,), (margin,), _ = window_sizes(1, kernel_size, stride, padding)
    window = (1, size), (1, step), (0, margin)
    y = avg_pool2d(as_images(input), *window, ceil_mode, count_include_pad)
    return promise(as_sequences(y, input))


def window_sizes(
    axes: int, size: Size, stride: Size | None, padding: Size, dilation: Size = 1
) -> Sizes:
    """Each setting for each axis. The stride is the size unless it is given."""
    kernel = sizes("kernel_size", size, axes)
    steps = kernel if stride in (None, (), []) else sizes("stride", stride, axes)
    return kernel, steps, sizes("padding", padding, axes), sizes("dilation", dilation, axes)


# A volume is pooled in two steps: each slice as an image, and then the depth, as the height of an
# image that has a column for each pixel of a slice.


def _slices(volumes: Tensor) -> Tensor:
    *_, channels, depth, height, width = volumes.array.shape
    count = len(volumes) if volumes.ndim == 5 else 1
    return reshaped_to_read(volumes.transpose(-4, -3), (count * depth, channels, height, width))


def _columns(slices: Tensor, depth: int) -> Tensor:
    count, channels, height, width = slices.array.shape
    shape = (count // depth, depth, channels, height * width)
    return reshaped_to_read(slices, shape).transpose(1, 2)


def _volumes(columns: Tensor, slices: Tensor, input: Tensor) -> Tensor:
    shape = (*columns.array.shape[:3], *slices.array.shape[2:])
    volumes = reshaped_to_read(columns, shape[-input.ndim :])
    return like_images(volumes, input) if input.ndim == 5 else promise(volumes)


def _in_two_steps(window: Sizes, input: Tensor) -> tuple[Sizes, Sizes]:
    """The window within a slice, and the one along the depth."""
    check_images(input, 3)
    if not input.array.shape[-3]:
        raise ValueError(f"the kernel must fit the padded input, but its shape is {input.shape}")
    size, stride, padding, dilation = window
    along_depth = (size[0], 1), (stride[0], 1), (padding[0], 0), (dilation[0], 1)
    return (size[1:], stride[1:], padding[1:], dilation[1:]), along_depth


@op(F=True)
def max_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """:func:`max_pool2d` for volumes (N, C, D, H, W). A position counts through all three axes.

    >>> F.max_pool3d(tn.arange(16.0).reshape(1, 1, 4, 2, 2), 2).flatten()
    tensor([ 7., 15.])
    """
    if input.array.dtype == float16:  # its gradient adds up in both steps, and is rounded once
        settings = kernel_size, stride, padding, dilation, ceil_mode
        y, positions = max_pool3d(input.float(), *settings, return_indices=True)
        return (y.half(), positions) if return_indices else y.half()
    window = window_sizes(3, kernel_size, stride, padding, dilation)
    in_slice, along_depth = _in_two_steps(window, input)
    depth, height, width = input.array.shape[-3:]
    first = max_pool2d(_slices(input), *in_slice, ceil_mode, return_indices)
    slices = first[0] if return_indices else first
    second = max_pool2d(_columns(slices, depth), *along_depth, ceil_mode, return_indices)
    if not return_indices:
        return _volumes(second, slices, input)
    layers = (second[1] // (slices.shape[2] * slices.shape[3])).clamp(min=0)
    positions = layers * (height * width) + _columns(first[1], depth).gather(2, layers)
    return _volumes(second[0], slices, input), _volumes(positions, slices, input)


@op(F=True, widen=True)
def avg_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """:func:`avg_pool2d` for volumes (N, C, D, H, W).

    >>> F.avg_pool3d(tn.arange(16.0).reshape(1, 1, 4, 2, 2), 2).flatten()
    tensor([ 3.5, 11.5])
    """
    in_slice, along_depth = _in_two_steps(window_sizes(3, kernel_size, stride, padding), input)
    options = ceil_mode, count_include_pad
    slices = avg_pool2d(_slices(input), *in_slice[:3], *options, divisor_override)
    columns = _columns(slices, input.array.shape[-3])
    y = avg_pool2d(columns, *along_depth[:3], *options, 1 if divisor_override else None)
    return _volumes(y, slices, input)
