"""Powers and logarithms to other bases, and sums and products of them that stay finite."""

import math

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.declaring import export, method
from tinynet.core.tensor import Tensor, values_of
from tinynet.ops.pointwise import Operand, floats, from_input, pair, where

_exp2_gradient = fused(lambda grad, y: y * grad * math.log(2))


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def exp2(input: Tensor) -> Tensor:
    """2 to the power of each element.

    >>> tn.exp2(tn.tensor([-1.0, 10.0]))
    tensor([5.000e-01, 1.024e+03])
    """
    power = dispatch.map("exp2", input.array)
    return record("exp2", power, (input,), _exp2_gradient, saved=(), save_output=True)


_log2_gradient = fused(lambda x, grad: grad / (x * math.log(2)))


@op(tn=True, method=True, inplace=True, pointwise=True)
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2.

    >>> tn.log2(tn.tensor([0.5, 1024.0]))
    tensor([-1., 10.])
    """
    return from_input("log2", input, _log2_gradient)


_log10_gradient = fused(lambda x, grad: grad / (x * math.log(10)))


@op(tn=True, method=True, inplace=True, pointwise=True)
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10.

    >>> tn.log10(tn.tensor([1.0, 1000.0]))
    tensor([0., 3.])
    """
    return from_input("log10", input, _log10_gradient)


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """``input * 2 ** other``.

    >>> tn.ldexp(tn.tensor([3.0]), tn.tensor([-1, 4]))
    tensor([ 1.5, 48. ])
    """
    return _scaled(input, other)


_scaled = fused(lambda x, exponent: x * exp2(exponent))


@export
@method
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """``input ** exponent``, in float64.

    >>> tn.float_power(tn.tensor([2, 10]), -1)
    tensor([0.5, 0.1], dtype=float64)
    """
    a, b = (x.double() if isinstance(x, Tensor) else x for x in pair(input, exponent))
    return a**b


@fused
def _lead(a: Tensor, b: Tensor) -> Tensor:
    """``a - b``, but 0 for equal infinities."""
    return where((a == b).logical_and(a.isinf()), 0, a - b)


_share = fused(lambda a, b, log_base, grad: grad * (_lead(a, b) * log_base).sigmoid())


def _log_of_sum(name: str, a: Tensor | float, b: Tensor | float, base: float) -> Tensor:
    formula = "maximum(a, b) + log1p(exp(where(a == b, 0, abs(a - b) * -c))) * d"
    log_base = math.log(base)
    total = dispatch.map(formula, *values_of((a, b)), log_base, 1 / log_base)
    rules = (lambda grad: _share(a, b, log_base, grad), lambda grad: _share(b, a, log_base, grad))
    return record(name, total, (a, b), *rules, saved=(a, b))


@op(tn=True, method=True, pointwise=True, widen=True)
def logaddexp(input: Operand, other: Operand) -> Tensor:
    """``log(exp(input) + exp(other))``, without overflow.

    >>> tn.logaddexp(tn.tensor([1000.0, -tn.inf]), tn.tensor([1000.0, 2.0]))
    tensor([1000.6932,    2.    ])
    """
    return _log_of_sum("logaddexp", *pair(input, other), math.e)


@op(tn=True, method=True, pointwise=True, widen=True)
def logaddexp2(input: Operand, other: Operand) -> Tensor:
    """``log2(2 ** input + 2 ** other)``, without overflow.

    >>> tn.logaddexp2(tn.tensor([500.0]), tn.tensor([500.0]))
    tensor([501.])
    """
    return _log_of_sum("logaddexp2", *pair(input, other), 2)


@fused
def _logit_gradient(p: Tensor, grad: Tensor) -> Tensor:
    variance = p * (1 - p)  # which is negative outside [0, 1]
    return where(variance < 0, math.nan, grad) / variance


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """``log(p / (1 - p))``, the inverse of :func:`sigmoid`. p is first kept `eps` from 0 and 1.

    >>> tn.logit(tn.tensor([0.0, 0.5, 0.9]), eps=1e-3)
    tensor([-6.9068,  0.    ,  2.1972])
    """
    p = floats(input)
    if eps is not None:
        if eps > 0.5:
            raise ValueError(f"eps must be at most 0.5, but got {eps}")
        p = p.clamp(eps, 1 - eps)
    odds = dispatch.map("log(a / (1 - a))", p.array)
    return record("logit", odds, (p,), lambda grad: _logit_gradient(p, grad), saved=(p,))


@fused
def _xlogy(x: Tensor, y: Tensor) -> Tensor:
    has_no_log = (y <= 0).logical_or(y == math.inf)
    return x * where((x == 0).logical_and(has_no_log), 1, y).log() + 0  # which makes -0 into 0


@fused
def _xlog1py(x: Tensor, y: Tensor) -> Tensor:
    has_no_log = (y <= -1).logical_or(y == math.inf)
    return x * where((x == 0).logical_and(has_no_log), 0, y).log1p() + 0


@op(tn=True, method=True, inplace=True, pointwise=True, widen=True)
def xlogy(input: Operand, other: Operand) -> Tensor:
    """``input * log(other)``, but 0 where `input` is 0 and `other` is not NaN.

    >>> tn.xlogy(tn.tensor([0.0, 2.0]), tn.tensor([0.0, 10.0]))
    tensor([0.    , 4.6052])
    """
    return _xlogy(*pair(input, other))


@op(pointwise=True, widen=True)
def xlog1py(input: Operand, other: Operand) -> Tensor:
    """``input * log1p(other)``, but 0 where `input` is 0 and `other` is not NaN.

    >>> tn.special.xlog1py(tn.tensor([0.0, 2.0]), tn.tensor([-1.0, 9.0]))
    tensor([0.    , 4.6052])
    """
    return _xlog1py(*pair(input, other))


_entr_gradient = fused(lambda p, grad: -grad * (1 + p.log()))


@op(pointwise=True)
def entr(input: Tensor) -> Tensor:
    """``-p * log(p)``, a term of an entropy. It is 0 at 0, and -inf below.

    >>> tn.special.entr(tn.tensor([0.0, 0.5]))
    tensor([0.    , 0.3466])
    """
    terms = dispatch.map("where(a < 0, b, where(a == 0, 0, -a * log(a)))", input.array, -math.inf)
    return record("entr", terms, (input,), lambda grad: _entr_gradient(input, grad))
