"""Writing, adding and reducing at indices. Each op gives a copy, and has an in-place form."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.declaring import OPS, export
from tinynet.autograd.layouts import promise
from tinynet.autograd.views import check_writable, record_write
from tinynet.core.checks import check_same_type, check_shape, checked_axis
from tinynet.core.dtypes import Index, bool_, float16, int64
from tinynet.core.layout import expanded
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.axes import broadcast_tensors
from tinynet.ops.grids import unravel_index
from tinynet.ops.indexing import read
from tinynet.ops.inplace import _check_whole, write
from tinynet.ops.places import WHOLE, Place, along_axis, checked_indices, place_of, slices_of
from tinynet.ops.pointwise import Operand, operand, unchanged, where

Function = TypeVar("Function", bound=Callable[..., Tensor])
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


def _writing_op(function: Function) -> Function:
    """Declare ``name`` and ``name_`` from a function that writes over its input.

    So the in-place form costs as much as the elements that it touches, not the whole tensor.
    """

    @functools.wraps(function)
    def on_a_copy(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return function(promise(input.clone()), *args, **kwargs)

    @functools.wraps(function)
    def in_place(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        check_writable(input)
        return function(input, *args, **kwargs)

    in_place.__name__ = in_place.__qualname__ = f"{function.__name__}_"
    in_place.__doc__ = f"``{function.__name__}``, written over `input`.\n\n    {function.__doc__}"
    op(method=True)(in_place)
    return cast(Function, op(tn=True, method=True)(on_a_copy))


def _add(target: Tensor, place: Place, values: Tensor) -> Tensor:
    """Add `values`, which have the shape of `place`, to those elements of a writable `target`."""
    if values._storage is target._storage:
        values = values.clone()
    dispatch.scatter(target.array[place.view], cast(Index, place.indices), values.array, add=True)
    rules = unchanged, lambda grad: read(grad, place)
    return record_write("scatter_add", target, (target, values), *rules, saved=())


def _covered(src: Tensor, index: Tensor) -> Tensor:
    """The corner of `src` that has the shape of `index`."""
    if src.array.shape != index.array.shape and src.ndim == index.ndim:
        src = src[tuple(map(slice, index.shape))]
    elif src.numel() == index.numel() == 1:
        src = src.reshape(index.shape)
    check_shape("scatter", "the part of src that index covers", src.array, index.array.shape)
    return src


def _checked_slices(input: Tensor, dim: int, index: Tensor, source: Tensor) -> tuple[Place, Tensor]:
    """The slices that `index` lists, and `source` in their shape."""
    place = slices_of(input, dim, index)
    if source.numel() == math.prod(place.shape) == 1:
        source = source.reshape(place.shape)
    check_shape("index", "source", source.array, place.shape)
    check_same_type("index", source.array, input.array)
    return place, source


@_writing_op
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand = None,
    *,
    value: Operand = None,
    reduce: str | None = None,
) -> Tensor:
    """`input`, with `src` or one `value` at the places that :func:`gather` would read.

    Where an index repeats, the last value stays, unless `reduce` is "add" or "multiply".

    >>> tn.scatter(tn.ones(2, 3), 1, tn.tensor([[2], [0]]), 0.0).tolist()
    [[1.0, 1.0, 0.0], [0.0, 1.0, 1.0]]
    """
    if (src is None) == (value is None):
        raise TypeError("expected either src or value")
    if reduce not in (None, "add", "multiply"):
        raise ValueError(f"reduce must be 'add' or 'multiply', but got {reduce!r}")
    place, source = along_axis(input, dim, index), operand(value if src is None else src)
    _check_whole(input, source)
    if isinstance(source, Tensor) and source.ndim:
        source = _covered(source, index)
    if reduce is None:
        return write(input, place, source)
    values = write(input.new_zeros(place.shape), Place(WHOLE), source)
    if reduce == "add":
        return _add(input, place, values)
    return input.copy_(_reduced(input.clone(), place, values.clone(), "prod", True))


@_writing_op
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`input`, with `src` added at the places that :func:`gather` would read.

    >>> tn.scatter_add(tn.zeros(3), 0, tn.tensor([2, 0, 2]), tn.tensor([1.0, 2.0, 4.0]))
    tensor([2., 0., 5.])
    """
    return _add(input, along_axis(input, dim, index), _covered(src, index))


@_writing_op
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """`input`, with slice i of `source` times `alpha` added to its slice ``index[i]`` along `dim`.

    >>> tn.index_add(tn.zeros(2, 2), 0, tn.tensor([1, 1]), tn.ones(2, 2)).tolist()
    [[0.0, 0.0], [2.0, 2.0]]
    """
    place, source = _checked_slices(input, dim, index, source)
    if alpha != 1 and input.dtype == float16:  # so that it is rounded once
        return input.copy_(index_add(input.float(), dim, index, source.float(), alpha=alpha))
    if alpha != 1:
        _check_whole(input, alpha)
        source = (source * alpha).to(input.dtype)
    return _add(input, place, source)


