"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType
from tinynet.core.tensor import Tensor
from tinynet.layers.linear import Weighted
from tinynet.ops.convolution import Size, padding_edges, sizes, transposed_length

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d",
]  # fmt: skip


class _Conv(Weighted):
    _axes: int
    _convolve: Callable[..., Tensor]
    transposed = False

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
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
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
        elif (
            self.transposed
            or padding not in ("valid", "same")
            or (padding == "same" and max(self.stride) > 1)
        ):
            raise ValueError(f"{name}: padding cannot be {padding!r}, at stride {self.stride}")
        self.padding, self.groups, self.padding_mode = padding, groups, padding_mode
        if self.transposed:
            shape = (in_channels, out_channels // groups, *self.kernel_size)
        else:
            shape = (out_channels, in_channels // groups, *self.kernel_size)
        super().__init__(shape, out_channels if bias else None, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    @property
    def _reversed_padding_repeated_twice(self) -> list[int]:
        """The padding of each edge. Subclasses know this and the next by PyTorch's names."""
        return padding_edges(self.padding, self.kernel_size, self.stride, self.dilation)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = 0
        window = (self.stride, padding, self.dilation)
        return self._convolve(input, weight, bias, *window, self.groups)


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


class Conv3d(_Conv):
    """:class:`Conv2d` for volumes (N, in_channels, D, H, W). Each size is an int or a triple.

    >>> nn.Conv3d(3, 5, kernel_size=3, padding=(0, 1, 1))(tn.ones(2, 3, 6, 8, 8)).shape
    (2, 5, 4, 8, 8)
    """

    _axes, _convolve = 3, staticmethod(F.conv3d)


class _ConvTranspose(_Conv):
    transposed = True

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
        self.output_padding = sizes(
            f"{type(self).__name__}: output_padding", output_padding, self._axes
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extras = self.output_padding if output_size is None else self._extras(input, output_size)
        options: Any = (self.stride, self.padding, extras, self.groups, self.dilation)
        return self._convolve(input, self.weight, self.bias, *options)

    def _extras(self, input: Tensor, output_size: Sequence[int]) -> list[int]:
        """The output_padding that gives this size."""
        window: Any = self.kernel_size, self.stride, self.padding, self.dilation
        least = list(map(transposed_length, input.shape[-self._axes :], [0] * self._axes, *window))
        extras = [a - b for a, b in zip(output_size[-self._axes :], least, strict=False)]
        if len(extras) != self._axes or not all(
            0 <= a < b for a, b in zip(extras, self.stride, strict=True)
        ):
            raise ValueError(
                f"{type(self).__name__}: output_size must be less than a stride above {least}, "
                f"but got {output_size}"
            )
        return extras


class ConvTranspose2d(_ConvTranspose):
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
            Or call the layer with an ``output_size``, and it is worked out.
        groups: Splits the channels into this many sets, each with filters of its own.
        padding_mode: Only "zeros".

    >>> nn.ConvTranspose2d(3, 5, kernel_size=4, stride=2, padding=1)(tn.ones(8, 3, 16, 16)).shape
    (8, 5, 32, 32)
    """

    _axes, _convolve = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose1d(_ConvTranspose):
    """:class:`ConvTranspose2d` for sequences (N, in_channels, L).

    >>> nn.ConvTranspose1d(3, 5, kernel_size=4, stride=2, padding=1)(tn.ones(8, 3, 16)).shape
    (8, 5, 32)
    """

    _axes, _convolve = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose3d(_ConvTranspose):
    """:class:`ConvTranspose2d` for volumes (N, in_channels, D, H, W).

    >>> nn.ConvTranspose3d(3, 5, kernel_size=2, stride=2)(tn.ones(2, 3, 4, 4, 4)).shape
    (2, 5, 8, 8, 8)
    """

    _axes, _convolve = 3, staticmethod(F.conv_transpose3d)
