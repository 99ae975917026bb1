"""Sorting and searching, along dense rows."""

from tinynet.core.dtypes import Array, int64
from tinynet.core.layout import ending_in
from tinynet.cpu import library
from tinynet.cpu.copying import arranged


def sort(x: Array, axis: int, descending: bool, count: int) -> Array:
    if not count or x.shape[axis] >= 2**32:  # the kernel's positions have 32 bits
        return NotImplemented
    order = ending_in(axis, x.ndim)
    positions = library.kernels.empty((*x.shape[:axis], count, *x.shape[axis + 1 :]), int64, order)
    library.kernels.sort(arranged(x, order), x.shape[axis], descending, count, positions)
    return positions


def search(ordered: Array, values: Array, right: bool) -> Array:
    places = library.kernels.empty(values.shape, int64)
    library.kernels.search(arranged(ordered), ordered.shape[-1], arranged(values), right, places)
    return places
