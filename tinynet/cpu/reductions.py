"""Reductions."""

from tinynet.core.dtypes import Array, DType, Shape
from tinynet.cpu import library
from tinynet.cpu.pointwise import Code, identity

_KERNEL_KINDS = {"any": "max", "all": "min", "mean": "sum"}


def reduce(
    kind: str, code: Code, inputs: tuple[Array | float, ...], kept: Shape, count: int, dtype: DType
) -> Array:
    """The result has the shape `kept`, and each of its elements comes from `count` values."""
    out, divisor = library.kernels.empty(kept, dtype), count if kind == "mean" else 1
    outcome = library.kernels.reduce(*code, inputs, _KERNEL_KINDS.get(kind, kind), divisor, out)
    return outcome if outcome is NotImplemented else out


def summed(parts: Array) -> Array:
    """The sum over the first axis of a kernel's partial results."""
    kept = (1, *parts.shape[1:])
    return reduce("sum", identity(parts.dtype), (parts,), kept, len(parts), parts.dtype)[0]
