"""Front functions for BatchNorm.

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
from tinynet.core.devices import device_of, using
from tinynet.core.dtypes import Array, Shape, float16, float32, float64, int8, int64
from tinynet.cpu.signatures import remembered
from tinynet.dispatch._backends import backend

Axis = int | tuple[int, ...]
_FLOATS: frozenset[Any] = frozenset({float16, float32, float64})
_TYPES = _FLOATS | {int8}


def batch_norm_stats(x: Array, axis: Axis = 1) -> tuple[Array, Array]:
    """The mean and the biased variance, in float64. Both are 0 for an empty batch."""
    kernels, axes, _ = _checked("batch_norm_stats", x, axis)
    return kernels.batch_norm_stats(x, axes)


def batch_norm_forward(
    x: Array,
    mean: Array,
    var: Array,
    weight: Array,
    bias: Array,
    eps: float,
    *,
    axis: Axis = 1,
    out: Array = None,
    residual: Array = None,
    relu: bool = False,
) -> Array:
    """y, plus `residual`, through a ReLU. `weight` and `bias` may be None, and `out` may be x.

    For int8 the result is computed in float32, rounded half to even, and saturated.
    """
    name = "batch_norm_forward"
    kernels, axes, _ = _checked(name, x, axis, (mean, var), (weight, bias), residual, eps, out)
    return kernels.batch_norm_forward(x, mean, var, weight, bias, eps, axes, out, residual, relu)


def batch_norm_train(
    x: Array,
    weight: Array,
    bias: Array,
    eps: float,
    *,
    axis: Axis = 1,
    residual: Array = None,
    relu: bool = False,
) -> tuple[Array, Array, Array]:
    """:func:`batch_norm_stats` and :func:`batch_norm_forward` in one call: ``(y, mean, var)``."""
    kernels, axes, _ = _checked("batch_norm_train", x, axis, (), (weight, bias), residual, eps)
    if kernels is cpu:  # it runs both passes on each piece of x while that is in the cache
        return cpu.batch_norm_train(x, weight, bias, eps, axes, residual, relu)
    mean, var = kernels.batch_norm_stats(x, axes)
    y = kernels.batch_norm_forward(x, mean, var, weight, bias, eps, axes, None, residual, relu)
    return y, mean, var


def batch_norm_update(
    running_mean: Array,
    running_var: Array,
    mean: Array,
    var: Array,
    momentum: float | None,
    *,
    correction: float = 1.0,
    counter: Array = None,
    window: int | None = None,
) -> None:
    """Move the running statistics a fraction f of the way to `mean` and ``var * correction``.

    f is `momentum`. If that is None or there is a `window`, f is 1 / (min(t, window) + 1), where
    t is the 0-d int64 `counter`, which then goes up by one. f = 1 overwrites whatever was there.
    A feature whose new statistics are not finite keeps its old ones.
    """
    statistics = (running_mean, running_var, mean, var)
    kernels = _checked_update(statistics, momentum, counter, window)
    if window is None:
        kernels.batch_norm_update(*statistics, momentum, correction, counter, math.inf)
    else:
        kernels.batch_norm_update(*statistics, None, correction, counter, window)


@remembered
def _checked_update(
    statistics: tuple[Array, ...], momentum: float | None, counter: Array, window: int | None
) -> Any:
    name, running_mean = "batch_norm_update", statistics[0]
    kernels = backend(name, *statistics, counter)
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
    return kernels


def batch_norm_backward(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array,
    eps: float,
    *,
    axis: Axis = 1,
    batch_stats: bool = True,
    weight_grads: bool = True,
    out: Array = None,
    relu_output: Array = None,
) -> tuple[Array, Array, Array]:
    """``(dx, dweight, dbias)``, from the statistics as they are handed in. `out` may be dy.

    Without `weight_grads` the last two are None. After a fused ReLU, pass y as `relu_output`.
    """
    name, y = "batch_norm_backward", relu_output
    kernels, axes, count = _checked(name, x, axis, (mean, var), (weight,), y, eps, out, (dy,))
    if kernels is cpu and batch_stats:  # both passes in one, as in batch_norm_train
        dx, sums = cpu.batch_norm_backward(dy, x, mean, var, weight, eps, count, axes, out, y)
    else:
        is_needed = batch_stats or weight_grads
        sums = kernels.batch_norm_sums(dy, x, mean, var, eps, axes, y) if is_needed else None
        dx = kernels.batch_norm_input_grad(
            dy, x, mean, var, weight, eps, sums if batch_stats else None, count, axes, out, y
        )
    if not weight_grads:
        return dx, None, None
    with using(device_of(x)):
        sums = sums.astype(weight.dtype if weight is not None else max(x.dtype, float32))
    return dx, sums[1, ...], sums[0, ...]


def batch_norm_sums(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    eps: float,
    *,
    axis: Axis = 1,
    relu_output: Array = None,
) -> Array:
    """The first half of the backward pass: dbias and dweight, stacked, in float64."""
    name = "batch_norm_sums"
    kernels, axes, _ = _checked(name, x, axis, (mean, var), (), relu_output, eps, None, (dy,))
    return kernels.batch_norm_sums(dy, x, mean, var, eps, axes, relu_output)


def batch_norm_input_grad(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array,
    eps: float,
    sums: Array,
    count: float,
    *,
    axis: Axis = 1,
    out: Array = None,
    relu_output: Array = None,
) -> Array:
    """The second half: dx, from `sums` over `count` values, which may reach beyond this batch."""
    name, y = "batch_norm_input_grad", relu_output
    backend(name, sums, x)
    if sums.shape[:1] != (2,) or not count > 0:
        raise ValueError(
            f"{name}: expected two rows of sums and a positive count, "
            f"but got shape {sums.shape} and {count}"
        )
    rows = (mean, var, sums[0, ...])
    kernels, axes, _ = _checked(name, x, axis, rows, (weight,), y, eps, out, (dy,))
    return kernels.batch_norm_input_grad(dy, x, mean, var, weight, eps, sums, count, axes, out, y)


@remembered
def _checked(
    name: str,
    x: Array,
    axis: Axis,
    statistics: tuple[Array, ...] = (),
    parameters: tuple[Array, ...] = (),
    like_x: Array = None,
    eps: float = 0.0,
    out: Array = None,
    gradients: tuple[Array, ...] = (),
) -> tuple[Any, Shape, int]:
    """The backend, the feature axes in order, and the number of values for each feature."""
    arrays = (x, *statistics, *parameters, like_x, out, *gradients)
    kernels = backend(name, *arrays, tuned_types=_TYPES)
    if not (x.dtype == int8 and name == "batch_norm_forward"):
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
    return kernels, axes, count


@lru_cache(maxsize=1024)
def features(shape: Shape, axis: Axis) -> tuple[Shape, Shape, int]:
    """The feature axes in order, their sizes, and the number of values for each feature."""
    axes = checked_axes(axis, len(shape))
    count = math.prod(size for i, size in enumerate(shape) if i not in axes)
    return axes, tuple(shape[i] for i in axes), count
