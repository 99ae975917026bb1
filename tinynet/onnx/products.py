"""Translations of the matrix products."""

from functools import partial
from typing import Any

from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.pointwise import binary
from tinynet.onnx.translations import TRANSLATIONS, filled, translates
from tinynet.ops.products import parsed_equation

translates("matmul", "mm", "bmm")(partial(binary, "MatMul"))
TRANSLATIONS["outer"] = lambda g, a, b: g("Mul", g("Unsqueeze", a, g.ints([1])), b)


@translates("linear")
def _linear(g: Builder, x: Symbol, weight: Symbol, bias: Symbol | None) -> str:
    if x.ndim == 2 and x.dtype.kind == "f":
        return g("Gemm", x, weight, bias, transB=1)
    product = g("MatMul", x, g("Transpose", weight))
    return product if bias is None else g("Add", product, bias)


@translates("einsum")
def _einsum(g: Builder, equation: str, operands: Any) -> str:
    operands = operands[0] if isinstance(operands[0], list | tuple) else operands
    filled([size for x in operands for size in x.shape])
    terms, output = parsed_equation(equation, [x.ndim for x in operands])
    names = dict.fromkeys("".join(terms))  # letters of both cases, and digits for an ellipsis
    letters = {ord(name): ord("a") + i for i, name in enumerate(names)}
    return g("Einsum", *operands, equation=f"{','.join(terms)}->{output}".translate(letters))
