"""Translations of the primitives `map` and `reduce`, and so of every op that is a formula."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tinynet.core.dtypes import DType, bool_, float32, float64, int64
from tinynet.dispatch.programs import parsed
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import filled, require, translates

_SAME_NAME = (
    "abs acos acosh add asin asinh atan atanh ceil cos cosh div erf exp floor log mul neg pow "
    "round sign sin sinh sqrt sub tan tanh"
)
_NODES = {name: name.title() for name in _SAME_NAME.split()} | {
    "maximum": "Max", "minimum": "Min", "bitwise_and": "BitwiseAnd", "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor", "bitwise_not": "BitwiseNot",
}  # fmt: skip
_TESTS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}
_LOGIC = {"logical_and": "And", "logical_or": "Or", "logical_not": "Not"}
_LOGICAL = {"any": "Max", "all": "Min"}
_ON_MASKS = {"add": "maximum", "bitwise_not": "logical_not"}

_IS_NEGATIVE = "logical_or({0} < 0, 1 / {0} < 0)"  # -0 too
_ERFC_FRACTION = "a + 0.5 / (a + 1 / (a + 1.5 / (a + 2 / (a + 2.5 / (a + 3 / (a + 3.5 / a))))))"
# The functions that ONNX lacks, in terms of the others.
_FORMULAS = {
    "ne": "logical_not(a == b)",
    "trunc": "where(a < 0, ceil(a), floor(a))",
    "remainder": "where(sign(fmod(a, b)) * sign(b) < 0, fmod(a, b) + b, fmod(a, b))",
    "copysign": f"where({_IS_NEGATIVE.format('b')}, -abs(a), abs(a))",
    "atan2": f"where(a == 0, a, atan(a / b)) + where({_IS_NEGATIVE.format('b')}, "
    f"where(a == 0, copysign({math.pi}, a), sign(a) * {math.pi}), 0)",
    "hypot": "where(a == 0, abs(b), maximum(abs(a), abs(b)) * sqrt(1 + "
    "(minimum(abs(a), abs(b)) / maximum(abs(a), abs(b))) ** 2))",
    "exp2": "2 ** a",
    "log2": f"log(a) / {math.log(2)}",
    "log10": f"log(a) / {math.log(10)}",
    # Dividing by what the rounded argument really is puts the lost digits back.
    "log1p": "where(1 + a == 1, a, where(a > 1, log(1 + a), log(1 + a) * a / (1 + a - 1)))",
    "expm1": "where(exp(a) == 1, a, where(abs(a) > 1, exp(a) - 1, (exp(a) - 1) * a / log(exp(a))))",
    "sigmoid": "1 / (1 + exp(-a))",  # ONNX Runtime's own is coarse near 0
    "erfc": f"where(a < 2, 1 - erf(a), exp(-a * a) / {math.sqrt(math.pi)} / ({_ERFC_FRACTION}))",
    "leak": "where(a > 0, b, b * c)",
    "gelu": f"a * (1 + erf(a * {math.sqrt(0.5)})) / 2",
    "silu": "a * sigmoid(a)",
    "lerp": "where(c < 0.5, a + c * (b - a), b - (1 - c) * (b - a))",
    "logical_xor": "logical_not(a) != logical_not(b)",
    "clamp": "minimum(maximum(a, b), c)",
    "hardsigmoid": "minimum(maximum(a + 3, 0), 6) / 6",
    "hardswish": "a * minimum(maximum(a + 3, 0), 6) / 6",
}


def _evaluated(g: Builder, steps: Sequence[Any], slots: Sequence[Any], dtype: DType) -> Any:
    """The result of a program's steps in `dtype`, or as a mask if it ends in a test."""
    slots = list(slots)
    for name, arguments in steps:
        slots.append(_applied(g, name, [slots[i] for i in arguments], dtype))
    return slots[-1]


def _applied(g: Builder, name: str, terms: list[Any], dtype: DType) -> Any:
    if name == "copy":
        return terms[0]
    if name in _FORMULAS:
        program = parsed(_FORMULAS[name], len(terms))
        return _evaluated(g, program.steps, [*terms, *program.constants], dtype)
    if name in _LOGIC:
        return Symbol(g(_LOGIC[name], *(g.cast(x, bool_) for x in terms)), (), bool_)
    names = [g.cast(x, dtype) for x in terms]
    if name in _TESTS:
        return Symbol(g(_TESTS[name], *names), (), bool_)
    if name == "where":
        result = g("Where", g.cast(terms[0], bool_), *names[1:])
    elif name == "fmod":
        result = g("Mod", *names, fmod=1) if dtype.kind == "f" else _whole_rest(g, *names)
    elif name == "floor_divide":
        result = _floor_divide(g, terms, dtype)
    else:
        require(name in _NODES, f"the function {name}")
        result = g(_NODES[name], *names)
    return Symbol(result, (), dtype)


def _whole_rest(g: Builder, a: str, b: str) -> str:
    """ONNX Runtime's fmod takes integers through floats, which loses the digits of large ones."""
    return g("Sub", a, g("Mul", g("Div", a, b), b))


def _floor_divide(g: Builder, terms: list[Any], dtype: DType) -> str:
    exact = "(a - remainder(a, b)) / b"
    program = parsed(f"where(b == 0, a / b, round({exact}))" if dtype.kind == "f" else exact, 2)
    return _evaluated(g, program.steps, [*terms, *program.constants], dtype).name


@translates("dispatch.map")
def _map(g: Builder, steps: Sequence[Any], slots: Sequence[Any], computed: DType) -> str:
    wide = max(computed, float32) if computed.kind == "f" else int64
    require(computed != "uint64", "arithmetic on uint64")
    if computed == bool_:
        steps = [(_ON_MASKS.get(name, name), arguments) for name, arguments in steps]
    if wide != computed:
        slots = [Symbol(g.cast(x, computed), (), computed) for x in slots]
    result = g.cast(_evaluated(g, steps, slots, wide), g.result.dtype)
    used = {slot for _, arguments in steps for slot in arguments}
    if any(isinstance(x, Symbol) and i not in used for i, x in enumerate(slots)):
        return g("Expand", result, g.ints(g.result.shape))
    return result


@translates("dispatch.reduce")
def _reduce(
    g: Builder, steps: Any, slots: Sequence[Any], computed: DType, kind: str, axes: list[int]
) -> str:
    require(not kind.startswith("arg"), kind)
    result, shapes = g.result, [x.shape[::-1] for x in slots if isinstance(x, Symbol)]
    shape = [
        next((sizes[i] for sizes in shapes if i < len(sizes) and sizes[i] != 1), 1)
        for i in reversed(range(max(map(len, shapes))))
    ]
    filled([shape[axis] for axis in axes])
    dtype = max(computed, float32) if computed.kind == "f" else int64
    dtype = float64 if result.dtype == float64 else dtype
    g.results = [replace(result, shape=tuple(shape), dtype=bool_ if kind in _LOGICAL else dtype)]
    values = g.converted(_map(g, steps, slots, computed), dtype)
    keepdim = result.ndim == len(shape)
    reduced = g.reduce(_LOGICAL.get(kind, kind.title()), values, sorted(axes), keepdim)
    return g.cast(Symbol(reduced, (), dtype), result.dtype)
