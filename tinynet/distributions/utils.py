"""Preparing the parameters of distributions."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from tinynet.autograd import fused
from tinynet.core.dtypes import default_float
from tinynet.core.modes import enable_grad
from tinynet.core.tensor import Tensor
from tinynet.ops.axes import broadcast_tensors
from tinynet.ops.importing import as_tensor
from tinynet.ops.types import finfo

Value = TypeVar("Value")

_clamped_log = fused(lambda p, eps: p.clamp(eps, 1 - eps).log())


def lazy_property(method: Callable[[Any], Value]) -> "cached_property[Value]":
    """An attribute that is computed at first use, with a gradient even if that is under no_grad."""
    return cached_property(enable_grad(method))


def as_floats(value: Any, like: Tensor | None = None) -> Tensor:
    """A float Tensor as it is. Anything else takes the type of any `like`."""
    if isinstance(value, Tensor) and value.is_floating_point():
        return value
    if like is not None:
        return as_tensor(value, like.dtype, like.device)
    value = as_tensor(value)
    return value if value.is_floating_point() else value.to(default_float())


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors and numbers as float Tensors of one shape."""
    like = as_floats(next((x for x in values if isinstance(x, Tensor)), values[0]))
    tensors = tuple([as_floats(x, like) for x in values])
    if len({x.array.shape for x in tensors}) == 1:
        return tensors
    return tuple(broadcast_tensors(*tensors))


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Logarithms or log-odds, which are finite: `probs` are kept a rounding error from 0 and 1."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps).logit() if is_binary else _clamped_log(probs, eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    return logits.sigmoid() if is_binary else logits.softmax(-1)
