"""Translations of the ops that reshape, join and split."""

from typing import Any

import numpy as np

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
    require(dims is not None, "a roll without dims")
    y = x.name
    for shift, axis in zip(np.atleast_1d(shifts), axes_of(x, dims), strict=True):
        positions = np.arange(*fixed([x.shape[axis]]), dtype=int64)
        y = g("Gather", y, g.constant(np.roll(positions, shift)), axis=axis)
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
