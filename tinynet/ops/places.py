"""Turning what stands between square brackets into a view and a gather, by NumPy's rules.

Where PyTorch's rules differ, :func:`set_pytorch_indexing` chooses between the two.
"""

import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from tinynet import dispatch
from tinynet.core.capture import constant
from tinynet.core.checks import broadcast_shape, checked_axis, warn
from tinynet.core.devices import is_array, transfer
from tinynet.core.dtypes import Array, Index, Shape, bool_, int64, uint8
from tinynet.core.tensor import Tensor

WHOLE = (...,)
_ALL = slice(None)
_PLAIN_BOUNDS = {int, type(None)}
_LONGEST_TUPLE = 31  # PyTorch never takes a longer list for one
_as_pytorch = False


class Place(NamedTuple):
    """Some elements of a tensor. Nothing in it can be changed by the caller afterwards."""

    view: tuple[Any, ...]  # integers, slices, None and ..., which cut out a view
    indices: Index | None = None  # what is then gathered from that view, if anything
    shape: Shape = ()  # of the gathered elements


def set_pytorch_indexing(enabled: bool) -> None:
    """Have the whole process index as PyTorch does, where that is not as NumPy does.

    A uint8 index is then a mask, integers are applied before index arrays, a short list that holds
    more than numbers stands for a tuple, and a negative step raises.
    """
    global _as_pytorch
    _as_pytorch = bool(enabled)


def place_of(x: Tensor, index: Any) -> Place:
    if _as_pytorch and isinstance(index, list) and _stands_for_tuple(index):
        index = tuple(index)
    items = [_checked_item(item) for item in (index if isinstance(index, tuple) else (index,))]
    if len(items) == 1 and is_array(rows := items[0]) and rows.dtype.kind != "b" and x.array.ndim:
        return _rows_of(x, rows)
    has_arrays = has_ellipsis = False
    for item in items:
        has_ellipsis = has_ellipsis or item is ...
        has_arrays = has_arrays or hasattr(item, "ndim")
    if not has_ellipsis:
        items.append(...)  # so that a single element is a view too, not a NumPy scalar
    return _with_arrays(x, items) if has_arrays else Place(tuple(items))


def _stands_for_tuple(items: list[Any]) -> bool:
    compound = Tensor | np.ndarray | Sequence | slice | EllipsisType | None
    return len(items) <= _LONGEST_TUPLE and any(isinstance(item, compound) for item in items)


def _rows_of(x: Tensor, rows: Array) -> Place:
    """The commonest index, for which :func:`_with_arrays` would take twice as long."""
    length, *rest = x.array.shape
    (found,) = _integer_indices(x, rows, (length,))
    followed = range(rows.ndim, rows.ndim + len(rest))
    return Place(WHOLE, (found[(..., *[None] * len(rest))], *followed), (*rows.shape, *rest))


def _checked_item(item: Any) -> Any:
    if type(item) is int or item is None or item is ...:
        return item
    if isinstance(item, slice):
        bounds = item.start, item.stop, item.step
        if _as_pytorch and item.step is not None and item.step < 0:
            raise ValueError(f"a step must be positive, as in PyTorch, but got {item}. Use flip().")
        if _PLAIN_BOUNDS.issuperset(map(type, bounds)):
            return item
        return slice(*(None if bound is None else operator.index(bound) for bound in bounds))
    if isinstance(item, Tensor) and item._shadow is not None:
        item._reveal()  # the result is laid out as its indices are
    array = item.array if isinstance(item, Tensor) else item
    if not is_array(array):
        array = constant(np.asarray(item, int64 if isinstance(item, list) and not item else None))
    if array.dtype.kind not in "biu":
        raise IndexError(f"an index must hold integers or booleans, but got {array.dtype}")
    is_bytes = array.dtype == uint8 and not isinstance(item, np.generic)
    if is_bytes and _as_pytorch:
        return dispatch.copy(array, dtype=bool_)
    if is_bytes:
        warn(
            "a uint8 index is taken as integers, but PyTorch takes it as a mask. "
            "Say which you mean with .long() or .bool()."
        )
    if array.ndim or array.dtype.kind == "b":
        return array
    return item.item() if isinstance(item, Tensor) else array.item()


def _width(item: Any) -> int:
    """How many axes of the tensor an item stands for."""
    if item is None or item is ...:
        return 0
    return item.ndim if is_array(item) and item.dtype.kind == "b" else 1


