"""Ops that write over their first argument. On a tensor in the graph, they are differentiable."""

import math
from collections.abc import Callable
from typing import Any

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.declaring import method
from tinynet.autograd.recording import parents_of
from tinynet.autograd.views import check_writable, record_write
from tinynet.core.checks import broadcast_shape
from tinynet.core.devices import device
from tinynet.core.dtypes import (
    Array,
    Index,
    Shape,
    category,
    float16,
    float64,
    int32,
    int64,
    result_type,
)
from tinynet.core.layout import expanded
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, values_of, wrap
from tinynet.ops.importing import as_tensor
from tinynet.ops.indexing import read
from tinynet.ops.places import WHOLE, Place, place_of
from tinynet.ops.pointwise import Operand, operand, unchanged, zero_gradient


@op(operator="setitem")
def setitem(input: Tensor, index: Any, value: Operand) -> Tensor:
    """``input[index] = value``, by NumPy's rules. Where an index repeats, the last value stays."""
    check_writable(input)
    if isinstance(value, int | float) and _is_whole_mask(index, input):  # no shape depends on it
        filling = wrap(dispatch.full((), value, input.dtype, input.device))
        return input.masked_fill_(index.clone(), filling)
    place = place_of(input, index)
    if place.indices is not None and isinstance(value, Tensor) and value.ndim:
        _check_whole(input, value)
    return write(input, place, value)


def _is_whole_mask(index: Any, x: Tensor) -> bool:
    is_mask = isinstance(index, Tensor) and index.array.dtype.kind == "b"
    return is_mask and (index.shape, index.device) == (x.shape, x.device)


def write(target: Tensor, place: Place, value: Operand) -> Tensor:
    """Write `value`, converted and broadcast, to some elements of a writable `target`."""
    part = target.array[place.view]
    shape = part.shape if place.indices is None else place.shape
    if not isinstance(value, int | float):
        value = _fitted(as_tensor(value, target.dtype, target.device), shape)
        if place.indices is None and _is_part(value, target, part):
            return target  # as in `a[i] += b`, where the addition has done the writing already
    source = _snapshot(value)
    if place.indices is None:
        dispatch.map("copy", *values_of([value]), out=part)
    else:
        if not isinstance(value, Tensor):
            value = wrap(dispatch.full((), value, target.dtype, target.device))
        values = value.array if value.array.shape == shape else expanded(value.array, shape)
        dispatch.scatter(part, place.indices, values)
    window = part.shape

    def overwritten(grad: Tensor) -> Tensor:
        return write(grad.clone(), place, 0)

    def written(grad: Tensor) -> Tensor:
        part = read(grad, place)
        if place.indices is None:
            return part
        return part.masked_fill(wrap(_is_overwritten(window, place.indices, shape, grad.device)), 0)

    return record_write("setitem", target, (target, source), overwritten, written, saved=())


def _is_overwritten(whole: Shape, index: Index, shape: Shape, place: device) -> Array:
    """Which of the values that go to `index` lose their element to a later one.

    Each writes its number, and reads it back. Axes that the indices do not vary along are left out.
    """
    varying = broadcast_shape([item for item in index if not isinstance(item, int)])
    varying = (1,) * (len(shape) - len(varying)) + varying
    followed = [item for item in index if isinstance(item, int)]
    shape = tuple(varying[i] if i in followed else size for i, size in enumerate(shape))
    rivals = [1 if i in followed else size for i, size in enumerate(shape)]
    count = math.prod(rivals)
    numbers = dispatch.copy(dispatch.arange(count, place), dtype=int32 if count < 2**31 else int64)
    numbers = expanded(numbers.reshape(rivals), shape)
    sizes = [shape[i] if isinstance(i, int) else n for i, n in zip(index, whole, strict=True)]
    last = dispatch.empty(sizes, numbers.dtype, place)
    dispatch.scatter(last, index, numbers)
    return dispatch.map("ne", dispatch.gather(last, index, shape), numbers)


def _fitted(value: Tensor, shape: Shape) -> Tensor:
    """`value` without the leading axes of size 1 that `shape` lacks, which NumPy drops."""
    extra = value.ndim - len(shape)
    if extra > 0 and math.prod(value.shape[:extra]) == 1:
        value = value.reshape(value.shape[extra:])
    _check_fits(shape, value.shape)
    return value


def _check_fits(target: Shape, shape: Shape) -> None:
    sizes = zip(reversed(shape), reversed(target), strict=False)
    if shape != target and (len(shape) > len(target) or any(a not in (1, b) for a, b in sizes)):
        raise ValueError(f"values of shape {shape} cannot be written in place to {target}")


