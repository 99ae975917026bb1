"""Programs: short formulas over single elements."""

import ast
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from tinynet.core.dtypes import DType, float64
from tinynet.dispatch.scalar_functions import FUNCTIONS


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
