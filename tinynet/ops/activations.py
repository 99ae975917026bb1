"""Activations, softmax and dropout."""

import math
from collections.abc import Callable

from tinynet import dispatch
from tinynet.autograd.recording import op, record
from tinynet.autograd.views import check_writable, record_write
from tinynet.core.checks import check_floats
from tinynet.core.modes import mode
from tinynet.core.random import stream
from tinynet.core.tensor import Tensor, wrap
from tinynet.dispatch.pointwise import USES_OUTPUT
from tinynet.ops.inplace import update
from tinynet.ops.pointwise import clamp, floats, where

Formula = Callable[[Tensor, Tensor], Tensor]


def _fused(kind: str, input: Tensor, formula: Formula, slope: float = 0.0) -> Tensor:
    """An activation that has kernels. ``formula(grad, saved)`` serves for higher derivatives."""
    x = floats(input)

    def gradient(grad: Tensor, saved: Tensor) -> Tensor:
        if mode.grad_enabled:
            return formula(grad, saved)
        return wrap(dispatch.activation_backward(kind, grad.array, saved.array, slope))

    y = dispatch.activation(kind, x.array, slope)
    if USES_OUTPUT[kind]:
        return record(kind, y, (x,), gradient, save_output=True)
    return record(kind, y, (x,), lambda grad: gradient(grad, x))


@op
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return _fused("tanh", input, lambda grad, y: grad * (1 - y * y))


@op
def sigmoid(input: Tensor) -> Tensor:
    """``1 / (1 + exp(-input))``."""
    return _fused("sigmoid", input, lambda grad, y: grad * y * (1 - y))


@op
def erf(input: Tensor) -> Tensor:
    """The error function."""
    return _fused("erf", input, lambda grad, x: grad * (-x * x).exp() * (2 / math.sqrt(math.pi)))


@op
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """``max(input, 0)``. Its gradient at 0 is 0."""
    if input.array.dtype.kind != "f":
        return update(input, clamp, 0) if inplace else clamp(input, 0)
    if not inplace:
        y = dispatch.activation("relu", input.array)
        return record("relu", y, (input,), relu_gradient, save_output=True)
    check_writable(input)
    dispatch.activation("relu", input.array, in_place=True)
    output = input.detach()
    return record_write("relu", input, (input,), lambda grad: relu_gradient(grad, output))


def relu_gradient(grad: Tensor, y: Tensor) -> Tensor:
    if mode.grad_enabled:
        return grad.masked_fill(y <= 0, 0)
    return wrap(dispatch.activation_backward("relu", grad.array, y.array))


@op
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and `negative_slope` times it elsewhere."""
    if inplace:
        return update(input, leaky_relu, negative_slope)
    slope = float(negative_slope)
    return _fused("leaky_relu", input, lambda grad, x: where(x > 0, grad, slope * grad), slope)


@op
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """:func:`leaky_relu` with learned slopes. Neighbours along axis 1 share one if they are few."""
    slopes, x = _shared("weight", weight, input), input.array
    check_floats("prelu", x, slopes.array)
    return record(
        "prelu",
        dispatch.arithmetic("mul", x, dispatch.where(x > 0, 1.0, slopes.array)),
        (input, slopes),
        lambda grad: grad * where(wrap(input.array > 0), 1, slopes),
        lambda grad: grad * where(wrap(input.array > 0), 0, input),
    )


@op
def add_shared_bias(input: Tensor, bias: Tensor, scale: float = 1) -> Tensor:
    """``input + scale * bias``, where each bias serves a run of neighbours along axis 1."""
    return input.add(_shared("bias", bias, input), alpha=scale)


def _shared(what: str, values: Tensor, x: Tensor) -> Tensor:
    """`values`, each repeated for its run of axis 1, shaped to broadcast against x."""
    count, width = values.array.size, x.array.shape[1] if x.ndim > 1 else 1
    if values.ndim > 1 or not count or width % count:
        raise ValueError(
            f"{what} must have one axis, whose length divides axis 1 of the input, "
            f"but their shapes are {values.shape} and {x.shape}"
        )
    if count == 1:
        return values.reshape(())
    spread = values.array.repeat(width // count).reshape(width, *[1] * (x.ndim - 2))
    return record("repeat", spread, (values,), lambda g: g.reshape(count, width // count).sum(1))


@op
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and ``alpha * (exp(input) - 1)`` elsewhere."""
    if inplace:
        return update(input, elu, alpha)
    positive = input > 0
    return where(positive, input, alpha * input.masked_fill(positive, 0).expm1())


