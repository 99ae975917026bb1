"""Tools for a model's parameters as a whole."""

from collections.abc import Iterable

from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import stack
from tinynet.ops.creation import zeros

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
        total = stack([grad.norm(degree).to(grads[0].device) for grad in grads]).norm(degree)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total.item()}")
        scale = (max_norm / (total + _NORM_EPS)).clamp(max=1)
        for grad in grads:
            grad.mul_(scale.to(grad.device))
    return total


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
