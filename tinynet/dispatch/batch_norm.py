"""BatchNorm. The portable versions compute in float64, and round once.

`axis` names the axes that have statistics of their own; all others are reduced. Statistics,
`weight` and `bias` have the shape of those axes, and any float type. x is float16, float32 or
float64, or int8 for the forward pass. With m values for each feature, r = 1 / sqrt(var + eps),
or 0 where that sum is 0, and xhat = (x - mean) * r::

    y  = weight * xhat + bias         dbias = sum(dy)         dweight = sum(dy * xhat)
    dx = weight * r * (dy - dbias / m - xhat * dweight / m)   with batch statistics
    dx = weight * r * dy                                      with given statistics
"""

import math
from functools import lru_cache
from typing import Any

from tinynet import cpu
from tinynet.core.checks import (
    check_floats,
    check_output,
    check_same_type,
    check_shape,
    checked_axes,
)
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape, float16, float32, float64, int8, int64
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import Backend, backend, kernel
from tinynet.dispatch.pointwise import map

Axis = int | tuple[int, ...]
_FLOATS: frozenset[Any] = frozenset({float16, float32, float64})
_TYPES = _FLOATS | {int8}


def batch_norm_stats(x: Array, axis: Axis = 1) -> tuple[Array, Array]:
    """The mean and the biased variance, in float64. Both are 0 for an empty batch.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> mean, var = dispatch.batch_norm_stats(x)
    >>> mean, var
    (array([2., 4.]), array([1., 4.]))
    """
    target, axes, _ = _checked("batch_norm_stats", x, axis)
    return _batch_norm_stats[target](x, axes)


def batch_norm_forward(
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    *,
    axis: Axis = 1,
    out: Array | None = None,
    residual: Array | None = None,
    relu: bool = False,
) -> Array:
    """y, plus `residual`, through a ReLU. `weight` and `bias` may be None, and `out` may be x.

    For int8 the result is computed in float32, rounded half to even, and saturated.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> mean, var = dispatch.batch_norm_stats(x)
    >>> dispatch.batch_norm_forward(x, mean, var, None, None, 0.0).tolist()
    [[-1.0, -1.0], [1.0, 1.0]]
    """
    given = (mean, var), (weight, bias), residual, eps, out
    target, axes, _ = _checked("batch_norm_forward", x, axis, *given, (), True)
    return _batch_norm_forward[target](x, mean, var, weight, bias, eps, axes, out, residual, relu)


def batch_norm_train(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    *,
    axis: Axis = 1,
    residual: Array | None = None,
    relu: bool = False,
) -> tuple[Array, Array, Array]:
    """:func:`batch_norm_stats` and :func:`batch_norm_forward` in one call: ``(y, mean, var)``.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> dispatch.batch_norm_train(x, None, None, 0.0, relu=True)[0].tolist()
    [[0.0, 0.0], [1.0, 1.0]]
    """
    target, axes, _ = _checked("batch_norm_train", x, axis, (), (weight, bias), residual, eps)
    return _batch_norm_train[target](x, weight, bias, eps, axes, residual, relu)


def batch_norm_update(
    running_mean: Array,
    running_var: Array,
    mean: Array,
    var: Array,
    momentum: float | None,
    *,
    correction: float = 1.0,
    counter: Array | None = None,
    window: int | None = None,
) -> None:
    """Move the running statistics a fraction f of the way to `mean` and ``var * correction``.

    f is `momentum`. If that is None or there is a `window`, f is 1 / (min(t, window) + 1), where
    t is the 0-d int64 `counter`, which then goes up by one. f = 1 overwrites whatever was there.
    A feature whose new statistics are not finite keeps its old ones.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> mean, var = dispatch.batch_norm_stats(x)
    >>> running = np.zeros(2), np.ones(2)
    >>> dispatch.batch_norm_update(*running, mean, var, 0.1)
    >>> running
    (array([0.2, 0.4]), array([1. , 1.3]))
    """
    statistics = (running_mean, running_var, mean, var)
    target = _checked_update(statistics, momentum, counter, window)
    if window is None:
        _batch_norm_update[target](*statistics, momentum, correction, counter, math.inf)
    else:
        _batch_norm_update[target](*statistics, None, correction, counter, window)


