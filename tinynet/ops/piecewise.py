"""Activations that are made of pieces, with a kink or a jump between them."""

from functools import partial

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.views import check_writable, record_write
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.activations import leaky_relu
from tinynet.ops.pointwise import floats, from_input, where
from tinynet.ops.sampling import rand_like

_hardtanh_gradient = fused(lambda x, low, high, g: where((x <= low).logical_or(x >= high), 0, g))


@op(F=True, pointwise=True)
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`input`, kept between `min_val` and `max_val`. On a bound its gradient is 0.

    >>> F.hardtanh(tn.tensor([-3.0, 0.5, 2.0]))
    tensor([-1. ,  0.5,  1. ])
    """
    x = input.array
    if min_val > max_val:
        raise ValueError(f"min_val must not exceed max_val, but got {min_val} and {max_val}")
    if not inplace:
        y = dispatch.map("clamp", x, min_val, max_val, dtype=x.dtype)
        rule = partial(_hardtanh_gradient, input, min_val, max_val)
        return record("hardtanh", y, (input,), rule, saved=(input,))
    check_writable(input)
    if mode.grad_enabled and input.requires_grad:  # smaller than a copy of x
        is_flat = wrap(dispatch.map("logical_or(a <= b, a >= c)", x, min_val, max_val))
    dispatch.map("clamp", x, min_val, max_val, out=x)
    return record_write("hardtanh", input, (input,), lambda g: where(is_flat, 0, g), saved=())


@op(F=True)
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """``min(max(input, 0), 6)``.

    >>> F.relu6(tn.tensor([-1.0, 2.0, 9.0]))
    tensor([0., 2., 6.])
    """
    return hardtanh(input, 0, 6, inplace)


def _hardswish_slope(x: Tensor) -> Tensor:
    slope = dispatch.map("hardswish_slope", x.array)
    return record("hardswish_slope", slope, (x,), lambda grad: where(x.abs() < 3, grad / 3, 0))


_hardswish_gradient = fused(lambda x, grad: _hardswish_slope(x) * grad)
_hardsigmoid_gradient = fused(lambda x, grad: where(x.abs() < 3, grad * (1 / 6), 0))
_hardshrink = fused(lambda x, size: where(x.abs() <= size, 0, x))
_threshold = fused(lambda x, limit, value: where(x <= limit, value, x))
_rrelu = fused(lambda x, draw, low, high: x * where(x > 0, 1, low + (high - low) * draw))


@op(F=True, pointwise=True)
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """``relu6(input + 3) / 6``: a ramp from 0 at -3 to 1 at 3.

    >>> F.hardsigmoid(tn.tensor([-4.0, 0.0, 4.0]))
    tensor([0. , 0.5, 1. ])
    """
    if inplace:
        return input._update(hardsigmoid)
    return from_input("hardsigmoid", input, _hardsigmoid_gradient)


@op(F=True, pointwise=True)
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """``input * hardsigmoid(input)``.

    >>> F.hardswish(tn.tensor([-4.0, 1.5, 4.0]))
    tensor([-0.   ,  1.125,  4.   ])
    """
    if inplace:
        return input._update(hardswish)
    return from_input("hardswish", input, _hardswish_gradient)


@op(tn=True, F=True, method=True, pointwise=True)
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 where ``|input| <= lambd``, and `input` elsewhere.

    >>> F.hardshrink(tn.tensor([-2.0, 0.3, 1.0]))
    tensor([-2.,  0.,  1.])
    """
    return _hardshrink(floats(input), lambd)


_softshrink_gradient = fused(lambda x, size, grad: where(x.abs() <= size, 0, grad))


@op(F=True, pointwise=True)
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`input`, moved towards 0 by `lambd`, but not past it.

    >>> F.softshrink(tn.tensor([-2.0, 0.3, 1.0]))
    tensor([-1.5,  0. ,  0.5])
    """
    if lambd < 0:
        raise ValueError(f"lambd must not be negative, but got {lambd}")
    x, size = floats(input), float(lambd)
    y = dispatch.map("a - minimum(maximum(a, b), c)", x.array, -size, size)
    return record("softshrink", y, (x,), lambda grad: _softshrink_gradient(x, size, grad))


@op(tn=True, F=True, pointwise=True)
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`value` where ``input <= threshold``, and `input` elsewhere.

    >>> F.threshold(tn.tensor([-2.0, 0.3, 1.0]), 0.5, 9)
    tensor([9., 9., 1.])
    """
    if inplace:
        return input._update(_threshold, threshold, value)
    return _threshold(input, threshold, value, dtype=input.dtype)


@op(F=True, pointwise=True)
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """:func:`leaky_relu` with slopes that are uniform from `lower` to `upper`, in `training`.

    Otherwise the slope is their mean.

    >>> F.rrelu(tn.tensor([-1.0, 2.0]), 0.1, 0.3)
    tensor([-0.2,  2. ])
    """
    if lower > upper:
        raise ValueError(f"lower must not exceed upper, but got {lower} and {upper}")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    if inplace:
        return input._update(rrelu, lower, upper, True)
    return _rrelu(input, rand_like(input), lower, upper)
