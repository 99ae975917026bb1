"""Arithmetic and selection, with broadcasting. Small arrays are left to NumPy, which is quicker."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tinynet import portable
from tinynet.core.dtypes import Array, Shape
from tinynet.cpu import library
from tinynet.cpu.layouts import arranged, order_of
from tinynet.cpu.signatures import remembered

_KINDS = ["add", "sub", "mul", "div"]  # as in broadcast.cpp
SMALL = 8192  # elements


@remembered
def _result_layout(*operands: Array) -> tuple[Shape, Shape | None]:
    """The shape, and the order of the first operand that has all of it."""
    shape = np.broadcast(*operands).shape
    whole = [x for x in operands if x.shape == shape and 0 not in x.strides]
    return shape, order_of(shape, whole[0].strides) if whole else None


def _combined(kernel: Callable[..., bool], *operands: Array) -> Array:
    """The kernel's result, or None if the strides do not suit it."""
    shape, order = _result_layout(*operands)
    result = library.kernels.empty(shape, operands[-1].dtype, order)
    if kernel(*operands, result):
        return result
    aligned = [arranged(x, order) if x.shape == shape else x for x in operands]
    return result if kernel(*aligned, result) else None


def _typed(a: Array, b: Array) -> tuple[Array, Array]:
    dtype = np.result_type(a, b)
    return np.asarray(a, dtype), np.asarray(b, dtype)


def arithmetic(kind: str, a: Array, b: Array, in_place: bool) -> Array:
    result = None
    if getattr(a, "size", 1) + getattr(b, "size", 1) > SMALL:
        kernel, (a, b) = partial(library.kernels.arithmetic, _KINDS.index(kind)), _typed(a, b)
        if not in_place:
            result = _combined(kernel, a, b)
        elif np.broadcast(a, b).shape == a.shape and not np.may_share_memory(a, b):
            result = a if kernel(a, b, a) else None
    return portable.arithmetic(kind, a, b, in_place) if result is None else result


def where(condition: Array, a: Array, b: Array) -> Array:
    result = None
    if condition.size + getattr(a, "size", 1) + getattr(b, "size", 1) > SMALL:
        result = _combined(library.kernels.where, condition, *_typed(a, b))
    return portable.where(condition, a, b) if result is None else result