@_writing_op
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """`input`, with slice i of `source` as its slice ``index[i]`` along `dim`.

    >>> tn.index_copy(tn.zeros(3), 0, tn.tensor([2, 0]), tn.tensor([7.0, 8.0]))
    tensor([8., 0., 7.])
    """
    return write(input, *_checked_slices(input, dim, index, source))


@_writing_op
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """`input`, with one `value` all over the slices along `dim` that `index` lists.

    >>> tn.index_fill(tn.zeros(2, 3), 1, tn.tensor([0, -1]), 7).tolist()
    [[7.0, 0.0, 7.0], [7.0, 0.0, 7.0]]
    """
    if getattr(value, "ndim", 0):
        raise ValueError(f"value must be one number, but has shape {value.shape}; use index_copy")
    return write(input, slices_of(input, dim, index, from_end=True), value)


@_writing_op
def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """`input` after ``input[indices] = values``. With `accumulate`, every value is added instead.

    >>> places = (tn.tensor([0, 0]), tn.tensor([1, 1]))
    >>> tn.index_put(tn.zeros(2, 2), places, tn.tensor(3.0), accumulate=True).tolist()
    [[0.0, 6.0], [0.0, 0.0]]
    """
    if not isinstance(indices, tuple | list) or any(i is None for i in indices):
        raise TypeError("indices must be a tuple with a Tensor for each leading axis")
    check_same_type("index_put", values.array, input.array)
    place = place_of(input, tuple(indices))
    if not accumulate:
        return write(input, place, values)
    if place.indices is None:  # each index is a single integer
        input[place.view].add_(values)
        return input
    return _add(input, place, values.expand(place.shape))


index_put_ = export(OPS["index_put_"])


@_writing_op
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """`input`, with `source` written, or added, at the places that :func:`take` would read.

    >>> tn.put(tn.zeros(2, 2), tn.tensor([2]), tn.tensor([7.0])).tolist()
    [[0.0, 0.0], [7.0, 0.0]]
    """
    if index.array.size != source.array.size:
        raise ValueError(f"expected {index.numel()} values, but got shape {source.shape}")
    check_same_type("put", source.array, input.array)
    flat = wrap(checked_indices("index", index.flatten(), input.numel(), from_end=True))
    indices = tuple(i.array for i in unravel_index(flat, input.shape))
    place = Place(WHOLE, indices, flat.array.shape)
    return (_add if accumulate else write)(input, place, source.flatten())


@op(tn=True, method=True, inplace=True)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`input`, with the elements of `source`, one after another, wherever `mask` holds.

    >>> tn.masked_scatter(tn.zeros(3), tn.tensor([True, False, True]), tn.tensor([7.0, 8.0]))
    tensor([7., 0., 8.])
    """
    if mask.array.dtype != bool_:
        raise TypeError(f"the mask must be bool, but is {mask.dtype}")
    check_same_type("masked_scatter", source.array, input.array)
    x, chosen = broadcast_tensors(input, mask)
    place = place_of(x, chosen)
    (count,) = place.shape
    if source.numel() < count:
        raise ValueError(f"the mask takes {count} values, but source has {source.numel()}")
    return write(promise(x.clone()), place, source.flatten()[:count])


def _with_part(input: Tensor, dim: int, item: int | slice, src: Tensor) -> Tensor:
    place = place_of(input, (slice(None),) * checked_axis(dim, input.array.ndim) + (item,))
    check_shape("scatter", "src", src.array, input.array[place.view].shape)
    return write(input.clone(), place, src)


@op(tn=True, method=True)
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy of `input`, with `src` as the part that :func:`select` would give.

    >>> tn.select_scatter(tn.zeros(2, 2), tn.ones(2), 1, 0).tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """
    return _with_part(input, dim, operator.index(index), src)


@op(tn=True, method=True)
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy of `input`, with `src` as the part ``start:end:step`` along `dim`.

    >>> tn.slice_scatter(tn.zeros(4), tn.ones(2), start=1, step=2)
    tensor([0., 1., 0., 1.])
    """
    return _with_part(input, dim, slice(start, end, step), src)


@op(tn=True, method=True)
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy of `input`, with `src` as the part that :func:`diagonal` would give.

    >>> tn.diagonal_scatter(tn.zeros(2, 2), tn.tensor([7.0, 8.0])).tolist()
    [[7.0, 0.0], [0.0, 8.0]]
    """
    result = input.clone()
    line = result.diagonal(offset, dim1, dim2)
    check_shape("diagonal_scatter", "src", src.array, line.array.shape)
    line.copy_(src)
    return result


