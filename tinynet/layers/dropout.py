"""Dropout as layers. In eval mode each does nothing."""

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module

__all__ = [
    "AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout",
]  # fmt: skip


class Dropout(Module):
    """In training, zeroes each element with probability `p` and divides the rest by ``1 - p``.

    In eval mode it does nothing. With `inplace` it overwrites its input.

    >>> layer = nn.Dropout(0.5)
    >>> sorted(set(layer(tn.ones(100)).tolist()))
    [0.0, 2.0]
    >>> layer.eval()(tn.ones(3))
    tensor([1., 1., 1.])
    """

    _drop = staticmethod(F.dropout)

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: p must be between 0 and 1, but got {p}")
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return self._drop(input, self.p, self.training, self.inplace)


class Dropout2d(Dropout):
    """In training, zeroes each whole channel of (N, C, H, W) with probability `p`.

    Like :class:`Dropout`, it divides the rest by ``1 - p``, and does nothing in eval mode.

    >>> nn.Dropout2d(0.5)(tn.ones(1, 4, 2, 2)).var((2, 3))  # each channel stays uniform
    tensor([[0., 0., 0., 0.]])
    """

    _drop = staticmethod(F.dropout2d)


class Dropout1d(Dropout):
    """:class:`Dropout2d` for sequences (N, C, L) or (C, L).

    >>> nn.Dropout1d(0.5)(tn.ones(1, 4, 5)).var(2)  # each channel stays uniform
    tensor([[0., 0., 0., 0.]])
    """

    _drop = staticmethod(F.dropout1d)


class Dropout3d(Dropout):
    """:class:`Dropout2d` for volumes (N, C, D, H, W) or (C, D, H, W).

    >>> nn.Dropout3d(0.5)(tn.ones(4, 2, 2, 2)).var((1, 2, 3))  # each channel stays uniform
    tensor([0., 0., 0., 0.])
    """

    _drop = staticmethod(F.dropout3d)


class AlphaDropout(Dropout):
    """Dropout for :class:`SELU`, which keeps a mean of 0 and a variance of 1.

    >>> round(nn.AlphaDropout(0.3)(tn.randn(100_000)).var().item(), 1)
    1.0
    """

    _drop = staticmethod(F.alpha_dropout)


class FeatureAlphaDropout(Dropout):
    """:class:`AlphaDropout` of whole channels of (N, C, ...).

    >>> y = nn.FeatureAlphaDropout(0.5)(tn.ones(1, 4, 5))
    >>> (y == y[..., :1]).all()  # each channel stays uniform
    tensor(True)
    """

    _drop = staticmethod(F.feature_alpha_dropout)
