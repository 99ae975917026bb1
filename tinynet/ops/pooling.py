"""Pooling."""

from functools import lru_cache
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import engine
from tinynet.autograd.recording import op, record
from tinynet.core import devices
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Array, DType, Shape, int64
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.core.windows import Pair, Window, output_size
from tinynet.ops.convolution import Size, check_images, sizes
from tinynet.ops.shape import stack


def pooling_window(
    size: Size, stride: Size | None, padding: Size, dilation: Size, ceil: bool
) -> Window:
    steps = sizes("stride", size if stride is None else stride)
    kernel, margin = sizes("kernel_size", size), sizes("padding", padding)
    return Window(kernel, steps, margin, sizes("dilation", dilation), bool(ceil))


@op
def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest value in each window. The stride is the kernel size unless it is given."""
    check_images(input, 2)
    x = input if input.ndim == 4 else input[None]
    shape, window = x.shape, pooling_window(kernel_size, stride, padding, dilation, ceil_mode)
    y, positions = dispatch.max_pool2d(x.array, window)

    def gradient(grad: Tensor) -> Any:
        if not mode.grad_enabled:
            return wrap(dispatch.max_pool2d_backward(grad.array, positions, shape, window))
        # With the positions fixed it is a gather, whose gradient does not depend on its input.
        blank = wrap(grad.xp.zeros(shape, grad.dtype)).requires_grad_()
        picked = blank.flatten(2).gather(2, wrap(positions).flatten(2))
        return engine.grad(picked, blank, grad.flatten(2), create_graph=True)[0]

    results = [record("max_pool2d", y, (x,), gradient)]
    if return_indices:
        results.append(wrap(positions.astype(int64)))
    results = results if x is input else [result[0] for result in results]
    return tuple(results) if return_indices else results[0]


@op
def max_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """:func:`max_pool2d` for sequences (N, C, L)."""
    check_images(input, 1)
    result = max_pool2d(
        input.unsqueeze(-2),
        (1, *sizes("kernel_size", kernel_size, 1)),
        None if stride is None else (1, *sizes("stride", stride, 1)),
        (0, *sizes("padding", padding, 1)),
        (1, *sizes("dilation", dilation, 1)),
        ceil_mode,
        return_indices,
    )
    return tuple(part.squeeze(-2) for part in result) if return_indices else result.squeeze(-2)


@op
def avg_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The average of each window. The stride is the kernel size unless it is given."""
    check_images(input, 2)
    check_floats("avg_pool2d", input.array)
    if divisor_override == 0:
        raise ValueError("divisor_override must not be 0")
    x = input if input.ndim == 4 else input[None]
    window = pooling_window(kernel_size, stride, padding, 1, ceil_mode)
    scale = _shares(window, x.shape[2:], count_include_pad, divisor_override, x.dtype, x.device)
    y = _sum_pool(x, scale, window)
    return y if x is input else y[0]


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
    return devices.transfer((1 / total).astype(dtype), place)


def _sum_pool(x: Tensor, scale: Array, window: Window) -> Tensor:
    shape = x.shape
    y = dispatch.sum_pool2d(x.array, scale, window)
    return record("avg_pool2d", y, (x,), lambda grad: _spread(grad, scale, shape, window))


def _spread(dy: Tensor, scale: Array, shape: Shape, window: Window) -> Tensor:
    dx = dispatch.sum_pool2d_backward(dy.array, scale, shape, window)
    return record("avg_unpool2d", dx, (dy,), lambda grad: _sum_pool(grad, scale, window))


@op
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """Average over windows that are chosen to give this output size. None keeps an axis."""
    check_images(input, 2)
    image = input.shape[-2:]
    if isinstance(output_size, tuple | list) and len(output_size) == 2:
        output_size = [b if a is None else a for a, b in zip(output_size, image, strict=True)]
    wanted = sizes("output_size", output_size)
    if min(wanted + image) < 1:
        raise ValueError(f"sizes must be positive, but got {image} and output_size {wanted}")
    if image[0] % wanted[0] == image[1] % wanted[1] == 0:
        return avg_pool2d(input, (image[0] // wanted[0], image[1] // wanted[1]))
    result = input
    for axis, length, count in zip((-2, -1), image, wanted, strict=True):
        lines = result.transpose(axis, -1)
        spans = [slice(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
        means = [lines[..., span].mean(-1) for span in spans]
        result = stack(means, -1).transpose(axis, -1)
    return result
