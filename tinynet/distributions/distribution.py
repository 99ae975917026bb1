"""What all distributions share."""

import copy
from collections.abc import Sequence
from typing import Any

from tinynet.core.modes import no_grad
from tinynet.core.tensor import Size, Tensor
from tinynet.distributions.constraints import Constraint
from tinynet.distributions.utils import as_floats

Shape = Sequence[int]


class Distribution:
    """The base of the distributions. Each stands for a batch of them, one for each parameter.

    A sample's axes are ``sample_shape + batch_shape + event_shape``. Parameters and the values
    given to :meth:`log_prob` are checked, against ``arg_constraints`` and ``support``, unless
    `validate_args` is False. A method that a distribution lacks raises NotImplementedError.

    >>> normal = tn.distributions.Normal(tn.zeros(3), 1)
    >>> isinstance(normal, tn.distributions.Distribution), normal.sample((5,)).shape
    (True, (5, 3))
    """

    has_rsample = False
    arg_constraints: dict[str, Constraint] = {}
    support: Constraint | None = None
    _validate_args = True

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Say whether to check values when `validate_args` is not given. On a GPU each check waits.

        >>> tn.distributions.Distribution.set_default_validate_args(True)
        """
        Distribution._validate_args = bool(value)

    def _parameters(self) -> dict[str, Tensor]:
        """Those that were given, or have been computed so far."""
        return {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}

    def _validate_parameters(self) -> None:
        for name, value in self._parameters().items():
            self.arg_constraints[name].require(self, name, value)

    def _validate_sample(self, value: Tensor) -> None:
        event, shape = self._event_shape, value.array.shape
        if event and shape[-len(event) :] != event:
            name = type(self).__name__
            raise ValueError(f"{name}: a value's last axes must be {event}, but it has {shape}")
        if (support := self.support) is not None:
            support.require(self, "a value", value)

    def _checked(self, value: Any, like: Tensor) -> Tensor:
        value = as_floats(value, like)
        if self._validate_args:
            self._validate_sample(value)
        return value

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        if not isinstance(sample_shape, tuple | list):
            name = type(self).__name__
            raise TypeError(f"{name}: sample_shape must be a tuple, but got {sample_shape!r}")
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}")

    @property
    def batch_shape(self) -> Size:
        """The axes along which the distributions differ.

        >>> tn.distributions.Dirichlet(tn.ones(4, 3)).batch_shape
        (4,)
        """
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one of them.

        >>> tn.distributions.Dirichlet(tn.ones(4, 3)).event_shape
        (3,)
        """
        return self._event_shape

    def expand(self, batch_shape: Shape) -> "Distribution":
        """The same, with its parameters expanded to `batch_shape`.

        >>> tn.distributions.Normal(0, 1).expand((2,)).loc
        tensor([0., 0.])
        """
        result = copy.copy(self)
        for name, value in self._parameters().items():
            setattr(result, name, value.expand(*batch_shape, *value.shape[len(self.batch_shape) :]))
        result._batch_shape = Size(batch_shape)
        return result

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Draws from the default generator, without a gradient.

        >>> tn.distributions.Bernoulli(tn.tensor([0.0, 1.0])).sample((2,))
        tensor([[0., 1.],
                [0., 1.]])
        """
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """Draws that are a differentiable function of the parameters, if ``has_rsample``.

        >>> loc = tn.zeros(1, requires_grad=True)
        >>> tn.autograd.grad(tn.distributions.Normal(loc, 1).rsample(), loc)
        (tensor([1.]),)
        """
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density at `value`, or of its probability if it is discrete.

        >>> tn.distributions.Exponential(1).log_prob(tn.tensor(2.0))
        tensor(-2.)
        """
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw no greater than `value`.

        >>> tn.distributions.Normal(0, 1).cdf(tn.tensor(1.96))
        tensor(0.975)
        """
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of :meth:`cdf`.

        >>> tn.distributions.Normal(0, 1).icdf(tn.tensor(0.975))
        tensor(1.96)
        """
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The mean of ``-log_prob``, in nats.

        >>> tn.distributions.Bernoulli(0.5).entropy()
        tensor(0.6931)
        """
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """``exp(entropy)``.

        >>> tn.distributions.Bernoulli(0.5).perplexity()
        tensor(2.)
        """
        return self.entropy().exp()

    @property
    def mean(self) -> Tensor:
        """The expected draw.

        >>> tn.distributions.Exponential(4).mean
        tensor(0.25)
        """
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest draw, or NaN if no one is.

        >>> tn.distributions.Beta(2, 4).mode
        tensor(0.25)
        """
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a draw.

        >>> tn.distributions.Normal(0, 3).variance
        tensor(9.)
        """
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The root of :attr:`variance`.

        >>> tn.distributions.Bernoulli(0.5).stddev
        tensor(0.5)
        """
        return self.variance.sqrt()

    def __repr__(self) -> str:
        parts = [
            f"{name}: {x.item():g}" if x.numel() == 1 else f"{name}: {x.shape}"
            for name, x in self._parameters().items()
        ]
        return f"{type(self).__name__}({', '.join(parts)})"
