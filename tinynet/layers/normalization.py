"""Layers that normalise each sample on its own."""

from collections.abc import Sequence

from tinynet import functional as F
from tinynet.core.checks import as_shape
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import DType, Shape, int64
from tinynet.core.tensor import Tensor
from tinynet.layers import init
from tinynet.layers.module import Module
from tinynet.layers.parameter import Parameter
from tinynet.ops.creation import ones, zeros

__all__ = [
    "GroupNorm", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "LayerNorm",
    "LocalResponseNorm", "RMSNorm",
]  # fmt: skip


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
    ``affine=False`` leaves out both, and ``bias=False`` the bias.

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
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"GroupNorm: {num_groups} groups must divide {num_channels} channels")
        super().__init__((num_channels,), affine, affine and bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class RMSNorm(Affine):
    """``x / sqrt(mean(x * x) + eps) * weight``, over the last axes of each sample.

    The input's shape ends in `normalized_shape`. `weight` has that shape and starts at 1, and
    ``elementwise_affine=False`` leaves it out. By default `eps` is the machine epsilon.

    >>> nn.RMSNorm(2)(tn.tensor([1.0, 7.0])).detach()
    tensor([0.2, 1.4])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        shape = as_shape((normalized_shape,))
        super().__init__(shape, elementwise_affine, False, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class _InstanceNorm(Affine):
    _axes: int
    _optional_state = ("num_batches_tracked",)
    running_mean: Tensor | None
    running_var: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), affine, affine and bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        starts = {
            "running_mean": zeros(num_features, device=device, dtype=dtype),
            "running_var": ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": zeros((), device=device, dtype=int64),  # PyTorch saves it unused
        }
        for buffer, start in starts.items():
            self.register_buffer(buffer, start if track_running_stats else None)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim - self._axes not in (1, 2):
            raise ValueError(
                f"{type(self).__name__} expects {self._axes + 1} or {self._axes + 2} axes, "
                f"but the input has shape {input.shape}"
            )
        x = input if input.ndim == self._axes + 2 else input.unsqueeze(0)
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        uses_input = self.training or not self.track_running_stats
        y = F.instance_norm(x, *tensors, uses_input, self.momentum or 0.0, self.eps)
        return y if x is input else y.squeeze(0)


class InstanceNorm2d(_InstanceNorm):
    """``(x - mean) / sqrt(var + eps)``, over each channel of each image (N, C, H, W).

    `num_features` is C, and N may be left out. `affine` adds a weight and a bias for each channel.
    With `track_running_stats`, eval mode uses running statistics, as :class:`BatchNorm` does.

    >>> nn.InstanceNorm2d(1, eps=0)(tn.tensor([[[[0.0, 4.0]]]]))
    tensor([[[[-1.,  1.]]]])
    """

    _axes = 2


class InstanceNorm1d(_InstanceNorm):
    """:class:`InstanceNorm2d` for sequences (N, C, L).

    >>> nn.InstanceNorm1d(1, eps=0)(tn.tensor([[[0.0, 4.0]]]))
    tensor([[[-1.,  1.]]])
    """

    _axes = 1


class InstanceNorm3d(_InstanceNorm):
    """:class:`InstanceNorm2d` for volumes (N, C, D, H, W).

    >>> nn.InstanceNorm3d(3)(tn.randn(2, 3, 4, 4, 4)).shape
    (2, 3, 4, 4, 4)
    """

    _axes = 3


class LocalResponseNorm(Module):
    """``x / (k + alpha * mean(x * x)) ** beta``, the mean being over `size` nearby channels.

    >>> nn.LocalResponseNorm(3, alpha=3, beta=0.5, k=0)(tn.tensor([[[3.0], [4.0]]])).flatten()
    tensor([0.6, 0.8])
    """

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta = size, alpha, beta
        self.k = k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)
