"""Views with strides of their own, in which an element may show more than once."""

import operator
import weakref
from collections.abc import Sequence

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import promised
from tinynet.autograd.views import record_view
from tinynet.core.checks import as_shape, checked_axis
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, Shape
from tinynet.core.layout import order_of
from tinynet.core.tensor import Tensor
from tinynet.ops.indexing import added_at
from tinynet.ops.places import slices_at


def _strided(x: Array, shape: Shape, strides: Sequence[int], is_writable: bool) -> Array:
    if isinstance(x, np.ndarray):
        return np.lib.stride_tricks.as_strided(x, shape, strides, subok=True, writeable=is_writable)
    view = namespace(x).lib.stride_tricks.as_strided(x, shape, strides)
    # CuPy's view holds the memory but not x, by whose life a recording follows that memory.
    weakref.finalize(view, id, x)
    return view


@op
def unfold_axis(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of `size` that start every `step` along `dimension`.

    That axis counts the windows, and a new last axis runs through each. Windows that overlap
    cannot be written to.

    >>> tn.arange(5).unfold(0, 3, 2).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    if not input.array.ndim:
        return unfold_axis(input.reshape(1), dimension, size, step)[0]
    axis, whole = checked_axis(dimension, input.ndim), input.array.shape
    if not 0 <= operator.index(size) <= whole[axis] or operator.index(step) < 1:
        raise ValueError(
            f"size must be from 0 to {whole[axis]} and step positive, but got {size} and {step}"
        )
    count = (whole[axis] - size) // step + 1
    shape = (*whole[:axis], count, *whole[axis + 1 :], size)

    def windows(x: Array) -> Array:
        strides = [*x.strides, x.strides[axis]]
        strides[axis] *= step
        return _strided(x, shape, strides, size <= step or count == 1)

    def gradient(grad: Tensor) -> Tensor:
        *index, _ = slices_at(len(shape), axis, dispatch.arange(count, grad.device))
        within = dispatch.arange(size, grad.device)
        index[axis] = dispatch.map("a * b + c", index[axis], step, within)
        return added_at(grad, tuple(index), whole, None)

    return record_view("unfold", input, windows, gradient)


method(unfold_axis, "unfold")  # the op named `unfold` is the one for images


@op(tn=True, method=True)
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int]) -> Tensor:
    """A view of shape `size` that moves ``stride[i]`` elements through memory along axis i.

    `input` must lie in memory without gaps, and the view must stay inside it. To start further in,
    slice the flattened tensor first. If elements repeat, the view cannot be written to.

    >>> tn.as_strided(tn.arange(4), (3, 2), (1, 1)).tolist()
    [[0, 1], [1, 2], [2, 3]]
    """
    shape, steps, layout = as_shape((size,)), as_shape((stride,)), promised(input)
    if len(shape) != len(steps) or min(shape + steps, default=0) < 0:
        raise ValueError(f"expected as many strides as sizes, all from 0, but got {size}, {stride}")
    in_order = input.permute(order_of(layout.shape, layout.strides))
    if not in_order.is_contiguous():
        raise ValueError("the input must lie in memory without gaps; call contiguous() first")
    reach, repeats, count = 0, False, input.numel()
    for step, length in sorted(zip(steps, shape, strict=True)):
        repeats = repeats or (length > 1 and step <= reach)
        reach += step * (length - 1)
    if reach >= count and 0 not in shape:
        raise IndexError(f"the view reaches element {reach}, but the input has only {count}")

    def strided(flat: Array) -> Array:
        return _strided(flat, shape, [step * flat.strides[0] for step in steps], not repeats)

    def gradient(grad: Tensor) -> Tensor:
        return added_at(grad, (strided(dispatch.arange(count, grad.device)),), (count,), None)

    return record_view("as_strided", in_order.reshape(-1), strided, gradient)
