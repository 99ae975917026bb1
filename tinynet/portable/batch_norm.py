"""BatchNorm, computed in float64 and rounded once."""

import math

import numpy as np

from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape, float32, float64, int8

_quietly = np.errstate(all="ignore")  # a batch with inf in it gives NaN, and needs no warning


@_quietly
def batch_norm_stats(x: Array, axes: Shape) -> tuple[Array, Array]:
    xp, reduced = namespace(x), _other_axes(x, axes)
    shape, count = tuple(x.shape[i] for i in axes), math.prod(x.shape[i] for i in reduced)
    if not x.size:
        return xp.zeros(shape), xp.zeros(shape)
    # Measuring from each feature's first value makes a constant feature's mean exact.
    pivot = x[tuple(slice(None) if i in axes else slice(1) for i in range(x.ndim))].astype(float64)
    offsets = x - pivot
    shift = offsets.sum(reduced, keepdims=True) / count
    var = ((offsets - shift) ** 2).sum(reduced, keepdims=True) / count
    return xp.asarray((pivot + shift).reshape(shape)), xp.asarray(var.reshape(shape))


@_quietly
def batch_norm_forward(
    x: Array,
    mean: Array,
    var: Array,
    weight: Array,
    bias: Array,
    eps: float,
    axes: Shape,
    out: Array,
    residual: Array,
    relu: bool,
) -> Array:
    xp = namespace(x)
    wide = float32 if x.dtype == int8 else float64
    centred = x - _spread(mean, x, axes).astype(wide)
    y = centred * _spread(_scale(var, weight, eps), x, axes).astype(wide)
    if bias is not None:
        y = y + _spread(bias, x, axes).astype(wide)
    if residual is not None:
        y = y + residual
    if relu:
        y = xp.maximum(y, 0)
    if x.dtype == int8:
        y = xp.clip(xp.rint(y), -128, 127)
    return _stored(y, x, out)


@_quietly
def batch_norm_update(
    running_mean: Array,
    running_var: Array,
    mean: Array,
    var: Array,
    momentum: float | None,
    correction: float,
    counter: Array,
    window: float,
) -> None:
    xp = namespace(mean)
    fraction = 1 / (xp.minimum(counter, float(window)) + 1) if momentum is None else momentum
    targets = (mean.astype(float64), var.astype(float64) * correction)
    finite = [xp.isfinite(target.astype(running_mean.dtype)) for target in targets]
    for running, target in zip((running_mean, running_var), targets, strict=True):
        moved = (1 - fraction) * running.astype(float64) + fraction * target
        if momentum is None:
            moved = xp.where(fraction == 1, target, moved)
        running[...] = xp.where(finite[0] & finite[1], target if momentum == 1 else moved, running)
    if counter is not None:
        counter += 1


@_quietly
def batch_norm_sums(
    dy: Array, x: Array, mean: Array, var: Array, eps: float, axes: Shape, relu_output: Array
) -> Array:
    dy, reduced = _through_relu(dy, relu_output), _other_axes(x, axes)
    dweight = (dy * (x - _spread(mean, x, axes))).sum(reduced) * _scale(var, None, eps)
    return namespace(x).stack([dy.sum(reduced), dweight])


@_quietly
def batch_norm_input_grad(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array,
    eps: float,
    sums: Array,
    count: float,
    axes: Shape,
    out: Array,
    relu_output: Array,
) -> Array:
    dy = _through_relu(dy, relu_output)
    if sums is not None:
        normalized = (x - _spread(mean, x, axes)) * _spread(_scale(var, None, eps), x, axes)
        dy = dy - (_spread(sums[0], x, axes) + normalized * _spread(sums[1], x, axes)) / count
    return _stored(dy * _spread(_scale(var, weight, eps), x, axes), x, out)


def _other_axes(x: Array, axes: Shape) -> Shape:
    return tuple(i for i in range(x.ndim) if i not in axes)


def _spread(per_feature: Array, x: Array, axes: Shape) -> Array:
    """In float64, shaped to broadcast against x."""
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    return per_feature.astype(float64).reshape(shape)


def _scale(var: Array, weight: Array, eps: float) -> Array:
    xp, total = namespace(var), var.astype(float64) + eps
    scale = xp.where(total == 0, 0, 1 / xp.sqrt(total))
    return scale if weight is None else scale * weight


def _through_relu(dy: Array, y: Array) -> Array:
    return (dy if y is None else namespace(dy).where(y <= 0, 0, dy)).astype(float64)


def _stored(values: Array, x: Array, out: Array) -> Array:
    out = namespace(x).empty_like(x) if out is None else out
    out[...] = values
    return out
