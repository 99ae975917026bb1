"""Sorting, selection and searching."""

import operator

from tinynet import cpu
from tinynet.core.checks import check_same_type, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float32, int64
from tinynet.dispatch.backends import NUMBER_TYPES, STORED_TYPES, backend, kernel
from tinynet.dispatch.copying import copy


def sort(x: Array, axis: int, descending: bool = False, count: int | None = None) -> Array:
    """The int64 positions that put x in order along `axis`, or just the first `count` of them.

    Equal values keep their order, and NaN counts as the largest.

    >>> dispatch.sort(np.array([3.0, 1.0, 7.0, 3.0]), 0, descending=True, count=3)
    array([2, 0, 3])
    """
    backend("sort", x)
    axis = checked_axis(axis, x.ndim)
    count = x.shape[axis] if count is None else operator.index(count)
    if not 0 <= count <= x.shape[axis]:
        raise ValueError(f"sort: the count must be from 0 to {x.shape[axis]}, but got {count}")
    x = _widened(x)
    return _sort[backend("sort", x, tuned_types=NUMBER_TYPES)](x, axis, bool(descending), count)


def _widened(x: Array) -> Array:
    if x.dtype not in NUMBER_TYPES and x.dtype in STORED_TYPES:
        return copy(x, dtype=float32 if x.dtype.kind == "f" else int64)
    return x


@kernel(cpu.sort, may_decline=True)
def _sort(x: Array, axis: int, descending: bool, count: int) -> Array:
    xp = namespace(x)
    if descending:  # sorting from the end, and reading backwards, keeps ties in order
        from_the_end = xp.argsort(xp.flip(x, axis), axis, kind="stable")
        positions = x.shape[axis] - 1 - xp.flip(from_the_end, axis)
    else:
        positions = xp.argsort(x, axis, kind="stable")
    return positions[(slice(None),) * axis + (slice(count),)].copy()


def search(ordered: Array, values: Array, right: bool = False) -> Array:
    """For each of `values`, how many of `ordered` are below it, or with `right`, not above it.

    `ordered` is as :func:`sort` leaves it: one row for all the values, or one for each of theirs.
    A NaN value goes to the end.

    >>> dispatch.search(np.array([1.0, 3.0, 5.0]), np.array([3.0, 9.0]))
    array([1, 3])
    """
    backend("search", ordered, values)
    check_same_type("search", ordered, values)
    if not ordered.ndim or (ordered.ndim > 1 and ordered.shape[:-1] != values.shape[:-1]):
        raise ValueError(
            "search: the sorted tensor must have one axis, or the values' shape but for the last "
            f"axis, but the shapes are {ordered.shape} and {values.shape}"
        )
    ordered, values = _widened(ordered), _widened(values)
    target = backend("search", ordered, values, tuned_types=NUMBER_TYPES)
    return _search[target](ordered, values, bool(right))


@kernel(cpu.search)
def _search(ordered: Array, values: Array, right: bool) -> Array:
    xp, length = namespace(ordered), ordered.shape[-1]
    low = xp.zeros(values.shape, int64)
    if not (length and values.size):
        return low
    flat = ordered.reshape(-1)
    starts = xp.arange(0, ordered.size, length)  # of the rows
    starts = starts.reshape((*ordered.shape[:-1], 1)) if ordered.ndim > 1 else 0

    def is_before(place: Array) -> Array:
        item = flat[starts + place]
        return (item <= values if right else item < values) | (values != values)

    while length > 1:
        low += is_before(low + (length // 2 - 1)) * (length // 2)
        length -= length // 2
    low += is_before(low)
    return low
