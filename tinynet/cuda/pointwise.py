"""`map`, copies and dropout."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tinynet.core import gpus
from tinynet.core.dtypes import Array, DType, Shape, bool_, float32, int64
from tinynet.core.formulas import Formula
from tinynet.core.layout import common_order, inverse
from tinynet.cuda import formulas
from tinynet.cuda.formulas import applying
from tinynet.cuda.launch import THREADS, Kernel, Launcher, blocks_for, dense, empty
from tinynet.cuda.walks import Layouts, Walk, dense_steps, layouts_of, outermost_first

_BATCH = 4  # as in formulas.cuh
_dropout = Kernel("pointwise.cu", "dropout")


class _Plan(NamedTuple):
    launcher: Launcher
    blocks: int
    walk: Any
    stored_shape: Shape  # of a new result, with its axes as they lie in memory
    turn: Shape | None  # which puts those back
    # For each input array: its number, the distances from `out` at which the two overlap, and
    # whether it has the same strides.
    hazards: list[tuple[int, range, bool]]


def map(formula: Formula, inputs: tuple[Any, ...], out: Array | None = None) -> Array:
    """It declines whatever is not a good call on one GPU, and `dispatch` finds the fault."""
    layouts = layouts_of(inputs if out is None else (*inputs, out))
    plan = _planned(formula, layouts, out is not None)
    if plan is None:
        return NotImplemented
    launcher, blocks, walk, stored_shape, turn, hazards = plan
    if gpus.has_several and launcher.device != gpus.current():
        with gpus.using(launcher.device):
            return map(formula, inputs, out)
    if out is None:
        out = empty(stored_shape, formula.dtype)
        out = out if turn is None else out.transpose(turn)
    for number, overlaps, is_alike in hazards:
        distance = inputs[number].data.ptr - out.data.ptr  # type: ignore[attr-defined]
        if distance in overlaps and (distance or not is_alike):
            result = map(formula, inputs)
            return result if result is NotImplemented else _converted(result, out)
    if formula.computed.kind != "f":  # NumPy refuses a number that is too large
        inputs = tuple([x if type(x) is gpus.ndarray else np.int64(x) for x in inputs])
    launcher(blocks, walk, out, *inputs, *formula.constants)
    return out


@lru_cache(maxsize=4096)
def _planned(formula: Formula, layouts: Layouts, has_out: bool) -> _Plan | None:
    if not (found := formulas.arrays_among(formula, layouts)):
        return None
    arrays, shape = found
    ndim, hazards = len(shape), []
    if has_out:
        out, (*layouts, last) = arrays.pop(), layouts  # type: ignore[assignment]
        own = out.steps(ndim)
        is_expanded = any(size > 1 and not step for size, step in zip(shape, own, strict=True))
        if type(last) is not tuple or out.shape != shape or is_expanded:
            return None
        order, (start, end) = tuple(outermost_first(range(ndim), own)), out.extent()
        numbers = [number for number, x in enumerate(layouts) if type(x) is tuple]
        for number, x in zip(numbers, arrays, strict=True):
            is_alike = x.steps(ndim) == own and x.dtype.itemsize == out.dtype.itemsize
            hazards.append(
                (number, range(start - x.extent()[1] + 1, end - x.extent()[0]), is_alike)
            )
    else:
        order = common_order(ndim, tuple((x.shape, x.strides) for x in arrays))
        own = dense_steps(shape, order)
    walk = Walk(shape, order, [own, *[x.steps(ndim) for x in arrays]])
    if not walk.fits:
        return None
    kernel = printed(formula, formulas.types_among(formula, layouts), walk.axes)
    launcher = formulas.compiled(kernel, (out if has_out else arrays[0]).device)
    blocks = -(-walk.count // (THREADS * _BATCH))
    turn = None if order == tuple(range(ndim)) else inverse(order)
    return _Plan(launcher, blocks, walk.packed(), tuple(shape[i] for i in order), turn, hazards)


def printed(formula: Formula, types: list[DType | None], axes: int, name: str = "map") -> str:
    return formulas.printed(name, "Walk walk", f"map_elements(walk, {axes}", formula, types)


def copy(x: Array, order: Shape, dtype: DType) -> Array:
    out = empty(tuple([x.shape[axis] for axis in order]), dtype)
    return _converted(x, out.transpose(inverse(order)))


def _converted(x: Array, out: Array) -> Array:
    computed = {"f": max(x.dtype, float32), "b": bool_}.get(x.dtype.kind, int64)
    return map(applying("copy", 1, computed, out.dtype), (x,), out)


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    y = empty(x.shape, x.dtype)
    _dropout((x.dtype,), blocks_for(x.size), dense(x), threshold, scale, key, x.size, y)
    return y
