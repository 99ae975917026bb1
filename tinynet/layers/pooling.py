"""Pooling as layers."""

from collections.abc import Sequence
from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module
from tinynet.ops.convolution import Size

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "LPPool1d",
    "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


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


class MaxPool3d(_MaxPool):
    """:class:`MaxPool2d` for volumes (N, C, D, H, W).

    >>> nn.MaxPool3d(2)(tn.ones(8, 3, 6, 6, 6)).shape
    (8, 3, 3, 3, 3)
    """

    _pool = staticmethod(F.max_pool3d)


class _AvgPool(Module):
    _pool: Any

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
        return self._pool(input, *window, self.count_include_pad, self.divisor_override)


class AvgPool2d(_AvgPool):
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

    _pool = staticmethod(F.avg_pool2d)


class AvgPool1d(_AvgPool):
    """:class:`AvgPool2d` for sequences (N, C, L).

    >>> nn.AvgPool1d(2)(tn.tensor([[[1.0, 3.0, 4.0, 2.0]]]))
    tensor([[[2., 3.]]])
    """

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        return F.avg_pool1d(input, *window, self.count_include_pad)


class AvgPool3d(_AvgPool):
    """:class:`AvgPool2d` for volumes (N, C, D, H, W).

    >>> nn.AvgPool3d(2)(tn.ones(8, 3, 6, 6, 6)).shape
    (8, 3, 3, 3, 3)
    """

    _pool = staticmethod(F.avg_pool3d)


class _AdaptiveAvgPool(Module):
    _pool: Any

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Averages images (N, C, H, W) of any height and width to `output_size`.

    That is an int or a pair, in which None keeps an axis as it is. Output i of n averages the
    inputs from ``floor(i * H / n)`` up to, but not including, ``ceil((i + 1) * H / n)``.

    >>> nn.AdaptiveAvgPool2d(1)(tn.ones(8, 3, 16, 16)).shape
    (8, 3, 1, 1)
    """

    _pool = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """:class:`AdaptiveAvgPool2d` for sequences (N, C, L).

    >>> nn.AdaptiveAvgPool1d(4)(tn.ones(8, 3, 6)).shape
    (8, 3, 4)
    """

    _pool = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """:class:`AdaptiveAvgPool2d` for volumes (N, C, D, H, W).

    >>> nn.AdaptiveAvgPool3d(4)(tn.ones(8, 3, 6, 6, 6)).shape
    (8, 3, 4, 4, 4)
    """

    _pool = staticmethod(F.adaptive_avg_pool3d)


class _AdaptiveMaxPool(Module):
    _pool: Any

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Any:
        return self._pool(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """The largest value in each window of :class:`AdaptiveAvgPool2d`.

    With `return_indices` it returns a pair: the values, and the position of each.

    >>> nn.AdaptiveMaxPool2d(4)(tn.ones(8, 3, 6, 6)).shape
    (8, 3, 4, 4)
    """

    _pool = staticmethod(F.adaptive_max_pool2d)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """:class:`AdaptiveMaxPool2d` for sequences (N, C, L).

    >>> nn.AdaptiveMaxPool1d(4)(tn.ones(8, 3, 6)).shape
    (8, 3, 4)
    """

    _pool = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """:class:`AdaptiveMaxPool2d` for volumes (N, C, D, H, W).

    >>> nn.AdaptiveMaxPool3d(4)(tn.ones(8, 3, 6, 6, 6)).shape
    (8, 3, 4, 4, 4)
    """

    _pool = staticmethod(F.adaptive_max_pool3d)


class _LPPool(Module):
    _pool: Any

    def __init__(
        self,
        norm_type: float,
        kernel_size: Size,
        stride: Size | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size = norm_type, kernel_size
        self.stride, self.ceil_mode = stride, ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool2d(_LPPool):
    """``sum(x ** p) ** (1 / p)`` over each window of :class:`AvgPool2d`, where p is `norm_type`.

    >>> nn.LPPool2d(2, kernel_size=3)(tn.ones(8, 3, 6, 6)).shape
    (8, 3, 2, 2)
    """

    _pool = staticmethod(F.lp_pool2d)


class LPPool1d(_LPPool):
    """:class:`LPPool2d` for sequences (N, C, L).

    >>> nn.LPPool1d(2, kernel_size=3)(tn.ones(8, 3, 6)).shape
    (8, 3, 2)
    """

    _pool = staticmethod(F.lp_pool1d)


class LPPool3d(_LPPool):
    """:class:`LPPool2d` for volumes (N, C, D, H, W).

    >>> nn.LPPool3d(2, kernel_size=3)(tn.ones(8, 3, 6, 6, 6)).shape
    (8, 3, 2, 2, 2)
    """

    _pool = staticmethod(F.lp_pool3d)


class _MaxUnpool(Module):
    _unpool: Any

    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        return self._unpool(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool2d(_MaxUnpool):
    """Zeros, with the values of :class:`MaxPool2d` back at the positions that they came from.

    Call it with the values and their indices. An `output_size` picks among the input sizes that
    pool to the same size.

    >>> y, indices = nn.MaxPool2d(2, return_indices=True)(tn.randn(8, 3, 6, 6))
    >>> nn.MaxUnpool2d(2)(y, indices).shape
    (8, 3, 6, 6)
    """

    _unpool = staticmethod(F.max_unpool2d)


class MaxUnpool1d(_MaxUnpool):
    """:class:`MaxUnpool2d` for sequences (N, C, L).

    >>> y, indices = nn.MaxPool1d(2, return_indices=True)(tn.randn(8, 3, 6))
    >>> nn.MaxUnpool1d(2)(y, indices).shape
    (8, 3, 6)
    """

    _unpool = staticmethod(F.max_unpool1d)


class MaxUnpool3d(_MaxUnpool):
    """:class:`MaxUnpool2d` for volumes (N, C, D, H, W).

    >>> y, indices = nn.MaxPool3d(2, return_indices=True)(tn.randn(8, 3, 6, 6, 6))
    >>> nn.MaxUnpool3d(2)(y, indices).shape
    (8, 3, 6, 6, 6)
    """

    _unpool = staticmethod(F.max_unpool3d)
