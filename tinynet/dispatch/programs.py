"""Programs: short formulas over single elements, and the table of functions that they call."""

import ast
import importlib
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tinynet.core.dtypes import DType, float64


def _sigmoid(xp: Any, x: Any) -> Any:
    small = xp.exp(-xp.abs(x))  # never overflows
    return xp.where(x >= 0, xp.ones_like(small), small) / (1 + small)


def _special(name: str) -> Callable[[Any, Any], Any]:
    """A function that NumPy lacks, but Python's math and CuPy's SciPy have."""

    def apply(xp: Any, x: Any) -> Any:
        if xp is np:
            return np.vectorize(getattr(math, name), [float])(x)
        return getattr(importlib.import_module("cupyx.scipy.special"), name)(x)

    return apply


def _divided(xp: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Python's divmod, of floats. CuPy's own takes the floor of a / b, which may have rounded."""
    rest = xp.fmod(a, b)
    quotient = xp.rint(xp.subtract(a, rest) / b)
    is_short = (rest != 0) & ((rest < 0) != (b < 0))
    quotient = xp.where(xp.equal(b, 0), xp.divide(a, b), xp.where(is_short, quotient - 1, quotient))
    return quotient, xp.where(is_short, rest + b, rest)


def _floor_divide(xp: Any, a: Any, b: Any) -> Any:
    return xp.floor_divide(a, b) if xp is np or a.dtype.kind != "f" else _divided(xp, a, b)[0]


def _remainder(xp: Any, a: Any, b: Any) -> Any:
    return xp.remainder(a, b) if xp is np or a.dtype.kind != "f" else _divided(xp, a, b)[1]


def _normal_cdf(xp: Any, x: Any) -> Any:
    return _special("erfc")(xp, x * -math.sqrt(0.5)) / 2


def _gelu_slope(xp: Any, x: Any) -> Any:
    return _normal_cdf(xp, x) + x * xp.exp(x * x / -2) / math.sqrt(2 * math.pi)


def _silu_slope(xp: Any, x: Any) -> Any:
    gate = _sigmoid(xp, x)
    return gate * (1 + x * (1 - gate))


class ScalarFunction(NamedTuple):
    portable: str | Callable[..., Any]  # its name in NumPy and CuPy, or a function of xp and more
    arity: int = 1
    takes: str = "biuf"  # the kinds of dtype, as NumPy writes them
    gives: str = "same"  # or "bool", or "float", for which integers are converted first


FUNCTIONS = {
    "copy": ScalarFunction(lambda xp, x: x),
    "where": ScalarFunction(lambda xp, test, a, b: xp.where(test != 0, a, b), 3),
    "add": ScalarFunction("add", 2),
    "sub": ScalarFunction("subtract", 2, "iuf"),
    "mul": ScalarFunction("multiply", 2),
    "div": ScalarFunction("divide", 2, gives="float"),
    "floor_divide": ScalarFunction(_floor_divide, 2),
    "remainder": ScalarFunction(_remainder, 2),
    "pow": ScalarFunction("power", 2),
    "maximum": ScalarFunction("maximum", 2),
    "minimum": ScalarFunction("minimum", 2),
    "neg": ScalarFunction("negative", 1, "iuf"),
    "abs": ScalarFunction("abs"),
    "sign": ScalarFunction("sign", 1, "iuf"),
    "round": ScalarFunction("rint", gives="float"),
    "floor": ScalarFunction("floor", gives="float"),
    "sqrt": ScalarFunction("sqrt", gives="float"),
    "exp": ScalarFunction("exp", gives="float"),
    "expm1": ScalarFunction("expm1", gives="float"),
    "log": ScalarFunction("log", gives="float"),
    "log1p": ScalarFunction("log1p", gives="float"),
    "sin": ScalarFunction("sin", gives="float"),
    "cos": ScalarFunction("cos", gives="float"),
    "tanh": ScalarFunction("tanh", gives="float"),
    "sigmoid": ScalarFunction(_sigmoid, gives="float"),
    "erf": ScalarFunction(_special("erf"), gives="float"),
    "erfc": ScalarFunction(_special("erfc"), gives="float"),
    # These could be formulas, but whole nets wait on them, and one step takes half the time.
    "leak": ScalarFunction(lambda xp, a, b, slope: xp.where(a > 0, b, b * slope), 3, gives="float"),
    "gelu": ScalarFunction(lambda xp, x: x * _normal_cdf(xp, x), gives="float"),
    "gelu_slope": ScalarFunction(_gelu_slope, gives="float"),
    "silu": ScalarFunction(lambda xp, x: x * _sigmoid(xp, x), gives="float"),
    "silu_slope": ScalarFunction(_silu_slope, gives="float"),
    "eq": ScalarFunction("equal", 2, gives="bool"),
    "ne": ScalarFunction("not_equal", 2, gives="bool"),
    "lt": ScalarFunction("less", 2, gives="bool"),
    "le": ScalarFunction("less_equal", 2, gives="bool"),
    "gt": ScalarFunction("greater", 2, gives="bool"),
    "ge": ScalarFunction("greater_equal", 2, gives="bool"),
    "logical_and": ScalarFunction("logical_and", 2, gives="bool"),
    "logical_or": ScalarFunction("logical_or", 2, gives="bool"),
    "logical_not": ScalarFunction("logical_not", gives="bool"),
    "bitwise_and": ScalarFunction("bitwise_and", 2, "biu"),
    "bitwise_or": ScalarFunction("bitwise_or", 2, "biu"),
    "bitwise_xor": ScalarFunction("bitwise_xor", 2, "biu"),
    "bitwise_not": ScalarFunction("invert", 1, "biu"),
}


class Symbol:
    """Stands for an array while a formula is written down: an input, or a function of Terms."""

    function: str
    arguments: "tuple[Term, ...]"
    shape, strides, ndim, size, itemsize = (), (), 0, 1, 8

    def __init__(self, function: str = "input", *arguments: "Term", dtype: DType = float64) -> None:
        match function, arguments:
            case "where", (Symbol(function="ne", arguments=(test, 0)), a, b):
                arguments = test, a, b  # it compares with 0 anyway
        self.function, self.arguments, self.dtype = function, arguments, dtype


Term: TypeAlias = Symbol | float


class Program:
    """The steps that lead from `inputs` to `result`, each once.

    A step is a function's name and the slots of its arguments. The slots hold the inputs, then the
    constants, then the result of each step in turn. The last step gives the program's result.
    """

    def __init__(self, inputs: Sequence[Symbol], result: Term) -> None:
        if not isinstance(result, Symbol) or result.function == "input":
            result = Symbol("copy", result)
        symbols: dict[Symbol, None] = {}
        _list_in_order(result, inputs, symbols)
        terms = [term for symbol in symbols for term in symbol.arguments]
        constants = {repr(term): term for term in terms if not isinstance(term, Symbol)}
        slots: dict[Symbol | str, int] = {symbol: i for i, symbol in enumerate(inputs)}
        slots |= {text: i for i, text in enumerate(constants, len(inputs))}
        steps: dict[tuple[str, tuple[int, ...]], int] = {}
        for symbol in symbols:
            keys = [term if isinstance(term, Symbol) else repr(term) for term in symbol.arguments]
            step = symbol.function, tuple(slots[key] for key in keys)
            if symbol.function == "copy" and symbol is not result:
                slots[symbol] = slots[keys[0]]
            else:
                slots[symbol] = steps.setdefault(step, len(inputs) + len(constants) + len(steps))
        self.input_count, self.constants = len(inputs), tuple(constants.values())
        self.steps = tuple(steps)

    def reads(self, position: int) -> bool:
        """Whether the result depends on this input."""
        return any(position in slots for _, slots in self.steps)

    def evaluate(self, apply: Callable[..., Any], values: Sequence[Any]) -> Any:
        """The result, given the inputs and constants, and ``apply(name, *arguments)``."""
        values = list(values)
        for name, slots in self.steps:
            values.append(apply(name, *(values[slot] for slot in slots)))
        return values[-1]


def _list_in_order(term: Term, inputs: Sequence[Symbol], found: dict[Symbol, None]) -> None:
    if isinstance(term, Symbol) and term not in found and term not in inputs:
        for argument in term.arguments:
            _list_in_order(argument, inputs, found)
        found[term] = None


_NAMES = "abcdefghijklmnopqrstuvwxyz"
_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow",
    ast.FloorDiv: "floor_divide", ast.Mod: "remainder",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
}  # fmt: skip


@lru_cache(maxsize=1024)
def parsed(text: str, input_count: int) -> Program:
    """The program for a function's name, or for an expression of the inputs a, b, c, ..."""
    inputs = dict(zip(_NAMES, (Symbol() for _ in range(input_count)), strict=False))

    def term(node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.UnaryOp(ast.USub(), operand):
                return Symbol("neg", term(operand))
            case ast.Name(name) if name in inputs:
                return inputs[name]
            case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]) if type(sign) in _OPERATORS:
                return Symbol(_OPERATORS[type(sign)], term(a), term(b))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                if len(arguments) == FUNCTIONS[name].arity:
                    return Symbol(name, *map(term, arguments))
        raise ValueError(
            f"map: a formula is made of numbers, operators, the inputs {list(inputs)} and "
            f"{list(FUNCTIONS)}, but {text!r} has {ast.unparse(node)!r}"
        )

    try:
        tree = ast.parse(f"{text}({', '.join(inputs)})" if text in FUNCTIONS else text, mode="eval")
    except SyntaxError:
        raise ValueError(f"map: a formula is a Python expression, but got {text!r}") from None
    return Program(list(inputs.values()), term(tree.body))
