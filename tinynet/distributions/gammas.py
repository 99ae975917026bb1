"""The gamma distribution, and those whose draws are shares of a sum of its draws."""

from typing import Any

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.distributions import constraints
from tinynet.distributions.distribution import Distribution, Shape
from tinynet.distributions.log_gamma import draw_log_gamma
from tinynet.distributions.utils import as_floats, broadcast_all
from tinynet.ops.copying import stack
from tinynet.ops.types import finfo


class Gamma(Distribution):
    """A density in proportion to ``x ** (concentration - 1) * exp(-rate * x)``, for x from 0.

    >>> tn.distributions.Gamma(3, rate=2).mean
    tensor(1.5)
    """

    has_rsample = True
    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative

    def __init__(self, concentration: Any, rate: Any, validate_args: bool | None = None) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate.square()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self.concentration.expand(self._extended_shape(sample_shape))
        value = (draw_log_gamma(shape).exp() / self.rate).to(shape.dtype)
        return value.clamp(min=finfo(shape.dtype).tiny)  # so that its log_prob is finite

    def log_prob(self, value: Tensor) -> Tensor:
        shape, value = self.concentration, self._checked(value, self.rate)
        unscaled = (shape - 1).xlogy(value) - self.rate * value
        return unscaled + shape * self.rate.log() - shape.lgamma()

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()


class Dirichlet(Distribution):
    """Shares along the last axis, with a density as ``prod(x ** (concentration - 1))``.

    >>> tn.distributions.Dirichlet(tn.tensor([1.0, 3.0])).mean
    tensor([0.25, 0.75])
    """

    has_rsample = True
    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex

    def __init__(self, concentration: Any, validate_args: bool | None = None) -> None:
        self.concentration = as_floats(concentration)
        shape = self.concentration.shape
        if not shape:
            raise ValueError("Dirichlet: concentration needs an axis, but is a single number")
        super().__init__(shape[:-1], shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        corner = F.one_hot(self.concentration.argmax(-1), self._event_shape[0]).to(excess.dtype)
        peaks = corner.where((self.concentration < 1).all(-1, keepdim=True), excess)
        return peaks / peaks.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self.concentration.expand(self._extended_shape(sample_shape))
        shares, limits = draw_log_gamma(shape).softmax(-1).to(shape.dtype), finfo(shape.dtype)
        return shares.clamp(limits.tiny, 1 - limits.eps / 2)  # so that their log_prob is finite

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.concentration)
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    def _log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()


class Beta(Distribution):
    """A share x, with a density in proportion to ``x ** (a - 1) * (1 - x) ** (b - 1)``.

    a is `concentration1`, and b is `concentration0`.

    >>> tn.distributions.Beta(1, 3).mean
    tensor(0.25)
    """

    has_rsample = True
    arg_constraints = dict.fromkeys(["concentration1", "concentration0"], constraints.positive)
    support = constraints.unit_interval

    def __init__(
        self, concentration1: Any, concentration0: Any, validate_args: bool | None = None
    ) -> None:
        self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        super().__init__(self.concentration1.shape, validate_args=validate_args)

    @property
    def _dirichlet(self) -> Dirichlet:
        """The distribution of x and 1 - x."""
        return Dirichlet(stack([self.concentration1, self.concentration0], -1), validate_args=False)

    @property
    def mean(self) -> Tensor:
        return self._dirichlet.mean[..., 0]

    @property
    def mode(self) -> Tensor:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._dirichlet.variance[..., 0]

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.concentration1)
        return self._dirichlet.log_prob(stack([value, 1 - value], -1))

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
