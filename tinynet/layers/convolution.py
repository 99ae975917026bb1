"""Convolution layers."""

from collections.abc import Callable
from typing import Any

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType
from tinynet.core.tensor import Tensor
from tinynet.layers.linear import Weighted
from tinynet.ops.convolution import Size, padding_edges, sizes


class _Conv(Weighted):
    _axes: int
    _convolve: Callable[..., Tensor]
    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        name = type(self).__name__
        modes = ["zeros"] if self._transposed else ["zeros", "reflect", "replicate", "circular"]
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups must divide both channel counts, "
                f"but got {groups} for {in_channels} and {out_channels}"
            )
        if padding_mode not in modes:
            raise ValueError(f"{name}: padding_mode must be in {modes}, but got {padding_mode!r}")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = sizes(f"{name}: kernel_size", kernel_size, self._axes)
        self.stride = sizes(f"{name}: stride", stride, self._axes)
        self.dilation = sizes(f"{name}: dilation", dilation, self._axes)
        if not isinstance(padding, str):
            padding = sizes(f"{name}: padding", padding, self._axes)
        self.padding, self.groups, self.padding_mode = padding, groups, padding_mode
        if self._transposed:
            shape = (in_channels, out_channels // groups, *self.kernel_size)
        else:
            shape = (out_channels, in_channels // groups, *self.kernel_size)
        super().__init__(shape, out_channels if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            edges = padding_edges(padding, self.kernel_size, self.stride, self.dilation)
            input = F.pad(input, edges, self.padding_mode)
            padding = 0
        window = (self.stride, padding, self.dilation)
        return self._convolve(input, self.weight, self.bias, *window, self.groups)


class Conv1d(_Conv):
    """Slides learned filters over sequences, from (N, in_channels, L) to (N, out_channels, L_out).

    With kernel size K, stride s, padding p and dilation d::

        y[o, i] = bias[o] + sum(weight[o, c, k] * x[c, s*i + d*k - p] for c, k)
        L_out = (L + 2*p - d*(K - 1) - 1) // s + 1

    N may be left out. `weight` is (out_channels, in_channels / groups, K). It and the bias start
    uniform in ``±1 / sqrt(n)``, where n is the number of weights in one filter.

    Args:
        padding: How much to add at each end, "valid" for none, or "same" to keep L at stride 1.
        dilation: The distance between a filter's taps.
        groups: Splits the channels into this many sets, each with filters of its own.
        padding_mode: What the padding holds: "zeros", "reflect", "replicate" or "circular".

    >>> nn.Conv1d(3, 5, kernel_size=3, dilation=2)(tn.ones(8, 3, 20)).shape
    (8, 5, 16)
    """

    _axes, _convolve = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Slides learned filters over images (N, in_channels, H, W), with one for each output channel.

    The result is (N, out_channels, H_out, W_out), and N may be left out. With kernel size K,
    stride s, padding p and dilation d, each an int or a pair (height, width)::

        y[o, i, j] = bias[o] + sum(weight[o, c, k, l] * x[c, s*i + d*k - p, s*j + d*l - p]
                                   for c, k, l)
        H_out = (H + 2*p - d*(K - 1) - 1) // s + 1

    `weight` is (out_channels, in_channels / groups, K, K). It and the bias start uniform in
    ``±1 / sqrt(n)``, where n is the number of weights in one filter.

    Args:
        padding: How much to add at each edge, "valid" for none, or "same" to keep H and W at
            stride 1.
        dilation: The distance between a filter's taps.
        groups: Splits the channels into this many sets, each with filters of its own. With
            ``groups=in_channels`` the convolution is depthwise.
        padding_mode: What the padding holds: "zeros", "reflect", "replicate" or "circular".

    >>> nn.Conv2d(3, 5, kernel_size=3, stride=2, padding=1)(tn.ones(8, 3, 16, 16)).shape
    (8, 5, 8, 8)
    """

    _axes, _convolve = 2, staticmethod(F.conv2d)


class ConvTranspose2d(_Conv):
    """The transpose of :class:`Conv2d`, which enlarges images (N, in_channels, H, W).

    The result is (N, out_channels, H_out, W_out), and N may be left out. It starts as the bias,
    and each input pixel adds a scaled filter to it. With kernel size K, stride s, padding p and
    dilation d, each an int or a pair (height, width)::

        y[o, s*i + d*k - p, s*j + d*l - p] += weight[c, o, k, l] * x[c, i, j]
        H_out = (H - 1)*s - 2*p + d*(K - 1) + output_padding + 1

    `weight` is (in_channels, out_channels / groups, K, K). It and the bias start uniform in
    ``±1 / sqrt(n)``, where n is the size of ``weight[0]``.

    Args:
        padding: How much to cut from each edge of the output.
        output_padding: Extra rows at the bottom and columns at the right, to choose among the
            sizes that a strided Conv2d maps to H and W. It is below the stride or the dilation.
        groups: Splits the channels into this many sets, each with filters of its own.
        padding_mode: Only "zeros".

    >>> nn.ConvTranspose2d(3, 5, kernel_size=4, stride=2, padding=1)(tn.ones(8, 3, 16, 16)).shape
    (8, 5, 32, 32)
    """

    _axes, _transposed = 2, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        shape = (in_channels, out_channels, kernel_size, stride, padding, dilation, groups)
        super().__init__(*shape, bias, padding_mode, device, dtype)
        self.output_padding = sizes("ConvTranspose2d: output_padding", output_padding)

    def forward(self, input: Tensor) -> Tensor:
        options: Any = (self.stride, self.padding, self.output_padding, self.groups, self.dilation)
        return F.conv_transpose2d(input, self.weight, self.bias, *options)
