"""LayerNorm, GroupNorm and the others that normalise each sample on its own."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.engine import rule_from
from tinynet.autograd.layouts import like_images, like_operands
from tinynet.core.checks import as_shape, check_floats, check_shape
from tinynet.core.dtypes import Array, Shape, float16, float32
from tinynet.core.layout import can_view
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.batch_norm import batch_norm
from tinynet.ops.resampling import Taps, resampled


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
    shape, inner = input.array.shape, _last_axes(input, normalized_shape)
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


@op(F=True)
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample of (N, C, ...): :func:`group_norm` with C groups.

    The running statistics, if given, move by `momentum` towards the batch's average mean and
    unbiased variance. Without `use_input_stats` they are used instead, as in :func:`batch_norm`.

    >>> F.instance_norm(tn.tensor([[[0.0, 4.0], [10.0, 30.0]]]), eps=0).tolist()
    [[[-1.0, 1.0], [-1.0, 1.0]]]
    """
    shape = input.array.shape
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    if math.prod(shape[2:]) == 1:
        raise ValueError(f"each channel of (N, C, ...) needs more than one value, but got {shape}")
    for buffer in (running_mean, running_var):
        check_shape(
            "norm", "a running statistic", None if buffer is None else buffer.array, shape[1:2]
        )
    y = group_norm(input, max(shape[1], 1), weight, bias, eps)
    with no_grad():
        for buffer, statistic in ((running_mean, input.mean), (running_var, input.var)):
            if buffer is not None and input.numel():
                batch = statistic(tuple(range(2, len(shape)))).mean(0)
                buffer.copy_((1 - momentum) * buffer + momentum * batch)
    return y


@op(F=True, widen=True)
def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """``x / sqrt(mean(x * x) + eps) * weight``, over the last axes, which have `normalized_shape`.

    By default `eps` is the machine epsilon of float32, or for float64 input that of float64.

    >>> F.rms_norm(tn.tensor([1.0, 7.0]), (2,))
    tensor([0.2, 1.4])
    """
    x, inner = input.array, _last_axes(input, normalized_shape)
    check_floats("rms_norm", x)
    check_shape("rms_norm", "weight", None if weight is None else weight.array, inner)
    outer, axes = range(x.ndim - len(inner)), range(x.ndim - len(inner), x.ndim)
    floor = float(np.finfo(max(x.dtype, float32)).eps) if eps is None else eps
    gain = 1.0 if weight is None else weight.array

    def formula(x: Tensor, weight: Tensor | None) -> Tensor:
        y = x * ((x * x).mean(tuple(axes), keepdim=True) + floor).rsqrt()
        return y if weight is None else y * weight

    def gradients(grad: Tensor, needed: Sequence[bool]) -> Any:
        product = "a * b * c"
        dot = dispatch.reduce("mean", axes, grad.array, gain, x, formula=product, keepdims=True)
        slope = dispatch.map("a * b * b", dot, scale)
        dx = dispatch.map("(a * b - c * d) * e", grad.array, gain, x, slope, scale)
        if not needed[1]:
            return wrap(dx), None
        return wrap(dx), wrap(dispatch.reduce("sum", outer, grad.array, x, scale, formula=product))

    wide = max(x.dtype, float32)
    squares = dispatch.reduce("mean", axes, x, formula="a * a", keepdims=True, dtype=wide)
    scale = dispatch.map("1 / sqrt(a + b)", squares, floor)
    y, inputs = dispatch.map("a * b * c", x, scale, gain, dtype=x.dtype), (input, weight)
    rule = rule_from(formula, *inputs)
    result = record("rms_norm", y, inputs, joint=gradients, higher_order=rule, saved=inputs)
    return like_operands(result, [input])


_damped = fused(lambda x, energy, alpha, beta, k: x * (-beta * (k + alpha * energy).log()).exp())


@op(F=True, widen=True)
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """``x / (k + alpha * mean(x * x)) ** beta``, the mean being over `size` nearby channels.

    The input is (N, C, ...). Channels beyond the ends count as 0.

    >>> F.local_response_norm(tn.tensor([[[3.0], [4.0]]]), 3, alpha=3, beta=0.5, k=0).flatten()
    tensor([0.6, 0.8])
    """
    if input.array.ndim < 3 or size < 1:
        raise ValueError(
            f"expected (N, C, L, ...) and a size from 1, but got {input.shape}, {size}"
        )
    check_floats("local_response_norm", input.array)
    if not input.numel():
        return input.clone()
    energy = resampled(input.square(), {1: _neighbours(input.shape[1], size)})
    return _damped(input, energy, alpha, beta, k)


@lru_cache(maxsize=64)
def _neighbours(length: int, size: int) -> Taps:
    sources = np.arange(length)[:, None] + np.arange(size) - size // 2
    return Taps(length, sources.clip(0, length - 1), ((sources >= 0) & (sources < length)) / size)


def _last_axes(x: Tensor, normalized_shape: int | Sequence[int]) -> Shape:
    shape, inner = x.array.shape, as_shape((normalized_shape,))
    if not inner or shape[-len(inner) :] != inner:
        raise ValueError(f"the input's shape must end in {inner}, but is {shape}")
    return inner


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
