"""Each op in ONNX's terms.

A translation takes the Builder and then the op's leading arguments, in order, with Symbols for
tensors. It returns the names of the results, or raises a ValueError that says what it cannot do.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np

from tinynet import functional as F
from tinynet.core.dtypes import bool_, float16, float32, float64, int32, int64, result_type
from tinynet.onnx.builder import Builder, Size, Symbol
from tinynet.ops.convolution import padding_edges, sizes
from tinynet.ops.creation import arange, eye, ones
from tinynet.ops.products import parsed_equation

Translation = Callable[..., Any]
TRANSLATIONS: dict[str, Translation] = {}
_END = 2**63 - 1  # a slice's bound for "all the way"
_SMALL_EPS = 1e-7  # with less, ONNX's own norms turn a constant channel into noise or NaN


def _translates(*names: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(names, translation))
        return translation

    return register


def _require(is_possible: Any, what: str) -> None:
    if not is_possible:
        raise ValueError(f"{what} has no translation to ONNX")


def _axes(x: Symbol, dim: Any) -> list[int]:
    if dim is None or dim in ((), []) or not x.ndim:
        return list(range(x.ndim))
    return [axis % x.ndim for axis in ([dim] if isinstance(dim, int) else dim)]


def _fixed(shape: Any) -> Any:
    _require(not any(isinstance(size, Size) for size in shape), "its use along the batch axis")
    return shape


def _filled(shape: Any) -> Any:
    _require(0 not in shape, "its use on an empty axis")  # where ONNX Runtime errs, or crashes
    return shape


# Element by element


def _unary(kind: str, g: Builder, x: Any) -> str:
    return g(kind, x)


def _binary(kind: str, g: Builder, a: Any, b: Any) -> str:
    if g.result.dtype == bool_:  # ONNX has no arithmetic on masks
        kind = {"Add": "Or", "Max": "Or", "Mul": "And", "Min": "And"}.get(kind, kind)
    return g(kind, a, b)


def _sum(kind: str, g: Builder, a: Any, b: Any, alpha: Any) -> str:
    return _binary(kind, g, a, b if alpha == 1 else g("Mul", b, alpha))


def _compare(kind: str, g: Builder, a: Any, b: Any) -> str:
    known: list[Any] = [x if isinstance(x, Symbol | int | float) else 0 for x in (a, b)]
    _require(not any(isinstance(x, list | tuple) for x in (a, b)), "a comparison with a list")
    dtype = result_type(*known)
    dtype = dtype if dtype.kind == "f" else int64
    return g(kind, g.cast(a, dtype), g.cast(b, dtype))


def _logical(kind: str, g: Builder, a: Any, b: Any) -> str:
    return g(kind if g.result.dtype == bool_ else f"Bitwise{kind}", a, b)


def _where(g: Builder, condition: Symbol, a: Any, b: Any) -> str:
    if g.result.dtype != bool_:
        return g("Where", condition.name, a, b)
    return g("Or", g("And", condition, a), g("And", g("Not", condition), b))


def _accurate(g: Builder, kind: str, x: Symbol, *, before: int = 0, after: int = 0) -> str:
    """``kind(x + before) + after`` in float64, which keeps the digits of a small x."""
    wide = g(kind, g("Add", g.cast(x, float64), g.cast(before, float64)))
    return g.converted(g("Add", wide, g.cast(after, float64)), g.result.dtype)


for _name in ("neg", "abs", "sign", "exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid", "erf"):
    TRANSLATIONS[_name] = partial(_unary, _name.title())
for _name, _kind in {
    "eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"
}.items():  # fmt: skip
    TRANSLATIONS[_name] = partial(_compare, _kind)
for _name in ("add", "sub"):
    _translates(_name, f"{_name}_")(partial(_sum, _name.title()))
for _name in ("mul", "div"):
    _translates(_name, f"{_name}_")(partial(_binary, _name.title()))
for _name in ("and", "or", "xor"):
    TRANSLATIONS[f"bitwise_{_name}"] = partial(_logical, _name.title())
_translates("clone", "detach", "contiguous")(lambda g, x: x.name)
_translates("masked_fill", "masked_fill_")(lambda g, x, mask, value: _where(g, mask, value, x))
TRANSLATIONS |= {
    "to": lambda g, x, device, dtype: g.cast(x, g.result.dtype),
    "pow": partial(_binary, "Pow"),
    "maximum": partial(_binary, "Max"),
    "minimum": partial(_binary, "Min"),
    "where": _where,
    "ne": lambda g, a, b: g("Not", _compare("Equal", g, a, b)),
    "bitwise_not": lambda g, x: g("Not" if x.dtype == bool_ else "BitwiseNot", x),
    "logical_and": partial(_binary, "And"),
    "logical_or": partial(_binary, "Or"),
    "logical_not": partial(_unary, "Not"),
    "round": lambda g, x: g("Round", x) if x.dtype.kind == "f" else x.name,
    "square": lambda g, x: g("Mul", x, x),
    "exp_": partial(_unary, "Exp"),
    "rsqrt": lambda g, x: g("Reciprocal", g("Sqrt", x)),
    "log1p": lambda g, x: _accurate(g, "Log", x, before=1),
    "expm1": lambda g, x: _accurate(g, "Exp", x, after=-1),
    "isnan": lambda g, x: g("Not", _compare("Equal", g, x, x)),
    "isfinite": lambda g, x: g("Less", g("Abs", g.cast(x, float64)), g.cast(math.inf, float64)),
    "addcmul_": lambda g, x, a, b, value: _sum("Add", g, x, g("Mul", a, b), value),
    "relu": lambda g, x: g("Relu", x) if x.dtype.kind == "f" else g("Max", x, 0),
    "leaky_relu": lambda g, x, slope: g("LeakyRelu", x, alpha=float(slope)),
    "elu": lambda g, x, alpha: g("Elu", x, alpha=float(alpha)),
    "silu": lambda g, x: g("Mul", x, g("Sigmoid", x)),
    "prelu": lambda g, x, weight: g("PRelu", x, _shared(g, weight, x)),
    "add_shared_bias": lambda g, x, bias, scale: _sum("Add", g, x, _shared(g, bias, x), scale),
}


@_translates("clamp", "clamp_")
def _clamp(g: Builder, x: Symbol, low: Any, high: Any) -> Any:
    raised = x if low is None else g("Max", x, low)
    return raised if high is None else g("Min", raised, high)


def _shared(g: Builder, values: Symbol, x: Symbol) -> str:
    count = math.prod(values.shape)
    if count == 1:
        return g.reshape(values, [1] * x.ndim)
    runs = g("Gather", values, g.ints(np.arange(count).repeat(x.shape[1] // count).tolist()))
    return g.reshape(runs, [-1, *[1] * (x.ndim - 2)])


@_translates("gelu")
def _gelu(g: Builder, x: Symbol, approximate: str) -> str:
    if approximate == "tanh":
        cubic = g("Add", x, g("Mul", g("Pow", x, 3), 0.044715))
        curve = g("Tanh", g("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        curve = g("Erf", g("Div", x, math.sqrt(2)))
    return g("Mul", g("Mul", x, g("Add", curve, 1)), 0.5)


@_translates("softplus")
def _softplus(g: Builder, x: Symbol, beta: float, threshold: float) -> str:
    scaled = g("Mul", x, beta)
    return g("Where", g("Greater", scaled, threshold), x, g("Div", g("Softplus", scaled), beta))


def _softmax(kind: str, g: Builder, x: Symbol, dim: int | None) -> str:
    return g(kind, x, axis=int(x.ndim not in (1, 3)) if dim is None else dim)


TRANSLATIONS |= {
    "softmax": partial(_softmax, "Softmax"),
    "log_softmax": partial(_softmax, "LogSoftmax"),
}


@_translates("dropout", "dropout2d")
def _dropout(g: Builder, x: Symbol, p: float, training: bool) -> str:
    if training and p:
        raise ValueError("it is random even in eval mode; pass training=self.training")
    return x.name


# Shapes and indexing

_translates("reshape", "view", "squeeze", "unsqueeze")(lambda g, x, _: g.reshape(x, g.result.shape))
TRANSLATIONS |= {
    "flatten": lambda g, x, start, end: g.reshape(x, g.result.shape),
    "unflatten": lambda g, x, dim, sizes: g.reshape(x, g.result.shape),
    "unbind": lambda g, x, dim: [
        g("Gather", x, g.cast(i, int64), axis=dim) for i in range(len(g.results))
    ],
    "expand": lambda g, x, size: g("Expand", x, g.ints(_filled(g.result.shape))),
    "permute": lambda g, x, dims: g("Transpose", x, perm=_axes(x, dims)) if x.ndim else x.name,
    "cat": lambda g, parts, dim: g("Concat", *(x for x in parts if x.shape != (0,)), axis=dim),
    "stack": lambda g, parts, dim: g(
        "Concat", *(g("Unsqueeze", x, g.ints([dim])) for x in parts), axis=dim
    ),
    "repeat": lambda g, x, counts: g(
        "Tile", g.reshape(x, (1,) * (len(counts) - x.ndim) + x.shape), g.ints(counts)
    ),
    "flip": lambda g, x, dims: _sliced(g, x, dict.fromkeys(_axes(x, dims), slice(None, None, -1))),
    "triu": lambda g, x, diagonal: g("Trilu", x, g.cast(diagonal, int64), upper=1),
    "tril": lambda g, x, diagonal: g("Trilu", x, g.cast(diagonal, int64), upper=0),
    "gather": lambda g, x, dim, index: g("GatherElements", x, g.cast(index, int64), axis=dim),
    "index_select": lambda g, x, dim, index: g(
        "Gather", x, g.reshape(g.cast(index, int64), [-1]), axis=dim
    ),
}


@_translates("transpose")
def _transpose(g: Builder, x: Symbol, a: int, b: int) -> str:
    if not x.ndim:
        return x.name
    order = list(range(x.ndim))
    order[a], order[b] = order[b], order[a]
    return g("Transpose", x, perm=order)


@_translates("roll")
def _roll(g: Builder, x: Symbol, shifts: Any, dims: Any) -> str:
    _require(dims is not None, "a roll without dims")
    y = x.name
    for shift, axis in zip(np.atleast_1d(shifts), _axes(x, dims), strict=True):
        positions = np.arange(*_fixed([x.shape[axis]]), dtype=int64)
        y = g("Gather", y, g.constant(np.roll(positions, shift)), axis=axis)
    return y


@_translates("chunk")
def _chunk(g: Builder, x: Symbol, count: Any, dim: int) -> list[str]:
    lengths = [piece.shape[dim] for piece in g.results]
    return g("Split", x, g.ints(lengths), axis=dim, outputs=len(lengths))


@_translates("split")
def _split(g: Builder, x: Symbol, size: Any, dim: int) -> list[str]:
    if isinstance(size, int):
        _fixed([x.shape[dim]])
    return _chunk(g, x, None, dim)


def _sliced(g: Builder, x: Symbol, cuts: dict[int, slice]) -> str:
    rows = []
    for axis, cut in cuts.items():
        start, stop, step, length = cut.start, cut.stop, cut.step or 1, x.shape[axis]
        if isinstance(length, Size):
            # A bound beyond the traced sizes would pass for "the whole batch".
            _require(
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


@_translates("getitem")
def _getitem(g: Builder, x: Symbol, index: Any) -> str:
    given = list(index) if isinstance(index, tuple) else [index]
    for i, item in enumerate(given):
        if isinstance(item, list):
            array = np.array(item)
            given[i] = item = Symbol(g.constant(array), array.shape, array.dtype)
        is_mask = isinstance(item, bool) or (
            isinstance(item, Symbol) and item.dtype.kind not in "iu"
        )
        _require(not is_mask, "an index that is not made of integers, such as a mask,")
    items = [item for item in given if item is not None]
    if Ellipsis in items:
        at = items.index(Ellipsis)
        items[at : at + 1] = [slice(None)] * (x.ndim + 1 - len(items))
    picks = {axis: item for axis, item in enumerate(items) if not isinstance(item, slice)}
    y = _sliced(g, x, {axis: item for axis, item in enumerate(items) if axis not in picks})
    ranks = [item.ndim for item in picks.values() if isinstance(item, Symbol)]
    if len(picks) > 1 and any(ranks):  # they broadcast together
        _require(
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


@_translates("copy_", "fill_")
def _overwrite(g: Builder, x: Symbol, value: Any) -> str:
    return g.reshape(g("Expand", value, g.ints(x.shape)), x.shape)


@_translates("setitem")
def _setitem(g: Builder, x: Symbol, index: Any, value: Any) -> str:
    if index is Ellipsis:
        return _overwrite(g, x, value)
    items = index if isinstance(index, tuple) else (index,)
    _require(all(isinstance(i, int | slice) or i is ... for i in items), "a write by this index")
    # The same index, applied to the elements' numbers, says which of them are written.
    numbers = g("Range", g.cast(0, int64), g("Size", x), g.cast(1, int64))
    places = _getitem(g, Symbol(g.reshape(numbers, x.shape), x.shape, int64), index)
    values = g("Expand", value, g("Shape", places))
    return g.reshape(
        g("ScatterElements", *(g.reshape(a, [-1]) for a in (x, places, values))), x.shape
    )


@_translates("embedding")
def _embedding(g: Builder, ids: Symbol, weight: Symbol, padding: Any, skip: int | None) -> str:
    rows = g.cast(ids, int64)
    if skip is None:
        return g("Gather", weight, rows)
    skipped = g("Equal", rows, g.cast(skip, int64))
    found = g("Gather", weight, g("Where", skipped, g.cast(0, int64), rows))
    return g("Where", g("Unsqueeze", skipped, g.ints([-1])), 0, found)


@_translates("one_hot")
def _one_hot(g: Builder, labels: Symbol, count: int) -> str:
    _require(count != -1, "a count of classes that depends on the labels")
    return g("OneHot", labels, count, [0, 1])


# Reductions


def _reduce(kind: str, g: Builder, x: Symbol, dim: Any, keepdim: bool) -> str:
    if kind in ("Max", "Mean"):
        _filled([x.shape[axis] for axis in _axes(x, dim)])
    if g.result.dtype != bool_:
        return g.reduce(kind, x, _axes(x, dim), keepdim)
    flags = g.converted(g.cast(x, bool_), int32)
    return g.converted(g.reduce(kind, flags, _axes(x, dim), keepdim), bool_)


def _position(kind: str, g: Builder, x: Symbol, dim: int | None, keepdim: bool) -> str:
    values = g.cast(x, int32 if x.dtype == bool_ else x.dtype)
    if dim is None:
        return g.reshape(g(f"Arg{kind}", g.reshape(values, [-1])), g.result.shape)
    return g(f"Arg{kind}", values, axis=dim, keepdims=int(keepdim))


def _sorted(g: Builder, x: Symbol, dim: int, descending: bool) -> list[str]:
    return g("TopK", x.name, g.ints([x.shape[dim]]), axis=dim, largest=int(descending), outputs=2)


def _extreme(kind: str, g: Builder, x: Symbol, dim: Any, keepdim: bool) -> Any:
    if isinstance(dim, Symbol):
        return _binary(kind, g, x, dim)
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
    "cumsum": lambda g, x, dim: g("CumSum", x, g.cast(dim, int64)) if x.ndim else g("Identity", x),
    "sort": lambda g, x, dim, descending, stable: _sorted(g, x, dim, descending),
    "argsort": lambda g, x, dim, descending, stable: _sorted(g, x, dim, descending)[1],
    "topk": lambda g, x, k, dim, largest, ordered: g(
        "TopK", x, g.ints([k]), axis=dim, largest=int(largest), outputs=2
    ),
}


@_translates("var")
def _var(g: Builder, x: Symbol, dim: Any, unbiased: bool, keepdim: bool, correction: Any) -> str:
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    axes = _axes(x, dim)
    squares = g.reduce("SumSquare", g("Sub", x, g.reduce("Mean", x, axes)), axes, keepdim)
    count = g.reduce("Prod", g.ints([x.shape[a] for a in axes]), [0], False)
    freedom = g(
        "Sub", g.converted(count, g.result.dtype), unbiased if correction is None else correction
    )
    return g("Div", squares, g("Max", freedom, 0))


@_translates("norm")
def _norm(g: Builder, x: Symbol, p: Any, dim: Any, keepdim: bool) -> str:
    _require(p != 0, "p=0")
    kinds = {"fro": "L2", None: "L2", 2: "L2", 1: "L1", math.inf: "Max", -math.inf: "Min"}
    if p in kinds:
        return g.reduce(kinds[p], g("Abs", x), _axes(x, dim), keepdim)
    return g("Pow", g.reduce("Sum", g("Pow", g("Abs", x), p), _axes(x, dim), keepdim), 1 / p)


TRANSLATIONS |= {
    "std": lambda g, x, dim, unbiased, keepdim, correction: g(
        "Sqrt", _var(g, x, dim, unbiased, keepdim, correction)
    ),
    "normalize": lambda g, x, p, dim, eps: g("Div", x, g("Max", _norm(g, x, p, dim, True), eps)),
}


# Products, windows and resizing

_translates("matmul", "mm", "bmm")(partial(_binary, "MatMul"))
TRANSLATIONS["outer"] = lambda g, a, b: g("Mul", g("Unsqueeze", a, g.ints([1])), b)


@_translates("linear")
def _linear(g: Builder, x: Symbol, weight: Symbol, bias: Symbol | None) -> str:
    if x.ndim == 2 and x.dtype.kind == "f":
        return g("Gemm", x, weight, bias, transB=1)
    product = g("MatMul", x, g("Transpose", weight))
    return product if bias is None else g("Add", product, bias)


@_translates("einsum")
def _einsum(g: Builder, equation: str, operands: Any) -> str:
    operands = operands[0] if isinstance(operands[0], list | tuple) else operands
    _filled([size for x in operands for size in x.shape])
    terms, output = parsed_equation(equation, [x.ndim for x in operands])
    names = dict.fromkeys("".join(terms))  # letters of both cases, and digits for an ellipsis
    letters = {ord(name): ord("a") + i for i, name in enumerate(names)}
    return g("Einsum", *operands, equation=f"{','.join(terms)}->{output}".translate(letters))


@_translates("scaled_dot_product_attention")
def _attention(
    g: Builder, q: Symbol, k: Symbol, v: Symbol, mask: Any, p: float, is_causal: bool, scale: Any
) -> str:
    _require(not p, "dropout_p")
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = g("Mul", g("MatMul", q, _transpose(g, k, -1, -2)), scale)
    if is_causal:
        allowed = np.tri(*_fixed([q.shape[-2], k.shape[-2]]), dtype=bool_)
        scores = g("Where", g.constant(allowed), scores, -math.inf)
    if mask is not None:
        is_bool = mask.dtype == bool_
        scores = g("Where", mask.name, scores, -math.inf) if is_bool else g("Add", scores, mask)
    hidden = g("Equal", scores, -math.inf)  # a query that sees nothing gives 0, not NaN
    return g("MatMul", g("Where", hidden, 0, g("Softmax", scores, axis=-1)), v)


def _windowed(g: Builder, x: Symbol, count: int, apply: Callable[[str], str]) -> str:
    """ONNX insists on an axis for samples and one for channels."""
    _fixed(x.shape[-count:])
    if x.ndim == count + 2:
        return apply(g.cast(x, g.result.dtype))
    return g("Squeeze", apply(g("Unsqueeze", x, g.ints([0]))), g.ints([0]))


@_translates("conv1d", "conv2d")
def _conv(
    g: Builder, x: Symbol, w: Symbol, b: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> str:
    count = w.ndim - 2
    steps, gaps = sizes("stride", stride, count), sizes("dilation", dilation, count)
    edges = padding_edges(padding, w.shape[2:], steps, gaps)
    window: Any = {"strides": steps, "dilations": gaps, "pads": edges[-2::-2] + edges[::-2]}
    return _windowed(g, x, count, lambda x: g("Conv", x, w, b, group=groups, **window))


@_translates("conv_transpose2d")
def _conv_transpose(
    g: Builder,
    x: Symbol,
    w: Symbol,
    b: Any,
    stride: Any,
    padding: Any,
    extra: Any,
    groups: int,
    dilation: Any,
) -> str:
    steps = sizes("stride", stride)
    # ONNX Runtime wants less output_padding than stride. Each whole stride is a row of zeros more.
    rows, rest = np.divmod(sizes("output_padding", extra), steps)
    window: Any = {
        "strides": steps,
        "pads": sizes("padding", padding) * 2,
        "output_padding": rest.tolist(),
        "dilations": sizes("dilation", dilation),
    }

    def convolved(x: str) -> str:
        if rows.any():
            x = g("Pad", x, g.ints([0, 0, 0, 0, 0, 0, *rows]))
        return g("ConvTranspose", x, w, b, group=groups, **window)

    return _windowed(g, x, 2, convolved)


def _pool_window(
    g: Builder, x: Symbol, count: int, size: Any, stride: Any, padding: Any, dilation: Any
) -> dict[str, Any]:
    """Runtimes disagree on ceil_mode, so the far edges are padded to give the right size."""
    given = (size, size if stride is None else stride, padding, dilation)
    kernel, steps, near, gaps = (sizes("each size", value, count) for value in given)
    lengths = _fixed(x.shape[-count:])
    axes = zip(lengths, g.result.shape[-count:], kernel, steps, near, gaps, strict=True)
    far = [max((out - 1) * s + d * (k - 1) + 1 - length - p, 0) for length, out, k, s, p, d in axes]
    return {"kernel_shape": kernel, "strides": steps, "dilations": gaps, "pads": [*near, *far]}


def _max_pool(
    count: int,
    g: Builder,
    x: Symbol,
    size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil: bool,
    with_indices: bool,
) -> Any:
    window = _pool_window(g, x, count, size, stride, padding, dilation)
    pads, kernel = window["pads"], window["kernel_shape"]
    overhangs = any(pad >= length for pad, length in zip(pads, kernel * 2, strict=True))
    if with_indices:
        _require(x.ndim == count + 2 and not overhangs, "return_indices with this window or rank")
        y, flat = g("MaxPool", x, outputs=2, **window)
        return [y, g("Mod", flat, g.cast(math.prod(x.shape[2:]), int64))]

    def pooled(x: str) -> str:
        if overhangs:  # ONNX Runtime wants less padding than kernel
            x = g("Pad", x, g.ints(window.pop("pads")), -math.inf, g.ints(range(-count, 0)))
        return g("MaxPool", x, **window)

    return _windowed(g, x, count, pooled)


TRANSLATIONS |= {"max_pool1d": partial(_max_pool, 1), "max_pool2d": partial(_max_pool, 2)}


@_translates("avg_pool2d")
def _avg_pool(
    g: Builder,
    x: Symbol,
    size: Any,
    stride: Any,
    padding: Any,
    ceil: bool,
    with_padding: bool,
    divisor: Any,
) -> str:
    window = _pool_window(g, x, 2, size, stride, padding, 1)
    del window["dilations"]
    y = _windowed(g, x, 2, lambda x: g("AveragePool", x, **window))
    # That divides by the number of real pixels. An image of ones shows what the op does instead.
    blank = ones(1, *x.shape[-2:], dtype=float64, device="cpu")
    factor = F.avg_pool2d(blank, size, stride, padding, ceil, with_padding, divisor).numpy()[0]
    return y if np.allclose(factor, 1, 0, 1e-12) else g("Mul", y, factor)


@_translates("adaptive_avg_pool2d")
def _adaptive_avg_pool(g: Builder, x: Symbol, size: Any) -> str:
    image, wanted = _fixed(x.shape[-2:]), g.result.shape[-2:]
    if wanted == (1, 1):
        return _windowed(g, x, 2, lambda x: g("GlobalAveragePool", x))
    # Each axis is pooled by a matrix, which is what the op makes of the identity.
    rows, columns = (
        F.adaptive_avg_pool2d(eye(old, dtype=float64, device="cpu")[None], (None, new)).numpy()[0]
        for old, new in zip(image, wanted, strict=True)
    )
    return g("MatMul", rows.T, g("MatMul", x, columns))


@_translates("pad")
def _pad(g: Builder, x: Symbol, pad: Any, mode: str, value: Any) -> str:
    axes = range(x.ndim - 1, x.ndim - 1 - len(pad) // 2, -1)
    if mode == "constant":
        return g("Pad", x, g.ints([*pad[::2], *pad[1::2]]), value or 0, g.ints(axes))
    y = x.name
    for i, axis in enumerate(axes):  # padding the positions shows where each element comes from
        positions = arange(*_fixed([x.shape[axis]]), device="cpu")
        y = g(
            "Gather", y, g.ints(F.pad(positions, pad[2 * i : 2 * i + 2], mode).tolist()), axis=axis
        )
    return y


@_translates("interpolate")
def _interpolate(
    g: Builder, x: Symbol, size: Any, scale: Any, mode: str, corners: Any, coordinates: Any
) -> str:
    old, new = _fixed(x.shape[2:]), _fixed(g.result.shape[2:])
    is_nearest, scales = mode == "nearest", np.divide(new, old)
    if (scales % 1 == 0).all() and (size is not None or (scales == scale).all()) and not is_nearest:
        rule = "align_corners" if corners else coordinates or "half_pixel"
        factors = g.cast([1, 1, *scales], float32)
        return g("Resize", x, None, factors, mode="linear", coordinate_transformation_mode=rule)
    # Runtimes round the other cases their own way. Resizing the positions shows the op's way.
    y = x.name
    for axis, (length, count) in enumerate(zip(old, new, strict=True), 2):
        factor = scale[axis - 2] if isinstance(scale, list | tuple) else scale
        source = F.interpolate(
            arange(length, dtype=float64, device="cpu")[None, None],
            None if size is None else count,
            factor,
            mode if is_nearest else "linear",
            corners,
            coordinates=coordinates,
        ).numpy()[0, 0]
        low = source.astype(int64)
        below = g("Gather", y, g.constant(low), axis=axis)
        if is_nearest:
            y = below
            continue
        above = g("Gather", y, g.constant(np.minimum(low + 1, length - 1)), axis=axis)
        share = (source - low).reshape(-1, *[1] * (x.ndim - axis - 1))
        y = g("Add", g("Mul", below, 1 - share), g("Mul", above, share))
    return y


# Normalisation


def _standardised(g: Builder, x: Any, axes: list[int], eps: float) -> str:
    # Measured from one of their own values, constant values have a mean of exactly 0.
    offsets = g("Sub", x, g.reduce("Max", x, axes))
    centred = g("Sub", offsets, g.reduce("Mean", offsets, axes))
    variance = g.reduce("Mean", g("Mul", centred, centred), axes)
    return g("Div", centred, _spread(g, variance, eps))


def _spread(g: Builder, variance: str, eps: float) -> str:
    """``sqrt(variance + eps)``, but infinite for 0, so that a constant channel comes out as 0."""
    spread = g("Sqrt", g("Add", variance, eps))
    return spread if eps >= _SMALL_EPS else g("Where", g("Equal", spread, 0), math.inf, spread)


def _affine(g: Builder, y: str, weight: Any, bias: Any, shape: Any) -> str:
    y = y if weight is None else g("Mul", y, g.reshape(weight, shape))
    return y if bias is None else g("Add", y, g.reshape(bias, shape))


@_translates("batch_norm")
def _batch_norm(
    g: Builder, x: Symbol, mean: Any, var: Any, weight: Any, bias: Any, training: bool,
    momentum: Any, eps: float, axis: Any, mask: Any, activation: Any, residual: Any,
    unbiased: bool, window: Any, counter: Any,
) -> str:  # fmt: skip
    _require(x.dtype.kind == "f", "an integer input")
    axes = _axes(x, axis)
    spaced = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    if training:
        _require(mean is None and mask is None, "training with running statistics or a mask")
        others = [i for i in range(x.ndim) if i not in axes]
        y = _affine(g, _standardised(g, x, others, eps), weight, bias, spaced)
    elif axes == [1] and eps >= _SMALL_EPS:
        weight, bias = weight or np.ones(mean.shape), bias or np.zeros(mean.shape)
        y = g("BatchNormalization", x, weight, bias, mean, var, epsilon=float(eps))
    else:
        spread = _spread(g, g.reshape(var, spaced), eps)
        y = _affine(g, g("Div", g("Sub", x, g.reshape(mean, spaced)), spread), weight, bias, spaced)
    y = y if residual is None else g("Add", y, residual)
    y = y if activation is None else g("Relu", y)
    if mask is None:
        return y
    valid = [1 if i in axes else size for i, size in enumerate(x.shape)]
    return g("Where", g.reshape(g.cast(mask, bool_), valid), y, 0)


@_translates("layer_norm")
def _layer_norm(g: Builder, x: Symbol, shape: Any, weight: Any, bias: Any, eps: float) -> str:
    shape = _fixed([shape] if isinstance(shape, int | Size) else shape)
    if eps < _SMALL_EPS:
        return _affine(
            g, _standardised(g, x, list(range(-len(shape), 0)), eps), weight, bias, shape
        )
    scale = weight or np.ones(shape)
    return g("LayerNormalization", x, scale, bias, axis=-len(shape), epsilon=float(eps))


@_translates("group_norm")
def _group_norm(g: Builder, x: Symbol, groups: int, weight: Any, bias: Any, eps: float) -> str:
    grouped = g.reshape(x, [x.shape[0], groups, math.prod(_fixed(x.shape[1:])) // groups])
    y = g.reshape(_standardised(g, grouped, [2], eps), x.shape)
    return _affine(g, y, weight, bias, [-1, *[1] * (x.ndim - 2)])


# Losses


def _reduced(g: Builder, losses: str, reduction: str, weight: Any = None) -> str:
    losses = losses if weight is None else g("Mul", losses, weight)
    return losses if reduction == "none" else g(f"Reduce{reduction.title()}", losses, keepdims=0)


@_translates("smooth_l1_loss")
def _smooth_l1(g: Builder, x: Symbol, target: Symbol, reduction: str, beta: float) -> str:
    size = g("Abs", g("Sub", x, target))
    if beta:
        near = g("Div", g("Mul", size, size), 2 * beta)
        size = g("Where", g("Less", size, beta), near, g("Sub", size, beta / 2))
    return _reduced(g, size, reduction)


def _binary_entropy(g: Builder, t: Symbol, yes: str, no: str, weight: Any, reduction: str) -> str:
    """From the costs of a target of 1 and of 0."""
    losses = g("Add", g("Mul", t, yes), g("Mul", g("Sub", 1, t), no))
    return _reduced(g, losses, reduction, weight)


@_translates("binary_cross_entropy")
def _bce(g: Builder, p: Symbol, target: Symbol, weight: Any, reduction: str) -> str:
    yes, no = (g("Min", g("Neg", g("Log", q)), 100) for q in (p, g("Sub", 1, p)))
    return _binary_entropy(g, target, yes, no, weight, reduction)


@_translates("binary_cross_entropy_with_logits")
def _bce_with_logits(
    g: Builder, x: Symbol, target: Symbol, weight: Any, reduction: str, positive: Any
) -> str:
    yes = g("Mul", g("Softplus", g("Neg", x)), positive or 1)
    return _binary_entropy(g, target, yes, g("Softplus", x), weight, reduction)


def _likelihood(
    kind: str, g: Builder, x: Symbol, target: Symbol, weight: Any, ignored: int, reduction: str
) -> str:
    _require(target.dtype.kind != "f" and x.ndim > 1, "a soft target, or an input without a batch,")
    _filled(x.shape)
    return g(kind, x, g.cast(target, int64), weight, ignore_index=ignored, reduction=reduction)


TRANSLATIONS |= {
    "mse_loss": lambda g, x, t, reduction: _reduced(g, g("Pow", g("Sub", x, t), 2), reduction),
    "l1_loss": lambda g, x, t, reduction: _smooth_l1(g, x, t, reduction, 0),
    "nll_loss": partial(_likelihood, "NegativeLogLikelihoodLoss"),
    "cross_entropy": partial(_likelihood, "SoftmaxCrossEntropyLoss"),
}


# float16


def _in_float32(translation: Translation) -> Translation:
    """The same, but a float16 result is computed in float32 and rounded once, as the op's is."""

    @wraps(translation)
    def widened(g: Builder, *arguments: Any) -> str:
        if g.result.dtype != float16:
            return translation(g, *arguments)
        g.results = [replace(g.result, dtype=float32)]
        return g.converted(translation(g, *arguments), float16)

    return widened


# These involve numbers, counts or squares that float16 may not hold.
for _name in (
    "add", "add_", "addcmul_", "div", "div_", "group_norm", "mul", "mul_", "normalize", "std",
    "sub", "sub_", "var",
):  # fmt: skip
    TRANSLATIONS[_name] = _in_float32(TRANSLATIONS[_name])
