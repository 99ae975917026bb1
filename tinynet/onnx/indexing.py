"""Translations of the ops that read and write at indices."""

from typing import Any

import numpy as np

from tinynet.core.dtypes import bool_, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.sizes import Size
from tinynet.onnx.translations import TRANSLATIONS, require, translates

_END = 2**63 - 1  # a slice's bound for "all the way"


def sliced(g: Builder, x: Symbol, cuts: dict[int, slice]) -> str:
    rows = []
    for axis, cut in cuts.items():
        start, stop, step, length = cut.start, cut.stop, cut.step or 1, x.shape[axis]
        if isinstance(length, Size):
            # Up to a bound beyond the traced sizes, the slice would pass for the whole axis.
            reach = max(length.values) - 1
            require(
                all(isinstance(bound, Size) or abs(bound or 0) <= reach for bound in (start, stop)),
                "a slice of a free axis at a fixed place beyond the example",
            )
        elif not any(isinstance(bound, Size) for bound in (start, stop)):
            kept = range(length)[cut]
            start, stop = (kept.start, kept.stop if kept.stop >= 0 else None) if kept else (0, 0)
        first, last = (0, _END) if step > 0 else (-1, -_END)
        if cut != slice(None):
            rows += [
                (first if start is None else start, last if stop is None else stop, axis, step)
            ]
    return g("Slice", x.name, *map(g.ints, zip(*rows, strict=True))) if rows else x.name


@translates("getitem")
def _getitem(g: Builder, x: Symbol, index: Any) -> str:
    given = list(index) if isinstance(index, tuple) else [index]
    for i, item in enumerate(given):
        if isinstance(item, list):
            array = np.array(item)
            given[i] = item = Symbol(g.constant(array), array.shape, array.dtype)
        is_mask = isinstance(item, bool) or (
            isinstance(item, Symbol) and item.dtype.kind not in "iu"
        )
        require(not is_mask, "an index that is not made of integers, such as a mask,")
    items = [item for item in given if item is not None]
    if Ellipsis in items:
        at = items.index(Ellipsis)
        items[at : at + 1] = [slice(None)] * (x.ndim + 1 - len(items))
    picks = {axis: item for axis, item in enumerate(items) if not isinstance(item, slice)}
    y = sliced(g, x, {axis: item for axis, item in enumerate(items) if axis not in picks})
    ranks = [item.ndim for item in picks.values() if isinstance(item, Symbol)]
    if len(picks) > 1 and any(ranks):  # they broadcast together
        require(
            given[: len(picks)] == [*picks.values()],
            "an index with several arrays that do not lead it",
        )
        shape = g.ints([*g.result.shape[: max(ranks)], 1])
        last = [g("Unsqueeze", g.cast(item, int64), g.ints([-1])) for item in picks.values()]
        y = g("GatherND", y, g("Concat", *(g("Expand", part, shape) for part in last), axis=-1))
    else:
        for axis, item in reversed(picks.items()):
            y = g("Gather", y, g.cast(item, int64), axis=axis)
    return g.reshape(y, g.result.shape) if None in given else y


@translates("copy_", "fill_")
def _overwrite(g: Builder, x: Symbol, value: Any) -> str:
    return g.reshape(g("Expand", value, g.ints(x.shape)), x.shape)


@translates("setitem")
def _setitem(g: Builder, x: Symbol, index: Any, value: Any) -> str:
    if index is Ellipsis:
        return _overwrite(g, x, value)
    if isinstance(index, Symbol) and index.dtype == bool_:
        require(not getattr(value, "shape", ()) and not isinstance(value, list), "a row for a mask")
        mask = g("Unsqueeze", index.name, g.ints(range(index.ndim, x.ndim)))
        return g("Where", mask, value, x)
    # The same index, applied to the elements' numbers, says which of them are written.
    numbers = g("Range", g.cast(0, int64), g("Size", x), g.cast(1, int64))
    places = _getitem(g, Symbol(g.reshape(numbers, x.shape), x.shape, int64), index)
    values = g("Expand", value, g("Shape", places))
    return g.reshape(
        g("ScatterElements", *(g.reshape(a, [-1]) for a in (x, places, values))), x.shape
    )


