"""Cutting the windows out of an axis and adding them back, and moving pixels among channels."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.core.tensor import Tensor
from tinynet.core.windows import Window, output_size
from tinynet.ops.convolution import Size, check_images, sizes, window_of


class Slide(NamedTuple):
    """How a window moves along one axis, and where its taps go in the result."""

    axis: int
    tap_axis: int
    length: int  # of the axis
    count: int  # type: ignore[assignment]  # of the windows
    size: int
    stride: int
    padding: int
    dilation: int

    def taps(self, patches: Any, whole: Any) -> Iterator[tuple[Any, Any, list[Any]]]:
        """For each tap: its part of `patches`, what that visits of `whole`, and its padding."""
        before = (slice(None),) * self.axis
        for tap in range(self.size):
            offset = tap * self.dilation - self.padding
            first = min(max(math.ceil(-offset / self.stride), 0), self.count)
            end = max(min(math.ceil((self.length - offset) / self.stride), self.count), first)
            start = max(offset + first * self.stride, 0)
            visited = slice(start, start + (end - first) * self.stride, self.stride)
            own = patches[(*(slice(None),) * self.tap_axis, tap)]
            outside = [own[(*before, part)] for part in (slice(first), slice(end, None))]
            yield own[(*before, slice(first, end))], whole[(*before, visited)], outside


def unfolded(x: Tensor, slide: Slide) -> Tensor:
    """A row-major copy of x with an axis of windows in place of `slide.axis`, and one of taps."""
    shape = list(x.array.shape)
    shape[slide.axis] = slide.count
    shape.insert(slide.tap_axis, slide.size)
    patches = dispatch.empty(shape, x.dtype, x.device)
    for part, visited, outside in slide.taps(patches, x.array):
        if part.size:
            dispatch.copy(visited, out=part)
        for zeros in outside:
            if zeros.size:
                dispatch.map("copy", 0, out=zeros)
    return record("unfold", patches, (x,), lambda grad: folded(grad, slide), saved=())


def folded(patches: Tensor, slide: Slide) -> Tensor:
    """The transpose of :func:`unfolded`: each tap is added where it came from."""
    shape = list(patches.array.shape)
    del shape[slide.tap_axis]
    shape[slide.axis] = slide.length
    total = dispatch.full(shape, 0, patches.dtype, patches.device)
    for part, visited, _ in slide.taps(patches.array, total):
        dispatch.map("add", visited, part, out=visited)
    return record("fold", total, (patches,), lambda grad: unfolded(grad, slide), saved=())


def _slides(window: Window, image: Any, rank: int) -> tuple[Slide, Slide]:
    """The two steps from (..., H, W) to (..., kernel height, kernel width, rows, columns)."""
    down, across = zip(image, output_size(window, image), *window[:4], strict=True)
    return Slide(rank - 1, rank - 2, *across), Slide(rank - 1, rank - 2, *down)


@op(F=True, widen=True)
def unfold(
    input: Tensor, kernel_size: Size, dilation: Size = 1, padding: Size = 0, stride: Size = 1
) -> Tensor:
    """Each window of images (N, C, H, W) as a column: (N, C * the kernel's area, windows).

    The windows are those of :func:`conv2d`, in row-major order. N may be left out.

    >>> F.unfold(tn.arange(6.0).reshape(1, 1, 2, 3), 2).tolist()
    [[[0.0, 1.0], [1.0, 2.0], [3.0, 4.0], [4.0, 5.0]]]
    """
    check_images(input, 2)
    window = window_of(kernel_size, stride, padding, dilation, False)
    across, down = _slides(window, input.array.shape[-2:], input.ndim)
    return unfolded(unfolded(input, across), down).flatten(-2).flatten(-4, -2)


@op(F=True, widen=True)
def fold(
    input: Tensor,
    output_size: Size,
    kernel_size: Size,
    dilation: Size = 1,
    padding: Size = 0,
    stride: Size = 1,
) -> Tensor:
    """Put the columns that :func:`unfold` makes back into images, adding where windows overlap.

    >>> F.fold(tn.ones(1, 4, 2), output_size=(2, 3), kernel_size=2).tolist()
    [[[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]]
    """
    shape, window = input.array.shape, window_of(kernel_size, stride, padding, dilation, False)
    across, down = _slides(window, sizes("output_size", output_size), len(shape) + 1)
    area, count = down.size * across.size, down.count * across.count
    if len(shape) not in (2, 3) or shape[-2] % area or shape[-1] != count:
        raise ValueError(f"expected (N, C * {area}, {count}), with or without N, but got {shape}")
    patches = input.reshape(*shape[:-2], shape[-2] // area, *window.size, down.count, across.count)
    return folded(folded(patches, down), across)


@op(tn=True, F=True)
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """From (..., C * r * r, H, W) to (..., C, H * r, W * r): channels become neighbouring pixels.

    >>> F.pixel_shuffle(tn.arange(4).reshape(4, 1, 1), 2).tolist()
    [[[0, 1], [2, 3]]]
    """
    shape, r = input.array.shape, upscale_factor
    if len(shape) < 3 or r < 1 or shape[-3] % r**2:
        raise ValueError(f"expected (..., C * r * r, H, W) for r = {r}, but got {shape}")
    *batch, channels, height, width = shape
    blocks = input.reshape(*batch, channels // r**2, r, r, height, width)
    blocks = blocks.permute(*range(len(batch) + 1), -2, -4, -1, -3)
    return _merged(blocks, *batch, channels // r**2, height * r, width * r)


@op(tn=True, F=True)
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """From (..., C, H * r, W * r) to (..., C * r * r, H, W), which undoes :func:`pixel_shuffle`.

    >>> F.pixel_unshuffle(tn.arange(4).reshape(1, 2, 2), 2).tolist()
    [[[0]], [[1]], [[2]], [[3]]]
    """
    shape, r = input.array.shape, downscale_factor
    if len(shape) < 3 or r < 1 or shape[-2] % r or shape[-1] % r:
        raise ValueError(f"expected (..., C, H * r, W * r) for r = {r}, but got {shape}")
    *batch, channels, height, width = shape
    blocks = input.reshape(*batch, channels, height // r, r, width // r, r)
    blocks = blocks.permute(*range(len(batch) + 1), -3, -1, -4, -2)
    return _merged(blocks, *batch, channels * r**2, height // r, width // r)


@op(tn=True, F=True)
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the `groups` runs of channels of (N, C, ...), as ShuffleNet does.

    >>> F.channel_shuffle(tn.arange(6).reshape(1, 6, 1), 2).flatten()
    tensor([0, 3, 1, 4, 2, 5])
    """
    shape = input.array.shape
    if len(shape) < 3 or groups < 1 or shape[1] % groups:
        raise ValueError(f"{groups} groups must divide C of (N, C, L, ...), but got {shape}")
    return _merged(input.unflatten(1, (groups, shape[1] // groups)).transpose(1, 2), *shape)


def _merged(blocks: Tensor, *shape: int) -> Tensor:
    """`blocks` in `shape`, and never a view of them."""
    result = blocks.reshape(shape)
    return result.clone() if result._storage is blocks._storage else result
