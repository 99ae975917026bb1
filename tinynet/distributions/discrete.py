"""Distributions over a few outcomes."""

import math
from typing import Any

from tinynet import dispatch
from tinynet import functional as F
from tinynet.autograd import fused
from tinynet.core.dtypes import float64
from tinynet.core.tensor import Tensor, wrap
from tinynet.distributions import constraints
from tinynet.distributions.distribution import Distribution, Shape
from tinynet.distributions.utils import (
    as_floats,
    broadcast_all,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from tinynet.ops.axes import broadcast_shapes
from tinynet.ops.creation import full_like
from tinynet.ops.importing import as_tensor
from tinynet.ops.sampling import rand
from tinynet.ops.searching import searchsorted

LEAST_LOGIT = -1e4  # its probability is 0 in every type, but 0 times it is not NaN
_HALF_STEP = 2.0**-53  # between uniform draws, which keeps the noise finite

_surprise = fused(lambda p, log_p: -p * log_p.clamp(min=LEAST_LOGIT))


class _Outcomes(Distribution):
    """It is given `probs` or `logits`, and computes the other when that is first needed."""

    _is_binary = False

    def _given(self, probs: Any, logits: Any) -> Tensor:
        if (probs is None) == (logits is None):
            found = "neither" if probs is None else "both"
            raise ValueError(f"{type(self).__name__}: expected probs or logits, but got {found}")
        return as_floats(logits if probs is None else probs)

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)


class Bernoulli(_Outcomes):
    """1 with the probability `probs`, which is ``sigmoid(logits)``, and otherwise 0. Give either.

    >>> tn.distributions.Bernoulli(logits=tn.zeros(1)).log_prob(tn.ones(1))
    tensor([-0.6931])
    """

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean
    _is_binary = True

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        given, self._has_logits = self._given(probs, logits), probs is None
        setattr(self, "logits" if self._has_logits else "probs", given)
        super().__init__(given.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._cross_entropy(self._checked(value, self.logits))

    def entropy(self) -> Tensor:
        return self._cross_entropy(self.probs)

    def _cross_entropy(self, target: Tensor) -> Tensor:
        logits, target = broadcast_all(self.logits, target)
        return F.binary_cross_entropy_with_logits(logits, target, reduction="none")


class Categorical(_Outcomes):
    """An index along the last axis of `probs`, or of `logits`. Give either.

    `probs` are scaled to add up to 1, and `logits` shifted to be their logarithms. A logit of -inf
    rules its index out. As in PyTorch, the logarithm of a probability of 0 is taken to be that of
    a rounding error.

    >>> policy = tn.distributions.Categorical(tn.tensor([[0.0, 3.0], [1.0, 1.0]]))
    >>> action = policy.sample()
    >>> action[0], policy.log_prob(action)[1]
    (tensor(1), tensor(-0.6931))
    """

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        self._weights = given = self._given(probs, logits)
        if not (given.ndim and given.array.shape[-1]):
            name = type(self).__name__
            raise ValueError(f"{name}: the last axis must list outcomes, but got {given.shape}")
        self._has_logits, self._count = probs is None, given.array.shape[-1]
        if self._has_logits:
            self.logits = given.log_softmax(-1)
        else:
            self.probs = given / given.sum(-1, keepdim=True)
        super().__init__(given.array.shape[:-1], validate_args=validate_args)

    def _validate_parameters(self) -> None:
        """Any fault in a row leaves NaN in its normalised form, so one pass finds them all."""
        given = self._weights.array
        if self._has_logits:
            is_fine = dispatch.map("a == a", self.logits.array)
            name, words = "logits", "finite or -inf, and not all -inf"
        else:
            is_fine = dispatch.map("minimum(a, b) >= 0", self.probs.array, given)
            name, words = "probs", "finite, not negative, and not all 0"
        constraints.require(is_fine, given, type(self).__name__, name, words)

    @property
    def _normalised(self) -> Tensor:
        return self.logits if self._has_logits else self.probs

    @property
    def support(self) -> constraints.Constraint:  # type: ignore[override]
        """The values that can be drawn.

        >>> tn.distributions.Categorical(tn.ones(3)).support
        <a whole number from 0 to 2>
        """
        return constraints.integer_interval(0, self._count - 1)

    @property
    def mean(self) -> Tensor:
        return full_like(self._normalised[..., 0], math.nan)  # indices are only names

    @property
    def variance(self) -> Tensor:
        return self.mean

    @property
    def mode(self) -> Tensor:
        return self._normalised.argmax(-1)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Outcomes race, each arriving after an exponential time with its probability as rate."""
        weights = self._normalised
        if (draws := math.prod(sample_shape)) > 1:  # a race for each would take too much memory
            weights = weights.detach().double()
            ends = (weights.exp() if self._has_logits else weights).cumsum(-1)
            points = rand((*self.batch_shape, draws), dtype=float64, device=ends.device)
            found = searchsorted(ends, points * ends[..., -1:], right=True)
            return found.movedim(-1, 0).contiguous().reshape(self._extended_shape(sample_shape))
        shape = (*self._extended_shape(sample_shape), self._count)
        noise = rand(shape, dtype=float64, device=weights.device)
        formula = "a - log(-log(b + c))" if self._has_logits else "a / -log(b + c)"
        return wrap(dispatch.map(formula, weights.array, noise.array, _HALF_STEP)).argmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        logits = self.logits
        value = value if isinstance(value, Tensor) else as_tensor(value, device=logits.device)
        if self._validate_args:
            self._validate_sample(value)
        if value.array.shape != self._batch_shape:
            shape = broadcast_shapes(value.shape, self._batch_shape)
            value, logits = value.expand(shape), logits.expand(*shape, self._count)
        return logits.gather(-1, value.long().unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        last = len(self._batch_shape)
        return _surprise.reduce("sum", (last,), self.probs, self.logits, keepdim=False)


class OneHotCategorical(Distribution):
    """:class:`Categorical`, whose draws are rows of 0s with a 1 at the index.

    >>> tn.distributions.OneHotCategorical(tn.tensor([0.0, 1.0, 0.0])).sample()
    tensor([0., 1., 0.])
    """

    arg_constraints = Categorical.arg_constraints
    support = constraints.one_hot

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        self._categorical = inner = Categorical(probs, logits, validate_args)
        super().__init__(inner.batch_shape, (inner._count,), validate_args)

    def expand(self, batch_shape: Shape) -> Distribution:
        result: Any = super().expand(batch_shape)
        result._categorical = self._categorical.expand(batch_shape)
        return result

    @lazy_property
    def probs(self) -> Tensor:
        return self._categorical.probs

    @lazy_property
    def logits(self) -> Tensor:
        return self._categorical.logits

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return self._rows(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._rows(self._categorical.sample(sample_shape))

    def _rows(self, indices: Tensor) -> Tensor:
        return F.one_hot(indices, self._event_shape[0]).to(self._categorical._normalised.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._categorical.log_prob(self._checked(value, self.logits).argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()
