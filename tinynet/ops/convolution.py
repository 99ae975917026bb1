"""Convolution. Its forward pass and its two gradients differentiate into one another."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images, promise
from tinynet.autograd.recording import factors_needed
from tinynet.core.dtypes import Shape
from tinynet.core.tensor import Tensor
from tinynet.core.windows import Pair, Window
from tinynet.cpu.signatures import remembered
from tinynet.ops.padding import pad
from tinynet.ops.products import bias_gradient
from tinynet.ops.shape import reshaped_to_read

Size: TypeAlias = int | Sequence[int]


def sizes(what: str, value: Size, count: int = 2) -> Any:
    """`value`, an integer or one for each spatial axis, as a tuple of `count` integers."""
    if type(value) is int:
        return (value,) * count
    if type(value) is tuple and len(value) == count and {*map(type, value)} == {int}:
        return value  # as a layer holds it
    listed = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(listed) not in (1, count) or not all(hasattr(size, "__index__") for size in listed):
        raise ValueError(f"{what} must be an integer or {count} of them, but got {value!r}")
    return tuple(map(operator.index, listed)) * (count // len(listed))


@remembered
def window_of(size: Size, stride: Size, padding: Size, dilation: Size, ceil: bool) -> Window:
    kernel, steps = sizes("kernel_size", size), sizes("stride", stride)
    return Window(kernel, steps, sizes("padding", padding), sizes("dilation", dilation), ceil)


def check_images(x: Tensor, spatial_axes: int) -> None:
    if x.array.ndim - spatial_axes not in (1, 2):
        layout = ["(N, C, L)", "(N, C, H, W)", "(N, C, D, H, W)"][spatial_axes - 1]
        raise ValueError(f"expected an input {layout}, with or without N, but got {x.shape}")


def _forward(x: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int) -> Tensor:
    shape, offsets = x.array.shape, None if bias is None else bias.array
    return record(
        "conv2d",
        dispatch.conv2d(x.array, weight.array, offsets, window, groups),
        (x, weight, bias),
        lambda grad: _input_grad(grad, weight, None, shape, window, groups),
        lambda grad: _weight_grad(grad, x, window, groups),
        bias_gradient,
        saved=factors_needed(x, weight),
    )


def _input_grad(
    dy: Tensor, weight: Tensor, bias: Tensor | None, shape: Shape, window: Window, groups: int
) -> Tensor:
    offsets = None if bias is None else bias.array
    return record(
        "conv_transpose2d",
        dispatch.conv2d_input_grad(dy.array, weight.array, offsets, shape, window, groups),
        (dy, weight, bias),
        lambda grad: _forward(grad, weight, None, window, groups),
        lambda grad: _weight_grad(dy, grad, window, groups),
        bias_gradient,
        saved=factors_needed(dy, weight),
    )


def _weight_grad(dy: Tensor, x: Tensor, window: Window, groups: int) -> Tensor:
    shape = x.array.shape
    return record(
        "conv2d_weight_grad",
        dispatch.conv2d_weight_grad(dy.array, x.array, window, groups),
        (dy, x),
        lambda grad: _forward(x, grad, None, window, groups),
        lambda grad: _input_grad(dy, grad, None, shape, window, groups),
    )


def padding_edges(padding: Size | str, kernel: Shape, stride: Shape, dilation: Shape) -> list[int]:
    """The padding on each edge, last axis first, as :func:`pad` takes it."""
    if not isinstance(padding, str):
        totals = [2 * size for size in sizes("padding", padding, len(kernel))]
    elif padding == "valid":
        totals = [0] * len(kernel)
    elif padding == "same" and max(stride) == 1:
        totals = [step * (size - 1) for size, step in zip(kernel, dilation, strict=True)]
    else:
        raise ValueError(
            "padding must be a size, 'valid', or 'same' at a stride of 1, "
            f"but got {padding!r} at stride {stride}"
        )
    return [edge for total in reversed(totals) for edge in (total // 2, total - total // 2)]


@op(F=True, widen=True)
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters (out, in / groups, height, width) over images (N, in, H, W).

    With stride s, dilation d, padding p and a filter of height K::

        y[o, i, j] = bias[o] + sum(weight[o, c, k, l] * x[c, s*i + d*k - p, s*j + d*l - p])
        output height = (H + 2*p - d*(K - 1) - 1) // s + 1

    `padding` may also be "valid" or "same". With `groups`, each filter sees only its share of the
    channels.

    >>> image = tn.arange(9.0).reshape(1, 1, 3, 3)
    >>> F.conv2d(image, tn.ones(1, 1, 2, 2)).tolist()
    [[[[8.0, 12.0], [20.0, 24.0]]]]
    """
    check_images(input, 2)
    if input.array.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    if weight.array.ndim != 4:
        raise ValueError(f"weight must be (out, in / groups, height, width), but is {weight.shape}")
    kernel: Pair = weight.array.shape[2:]
    if isinstance(padding, str):
        steps, spacing = sizes("stride", stride), sizes("dilation", dilation)
        left, right, top, bottom = padding_edges(padding, kernel, steps, spacing)
        if (left, top) != (right, bottom):
            input = pad(input, (0, right - left, 0, bottom - top))
        padding = (top, left)
    window = window_of(kernel, stride, padding, dilation, False)
    return like_images(_forward(input, weight, bias, window, groups), input, weight)


