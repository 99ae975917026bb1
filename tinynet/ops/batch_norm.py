"""The BatchNorm op: fused kernels, and the formula that serves for higher derivatives."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.engine import rule_from
from tinynet.autograd.layouts import like_images
from tinynet.core.checks import check_floats, check_shape, mixed_types
from tinynet.core.devices import device_of
from tinynet.core.dtypes import Array, Shape, float64, int8
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.batch_norm import Axis, features
from tinynet.ops.activations import relu_gradient
from tinynet.ops.pointwise import where


class Settings(NamedTuple):
    """What a normalisation needs besides its tensors."""

    axes: Shape
    eps: float
    relu: bool = False
    batch_stats: bool = True
    valid: Tensor | None = None  # the mask, shaped to broadcast against the input
    # Turns each feature's sums into means, where the input's shape does not give the count.
    average: Callable[[Tensor], Tensor] | None = None


class Running(NamedTuple):
    """The arguments of :func:`batch_norm` that concern its running statistics."""

    running_mean: Tensor | None = None
    running_var: Tensor | None = None
    num_batches_tracked: Tensor | None = None
    momentum: float | None = 0.1
    unbiased: bool = True
    window: int | None = None

    def move(self, mean: Array, var: Array, count: int) -> None:
        """Move the running statistics, if there are any, towards those of `count` values."""
        running_mean, running_var, counter, momentum, unbiased, window = self
        if running_mean is not None and running_var is not None:
            correction = count / (count - 1) if unbiased else 1.0
            dispatch.batch_norm_update(
                running_mean.array, running_var.array, mean, var, momentum,
                correction=correction, counter=array_of(counter), window=window,
            )  # fmt: skip
            running_mean._storage.version += 1
            running_var._storage.version += 1


@op(F=True)
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | None = 0.1,
    eps: float = 1e-5,
    *,
    axis: Axis = 1,
    mask: Tensor | None = None,
    activation: str | None = None,
    residual: Tensor | None = None,
    unbiased: bool = True,
    window: int | None = None,
    num_batches_tracked: Tensor | None = None,
) -> Tensor:
    """``activation((input - mean) / sqrt(var + eps) * weight + bias + residual)``.

    The axes in `axis` have statistics of their own, and all others are reduced. In `training`
    the statistics are the batch's, and the running ones, if given, move towards them by
    `momentum`; otherwise the running ones are used. `activation` is None or "relu".

    `mask` has the input's shape without `axis`, and is true where the data is valid. The rest
    is padding: it comes out as 0 and affects nothing. It may also keep those axes, at size 1 or
    in full. :class:`~tinynet.layers.BatchNorm` describes `unbiased`, `window` and the counter.

    >>> mean, var = tn.zeros(1), tn.ones(1)
    >>> F.batch_norm(tn.tensor([[1.0], [2.0], [3.0], [4.0]]), mean, var, training=True).T
    tensor([[-1.3416, -0.4472,  0.4472,  1.3416]])
    >>> mean, var
    (tensor([0.25]), tensor([1.0667]))
    """
    x = input.array
    axes, shape, count = features(x.shape, tuple(axis) if isinstance(axis, list) else axis)
    check_arguments(x, shape, axis, training, activation, running_mean, running_var, weight, bias)
    valid = None if mask is None else checked_mask(mask, x.shape, axes)
    settings = Settings(axes, eps, activation == "relu", bool(training), valid)
    if not training:
        assert running_mean is not None and running_var is not None
        given = (running_mean, running_var)
        if mode.grad_enabled and (running_mean.requires_grad or running_var.requires_grad):
            check_shape("batch_norm", "residual", array_of(residual), x.shape)
            check_floats("batch_norm", x, array_of(residual))
            return like_images(_formula(settings, given, input, weight, bias, residual), input)
        # Backward must see the statistics as they are now, whatever trains in between.
        now = [dispatch.copy(s.array) if mode.grad_enabled else s.array for s in given]
        return normalize(settings, input, weight, bias, residual, now)[0]
    if count == 1:
        raise ValueError(too_few_values(f"the input has shape {x.shape}"))
    if valid is None or not x.size:
        y, mean, var = normalize(settings, input, weight, bias, residual)
    else:
        mean, var, counts = batch_statistics(x, axes, valid)
        try:  # a check that tn.cuda.set_index_checks can turn off, since it waits for a GPU
            dispatch.check_range("count", counts, 2, math.inf)
        except ValueError:
            raise ValueError(too_few_values(f"the mask leaves {int(wrap(counts).min())}")) from None
        settings = settings._replace(average=lambda sums: sums / wrap(counts))
        y = normalize(settings, input, weight, bias, residual, (mean, var))[0]
        if unbiased:  # here, since each feature has a count of its own
            var, unbiased = unbiased_variance(var, counts), False
    if x.size:
        buffers = running_mean, running_var, num_batches_tracked
        Running(*buffers, momentum, unbiased, window).move(mean, var, count)
    return y


def unbiased_variance(var: Array, counts: Array) -> Array:
    return dispatch.map("a * (b / (b - 1))", var, counts)


def too_few_values(found: str) -> str:
    return (
        f"training needs more than one value for each channel to estimate a variance, but {found}. "
        "Use a larger batch (drop_last=True in a DataLoader), or call model.eval() to use the "
        "running statistics."
    )


def check_arguments(
    x: Array, shape: Shape, axis: Axis, training: bool, activation: Any, *per_feature: Tensor | None
) -> None:
    if activation not in (None, "relu"):
        raise ValueError(f"activation must be None or 'relu', but got {activation!r}")
    mean, var = per_feature[:2]
    if (mean is None) != (var is None) or (mean is None and not training):
        raise ValueError("give both running_mean and running_var, or neither with training=True")
    for tensor in per_feature:
        if tensor is None:
            continue
        if tensor.array.shape != shape:
            raise ValueError(
                f"for an input of shape {x.shape} and axis={axis}, statistics and parameters "
                f"must have shape {shape}, but one has {tensor.shape}"
            )
        if tensor.array.dtype.itemsize < x.dtype.itemsize:
            raise TypeError(mixed_types("batch_norm", x.dtype, tensor.dtype))


def array_of(x: Tensor | None) -> Array | None:
    return None if x is None else x.array


def tensor_of(array: Array | None) -> Tensor | None:
    return None if array is None else wrap(array)


def checked_mask(mask: Tensor, shape: Shape, axes: Shape) -> Tensor:
    """A copy of `mask` as booleans, shaped to broadcast against an input of `shape`."""
    if not isinstance(mask, Tensor):
        raise TypeError(f"mask must be a Tensor, but got {type(mask).__name__}")
    valid = dispatch.map("a != 0", mask.array)
    wanted = tuple(size for i, size in enumerate(shape) if i not in axes)
    if valid.shape == wanted:
        valid = valid.reshape([1 if i in axes else size for i, size in enumerate(shape)])
    if valid.ndim != len(shape) or any(
        size != shape[i] and not (size == 1 and i in axes) for i, size in enumerate(valid.shape)
    ):
        raise ValueError(
            f"for an input of shape {shape}, mask must be {wanted}, but is {mask.shape}"
        )
    return wrap(valid)


def batch_statistics(x: Array, axes: Shape, valid: Tensor | None) -> tuple[Array, Array, Array]:
    """Each feature's mean, biased variance and count of valid values, in float64."""
    _, shape, count = features(x.shape, axes)
    if valid is None or not x.size:
        mean, var = dispatch.batch_norm_stats(x, axes)
        return mean, var, dispatch.full(shape, count, float64, device_of(x))
    reduced = [i for i in range(x.ndim) if i not in axes]

    def total(formula: str, *inputs: Array) -> Array:
        return dispatch.reduce(
            "sum", reduced, *inputs, formula=formula, keepdims=True, dtype=float64
        )

    def average(formula: str, *centre: Array) -> Array:
        return dispatch.map("a / maximum(b, 1)", total(formula, x, valid.array, *centre), counts)

    counts = total("copy", valid.array)
    rough = average("where(b, a, 0)")
    # The second term makes a constant feature's mean exact.
    mean = dispatch.map("add", rough, average("where(b, a - c, 0)", rough))
    var = average("where(b, (a - c) * (a - c), 0)", mean)
    return mean.reshape(shape), var.reshape(shape), dispatch.map("b", mean, counts).reshape(shape)


