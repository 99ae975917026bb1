"""BatchNorm, and LayerNorm and GroupNorm, which are BatchNorm along other axes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinynet import dispatch
from tinynet._dtypes import Array, Shape, float16, float64, int8
from tinynet._modes import mode
from tinynet._tensor import Tensor, wrap
from tinynet.autograd.engine import differentiate
from tinynet.autograd.recording import op, record
from tinynet.dispatch._backends import check_floats, check_shape, mixed_types
from tinynet.dispatch.batch_norm import Axis, features
from tinynet.ops.activations import relu_gradient
from tinynet.ops.elementwise import where


class Settings(NamedTuple):
    """What a normalisation needs besides its tensors."""

    axes: Shape
    eps: float
    relu: bool = False
    batch_stats: bool = True
    valid: Tensor | None = None  # the mask, shaped to broadcast against the input


@op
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
    is padding: it comes out as 0 and affects nothing. :class:`~tinynet.layers.BatchNorm`
    describes `unbiased`, `window` and the counter.
    """
    x = input.array
    axes, shape, count = features(x.shape, tuple(axis) if isinstance(axis, list) else axis)
    _check_arguments(x, shape, axis, training, activation, running_mean, running_var, weight, bias)
    valid = None if mask is None else _valid(mask, x.shape, axes)
    settings = Settings(axes, eps, activation == "relu", bool(training), valid)
    if not training:
        assert running_mean is not None and running_var is not None
        given = (running_mean, running_var)
        if mode.grad_enabled and (running_mean.requires_grad or running_var.requires_grad):
            return _formula(settings, given, input, weight, bias, residual)
        # Backward must see the statistics as they are now, whatever trains in between.
        now = [s.array.astype(float64) if mode.grad_enabled else s.array for s in given]
        return normalize(settings, input, weight, bias, residual, now)[0]
    if count == 1:
        raise ValueError(
            "training needs more than one value for each channel to estimate a variance, but the "
            f"input has shape {x.shape}. Use a larger batch (drop_last=True in a DataLoader), or "
            "call model.eval() to use the running statistics."
        )
    statistics, correction = None, count / (count - 1) if unbiased and count else 1.0
    if valid is not None and count:
        statistics = masked_statistics(x, valid.array, axes)
    y, mean, var = normalize(settings, input, weight, bias, residual, statistics)
    if running_mean is not None and running_var is not None and x.size:
        if valid is not None and unbiased:
            number = valid.array.sum(dtype=float64)
            var, correction = var * (number / (number - 1)), 1.0
        counter = _array(num_batches_tracked)
        old = (running_mean.array, running_var.array)
        dispatch.batch_norm_update(
            *old, mean, var, momentum, correction=correction, counter=counter, window=window
        )
        running_mean._storage.version += 1
        running_var._storage.version += 1
    return y


def _check_arguments(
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


def _array(x: Tensor | None) -> Array:
    return None if x is None else x.array


def _valid(mask: Tensor, shape: Shape, axes: Shape) -> Tensor:
    """`mask` as booleans, with an axis of size 1 for each of `axes`."""
    spaced = tuple(1 if i in axes else size for i, size in enumerate(shape))
    wanted = tuple(size for i, size in enumerate(shape) if i not in axes)
    if mask.array.shape not in (wanted, spaced):
        raise ValueError(
            f"for an input of shape {shape}, mask must be {wanted}, but is {mask.shape}"
        )
    return wrap(mask.array.reshape(spaced) != 0)


def masked_statistics(x: Array, valid: Array, axes: Shape) -> tuple[Array, Array]:
    """The mean and biased variance of the valid values, by the kernels for whole batches."""
    xp, number = wrap(x).xp, valid.sum(dtype=float64)
    dispatch.check_range("in training, the mask's count of valid values", number[None], 2, math.inf)
    ratio = valid.size / number
    # Padding that is set to the mean adds nothing to the sums of deviations from it.
    rough = (dispatch.batch_norm_stats(xp.where(valid, x, 0), axes)[0] * ratio).astype(x.dtype)
    filler = rough.reshape([size if i in axes else 1 for i, size in enumerate(x.shape)])
    mean, var = dispatch.batch_norm_stats(xp.where(valid, x, filler), axes)
    shift = (mean - rough) * ratio
    return rough + shift, xp.maximum((var + (mean - rough) ** 2) * ratio - shift**2, 0)


def normalize(
    settings: Settings,
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    statistics: Sequence[Array] | None = None,
) -> tuple[Tensor, Array, Array]:
    """The fused op, and the mean and variance that it used: `statistics`, or else those of x."""
    axes, eps, relu, batch_stats, valid = settings
    if valid is not None:
        x = where(valid, x, 0)
    scale, shift, skip = _array(weight), _array(bias), _array(residual)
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
        return wrap(y) if valid is None else where(valid, wrap(y), 0), mean, var

    def gradients(grad: Tensor, needed: Sequence[bool], output: Tensor | None = None) -> Any:
        if output is not None and (needed[3] or mode.grad_enabled):
            grad, output = relu_gradient(grad, output), None
        if mode.grad_enabled:
            plain = settings._replace(relu=False)
            given = None if batch_stats else (wrap(mean), wrap(var))
            found: list[Any] = [None] * 3
            if any(needed[:3]):
                found = differentiate(
                    lambda *args: _formula(plain, given, *args), (x, weight, bias), grad, needed[:3]
                )
            return (*found, grad)
        arrays = _backward(
            settings,
            grad.array,
            x.array,
            mean,
            var,
            _array(weight),
            _array(output),
            needed[1] or needed[2],
        )
        return (*(None if array is None else wrap(array) for array in arrays), grad)

    result = record("batch_norm", y, (x, weight, bias, residual), joint=gradients, save_output=relu)
    return result if valid is None else where(valid, result, 0), mean, var


def _backward(
    settings: Settings,
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array,
    y: Array,
    weight_grads: bool,
) -> tuple[Array, Array, Array]:
    axes, eps, _, batch_stats, valid = settings
    if valid is None or not batch_stats:
        return dispatch.batch_norm_backward(
            dy, x, mean, var, weight, eps,
            axis=axes, batch_stats=batch_stats, weight_grads=weight_grads, relu_output=y,
        )  # fmt: skip
    sums = dispatch.batch_norm_sums(dy, x, mean, var, eps, axis=axes, relu_output=y)
    means = sums / valid.array.sum()  # divided here, so that the count stays on its device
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
    axes, eps, relu, _, valid = settings
    spaced = [size if i in axes else 1 for i, size in enumerate(input.shape)]

    def hide_padding(values: Tensor) -> Tensor:
        return values if valid is None else where(valid, values, 0)

    def average(values: Tensor) -> Tensor:
        count = features(input.shape, axes)[2] if valid is None else valid.sum()
        total = hide_padding(values).sum_to_size(spaced)
        return total / count if input.numel() else total

    x = hide_padding(input.double())
    centred = x - (average(x) if given is None else given[0].reshape(spaced))
    spread = (
        average(centred * centred) if given is None else given[1].reshape(spaced).double()
    ) + eps
    y = centred * spread.masked_fill(spread == 0, math.inf).rsqrt()
    y = y if weight is None else y * weight.reshape(spaced)
    y = y if bias is None else y + bias.reshape(spaced)
    y = y if residual is None else y + residual
    return hide_padding(y.relu() if relu else y).to(input.dtype)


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
