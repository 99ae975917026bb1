"""Convolution of volumes, by the kernels for images.

Each slice of the output is an image, whose channels are those of all the slices that it reads.
"""

from tinynet.autograd import op, record
from tinynet.autograd.layouts import like_images
from tinynet.core.checks import check_shape
from tinynet.core.tensor import Tensor
from tinynet.core.windows import output_size
from tinynet.ops.convolution import (
    Size,
    check_images,
    conv2d,
    conv_transpose2d,
    padding_edges,
    sizes,
    transposed_length,
    window_of,
)
from tinynet.ops.padding import pad
from tinynet.ops.patches import Slide, folded, unfolded
from tinynet.ops.pointwise import unchanged
from tinynet.ops.shape import reshaped_to_read

# Volumes are handled as (N, D, H, W, groups, C / groups), and the taps go in before the last axis.
_DEPTH_AXIS, _TAP_AXIS = 1, 5


def _as_slices(volumes: Tensor) -> Tensor:
    """(N, D, H, W, ...) as channels-last images (N * D, C, H, W)."""
    count, depth, height, width = volumes.array.shape[:4]
    channels = volumes.shape[4:].numel()
    return reshaped_to_read(volumes, (count * depth, height, width, channels)).permute(0, 3, 1, 2)


def _as_volumes(slices: Tensor, count: int, depth: int, *channels: int) -> Tensor:
    shape = (count, depth, *slices.array.shape[2:], *channels)
    return reshaped_to_read(slices.permute(0, 2, 3, 1), shape)


def _finished(y: Tensor, input: Tensor, weight: Tensor) -> Tensor:
    """(N, D, H, W, C) as a result (N, C, D, H, W) that is no view."""
    volumes = y.permute(0, 4, 1, 2, 3)
    result = record("conv3d", volumes.array, (volumes,), unchanged, saved=())
    return like_images(result, input, weight)


@op(F=True, widen=True)
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters (out, in / groups, depth, height, width) over volumes (N, in, D, H, W).

    It is :func:`conv2d` with three axes, and takes the same arguments.

    >>> F.conv3d(tn.ones(1, 1, 3, 2, 2), tn.ones(1, 1, 2, 2, 2)).flatten()
    tensor([8., 8.])
    """
    check_images(input, 3)
    if input.array.ndim == 4:
        return conv3d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    if weight.array.ndim != 5 or groups < 1 or input.shape[1] != weight.shape[1] * groups:
        raise ValueError(
            f"expected an input (N, in, D, H, W) and a weight (out, in / {groups}, depth, height, "
            f"width), but got {input.shape} and {weight.shape}"
        )
    filters, members, *kernel = weight.array.shape
    steps, gaps = sizes("stride", stride, 3), sizes("dilation", dilation, 3)
    edges = padding_edges(padding, tuple(kernel), steps, gaps)
    x, margins = input, tuple(edges[-2::-2])
    if edges[::2] != edges[1::2]:
        x = pad(x, [edge - edges[i - i % 2] for i, edge in enumerate(edges)])
    along_depth = kernel[0], steps[0], margins[0], gaps[0]
    count, _, depth, height, _ = x.array.shape
    window = window_of(tuple(kernel[:2]), steps[:2], margins[:2], gaps[:2], False)
    slices, _ = output_size(window, (depth, height))

    grouped = x.permute(0, 2, 3, 4, 1).unflatten(4, (groups, members))
    stacked = unfolded(grouped, Slide(_DEPTH_AXIS, _TAP_AXIS, depth, slices, *along_depth))
    flat = weight.transpose(1, 2).flatten(1, 2)
    y = conv2d(_as_slices(stacked), flat, bias, steps[1:], margins[1:], gaps[1:], groups)
    return _finished(_as_volumes(y, count, slices, filters), input, weight)


@op(F=True, widen=True)
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The transpose of :func:`conv3d`, with filters (in, out / groups, depth, height, width).

    It is :func:`conv_transpose2d` with three axes, and takes the same arguments.

    >>> F.conv_transpose3d(tn.ones(1, 1, 3, 3, 3), tn.ones(1, 4, 2, 2, 2), stride=2).shape
    (1, 4, 6, 6, 6)
    """
    check_images(input, 3)
    if input.array.ndim == 4:
        options = (stride, padding, output_padding, groups, dilation)
        return conv_transpose3d(input[None], weight, bias, *options)[0]
    if weight.array.ndim != 5 or len(weight) != input.shape[1]:
        raise ValueError(
            "expected an input (N, in, D, H, W) and a weight (in, out / groups, depth, height, "
            f"width), but got {input.shape} and {weight.shape}"
        )
    steps, gaps = sizes("stride", stride, 3), sizes("dilation", dilation, 3)
    margins, extras = sizes("padding", padding, 3), sizes("output_padding", output_padding, 3)
    (count, _, slices, *_), (_, members, taps, *_) = input.array.shape, weight.array.shape
    along_depth = taps, steps[0], margins[0], gaps[0]
    depth = transposed_length(slices, extras[0], *along_depth)
    if bias is not None:
        check_shape("conv_transpose3d", "bias", bias.array, (groups * members,))

    images, flat = _as_slices(input.permute(0, 2, 3, 4, 1)), weight.transpose(1, 2).flatten(1, 2)
    y = conv_transpose2d(images, flat, None, steps[1:], margins[1:], extras[1:], groups, gaps[1:])
    stacked = _as_volumes(y, count, slices, groups, taps, members)
    y = folded(stacked, Slide(_DEPTH_AXIS, _TAP_AXIS, depth, slices, *along_depth)).flatten(4)
    return _finished(y if bias is None else y + bias, input, weight)