@remembered
def _checked_update(
    statistics: tuple[Array, ...], momentum: float | None, counter: Array | None, window: int | None
) -> Backend:
    name, running_mean = "batch_norm_update", statistics[0]
    target = backend(name, *statistics, counter)
    shape = running_mean.shape
    for array in statistics:
        if array is None or array.shape != shape:
            raise ValueError(f"{name}: all four statistics must have shape {shape}")
        if array.dtype not in _FLOATS:
            raise TypeError(f"{name}: the statistics must be floats, but one is {array.dtype}")
    for array in statistics[:2]:
        check_output(name, "the running statistics", array, running_mean)
    if counter is not None:
        if counter.shape or counter.dtype != int64:
            raise TypeError(f"{name}: the counter must be a 0-d int64, but is {counter!r}")
        check_output(name, "the counter", counter, counter)
    if momentum is None or window is not None:
        if counter is None or (window is not None and window < 0):
            raise ValueError(
                f"{name}: a cumulative average needs a batch counter and a window of 0 or more, "
                f"but got {counter} and {window}"
            )
    elif not 0 <= momentum <= 1:
        raise ValueError(f"{name}: momentum must be between 0 and 1, but got {momentum}")
    return target


def batch_norm_backward(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    eps: float,
    *,
    axis: Axis = 1,
    batch_stats: bool = True,
    weight_grads: bool = True,
    out: Array | None = None,
    relu_output: Array | None = None,
) -> tuple[Array, Array | None, Array | None]:
    """``(dx, dweight, dbias)``, from the statistics as they are handed in. `out` may be dy.

    Without `weight_grads` the last two are None. After a fused ReLU, pass y as `relu_output`.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> mean, var = dispatch.batch_norm_stats(x)
    >>> dx, dweight, dbias = dispatch.batch_norm_backward(x, x, mean, var, None, 0.0)
    >>> dweight, dbias
    (array([2., 4.]), array([4., 8.]))
    """
    name, y = "batch_norm_backward", relu_output
    target, axes, count = _checked(name, x, axis, (mean, var), (weight,), y, eps, out, (dy,))
    if batch_stats:
        dx, sums = _batch_norm_backward[target](dy, x, mean, var, weight, eps, count, axes, out, y)
    else:
        if weight_grads:  # first, since dx may overwrite dy
            sums = _batch_norm_sums[target](dy, x, mean, var, eps, axes, y)
        dx = _batch_norm_input_grad[target](
            dy, x, mean, var, weight, eps, None, count, axes, out, y
        )
    if not weight_grads:
        return dx, None, None
    sums = map("copy", sums, dtype=max(x.dtype, float32) if weight is None else weight.dtype)
    return dx, sums[1, ...], sums[0, ...]


def batch_norm_sums(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    eps: float,
    *,
    axis: Axis = 1,
    relu_output: Array | None = None,
) -> Array:
    """The first half of the backward pass: dbias and dweight, stacked, in float64.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> mean, var = dispatch.batch_norm_stats(x)
    >>> sums = dispatch.batch_norm_sums(x, x, mean, var, 0.0)
    >>> sums.tolist()
    [[4.0, 8.0], [2.0, 4.0]]
    """
    name = "batch_norm_sums"
    target, axes, _ = _checked(name, x, axis, (mean, var), (), relu_output, eps, None, (dy,))
    return _batch_norm_sums[target](dy, x, mean, var, eps, axes, relu_output)


def batch_norm_input_grad(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    eps: float,
    sums: Array,
    count: float,
    *,
    axis: Axis = 1,
    out: Array | None = None,
    relu_output: Array | None = None,
) -> Array:
    """The second half: dx, from `sums` over `count` values, which may reach beyond this batch.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> mean, var = dispatch.batch_norm_stats(x)
    >>> dx, dweight, dbias = dispatch.batch_norm_backward(x, x, mean, var, None, 0.0)
    >>> sums = dispatch.batch_norm_sums(x, x, mean, var, 0.0)
    >>> np.allclose(dispatch.batch_norm_input_grad(x, x, mean, var, None, 0.0, sums, 2), dx)
    True
    """
    name, y = "batch_norm_input_grad", relu_output
    backend(name, sums, x)
    if sums.shape[:1] != (2,) or not count > 0:
        raise ValueError(
            f"{name}: expected two rows of sums and a positive count, "
            f"but got shape {sums.shape} and {count}"
        )
    rows = (mean, var, sums[0, ...])
    target, axes, _ = _checked(name, x, axis, rows, (weight,), y, eps, out, (dy,))
    return _batch_norm_input_grad[target](dy, x, mean, var, weight, eps, sums, count, axes, out, y)


