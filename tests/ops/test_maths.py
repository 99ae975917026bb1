"""What the op table's random samples do not reach: zeros, ties, long lines and argument types."""

import math

import numpy as np
import pytest

import tinynet as tn
from tinynet import special


def gradient(function, values, dtype=tn.float64):
    x = tn.tensor(values, dtype, requires_grad=True)
    return tn.autograd.grad(function(x).sum(), x)[0].tolist()


@pytest.mark.parametrize("function", [lambda x: x.prod(1), lambda x: x.cumprod(1), tn.prod])
def test_products_have_derivatives_at_zeros(main_device, function):
    x = tn.tensor([[2.0, 0, 3, 5], [0, 4, 0, 2], [1, 2, 3, 4]], tn.float64, requires_grad=True)
    assert tn.autograd.gradcheck(function, [x], order=2)
    assert gradient(tn.prod, [2, 0, 3]) == [0, 6, 0]


def test_logcumsumexp_is_accurate_over_a_long_slow_rise(main_device):
    x = np.arange(100_000, dtype=np.float32) * np.float32(2**-20)
    found = tn.tensor(x).logcumsumexp(0).cpu().numpy()
    np.testing.assert_allclose(found, np.logaddexp.accumulate(x.astype(float)), 2e-7)


def test_impossible_terms_give_no_nan_gradient(main_device):
    never = [-math.inf, -math.inf, 0.0]
    assert gradient(lambda x: x.logcumsumexp(0)[-1], never) == [0, 0, 1]
    assert gradient(lambda x: x[0].logaddexp(x[1]).logaddexp(x[2]), never) == [0, 0, 1]
    assert gradient(lambda x: tn.xlogy(x[0], x[1]), [0, 0]) == [0, 0]
    assert gradient(lambda x: tn.hypot(x[0], x[1]) + tn.atan2(x[0], x[1]), [0, 0]) == [0, 0]


@pytest.mark.parametrize(("p", "wanted"), [(0.5, [0, 1]), (-1, [0, 0]), (3, [0, 1])])
def test_a_norm_has_a_finite_gradient_at_a_zero(main_device, p, wanted):
    assert gradient(lambda x: x.norm(p), [0, 2]) == pytest.approx(wanted)


def test_ties_share_the_gradient_of_a_median(main_device):
    assert gradient(tn.median, [2, 1, 2, 9]) == [0.5, 0, 0.5, 0]
    assert gradient(tn.nanmedian, [2, math.nan, 1, 9]) == [1, 0, 0, 0]


def test_an_infinite_gradient_reaches_only_its_own_running_maximum(device):
    x = tn.tensor([1.0, 0.0, 2.0, 2.0, 1.0], requires_grad=True)
    x.cummax(0).values.backward(tn.tensor([1, 2, 4, 8, math.inf]))
    assert x.grad.tolist() == [3, 0, 4, math.inf, 0]


def test_float_power_is_in_float64(main_device):
    x = tn.tensor([10.0], requires_grad=True)
    y = x.float_power(100)
    assert (y.dtype, y.item()) == (tn.float64, pytest.approx(1e100))
    assert gradient(lambda x: tn.float_power(x, 2), [3], tn.float32) == [6]
    assert tn.float_power(2, tn.tensor([-1])).tolist() == [0.5]


def test_shifts_have_operators(main_device):
    x = tn.tensor([1, 6])
    assert ((x << 2).tolist(), (x >> 1).tolist(), (1 << x).tolist()) == ([4, 24], [0, 3], [2, 64])
    alias = x
    x <<= 1
    assert alias.tolist() == [2, 12]


def test_large_integers_are_not_rounded_to_floats(main_device):
    big = 2**60
    x = tn.tensor([big + 1, big + 3, big + 2])
    assert x.median().item() == big + 2
    assert x.cummax(0).values.tolist() == [big + 1, big + 3, big + 3]
    assert x.unique().tolist() == [big + 1, big + 2, big + 3]
    assert tn.isin(x, big + 2).tolist() == [False, False, True]
    assert tn.searchsorted(x.msort(), big + 2).item() == 1
    assert (-x).div(2, rounding_mode="trunc").tolist() == [-(n // 2) for n in x.tolist()]
    assert tn.fmax(x, big + 2).tolist() == [big + 2, big + 3, big + 2]


def test_dtype_is_that_of_the_terms_and_the_result(main_device):
    x = tn.tensor([1.5, 2.5, 3.5])
    assert x.cumsum(0, dtype=tn.int32).tolist() == [1, 3, 6]
    assert x.prod(dtype=tn.int64).item() == 6
    for name in ("prod", "nansum", "nanmean", "norm"):
        assert getattr(x, name)(dtype=tn.float64).dtype == tn.float64


def test_special_has_scipys_functions_under_scipys_names():
    scipy_special = pytest.importorskip("scipy.special")
    x = np.array([0.2, 0.7])
    arguments = dict(polygamma=(2, x), multigammaln=(x, 1), xlogy=(x, x), xlog1py=(x, x))
    arguments |= dict.fromkeys(["softmax", "log_softmax", "logsumexp"], (x, 0))
    for name in special.__all__:
        given = arguments.get(name, (x,))
        found = getattr(special, name)(*[tn.tensor(a) if a is x else a for a in given])
        np.testing.assert_allclose(found.numpy(), getattr(scipy_special, name)(*given), 1e-13)
