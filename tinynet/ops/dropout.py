"""Dropout, of elements or of whole channels. Outside training, each returns its input."""

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.dtypes import Shape
from tinynet.core.layout import inverse
from tinynet.core.random import next_key
from tinynet.core.tensor import Tensor
from tinynet.ops.activations import SELU_DEPTH
from tinynet.ops.pointwise import where


def _check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, but got {p}")


@op(F=True, pointwise=True)
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p` and divide the rest by 1 - p.

    >>> sorted(set(F.dropout(tn.ones(100), 0.5).tolist()))
    [0.0, 2.0]
    """
    _check_probability(p)
    strides = input.array.strides
    if not training or p == 0:
        return input
    if inplace:
        return input._update(dropout, p)
    # The mask is drawn in memory order, so a channels-last input needs no copy.
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    return _dropped(input, float(p), next_key(), order)


def _dropped(x: Tensor, p: float, key: int, order: list[int]) -> Tensor:
    y = dispatch.dropout(x.array.transpose(order), p, key).transpose(inverse(order))
    return record("dropout", y, (x,), lambda grad: _dropped(grad, p, key, order), saved=())


def _per_channel(x: Tensor, leading: int = 2) -> Shape:
    """The shape of a mask that varies along the `leading` axes only."""
    if x.array.ndim < 2:
        raise ValueError(f"expected an input with channels, but got shape {x.shape}")
    return x.array.shape[:leading] + (1,) * (x.ndim - leading)


def _without_channels(x: Tensor, mask: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    _check_probability(p)
    if not training or p == 0:
        return x
    kept = dropout(x.new_ones(mask), p)
    return x.mul_(kept) if inplace else x * kept


@op(F=True)
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, L) or (C, L).

    >>> F.dropout1d(tn.ones(1, 4, 5)).var(2)  # a channel is kept or dropped whole
    tensor([[0., 0., 0., 0.]])
    """
    if input.array.ndim not in (2, 3):
        raise ValueError(f"expected an input (N, C, L), with or without N, but got {input.shape}")
    return _without_channels(input, _per_channel(input, input.ndim - 1), p, training, inplace)


@op(F=True)
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, H, W), or of any other (N, C, ...).

    >>> F.dropout2d(tn.ones(1, 4, 2, 2)).var((2, 3))  # a channel is kept or dropped whole
    tensor([[0., 0., 0., 0.]])
    """
    return _without_channels(input, _per_channel(input), p, training, inplace)


@op(F=True)
def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W).

    >>> F.dropout3d(tn.ones(4, 2, 2, 2)).var((1, 2, 3))  # a channel is kept or dropped whole
    tensor([0., 0., 0., 0.])
    """
    if input.array.ndim not in (4, 5):
        raise ValueError(f"expected (N, C, D, H, W), with or without N, but got {input.shape}")
    return _without_channels(input, _per_channel(input, input.ndim - 3), p, training, inplace)


_saturated = fused(lambda x, kept, scale, shift: where(kept != 0, x, -SELU_DEPTH) * scale + shift)


def _alpha_dropped(x: Tensor, mask: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    _check_probability(p)
    if not training or p == 0:
        return x
    if inplace:
        return x._update(_alpha_dropped, mask, p, True, False)
    scale = ((1 - p) * (1 + p * SELU_DEPTH**2)) ** -0.5 if p < 1 else 0.0
    return _saturated(x, dropout(x.new_ones(mask), p), scale, scale * p * SELU_DEPTH)


@op(F=True, pointwise=True)
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout for :func:`selu`, which keeps a mean of 0 and a variance of 1.

    A dropped element takes selu's least value, and then all are scaled and shifted.

    >>> round(F.alpha_dropout(tn.randn(100_000), 0.3, training=True).var().item(), 1)
    1.0
    """
    return _alpha_dropped(input, input.array.shape, p, training, inplace)


@op(F=True, pointwise=True)
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """:func:`alpha_dropout` of whole channels of (N, C, ...).

    >>> y = F.feature_alpha_dropout(tn.ones(1, 4, 5), training=True)
    >>> (y == y[..., :1]).all()  # a channel is kept or dropped whole
    tensor(True)
    """
    return _alpha_dropped(input, _per_channel(input), p, training, inplace)
