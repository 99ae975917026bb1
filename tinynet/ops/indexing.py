"""Reading elements by index. The gradient of a read adds at the same index, and vice versa."""

import math
import operator
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd.recording import op, record
from tinynet.autograd.views import record_view
from tinynet.core import devices
from tinynet.core.checks import checked_axis
from tinynet.core.dtypes import Array, Shape, int64
from tinynet.core.tensor import Tensor, wrap

Index = tuple[Any, ...]


def checked_index(x: Tensor, index: Any) -> tuple[Index, bool]:
    """`index` as a tuple that no one else can change, and whether it cuts out a view."""
    items, is_view = [], True
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, slice):
            bounds = (item.start, item.stop, item.step)
            item = slice(*(None if i is None else operator.index(i) for i in bounds))
        elif not (type(item) is int or item is None or item is Ellipsis):
            item = item.array if isinstance(item, Tensor) else item
            if not devices.is_array(item):
                item = np.asarray(item, int64 if isinstance(item, list) and not item else None)
            if item.dtype.kind not in "biu":
                raise IndexError(f"an index must hold integers or booleans, but got {item.dtype}")
            if item.ndim == 0 and item.dtype.kind != "b":
                item = int(item)
            else:
                item = item if isinstance(item, np.ndarray) else devices.transfer(item, x.device)
                item, is_view = item.copy(), False
        items.append(item)
    if not any(item is Ellipsis for item in items):
        items.append(Ellipsis)  # so that a single element is a view too, not a NumPy scalar
    if is_view:
        return tuple(items), True
    place = x.device
    if place.type == "cuda":
        items = _within_bounds(items, x.shape)
    return tuple(devices.transfer(i, place) if devices.is_array(i) else i for i in items), False


def _within_bounds(items: list[Any], shape: Shape) -> list[Any]:
    """`items`, checked, with masks as integers. CuPy wraps a bad index, and takes one mask."""
    is_mask = [devices.is_array(item) and item.dtype.kind == "b" for item in items]
    widths = [
        item.ndim if mask else int(item is not None and item is not Ellipsis)
        for item, mask in zip(items, is_mask, strict=True)
    ]
    if sum(widths) > len(shape) or sum(item is Ellipsis for item in items) > 1:
        raise IndexError(f"too many indices for a tensor of shape {shape}")
    checked: list[Any] = []
    axis = 0
    for item, mask, width in zip(items, is_mask, widths, strict=True):
        sizes = shape[axis : axis + width]
        axis += len(shape) - sum(widths) if item is Ellipsis else width
        if mask and item.shape != sizes:
            raise IndexError(f"a boolean index of shape {item.shape} does not match axes {sizes}")
        if width and not mask and not isinstance(item, slice):
            values = np.array([item]) if isinstance(item, int) else item.astype(int64, copy=False)
            dispatch.check_range("index", values, -sizes[0], sizes[0] - 1)
            item = item if isinstance(item, int) else values
        checked += item.nonzero() if mask and width else [item]
    return checked


def assign(array: Array, index: Index, values: Any) -> None:
    """``array[index] = values``. Where an index repeats the last value stays, on a GPU too."""
    if not isinstance(array, np.ndarray) and devices.is_array(values):
        xp = devices.namespace(array)
        if any(map(devices.is_array, index)):  # every writer to a place brings the last's value
            last = xp.zeros(array.shape, np.uint64)
            shape = last[index].shape
            xp.maximum.at(last, index, xp.arange(math.prod(shape), dtype=np.uint64).reshape(shape))
            values = xp.broadcast_to(values, shape).reshape(-1)[last[index].astype(int64)]
        elif xp.may_share_memory(array, values):  # CuPy's plain copy does not allow for overlap
            values = values.copy()
    array[index] = values


@op
def getitem(input: Tensor, index: Any) -> Tensor:
    """``input[index]``, by NumPy's rules: integers and slices give a view, arrays a copy."""
    index, is_view = checked_index(input, index)
    shape = input.array.shape

    def gradient(grad: Tensor) -> Tensor:
        return _added_at(grad, index, shape, is_view)

    if is_view:
        return record_view("getitem", input, lambda x: x[index], gradient)
    return record("getitem", input.array[index], (input,), gradient)


