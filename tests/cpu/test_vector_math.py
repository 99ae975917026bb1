"""The error of each vector function, in units of the last place, against a wider type."""

import math

import numpy as np
import pytest

from tinynet import dispatch

WIDER = {np.float32: np.float64, np.float64: np.longdouble}
# Each function, its reference, and the most ulps that it may be off.
FUNCTIONS = {
    "exp": (np.exp, 1.5),
    "expm1": (np.expm1, 2.5),
    "log": (np.log, 1.5),
    "log1p": (np.log1p, 2),
    "sin": (np.sin, 2.5),
    "cos": (np.cos, 2.5),
    "tanh": (np.tanh, 3.5),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 3),
    "erf": (np.vectorize(math.erf), 3),
    "erfc": (np.vectorize(math.erfc), 7),
    "a ** 2.7": (lambda x: x ** x.dtype.type(np.float32(2.7)), 1),
    "a % 0.75": (lambda x: x % 0.75, 1),
}


def samples(dtype):
    """Every scale, the ranges where functions turn, and the neighbours of multiples of pi / 2."""
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    scales = np.exp(random.uniform(np.log(limits.smallest_subnormal), np.log(limits.max), 20_000))
    ranges = [random.uniform(0, top, 20_000) for top in (1, 4, 12, 110, 750, 10_000)]
    sizes = np.concatenate([scales, *ranges, np.arange(5000) * np.pi / 2]).astype(dtype)
    return np.concatenate([sizes, -sizes, np.array([np.inf, -np.inf, np.nan], dtype)])


def worst_error(formula, dtype):
    x = samples(dtype)
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[formula][0](x.astype(WIDER[dtype]))
        wanted = exact.astype(dtype)
    found = dispatch.map(formula.replace("2.7", str(float(np.float32(2.7)))), x)
    is_finite = np.isfinite(wanted)
    np.testing.assert_array_equal(found[~is_finite], wanted[~is_finite])
    # sigmoid and erfc give 0 in place of a subnormal number.
    is_flushed = (abs(wanted) < 4 * np.finfo(dtype).smallest_normal) & (
        formula in ("sigmoid", "erfc")
    )
    counted = is_finite & ~is_flushed
    return float((abs(found[counted] - exact[counted]) / np.spacing(abs(wanted[counted]))).max())


@pytest.mark.parametrize("dtype", WIDER)
@pytest.mark.parametrize("formula", FUNCTIONS)
def test_error_in_the_last_place(kernels, formula, dtype):
    if kernels == "portable":
        pytest.skip("these are NumPy's functions, not ours")
    if np.finfo(WIDER[dtype]).eps == np.finfo(dtype).eps:
        pytest.skip("long double is no wider than double here")
    assert worst_error(formula, dtype) <= FUNCTIONS[formula][1]
