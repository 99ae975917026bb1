"""The BatchNorm layer."""

from typing import Any, TypeVar

from tinynet import dispatch
from tinynet import functional as F
from tinynet.core.checks import as_shape
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Array, DType, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.batch_norm import Axis, features
from tinynet.layers.normalization import Affine
from tinynet.ops.batch_norm import batch_statistics, checked_mask, unbiased_variance
from tinynet.ops.creation import ones, zeros

Self = TypeVar("Self", bound="BatchNorm")

# Each framework's defaults. In all but dlib, `momentum` is the weight of the old value.
_CONVENTIONS: dict[str, dict[str, Any]] = {
    "keras": {"momentum": 0.99, "eps": 1e-3, "unbiased": False},
    "flax": {"momentum": 0.99, "eps": 1e-5, "unbiased": False},
    "onnx": {"momentum": 0.9, "eps": 1e-5, "unbiased": False},
    "paddle": {"momentum": 0.9, "eps": 1e-5, "unbiased": False},
    "chainer": {"momentum": 0.9, "eps": 2e-5, "unbiased": True},
    "dlib": {"momentum": None, "eps": 1e-4, "unbiased": True, "window": 100},
}


class BatchNorm(Affine):
    """Gives each feature a mean of 0 and a variance of 1, then a learned scale and shift.

    ``y = (x - mean) / sqrt(var + eps) * weight + bias``

    The input is (N, C, ...) unless `axis` says otherwise. Each feature's statistics are taken over
    all the other axes. Training uses the batch's mean and biased variance, and moves the running
    statistics a fraction f towards them: ``running = (1 - f) * running + f * batch``. Eval mode
    uses the running statistics.

    Args:
        num_features: An int is per channel, for any rank from 2. A tuple is per activation: the
            shape of the axes that have statistics of their own.
        eps: Added to the variance. It may be 0.
        momentum: The fraction f. With None, f = 1 / (t + 1) after t batches: a plain average.
        affine: Whether there is a weight and a bias at all.
        track_running_stats: Without it, eval mode uses the batch's statistics too.
        scale: Whether there is a weight.
        bias: Whether there is a bias.
        axis: Where the features are: 1 for NCHW, -1 for channels-last, or several axes.
        window: As in dlib, f = 1 / (min(t, window) + 1), whatever `momentum` is.
        unbiased: Whether the running variance has the factor m / (m - 1), for m values.
        activation: "relu" to apply one in the same pass.

    >>> layer = nn.BatchNorm(1)
    >>> layer(tn.tensor([[1.0], [2.0], [3.0], [4.0]])).detach().T
    tensor([[-1.3416, -0.4472,  0.4472,  1.3416]])
    >>> layer.running_mean, layer.running_var
    (tensor([0.25]), tensor([1.0667]))
    """

    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None
    _ranks: tuple[int, ...] = ()  # any
    _optional_state = ("num_batches_tracked",)  # other frameworks, and early PyTorch, have none
    _frozen = False  # by freeze_batch_norm
    _measured = False  # by update_batch_norm, which leaves nothing of the starting statistics

    def __init__(
        self,
        num_features: int | tuple[int, ...],
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        scale: bool = True,
        bias: bool = True,
        axis: Axis = 1,
        window: int | None = None,
        unbiased: bool = True,
        activation: str | None = None,
    ) -> None:
        name, shape = type(self).__name__, as_shape((num_features,))
        if not (eps >= 0 and (momentum is None or 0 <= momentum <= 1) and (window or 0) >= 0):
            raise ValueError(
                f"{name}: eps and window must not be negative and momentum must be from 0 to 1, "
                f"but got eps={eps}, momentum={momentum}, window={window}"
            )
        if activation not in (None, "relu"):
            raise ValueError(f"{name}: activation must be None or 'relu', but got {activation!r}")
        if isinstance(axis, int) and len(shape) > 1:  # a run of axes, starting or ending there
            first = axis if axis >= 0 else axis + 1 - len(shape)
            axis = tuple(range(first, first + len(shape)))
        axis = axis if isinstance(axis, int) else tuple(axis)
        axis_count = 1 if isinstance(axis, int) else len(axis)
        if len(shape) != axis_count:
            raise ValueError(
                f"{name}: num_features {num_features} must have a size for each of axis={axis}"
            )
        super().__init__(shape, affine and scale, affine and bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.axis, self.window, self.unbiased, self.activation = axis, window, unbiased, activation
        self._shape = shape
        starts = {
            "running_mean": zeros(shape, device=device, dtype=dtype),
            "running_var": ones(shape, device=device, dtype=dtype),
            "num_batches_tracked": zeros((), device=device, dtype=int64),
        }
        for buffer, start in starts.items():
            self.register_buffer(buffer, start if track_running_stats else None)

    def _given_arguments(self) -> dict[str, Any]:
        return vars(self) | {"scale": self.weight is not None or not self.affine}

    @classmethod
    def from_convention(
        cls: type[Self], convention: str, num_features: int | tuple[int, ...], **options: Any
    ) -> Self:
        """A layer with the momentum, eps and running variance of another framework.

        `convention` is "keras", "flax", "onnx", "paddle", "chainer" or "dlib". `options` are the
        constructor's, but `momentum` means what it does there: in all but dlib, the weight of the
        old value. `axis` is still 1 by default.

        >>> layer = nn.BatchNorm.from_convention("keras", 8, momentum=0.9)
        >>> layer.momentum, layer.eps, layer.unbiased
        (0.1, 0.001, False)
        """
        if convention not in _CONVENTIONS:
            raise ValueError(
                f"from_convention: expected one of {list(_CONVENTIONS)}, but got {convention!r}"
            )
        settings = _CONVENTIONS[convention] | options
        momentum = settings["momentum"]
        if momentum is not None:
            if not 0 <= momentum <= 1:
                raise ValueError(f"from_convention: momentum must be from 0 to 1, not {momentum}")
            if convention != "dlib":
                settings["momentum"] = round(1 - momentum, 15)  # so that 1 - 0.9 is exactly 0.1
            settings["window"] = options.get("window")
        return cls(num_features, **settings)

    def train(self: Self, mode: bool = True) -> Self:
        """As for any Module, except that a frozen layer stays in eval mode.

        >>> nn.freeze_batch_norm(nn.BatchNorm(3)).train().training
        False
        """
        return super().train(mode and not self._frozen)

    def reset_running_stats(self) -> None:
        """Forget every batch seen so far: the running mean is 0 again, and the variance 1.

        >>> layer = nn.BatchNorm(1)
        >>> y = layer(tn.tensor([[1.0], [5.0]]))
        >>> layer.reset_running_stats()
        >>> layer.running_mean, layer.running_var, layer.num_batches_tracked
        (tensor([0.]), tensor([1.]), tensor(0))
        """
        self._measured = False
        starts = (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)
        for buffer, start in starts:
            if buffer is not None:
                buffer.fill_(start)

    def reset_parameters(self) -> None:
        """Set the weight back to 1 and the bias to 0, and reset the running statistics.

        >>> layer = nn.BatchNorm(1)
        >>> y = layer(tn.tensor([[1.0], [5.0]]))
        >>> layer.reset_parameters()
        >>> layer.weight.item(), layer.running_mean.item()
        (1.0, 0.0)
        """
        super().reset_parameters()
        self.reset_running_stats()

    def forward(
        self, input: Tensor, mask: Tensor | None = None, residual: Tensor | None = None
    ) -> Tensor:
        """Normalise `input`, add any `residual` of the same shape, then apply any activation.

        `mask` has the input's shape without `axis`, and is true where the data is valid. The rest
        is padding: it comes out as 0 and affects nothing. The mask may also keep those axes, at
        size 1 or in full.

        >>> x, mask = tn.tensor([[1.0], [3.0], [99.0]]), tn.tensor([True, True, False])
        >>> nn.BatchNorm(1, eps=0).forward(x, mask).tolist()
        [[-1.0], [1.0], [0.0]]
        """
        return self.normalize(input, mask, residual, self.activation)

    def normalize(
        self, input: Tensor, mask: Any = None, residual: Any = None, activation: Any = None
    ) -> Tensor:
        """:meth:`forward` with another `activation`, which lets Sequential fuse in a ReLU.

        A subclass that overrides this rather than `forward` keeps that fusion.

        >>> nn.BatchNorm(1, eps=0).normalize(tn.tensor([[1.0], [3.0]]), activation="relu").tolist()
        [[0.0], [1.0]]
        """
        self._check(input)
        training = self.training or self.running_mean is None
        uses_buffers = self.track_running_stats or not training
        return F.batch_norm(
            input,
            self.running_mean if uses_buffers else None,
            self.running_var if uses_buffers else None,
            self.weight,
            self.bias,
            training,
            self.momentum,
            self.eps,
            axis=self.axis,
            mask=mask,
            activation=activation,
            residual=residual,
            unbiased=self.unbiased,
            window=self.window,
            num_batches_tracked=self.num_batches_tracked,
        )

    def _statistics(self, input: Tensor, mask: Any) -> tuple[Array, Array, Array]:
        """The mean, the biased variance and the count of this batch."""
        self._check(input)
        axes = features(input.shape, self.axis)[0]
        valid = None if mask is None else checked_mask(mask, input.shape, axes)
        return batch_statistics(input.array, axes, valid)

    def _track(self, mean: Array, var: Array, counts: Array) -> None:
        """Move the running statistics towards these, as a training step does."""
        buffers: list[Any] = [self.running_mean, self.running_var, self.num_batches_tracked]
        if not (self.track_running_stats and buffers[0] is not None):
            return
        new = [dispatch.copy(buffer.array) for buffer in buffers]
        var = unbiased_variance(var, counts) if self.unbiased else var
        dispatch.batch_norm_update(
            new[0], new[1], mean, var, self.momentum, counter=new[2], window=self.window
        )
        for buffer, values in zip(buffers, new, strict=True):
            buffer.copy_(wrap(values))  # as an op, so that gradcheck can undo it

    def _check(self, input: Tensor) -> None:
        if not isinstance(input, Tensor):
            return  # the op says so
        shape = input.array.shape
        has_rank = len(shape) in self._ranks if self._ranks else len(shape) > len(self._shape)
        try:
            if has_rank and features(shape, self.axis)[1] == self._shape:
                return
        except IndexError:
            pass
        name = f"{type(self).__name__}({self.num_features})"
        if not has_rank:
            ranks = " or ".join(map(str, self._ranks)) or f"at least {len(self._shape) + 1}"
            raise ValueError(f"{name} expects {ranks} axes, but the input has shape {shape}")
        message = (
            f"{name} expects {self.num_features} channels on axis {self.axis}, but the input has "
            f"shape {shape}."
        )
        if shape[-len(self._shape) :] == self._shape:
            message += "\nIf your data is channels-last, pass axis=-1."
        raise ValueError(message)


class BatchNorm1d(BatchNorm):
    """Normalises each channel of (N, C) or (N, C, L), over N and L.

    ``y = (x - mean) / sqrt(var + eps) * weight + bias``, with the batch's statistics in training
    and the running ones in eval mode. `num_features` is C, and `momentum` is the weight of each
    new batch in the running statistics. It is :class:`BatchNorm`, which describes every argument,
    with a check of the rank.

    >>> nn.BatchNorm1d(3)(tn.randn(8, 3, 20)).shape
    (8, 3, 20)
    """

    _ranks = (2, 3)


class BatchNorm2d(BatchNorm):
    """Normalises each channel of (N, C, H, W), over N, H and W.

    ``y = (x - mean) / sqrt(var + eps) * weight + bias``, with the batch's statistics in training
    and the running ones in eval mode. `num_features` is C, and `momentum` is the weight of each
    new batch in the running statistics. It is :class:`BatchNorm`, which describes every argument,
    with a check of the rank.

    >>> nn.BatchNorm2d(3)(tn.randn(8, 3, 5, 5)).shape
    (8, 3, 5, 5)
    """

    _ranks = (4,)


class BatchNorm3d(BatchNorm):
    """Normalises each channel of (N, C, D, H, W), over N, D, H and W.

    ``y = (x - mean) / sqrt(var + eps) * weight + bias``, with the batch's statistics in training
    and the running ones in eval mode. `num_features` is C, and `momentum` is the weight of each
    new batch in the running statistics. It is :class:`BatchNorm`, which describes every argument,
    with a check of the rank.

    >>> nn.BatchNorm3d(3)(tn.randn(8, 3, 2, 5, 5)).shape
    (8, 3, 2, 5, 5)
    """

    _ranks = (5,)
