"""The table of functions that programs are made of, with their portable versions.

``cpu/kernels/scalar_functions.h`` has the tuned ones, under the same names.
"""

import importlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4...
_ASYMPTOTIC = 10  # from where their series is exact in float64
MOST_POLYGAMMA_ORDER = 170  # the last whose factorial is finite


def _sigmoid(xp: Any, x: Any) -> Any:
    small = xp.exp(-xp.abs(x))  # never overflows
    return xp.where(x >= 0, xp.ones_like(small), small) / (1 + small)


def _special(name: str, of_number: Callable[[float], float]) -> Callable[[Any, Any], Any]:
    """A function that NumPy lacks, and that CuPy's SciPy has under `name`."""

    def apply(xp: Any, x: Any) -> Any:
        if xp is np:
            return np.vectorize(of_number, [float])(x)
        return getattr(importlib.import_module("cupyx.scipy.special"), name)(x)

    return apply


def _lgamma_of_number(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):  # the second at a pole
        return math.inf


def _ndtri_of_number(p: float) -> float:
    from statistics import NormalDist  # which is slow to import

    if 0 < p < 1:
        return NormalDist().inv_cdf(p)
    return math.copysign(math.inf, p - 0.5) if p in (0, 1) else math.nan


def _erfinv_of_number(x: float) -> float:
    y = -_ndtri_of_number((1 - abs(x)) / 2) / math.sqrt(2)
    if abs(x) < 0.5:  # Newton's step brings back the digits that 1 - x lost
        y -= (math.erf(y) - abs(x)) * math.exp(y * y) * math.sqrt(math.pi) / 2
    return math.copysign(y, x)


_erfc = _special("erfc", math.erfc)
_lgamma = _special("gammaln", _lgamma_of_number)


def _inverse_power_sum(xp: Any, n: Any, x: Any) -> Any:
    """The sum of (x + j)^-(n + 1) from j = 0 on, for x >= 0; at n = 0, -digamma(x)."""
    far = x + _ASYMPTOTIC
    rising, corrections = (n + 1) / far, 0.5
    for k, bernoulli in enumerate(_BERNOULLI, 1):  # the Euler-Maclaurin formula
        corrections = corrections + bernoulli / math.factorial(2 * k) * rising
        rising = rising * (n + 2 * k) * (n + 2 * k + 1) / far / far
    integral = xp.where(n == 0, -xp.log(far), far**-n / n)
    first_terms = sum((x + j) ** -(n + 1) for j in range(_ASYMPTOTIC))
    return first_terms + integral + corrections * far ** -(n + 1)


def _polygamma(xp: Any, n: Any, x: Any) -> Any:
    """The terms below 0 are the difference of two sums over positive ones."""
    n, x = (xp.asarray(value).astype(np.float64) for value in (n, x))
    below, sign = xp.floor(x), xp.where(n % 2 == 0, -1.0, 1.0)
    total = sign * _inverse_power_sum(xp, n, xp.where(x < 0, x - below, x))
    negative = _inverse_power_sum(xp, n, below + 1 - x) - _inverse_power_sum(xp, n, 1 - x)
    reflected = xp.where(x == below, xp.where(n == 0, math.nan, total), total + negative)
    return xp.where(x < 0, reflected, total) * xp.rint(xp.exp(_lgamma(xp, n + 1)))


