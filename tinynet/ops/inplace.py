"""Ops that write over their first argument. On a tensor in the graph, they are differentiable."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd.recording import op, tensors_in
from tinynet.autograd.views import check_writable, record_write
from tinynet.core.checks import check_shape, checked_axis
from tinynet.core.dtypes import Shape, category
from tinynet.core.modes import mode
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops import creation, pointwise
from tinynet.ops.indexing import assign, checked_index, checked_indices
from tinynet.ops.pointwise import Operand, values_of


@op
def setitem(input: Tensor, index: Any, value: Operand) -> Tensor:
    """``input[index] = value``, by NumPy's rules. Where an index repeats, the last value stays."""
    check_writable(input)
    (index, is_view), xp, shape = checked_index(input, index), input.xp, input.shape
    if not isinstance(value, int | float):
        value = creation.as_tensor(value, input.dtype, input.device)
        while value.shape[:1] == (1,):  # NumPy drops these, and the gradient must match
            value = value.squeeze(0)

    if is_view and _is_part(value, input, index):
        return input  # as in `a[i] += b`, where the addition has done the writing already

    def overwritten(grad: Tensor) -> Tensor:
        return setitem(grad.clone(), index, 0)

    def written(grad: Tensor) -> Tensor:
        part = grad[index]
        if is_view:
            return part
        writers = xp.arange(math.prod(part.shape)).reshape(part.shape)
        last = xp.empty(shape, writers.dtype)
        assign(last, index, writers)
        return part.masked_fill(wrap(last[index] != writers), 0)

    # Looked up first: if value is a view of input, its node must be the one from before the write.
    source = _snapshot(value)
    assign(input.array, index, values_of(value))
    return record_write("setitem", input, (input, source), overwritten, written)


def _is_part(value: Any, x: Tensor, index: Any) -> bool:
    """Whether `value` is the view ``x[index]`` itself, history included."""
    view = value._view if isinstance(value, Tensor) else None
    if view is None or view.base is not x or value.requires_grad != x.requires_grad:
        return False
    a, b, first = value.array, x.array[index], (*[slice(1)] * value.ndim, ...)
    alike = (a.shape, a.strides) == (b.shape, b.strides)
    return alike and bool(x.xp.may_share_memory(a[first], b[first]))


def _snapshot(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    result = wrap(value.array, value._storage)
    result._node = value.node
    return result


@op
def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite `input` with `src`, which is broadcast, converted and moved as needed."""
    return setitem(input, ..., src)


@op
def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`."""
    if getattr(value, "ndim", 0):
        raise ValueError(f"value must be one number, but has shape {value.shape}; use copy_")
    return setitem(input, ..., value)


@op
def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Operand = None, *, value: Operand = None
) -> Tensor:
    """Write `src`, or one `value`, to the places that :func:`gather` would read."""
    shape, xp = input.array.shape, input.xp
    axis, source = checked_axis(dim, len(shape)), value if src is None else src
    if index.array.ndim != len(shape):
        raise ValueError(f"index must have the axes of {shape}, but has shape {index.shape}")
    if isinstance(source, Tensor) and source.ndim:
        source = source[tuple(map(slice, index.shape))]
        check_shape("scatter_", "the part of src that index covers", source.array, index.shape)
    places = list(xp.ix_(*map(xp.arange, index.shape)))
    places[axis] = checked_indices("index", index, shape[axis])
    return setitem(input, tuple(places), source)


@op
def add_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input += alpha * other``."""
    check_writable(input)
    a, b = pointwise.operands(input, other)
    if alpha != 1:
        a, b = pointwise.operands(a, b * alpha)
    if a is not input or not isinstance(b, Tensor):
        return update(input, pointwise.add, b)
    _check_fits(input, b.shape)
    source = _snapshot(b)
    dispatch.arithmetic("add", input.array, b.array, in_place=True)
    return record_write("add_", input, (input, source), lambda grad: grad, lambda grad: grad)


def update(target: Tensor, function: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Overwrite `target` with ``function(target, *args)``: the in-place form of any op."""
    check_writable(target)
    inputs = [target, *args]
    if mode.grad_enabled and any(x.requires_grad for x in tensors_in(inputs)):
        # The function may save what is about to be overwritten.
        shares = [isinstance(x, Tensor) and x._storage is target._storage for x in inputs]
        inputs = [x.clone() if shared else x for x, shared in zip(inputs, shares, strict=True)]
    result = function(*inputs, **kwargs)
    if category(result.dtype) > category(target.dtype):
        raise TypeError(f"a {result.dtype} result cannot be written in place to {target.dtype}")
    _check_fits(target, result.shape)
    return setitem(target, ..., result)


def _check_fits(target: Tensor, shape: Shape) -> None:
    if shape != target.shape and np.broadcast_shapes(shape, target.shape) != target.shape:
        raise ValueError(f"a result of shape {shape} cannot be written in place to {target.shape}")


@op
def sub_(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    """``input -= alpha * other``."""
    return update(input, pointwise.sub, other, alpha=alpha)


@op
def mul_(input: Tensor, other: Operand) -> Tensor:
    """``input *= other``."""
    return update(input, pointwise.mul, other)


@op
def div_(input: Tensor, other: Operand) -> Tensor:
    """``input /= other``."""
    return update(input, pointwise.div, other)


@op
def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """``input += value * tensor1 * tensor2``."""
    shared = [x._storage is input._storage for x in (tensor1, tensor2)]
    a, b = (x.clone() if copy else x for x, copy in zip((tensor1, tensor2), shared, strict=True))
    return add_(input, a * b, alpha=value)


@op
def exp_(input: Tensor) -> Tensor:
    """:func:`exp`, in place."""
    return update(input, pointwise.exp)


@op
def clamp_(input: Tensor, min: Operand = None, max: Operand = None) -> Tensor:
    """:func:`clamp`, in place."""
    return update(input, pointwise.clamp, min, max)


@op
def masked_fill_(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """:func:`masked_fill`, in place."""
    return update(input, pointwise.masked_fill, mask, value)


@op
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    if std < 0:
        raise ValueError(f"std must not be negative, but got {std}")
    return _fill_random(input, creation.randn_like, generator, mean, std)


@op
def uniform_(
    input: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from the uniform distribution on [a, b)."""
    if b < a:
        raise ValueError(f"a must not exceed b, but got {a} and {b}")
    return _fill_random(input, creation.rand_like, generator, a, b - a)


def _fill_random(x: Tensor, draw: Any, generator: Any, offset: float, scale: float) -> Tensor:
    check_writable(x)
    return setitem(x, ..., draw(x, generator=generator) * scale + offset)
