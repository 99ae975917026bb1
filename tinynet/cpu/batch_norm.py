"""BatchNorm. x is read where it lies; arrays that go with it are brought to its layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array, Shape, float64
from tinynet.cpu import library
from tinynet.cpu.copying import arranged, copy
from tinynet.cpu.features import Features, features_of
from tinynet.cpu.signatures import remembered

Arrays = Sequence[Any]  # of arrays, any of which may be None but the first


def _laid_out(axes: Shape, like_x: Arrays, per_feature: Arrays) -> tuple[Features, Arrays, Arrays]:
    """The layout of x, which comes first, and all the arrays as the kernels read them."""
    layout, is_ready = _planned(axes, like_x, per_feature)
    if is_ready:
        return layout, like_x, per_feature
    return layout, *_converted(layout, like_x, per_feature)


@remembered
def _planned(axes: Shape, like_x: Arrays, per_feature: Arrays) -> tuple[Features, bool]:
    layout = features_of(like_x[0].shape, like_x[0].strides, axes)
    in_place = [library.kernels.lies_in(x, layout.order) for x in like_x]
    dense = [p is None or (p.itemsize >= 4 and p.flags.c_contiguous) for p in per_feature]
    return layout, all(in_place + dense) and layout.feature_order is None


def _converted(layout: Features, like_x: Arrays, per_feature: Arrays) -> tuple[Arrays, Arrays]:
    def converted(values: Array) -> Array:
        order = _stacked(layout.feature_order, values.ndim - len(layout.shape))
        return copy(values, order or tuple(range(values.ndim)), float64)

    return (
        [arranged(x, layout.order) for x in like_x],
        [None if values is None else converted(values) for values in per_feature],
    )


def _stacked(order: Shape | None, leading: int) -> Shape | None:
    return order and (*range(leading), *(axis + leading for axis in order))


def _destination(out: Array | None, order: Shape, inputs: Arrays) -> Array:
    """`out` if the kernel can write straight to it, otherwise a new array."""
    if out is not None and library.kernels.lies_in(out, order):
        overlapping = [x for x in inputs if x is not None and np.may_share_memory(x, out)]
        if all(x.ctypes.data == out.ctypes.data for x in overlapping):
            return out
    return library.kernels.empty(inputs[0].shape, inputs[0].dtype, order)


@replayed
def _assign(out: Array, values: Array) -> None:
    out[...] = values


def _delivered(result: Array, out: Array) -> Array:
    if out is not result:
        _assign(out, result)
    return out


def batch_norm_stats(x: Array, axes: Shape) -> tuple[Array, Array]:
    order, sizes, shape, feature_order = features_of(x.shape, x.strides, axes)
    mean = library.kernels.empty(shape, float64, feature_order)
    var = library.kernels.empty(shape, float64, feature_order)
    library.kernels.batch_norm_stats(arranged(x, order), sizes, mean, var)
    return mean, var


def batch_norm_forward(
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
    layout, inputs, features = _laid_out(axes, (x, residual), (mean, var, weight, bias))
    y = _destination(out, layout.order, inputs)
    library.kernels.batch_norm_forward(*inputs, *features, layout.sizes, eps, bool(relu), False, y)
    return y if out is None else _delivered(y, out)


def batch_norm_train(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    axes: Shape,
    residual: Array | None,
    relu: bool,
) -> tuple[Array, Array, Array]:
    layout, inputs, affine = _laid_out(axes, (x, residual), (weight, bias))
    (order, sizes, shape, feature_order), kernels = layout, library.kernels
    mean, var = (
        kernels.empty(shape, float64, feature_order),
        kernels.empty(shape, float64, feature_order),
    )
    y = kernels.empty(x.shape, x.dtype, order)
    kernels.batch_norm_forward(*inputs, mean, var, *affine, sizes, eps, bool(relu), True, y)
    return y, mean, var


def batch_norm_update(
    running_mean: Array,
    running_var: Array,
    mean: Array,
    var: Array,
    momentum: float | None,
    correction: float,
    counter: Array | None,
    window: float,
) -> None:
    statistics = running_mean, running_var, mean, var
    if momentum is None:
        return _update_by_count(statistics, correction, counter, window)
    return library.kernels.batch_norm_update(*statistics, momentum, correction, counter)


@replayed
def _update_by_count(statistics: Arrays, correction: float, counter: Any, window: float) -> None:
    momentum = 1 / (min(counter.item(), window) + 1)
    return library.kernels.batch_norm_update(*statistics, momentum, correction, counter)


def batch_norm_sums(
    dy: Array, x: Array, mean: Array, var: Array, eps: float, axes: Shape, relu_output: Array | None
) -> Array:
    layout, inputs, features = _laid_out(axes, (x, dy, relu_output), (mean, var))
    sums = library.kernels.empty((2, *layout.shape), float64, _stacked(layout.feature_order, 1))
    library.kernels.batch_norm_sums(*inputs, *features, layout.sizes, eps, sums)
    return sums


def batch_norm_input_grad(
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
    layout, inputs, features = _laid_out(axes, (x, dy, relu_output), (mean, var, weight, sums))
    dx = _destination(out, layout.order, inputs)
    library.kernels.batch_norm_input_grad(*inputs, *features, layout.sizes, eps, count, False, dx)
    return dx if out is None else _delivered(dx, out)


def batch_norm_backward(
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
    layout, inputs, features = _laid_out(axes, (x, dy, relu_output), (mean, var, weight))
    (order, sizes, shape, feature_order), kernels = layout, library.kernels
    sums = kernels.empty((2, *shape), float64, _stacked(feature_order, 1))
    dx = _destination(out, order, inputs)
    kernels.batch_norm_input_grad(*inputs, *features, sums, sizes, eps, count, True, dx)
    return dx if out is None else _delivered(dx, out), sums
