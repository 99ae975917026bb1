"""Trigonometry, rounding, logarithms, special functions and short formulas."""

import math

import numpy as np
from op_samples import (
    EXTREMES,
    INTEGERS,
    TIES,
    N,
    Sample,
    binary,
    call,
    chance,
    edge,
    fixed,
    ids,
    mask,
    ours,
    positive,
    refuse,
    row,
    small,
    x,
)
from scipy import special

NOT_A_TENSOR = refuse(TypeError, [1.0])
ODD = np.array([1.5, math.nan, math.inf, -math.inf, -0.0, 0.0])
PAIRS = edge(EXTREMES[:, None], EXTREMES)
MISMATCH = refuse(ValueError, x(2), x(3))
SHARES = np.array([0, 1e-30, 1e-12, 1e-4, 0.3, 0.5, 1 - 2.0**-20, 1, 1.5, -1, math.nan])


def of_one(make=x, edges=EXTREMES, given=call):
    return [given(make(N)), edge(edges), NOT_A_TENSOR]


def of_two(a=x, b=x):
    return [call(a(2, 1), b(N)), MISMATCH]


def above_one(*shape):
    return Sample(shape, 1.2, 3)


def polygamma(n, a):
    """SciPy's zeta would add up billions of terms at a pole."""
    is_pole = (a <= 0) & (a == np.floor(a))
    if n == 0:
        return special.digamma(a)
    return np.where(
        is_pole, (-1) ** (n + 1) * math.inf, special.polygamma(n, np.where(is_pole, 1, a))
    )


def logit(a, eps=None):
    return special.logit(a if eps is None else np.clip(a, eps, 1 - eps))


FINITE = EXTREMES[np.isfinite(EXTREMES)]

# fmt: off
row("tan", np.tan, *of_one(chance), INTEGERS)
row("asin", np.arcsin, *of_one(chance))
row("acos", np.arccos, *of_one(chance))
row("atan", np.arctan, *of_one())
row("atan2", np.arctan2, *of_two(), PAIRS, edge(ODD[:, None], ODD), TIES)
row("hypot", np.hypot, *of_two(), PAIRS)
row("sinh", np.sinh, *of_one())
row("cosh", np.cosh, *of_one())
row("asinh", np.arcsinh, *of_one())
row("acosh", np.arccosh, *of_one(above_one))
row("atanh", np.arctanh, *of_one(chance))
row("deg2rad", np.deg2rad, *of_one(), INTEGERS)
row("rad2deg", np.rad2deg, *of_one())
row("sinc", np.sinc, *of_one(edges=np.array([0, 1e-30, 1e-4, 0.09, 0.11, 0.3, 2.5, math.nan])), call(Sample((N,), -0.2, 0.2)))

row("floor", np.floor, *of_one(), INTEGERS)
row("ceil", np.ceil, *of_one(), INTEGERS)
row("trunc", np.trunc, *of_one(), INTEGERS)
row("frac", lambda a: a - np.trunc(a), *of_one())
row("fmod", np.fmod, *of_two(b=positive), PAIRS, call(ids(9, N, low=-9), small(N)))
row("gcd", np.gcd, call(ids(40, N, low=-40), ids(40, N, low=-40)), refuse(TypeError, x(2), x(2)))
row("lcm", np.lcm, call(ids(9, N, low=-9), ids(9, N, low=-9)), refuse(TypeError, x(2), x(2)))

row("exp2", np.exp2, *of_one(), INTEGERS)
row("log2", np.log2, *of_one(positive))
row("log10", np.log10, *of_one(positive))
row("ldexp", lambda a, b: a * 2.0**b, *of_two(), ours(x(N), ids(9, N, low=-9)))
row("logaddexp", np.logaddexp, *of_two(), PAIRS)
row("logaddexp2", np.logaddexp2, *of_two(), PAIRS)
row("logit", logit, *of_one(chance, SHARES), call(chance(N), 0.25), refuse(ValueError, chance(2), 0.6))
row("xlogy", special.xlogy, *of_two(b=positive), PAIRS, call(2, positive(N)))
row("xlog1py", special.xlog1py, ours(x(2, 1), positive(N)), PAIRS, MISMATCH)
row("entr", special.entr, *of_one(positive, given=ours))

