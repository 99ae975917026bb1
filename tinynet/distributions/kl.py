"""The Kullback-Leibler divergence, for the pairs of distributions that have a formula."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, TypeVar

from tinynet import linalg
from tinynet.autograd import fused
from tinynet.core.tensor import Tensor
from tinynet.distributions.continuous import LOG_ROOT_TWO_PI, Exponential, Laplace, Normal, Uniform
from tinynet.distributions.discrete import LEAST_LOGIT, Bernoulli, Categorical, OneHotCategorical
from tinynet.distributions.distribution import Distribution
from tinynet.distributions.gammas import Beta, Dirichlet, Gamma
from tinynet.distributions.multivariate import Independent, MultivariateNormal

Formula = TypeVar("Formula", bound=Callable[[Any, Any], Tensor])

_FORMULAS: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of ``p.log_prob(x) - q.log_prob(x)`` over p's draws, for each pair in the batches.

    It knows any two of one kind, and any continuous distribution of one number against a Normal.

    >>> from tinynet.distributions import Normal, kl_divergence
    >>> kl_divergence(Normal(tn.tensor([0.0, 2.0]), 1), Normal(0, 1))
    tensor([0., 2.])
    """
    names = f"{type(p).__name__} and {type(q).__name__}"
    for kinds in product(type(p).__mro__, type(q).__mro__):
        if kinds in _FORMULAS:
            if p.event_shape != q.event_shape:
                raise ValueError(
                    f"kl_divergence: {names} must have one event shape, but have {p.event_shape} "
                    f"and {q.event_shape}"
                )
            return _FORMULAS[kinds](p, q)
    raise NotImplementedError(f"kl_divergence: there is no formula for {names}. See register_kl.")


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """A decorator that gives :func:`kl_divergence` a formula for two classes and their subclasses.

    >>> class Point(tn.distributions.Distribution):
    ...     value = tn.tensor(1.0)
    >>> @tn.distributions.register_kl(Point, tn.distributions.Bernoulli)
    ... def point_from_coin(p, q):
    ...     return -q.log_prob(p.value)
    >>> tn.distributions.kl_divergence(Point(), tn.distributions.Bernoulli(0.5))
    tensor(0.6931)
    """

    def register(formula: Formula) -> Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


@fused
def _between_normals(loc: Tensor, scale: Tensor, q_loc: Tensor, q_scale: Tensor) -> Tensor:
    ratio, distance = scale / q_scale, (loc - q_loc) / q_scale
    return (ratio * ratio + distance * distance - 1) / 2 - ratio.log()


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    return _between_normals(p.loc, p.scale, q.loc, q.scale)


@register_kl(Beta, Normal)
@register_kl(Exponential, Normal)
@register_kl(Gamma, Normal)
@register_kl(Laplace, Normal)
@register_kl(Uniform, Normal)
def _against_normal(p: Distribution, q: Normal) -> Tensor:
    spread = (p.variance + (p.mean - q.loc).square()) / q.variance
    return spread / 2 + q.scale.log() + LOG_ROOT_TWO_PI - p.entropy()


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((p.low < q.low) | (p.high > q.high), math.inf)


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc).abs()
    return distance / q.scale + ratio * (-distance / p.scale).exp() - 1 - ratio.log()


@register_kl(Gamma, Gamma)
def _gammas(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    gaps = (p.concentration - q.concentration) * p._mean_log()
    return gaps.sum(-1) - p._log_normaliser() + q._log_normaliser()


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


def _terms(p: Tensor, log_p: Tensor, log_q: Tensor, is_ruled_out: Tensor) -> Tensor:
    """``p * (log_p - log_q)``, which is 0 where p is, and otherwise inf where q is ruled out."""
    log_p, log_q = log_p.clamp(min=LEAST_LOGIT), log_q.masked_fill(is_ruled_out, LEAST_LOGIT)
    return (p * (log_p - log_q)).masked_fill(is_ruled_out & (p > 0), math.inf)


@register_kl(Categorical, Categorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    if p._count != q._count:
        raise ValueError(f"kl_divergence: p has {p._count} outcomes, but q has {q._count}")
    is_ruled_out = q.logits == -math.inf if q._has_logits else q.probs == 0
    return _terms(p.probs, p.logits, q.logits, is_ruled_out).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hots(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _categoricals(p._categorical, q._categorical)


@register_kl(Bernoulli, Bernoulli)
def _bernoullis(p: Bernoulli, q: Bernoulli) -> Tensor:
    if q._has_logits:
        never, always = q.logits == -math.inf, q.logits == math.inf
    else:
        never, always = q.probs == 0, q.probs == 1
    ones = _terms(p.probs, _log_sigmoid(p.logits), _log_sigmoid(q.logits), never)
    return ones + _terms(1 - p.probs, _log_sigmoid(-p.logits), _log_sigmoid(-q.logits), always)


def _log_sigmoid(x: Tensor) -> Tensor:
    return -(-x).logaddexp(x.new_zeros(()))


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normals(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    ratio = linalg.solve_triangular(q._factor, p._factor, upper=False)
    return ratio.square().sum((-2, -1)) / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    return p._summed(kl_divergence(p.base_dist, q.base_dist))
