"""Layers without parameters that change a tensor's shape."""

from collections.abc import Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module
from tinynet.ops.convolution import Size
from tinynet.ops.shape import flatten, unflatten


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


class _MaxPool(Module):
    _pool: Any

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding, self.dilation)
        return self._pool(input, *window, self.ceil_mode, self.return_indices)


class MaxPool1d(_MaxPool):
    """The largest value in each window, from (N, C, L) to (N, C, L_out). N may be left out.

    ``L_out = (L + 2*padding - dilation*(kernel_size - 1) - 1) // stride + 1``

    Args:
        stride: The distance between windows; by default, `kernel_size`.
        padding: How much to add at each end. It counts as minus infinity.
        dilation: The distance between a window's elements.
        return_indices: Return a pair: the values, and the position of each along L.
        ceil_mode: Round L_out up, which keeps a last window that hangs over the end.

    >>> nn.MaxPool1d(2)(tn.tensor([[[1.0, 3.0, 4.0, 2.0]]]))
    tensor([[[3., 4.]]])
    """

    _pool = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPool):
    """The largest value in each window, from (N, C, H, W) to (N, C, H_out, W_out).

    ``H_out = (H + 2*padding - dilation*(kernel_size - 1) - 1) // stride + 1``

    N may be left out. Each size is an int or a pair (height, width).

    Args:
        stride: The distance between windows; by default, `kernel_size`.
        padding: How much to add at each edge. It counts as minus infinity.
        dilation: The distance between a window's elements.
        return_indices: Return a pair: the values, and the position ``row * W + column`` of each.
        ceil_mode: Round the output's size up, which keeps windows that hang over the edge.

    >>> nn.MaxPool2d(2)(tn.arange(16.0).reshape(1, 1, 4, 4)).tolist()
    [[[[5.0, 7.0], [13.0, 15.0]]]]
    """

    _pool = staticmethod(F.max_pool2d)


class AvgPool2d(Module):
    """The average of each window, from (N, C, H, W) to (N, C, H_out, W_out).

    ``H_out = (H + 2*padding - kernel_size) // stride + 1``

    N may be left out. Each size is an int or a pair (height, width).

    Args:
        stride: The distance between windows; by default, `kernel_size`.
        padding: How many zeros to add at each edge.
        ceil_mode: Round the output's size up, which keeps windows that hang over the edge.
        count_include_pad: Whether the padding counts among a window's values.
        divisor_override: Divide each window's sum by this, rather than by its count.

    >>> nn.AvgPool2d(2)(tn.arange(16.0).reshape(1, 1, 4, 4)).tolist()
    [[[[2.5, 4.5], [10.5, 12.5]]]]
    """

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        return F.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class AdaptiveAvgPool2d(Module):
    """Averages images (N, C, H, W) of any height and width to `output_size`.

    That is an int or a pair, in which None keeps an axis as it is. Output i of n averages the
    inputs from ``floor(i * H / n)`` up to, but not including, ``ceil((i + 1) * H / n)``.

    >>> nn.AdaptiveAvgPool2d(1)(tn.ones(8, 3, 16, 16)).shape
    (8, 3, 1, 1)
    """

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)


class Upsample(Module):
    """Resizes the one to three axes after (N, C), as :func:`~tinynet.functional.interpolate` does.

    Args:
        size: The new length of those axes, or one for each. Give this or `scale_factor`.
        scale_factor: What to multiply their lengths by, rounding down.
        mode: "nearest", or for one, two or three axes "linear", "bilinear" or "trilinear".
        align_corners: The linear modes read output i from position ``(i + 0.5) * in / out - 0.5``,
            or with this from ``i * (in - 1) / (out - 1)``, which keeps the end values in place.

    >>> nn.Upsample(scale_factor=2, mode="linear")(tn.tensor([[[0.0, 4.0]]]))
    tensor([[[0., 1., 3., 4.]]])
    """

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners = align_corners

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(input, self.size, self.scale_factor, self.mode, self.align_corners)
