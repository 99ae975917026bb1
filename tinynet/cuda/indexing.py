"""Reading and writing at indices, and checking their range."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tinynet.core.dtypes import Array, Index, Shape, float32, float64, int64
from tinynet.core.layout import inverse
from tinynet.cuda.launch import (
    C_NAMES,
    FLOATS,
    MOST_PARTS,
    Kernel,
    blocks_for,
    dense,
    empty,
    struct,
)
from tinynet.cuda.walks import Layout, Layouts, Walk, dense_steps, layouts_of

_MOST_INDICES, _FAN = 4, 16  # as in scattering.cu
_COMBINES = ("copy", "add", "mul", "maximum", "minimum")
_TOTALS = {t: max(t, float32) if t.kind == "f" else int64 for t in C_NAMES}

_gather = Kernel("scattering.cu", "gather", [(t,) for t in C_NAMES], (*"abcd", "x", "out"))
_list_moves = Kernel("scattering.cu", "list_moves", [(int64,)], tuple("abcd"))
_merge_moves = Kernel("scattering.cu", "merge_moves", [(int64,)])
_scatter = Kernel("scattering.cu", "scatter", [*_TOTALS.items()], ("values", "x"))
_first_outside = Kernel("indexing.cu", "first_outside", [(int64,), *FLOATS])


def gather(x: Array, index: Index, shape: Shape, order: Shape | None) -> Array:
    arrays, followed = _parted(index)
    order = tuple(order or range(len(shape)))
    plan = _planned_gather(layouts_of([x, *arrays]), followed, shape, order)
    if plan is None:
        return NotImplemented
    out = empty(tuple([shape[axis] for axis in order]), x.dtype).transpose(inverse(order))
    _gather((x.dtype,), blocks_for(out.size), *plan, *arrays, x, out)
    return out


def scatter(x: Array, index: Index, values: Array, combine: str) -> None:
    arrays, followed = _parted(index)
    plan = _planned_scatter(layouts_of([values, x, *arrays]), followed)
    if plan is None:
        return NotImplemented
    walk, lookup, row, count, may_collide = plan
    moves, blocks, run = empty((count, 2), int64), blocks_for(count), 1
    _list_moves((int64,), blocks, walk, lookup, *arrays, moves)
    while may_collide and run < count:
        runs, moves = moves, empty((count, 2), int64)
        _merge_moves((int64,), blocks, runs, count, run, moves)
        run *= _FAN
    variant, how = (x.dtype, _TOTALS[x.dtype]), _COMBINES.index(combine)
    _scatter(variant, blocks_for(values.size), moves, count, row, how, values, x)


def _parted(index: Index) -> tuple[list[Array | None], tuple[int | None, ...]]:
    """The arrays, filled up with None; and for each axis of x, the axis that it follows."""
    arrays: list[Any] = [item for item in index if type(item) is not int]
    followed = tuple([item if type(item) is int else None for item in index])
    return arrays + [None] * (_MOST_INDICES - len(arrays)), followed


def _lookup(layouts: Layouts, followed: Layouts, shape: Shape) -> tuple[list[Shape], Any] | None:
    """The steps of x and of each index along `shape`, and the Lookup for the indexed axes."""
    x, *arrays = [Layout(*fields) for fields in layouts if type(fields) is tuple]
    if 0 in shape or len(arrays) > _MOST_INDICES or any(s % x.dtype.itemsize for s in x.strides):
        return None
    own = x.steps(len(followed))
    along = dict(zip(followed, own, strict=True))
    steps = [tuple(along.get(axis, 0) for axis in range(len(shape)))]
    indexed = [axis for axis, item in enumerate(followed) if item is None]
    spare = [0] * (_MOST_INDICES - len(indexed))
    fields = [
        *[x.shape[axis] for axis in indexed],
        *spare,
        *[own[axis] for axis in indexed],
        *spare,
    ]
    return steps + [array.steps(len(shape)) for array in arrays], struct("Lookup", fields)


@lru_cache(maxsize=1024)
def _planned_gather(layouts: Layouts, followed: Layouts, shape: Shape, order: Shape) -> Any:
    if not (found := _lookup(layouts, followed, shape)):
        return None
    steps, lookup = found
    walk = Walk(shape, order, [dense_steps(shape, order), *steps])
    return (walk.packed(), lookup) if walk.fits else None


@lru_cache(maxsize=1024)
def _planned_scatter(layouts: Layouts, followed: Layouts) -> Any:
    """Along an axis that x follows and no index does, the values move together, as a row."""
    values = Layout(*layouts[0])
    shape, axes = values.shape, range(len(values.shape))
    if not (found := _lookup(layouts[1:], followed, shape)):
        return None
    (own, *indices), lookup = found
    steps = [values.steps(len(shape)), own, *indices]
    rows = [axis for axis in axes if axis in followed and not any(x[axis] for x in indices)]
    walk = Walk(shape, [axis for axis in axes if axis not in rows], steps)
    row = Walk(shape, rows, steps[:2])
    may_collide = any(shape[axis] > 1 and axis not in followed for axis in axes)
    if not (walk.fits and row.fits):
        return None
    return walk.packed(), lookup, row.packed(), walk.count, may_collide


def first_outside(x: Array, low: float, high: float, skip: int | None) -> float | None:
    (first,) = first_positions([(x, low, high, skip)])
    return None if first == x.size else x.reshape(-1)[first].item()


def first_positions(checks: Sequence[tuple[Any, ...]]) -> list[int]:
    """For each call of `first_outside`, where that value is, or else the size. It waits once."""
    blocks = blocks_for(max([x.size for x, *_ in checks]), MOST_PARTS)
    positions: Any = empty((len(checks), blocks), int64)
    for row, (x, low, high, skip) in enumerate(checks):
        x = dense(x, None, None if (x.dtype,) in _first_outside.expressions else float64)
        settings = low, high, skip is not None, skip or 0
        _first_outside((x.dtype,), blocks, x, x.size, *settings, positions[row])
    return [min(row) for row in positions.get().tolist()]
