"""Distributions against SciPy, their gradients against finite differences, and PyTorch's shapes."""

import itertools
import math

import numpy as np
import pytest
from growth import peak_bytes
from op_calls import assert_close

import tinynet as tn
from tinynet import distributions as D
from tinynet.autograd import grad, gradcheck
from tinynet.distributions import kl_divergence, log_gamma

stats = pytest.importorskip("scipy.stats")
special = pytest.importorskip("scipy.special")

COVARIANCE = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]])
SHARES, CENTRE = np.array([0.2, 0.5, 0.3]), np.array([1.0, -2.0, 0.5])
GAUSSIAN = stats.multivariate_normal(CENTRE, COVARIANCE)
# Each class, its parameters, and SciPy's version.
SCALARS = [
    ("Normal", {"loc": 1.5, "scale": 0.7}, stats.norm(1.5, 0.7)),
    ("Laplace", {"loc": -1.0, "scale": 2.0}, stats.laplace(-1, 2)),
    ("Uniform", {"low": -1.0, "high": 3.0}, stats.uniform(-1, 4)),
    ("Exponential", {"rate": 2.5}, stats.expon(scale=0.4)),
    ("Gamma", {"concentration": 3.5, "rate": 2.0}, stats.gamma(3.5, scale=0.5)),
    ("Gamma", {"concentration": 0.6, "rate": 0.5}, stats.gamma(0.6, scale=2)),
    ("Beta", {"concentration1": 0.8, "concentration0": 2.5}, stats.beta(0.8, 2.5)),
]
VECTORS = [
    ("Dirichlet", {"concentration": 4 * SHARES}, stats.dirichlet(4 * SHARES)),
    ("MultivariateNormal", {"loc": CENTRE, "covariance_matrix": COVARIANCE}, GAUSSIAN),
    (
        "MultivariateNormal",
        {"loc": CENTRE, "precision_matrix": np.linalg.inv(COVARIANCE)},
        GAUSSIAN,
    ),
    ("MultivariateNormal", {"loc": CENTRE, "scale_tril": np.linalg.cholesky(COVARIANCE)}, GAUSSIAN),
]
DISCRETE = [
    ("Bernoulli", {"probs": 0.3}, stats.bernoulli(0.3)),
    ("Bernoulli", {"logits": special.logit(0.3)}, stats.bernoulli(0.3)),
    ("Categorical", {"probs": 7 * SHARES}, stats.rv_discrete(values=(range(3), SHARES))),
    ("Categorical", {"logits": np.log(7 * SHARES)}, stats.rv_discrete(values=(range(3), SHARES))),
    ("OneHotCategorical", {"probs": SHARES}, stats.multinomial(1, SHARES)),
]


def each(cases):
    ids = [f"{name}-{list(parameters)[-1]}" for name, parameters, _ in cases]
    return pytest.mark.parametrize(("name", "parameters", "scipys"), cases, ids=ids)


def made(name, parameters, t=tn, dtype=np.float64, scales=1):
    """With several `scales`, a batch of distributions."""
    arrays = {k: np.asarray(np.multiply.outer(scales, v), dtype) for k, v in parameters.items()}
    return getattr(t.distributions, name)(**{k: t.tensor(v) for k, v in arrays.items()})


def host(x):
    return x.detach().cpu().numpy()


def close(found, expected):
    np.testing.assert_allclose(host(found), expected, rtol=1e-9, atol=1e-12)


@each(SCALARS + VECTORS + DISCRETE)
def test_density_and_entropy_are_scipys(name, parameters, scipys, main_device):
    ours = made(name, parameters)
    values = ours.sample((6,))
    log_prob = getattr(scipys, "logpmf", None) or scipys.logpdf
    close(ours.log_prob(values), [log_prob(value) for value in host(values)])
    close(ours.entropy(), scipys.entropy())