def _with_arrays(x: Tensor, items: list[Any]) -> Place:
    spare = x.ndim - sum(map(_width, items))
    if spare < 0 or sum(item is ... for item in items) > 1:
        raise IndexError(f"too many indices for a tensor of shape {x.shape}")
    view: list[Any] = []
    indices: dict[int, Array] = {}  # by axis of the view
    starts: dict[int, int] = {}  # for each array or integer among the items, its axis of the view
    axis = view_axis = 0
    for position, item in enumerate(items):
        width = spare if item is ... else _width(item)
        if type(item) is int or is_array(item):
            starts[position] = view_axis
        if is_array(item):
            for found in _integer_indices(x, item, x.array.shape[axis : axis + width]):
                indices[view_axis] = found
                view.append(_ALL if width else None)
                view_axis += 1
        else:
            view.append(item)
            view_axis += width if item is ... else int(type(item) is not int)
        axis += width
    # The indices' axes take their place if they stand side by side, and otherwise come first.
    are_adjacent = max(starts) - min(starts) + 1 == len(starts)
    start = starts[min(starts)] * are_adjacent
    if _as_pytorch:
        start = _start_in_pytorch(list(indices))
    elif start != _start_in_pytorch(list(indices)):
        warn(
            "an integer and an index array with a slice between them put the array's axes first, "
            "as in NumPy, but not in PyTorch. Index in two steps, as in x[0][:, [1, 2]]."
        )
    index, shape = _gather_index(x.array[tuple(view)].shape, indices, start)
    is_whole = all(item is ... or item == _ALL for item in view)
    return Place(WHOLE if is_whole else tuple(view), index, shape)


def _start_in_pytorch(axes: list[int]) -> int:
    """PyTorch applies the integers first, so only the arrays need stand side by side."""
    return axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0


def _integer_indices(x: Tensor, item: Array, sizes: Shape) -> list[Array]:
    """Indices from 0, on the device of x, for each of the axes with these `sizes`."""
    if item.dtype.kind == "b":
        if item.shape != sizes:
            raise IndexError(f"a boolean index of shape {item.shape} does not match axes {sizes}")
        found = list(dispatch.nonzero(item if item.ndim else item[None]))
    else:
        found = [dispatch.copy(item, dtype=int64)]
        dispatch.check_range("index", found[0], -sizes[0], sizes[0] - 1)
        _from_start(found[0], sizes[0])
    return [transfer(array, x.device) for array in found]


def _gather_index(view: Shape, indices: dict[int, Array], start: int) -> tuple[Index, Shape]:
    """The index and the result's shape, in which the axes of `indices` begin at `start`."""
    try:
        block = broadcast_shape(list(indices.values()))
    except ValueError as error:
        raise IndexError(f"the index arrays' {error}") from None
    others = [axis for axis in range(len(view)) if axis not in indices]
    before, after = others[:start], others[start:]
    index: dict[int, Any] = {axis: place for place, axis in enumerate(before)}
    index |= {axis: place for place, axis in enumerate(after, start + len(block))}
    index |= {axis: array[(..., *[None] * len(after))] for axis, array in indices.items()}
    shape = (*(view[axis] for axis in before), *block, *(view[axis] for axis in after))
    return tuple(index[axis] for axis in range(len(view))), shape


def along_axis(x: Tensor, dim: int, index: Tensor) -> Place:
    """The elements that `gather` reads and `scatter` writes."""
    shape, wanted = x.array.shape or (1,), index.array.shape or (1,)
    axis = checked_axis(dim, len(shape))
    others = [i for i in range(len(shape)) if i != axis]
    if len(wanted) != len(shape) or any(wanted[i] > shape[i] for i in others):
        raise ValueError(
            f"index must fit inside the input on every axis but {dim}, "
            f"but their shapes are {wanted} and {shape}"
        )
    indices = checked_indices("index", index, shape[axis])
    return Place(_with_an_axis(x), (*others[:axis], indices, *others[axis:]), indices.shape)


def slices_of(x: Tensor, dim: int, index: Tensor, from_end: bool = False) -> Place:
    """The elements that `index_select` reads and `index_copy` writes."""
    shape = x.array.shape or (1,)
    axis = checked_axis(dim, len(shape))
    if index.array.ndim > 1:
        raise ValueError(f"index must have one axis, but has shape {index.shape}")
    indices = checked_indices("index", index, shape[axis], from_end=from_end).reshape(-1)
    sliced = (*shape[:axis], len(indices), *shape[axis + 1 :])
    return Place(_with_an_axis(x), slices_at(len(shape), axis, indices), sliced)


def slices_at(ndim: int, axis: int, indices: Array) -> Index:
    """The index for whole slices along `axis`, from a vector of their numbers."""
    column = indices[(..., *[None] * (ndim - axis - 1))]
    return (*range(axis), column, *range(axis + 1, ndim))


def _with_an_axis(x: Tensor) -> tuple[Any, ...]:
    """Along an axis, a single number counts as a vector."""
    return WHOLE if x.array.ndim else (None,)


def checked_indices(
    what: str, indices: Tensor, size: int, skip: int | None = None, from_end: bool = False
) -> Array:
    """A private int64 copy of `indices`, each of which is in range or equals `skip`.

    With `from_end`, negative ones are allowed, and are turned into those that they stand for.
    """
    if indices.array.dtype.kind not in "iu":
        raise TypeError(f"each {what} must be an integer, but got {indices.dtype}. Use .long().")
    array = dispatch.copy(indices.array, dtype=int64)
    dispatch.check_range(what, array, -size if from_end else 0, size - 1, skip)
    return _from_start(array, size) if from_end else array


def _from_start(indices: Array, size: int) -> Array:
    return dispatch.map("where(a < 0, a + b, a)", indices, size, out=indices)
