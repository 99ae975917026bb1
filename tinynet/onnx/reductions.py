"""Translations of reductions, scans and sorting."""

import math
from functools import partial
from typing import Any

from tinynet.core.dtypes import bool_, float64, int32, int64
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.pointwise import binary
from tinynet.onnx.translations import (
    TRANSLATIONS,
    axes_of,
    filled,
    in_float32,
    require,
    translates,
)


def _reduce(kind: str, g: Builder, x: Symbol, dim: Any, keepdim: bool) -> str:
    if kind in ("Max", "Mean"):
        filled([x.shape[axis] for axis in axes_of(x, dim)])
    if g.result.dtype != bool_:
        return g.reduce(kind, x, axes_of(x, dim), keepdim)
    flags = g.converted(g.cast(x, bool_), int32)
    return g.converted(g.reduce(kind, flags, axes_of(x, dim), keepdim), bool_)


def _position(kind: str, g: Builder, x: Symbol, dim: int | None, keepdim: bool) -> str:
    values = g.cast(x, int32 if x.dtype == bool_ else x.dtype)
    if dim is None:
        return g.reshape(g(f"Arg{kind}", g.reshape(values, [-1])), g.result.shape)
    return g(f"Arg{kind}", values, axis=dim, keepdims=int(keepdim))


def _sorted(g: Builder, x: Symbol, dim: int, descending: bool) -> list[str]:
    return g("TopK", x.name, g.ints([x.shape[dim]]), axis=dim, largest=int(descending), outputs=2)


def _extreme(kind: str, g: Builder, x: Symbol, dim: Any, keepdim: bool) -> Any:
    if isinstance(dim, Symbol):
        return binary(kind, g, x, dim)
    best = _reduce(kind, g, x, dim, keepdim)
    return best if dim is None else [best, _position(kind, g, x, dim, keepdim)]


for _name in ("max", "min"):
    TRANSLATIONS[_name] = partial(_extreme, _name.title())
    TRANSLATIONS[f"a{_name}"] = partial(_reduce, _name.title())
    TRANSLATIONS[f"arg{_name}"] = partial(_position, _name.title())
TRANSLATIONS |= {
    "sum": lambda g, x, dim, keepdim, dtype: _reduce("Sum", g, x, dim, keepdim),
    "mean": lambda g, x, dim, keepdim, dtype: _reduce("Mean", g, x, dim, keepdim),
    "logsumexp": partial(_reduce, "LogSumExp"),
    "any": partial(_reduce, "Max"),
    "all": partial(_reduce, "Min"),
    "cumsum": lambda g, x, dim, dtype: (
        g("CumSum", x, g.cast(dim, int64)) if x.ndim else g("Identity", x)
    ),
    "sort": lambda g, x, dim, descending, stable: _sorted(g, x, dim, descending),
    "argsort": lambda g, x, dim, descending, stable: _sorted(g, x, dim, descending)[1],
    "topk": lambda g, x, k, dim, largest, ordered: g(
        "TopK", x, g.ints([k]), axis=dim, largest=int(largest), outputs=2
    ),
}


@translates("var")
def _var(g: Builder, x: Symbol, dim: Any, unbiased: bool, keepdim: bool, correction: Any) -> str:
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    axes = axes_of(x, dim)
    squares = g.reduce("SumSquare", g("Sub", x, g.reduce("Mean", x, axes)), axes, keepdim)
    count = g.reduce("Prod", g.ints([x.shape[a] for a in axes]), [0], False)
    freedom = g(
        "Sub", g.converted(count, g.result.dtype), unbiased if correction is None else correction
    )
    return g("Div", squares, g("Max", freedom, 0))


@translates("norm")
def _norm(g: Builder, x: Symbol, p: Any, dim: Any, keepdim: bool) -> str:
    require(p not in (0, "nuc"), f"p={p!r}")
    kinds = {"fro": "L2", None: "L2", 2: "L2", 1: "L1", math.inf: "Max", -math.inf: "Min"}
    if p in kinds:
        return g.reduce(kinds[p], g("Abs", x), axes_of(x, dim), keepdim)
    return g("Pow", g.reduce("Sum", g("Pow", g("Abs", x), p), axes_of(x, dim), keepdim), 1 / p)


TRANSLATIONS |= {
    "std": lambda g, x, dim, unbiased, keepdim, correction: g(
        "Sqrt", _var(g, x, dim, unbiased, keepdim, correction)
    ),
    "normalize": lambda g, x, p, dim, eps: g("Div", x, g("Max", _norm(g, x, p, dim, True), eps)),
}


in_float32("normalize", "std", "var")


@translates("bucketize")
def _bucketize(g: Builder, x: Symbol, boundaries: Symbol, *, out_int32: bool, right: bool) -> str:
    values = g("Unsqueeze", g.cast(x, float64), g.ints([-1]))
    is_short = g("Less" if right else "LessOrEqual", values, g.cast(boundaries, float64))
    return g.reduce("Sum", g.converted(g("Not", is_short), g.result.dtype), [x.ndim], False)
