"""LayerNorm and GroupNorm, which normalise each sample on its own."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet import dispatch
from tinynet.autograd.engine import differentiate
from tinynet.autograd.recording import op, record
from tinynet.core.checks import check_floats, check_shape
from tinynet.core.dtypes import Array, Shape, float16
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.creation import as_shape


@op
def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over its last axes, which have `normalized_shape`."""
    shape, inner = input.array.shape, as_shape((normalized_shape,))
    if not inner or shape[-len(inner) :] != inner:
        raise ValueError(f"the input's shape must end in {inner}, but is {shape}")
    if input.dtype == float16:
        return layer_norm(input.float(), inner, *_widened(weight, bias), eps).half()
    rows = (math.prod(shape[: -len(inner)]), math.prod(inner))
    scale, shift = _parameters(input, weight, bias, inner)

    def formula(x: Tensor, *affine: Tensor | None) -> Tensor:
        return _formula(x, rows, eps, inner, *affine)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Any:
        if mode.grad_enabled:
            return differentiate(formula, (input, weight, bias), grad, needed)
        dy, x = grad.array.reshape(rows), input.array.reshape(rows)
        dx, dweight, dbias = dispatch.layer_norm_backward(dy, x, scale, eps)
        return wrap(dx.reshape(shape)), wrap(dweight.reshape(inner)), wrap(dbias.reshape(inner))

    y = dispatch.layer_norm(input.array.reshape(rows), scale, shift, eps).reshape(shape)
    return record("layer_norm", y, (input, weight, bias), joint=gradients)


@op
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over each of `num_groups` groups of its channels."""
    shape, xp = input.array.shape, input.xp
    if len(shape) < 2 or num_groups < 1 or shape[1] % num_groups:
        raise ValueError(f"{num_groups} groups must divide C of (N, C, ...), but got {shape}")
    if input.dtype == float16:
        return group_norm(input.float(), num_groups, *_widened(weight, bias), eps).half()
    planes, members, area = shape[:2], shape[1] // num_groups, math.prod(shape[2:])
    scale, shift = (
        None if values is None else xp.broadcast_to(values, planes)
        for values in _parameters(input, weight, bias, shape[1:2])
    )

    def pooled(values: Array) -> Array:
        """For each (sample, channel), the average of `values` over its group."""
        totals = values.reshape(*values.shape[:-1], num_groups, members).sum(-1)
        return (totals / members).repeat(members, -1)

    def formula(x: Tensor, *affine: Tensor | None) -> Tensor:
        rows = (shape[0] * num_groups, members * area)
        return _formula(x, rows, eps, (shape[1], *[1] * len(shape[2:])), *affine)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Any:
        if mode.grad_enabled:
            return differentiate(formula, (input, weight, bias), grad, needed)
        dy, given = grad.array, (input.array, mean, var)
        sums = inner = dispatch.batch_norm_sums(dy, *given, eps, axis=(0, 1))
        if scale is not None:  # from the gradient after the weight to the one before it
            identity = xp.zeros(planes), xp.ones(planes)
            dy = dispatch.batch_norm_forward(dy, *identity, scale, None, 0, axis=(0, 1))
            inner = sums * scale
        dx = dispatch.batch_norm_input_grad(dy, *given, None, eps, pooled(inner), area, axis=(0, 1))
        return wrap(dx), wrap(sums[1].sum(0)), wrap(sums[0].sum(0))

    # BatchNorm's kernels treat each (sample, channel) as a feature, in whatever layout it has.
    means, variances = dispatch.batch_norm_stats(input.array, (0, 1))
    mean = pooled(means)
    var = pooled(variances + (means - mean) ** 2)
    y = dispatch.batch_norm_forward(input.array, mean, var, scale, shift, eps, axis=(0, 1))
    return record("group_norm", y, (input, weight, bias), joint=gradients)


def _widened(weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    return None if weight is None else weight.float(), None if bias is None else bias.float()


def _parameters(x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Shape) -> list[Array]:
    """The weight and the bias as flat arrays, or None."""
    arrays = [None if tensor is None else tensor.array for tensor in (weight, bias)]
    check_floats("norm", x.array, *arrays)
    check_shape("norm", "weight", arrays[0], shape)
    check_shape("norm", "bias", arrays[1], shape)
    return [None if array is None else array.reshape(-1) for array in arrays]


def _formula(
    x: Tensor, rows: Shape, eps: float, spaced: Shape, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    """Both layers in plain ops: normalise the `rows`, then apply parameters of shape `spaced`."""
    wide = x.double().reshape(rows)
    centred = wide - wide.mean(1, keepdim=True)
    spread = (centred * centred).mean(1, keepdim=True) + eps
    y = (centred * spread.masked_fill(spread == 0, math.inf).rsqrt()).reshape(x.shape)
    y = y if weight is None else y * weight.reshape(spaced)
    return (y if bias is None else y + bias.reshape(spaced)).to(x.dtype)
