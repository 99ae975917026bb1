"""Translations of the element-wise ops."""

import math
from functools import partial
from typing import Any

import numpy as np

from tinynet.core.dtypes import bool_, int64, result_type
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.translations import (
    TRANSLATIONS,
    in_float32,
    require,
    translates,
)


def _unary(kind: str, g: Builder, x: Any) -> str:
    return g(kind, x)


def binary(kind: str, g: Builder, a: Any, b: Any) -> str:
    if g.result.dtype == bool_:  # ONNX has no arithmetic on masks
        kind = {"Add": "Or", "Max": "Or", "Mul": "And", "Min": "And"}.get(kind, kind)
    return g(kind, a, b)


def _sum(kind: str, g: Builder, a: Any, b: Any, alpha: Any) -> str:
    return binary(kind, g, a, b if alpha == 1 else g("Mul", b, alpha))


def _compare(kind: str, g: Builder, a: Any, b: Any) -> str:
    known: list[Any] = [x if isinstance(x, Symbol | int | float) else 0 for x in (a, b)]
    require(not any(isinstance(x, list | tuple) for x in (a, b)), "a comparison with a list")
    dtype = result_type(*known)
    dtype = dtype if dtype.kind == "f" else int64
    return g(kind, g.cast(a, dtype), g.cast(b, dtype))


def _logical(kind: str, g: Builder, a: Any, b: Any) -> str:
    return g(kind if g.result.dtype == bool_ else f"Bitwise{kind}", a, b)


def _where(g: Builder, condition: Symbol, a: Any, b: Any) -> str:
    require(a is not None, "a result whose shape depends on values")
    if g.result.dtype != bool_:
        return g("Where", condition.name, a, b)
    return g("Or", g("And", condition, a), g("And", g("Not", condition), b))


for _name in ("neg", "abs", "sign", "exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid", "erf"):
    TRANSLATIONS[_name] = partial(_unary, _name.title())
for _name, _kind in {
    "eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"
}.items():  # fmt: skip
    TRANSLATIONS[_name] = partial(_compare, _kind)
for _name in ("add", "sub"):
    translates(_name, f"{_name}_")(partial(_sum, _name.title()))
for _name in ("mul", "div"):
    translates(_name, f"{_name}_")(partial(binary, _name.title()))
for _name in ("and", "or", "xor"):
    TRANSLATIONS[f"bitwise_{_name}"] = partial(_logical, _name.title())
translates("clone", "detach", "contiguous")(lambda g, x: x.name)
translates("masked_fill", "masked_fill_")(lambda g, x, mask, value: _where(g, mask, value, x))
TRANSLATIONS |= {
    "to": lambda g, x, device, dtype: g.cast(x, g.result.dtype),
    "pow": partial(binary, "Pow"),
    "maximum": partial(binary, "Max"),
    "minimum": partial(binary, "Min"),
    "where": _where,
    "ne": lambda g, a, b: g("Not", _compare("Equal", g, a, b)),
    "bitwise_not": lambda g, x: g("Not" if x.dtype == bool_ else "BitwiseNot", x),
    "logical_and": partial(binary, "And"),
    "logical_or": partial(binary, "Or"),
    "logical_not": partial(_unary, "Not"),
    "round": lambda g, x: g("Round", x) if x.dtype.kind == "f" else x.name,
    "relu": lambda g, x: g("Relu", x) if x.dtype.kind == "f" else g("Max", x, 0),
    "leaky_relu": lambda g, x, slope: g("LeakyRelu", x, alpha=float(slope)),
    "elu": lambda g, x, alpha: g("Elu", x, alpha=float(alpha)),
    "relu6": lambda g, x: g("Clip", x, 0, 6),
    "hardtanh": lambda g, x, low, high: g("Clip", x, low, high),
    "hardsigmoid": lambda g, x: g("HardSigmoid", x, alpha=1 / 6, beta=0.5),
    "hardswish": lambda g, x: g("HardSwish", x),
    "silu": lambda g, x: g("Mul", x, g("Sigmoid", x)),
    "prelu": lambda g, x, weight: g("PRelu", x, _shared(g, weight, x)),
}


@translates("clamp", "clamp_")
def _clamp(g: Builder, x: Symbol, low: Any, high: Any) -> Any:
    raised = x if low is None else g("Max", x, low)
    return raised if high is None else g("Min", raised, high)


def _shared(g: Builder, values: Symbol, x: Symbol) -> str:
    count = math.prod(values.shape)
    if count == 1:
        return g.reshape(values, [1] * x.ndim)
    runs = g("Gather", values, g.ints(np.arange(count).repeat(x.shape[1] // count).tolist()))
    return g.reshape(runs, [-1, *[1] * (x.ndim - 2)])


@translates("gelu")
def _gelu(g: Builder, x: Symbol, approximate: str) -> str:
    if approximate == "tanh":
        cubic = g("Add", x, g("Mul", g("Pow", x, 3), 0.044715))
        curve = g("Tanh", g("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        curve = g("Erf", g("Div", x, math.sqrt(2)))
    return g("Mul", g("Mul", x, g("Add", curve, 1)), 0.5)


@translates("softplus")
def _softplus(g: Builder, x: Symbol, beta: float, threshold: float) -> str:
    scaled = g("Mul", x, beta)
    return g("Where", g("Greater", scaled, threshold), x, g("Div", g("Softplus", scaled), beta))


def _softmax(kind: str, g: Builder, x: Symbol, dim: int | None, dtype: Any) -> str:
    return g(kind, x, axis=int(x.ndim not in (1, 3)) if dim is None else dim)


TRANSLATIONS |= {
    "softmax": partial(_softmax, "Softmax"),
    "log_softmax": partial(_softmax, "LogSoftmax"),
}


@translates("dropout", "dropout2d")
def _dropout(g: Builder, x: Symbol, p: float, training: bool) -> str:
    if training and p:
        raise ValueError("it is random even in eval mode; pass training=self.training")
    return x.name


in_float32("add", "add_", "div", "div_", "mul", "mul_", "sub", "sub_")
