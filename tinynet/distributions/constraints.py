"""The values that a distribution's parameters and samples may take. NaN is never among them."""

from collections.abc import Callable
from functools import lru_cache

from tinynet import dispatch
from tinynet.core.capture import replayed
from tinynet.core.devices import CPU, transfer
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.types import finfo


class Constraint:
    """`check` gives a bool for each element, or for each block of the last `event_dim` axes."""

    def __init__(self, words: str, check: Callable[[Tensor], Tensor], event_dim: int = 0) -> None:
        self.words, self.check, self.event_dim = words, check, event_dim

    def require(self, owner: object, name: str, value: Tensor) -> None:
        require(self.check(value).array, value.array, type(owner).__name__, name, self.words)

    def __repr__(self) -> str:
        return f"<{self.words}>"


@replayed
def require(is_fine: Array, values: Array, owner: str, name: str, words: str) -> None:
    """Raise unless all is fine. `values` has the axes of `is_fine`, and perhaps more."""
    is_fine = transfer(is_fine, CPU)
    if not is_fine.all():
        values = transfer(values, CPU)
        found = values[~is_fine][:20] if values.shape[: is_fine.ndim] == is_fine.shape else values
        raise ValueError(f"{owner}: {name} must be {words}, but got {found}")


def _elementwise(words: str, formula: str, *bounds: Tensor | float) -> Constraint:
    return Constraint(words, lambda x: wrap(dispatch.map(formula, x.array, *values_of(bounds))))


def interval(low: Tensor | float, high: Tensor | float) -> Constraint:
    words = "from low to high" if isinstance(low, Tensor) else f"from {low} to {high}"
    return _elementwise(words, "logical_and(b <= a, a <= c)", low, high)


@lru_cache
def integer_interval(low: int, high: int) -> Constraint:
    formula = "logical_and(logical_and(b <= a, a <= c), a % 1 == 0)"
    return _elementwise(f"a whole number from {low} to {high}", formula, low, high)


def independent(base: Constraint, dims: int) -> Constraint:
    """`base`, for each block of `dims` more axes."""

    def check(x: Tensor) -> Tensor:
        return base.check(x).all(tuple(range(-dims, 0))) if dims else base.check(x)

    return Constraint(base.words, check, base.event_dim + dims)


def _is_simplex(x: Tensor) -> Tensor:
    rounding = 8 * finfo(x.dtype).eps if x.is_floating_point() else 0
    return (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() <= max(rounding, 1e-6))


def _is_symmetric(x: Tensor) -> Tensor:
    tolerance = 1e-5 * x.abs().amax((-2, -1), keepdim=True)
    return ((x - x.mT).abs() <= tolerance).all((-2, -1))


def _is_lower_cholesky(x: Tensor) -> Tensor:
    return (x == x.tril()).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)


real = _elementwise("a number", "a == a")
positive = _elementwise("positive", "a > 0")
nonnegative = _elementwise("0 or more", "a >= 0")
boolean = _elementwise("0 or 1", "logical_or(a == 0, a == 1)")
unit_interval = interval(0, 1)
real_vector = independent(real, 1)
simplex = Constraint("shares from 0 that add up to 1", _is_simplex, 1)
one_hot = Constraint("one 1 among 0s", lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1), 1)
symmetric = Constraint("symmetric", _is_symmetric, 2)
lower_cholesky = Constraint("lower triangular, with a positive diagonal", _is_lower_cholesky, 2)
