"""Probability distributions, whose densities and samples have gradients."""

from tinynet.distributions import constraints, kl, utils
from tinynet.distributions.continuous import Exponential, Laplace, Normal, Uniform
from tinynet.distributions.discrete import Bernoulli, Categorical, OneHotCategorical
from tinynet.distributions.distribution import Distribution
from tinynet.distributions.gammas import Beta, Dirichlet, Gamma
from tinynet.distributions.kl import kl_divergence, register_kl
from tinynet.distributions.multivariate import Independent, MultivariateNormal

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Dirichlet", "Distribution", "Exponential", "Gamma",
    "Independent", "Laplace", "MultivariateNormal", "Normal", "OneHotCategorical", "Uniform",
    "constraints", "kl", "kl_divergence", "register_kl", "utils",
]  # fmt: skip
