"""Reading between elements: weighted sums along one axis, and images at any positions."""

from collections.abc import Iterator
from typing import Any

from tinynet import cpu
from tinynet.core.checks import check_floats, check_shape, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float32, int64
from tinynet.dispatch.backends import Backend, backend, kernel
from tinynet.dispatch.windows import channels_first, channels_last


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


def warp(x: Array, rows: Array, columns: Array) -> Array:
    """Images (N, C, H, W), read bilinearly at positions (N, H_out, W_out) that count in pixels.

    Outside the image, and at a position that is not finite, the values are 0. The result lies
    channels-last in memory.

    >>> image, half = np.array([[[[0.0, 4.0]]]]), np.full((1, 1, 1), 0.5)
    >>> dispatch.warp(image, 0 * half, half).item()
    2.0
    """
    return _warp[_checked("warp", x, rows, columns)](x, rows, columns)


def warp_backward(dy: Array, x: Array, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """The gradients of :func:`warp`, for `x`, `rows` and `columns`.

    >>> image, half = np.array([[[[0.0, 4.0]]]]), np.full((1, 1, 1), 0.5)
    >>> dx, drows, dcolumns = dispatch.warp_backward(np.ones((1, 1, 1, 1)), image, 0 * half, half)
    >>> dx.ravel(), dcolumns.item()
    (array([0.5, 0.5]), 4.0)
    """
    target = backend("warp_backward", dy, x, rows, columns)
    _checked("warp_backward", x, rows, columns)
    check_floats("warp_backward", dy, x)
    check_shape("warp_backward", "dy", dy, x.shape[:2] + rows.shape[1:])
    return _warp_backward[target](dy, x, rows, columns)


def _checked(name: str, x: Array, rows: Array, columns: Array) -> Backend:
    target = backend(name, x, rows, columns)
    if rows is None or columns is None:
        raise TypeError(f"{name}: rows and columns must be arrays, but one is None")
    check_floats(name, x, rows, columns)
    check_shape(name, "columns", columns, rows.shape)
    if x.ndim != 4 or rows.ndim != 3 or len(rows) != len(x) or 0 in x.shape[2:]:
        raise ValueError(
            f"{name}: expected filled images (N, C, H, W) and positions (N, H_out, W_out), "
            f"but got {x.shape} and {rows.shape}"
        )
    return target


def _corners(x: Array, rows: Array, columns: Array) -> Iterator[tuple[Any, ...]]:
    """For each of the four pixels around the positions, as (N, H_out, W_out, C or 1).

    That is its index, whether it is inside, its values, and its weight and slope along each axis.
    """
    xp, (height, width) = namespace(x), x.shape[2:]
    is_near = (rows >= -1) & (rows < height) & (columns >= -1) & (columns < width)
    rows, columns = (
        xp.where(is_near, at, -2).astype(max(x.dtype, float32)) for at in (rows, columns)
    )
    images = xp.arange(len(x)).reshape(-1, 1, 1)
    for row, row_slope in (xp.floor(rows), -1), (xp.floor(rows) + 1, 1):
        for column, column_slope in (xp.floor(columns), -1), (xp.floor(columns) + 1, 1):
            is_inside = ((row >= 0) & (row < height) & (column >= 0) & (column < width))[..., None]
            index = (
                images,
                row.clip(0, height - 1).astype(int64),
                column.clip(0, width - 1).astype(int64),
            )
            values = xp.where(is_inside, channels_last(x)[index], 0).astype(rows.dtype)
            weights = 1 - abs(rows - row)[..., None], 1 - abs(columns - column)[..., None]
            yield index, is_inside, values, weights, (row_slope, column_slope)


@kernel(cpu.warp)
def _warp(x: Array, rows: Array, columns: Array) -> Array:
    terms = [
        values * down * across for _, _, values, (down, across), _ in _corners(x, rows, columns)
    ]
    return channels_first(sum(terms[1:], terms[0]).astype(x.dtype))


@kernel(cpu.warp_backward)
def _warp_backward(dy: Array, x: Array, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    xp, dy, wide = namespace(x), channels_last(dy), max(x.dtype, float32)
    dx = xp.zeros(channels_last(x).shape, wide)
    drows, dcolumns = xp.zeros(rows.shape, wide), xp.zeros(rows.shape, wide)
    for index, is_inside, values, (down, across), slopes in _corners(x, rows, columns):
        xp.add.at(dx, index, xp.where(is_inside, dy * down * across, 0))
        drows += slopes[0] * (dy * values * across).sum(-1)
        dcolumns += slopes[1] * (dy * values * down).sum(-1)
    return channels_first(dx.astype(x.dtype)), drows.astype(x.dtype), dcolumns.astype(x.dtype)
