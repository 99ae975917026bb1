"""``torch.distributions.transforms``: invertible maps, and the distributions that they make."""

from collections.abc import Sequence
from typing import Any

import tinynet as tn
from tinynet import Tensor
from tinynet.distributions import Distribution, Independent, Normal, constraints
from tinynet.functional import softplus


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


class Transform:
    """A subclass gives ``_call``, ``_inverse`` and ``log_abs_det_jacobian``.

    With a `cache_size` of 1, the inverse of the last result is the very input that gave it.
    """

    bijective = True
    domain = codomain = constraints.real

    def __init__(self, cache_size: int = 0) -> None:
        self._cache_size, self._last = cache_size, (None, None)

    def __call__(self, x: Any) -> Any:
        return self._last[1] if x is self._last[0] else self._kept(x, self._call(x))[1]

    def _inv_call(self, y: Any) -> Any:
        return self._last[0] if y is self._last[1] else self._kept(self._inverse(y), y)[0]

    def _kept(self, x: Any, y: Any) -> Any:
        if self._cache_size:
            self._last = x, y
        return x, y

    @property
    def inv(self) -> "Transform":
        return _Inverse(self)

    @property
    def event_dim(self) -> int:
        return self.codomain.event_dim

    _call: Any
    _inverse: Any
    log_abs_det_jacobian: Any


class _Inverse(Transform):
    def __init__(self, t: Transform) -> None:
        super().__init__()
        self.domain, self.codomain, self._call, self._inverse = t.codomain, t.domain, t._inv_call, t
        self._original = t

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._original.log_abs_det_jacobian(y, x)


class ExpTransform(Transform):
    codomain = constraints.positive
    _call, _inverse = staticmethod(tn.exp), staticmethod(tn.log)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(Transform):
    codomain = constraints.unit_interval
    _call = staticmethod(tn.sigmoid)

    def _inverse(self, y: Tensor) -> Tensor:
        limits = tn.finfo(y.dtype)
        return y.clamp(limits.tiny, 1 - limits.eps).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -softplus(x) - softplus(-x)


class TanhTransform(Transform):
    codomain = constraints.interval(-1, 1)
    _call, _inverse = staticmethod(tn.tanh), staticmethod(tn.atanh)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * (x.new_tensor(2).log() - x - softplus(-2 * x))


class AffineTransform(Transform):
    def __init__(self, loc: Any, scale: Any, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = constraints.independent(constraints.real, event_dim)

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost((tn.ones_like(y) * self.scale).abs().log(), self.event_dim)


class ComposeTransform(Transform):
    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = parts
        if parts:
            axes = max(part.event_dim for part in parts)
            self.domain, self.codomain = (
                constraints.independent(end, axes - end.event_dim)
                for end in (parts[0].domain, parts[-1].codomain)
            )

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for part in reversed(self.parts):
            y = part.inv(y)
        return y

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Any:
        total: Any = 0
        for part in self.parts:
            y = part(x)
            term = part.log_abs_det_jacobian(x, y)
            total, x = total + _sum_rightmost(term, self.event_dim - part.event_dim), y
        return total


class TransformedDistribution(Distribution):
    """Draws of `base_distribution` after `transforms`, which must keep their shape."""

    def __init__(self, base_distribution: Any, transforms: Any, validate_args: Any = None) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        self._whole, base = ComposeTransform(self.transforms), base_distribution
        if (more := self._whole.event_dim - len(base.event_shape)) > 0:
            base = Independent(base, more)
        self.base_dist, self.has_rsample = base, base.has_rsample
        super().__init__(base.batch_shape, base.event_shape, validate_args)

    def expand(self, batch_shape: Any) -> Distribution:
        return TransformedDistribution(self.base_dist.expand(batch_shape), self.transforms)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        with tn.no_grad():
            return self._whole(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self._whole(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._whole.codomain.require(self, "a value", value)
        x, axes = self._whole.inv(value), len(self.event_shape) - self._whole.event_dim
        stretch = self._whole.log_abs_det_jacobian(x, value)
        return self.base_dist.log_prob(x) - _sum_rightmost(stretch, axes if self.transforms else 0)


class LogNormal(TransformedDistribution):
    def __init__(self, loc: Any, scale: Any, validate_args: Any = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)
        self.loc, self.scale = self.base_dist.loc, self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale**2 / 2).exp()

    @property
    def variance(self) -> Tensor:
        return (self.scale**2).expm1() * self.mean**2

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


NAMES: dict[str, dict[str, Any]] = {
    "distributions": {name: x for name, x in vars().items() if "Transform" in name}
    | {"LogNormal": LogNormal},
    "distributions.utils": {"_sum_rightmost": _sum_rightmost},
}
