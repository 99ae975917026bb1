"""Sorting and selection."""

import operator

from tinynet import cpu
from tinynet.core.checks import checked_axis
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
    if x.dtype in STORED_TYPES - NUMBER_TYPES:
        x = copy(x, dtype=float32 if x.dtype.kind == "f" else int64)
    return _sort[backend("sort", x, tuned_types=NUMBER_TYPES)](x, axis, bool(descending), count)


@kernel(cpu.sort, may_decline=True)
def _sort(x: Array, axis: int, descending: bool, count: int) -> Array:
    xp = namespace(x)
    if descending:  # sorting from the end, and reading backwards, keeps ties in order
        from_the_end = xp.argsort(xp.flip(x, axis), axis, kind="stable")
        positions = x.shape[axis] - 1 - xp.flip(from_the_end, axis)
    else:
        positions = xp.argsort(x, axis, kind="stable")
    return positions[(slice(None),) * axis + (slice(count),)].copy()
