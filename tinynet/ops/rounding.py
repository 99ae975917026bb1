"""Whole parts, what is left over, and divisibility. Rounding has a gradient of 0."""

import operator

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.pointwise import Operand, mapped, pair, unchanged, zero_gradient


def _rounded(name: str, x: Tensor) -> Tensor:
    formula = name if x.array.dtype.kind == "f" else "copy"
    return record(name, dispatch.map(formula, x.array), (x,), zero_gradient, saved=())


@op(tn=True, method=True, inplace=True, pointwise=True)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest number with so many `decimals`, and the even one at a half.

    >>> tn.round(tn.tensor([0.5, 1.5, 1.7])), tn.round(tn.tensor([1234.5]), decimals=-2)
    (tensor([0., 2., 2.]), tensor([1200.]))
    """
    if decimals == 0:
        return _rounded("round", input)
    check_floats("round", input.array)
    # Where scaling up overflows, there are no decimals to lose.
    formula = "where(a * b * 0 == 0, round(a * b) / b, a)" if decimals > 0 else "round(a / b) * b"
    rounded = dispatch.map(formula, input.array, 10.0 ** abs(operator.index(decimals)))
    return record("round", rounded, (input,), zero_gradient, saved=())


@op(tn=True, method=True, inplace=True, pointwise=True)
def floor(input: Tensor) -> Tensor:
    """The largest whole number that is not above each element.

    >>> tn.floor(tn.tensor([-1.5, 1.5]))
    tensor([-2.,  1.])
    """
    return _rounded("floor", input)


@op(tn=True, method=True, inplace=True, pointwise=True)
def ceil(input: Tensor) -> Tensor:
    """The smallest whole number that is not below each element.

    >>> tn.ceil(tn.tensor([-1.5, 1.5]))
    tensor([-1.,  2.])
    """
    return _rounded("ceil", input)


@op(tn=True, method=True, inplace=True, aliases=("fix",), pointwise=True)
def trunc(input: Tensor) -> Tensor:
    """The whole part: each element rounded towards 0.

    >>> tn.trunc(tn.tensor([-1.5, 1.5]))
    tensor([-1.,  1.])
    """
    return _rounded("trunc", input)


@op(tn=True, method=True, inplace=True, pointwise=True)
def frac(input: Tensor) -> Tensor:
    """``input - trunc(input)``.

    >>> tn.frac(tn.tensor([-1.5, 1.25]))
    tensor([-0.5 ,  0.25])
    """
    return record("frac", dispatch.map("a - trunc(a)", input.array), (input,), unchanged, saved=())


_divisor_gradient = fused(lambda a, b, grad: -grad * trunc(a / b))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def fmod(input: Operand, other: Operand) -> Tensor:
    """What is left after dividing by `other`, with the sign of `input`. See :func:`remainder`.

    >>> tn.fmod(tn.tensor([-4, 4]), 3)
    tensor([-1,  1])
    """
    a, b = pair(input, other)
    rest = mapped("fmod", a, b)
    return record("fmod", rest, (a, b), unchanged, lambda grad: _divisor_gradient(a, b, grad))


@op(tn=True, method=True, inplace=True, pointwise=True)
def gcd(input: Operand, other: Operand) -> Tensor:
    """The greatest common divisor of integers.

    >>> tn.gcd(tn.tensor([12, 7]), 18)
    tensor([6, 1])
    """
    return wrap(mapped("gcd", *pair(input, other)))


@op(tn=True, method=True, inplace=True, pointwise=True)
def lcm(input: Operand, other: Operand) -> Tensor:
    """The least common multiple of integers.

    >>> tn.lcm(tn.tensor([4, 7]), 6)
    tensor([12, 42])
    """
    return wrap(mapped("abs(a // gcd(a, b) * b)", *pair(input, other)))
