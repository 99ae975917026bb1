"""Translations of the ops that reshape, join and split."""

from typing import Any

from tinynet.core.dtypes import int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.indexing import sliced
from tinynet.onnx.translations import TRANSLATIONS, axes_of, filled, fixed, require, translates

translates("reshape", "view", "squeeze", "unsqueeze")(lambda g, x, _: g.reshape(x, g.result.shape))
TRANSLATIONS |= {
    "flatten": lambda g, x, start, end: g.reshape(x, g.result.shape),
    "unflatten": lambda g, x, dim, sizes: g.reshape(x, g.result.shape),
    "unbind": lambda g, x, dim: [
        g("Gather", x, g.cast(i, int64), axis=dim) for i in range(len(g.results))
    ],
    "expand": lambda g, x, size: g("Expand", x, g.ints(filled(g.result.shape))),
    "permute": lambda g, x, dims: g("Transpose", x, perm=axes_of(x, dims)) if x.ndim else x.name,
    "cat": lambda g, parts, dim: g("Concat", *(x for x in parts if x.shape != (0,)), axis=dim),
    "stack": lambda g, parts, dim: g(
        "Concat", *(g("Unsqueeze", x, g.ints([dim])) for x in parts), axis=dim
    ),
    "repeat": lambda g, x, counts: g(
        "Tile", g.reshape(x, (1,) * (len(counts) - x.ndim) + x.shape), g.ints(counts)
    ),
    "flip": lambda g, x, dims: sliced(g, x, dict.fromkeys(axes_of(x, dims), slice(None, None, -1))),
    "triu": lambda g, x, diagonal: g("Trilu", x, g.cast(diagonal, int64), upper=1),
    "tril": lambda g, x, diagonal: g("Trilu", x, g.cast(diagonal, int64), upper=0),
    "gather": lambda g, x, dim, index: g("GatherElements", x, g.cast(index, int64), axis=dim),
    "index_select": lambda g, x, dim, index: g(
        "Gather", x, g.reshape(g.cast(index, int64), [-1]), axis=dim
    ),
}


@translates("transpose")
def transposed(g: Builder, x: Symbol, a: int, b: int) -> str:
    if not x.ndim:
        return x.name
    order = list(range(x.ndim))
    order[a], order[b] = order[b], order[a]
    return g("Transpose", x, perm=order)


@translates("roll")
def _roll(g: Builder, x: Symbol, shifts: Any, dims: Any) -> str:
    require(dims not in (None, (), []), "a roll without dims")
    y, listed = x.name, shifts if isinstance(shifts, list | tuple) else [shifts]
    for shift, axis in zip(listed, axes_of(x, dims), strict=True):
        (length,) = filled([x.shape[axis]])
        sources = g("Mod", g("Sub", g.arange(length), g.cast(shift, int64)), g.cast(length, int64))
        y = g("Gather", y, sources, axis=axis)
    return y


@translates("chunk")
def _chunk(g: Builder, x: Symbol, count: Any, dim: int) -> list[str]:
    lengths = [piece.shape[dim] for piece in g.results]
    return g("Split", x, g.ints(lengths), axis=dim, outputs=len(lengths))


@translates("split")
def _split(g: Builder, x: Symbol, size: Any, dim: int) -> list[str]:
    if isinstance(size, int):
        fixed([x.shape[dim]])
    return _chunk(g, x, None, dim)


@translates("diagonal")
def _diagonal(g: Builder, x: Symbol, offset: int, first: int, second: int) -> str:
    first, second = first % x.ndim, second % x.ndim
    others = [axis for axis in range(x.ndim) if axis not in (first, second)]
    cuts = {first: slice(max(-offset, 0), None), second: slice(max(offset, 0), None)}
    corner = g("Transpose", sliced(g, x, cuts), perm=[first, second, *others])
    places = g("Unsqueeze", g.arange(filled(g.result.shape)[-1]), g.ints([1]))
    line = g("GatherND", corner, g("Concat", places, places, axis=1))
    return g("Transpose", line, perm=[*range(1, x.ndim - 1), 0])


@translates("diag_embed")
def _diag_embed(g: Builder, x: Symbol, offset: int, first: int, second: int) -> str:
    places = g.arange(x.shape[-1])
    is_diagonal = g("Equal", g("Unsqueeze", places, g.ints([1])), places)
    square = g("Where", is_diagonal, g("Unsqueeze", x, g.ints([-1])), 0)
    below, right = max(-offset, 0), max(offset, 0)
    padded = g("Pad", square, g.ints([below, right, right, below]), 0, g.ints([-2, -1]))
    order, rank = list(range(x.ndim - 1)), x.ndim + 1
    for place, axis in sorted([(first % rank, rank - 2), (second % rank, rank - 1)]):
        order.insert(place, axis)
    return g("Transpose", padded, perm=order)