@op(method=True)
def fill_diagonal_(input: Tensor, fill_value: float) -> Tensor:
    """Set the main diagonal of a matrix to `fill_value`.

    >>> tn.zeros(2, 3).fill_diagonal_(7).tolist()
    [[7.0, 0.0, 0.0], [0.0, 7.0, 0.0]]
    """
    if input.array.ndim != 2:
        raise ValueError(f"expected a matrix, but got shape {input.shape}")
    input.diagonal().fill_(fill_value)
    return input


@op(tn=True, method=True, inplace=True, widen=True)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`input`, with `src` reduced into the places that :func:`gather` would read.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, the old value of a
    place counts only if nothing is sent there.

    >>> groups, x = tn.tensor([2, 0, 2]), tn.tensor([-1.0, 2.0, -4.0])
    >>> tn.scatter_reduce(tn.zeros(3), 0, groups, x, "amax", include_self=False)
    tensor([ 2.,  0., -1.])
    """
    return _reduced(
        input, along_axis(input, dim, index), _covered(src, index), reduce, include_self
    )


@op(tn=True, method=True, inplace=True, widen=True)
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """:func:`scatter_reduce` of whole slices, which go where :func:`index_add` sends them.

    >>> rows = tn.tensor([[1.0, 2.0], [3.0, 6.0]])
    >>> tn.index_reduce(tn.zeros(2, 2), 0, tn.tensor([1, 1]), rows, "mean", include_self=False)
    tensor([[0., 0.],
            [2., 4.]])
    """
    return _reduced(input, *_checked_slices(input, dim, index, source), reduce, include_self)


def _reduced(x: Tensor, place: Place, values: Tensor, reduce: str, include_self: bool) -> Tensor:
    if reduce not in REDUCTIONS:
        raise ValueError(f"reduce must be one of {REDUCTIONS}, but got {reduce!r}")
    start = promise(x.clone())
    if not include_self:
        write(start, place, _neutral(reduce, x))
    if reduce == "sum":
        return _add(start, place, values)
    if reduce == "mean":
        counts = x.new_full(x.shape, int(include_self), dtype=int64)
        one = dispatch.full((), 1, int64, x.device)
        counts = _add(counts, place, wrap(expanded(one, place.shape))).clamp(min=1)
        total = _add(start, place, values)
        return total / counts if x.is_floating_point() else (total // counts).to(x.dtype)
    if reduce == "prod":
        return promise(_product(start, place, values))
    return promise(_extreme(start, place, values, reduce))


def _neutral(reduce: str, x: Tensor) -> float:
    """The value that leaves any other as it is."""
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    low, high = (False, True) if x.dtype == bool_ else (-math.inf, math.inf)
    if x.dtype.kind in "iu":
        low, high = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return low if reduce == "amax" else high


def _combined(start: Tensor, place: Place, values: Tensor, how: str) -> Any:
    result = dispatch.copy(start.array)
    dispatch.scatter(result[place.view], cast(Index, place.indices), values.array, combine=how)
    return result


def _extreme(start: Tensor, place: Place, values: Tensor, reduce: str) -> Tensor:
    def gradients(grad: Tensor, needed: Sequence[bool], best: Tensor) -> list[Tensor]:
        kept, won = start == best, values == read(best.detach(), place)
        share = grad / _add(kept.to(grad.dtype), place, won.to(grad.dtype)).clamp(min=1)
        return [where(kept, share, 0), where(won, read(share, place), 0)]  # ties share alike

    best = _combined(start, place, values, "maximum" if reduce == "amax" else "minimum")
    return record(reduce, best, (start, values), joint=gradients, save_output=True)


def _product(start: Tensor, place: Place, values: Tensor) -> Tensor:
    def gradients(grad: Tensor, needed: Sequence[bool]) -> list[Tensor]:
        def product(factors: Tensor) -> Tensor:
            return _product(start.new_ones(start.shape), place, factors)

        def total_of_others(terms: Tensor) -> Tensor:
            return read(_add(terms.new_zeros(start.shape), place, terms), place) - terms

        # Zeros cannot be divided out, so they are counted. A lone one stays in, for its derivative.
        is_zero = values == 0
        nonzeros = where(is_zero, 1, values)
        zeros, lone = total_of_others(is_zero.long()), total_of_others(where(is_zero, values, 0))
        others = read(grad * start * product(nonzeros), place) / nonzeros
        return [grad * product(values), others * where(zeros == 0, 1, where(zeros == 1, lone, 0))]

    return record("prod", _combined(start, place, values, "mul"), (start, values), joint=gradients)
