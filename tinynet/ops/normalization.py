"""LayerNorm and GroupNorm, which are BatchNorm along other axes."""

import math
from collections.abc import Sequence

from tinynet._dtypes import Shape, float16
from tinynet._tensor import Tensor
from tinynet.autograd.recording import op
from tinynet.dispatch._backends import check_floats, check_shape
from tinynet.ops.batch_norm import Settings, normalize


@op
def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over its last axes, which have `normalized_shape`."""
    shape = (
        tuple(normalized_shape) if isinstance(normalized_shape, Sequence) else (normalized_shape,)
    )
    leading = input.array.ndim - len(shape)
    if not shape or input.shape[leading:] != shape:
        raise ValueError(f"the input's shape must end in {shape}, but is {input.shape}")
    y = normalize(Settings(tuple(range(leading)), eps), input)[0]
    return _affine(y, weight, bias, shape, 0)


@op
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over each of `num_groups` groups of its channels."""
    shape = input.array.shape
    if len(shape) < 2 or num_groups < 1 or shape[1] % num_groups:
        raise ValueError(
            f"{num_groups} groups must divide the channels of (N, C, ...), but got {shape}"
        )
    grouped = input.reshape(shape[0], num_groups, math.prod(shape[1:]) // num_groups)
    y = normalize(Settings((0, 1), eps), grouped)[0].reshape(shape)
    return _affine(y, weight, bias, shape[1:2], len(shape) - 2)


def _affine(
    y: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Shape, trailing: int
) -> Tensor:
    dtype = y.dtype
    for what, tensor, apply in (("weight", weight, Tensor.mul), ("bias", bias, Tensor.add)):
        if tensor is not None:
            check_shape("norm", what, tensor.array, shape)
            if dtype != float16:
                check_floats("norm", y.array, tensor.array)
            y = apply(y, tensor.reshape(*shape, *[1] * trailing) if trailing else tensor)
    return y.to(dtype)
