"""Short formulas of arithmetic and choice, each one pass over its operands."""

import math

import numpy as np

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.declaring import method
from tinynet.core.dtypes import result_type
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.pointwise import (
    Operand,
    clamp,
    mapped,
    operand,
    pair,
    sub,
    where,
    zero_gradient,
)

_reciprocal_gradient = fused(lambda grad, y: -grad * y * y)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def reciprocal(input: Tensor) -> Tensor:
    """``1 / input``.

    >>> tn.reciprocal(tn.tensor([2, -4]))
    tensor([ 0.5 , -0.25])
    """
    y = dispatch.map("1 / a", input.array)
    return record("reciprocal", y, (input,), _reciprocal_gradient, saved=(), save_output=True)


@op(tn=True, pointwise=True)
def rsub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """``other - alpha * input``.

    >>> tn.rsub(tn.tensor([1, 2]), 10)
    tensor([9, 8])
    """
    return sub(other, input, alpha=alpha)


_plus_product = fused(lambda x, a, b, value: x + value * a * b)
_plus_quotient = fused(lambda x, a, b, value: x + value * a / b)


@op(tn=True, method=True, pointwise=True, widen=True)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """``input + value * tensor1 * tensor2``.

    >>> x = tn.tensor([1.0, 2.0])
    >>> tn.addcmul(x, x, x, value=10)
    tensor([11., 42.])
    """
    return _plus_product(input, tensor1, tensor2, value)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """``input + value * tensor1 / tensor2``.

    >>> x = tn.tensor([1.0, 2.0])
    >>> tn.addcdiv(x, tn.ones(2), x, value=10)
    tensor([11.,  7.])
    """
    return _plus_quotient(input, tensor1, tensor2, value)


_times_complement = fused(lambda weight, grad: grad * (1 - weight))
_times_difference = fused(lambda start, end, grad: grad * (end - start))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """``input + weight * (end - input)``, which is exact at weights of 0 and 1.

    >>> tn.lerp(tn.tensor([0.0, 10.0]), tn.tensor([4.0, 20.0]), 0.25)
    tensor([ 1. , 12.5])
    """
    weight = operand(weight)
    mixed = dispatch.map("lerp", input.array, end.array, *values_of([weight]))
    rules = (
        lambda grad: (
            _times_complement(weight, grad) if isinstance(weight, Tensor) else grad * (1 - weight)
        ),
        lambda grad: grad * weight,
        lambda grad: _times_difference(input, end, grad),
    )
    return record("lerp", mixed, (input, end, weight), *rules)


@op(tn=True, method=True, inplace=True, pointwise=True)
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """:func:`clamp` from below.

    >>> tn.clamp_min(tn.tensor([-1.0, 2.0]), 0)
    tensor([0., 2.])
    """
    return clamp(input, min=min)


@op(tn=True, method=True, inplace=True, pointwise=True)
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """:func:`clamp` from above.

    >>> tn.clamp_max(tn.tensor([-1.0, 2.0]), 0)
    tensor([-1.,  0.])
    """
    return clamp(input, max=max)


_fmax = fused(lambda a, b: where((a >= b).logical_or(b != b), a, b))
_fmin = fused(lambda a, b: where((a <= b).logical_or(b != b), a, b))


@op(tn=True, method=True, pointwise=True, widen=True)
def fmax(input: Operand, other: Operand) -> Tensor:
    """The larger of each pair, or the one that is not NaN. A tie's gradient goes to `input`.

    >>> tn.fmax(tn.tensor([1.0, tn.nan]), tn.tensor([2.0, 0.0]))
    tensor([2., 0.])
    """
    return _fmax(*pair(input, other))


@op(tn=True, method=True, pointwise=True, widen=True)
def fmin(input: Operand, other: Operand) -> Tensor:
    """The smaller of each pair, or the one that is not NaN. A tie's gradient goes to `input`.

    >>> tn.fmin(tn.tensor([1.0, tn.nan]), tn.tensor([2.0, 0.0]))
    tensor([1., 0.])
    """
    return _fmin(*pair(input, other))


@fused
def _nan_to_num(x: Tensor, nan: Tensor, posinf: Tensor, neginf: Tensor) -> Tensor:
    return where(x != x, nan, where(x == math.inf, posinf, where(x == -math.inf, neginf, x)))


@op(tn=True, method=True, inplace=True, pointwise=True)
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`input` with numbers in place of NaN and infinities: by default 0, and its type's extremes.

    >>> tn.nan_to_num(tn.tensor([tn.nan, tn.inf, 2.0]), posinf=9)
    tensor([0., 9., 2.])
    """
    if input.array.dtype.kind != "f":
        return input.clone()
    largest = float(np.finfo(input.dtype).max)
    posinf, neginf = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return _nan_to_num(input, nan or 0.0, posinf, neginf)


@fused
def _size_gradient(a: Tensor, b: Tensor, grad: Tensor) -> Tensor:
    return grad * a.sign() * copysign(1, b)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def copysign(input: Operand, other: Operand) -> Tensor:
    """The size of `input`, with the sign of `other`.

    >>> tn.copysign(tn.tensor([1.0, -2.0]), tn.tensor([-0.0, 5.0]))
    tensor([-1.,  2.])
    """
    a, b = pair(input, other)
    rules = (lambda grad: _size_gradient(a, b, grad), zero_gradient)
    return record("copysign", mapped("copysign", a, b), (a, b), *rules)


@op(tn=True, method=True, inplace=True, pointwise=True)
def heaviside(input: Operand, values: Operand) -> Tensor:
    """The step from 0 to 1, which is `values` where `input` is 0. It has no gradient.

    >>> tn.heaviside(tn.tensor([-1.0, 0.0, 2.0]), tn.tensor(0.5))
    tensor([0. , 0.5, 1. ])
    """
    operands = values_of(pair(input, values))
    return wrap(dispatch.map("where(a == 0, b, a > 0)", *operands, dtype=result_type(*operands)))


@op(tn=True, method=True)
def positive(input: Tensor) -> Tensor:
    """``+input``, which is `input` itself.

    >>> tn.positive(tn.tensor([-1, 2]))
    tensor([-1,  2])
    """
    return +input


@op(tn=True, aliases=("conj",))
def real(input: Tensor) -> Tensor:
    """`input` itself, since a real number is its own real part and its own conjugate.

    >>> x = tn.tensor([-1, 2])
    >>> tn.real(x), x.real, x.conj()
    (tensor([-1,  2]), tensor([-1,  2]), tensor([-1,  2]))
    """
    return +input


method(property(real), "real")
method(real, "conj")
