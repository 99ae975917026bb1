"""LayerNorm and GroupNorm, which normalise each sample on its own."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.engine import rule_from
from tinynet.autograd.layouts import like_images
from tinynet.core.checks import as_shape, check_floats, check_shape
from tinynet.core.dtypes import Array, Shape, float16
from tinynet.core.layout import can_view
from tinynet.core.tensor import Tensor, wrap


@op(F=True)
def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over its last axes, which have `normalized_shape`.

    Each value becomes ``(x - mean) / sqrt(var + eps) * weight + bias``, with the biased variance.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> F.layer_norm(x, (3,))
    tensor([-1.069 , -0.2673,  1.3363])
    """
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
        dy, x = _as_rows(grad, rows), _as_rows(input, rows)
        dx, dweight, dbias = dispatch.layer_norm_backward(dy, x, scale, eps)
        return wrap(dx.reshape(shape)), wrap(dweight.reshape(inner)), wrap(dbias.reshape(inner))

    y = dispatch.layer_norm(_as_rows(input, rows), scale, shift, eps).reshape(shape)
    inputs = (input, weight, bias)
    rule = rule_from(formula, *inputs)
    return record("layer_norm", y, inputs, joint=gradients, higher_order=rule, saved=inputs)


@op(F=True)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over each of `num_groups` groups of its channels.

    Each value becomes ``(x - mean) / sqrt(var + eps) * weight + bias``, with the biased variance.
    `weight` and `bias` have a value for each channel.

    >>> F.group_norm(tn.tensor([[0.0, 4.0, 10.0, 30.0]]), 2, eps=0)
    tensor([[-1.,  1., -1.,  1.]])
    """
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
        groups = values.reshape(*values.shape[:-1], num_groups, members)
        means = dispatch.reduce("mean", [-1], groups, keepdims=True)
        spread = dispatch.copy(means, out=dispatch.empty(groups.shape, means.dtype, input.device))
        return spread.reshape(values.shape)

    def formula(x: Tensor, *affine: Tensor | None) -> Tensor:
        rows = (shape[0] * num_groups, members * area)
        return _formula(x, rows, eps, (shape[1], *[1] * len(shape[2:])), *affine)

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Any:
        dy, given = grad.array, (input.array, mean, var)
        sums = inner = dispatch.batch_norm_sums(dy, *given, eps, axis=(0, 1))
        if scale is not None:  # from the gradient after the weight to the one before it
            dy = dispatch.map("mul", dy, scale[(..., *[None] * len(shape[2:]))])
            inner = dispatch.map("mul", sums, scale)
        dx = dispatch.batch_norm_input_grad(dy, *given, None, eps, pooled(inner), area, axis=(0, 1))
        totals = dispatch.reduce("sum", [1], sums, dtype=dx.dtype)
        return wrap(dx), wrap(totals[1]), wrap(totals[0])

    # BatchNorm's kernels treat each (sample, channel) as a feature, in whatever layout it has.
    means, variances = dispatch.batch_norm_stats(input.array, (0, 1))
    mean = pooled(means)
    var = pooled(dispatch.map("a + (b - c) * (b - c)", variances, means, mean))
    y = dispatch.batch_norm_forward(input.array, mean, var, scale, shift, eps, axis=(0, 1))
    inputs = (input, weight, bias)
    rule = rule_from(formula, *inputs)
    result = record("group_norm", y, inputs, joint=gradients, higher_order=rule, saved=inputs)
    return like_images(result, input)


def _as_rows(x: Tensor, rows: Shape) -> Array:
    if can_view(x.array, rows):
        return x.array.reshape(rows)
    return dispatch.copy(x.array, tuple(range(x.ndim))).reshape(rows)


def _widened(weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    return None if weight is None else weight.float(), None if bias is None else bias.float()


def _parameters(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Shape
) -> list[Array | None]:
    """The weight and the bias as flat arrays, or None."""
    arrays = [None if tensor is None else tensor.array for tensor in (weight, bias)]
    check_floats("norm", x.array, *arrays)
    check_shape("norm", "weight", arrays[0], shape)
    check_shape("norm", "bias", arrays[1], shape)
    return [None if p is None else _as_rows(p, (p.numel(),)) for p in (weight, bias)]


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
