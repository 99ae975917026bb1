"""BatchNorm. x is read where it lies; arrays that go with it are brought to its layout."""

import numpy as np

from tinynet import portable
from tinynet._dtypes import Array, DType, Shape, float32, float64
from tinynet.cpu import library
from tinynet.cpu.layouts import arranged, empty, features_of, lies_in


def _per_feature(values: Array, dtype: DType, order: Shape | None) -> Array:
    if values is None:
        return None
    return np.ascontiguousarray(values if order is None else values.transpose(order), dtype)


def _computed(x: Array) -> DType:
    return float64 if x.itemsize == 8 else float32


def _destination(out: Array, order: Shape, x: Array, *inputs: Array) -> Array:
    """`out` if the kernel can write straight to it, otherwise a new array."""
    if out is not None and lies_in(order, out.shape, out.strides, out.itemsize):
        overlapping = [a for a in (x, *inputs) if a is not None and np.may_share_memory(a, out)]
        if all(a.shape == out.shape and a.ctypes.data == out.ctypes.data for a in overlapping):
            return out
    return empty(x.shape, x.dtype, order)


def _delivered(result: Array, out: Array) -> Array:
    if out is None or out is result:
        return result
    out[...] = result
    return out


def batch_norm_stats(x: Array, axes: Shape) -> tuple[Array, Array]:
    order, sizes, shape, inner = features_of(x.shape, x.strides, axes)
    mean, var = empty(shape, float64, inner), empty(shape, float64, inner)
    library.kernels.batch_norm_stats(arranged(x, order), sizes, mean, var)
    return mean, var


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
    order, sizes, _, inner = features_of(x.shape, x.strides, axes)
    x, residual, dtype = arranged(x, order), arranged(residual, order), _computed(x)
    mean, var = _per_feature(mean, float64, inner), _per_feature(var, float64, inner)
    weight, bias = _per_feature(weight, dtype, inner), _per_feature(bias, dtype, inner)
    y = _destination(out, order, x, residual)
    library.kernels.batch_norm_forward(
        x, sizes, mean, var, weight, bias, eps, residual, bool(relu), y
    )
    return _delivered(y, out)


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
    running = running_mean, running_var
    if not (running_mean.flags.c_contiguous and running_var.flags.c_contiguous):
        return portable.batch_norm_update(
            *running, mean, var, momentum, correction, counter, window
        )
    fraction = 1 / (min(counter.item(), window) + 1) if momentum is None else momentum
    mean, var = np.ascontiguousarray(mean, float64), np.ascontiguousarray(var, float64)
    library.kernels.batch_norm_update(*running, mean, var, fraction, correction)
    if counter is not None:
        counter[()] = counter.item() + 1


def batch_norm_sums(
    dy: Array, x: Array, mean: Array, var: Array, eps: float, axes: Shape, relu_output: Array
) -> Array:
    order, sizes, shape, inner = features_of(x.shape, x.strides, axes)
    dy, x, y = arranged(dy, order), arranged(x, order), arranged(relu_output, order)
    mean, var = _per_feature(mean, float64, inner), _per_feature(var, float64, inner)
    sums = empty((2, *shape), float64, inner and _stacked(inner))
    library.kernels.batch_norm_sums(dy, x, sizes, mean, var, eps, y, sums)
    return sums


def _stacked(order: Shape) -> Shape:
    return (0, *(axis + 1 for axis in order))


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
    order, sizes, _, inner = features_of(x.shape, x.strides, axes)
    dy, x, y = arranged(dy, order), arranged(x, order), arranged(relu_output, order)
    mean, var = _per_feature(mean, float64, inner), _per_feature(var, float64, inner)
    weight = _per_feature(weight, _computed(x), inner)
    sums = _per_feature(sums, float64, inner and _stacked(inner))
    dx = _destination(out, order, x, dy, y)
    library.kernels.batch_norm_input_grad(dy, x, sizes, mean, var, weight, eps, sums, count, y, dx)
    return _delivered(dx, out)