def _divided(xp: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Python's divmod, of floats. CuPy's own takes the floor of a / b, which may have rounded."""
    rest = xp.fmod(a, b)
    quotient = xp.rint(xp.subtract(a, rest) / b)
    is_short = (rest != 0) & ((rest < 0) != (b < 0))
    quotient = xp.where(xp.equal(b, 0), xp.divide(a, b), xp.where(is_short, quotient - 1, quotient))
    return quotient, xp.where(is_short, rest + b, rest)


def _floor_divide(xp: Any, a: Any, b: Any) -> Any:
    return xp.floor_divide(a, b) if xp is np or a.dtype.kind != "f" else _divided(xp, a, b)[0]


def _remainder(xp: Any, a: Any, b: Any) -> Any:
    return xp.remainder(a, b) if xp is np or a.dtype.kind != "f" else _divided(xp, a, b)[1]


def _lerp(xp: Any, a: Any, b: Any, share: Any) -> Any:
    """From the nearer end, so that both ends are exact."""
    return xp.where(xp.less(share, 0.5), a + share * (b - a), b - (1 - share) * (b - a))


def _normal_cdf(xp: Any, x: Any) -> Any:
    return _erfc(xp, x * -math.sqrt(0.5)) / 2


def _gelu_slope(xp: Any, x: Any) -> Any:
    return _normal_cdf(xp, x) + x * xp.exp(x * x / -2) / math.sqrt(2 * math.pi)


def _hardsigmoid(xp: Any, x: Any) -> Any:
    return xp.minimum(xp.maximum(x + 3, 0), 6) / 6


def _hardswish_slope(xp: Any, x: Any) -> Any:
    return xp.where(x <= -3, 0, xp.where(x >= 3, 1, x / 3 + 0.5))


def _silu_slope(xp: Any, x: Any) -> Any:
    gate = _sigmoid(xp, x)
    return gate * (1 + x * (1 - gate))


class ScalarFunction(NamedTuple):
    portable: str | Callable[..., Any]  # its name in NumPy and CuPy, or a function of xp and more
    arity: int = 1
    takes: str = "biuf"  # the kinds of dtype, as NumPy writes them
    gives: str = "same"  # or "bool", or "float", for which integers are converted first


FUNCTIONS = {
    "copy": ScalarFunction(lambda xp, x: x),
    "where": ScalarFunction(lambda xp, test, a, b: xp.where(test != 0, a, b), 3),
    "add": ScalarFunction("add", 2),
    "sub": ScalarFunction("subtract", 2, "iuf"),
    "mul": ScalarFunction("multiply", 2),
    "div": ScalarFunction("divide", 2, gives="float"),
    "floor_divide": ScalarFunction(_floor_divide, 2),
    "remainder": ScalarFunction(_remainder, 2),
    "fmod": ScalarFunction("fmod", 2, "iuf"),
    "gcd": ScalarFunction("gcd", 2, "iu"),
    "copysign": ScalarFunction("copysign", 2, gives="float"),
    "hypot": ScalarFunction("hypot", 2, gives="float"),
    "lerp": ScalarFunction(_lerp, 3, gives="float"),
    "pow": ScalarFunction("power", 2),
    "maximum": ScalarFunction("maximum", 2),
    "minimum": ScalarFunction("minimum", 2),
    "clamp": ScalarFunction(lambda xp, x, low, high: xp.minimum(xp.maximum(x, low), high), 3),
    "neg": ScalarFunction("negative", 1, "iuf"),
    "abs": ScalarFunction("abs"),
    "sign": ScalarFunction("sign", 1, "iuf"),
    "round": ScalarFunction("rint", gives="float"),
    "floor": ScalarFunction("floor", gives="float"),
    "ceil": ScalarFunction("ceil", gives="float"),
    "trunc": ScalarFunction("trunc", gives="float"),
    "sqrt": ScalarFunction("sqrt", gives="float"),
    "exp": ScalarFunction("exp", gives="float"),
    "exp2": ScalarFunction("exp2", gives="float"),
    "expm1": ScalarFunction("expm1", gives="float"),
    "log": ScalarFunction("log", gives="float"),
    "log2": ScalarFunction("log2", gives="float"),
    "log10": ScalarFunction("log10", gives="float"),
    "log1p": ScalarFunction("log1p", gives="float"),
    "sin": ScalarFunction("sin", gives="float"),
    "cos": ScalarFunction("cos", gives="float"),
    "tan": ScalarFunction("tan", gives="float"),
    "asin": ScalarFunction("arcsin", gives="float"),
    "acos": ScalarFunction("arccos", gives="float"),
    "atan": ScalarFunction("arctan", gives="float"),
    "atan2": ScalarFunction("arctan2", 2, gives="float"),
    "sinh": ScalarFunction("sinh", gives="float"),
    "cosh": ScalarFunction("cosh", gives="float"),
    "tanh": ScalarFunction("tanh", gives="float"),
    "asinh": ScalarFunction("arcsinh", gives="float"),
    "acosh": ScalarFunction("arccosh", gives="float"),
    "atanh": ScalarFunction("arctanh", gives="float"),
    "sigmoid": ScalarFunction(_sigmoid, gives="float"),
    "erf": ScalarFunction(_special("erf", math.erf), gives="float"),
    "erfc": ScalarFunction(_erfc, gives="float"),
    "erfinv": ScalarFunction(_special("erfinv", _erfinv_of_number), gives="float"),
    "ndtri": ScalarFunction(_special("ndtri", _ndtri_of_number), gives="float"),
    "lgamma": ScalarFunction(_lgamma, gives="float"),
    "polygamma": ScalarFunction(_polygamma, 2, gives="float"),
    # These could be formulas, but whole nets wait on them, and one step takes half the time.
    "leak": ScalarFunction(lambda xp, a, b, slope: xp.where(a > 0, b, b * slope), 3, gives="float"),
    "gelu": ScalarFunction(lambda xp, x: x * _normal_cdf(xp, x), gives="float"),
    "gelu_slope": ScalarFunction(_gelu_slope, gives="float"),
    "hardsigmoid": ScalarFunction(_hardsigmoid, gives="float"),
    "hardswish": ScalarFunction(lambda xp, x: x * _hardsigmoid(xp, x), gives="float"),
    "hardswish_slope": ScalarFunction(_hardswish_slope, gives="float"),
    "silu": ScalarFunction(lambda xp, x: x * _sigmoid(xp, x), gives="float"),
    "silu_slope": ScalarFunction(_silu_slope, gives="float"),
    "eq": ScalarFunction("equal", 2, gives="bool"),
    "ne": ScalarFunction("not_equal", 2, gives="bool"),
    "lt": ScalarFunction("less", 2, gives="bool"),
    "le": ScalarFunction("less_equal", 2, gives="bool"),
    "gt": ScalarFunction("greater", 2, gives="bool"),
    "ge": ScalarFunction("greater_equal", 2, gives="bool"),
    "logical_and": ScalarFunction("logical_and", 2, gives="bool"),
    "logical_or": ScalarFunction("logical_or", 2, gives="bool"),
    "logical_xor": ScalarFunction("logical_xor", 2, gives="bool"),
    "logical_not": ScalarFunction("logical_not", gives="bool"),
    "bitwise_and": ScalarFunction("bitwise_and", 2, "biu"),
    "bitwise_or": ScalarFunction("bitwise_or", 2, "biu"),
    "bitwise_xor": ScalarFunction("bitwise_xor", 2, "biu"),
    "bitwise_not": ScalarFunction("invert", 1, "biu"),
    "left_shift": ScalarFunction("left_shift", 2, "iu"),
    "right_shift": ScalarFunction("right_shift", 2, "iu"),
}