@each(SCALARS[:4])
def test_quantiles_are_scipys(name, parameters, scipys, main_device):
    ours, levels = made(name, parameters), np.array([1e-6, 0.2, 0.5, 0.9])
    close(ours.icdf(tn.tensor(levels)), scipys.ppf(levels))
    close(ours.cdf(tn.tensor(scipys.ppf(levels))), levels)
    centre = tn.tensor(scipys.median(), requires_grad=True)
    close(grad(ours.cdf(centre), centre)[0], scipys.pdf(scipys.median()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@each(SCALARS)
def test_draws_and_moments_are_scipys(name, parameters, scipys, dtype):
    draws = made(name, parameters, dtype=dtype).sample((20_000,))
    assert draws.dtype == dtype and stats.kstest(host(draws), scipys.cdf).pvalue > 1e-3
    ours = made(name, parameters)
    close(tn.stack([ours.mean, ours.stddev]), [scipys.mean(), scipys.std()])


@each(VECTORS)
def test_draws_of_vectors_are_scipys(name, parameters, scipys):
    ours = made(name, parameters)
    draws, expected = host(ours.sample((10_000,))), scipys.rvs(10_000, random_state=0)
    for direction in [*np.eye(3), [1, -2, 0], [0, 1, 3]]:
        assert stats.ks_2samp(draws @ direction, expected @ direction).pvalue > 1e-3
    close(ours.variance, np.diag(COVARIANCE) if scipys is GAUSSIAN else scipys.var())
    if scipys is GAUSSIAN:
        close(ours.covariance_matrix, COVARIANCE)
        close(ours.precision_matrix, np.linalg.inv(COVARIANCE))
        close(ours.scale_tril, np.linalg.cholesky(COVARIANCE))


@each(DISCRETE)
def test_outcomes_come_as_often_as_scipy_says(name, parameters, scipys):
    draws = host(made(name, parameters, dtype=np.float32).sample((20_000,)))
    outcomes, counts = np.unique(draws, axis=0, return_counts=True)
    assert stats.chisquare(counts, 20_000 * scipys.pmf(outcomes)).pvalue > 1e-3


@each(SCALARS + VECTORS + DISCRETE)
def test_batches_are_pytorchs(name, parameters, scipys, main_device):
    torch, found = pytest.importorskip("torch"), []
    value = host(made(name, parameters, scales=[1, 1.25]).sample((4, 1)))
    for t in (tn, torch):
        p, q = made(name, parameters, t, scales=[1, 1.25]), made(name, parameters, t, scales=1.1)
        wide = p.expand((3, 2))
        draws = wide.sample((5,))
        results = [wide.log_prob(t.tensor(value)), wide.entropy(), wide.mean, wide.variance]
        results += [wide.mode, t.distributions.kl_divergence(wide, q), t.zeros_like(draws)]
        joint = t.distributions.Independent(wide, 1)
        results += [joint.log_prob(t.tensor(value)), t.distributions.kl_divergence(joint, joint)]
        shapes = [wide.batch_shape, joint.event_shape, joint.expand((4, 3)).sample().shape]
        found.append([results, [tuple(shape) for shape in shapes], p.has_rsample])
    for ours, theirs in zip(found[0][0], found[1][0], strict=True):
        np.testing.assert_allclose(host(ours), host(theirs), rtol=1e-9, atol=1e-12, strict=True)
    assert found[0][1:] == found[1][1:]


@each(SCALARS + VECTORS + DISCRETE)
def test_derivatives(name, parameters, scipys):
    value, other = made(name, parameters).sample((2,)), made(name, parameters, scales=1.1)

    def function(*values):
        given = dict(zip(parameters, values, strict=True))
        for key, x in given.items():  # a nudge to one element must leave the matrix valid
            given[key] = x.tril() if key == "scale_tril" else (x + x.mT) / 2 if x.ndim == 2 else x
        ours = getattr(D, name)(**given)
        total = ours.log_prob(value).sum() + 2 * ours.entropy() + 3 * kl_divergence(ours, other)
        if ours.has_rsample and name not in ("Gamma", "Beta", "Dirichlet"):
            tn.manual_seed(1)
            total = total + ours.rsample((2,)).sin().sum()
        return total

    inputs = [tn.tensor(np.array(x), requires_grad=True) for x in parameters.values()]
    assert gradcheck(function, inputs, order=2)


def test_a_gamma_draw_moves_as_its_quantile_does(main_device, monkeypatch):
    pairs = itertools.product([1, 1.7, 6, 300, 1e5], [1e-9, 0.01, 0.37, 0.5, 0.8, 0.9999])
    shapes, levels = np.array(list(pairs)).T

    def log_quantiles(nudge):
        return np.log(special.gammaincinv(shapes + nudge, levels))

    monkeypatch.setattr(log_gamma, "_draw", lambda a: tn.tensor(log_quantiles(0)).array)
    a, step = tn.tensor(shapes, requires_grad=True), 1e-4 * shapes
    (first,) = grad(D.Gamma(a, 2).rsample().log().sum(), a, create_graph=True)
    below, at, above = map(log_quantiles, (-step, 0, step))
    np.testing.assert_allclose(host(first), (above - below) / (2 * step), rtol=1e-7)
    second = host(grad(first.sum(), a)[0])
    np.testing.assert_allclose(second, (above - 2 * at + below) / step**2, rtol=1e-4)
    (single,) = grad(D.Gamma(a.float(), 2).rsample().log().sum(), a)
    np.testing.assert_allclose(host(single), host(first), rtol=1e-4)


@each(SCALARS[4:] + VECTORS[:1])
def test_the_gradient_of_draws_is_unbiased(name, parameters, scipys):
    count = 20_000
    values = [tn.tensor(np.multiply.outer(np.ones(count), x)) for x in parameters.values()]
    ours = getattr(D, name)(*[x.requires_grad_() for x in values])
    assert not ours.sample().requires_grad
    found = grad(ours.rsample().square().sum(), values)
    exact = grad((ours.variance + ours.mean.square()).sum(), values)
    for estimates, expected in zip(map(host, found), map(host, exact), strict=True):
        assert (abs(estimates.mean(0) - expected[0]) < 4 * stats.sem(estimates)).all()


def test_tiny_concentrations_give_finite_densities_and_gradients(main_device):
    tiny = tn.full((200, 3), 1e-4, requires_grad=True)
    for ours in (D.Gamma(tiny, 1), D.Beta(tiny, tiny), D.Dirichlet(tiny)):
        draws = ours.rsample()
        assert ours.log_prob(draws).isfinite().all()
        assert grad(draws.square().sum(), tiny)[0].isfinite().all()
    assert (draws.amax(1) > 0.99).float().mean() > 0.98  # PyTorch's would all underflow alike


@each(SCALARS)
def test_divergences_are_scipys_integrals(name, parameters, scipys):
    ours = made(name, parameters)
    for other in (made(name, parameters, scales=1.5), made("Normal", {"loc": 1, "scale": 2})):
        cross = scipys.expect(lambda x: other.log_prob(x).item())  # noqa: B023
        assert kl_divergence(ours, other).item() == pytest.approx(-scipys.entropy() - cross, 1e-6)


@pytest.mark.parametrize("given", ["probs", "logits"])
def test_outcomes_that_are_ruled_out(given, main_device):
    x = tn.tensor([0.3, 0.0, -0.2], requires_grad=True)
    masked = x.masked_fill(tn.tensor([False, True, False]), -math.inf)
    ours = D.Categorical(**{given: masked if given == "logits" else masked.exp()})
    plain, flat = D.Categorical(logits=x[::2]), D.Categorical(tn.ones(3))
    assert set(ours.sample((2000,)).tolist()) == {0, 2}
    found = 10 * ours.entropy() + ours.log_prob(2) + kl_divergence(ours, ours)
    expected = 10 * plain.entropy() + plain.log_prob(1)
    assert_close([found, *grad(found, x)], [expected, *grad(expected, x)], np.float32)
    assert kl_divergence(flat, ours) == math.inf and kl_divergence(ours, flat).isfinite()
    coins = D.Bernoulli(tn.tensor([0.0, 0.5, 1.0]))
    assert kl_divergence(coins, D.Bernoulli(1.0)).tolist() == [math.inf, math.inf, 0]


def test_a_derived_parameter_keeps_its_gradient_if_first_read_without_one():
    ours = D.Categorical(tn.ones(2, requires_grad=True))
    with tn.no_grad():
        ours.entropy()
    assert ours.log_prob(tn.tensor(0)).requires_grad


def test_parameters_may_be_numbers_lists_arrays_or_integers(main_device):
    assert D.Normal(0, tn.ones(2).double()).loc.dtype == tn.float64
    assert D.Normal(tn.arange(2), 0.5).scale.tolist() == [0.5, 0.5]
    assert D.Categorical([1, 3]).probs.tolist() == [0.25, 0.75]
    assert D.Exponential(np.ones(2)).log_prob([1, 2]).tolist() == [-1, -2]
    assert D.Categorical(tn.ones(0, 3)).sample().shape == (0,)
    assert D.Normal(tn.zeros(1).half(), 1).rsample().dtype == tn.float16
    assert repr(D.Independent(D.Normal(tn.zeros(3), 1), 1)) == (
        "Independent(Normal(loc: (3,), scale: (3,)), 1)"
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: D.Categorical([0.5, -0.25]), r"Categorical: probs .*not negative.*\[-0.25\]"),
        (lambda: D.Categorical([-1, -1]), "not negative"),
        (lambda: D.Categorical([[1, 1], [0, 0]]), r"not all 0, but got \[0. 0.\]"),
        (lambda: D.Categorical([1, math.inf]), "finite"),
        (lambda: D.Categorical([1, math.nan]), "nan"),
        (lambda: D.Categorical(logits=[1, math.nan]), "logits must be .*nan"),
        (lambda: D.Categorical(logits=[1, math.inf]), "logits must be finite"),
        (lambda: D.Categorical(logits=[-math.inf] * 2), "not all -inf"),
        (lambda: D.Categorical(), "probs or logits, but got neither"),
        (lambda: D.Categorical(0.5), "must list outcomes"),
        (lambda: D.Categorical([1, 1]).log_prob([0, -1]), r"from 0 to 1, but got \[-1\]"),
        (lambda: D.Categorical([1, 1]).log_prob(0.5), "whole number"),
        (lambda: D.OneHotCategorical([1, 1]).log_prob([1, 1]), "one 1 among 0s"),
        (lambda: D.Bernoulli(1.5), r"Bernoulli: probs must be from 0 to 1, but got \[1.5\]"),
        (lambda: D.Bernoulli(0.5, 0.5), "but got both"),
        (lambda: D.Bernoulli(0.5).log_prob(0.5), "0 or 1"),
        (lambda: D.Normal(math.nan, 1), "Normal: loc must be a number"),
        (lambda: D.Normal(0, [1, 0]), "scale must be positive"),
        (lambda: D.Uniform(1, 1), "high - low must be positive"),
        (lambda: D.Uniform([0, 0], 1).log_prob(2), "from low to high"),
        (lambda: D.Gamma(1, 1).log_prob(-1), "0 or more"),
        (lambda: D.Beta(1, 0), "concentration0 must be positive"),
        (lambda: D.Dirichlet([1, 1]).log_prob([0.5, 0.6]), "add up to 1"),
        (lambda: D.Dirichlet([1, 1]).log_prob([1.0]), r"last axes must be \(2,\)"),
        (lambda: D.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "positive definite.* is -1"),
        (lambda: D.MultivariateNormal([0, 0], None, [[1, 0], [0, 0]]), "precision.* definite"),
        (lambda: D.MultivariateNormal([0, 0], [[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: D.MultivariateNormal([0, 0], scale_tril=[[1, 1], [0, 1]]), "lower triangular"),
        (lambda: D.MultivariateNormal([0, 0], [1, 1]), r"\(..., n, n\)"),
        (lambda: D.MultivariateNormal([0, 0]), "expected one of"),
        (lambda: D.Independent(D.Normal(0, 1), 1), "no last 1 axes"),
        (lambda: kl_divergence(D.Categorical([1]), D.Categorical([1, 1])), "1 outcomes"),
        (lambda: kl_divergence(D.Dirichlet([1]), D.Dirichlet([1, 1])), "one event shape"),
    ],
)
def test_bad_values_are_named(mistake, message, main_device):
    with pytest.raises(ValueError, match=message):
        mistake()


def test_what_is_lacking_is_named_and_checks_can_be_left_out(monkeypatch):
    with pytest.raises(NotImplementedError, match="Categorical has no rsample"):
        D.Categorical([1]).rsample()
    with pytest.raises(NotImplementedError, match="Normal and Beta"):
        kl_divergence(D.Normal(0, 1), D.Beta(1, 1))
    with pytest.raises(TypeError, match="sample_shape must be a tuple"):
        D.Normal(0, 1).sample(3)
    assert D.Uniform(0, 1, validate_args=False).log_prob(2) == -math.inf
    monkeypatch.setattr(D.Distribution, "_validate_args", True)  # so that it is put back
    D.Distribution.set_default_validate_args(False)
    assert D.Normal(0, -1).scale == -1
    with pytest.raises(ValueError, match="positive"):
        D.Normal(0, -1, validate_args=True)


def test_many_draws_among_many_outcomes_take_memory_for_their_sum():
    def peak(size):
        return peak_bytes(lambda: D.Categorical(logits=tn.zeros(size)).sample((size,)))

    assert peak(2000) < 12 * peak(200)


@pytest.mark.parametrize("name", ["probs", "logits"])
def test_many_draws_follow_each_rows_probabilities(main_device, name):
    probs = tn.tensor([[0, 0.25, 0.75, 0], [0.5, 0, 0, 0.5]])
    drawn = D.Categorical(**{name: probs if name == "probs" else probs.log()}).sample((50, 80))
    shares = tn.functional.one_hot(drawn, 4).float().mean((0, 1))
    assert drawn.shape == (50, 80, 2) and not shares[probs == 0].any()
    assert tn.allclose(shares, probs, atol=0.04)