def merged_statistics(groups: Array) -> tuple[Array, Array, Array]:
    """:func:`batch_statistics` of several groups together, from an array (groups, 3, ...)."""
    means, variances, counts = groups[:, 0], groups[:, 1], groups[:, 2]
    total = dispatch.reduce("sum", [0], counts)
    shares = dispatch.map("a / maximum(b, 1)", counts, total)

    def average(formula: str, *inputs: Array) -> Array:
        return dispatch.reduce("sum", [0], shares, *inputs, formula=f"a * ({formula})")

    rough = average("b", means)
    mean = dispatch.map("add", rough, average("b - c", means, rough))  # exact, if they are equal
    return mean, average("b + (c - d) * (c - d)", variances, means, mean), total


def normalize(
    settings: Settings,
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    statistics: Sequence[Array] | None = None,
) -> tuple[Tensor, Array, Array]:
    """The fused op, and the mean and variance that it used: `statistics`, or else those of x."""
    axes, eps, relu, batch_stats, valid, _ = settings
    x = input if valid is None else where(valid, input, 0)
    scale, shift, skip = array_of(weight), array_of(bias), array_of(residual)
    if statistics is None:
        y, mean, var = dispatch.batch_norm_train(
            x.array, scale, shift, eps, axis=axes, residual=skip, relu=relu
        )
    else:
        mean, var = statistics
        y = dispatch.batch_norm_forward(
            x.array, mean, var, scale, shift, eps, axis=axes, residual=skip, relu=relu
        )
    if y.dtype == int8:
        return like_images(wrap(y) if valid is None else where(valid, wrap(y), 0), input), mean, var

    def kernels(grad: Tensor, needed: Sequence[bool], output: Tensor | None = None) -> Any:
        if output is not None and needed[3]:  # the residual needs the gradient before the ReLU too
            grad, output = relu_gradient(output, grad), None
        affine = needed[1] or needed[2]
        dx, dweight, dbias = _backward(
            settings, grad.array, x.array, mean, var, scale, array_of(output), affine
        )
        return wrap(dx), tensor_of(dweight), tensor_of(dbias), grad

    def formula(grad: Tensor, needed: Sequence[bool], output: Tensor | None = None) -> Any:
        grad = grad if output is None else relu_gradient(output, grad)
        given = None if batch_stats else (wrap(mean), wrap(var))
        rule = rule_from(partial(_formula, settings._replace(relu=False), given), x, weight, bias)
        return *(rule(grad, needed[:3]) if any(needed[:3]) else [None] * 3), grad

    inputs = (x, weight, bias, residual)
    result = record(
        "batch_norm", y, inputs,
        joint=kernels, higher_order=formula, saved=inputs[:3], save_output=relu,
    )  # fmt: skip
    return like_images(result if valid is None else where(valid, result, 0), input), mean, var


