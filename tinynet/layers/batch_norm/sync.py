"""BatchNorm over the rows of every rank."""

from typing import Any

from tinynet.autograd.recording import record
from tinynet.core.devices import using
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.batch_norm import features
from tinynet.io import mpi
from tinynet.layers.batch_norm.layer import BatchNorm, BatchNorm1d, BatchNorm2d, BatchNorm3d
from tinynet.layers.batch_norm.tools import batch_norms
from tinynet.layers.module import Model
from tinynet.ops import batch_norm as ops
from tinynet.ops.copying import stack


class SyncBatchNorm(BatchNorm):
    """:class:`BatchNorm` that, in training, takes the batches of all ranks as one.

    The batches may differ in size, or be empty. Every rank must call it, and go backward through
    it, the same number of times. Eval mode exchanges nothing.

    >>> nn.SyncBatchNorm(1, eps=0)(tn.tensor([[1.0], [3.0]])).tolist()  # on one rank
    [[-1.0], [1.0]]
    """

    @classmethod
    def convert_sync_batchnorm(cls, module: Model) -> Model:
        """Turn each BatchNorm, 1d, 2d and 3d in `module` into this class, in place.

        Parameters, settings and hooks stay as they are. So do other subclasses of BatchNorm.

        >>> model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8))
        >>> type(nn.SyncBatchNorm.convert_sync_batchnorm(model)[1]).__name__
        'SyncBatchNorm'
        """
        for layer in batch_norms("convert_sync_batchnorm", module).values():
            if type(layer) in (BatchNorm, BatchNorm1d, BatchNorm2d, BatchNorm3d):
                # Copy the rank check from the old class to the instance, so that it survives.
                vars(layer)["_ranks"] = layer._ranks
                layer.__class__ = cls
        return module

    def normalize(
        self, input: Tensor, mask: Any = None, residual: Any = None, activation: Any = None
    ) -> Tensor:
        mpi.join()
        if not (self.training and isinstance(input, Tensor) and mpi.size() > 1):
            return super().normalize(input, mask, residual, activation)
        with using(input.device):
            return self._shared(input, mask, residual, activation)

    def _shared(self, input: Tensor, mask: Any, residual: Any, activation: Any) -> Tensor:
        own = stack([wrap(array) for array in self._statistics(input, mask)]).array
        axes, shape, _ = features(input.shape, self.axis)
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        ops.check_arguments(input.array, shape, self.axis, True, activation, *tensors)
        mean, var, counts = ops.merged_statistics(mpi.all_gather("SyncBatchNorm", own))
        has_values = bool(wrap(counts).any())
        if has_values and (fewest := int(wrap(counts).min())) < 2:
            raise ValueError("SyncBatchNorm: " + ops.too_few_values(f"all ranks have {fewest}"))
        valid = None if mask is None else ops.checked_mask(mask, input.shape, axes)
        divisor = wrap(counts).clamp(min=1)
        settings = ops.Settings(
            axes, self.eps, activation == "relu", True, valid, lambda sums: _total(sums) / divisor
        )
        y = ops.normalize(settings, input, self.weight, self.bias, residual, (mean, var))[0]
        if has_values:
            self._track(mean, var, counts)
        return y


def _total(x: Tensor) -> Tensor:
    """The sum over the ranks. Every rank's loss depends on it, so its gradient is that sum too."""
    total = mpi.all_reduce("SyncBatchNorm's backward", x.array)
    return record("all_reduce", total, (x,), _total)
