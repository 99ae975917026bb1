"""Layers that resize images."""

from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module

__all__ = ["Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d"]


class Upsample(Module):
    """Resizes the one to three axes after (N, C), as :func:`~tinynet.functional.interpolate` does.

    That function describes the arguments. Give either `size` or `scale_factor`.

    >>> nn.Upsample(scale_factor=2, mode="linear")(tn.tensor([[[0.0, 4.0]]]))
    tensor([[[0., 1., 3., 4.]]])
    """

    recompute_scale_factor: bool | None = None  # for layers that were pickled without it

    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: Tensor) -> Tensor:
        options = self.mode, self.align_corners, self.recompute_scale_factor
        return F.interpolate(input, self.size, self.scale_factor, *options)


class UpsamplingNearest2d(Upsample):
    """:class:`Upsample` in the mode "nearest".

    >>> nn.UpsamplingNearest2d(scale_factor=2)(tn.ones(8, 3, 5, 5)).shape
    (8, 3, 10, 10)
    """

    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor)


class UpsamplingBilinear2d(Upsample):
    """:class:`Upsample` in the mode "bilinear", with `align_corners`.

    >>> nn.UpsamplingBilinear2d((1, 3))(tn.tensor([[[[0.0, 4.0]]]]))
    tensor([[[[0., 2., 4.]]]])
    """

    def __init__(self, size: Any = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
