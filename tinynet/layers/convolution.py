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
            input, padding = F.pad(input, edges, self.padding_mode), 0
        window = (self.stride, padding, self.dilation)
        return self._convolve(input, self.weight, self.bias, *window, self.groups)


class Conv1d(_Conv):
    """:func:`~tinynet.functional.conv1d` with learned filters, over (N, C, L)."""

    _axes, _convolve = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """:func:`~tinynet.functional.conv2d` with learned filters, over (N, C, H, W)."""

    _axes, _convolve = 2, staticmethod(F.conv2d)


class ConvTranspose2d(_Conv):
    """:func:`~tinynet.functional.conv_transpose2d` with learned filters: it enlarges images."""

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
