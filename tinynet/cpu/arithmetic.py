"""Arithmetic and selection, with broadcasting. Small arrays are left to NumPy, which is quicker."""

from collections.abc import Callable

import numpy as np

from tinynet import portable
from tinynet._dtypes import Array, Shape
from tinynet.cpu import library
from tinynet.cpu.layouts import arranged, order_of

_SMALL = 8192  # elements


@library.remembered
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


def add(a: Array, b: Array, in_place: bool) -> Array:
    total = None
    if a.size + b.size > _SMALL and not in_place:
        total = _combined(library.kernels.add, a, b)
    elif a.size > _SMALL and np.broadcast(a, b).shape == a.shape and not np.may_share_memory(a, b):
        total = a if library.kernels.add(a, b, a) else None
    return portable.add(a, b, in_place) if total is None else total


def multiply(a: Array, b: Array) -> Array:
    product = _combined(library.kernels.multiply, a, b) if a.size + b.size > _SMALL else None
    return a * b if product is None else product


def where(condition: Array, a: Array, b: Array) -> Array:
    dtype, chosen = np.result_type(a, b), None
    if condition.size + getattr(a, "size", 1) + getattr(b, "size", 1) > _SMALL:
        chosen = _combined(
            library.kernels.where, condition, np.asarray(a, dtype), np.asarray(b, dtype)
        )
    return np.where(condition, a, b) if chosen is None else chosen