def _is_part(value: Tensor, x: Tensor, part: Any) -> bool:
    """Whether `value` is the view `part` of x itself, history included."""
    view, own = value._view, value.array
    if view is None or view.base is not x or value.requires_grad != x.requires_grad:
        return False
    if (own.shape, own.strides) != (part.shape, part.strides):
        return False
    first: Any = (*[slice(1)] * own.ndim, ...)
    return bool(x.xp.may_share_memory(own[first], part[first]))


def _snapshot(value: Any) -> Any:
    """`value` with the node that it has before a write, which may give it another."""
    if not (isinstance(value, Tensor) and mode.grad_enabled):
        return value
    result = wrap(value.array, value._storage)
    result._node = value.node
    return result


@method
def _update(self: Tensor, function: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Overwrite this tensor with ``function(self, *args)``: the in-place form of any op."""
    check_writable(self)

    def kept(x: Any) -> Any:
        return x.clone() if isinstance(x, Tensor) and x._storage is self._storage else x

    inputs = [self, *args]
    if mode.grad_enabled and any(parents_of([*inputs, *kwargs.values()])):
        # The function may save what is about to be overwritten.
        inputs, kwargs = [*map(kept, inputs)], {key: kept(x) for key, x in kwargs.items()}
    result = function(*inputs, **kwargs)
    _check_result(self, result.shape, result.dtype)
    dispatch.copy(result.array, out=self.array)
    if not result.requires_grad:  # as after a comparison, which cuts off the old values' gradient
        return record_write(function.__name__, self, (self,), zero_gradient, saved=())
    return record_write(function.__name__, self, (result,), unchanged, saved=())


def _check_result(target: Tensor, shape: Shape, dtype: Any) -> None:
    if category(dtype) > category(target.dtype):
        raise TypeError(f"a {dtype} result cannot be written in place to {target.dtype}")
    _check_fits(target.array.shape, shape)


@op(method=True)
def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite `input` with `src`, which is broadcast, converted and moved as needed.

    >>> tn.empty(2).copy_(tn.tensor([4, 5]))
    tensor([4., 5.])
    """
    check_writable(input)
    return write(input, Place(WHOLE), src)


@op(method=True)
def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`.

    >>> tn.empty(2).fill_(3)
    tensor([3., 3.])
    """
    if getattr(value, "ndim", 0):
        raise ValueError(f"value must be one number, but has shape {value.shape}; use copy_")
    return copy_(input, value)


@method
def zero_(self: Tensor) -> Tensor:
    """Set every element to 0.

    >>> tn.ones(2).zero_()
    tensor([0., 0.])
    """
    return fill_(self, 0)


def _check_whole(target: Tensor, source: Operand) -> None:
    """PyTorch refuses floats here altogether. Whole ones lose nothing, so they may pass."""
    if target.dtype.kind in "iu":
        values = as_tensor(source, float64) if isinstance(source, float) else as_tensor(source)
        if values.dtype.kind == "f" and (values != values.round()).any():
            raise TypeError(f"{target.dtype} cannot hold fractions. Convert them with .long().")


@op(method=True, operator="iadd")
def add_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input += alpha * other``.

    >>> tn.ones(2).add_(tn.arange(2), alpha=10)
    tensor([ 1., 11.])
    """
    # A sum saves nothing, so unlike the other ops it needs no copy of what it overwrites.
    check_writable(input)
    other = operand(other)
    if isinstance(alpha, Tensor):
        other, alpha = other * alpha, 1
    values = values_of((input, other) if alpha == 1 else (input, other, operand(alpha)))
    _check_result(input, getattr(other, "shape", ()), result_type(*values))
    source = _snapshot(other)
    dispatch.map("add" if alpha == 1 else "a + b * c", *values, out=input.array)
    scaled = unchanged if alpha == 1 else lambda grad: grad * alpha
    return record_write("add_", input, (input, source), unchanged, scaled, saved=())


@op(method=True)
def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """``input += value * tensor1 * tensor2``.

    >>> x = tn.Tensor([[1, 2, 3], [4, 5, 6]])
    >>> tn.ones(3).addcmul_(x[0], x[1], value=10)
    tensor([ 41., 101., 181.])
    """
    a, b = (x.clone() if x._storage is input._storage else x for x in (tensor1, tensor2))
    if a.dtype == b.dtype == float16:
        a, b = a.float(), b.float()
    return add_(input, a * b, alpha=value)
