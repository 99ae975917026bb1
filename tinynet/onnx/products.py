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
    # ONNX does not broadcast an axis of size 1.
    axes = [pair for term, x in zip(terms, operands) for pair in zip(term, x.shape)]  # noqa: B905
    sizes = dict.fromkeys(names, 1) | {name: size for name, size in axes if size != 1}
    shapes = [tuple(sizes[name] for name in term) for term in terms]
    pairs = zip(operands, shapes, strict=True)
    operands = [x if x.shape == shape else g("Expand", x, g.ints(shape)) for x, shape in pairs]
    return g("Einsum", *operands, equation=f"{','.join(terms)}->{output}".translate(letters))


@translates("cross")
def _cross(g: Builder, a: Symbol, b: Symbol, dim: int | None) -> str:
    axis = g.result.shape.index(3) if dim is None else dim
    following, last = (
        [g("Gather", x, g.ints(order), axis=axis) for x in (a, b)]
        for order in ([1, 2, 0], [2, 0, 1])
    )
    return g("Sub", g("Mul", following[0], last[1]), g("Mul", last[0], following[1]))
