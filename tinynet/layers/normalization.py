"""Layers that normalise each sample on its own, the same way in training and eval."""

from collections.abc import Sequence

from tinynet import functional as F
from tinynet.core.checks import as_shape
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, Shape
from tinynet.core.tensor import Tensor
from tinynet.layers import init
from tinynet.layers.module import Module, Parameter
from tinynet.ops.creation import ones, zeros


class Affine(Module):
    """An optional weight that starts at 1, and an optional bias that starts at 0."""

    def __init__(
        self, shape: Shape, scale: bool, bias: bool, device: DeviceLike, dtype: DType | None
    ) -> None:
        super().__init__()
        self.weight = Parameter(ones(shape, device=device, dtype=dtype)) if scale else None
        self.bias = Parameter(zeros(shape, device=device, dtype=dtype)) if bias else None

    def reset_parameters(self) -> None:
        """Set the weight back to 1 and the bias to 0.

        >>> layer = nn.LayerNorm(2)
        >>> _ = nn.init.zeros_(layer.weight)
        >>> layer.reset_parameters()
        >>> layer.weight.tolist()
        [1.0, 1.0]
        """
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, value)


class LayerNorm(Affine):
    """``(x - mean) / sqrt(var + eps) * weight + bias``, over the last axes of each sample.

    The input's shape ends in `normalized_shape`. The mean and the biased variance are taken over
    those axes, in training and eval alike. `weight` and `bias` have that shape, and start at 1
    and 0. ``elementwise_affine=False`` leaves out both, and ``bias=False`` the bias.

    >>> nn.LayerNorm(3)(tn.tensor([-1.0, 0.0, 2.0])).detach()
    tensor([-1.069 , -0.2673,  1.3363])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        shape = as_shape((normalized_shape,))
        super().__init__(shape, elementwise_affine, elementwise_affine and bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(Affine):
    """``(x - mean) / sqrt(var + eps) * weight + bias``, over groups of each sample's channels.

    The input is (N, num_channels, ...), and `num_groups` divides `num_channels`. The mean and the
    biased variance are taken over a group's channels and all later axes, in training and eval
    alike. `weight` and `bias` have a value for each channel, and start at 1 and 0.
    ``affine=False`` leaves them out.

    >>> nn.GroupNorm(2, 4, eps=0)(tn.tensor([[0.0, 4.0, 10.0, 30.0]])).detach()
    tensor([[-1.,  1., -1.,  1.]])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"GroupNorm: {num_groups} groups must divide {num_channels} channels")
        super().__init__((num_channels,), affine, affine, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)
