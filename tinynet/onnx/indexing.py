"""Translations of the ops that read and write at indices."""

from typing import Any

import numpy as np

from tinynet.core.dtypes import int64
from tinynet.onnx.builder import Builder, Size, Symbol
from tinynet.onnx.translations import require, translates

_END = 2**63 - 1  # a slice's bound for "all the way"


def sliced(g: Builder, x: Symbol, cuts: dict[int, slice]) -> str:
    rows = []
    for axis, cut in cuts.items():
        start, stop, step, length = cut.start, cut.stop, cut.step or 1, x.shape[axis]
        if isinstance(length, Size):
            # A bound beyond the traced sizes would pass for "the whole batch".
            require(
                all(isinstance(bound, Size) or abs(bound or 0) <= 1 for bound in (start, stop)),
                "a slice of the batch axis at a fixed row",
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
    items = index if isinstance(index, tuple) else (index,)
    require(all(isinstance(i, int | slice) or i is ... for i in items), "a write by this index")
    # The same index, applied to the elements' numbers, says which of them are written.
    numbers = g("Range", g.cast(0, int64), g("Size", x), g.cast(1, int64))
    places = _getitem(g, Symbol(g.reshape(numbers, x.shape), x.shape, int64), index)
    values = g("Expand", value, g("Shape", places))
    return g.reshape(
        g("ScatterElements", *(g.reshape(a, [-1]) for a in (x, places, values))), x.shape
    )


@translates("embedding")
def _embedding(g: Builder, ids: Symbol, weight: Symbol, padding: Any, skip: int | None) -> str:
    rows = g.cast(ids, int64)
    if skip is None:
        return g("Gather", weight, rows)
    skipped = g("Equal", rows, g.cast(skip, int64))
    found = g("Gather", weight, g("Where", skipped, g.cast(0, int64), rows))
    return g("Where", g("Unsqueeze", skipped, g.ints([-1])), 0, found)


@translates("one_hot")
def _one_hot(g: Builder, labels: Symbol, count: int) -> str:
    require(count != -1, "a count of classes that depends on the labels")
    return g("OneHot", labels, count, [0, 1])