@translates("embedding")
def _embedding(
    g: Builder,
    ids: Symbol,
    weight: Symbol,
    padding: Any,
    *,
    scale_grad_by_freq: bool,
    sparse: bool,
    skip_index: int | None,
) -> str:
    rows = g.cast(ids, int64)
    if skip_index is None:
        return g("Gather", weight, rows)
    skipped = g("Equal", rows, g.cast(skip_index, int64))
    found = g("Gather", weight, g("Where", skipped, g.cast(0, int64), rows))
    return g("Where", g("Unsqueeze", skipped, g.ints([-1])), 0, found)


@translates("one_hot")
def _one_hot(g: Builder, labels: Symbol, count: int) -> str:
    require(count != -1, "a count of classes that depends on the labels")
    return g.converted(g("Equal", g("Unsqueeze", labels, g.ints([-1])), g.arange(count)), int64)


@translates("take")
def _take(g: Builder, x: Symbol, index: Symbol) -> str:
    return g("Gather", g.reshape(x, [-1]), g.cast(index, int64))


@translates("take_along_dim")
def _take_along_dim(g: Builder, x: Symbol, index: Symbol, dim: Any) -> str:
    require(dim is not None, "dim=None")
    sizes = [1 if axis == dim % x.ndim else size for axis, size in enumerate(g.result.shape)]
    spread = [g("Expand", part, g.ints(sizes)) for part in (x, g.cast(index, int64))]
    return g("GatherElements", *spread, axis=dim)


def _scattered(g: Builder, x: Any, dim: int, index: Symbol, source: Any, reduction: str) -> str:
    require(index.ndim, "an index without axes")
    if isinstance(source, Symbol) and source.shape not in ((), index.shape):
        source = g("Slice", source, g.ints([0] * index.ndim), g.ints(index.shape))
    source = g("Expand", source, g.ints(index.shape))
    return g("ScatterElements", x, g.cast(index, int64), source, axis=dim, reduction=reduction)


@translates("scatter")
def _scatter(
    g: Builder, x: Symbol, dim: int, index: Symbol, source: Any, value: Any, reduce: str | None
) -> str:
    reduction = {None: "none", "add": "add", "multiply": "mul"}[reduce]
    return _scattered(g, x, dim, index, value if source is None else source, reduction)


@translates("scatter_reduce")
def _scatter_reduce(
    g: Builder, x: Symbol, dim: int, index: Symbol, source: Symbol, reduce: str, with_self: bool
) -> str:
    reduction = {"prod": "mul", "amax": "max", "amin": "min"}.get(reduce, "add")
    start = x.name
    if not with_self:  # any one of a place's values is neutral for its extreme
        neutral = {"add": 0, "mul": 1}.get(reduction, source)
        start = _scattered(g, x, dim, index, neutral, "none")
    total = _scattered(g, start, dim, index, source, reduction)
    if reduce != "mean":
        return total
    require(x.dtype.kind == "f", "a mean of integers")
    counts = _scattered(g, g("Expand", int(with_self), g.ints(x.shape)), dim, index, 1, "add")
    return g("Div", total, g("Max", counts, 1))


def _of_slices(g: Builder, x: Symbol, dim: int, index: Symbol) -> Symbol:
    """An index of whole slices, repeated for each of their elements."""
    require(x.ndim and index.ndim, "a tensor without axes")
    axis = dim % x.ndim
    shape = (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :])
    column = g.reshape(g.cast(index, int64), [-1, *[1] * (x.ndim - axis - 1)])
    return Symbol(g("Expand", column, g.ints(shape)), shape, int64)


TRANSLATIONS |= {
    "scatter_add": lambda g, x, dim, index, source: _scattered(g, x, dim, index, source, "add"),
    "index_add": lambda g, x, dim, index, source, alpha: _scattered(
        g, x, dim, _of_slices(g, x, dim, index), g("Mul", source, alpha), "add"
    ),
    "index_reduce": lambda g, x, dim, index, source, reduce, with_self: _scatter_reduce(
        g, x, dim, _of_slices(g, x, dim, index), source, reduce, with_self
    ),
    "index_put": lambda g, x, indices, values: _setitem(g, x, tuple(indices), values),
}
translates("index_copy", "index_fill")(
    lambda g, x, dim, index, source: _scattered(
        g, x, dim, _of_slices(g, x, dim, index), source, "none"
    )
)
