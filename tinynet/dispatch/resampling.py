"""Weighted sums along one axis, from which interpolation and adaptive pooling are made."""

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, int64
from tinynet.dispatch.backends import backend, kernel


def resample(x: Array, axis: int, sources: Array, weights: Array) -> Array:
    """Along `axis`, ``y[i] = sum(weights[i, k] * x[sources[i, k]] for each k)``.

    `sources` is int64, and is not checked, as in :func:`gather`. A weight of 0 adds 0, even for an
    infinite value, so rows can be padded with it.

    >>> halves = np.full((2, 2), 0.5)
    >>> dispatch.resample(np.array([0.0, 2.0, 6.0]), 0, np.array([[0, 1], [1, 2]]), halves)
    array([1., 4.])
    """
    target = backend("resample", x, sources, weights)
    if sources is None or weights is None or sources.dtype != int64:
        raise TypeError("resample: expected int64 sources, and weights")
    check_floats("resample", x, weights)
    check_shape("resample", "weights", weights, sources.shape)
    axis = checked_axis(axis, x.ndim)
    if sources.ndim != 2 or not (x.shape[axis] and sources.shape[1]):
        raise ValueError(
            "resample: expected a filled axis, and sources (outputs, taps), "
            f"but got axis {axis} of {x.shape}, and {sources.shape}"
        )
    return _resample[target](x, axis, sources, weights)


@kernel(cpu.resample)
def _resample(x: Array, axis: int, sources: Array, weights: Array) -> Array:
    xp, last = namespace(x), x.shape[axis] - 1
    sources = xp.where((sources >= 0) & (sources <= last), sources, last)
    terms = []
    for tap in range(sources.shape[1]):
        share = weights[:, tap].reshape(-1, *[1] * (x.ndim - axis - 1))
        terms.append(xp.where(share == 0, 0, share * x.take(sources[:, tap], axis)))
    return sum(terms[1:], terms[0])