@op
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`input` times the normal distribution function of it, or the ``"tanh"`` estimate of that."""
    if approximate == "tanh":
        inner = math.sqrt(2 / math.pi) * (input + 0.044715 * input * input * input)
        return 0.5 * input * (1 + tanh(inner))
    if approximate != "none":
        raise ValueError(f"approximate must be 'none' or 'tanh', but got {approximate!r}")

    def formula(grad: Tensor, x: Tensor) -> Tensor:
        density = (-x * x / 2).exp() / math.sqrt(2 * math.pi)
        return grad * ((1 + erf(x * math.sqrt(0.5))) / 2 + x * density)

    return _fused("gelu", input, formula)


@op
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """``input * sigmoid(input)``."""
    if inplace:
        return update(input, silu)
    return _fused("silu", input, lambda grad, x: grad * sigmoid(x) * (1 + x * sigmoid(-x)))


@op
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """``log(1 + exp(beta * input)) / beta``, and `input` itself beyond `threshold`."""
    x = floats(input)
    scaled = x.array * float(beta)
    y = x.xp.where(scaled > threshold, x.array, x.xp.logaddexp(scaled, 0) / float(beta))

    def gradient(grad: Tensor) -> Tensor:
        return where(x * beta > threshold, grad, grad * sigmoid(x * beta))

    return record("softplus", y, (x,), gradient)


def _softmax(name: str, x: Tensor, dim: int | None, log: bool) -> Tensor:
    if x.array.ndim == 0:
        return _softmax(name, x.reshape(1), dim, log).reshape(())
    axis = (0 if x.ndim in (1, 3) else 1) if dim is None else dim  # PyTorch's default

    def gradient(grad: Tensor, y: Tensor) -> Tensor:
        if not mode.grad_enabled:
            return wrap(dispatch.softmax_backward(grad.array, y.array, axis, log))
        if log:
            return grad - y.exp() * grad.sum(axis, keepdim=True)
        return y * (grad - (grad * y).sum(axis, keepdim=True))

    return record(name, dispatch.softmax(x.array, axis, log), (x,), gradient, save_output=True)


@op
def softmax(input: Tensor, dim: int | None = None) -> Tensor:
    """``exp(input)`` over its sum along `dim`."""
    return _softmax("softmax", input, dim, log=False)


@op
def log_softmax(input: Tensor, dim: int | None = None) -> Tensor:
    """The logarithm of :func:`softmax`, without its underflow."""
    return _softmax("log_softmax", input, dim, log=True)


@op
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p` and divide the rest by 1 - p."""
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, but got {p}")
    strides = input.array.strides
    if not training or p == 0:
        return input
    if inplace:
        return update(input, dropout, p)
    # The mask is drawn in memory order, so a channels-last input needs no copy.
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    return _dropped(input, float(p), int(stream().bit_generator.random_raw()), order)


@op
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """:func:`dropout` of whole channels of (N, C, H, W)."""
    if input.array.ndim != 4:
        raise ValueError(f"expected an input (N, C, H, W), but got {input.shape}")
    kept = dropout(input.new_ones(*input.shape[:2], 1, 1), p, training)
    if not training or p == 0:
        return input
    return input.mul_(kept) if inplace else input * kept


def _dropped(x: Tensor, p: float, key: int, order: list[int]) -> Tensor:
    y = dispatch.dropout(x.array.transpose(order), p, key)
    y = y.transpose([order.index(axis) for axis in range(len(order))])
    return record("dropout", y, (x,), lambda grad: _dropped(grad, p, key, order))