def _backward(
    settings: Settings,
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    y: Array | None,
    weight_grads: bool,
) -> tuple[Array, Array | None, Array | None]:
    axes, eps, _, batch_stats, _, average = settings
    if average is None:
        return dispatch.batch_norm_backward(
            dy, x, mean, var, weight, eps,
            axis=axes, batch_stats=batch_stats, weight_grads=weight_grads, relu_output=y,
        )  # fmt: skip
    sums = dispatch.batch_norm_sums(dy, x, mean, var, eps, axis=axes, relu_output=y)
    means = average(wrap(sums)).array
    dx = dispatch.batch_norm_input_grad(
        dy, x, mean, var, weight, eps, means, 1, axis=axes, relu_output=y
    )
    return dx, sums[1, ...], sums[0, ...]


def _formula(
    settings: Settings,
    given: tuple[Tensor, Tensor] | None,
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None = None,
) -> Tensor:
    """BatchNorm in plain ops, which can be differentiated any number of times."""
    axes, eps, relu, _, valid, average = settings
    _, shape, count = features(input.shape, axes)
    spaced = [size if i in axes else 1 for i, size in enumerate(input.shape)]

    def hide_padding(values: Tensor) -> Tensor:
        return values if valid is None else where(valid, values, 0)

    def mean(values: Tensor) -> Tensor:
        sums = hide_padding(values).sum_to_size(spaced).reshape(shape)
        return average(sums) if average else sums / max(count, 1)

    x = hide_padding(input.double())
    centred = x - (mean(x) if given is None else given[0]).reshape(spaced)
    var = mean(centred * centred) if given is None else given[1].double()
    spread = var.reshape(spaced) + eps
    y = centred * spread.masked_fill(spread == 0, math.inf).rsqrt()
    y = y if weight is None else y * weight.reshape(spaced)
    y = y if bias is None else y + bias.reshape(spaced)
    y = y if residual is None else y + residual
    return hide_padding(y.relu() if relu else y).to(input.dtype)
