"""BatchNorm for batches that are very large, and for those that are small."""

from typing import Any

from tinynet import functional as F
from tinynet.core.dtypes import Shape
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.batch_norm import features
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.ops.batch_norm import checked_mask
from tinynet.ops.copying import cat


class GhostBatchNorm(BatchNorm):
    """:class:`BatchNorm` that, in training, normalises each run of `ghost_size` rows on its own.

    That keeps the regularising noise of small batches in a large one. Rows left over join the
    last run. The running statistics move once for each batch, towards those of all its rows.
    `options` are BatchNorm's.

    >>> x = tn.tensor([[1.0], [2.0], [30.0], [40.0]])
    >>> nn.GhostBatchNorm(1, ghost_size=2, eps=0)(x).detach().T
    tensor([[-1.,  1., -1.,  1.]])
    """

    def __init__(
        self, num_features: int | tuple[int, ...], ghost_size: int = 32, **options: Any
    ) -> None:
        if not isinstance(ghost_size, int) or ghost_size < 1:
            raise ValueError(f"GhostBatchNorm: ghost_size must be 1 or more, not {ghost_size!r}")
        super().__init__(num_features, **options)
        self.ghost_size = ghost_size

    def normalize(
        self, input: Tensor, mask: Any = None, residual: Any = None, activation: Any = None
    ) -> Tensor:
        if not (self.training and isinstance(input, Tensor) and input.ndim):
            return super().normalize(input, mask, residual, activation)
        self._check(input)
        axes = features(input.shape, self.axis)[0]
        runs, rest = divmod(len(input), self.ghost_size)
        if 0 in axes:
            raise ValueError(f"GhostBatchNorm: axis 0 must be the batch, but axis={self.axis}")
        if runs < 2:
            return super().normalize(input, mask, residual, activation)
        if residual is not None and residual.shape != input.shape:
            raise ValueError(f"GhostBatchNorm: residual is {residual.shape}, not {input.shape}")
        valid = None if mask is None else checked_mask(mask, input.shape, axes)
        tensors = input, valid, residual
        if rest:
            edge = (runs - 1) * self.ghost_size
            head = [None if x is None else x[:edge] for x in tensors]
            tail = [None if x is None else x[edge:] for x in tensors]
            y = self._apart(runs - 1, axes, activation, *head)
            y = cat([y, self._apart(1, axes, activation, *tail)])
        else:
            y = self._apart(runs, axes, activation, *tensors)
        if input.numel():
            self._track(*self._statistics(input, mask))
        return y

    def _apart(self, runs: int, axes: Shape, activation: Any, *tensors: Any) -> Tensor:
        """Equal runs in one call: a new first axis counts them, and has statistics of its own."""
        x, mask, residual = (
            t if t is None else t.reshape(runs, len(t) // runs, *t.shape[1:]) for t in tensors
        )
        assert x is not None
        weight, bias = (
            None if p is None else p.expand(runs, *p.shape) for p in (self.weight, self.bias)
        )
        y = F.batch_norm(
            x, None, None, weight, bias, True, eps=self.eps,
            axis=(0, *(i + 1 for i in axes)), mask=mask, activation=activation, residual=residual,
        )  # fmt: skip
        return y.flatten(0, 1)


class BatchRenorm(BatchNorm):
    """:class:`BatchNorm` whose training output is corrected towards the running statistics.

    That makes training and eval agree on small or unshuffled batches. With each std as
    ``sqrt(var + eps)``::

        r = clamp(batch_std / running_std, 1 / r_max, r_max)
        d = clamp((batch_mean - running_mean) / running_std, -d_max, d_max)
        y = ((x - batch_mean) / batch_std * r + d) * weight + bias

    No gradient passes through r or d. Both limits may be changed between steps; 1 and 0 give plain
    BatchNorm. `options` are BatchNorm's.

    >>> x = tn.tensor([[1.0], [2.0], [3.0], [4.0]])
    >>> nn.BatchRenorm(1, eps=0)(x).detach().T  # as in eval mode, while within the limits
    tensor([[1., 2., 3., 4.]])
    """

    def __init__(
        self,
        num_features: int | tuple[int, ...],
        *,
        r_max: float = 3.0,
        d_max: float = 5.0,
        **options: Any,
    ) -> None:
        super().__init__(num_features, **options)
        if not (r_max >= 1 and d_max >= 0 and self.track_running_stats):
            raise ValueError(
                "BatchRenorm: it needs r_max >= 1, d_max >= 0 and running statistics, but got "
                f"r_max={r_max}, d_max={d_max}, track_running_stats={self.track_running_stats}"
            )
        self.r_max, self.d_max = r_max, d_max

    def normalize(
        self, input: Tensor, mask: Any = None, residual: Any = None, activation: Any = None
    ) -> Tensor:
        if not (self.training and isinstance(input, Tensor)):
            return super().normalize(input, mask, residual, activation)
        assert self.running_mean is not None and self.running_var is not None
        statistics = self._statistics(input, mask)
        mean, var, _ = map(wrap, statistics)
        with no_grad():
            std = (self.running_var.double() + self.eps).sqrt()
            r = ((var + self.eps).sqrt() / std).masked_fill(std == 0, 1)
            d = ((mean - self.running_mean) / std).masked_fill(std == 0, 0)
            r = r.clamp(1 / self.r_max, self.r_max).to(self.running_var.dtype)
            d = d.clamp(-self.d_max, self.d_max).to(self.running_var.dtype)
        weight, bias = r, d
        if self.weight is not None:
            weight, bias = self.weight * r, self.weight * d
        if self.bias is not None:
            bias = bias + self.bias
        y = F.batch_norm(
            input, None, None, weight, bias, True, eps=self.eps,
            axis=self.axis, mask=mask, activation=activation, residual=residual,
        )  # fmt: skip
        if input.numel():
            self._track(*statistics)
        return y
