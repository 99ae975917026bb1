"""Pooling."""

from functools import lru_cache
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images, promise, promised
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Array, DType, Shape, int64
from tinynet.core.layout import channels_last, is_channels_last
from tinynet.core.tensor import Tensor, wrap
from tinynet.core.windows import Pair, Window, output_size
from tinynet.ops.convolution import Size, as_images, as_sequences, check_images, sizes, window_of
from tinynet.ops.indexing import added_at
from tinynet.ops.resampling import Taps, resampled


def pooling_window(
    size: Size, stride: Size | None, padding: Size, dilation: Size, ceil: bool
) -> Window:
    return window_of(size, size if stride is None else stride, padding, dilation, bool(ceil))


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
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """Average over windows that are chosen to give this output size. None keeps an axis.

    Output i of n averages the inputs from ``floor(i * H / n)`` up to ``ceil((i + 1) * H / n)``.

    >>> image = tn.arange(9.0).reshape(1, 1, 3, 3)
    >>> F.adaptive_avg_pool2d(image, 1)
    tensor([[[[4.]]]])
    """
    check_images(input, 2)
    image = input.array.shape[-2:]
    if isinstance(output_size, tuple | list) and len(output_size) == 2:
        output_size = [b if a is None else a for a, b in zip(output_size, image, strict=True)]
    wanted = sizes("output_size", output_size)
    if min(wanted + image) < 1:
        raise ValueError(f"sizes must be positive, but got {image} and output_size {wanted}")
    if image[0] % wanted[0] == image[1] % wanted[1] == 0:
        return avg_pool2d(input, (image[0] // wanted[0], image[1] // wanted[1]))
    check_floats("adaptive_avg_pool2d", input.array)
    tables = map(_average_taps, image, wanted)
    return like_images(resampled(input, dict(enumerate(tables, input.ndim - 2))), input)


@lru_cache(maxsize=64)
def _average_taps(length: int, count: int) -> Taps:
    edges = np.arange(count + 1)[:, None] * length
    starts, ends = edges[:-1] // count, (edges[1:] + count - 1) // count
    sources = starts + np.arange((ends - starts).max())
    return Taps(length, np.minimum(sources, length - 1), (sources < ends) / (ends - starts))
