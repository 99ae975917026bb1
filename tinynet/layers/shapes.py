"""Layers that rearrange a tensor's elements."""

from collections.abc import Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module
from tinynet.ops.convolution import Size
from tinynet.ops.shape import flatten, unflatten

__all__ = [
    "ChannelShuffle", "Flatten", "Fold", "Identity", "PixelShuffle", "PixelUnshuffle", "Unflatten",
    "Unfold",
]  # fmt: skip


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer.

    >>> x = tn.ones(3)
    >>> nn.Identity(64, eps=0.1)(x) is x
    True
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Module):
    """Merges the axes from `start_dim` to `end_dim` inclusive; by default, all but the batch axis.

    >>> nn.Flatten()(tn.ones(8, 3, 16, 16)).shape
    (8, 768)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_dim, self.end_dim)


class Unflatten(Module):
    """Splits axis `dim` into axes of `unflattened_size`. One size may be -1, to be inferred.

    >>> nn.Unflatten(1, (-1, 2, 2))(tn.ones(8, 16)).shape
    (8, 4, 2, 2)
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return unflatten(input, self.dim, self.unflattened_size)


class PixelShuffle(Module):
    """From (..., C * r * r, H, W) to (..., C, H * r, W * r), where r is `upscale_factor`.

    >>> nn.PixelShuffle(2)(tn.ones(8, 12, 5, 5)).shape
    (8, 3, 10, 10)
    """

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module):
    """From (..., C, H * r, W * r) to (..., C * r * r, H, W), which undoes :class:`PixelShuffle`.

    >>> nn.PixelUnshuffle(2)(tn.ones(8, 3, 10, 10)).shape
    (8, 12, 5, 5)
    """

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Module):
    """Interleaves the `groups` runs of channels of (N, C, ...).

    >>> nn.ChannelShuffle(2)(tn.arange(6).reshape(1, 6, 1)).flatten()
    tensor([0, 3, 1, 4, 2, 5])
    """

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)


class Unfold(Module):
    """Each window of images (N, C, H, W) as a column: (N, C * the kernel's area, windows).

    The windows are those of :class:`Conv2d`, in row-major order.

    >>> nn.Unfold(4, stride=4)(tn.ones(8, 3, 12, 12)).shape
    (8, 48, 9)
    """

    def __init__(
        self, kernel_size: Size, dilation: Size = 1, padding: Size = 0, stride: Size = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding = kernel_size, dilation, padding
        self.stride = stride

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Module):
    """Puts the columns of :class:`Unfold` back into images, adding where windows overlap.

    >>> nn.Fold((12, 12), 4, stride=4)(tn.ones(8, 48, 9)).shape
    (8, 3, 12, 12)
    """

    def __init__(
        self,
        output_size: Size,
        kernel_size: Size,
        dilation: Size = 1,
        padding: Size = 0,
        stride: Size = 1,
    ) -> None:
        super().__init__()
        self.output_size, self.kernel_size, self.dilation = output_size, kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(
            input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride
        )