@remembered
def _checked(
    name: str,
    x: Array,
    axis: Axis,
    statistics: tuple[Array, ...] = (),
    parameters: tuple[Array | None, ...] = (),
    like_x: Array | None = None,
    eps: float = 0.0,
    out: Array | None = None,
    gradients: tuple[Array, ...] = (),
    takes_int8: bool = False,
) -> tuple[Backend, Shape, int]:
    """The backend, the feature axes in order, and the number of values for each feature."""
    arrays = (x, *statistics, *parameters, like_x, out, *gradients)
    target = backend(name, *arrays, tuned_types=_TYPES)
    if not (takes_int8 and x.dtype == int8):
        check_floats(name, x)
    if not eps >= 0:
        raise ValueError(f"{name}: eps must not be negative, but got {eps}")
    axes, shape, count = features(x.shape, tuple(axis) if isinstance(axis, list) else axis)
    if any(array is None for array in statistics + gradients):
        raise TypeError(f"{name}: the mean, the variance and dy must be arrays, but one is None")
    for array in statistics + parameters:
        if array is not None and (array.shape != shape or array.dtype not in _FLOATS):
            if array.shape == shape:
                raise TypeError(
                    f"{name}: statistics and parameters must be floats, but one is {array.dtype}"
                )
            raise ValueError(
                f"{name}: for an input of shape {x.shape} and axis={axis}, statistics and "
                f"parameters must have shape {shape}, but one has {array.shape}"
            )
    for array in (like_x, *gradients):
        if array is not None:
            check_shape(name, "every array that goes with x", array, x.shape)
            check_same_type(name, array, x)
    check_output(name, "out", out, x)
    return target, axes, count


@lru_cache(maxsize=1024)
def features(shape: Shape, axis: Axis) -> tuple[Shape, Shape, int]:
    """The feature axes in order, their sizes, and the number of values for each feature."""
    axes = checked_axes(axis, len(shape))
    count = math.prod(size for i, size in enumerate(shape) if i not in axes)
    return axes, tuple(shape[i] for i in axes), count


@kernel(cpu.batch_norm_stats)
def _batch_norm_stats(x: Array, axes: Shape) -> tuple[Array, Array]:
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


@kernel(cpu.batch_norm_forward)
def _batch_norm_forward(
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    axes: Shape,
    out: Array | None,
    residual: Array | None,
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


@kernel(cpu.batch_norm_update, may_decline=True)
def _batch_norm_update(
    running_mean: Array,
    running_var: Array,
    mean: Array,
    var: Array,
    momentum: float | None,
    correction: float,
    counter: Array | None,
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


@kernel(cpu.batch_norm_sums)
def _batch_norm_sums(
    dy: Array, x: Array, mean: Array, var: Array, eps: float, axes: Shape, relu_output: Array | None
) -> Array:
    dy, reduced = _through_relu(dy, relu_output), _other_axes(x, axes)
    dweight = (dy * (x - _spread(mean, x, axes))).sum(reduced) * _scale(var, None, eps)
    return namespace(x).stack([dy.sum(reduced), dweight])


@kernel(cpu.batch_norm_input_grad)
def _batch_norm_input_grad(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    eps: float,
    sums: Array | None,
    count: float,
    axes: Shape,
    out: Array | None,
    relu_output: Array | None,
) -> Array:
    dy = _through_relu(dy, relu_output)
    if sums is not None:
        normalized = (x - _spread(mean, x, axes)) * _spread(_scale(var, None, eps), x, axes)
        dy = dy - (_spread(sums[0], x, axes) + normalized * _spread(sums[1], x, axes)) / count
    return _stored(dy * _spread(_scale(var, weight, eps), x, axes), x, out)


# The CPU runs both passes on each piece of x while that is in the cache. Others run them in turn.


@kernel(cpu.batch_norm_train)
def _batch_norm_train(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    axes: Shape,
    residual: Array | None,
    relu: bool,
) -> tuple[Array, Array, Array]:
    mean, var = batch_norm_stats(x, axes)
    y = batch_norm_forward(x, mean, var, weight, bias, eps, axis=axes, residual=residual, relu=relu)
    return y, mean, var


@kernel(cpu.batch_norm_backward)
def _batch_norm_backward(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    eps: float,
    count: float,
    axes: Shape,
    out: Array | None,
    relu_output: Array | None,
) -> tuple[Array, Array]:
    sums = batch_norm_sums(dy, x, mean, var, eps, axis=axes, relu_output=relu_output)
    dx = batch_norm_input_grad(
        dy, x, mean, var, weight, eps, sums, count or 1, axis=axes, out=out, relu_output=relu_output
    )
    return dx, sums


def _other_axes(x: Array, axes: Shape) -> Shape:
    return tuple(i for i in range(x.ndim) if i not in axes)


def _spread(per_feature: Array, x: Array, axes: Shape) -> Array:
    """In float64, shaped to broadcast against x."""
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    return per_feature.astype(float64).reshape(shape)


def _scale(var: Array, weight: Array | None, eps: float) -> Array:
    xp, total = namespace(var), var.astype(float64) + eps
    scale = xp.where(total == 0, 0, 1 / xp.sqrt(total))
    return scale if weight is None else scale * weight


def _through_relu(dy: Array, y: Array | None) -> Array:
    return (dy if y is None else namespace(dy).where(y <= 0, 0, dy)).astype(float64)


def _stored(values: Array, x: Array, out: Array | None) -> Array:
    out = namespace(x).empty_like(x) if out is None else out
    out[...] = values
    return out
