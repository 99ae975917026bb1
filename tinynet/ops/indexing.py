"""Reading elements by index. The gradient of a read adds at the same index, and vice versa."""

from typing import Any

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import promise, promised
from tinynet.autograd.views import record_slice
from tinynet.core.dtypes import Array, Index, Shape, int64
from tinynet.core.layout import common_order, order_of
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.places import WHOLE, Place, along_axis, checked_indices, place_of, slices_of


@op(operator="getitem")
def getitem(input: Tensor, index: Any) -> Tensor:
    """``input[index]``, by NumPy's rules: integers and slices give a view, arrays a copy."""
    place = place_of(input, index)
    result = read(input, place)
    if place.indices is None or result.ndim < 2:
        return result
    return promise(result, _order_gathered(promised(input)[place.view], place.indices, place.shape))


def _order_gathered(source: Array, index: Index, shape: Shape) -> Shape:
    """PyTorch lays out an indexed result as if the source and the indices were its operands."""
    strides, layouts = [0] * len(shape), []
    for entry, stride in zip(index, source.strides, strict=True):
        if isinstance(entry, int):
            strides[entry] = stride
        else:
            layouts.append((entry.shape, entry.strides))
    return common_order(len(shape), ((shape, tuple(strides)), *layouts))


def read(x: Tensor, place: Place) -> Tensor:
    view, index, shape = place
    if index is None or view is not WHOLE:
        x = record_slice(x, lambda array: array[view])
    return x if index is None else gathered(x, index, shape)


def gathered(x: Tensor, index: Index, shape: Shape, order: Shape | None = None) -> Tensor:
    """`dispatch.gather`, with a gradient. The index must be in range, and no one else's."""
    whole = x.array.shape
    values = dispatch.gather(x.array, index, shape, order)
    return record(
        "gather", values, (x,), lambda grad: added_at(grad, index, whole, order), saved=()
    )


def added_at(values: Tensor, index: Index, whole: Shape, order: Shape | None) -> Tensor:
    """Zeros of shape `whole`, with `values` added where :func:`gathered` would read them."""
    shape, total = values.array.shape, dispatch.empty(whole, values.dtype, values.device, order)
    dispatch.scatter(dispatch.map("copy", 0, out=total), index, values.array, add=True)
    return record(
        "scatter_add", total, (values,), lambda grad: gathered(grad, index, shape, order), saved=()
    )


@op(tn=True, method=True)
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For each element of `index`, the element of `input` with that index along `dim`.

    For a matrix and ``dim=1``, ``y[i, j] = input[i, index[i, j]]``.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.gather(m, 1, tn.tensor([[2], [0]])).tolist()
    [[2], [3]]
    """
    return read(input, along_axis(input, dim, index))


@op(tn=True, method=True)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that the 1-d `index` lists.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.index_select(m, 1, tn.tensor([2, 0])).tolist()
    [[2, 0], [5, 3]]
    """
    slices = read(input, slices_of(input, dim, index))
    return slices if input.array.ndim else slices.reshape(())


def take(x: Tensor, indices: dict[int, Array], keep_layout: bool) -> Tensor:
    """:func:`index_select` along several axes, by int64 indices that are known to be good."""
    shape = list(x.array.shape)
    index: list[Any] = list(range(len(shape)))
    for axis, chosen in indices.items():
        shape[axis] = len(chosen)
        index[axis] = chosen.reshape(len(chosen), *[1] * (x.ndim - axis - 1))
    order = order_of(x.array.shape, x.array.strides) if keep_layout else None
    return gathered(x, tuple(index), tuple(shape), order)


@op(F=True)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last axis that is 1 at each label and 0 elsewhere, in int64.

    >>> F.one_hot(tn.tensor([2, 0]), 3).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    classes = int(tensor.amax()) + 1 if num_classes == -1 else num_classes
    labels = checked_indices("label", tensor, classes)[..., None]
    hot = dispatch.map("eq", dispatch.arange(classes, tensor.device), labels, dtype=int64)
    return promise(wrap(hot))