@op(F=True, widen=True)
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters (out, in / groups, length) over sequences (N, in, L).

    It is :func:`conv2d` with one axis, and takes the same arguments.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.conv1d(x.reshape(1, 1, 3), tn.tensor([[[-1.0, 1.0]]]))
    tensor([[[1., 2.]]])
    """
    check_images(input, 1)
    if weight.array.ndim != 3 or input.shape[-2] != weight.shape[1] * groups:
        raise ValueError(
            f"expected an input (N, in, L) and a weight (out, in / {groups}, length), "
            f"but got {input.shape} and {weight.shape}"
        )
    steps, spacing = (1, *sizes("stride", stride, 1)), (1, *sizes("dilation", dilation, 1))
    margin = padding if isinstance(padding, str) else (0, *sizes("padding", padding, 1))
    y = conv2d(as_images(input), as_images(weight), bias, steps, margin, spacing, groups)
    return promise(as_sequences(y, input))


def as_images(x: Tensor) -> Tensor:
    """Sequences (N, C, L) or (C, L) as images of height 1."""
    *batch, channels, length = x.array.shape
    return reshaped_to_read(x, (*(batch or [1]), channels, 1, length))


def as_sequences(images: Tensor, original: Tensor) -> Tensor:
    count, channels, _, length = images.array.shape
    return reshaped_to_read(images, (count, channels, length)[-original.array.ndim :])


def transposed_length(
    length: int, extra: int, size: int, stride: int, padding: int, dilation: int
) -> int:
    """What a transposed convolution makes of an axis, with `extra` for its output_padding."""
    if min(stride, dilation) < 1 or not 0 <= extra < max(stride, dilation):
        raise ValueError(
            "output_padding must be below the stride or the dilation, which must be positive, "
            f"but got {extra}, {stride} and {dilation}"
        )
    result = (length - 1) * stride - 2 * padding + dilation * (size - 1) + extra + 1
    if padding < 0 or result < 1:
        raise ValueError(f"padding must be from 0 up and leave an output, but got {padding}")
    return result


@op(F=True, widen=True)
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The transpose of :func:`conv2d`, with filters (in, out / groups, height, width).

    The output's height is ``(H - 1)*stride - 2*padding + dilation*(K - 1) + output_padding + 1``.

    >>> image = tn.arange(9.0).reshape(1, 1, 3, 3)
    >>> F.conv_transpose2d(image, tn.ones(1, 4, 2, 2), stride=2).shape
    (1, 4, 6, 6)
    """
    check_images(input, 2)
    if input.array.ndim == 3:
        options = (stride, padding, output_padding, groups, dilation)
        return conv_transpose2d(input[None], weight, bias, *options)[0]
    if weight.array.ndim != 4 or len(weight) != input.shape[1]:
        raise ValueError(
            "expected an input (N, in, H, W) and a weight (in, out / groups, height, width), "
            f"but got {input.shape} and {weight.shape}"
        )
    window = window_of(weight.array.shape[2:], stride, padding, dilation, False)
    steps = window.stride
    extras = sizes("output_padding", output_padding)
    image = map(transposed_length, input.shape[2:], extras, *window[:4])
    shape = (len(input), weight.shape[1] * groups, *image)
    if extras[0] >= steps[0] or extras[1] >= steps[1]:  # the output has room for more windows
        input = pad(input, (0, extras[1] // steps[1], 0, extras[0] // steps[0]))
    y = _input_grad(input, weight, bias, shape, window, groups)
    return like_images(y, input, weight)


@op(F=True, widen=True)
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The transpose of :func:`conv1d`, with filters (in, out / groups, length).

    It is :func:`conv_transpose2d` with one axis, and takes the same arguments.

    >>> F.conv_transpose1d(tn.tensor([[[1.0, 2.0]]]), tn.tensor([[[1.0, 10.0]]]), stride=2)
    tensor([[[ 1., 10.,  2., 20.]]])
    """
    check_images(input, 1)
    if weight.array.ndim != 3 or input.shape[-2] != len(weight):
        raise ValueError(
            "expected an input (N, in, L) and a weight (in, out / groups, length), "
            f"but got {input.shape} and {weight.shape}"
        )
    steps, gaps = (1, *sizes("stride", stride, 1)), (1, *sizes("dilation", dilation, 1))
    margins = (0, *sizes("padding", padding, 1))
    extras = (0, *sizes("output_padding", output_padding, 1))
    images, filters = as_images(input), as_images(weight)
    y = conv_transpose2d(images, filters, bias, steps, margins, extras, groups, gaps)
    return promise(as_sequences(y, input))
