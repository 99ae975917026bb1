"""Distributions of vectors: correlated Gaussians, and batches that count as one event."""

from typing import Any

from tinynet import linalg
from tinynet.core.tensor import Tensor
from tinynet.distributions import constraints
from tinynet.distributions.continuous import LOG_ROOT_TWO_PI
from tinynet.distributions.distribution import Distribution, Shape
from tinynet.distributions.utils import as_floats, lazy_property
from tinynet.ops.axes import broadcast_shapes
from tinynet.ops.creation import eye
from tinynet.ops.sampling import randn


class MultivariateNormal(Distribution):
    """The Gaussian over the last axis of `loc`, its mean. Give one of the three matrices.

    `precision_matrix` is the inverse of `covariance_matrix`, and `scale_tril` is its Cholesky
    factor, which is the cheapest.

    >>> normal = tn.distributions.MultivariateNormal(tn.zeros(2), tn.tensor([[4.0, 2], [2, 2]]))
    >>> normal.scale_tril
    tensor([[2., 0.],
            [1., 1.]])
    """

    has_rsample = True
    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.symmetric,
        "precision_matrix": constraints.symmetric,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = dict(covariance_matrix=covariance_matrix, precision_matrix=precision_matrix)
        forms["scale_tril"] = scale_tril
        given = [name for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError(f"MultivariateNormal: expected one of {list(forms)}, but got {given}")
        (name,), loc = given, as_floats(loc)
        matrix, event = as_floats(forms[name], loc), loc.shape[-1:]
        if not event or matrix.shape[-2:] != event + event:
            raise ValueError(
                f"MultivariateNormal: loc must be (..., n) and {name} (..., n, n), but they are "
                f"{loc.shape} and {matrix.shape}"
            )
        batch = broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(batch + event)
        setattr(self, name, matrix.expand(batch + event + event))
        super().__init__(batch, event, validate_args)
        self._factor = _cholesky_factor(name, matrix)  # not expanded, so that it is inverted once

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(self._batch_shape + matrix.shape[-2:])

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._for_batch(self._factor)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._for_batch(self._factor @ self._factor.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        inverse = _inverse(self._factor)
        return self._for_batch(inverse.mT @ inverse)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        loc = self.loc
        noise = randn(self._extended_shape(sample_shape), dtype=loc.dtype, device=loc.device)
        return loc + _applied(self._factor, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        noise = _applied(_inverse(self._factor), self._checked(value, self.loc) - self.loc)
        return noise.square().sum(-1) / -2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        return (self._log_normaliser() + self._event_shape[0] / 2).expand(self._batch_shape)

    def _log_normaliser(self) -> Tensor:
        return (self._factor.diagonal(0, -2, -1).log() + LOG_ROOT_TWO_PI).sum(-1)


def _cholesky_factor(name: str, matrix: Tensor) -> Tensor:
    try:
        if name == "covariance_matrix":
            return linalg.cholesky(matrix)
        if name == "precision_matrix":
            # Reversing both axes gives P = U @ U.T with an upper U, and the factor is inv(U.T).
            return _inverse(linalg.cholesky(matrix.flip((-2, -1))).flip((-2, -1)).mT)
    except linalg.LinAlgError:
        raise ValueError(
            f"MultivariateNormal: {name} must be positive definite, but its least eigenvalue is "
            f"{linalg.eigvalsh(matrix).min().item():g}"
        ) from None
    return matrix


def _inverse(lower: Tensor) -> Tensor:
    identity = eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
    return linalg.solve_triangular(lower, identity, upper=False)


def _applied(matrix: Tensor, vectors: Tensor) -> Tensor:
    return (vectors.unsqueeze(-2) @ matrix.mT).squeeze(-2)


class Independent(Distribution):
    """`base_distribution`, with its last `reinterpreted_batch_ndims` batch axes as part of a draw.

    So ``log_prob`` and ``entropy`` add up over those axes.

    >>> normal = tn.distributions.Normal(tn.zeros(4, 3), 1)
    >>> tn.distributions.Independent(normal, 1).log_prob(tn.ones(3)).shape
    (4,)
    """

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        base, count = base_distribution, reinterpreted_batch_ndims
        if not 0 <= count <= len(base.batch_shape):
            raise ValueError(
                f"Independent: the batch shape {base.batch_shape} has no last {count} axes"
            )
        self.base_dist, self.reinterpreted_batch_ndims = base, count
        self.has_rsample = base.has_rsample
        kept = len(base.batch_shape) - count
        event = base.batch_shape[kept:] + base.event_shape
        super().__init__(base.batch_shape[:kept], event, validate_args)

    def expand(self, batch_shape: Shape) -> Distribution:
        moved = self._event_shape[: self.reinterpreted_batch_ndims]
        return Independent(self.base_dist.expand((*batch_shape, *moved)), len(moved))

    @property
    def support(self) -> constraints.Constraint | None:  # type: ignore[override]
        """That of the base, for each draw as a whole.

        >>> coins = tn.distributions.Independent(tn.distributions.Bernoulli(tn.ones(2)), 1)
        >>> coins.support.check(tn.tensor([0, 2]))
        tensor(False)
        """
        base = self.base_dist.support
        return base and constraints.independent(base, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._summed(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._summed(self.base_dist.entropy())

    def _summed(self, x: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return x.sum(tuple(range(-count, 0))) if count else x

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"
