"""Element by element."""

import math

import numpy as np
from op_samples import (
    EXTREMES,
    INTEGERS,
    MIXED,
    TIES,
    N,
    binary,
    call,
    edge,
    fixed,
    ids,
    mask,
    ours,
    positive,
    refuse,
    row,
    small,
    unary,
    x,
)


def divide(a, b, rounding_mode=None):
    if rounding_mode is None:
        return a / b
    return getattr(np, rounding_mode)(a / b).astype(a.dtype)


# fmt: off
row("to", lambda a, dtype: a.astype(dtype), ours(x(N), dtype=np.int32), ours(small(N), dtype=bool), refuse(TypeError, x(2), dtype=complex))
row("clone", np.copy, *unary(), INTEGERS)
row("detach", np.copy, *unary(fixed))
row("add", lambda a, b, alpha=1: a + alpha * b, *binary(), *MIXED, call(x(N), x(N), alpha=-2), call(mask(N), 2))
row("sub", lambda a, b, alpha=1: a - alpha * b, *binary(), *MIXED, call(x(N), x(N), alpha=0.5), refuse(TypeError, mask(2), mask(2)))
row("mul", np.multiply, *binary(), *MIXED, call(x(N), mask(N)))
row("div", divide, *[call(x(N), positive(N), rounding_mode=how) for how in ("floor", "trunc")], *[call(ids(9, N, low=-9), 2, rounding_mode=how) for how in ("floor", "trunc")], refuse(ValueError, x(2), 2, rounding_mode="up"), *binary(b=positive), call(x(N), 3), call(small(N), small(N)), call(ids(256, N, dtype=np.uint8), 255))
row("floor_divide", np.floor_divide, *binary(fixed, small), call(ids(9, N, low=-9), 2))
row("remainder", np.remainder, *binary(b=positive), call(x(N), -0.7), call(ids(9, N, low=-9), small(N)))
row("pow", np.power, *binary(positive), *[edge(EXTREMES, p) for p in (2, 3, -1, 4, 1.5)], *[call(x(N), p) for p in (0, 1, 2, 3)], call(positive(N), -0.5), call(2, x(N)), call(small(N), 2), call(small(N), 0.5))
row("neg", np.negative, *unary(), INTEGERS)
row("abs", np.abs, *unary(), INTEGERS)
row("sign", np.sign, *unary(), INTEGERS)
row("round", np.round, *unary(), call(np.array([1.234, -0.5, 77.77]), decimals=1), call(np.array([1234.0, -55]), decimals=-1), INTEGERS, call(np.array([0.5, 1.5, -2.5])))
row("square", np.square, *unary()[:-1], INTEGERS, refuse(TypeError, "text"))
row("exp", np.exp, *unary(), INTEGERS)
row("expm1", np.expm1, *unary(), INTEGERS)
row("log", np.log, *unary(positive), INTEGERS)
row("log1p", np.log1p, *unary(positive), INTEGERS)
row("sqrt", np.sqrt, *unary(positive), INTEGERS)
row("rsqrt", lambda a: 1 / np.sqrt(a), *unary(positive), INTEGERS)
row("sin", np.sin, *unary(), INTEGERS)
row("cos", np.cos, *unary(), INTEGERS)
row("maximum", np.maximum, *binary(), TIES, ours(x(N), 0.5))
row("minimum", np.minimum, *binary(), TIES, ours(x(N), 0.5))
row("clamp", lambda a, min=None, max=None: np.clip(a, min, max), edge(EXTREMES, -1, 1e20), call(x(2, N), -1, 1), call(x(), max=0), call(x(N), 1, -1), call(x(2, N), x(N)), call(x(N), x(N), x(N)), call(small(N), 2), call(small(N), 1.5), call(fixed(N), math.nan), refuse(ValueError, x(2)))
row("where", np.where, call(ids(2, 2, N)), refuse(TypeError, mask(2), x(2)), call(mask(2, N), x(N), x(2, 1)), call(mask(), x(), 0), call(mask(N), 1, small(N)), call(mask(N), 1, 2), refuse(TypeError, x(2), x(2), x(2)))
row("masked_fill", lambda a, m, value: np.where(m, value, a), call(x(2, N), mask(N), -3), call(x(N), mask(N), x()), call(small(N), mask(N), 2**60 + 1), call(mask(N), mask(N), True), refuse(TypeError, x(2), x(2), 0), refuse(ValueError, x(2), mask(3), 0))
row("eq", np.equal, *binary(), TIES, call(small(N), 2))
row("ne", np.not_equal, *binary(), TIES)
row("lt", np.less, *binary(), TIES, call(small(N), 1.5))
row("le", np.less_equal, *binary(), TIES)
row("gt", np.greater, *binary(), TIES)
row("ge", np.greater_equal, *binary(), TIES)
row("bitwise_and", np.bitwise_and, *binary(mask, mask), TIES, refuse(TypeError, x(2), x(2)))
row("bitwise_or", np.bitwise_or, *binary(mask, mask), TIES)
row("bitwise_xor", np.bitwise_xor, *binary(mask, mask), TIES)
row("bitwise_not", np.invert, *unary(mask), INTEGERS, refuse(TypeError, x(2)))
row("logical_and", np.logical_and, *binary(mask, fixed))
row("logical_or", np.logical_or, *binary(mask, mask), call(ids(2, N), ids(3, N)))
row("logical_not", np.logical_not, *unary(mask), call(ids(3, N)))
row("isnan", np.isnan, *unary(), call(np.array([1, math.nan, math.inf])))
row("isfinite", np.isfinite, *unary(), call(np.array([1, math.nan, math.inf])))
row("allclose", np.allclose, call(x(N), x(N)), call(x(N), x(N), atol=5), refuse(ValueError, x(2), x(3)))
row("equal", np.array_equal, call(x(N), x(N)), call(ids(1, N), ids(1, N)), call(ids(1, 2), ids(1, 1, 2)), refuse(TypeError, x(2), 1))