row("lgamma", special.gammaln, *of_one(positive, EXTREMES[:-1]), call(Sample((N,), -0.9, -0.1)), INTEGERS)
# PyTorch's polygamma(1) has only nine digits.
row("digamma", special.digamma, *of_one(positive, FINITE, ours), call(fixed(N)))
row("polygamma", polygamma, ours(1, positive(N)), call(3, above_one(N)), *[edge(n, FINITE) for n in (1, 2, 5)], refuse(ValueError, -1, x(2)))
row("mvlgamma", special.multigammaln, call(Sample((N,), 1.2, 3), 3), call(positive(N), 1), refuse(ValueError, x(2), 0))
row("erfc", special.erfc, *of_one())
row("erfinv", special.erfinv, *of_one(chance, np.concatenate([SHARES, -SHARES])))
row("ndtr", special.ndtr, *of_one(given=ours))
row("ndtri", special.ndtri, *of_one(chance, SHARES, ours))
row("log_ndtr", special.log_ndtr, *of_one(given=ours), ours(Sample((N,), -30, -5)))

row("reciprocal", lambda a: 1 / a, *of_one(positive), INTEGERS)
row("rsub", lambda a, b, alpha=1: b - alpha * a, *of_two(), call(x(N), 2, alpha=3))
row("addcmul", lambda a, b, c, value=1: a + value * b * c, call(x(2, 1), x(N), x(2, N), value=-0.5), call(small(N), small(N), small(N)), refuse(ValueError, x(2), x(3), x(3)))
row("addcdiv", lambda a, b, c, value=1: a + value * b / c, call(x(2, N), x(N), positive(2, 1), value=-0.5), refuse(ValueError, x(2), x(3), x(3)))
row("lerp", lambda a, b, w: a + w * (b - a), call(x(2, N), x(N), chance(2, 1)), call(x(N), x(N), 0.25), refuse(ValueError, x(2), x(3), 0.5))
row("clamp_min", np.maximum, *of_two(), call(x(N), 0.5))
row("clamp_max", np.minimum, *of_two(), call(small(N), 2))
row("fmax", np.fmax, *of_two(), PAIRS, TIES)
row("fmin", np.fmin, *of_two(), PAIRS, TIES)
row("nan_to_num", lambda a, nan=0.0, posinf=None, neginf=None: np.nan_to_num(a, nan=nan, posinf=posinf, neginf=neginf), call(x(N)), call(ODD, 1, 2, 3), INTEGERS, NOT_A_TENSOR)
row("copysign", np.copysign, *of_two(), edge(ODD[:, None], ODD[2:]), call(small(N), -1))
row("heaviside", np.heaviside, call(fixed(N), fixed(N)), call(ODD[2:], fixed(4)), MISMATCH)
row("positive", np.positive, *of_one())
row("real", np.real, *of_one())

row("bitwise_left_shift", np.left_shift, call(ids(9, N, low=-9), ids(70, N, low=-2)), call(ids(256, N, dtype=np.uint8), 3), refuse(TypeError, x(2), 1))
row("bitwise_right_shift", np.right_shift, call(ids(99, N, low=-99), ids(70, N, low=-2)), call(ids(99, N, low=-99), 2), refuse(TypeError, x(2), 1))
row("logical_xor", np.logical_xor, *binary(mask, mask), call(mask(N), ids(3, N)))
row("isinf", np.isinf, call(ODD), INTEGERS, NOT_A_TENSOR)
row("isposinf", np.isposinf, call(ODD), INTEGERS, NOT_A_TENSOR)
row("isneginf", np.isneginf, call(ODD), INTEGERS, NOT_A_TENSOR)
row("signbit", np.signbit, call(ODD), call(ids(3, N, low=-3)), NOT_A_TENSOR)
row("isclose", np.isclose, call(x(2, 1), x(N), 0.5, 0.25), call(ODD[:, None], ODD), call(ODD, ODD, equal_nan=True), MISMATCH)
