"""Differences, integrals and covariances, which are written in other ops."""

from tinynet.autograd import op
from tinynet.core.checks import check_shape, checked_axis
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import cat
from tinynet.ops.pointwise import floats


def _neighbours(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """x without its last slice along `dim`, and without its first."""
    before = (slice(None),) * checked_axis(dim, x.array.ndim)
    return x[(*before, slice(-1))], x[(*before, slice(1, None))]


@op(tn=True, method=True, widen=True)
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it along `dim`, `n` times over.

    For masks it is where they differ. `prepend` and `append` are first joined to its ends.

    >>> tn.diff(tn.tensor([1, 4, 9, 16]))
    tensor([3, 5, 7])
    """
    checked_axis(dim, input.array.ndim)
    if n < 0:
        raise ValueError(f"n cannot be negative, but got {n}")
    if n == 0:
        return input.clone()
    parts = [part for part in (prepend, input, append) if part is not None]
    x = cat(parts, dim) if len(parts) > 1 else input
    for _ in range(n):
        earlier, later = _neighbours(x, dim)
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x


def _doubled_areas(y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> tuple[Tensor, float]:
    """The areas of the trapezoids, but for a factor that they all share."""
    left, right = _neighbours(floats(y), dim)
    if x is None:
        return left + right, (1 if dx is None else dx) / 2
    if dx is not None:
        raise ValueError("give x or dx, but not both")
    if x.array.ndim == 1:
        x = x.reshape(len(x), *[1] * (y.ndim - dim % y.ndim - 1))
    from_end = dim % y.ndim - y.ndim
    if x.ndim < -from_end or x.shape[from_end] != y.shape[dim]:
        raise ValueError(
            f"x and y must be equally long along dim, but have shapes {x.shape} and {y.shape}"
        )
    return (left + right) * diff(x, dim=from_end), 0.5


@op(tn=True, aliases=("trapz",), widen=True)
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """The integral of `y` along `dim` by the trapezoid rule, over the places `x`, or steps of `dx`.

    >>> tn.trapezoid(tn.tensor([0.0, 1.0, 1.0]), tn.tensor([0.0, 0.5, 1.0]))
    tensor(0.75)
    """
    areas, factor = _doubled_areas(y, x, dx, dim)
    return areas.sum(dim % y.ndim - y.ndim) * factor


@op(tn=True, widen=True)
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """The :func:`trapezoid` integral up to each place after the first.

    >>> tn.cumulative_trapezoid(tn.tensor([0.0, 1.0, 1.0]))
    tensor([0.5, 1.5])
    """
    areas, factor = _doubled_areas(y, x, dx, dim)
    return areas.cumsum(dim % y.ndim - y.ndim) * factor


@op(tn=True, method=True)
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal.

    >>> tn.trace(tn.tensor([[1, 2], [3, 4]]))
    tensor(5)
    """
    if input.array.ndim != 2:
        raise ValueError(f"input must have two axes, but has shape {input.shape}")
    return input.diagonal().sum()


@op(tn=True, method=True, widen=True)
def cov(
    input: Tensor,
    *,
    correction: float = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance of each two rows of `input`, whose columns are the observations.

    `fweights` says how many times each observation was made, and `aweights` how much it matters.
    The divisor is their number less `correction`.

    >>> tn.cov(tn.tensor([[1.0, 2.0, 3.0], [6.0, 4.0, 2.0]])).tolist()
    [[1.0, -2.0], [-2.0, 4.0]]
    """
    if input.array.ndim > 2:
        raise ValueError(f"input must have at most two axes, but has shape {input.shape}")
    x = floats(input if input.ndim == 2 else input.reshape(1, input.numel()))
    count = x.shape[1]
    if fweights is None and aweights is None:
        deviations = x - x.mean(1, keepdim=True)
        return (deviations @ deviations.T / max(count - correction, 0)).squeeze()
    if fweights is not None and fweights.is_floating_point():
        raise TypeError(f"fweights must hold integers, but is {fweights.dtype}")
    times, importance = _weights("fweights", fweights, x), _weights("aweights", aweights, x)
    weights = times * importance
    total = weights.sum()
    deviations = x - (x * weights).sum(1, keepdim=True) / total
    freedom = total - correction * (weights * importance).sum() / total
    return (deviations @ (deviations * weights).T / freedom.clamp(min=0)).squeeze()


def _weights(name: str, weights: Tensor | None, x: Tensor) -> Tensor:
    if weights is None:
        return x.new_ones(x.shape[1])
    weights = weights if weights.ndim else weights.reshape(1)
    check_shape("cov", name, weights.array, (x.shape[1],))
    if weights.numel() and ((weights < 0).any() or not weights.any()):
        raise ValueError(f"{name} cannot be negative or all 0, but got {weights}")
    return weights.to(x.dtype)


@op(tn=True, method=True, widen=True)
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation of each two rows of `input`, whose columns are the observations.

    >>> tn.corrcoef(tn.tensor([[1.0, 2.0, 3.0], [6.0, 4.0, 2.0]])).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    covariances = cov(input)
    if not covariances.ndim:
        return covariances / covariances
    spreads = covariances.diagonal().sqrt()
    return (covariances / spreads[:, None] / spreads).clamp(-1, 1)  # rounding may go beyond