def _added_at(values: Tensor, index: Index, shape: Shape, is_view: bool) -> Tensor:
    total = dispatch.zeros(values.array, shape)
    if is_view:
        total[index] = values.array
    else:
        values.xp.add.at(total, index, values.array)  # an index may repeat
    return record("scatter_add", total, (values,), lambda grad: getitem(grad, index))


def checked_indices(what: str, indices: Tensor, size: int, skip: int | None = None) -> Array:
    """A private int64 copy of `indices`, each of which is in range or equals `skip`."""
    if indices.array.dtype.kind not in "iu":
        raise TypeError(f"each {what} must be an integer, but got {indices.dtype}. Use .long().")
    array = indices.array.astype(int64)
    dispatch.check_range(what, array, 0, size - 1, skip)
    return array


@op
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For each element of `index`, the element of `input` with that index along `dim`."""
    shape, xp = input.array.shape, input.xp
    axis = checked_axis(dim, len(shape))
    sizes = enumerate(zip(index.array.shape, shape, strict=False))
    if index.ndim != len(shape) or any(i != axis and a > b for i, (a, b) in sizes):
        raise ValueError(
            f"index must fit inside the input on every axis but {dim}, "
            f"but their shapes are {index.shape} and {shape}"
        )
    if type(index.array) is not type(input.array):
        devices.check_same_device("gather", input.array, index.array)
    grid = list(xp.ix_(*(xp.arange(size) for size in index.shape)))
    grid[axis] = checked_indices("index", index, shape[axis])
    places = tuple(grid)
    return record(
        "gather", input.array[places], (input,), lambda g: _added_at(g, places, shape, False)
    )


@op
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that the 1-d `index` lists."""
    axis = checked_axis(dim, input.array.ndim)
    if index.array.ndim > 1:
        raise ValueError(f"index must have one axis, but has shape {index.shape}")
    return take(input, checked_indices("index", index, input.shape[axis]).reshape(-1), axis)


def take(x: Tensor, indices: Array, axis: int) -> Tensor:
    """:func:`index_select` for int64 indices that are known to be good."""
    size = x.shape[axis]
    if type(indices) is not type(x.array):  # CuPy would fetch them without a word
        devices.check_same_device("index_select", x.array, indices)

    def gradient(grad: Tensor) -> Tensor:
        total = dispatch.index_add(grad.array, indices, axis, size)
        return record("index_add", total, (grad,), lambda outer: take(outer, indices, axis))

    return record("index_select", x.array.take(indices, axis), (x,), gradient)


@op
def embedding(
    input: Tensor, weight: Tensor, padding_idx: int | None = None, *, skip_index: int | None = None
) -> Tensor:
    """The row of `weight` for each id in `input`.

    Row `padding_idx` gets no gradient. An id equal to `skip_index` gives a row of zeros.
    """
    if weight.array.ndim != 2:
        raise ValueError(f"weight must be (ids, features), but has shape {weight.shape}")
    size, xp = len(weight), weight.xp
    ids = checked_indices("id", input, size, skip_index).reshape(-1)
    rows = take(weight, ids if skip_index is None else xp.where(ids == skip_index, 0, ids), 0)
    if padding_idx is not None:
        if not -size <= padding_idx < size:
            raise IndexError(f"padding_idx {padding_idx} is out of range for {size} rows")
        rows = rows.detach().where(wrap(ids[:, None] == padding_idx % size), rows)
    if skip_index is not None:
        rows = rows.masked_fill(wrap(ids[:, None] == skip_index), 0)
    return rows.reshape(*input.shape, weight.shape[1])


@op
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last axis that is 1 at each label and 0 elsewhere, in int64."""
    classes = int(tensor.array.max()) + 1 if num_classes == -1 else num_classes
    labels = checked_indices("label", tensor, classes)
    return wrap((labels[..., None] == tensor.xp.arange(classes)).astype(int64))
