"""Tools for a model's parameters: clipping their gradients, and computing them from others."""

from collections.abc import Iterable

from tinynet.core.dtypes import float16
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.layers import parametrizations, parametrize
from tinynet.layers import rnn_utils as rnn
from tinynet.layers.weight_hooks import (
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    weight_norm,
)
from tinynet.ops.copying import cat, stack
from tinynet.ops.creation import zeros

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "parameters_to_vector", "parametrizations",
    "parametrize", "remove_spectral_norm", "remove_weight_norm", "rnn", "spectral_norm",
    "vector_to_parameters", "weight_norm",
]  # fmt: skip

_NORM_EPS = 1e-6  # keeps a norm of 0 from dividing by zero; the value is PyTorch's


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm.

    Each is multiplied in place by ``min(1, max_norm / (norm + 1e-6))``.

    Args:
        norm_type: The p of the p-norm, which takes all gradients as one vector. It may be inf.
        error_if_nonfinite: Raise a RuntimeError if the norm is inf or NaN.
        foreach: Accepted as in PyTorch, and ignored.

    >>> p = nn.Parameter(tn.zeros(2))
    >>> p.grad = tn.tensor([3.0, 4.0])
    >>> nn.utils.clip_grad_norm_([p], 1.0), p.grad
    (tensor(5.), tensor([0.6, 0.8]))
    """
    if max_norm < 0:
        raise ValueError(f"clip_grad_norm_: max_norm must not be negative, but got {max_norm}")
    grads = _gradients(parameters)
    if not grads:
        return zeros(())
    with no_grad():
        degree = float(norm_type)
        # A norm that overflowed float16 would make every gradient 0.
        norms = [(x.float() if x.dtype == float16 else x).norm(degree) for x in grads]
        total = stack([norm.to(grads[0].device) for norm in norms]).norm(degree)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total.item()}")
        scale = (max_norm / (total + _NORM_EPS)).clamp(max=1)
        for grad in grads:
            grad.mul_(scale.to(grad.device))
    return total.half() if all(grad.dtype == float16 for grad in grads) else total


clip_grad_norm = clip_grad_norm_  # its name in early PyTorch


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp each element of the gradients, in place, to within `clip_value` of 0.

    `foreach` is accepted as in PyTorch, and ignored.

    >>> p = nn.Parameter(tn.zeros(2))
    >>> p.grad = tn.tensor([0.5, -4.0])
    >>> nn.utils.clip_grad_value_([p], 1.0)
    >>> p.grad
    tensor([ 0.5, -1. ])
    """
    if clip_value < 0:
        raise ValueError(f"clip_grad_value_: clip_value must not be negative, but got {clip_value}")
    with no_grad():
        for grad in _gradients(parameters):
            grad.clamp_(-clip_value, clip_value)


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [p.grad for p in listed if p.grad is not None and p.numel()]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the values of `parameters` in one line.

    >>> nn.utils.parameters_to_vector(nn.Linear(3, 2).parameters()).shape
    (8,)
    """
    return cat([parameter.flatten() for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Give `parameters` the values in `vec`, which undoes :func:`parameters_to_vector`.

    As in PyTorch, they then share its memory.

    >>> layer = nn.Linear(1, 1)
    >>> nn.utils.vector_to_parameters(tn.tensor([2.0, 3.0]), layer.parameters())
    >>> layer.bias.item()
    3.0
    """
    listed = list(parameters)
    sizes = [parameter.numel() for parameter in listed]
    if vec.shape != (sum(sizes),):
        raise ValueError(f"vector_to_parameters: expected {sum(sizes)} values, but got {vec.shape}")
    for parameter, values in zip(listed, vec.detach().split(sizes), strict=True):
        parameter.data = values.reshape(parameter.shape)
