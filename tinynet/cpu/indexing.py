"""Reading and writing at indices, and checking their range."""

import math

from tinynet.core.dtypes import Array, Index, Shape
from tinynet.core.layout import order_of
from tinynet.cpu import library
from tinynet.cpu.copying import arranged

_COMBINATIONS = ("copy", "add", "mul", "maximum", "minimum")  # as in indexing.cpp


def gather(x: Array, index: Index, shape: Shape, order: Shape | None) -> Array:
    out = library.kernels.empty(shape, x.dtype, order)
    outcome = library.kernels.gather(x, index, out)
    return outcome if outcome is NotImplemented else out


def scatter(x: Array, index: Index, values: Array, combine: str) -> None:
    # Sums may be taken in any fixed order, but of repeated writes the row-major last must stay.
    order = (
        tuple(range(values.ndim)) if combine == "copy" else order_of(values.shape, values.strides)
    )
    return library.kernels.scatter(x, index, values, _COMBINATIONS.index(combine), order)


def first_outside(x: Array, low: float, high: float, skip: int | None) -> float | None:
    x = arranged(x)
    position = library.kernels.first_outside(x, low, high, math.nan if skip is None else skip)
    return None if position < 0 else x.item(position)
