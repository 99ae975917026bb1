"""The error of each vector function, in units of the last place, against a wider type."""

import math

import numpy as np
import pytest
from scipy import special

import tinynet as tn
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
    "exp2": (np.exp2, 1.5),
    "log2": (np.log2, 2),
    "log10": (np.log10, 2),
    "tan": (np.tan, 4),
    "asin": (np.arcsin, 4),
    "acos": (np.arccos, 3),
    "atan": (np.arctan, 3),
    "atan2(0.75, a)": (lambda x: np.arctan2(0.75, x), 3),
    "hypot(a, 0.75 * a)": (lambda x: 1.25 * abs(x), 2),
    "sinh": (np.sinh, 2.5),
    "cosh": (np.cosh, 2),
    "asinh": (np.arcsinh, 3),
    "acosh": (np.arccosh, 3),
    "atanh": (np.arctanh, 3),
    "ceil": (np.ceil, 0),
    "trunc": (np.trunc, 0),
    "fmod(a, 0.75)": (lambda x: np.fmod(x, 0.75), 0),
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


def test_logarithms_and_powers_of_their_base_are_exact(kernels):
    if kernels == "portable":
        pytest.skip("these are NumPy's functions, not ours")
    for dtype, most in ((np.float32, 10), (np.float64, 22)):  # the last power of 10 that it holds
        twos, tens = np.arange(-120, 120, dtype=dtype), np.arange(most + 1, dtype=dtype)
        assert tn.tensor(twos).exp2().tolist() == (2.0**twos).tolist()
        assert tn.tensor(2.0**twos).log2().tolist() == twos.tolist()
        assert tn.tensor([10.0**n for n in tens.tolist()], dtype).log10().tolist() == tens.tolist()


def away_from_poles(x):
    return x[(x > 0) | ((x > -20) & (abs(x - np.rint(x)) > 0.01))]


# SciPy's function, where to try it, the most ulps, and the least size at which they are counted.
SPECIAL = {
    "erfinv": (special.erfinv, lambda x: x, 5, 0),
    "ndtri": (special.ndtri, lambda x: x[abs(x) > np.finfo(x.dtype).smallest_normal], 8, 0),
    "lgamma": (special.gammaln, lambda x: x[x > np.finfo(x.dtype).smallest_normal], 7, 0.1),
    "lgamma(-a)": (lambda x: special.gammaln(-x), lambda x: x[(x > 1e-30) & (x < 1e9)], 6, 4),
    "polygamma(0, a)": (special.digamma, away_from_poles, 7, 2),
    "polygamma(1, a)": (lambda x: special.polygamma(1, x), away_from_poles, 8, 0),
    "polygamma(4, a)": (lambda x: special.polygamma(4, x), lambda x: x[x > 0], 16, 0),
}


@pytest.mark.parametrize("dtype", WIDER)
@pytest.mark.parametrize("formula", SPECIAL)
def test_special_functions_against_scipy(kernels, formula, dtype):
    reference, domain, most, least_size = SPECIAL[formula]
    if dtype is np.float64 and least_size:
        most = 80  # near a root, SciPy's own error is up to about 60
    with np.errstate(all="ignore"):
        x = domain(samples(dtype))[:: 20 if kernels == "portable" else 1]
        exact = reference(x.astype(float))
        wanted = exact.astype(dtype)
    found, is_finite = dispatch.map(formula, x), np.isfinite(wanted)
    np.testing.assert_array_equal(found[~is_finite], wanted[~is_finite])
    sizes = np.maximum(abs(wanted[is_finite]), max(least_size, np.finfo(dtype).smallest_normal))
    assert (abs(found[is_finite] - exact[is_finite]) / np.spacing(sizes)).max() <= most
