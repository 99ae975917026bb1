"""Distributions of one real number, whose samples are a formula of uniform or normal noise."""

import math
from typing import Any

from tinynet.autograd import fused
from tinynet.core.tensor import Tensor
from tinynet.distributions import constraints
from tinynet.distributions.distribution import Distribution, Shape
from tinynet.distributions.utils import as_floats, broadcast_all
from tinynet.ops.creation import full_like, zeros_like
from tinynet.ops.sampling import rand, randn
from tinynet.ops.types import finfo

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

_moved = fused(lambda loc, scale, x: loc + scale * x)
_normal_log_prob = fused(
    lambda loc, scale, x: ((x - loc) / scale).square() / -2 - scale.log() - LOG_ROOT_TWO_PI
)
_normal_entropy = fused(lambda scale: scale.log() + (0.5 + LOG_ROOT_TWO_PI))


class _Located(Distribution):
    """A shape that is symmetric about `loc`, and stretched by `scale`."""

    has_rsample = True
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc


class Normal(_Located):
    """The Gaussian, with the mean `loc` and the standard deviation `scale`.

    >>> tn.distributions.Normal(0, 1).log_prob(tn.tensor([0.0, 1.0]))
    tensor([-0.9189, -1.4189])
    """

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        loc = self.loc
        noise = randn(self._extended_shape(sample_shape), dtype=loc.dtype, device=loc.device)
        return _moved(loc, self.scale, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        return _normal_log_prob(self.loc, self.scale, self._checked(value, self.loc))

    def cdf(self, value: Tensor) -> Tensor:
        distance = (self._checked(value, self.loc) - self.loc) / self.scale
        return (distance / -math.sqrt(2)).erfc() / 2

    def icdf(self, value: Tensor) -> Tensor:
        standard = math.sqrt(2) * (2 * as_floats(value, self.loc) - 1).erfinv()
        return _moved(self.loc, self.scale, standard)

    def entropy(self) -> Tensor:
        return _normal_entropy(self.scale)


class Laplace(_Located):
    """The density ``exp(-abs(x - loc) / scale) / (2 * scale)``.

    >>> tn.distributions.Laplace(0, 0.5).log_prob(tn.tensor([0.0, 1.0]))
    tensor([ 0., -2.])
    """

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        least = finfo(self.loc.dtype).eps / 4  # 0 would give -inf
        return self.icdf(_uniform_for(self, self.loc, sample_shape).clamp(min=least))

    def log_prob(self, value: Tensor) -> Tensor:
        distance = (self._checked(value, self.loc) - self.loc).abs() / self.scale
        return 0 - distance - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        distance = (self._checked(value, self.loc) - self.loc) / self.scale
        side = _side(distance)
        tail = (-side * distance).exp() / 2
        return tail.where(side < 0, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        value = as_floats(value, self.loc)
        side = _side(value - 0.5)
        tail = value.where(side < 0, 1 - value)
        return _moved(self.loc, self.scale, -side * (2 * tail).log())

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


def _side(x: Tensor) -> Tensor:
    """-1 or 1. With ``sign``, the gradient at the centre would be lost."""
    return 2 * (x >= 0).to(x.dtype) - 1


class Uniform(Distribution):
    """Equal density on [low, high).

    >>> tn.distributions.Uniform(1, 5).cdf(tn.tensor(2.0))
    tensor(0.25)
    """

    has_rsample = True
    arg_constraints = {"low": constraints.real, "high": constraints.real}

    def __init__(self, low: Any, high: Any, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)

    def _validate_parameters(self) -> None:
        constraints.positive.require(self, "high - low", self.high - self.low)

    @property
    def support(self) -> constraints.Constraint:  # type: ignore[override]
        """The values from `low` to `high`.

        >>> tn.distributions.Uniform(1, 5).support.check(tn.tensor([0.0, 2.0]))
        tensor([False,  True])
        """
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return full_like(self.low, math.nan)

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        share = _uniform_for(self, self.low, sample_shape)
        value = self.icdf(share)
        return value.where(value < self.high, self.low)  # rounding can reach high

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value, self.low)
        is_inside = (self.low <= value) & (value < self.high)
        return is_inside.to(self.low.dtype).log() - self.entropy()

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._checked(value, self.low) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return _moved(self.low, self.high - self.low, as_floats(value, self.low))

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class Exponential(Distribution):
    """The density ``rate * exp(-rate * x)``, for x from 0.

    >>> tn.distributions.Exponential(2).mean
    tensor(0.5)
    """

    has_rsample = True
    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative

    def __init__(self, rate: Any, validate_args: bool | None = None) -> None:
        self.rate = as_floats(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def mode(self) -> Tensor:
        return zeros_like(self.rate)

    @property
    def variance(self) -> Tensor:
        return self.rate**-2

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(_uniform_for(self, self.rate, sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * self._checked(value, self.rate)

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * self._checked(value, self.rate)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-as_floats(value, self.rate)).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()


def _uniform_for(distribution: Distribution, like: Tensor, sample_shape: Shape) -> Tensor:
    return rand(distribution._extended_shape(sample_shape), dtype=like.dtype, device=like.device)
