"""BatchNorm: see an array as (outer, features, inner), and share it out among threads."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from tinynet.core import gpus
from tinynet.core.dtypes import Array, DType, MaybeArray, Shape, float16, float32, float64, int8
from tinynet.cuda.launch import (
    THREADS,
    Kernel,
    blocks_for,
    dense,
    memory_order,
    restored,
    struct,
    team_for,
)

_PACK: dict[DType, int] = {float32: 4, float64: 2, int8: 4}  # elements in one load
_REAL: dict[DType, DType] = {float32: float32, float64: float64, int8: float32}
_BLOCKS = 2048  # enough to fill any GPU. It is fixed, so that all GPUs add in one order.
_PACKS_FOR_A_THREAD = 16

_ALL = [(t, *pack) for t, v in _PACK.items() for pack in ((1, 1), (v, 1), (v, v))]
_FLOATS = [variant for variant in _ALL if variant[0] != int8]
_stats = Kernel("batch_norm.cu", "batch_norm_stats", _FLOATS)
_sums = Kernel("batch_norm.cu", "batch_norm_sums", _FLOATS)
_merge = Kernel("batch_norm.cu", "batch_norm_merge")
_forward = Kernel("batch_norm.cu", "batch_norm_forward", [(t, _REAL[t], v, f) for t, v, f in _ALL])
_input_grad = Kernel("batch_norm.cu", "batch_norm_input_grad", _FLOATS)
_update = Kernel("batch_norm.cu", "batch_norm_update")


class _Plan(NamedTuple):
    pack: tuple[int, int]  # V and F in the kernels
    blocks: int
    layout: Any
    parts: int
    inner: int


def batch_norm_stats(x: Array, axes: Shape) -> tuple[Array, Array]:
    if x.dtype == float16:
        return NotImplemented
    shape = tuple(x.shape[axis] for axis in axes)
    _, plan, (x,) = _arranged(axes, x)
    both = _reduced(_stats, plan, shape, x, x)
    return both[0, ...], both[1, ...]


def batch_norm_sums(
    dy: Array, x: Array, mean: Array, var: Array, eps: float, axes: Shape, relu_output: Array | None
) -> Array:
    if x.dtype == float16:
        return NotImplemented
    _, plan, (x, dy, y) = _arranged(axes, x, dy, relu_output)
    return _reduced(_sums, plan, mean.shape, None, dy, x, y, _wide(mean), _wide(var), eps)


def batch_norm_forward(
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    axes: Shape,
    out: Array | None,
    residual: Array | None,
    relu: bool,
) -> Array:
    if x.dtype == float16:
        return NotImplemented
    order, plan, (x, residual) = _arranged(axes, x, residual, out=out)
    real, y = _REAL[x.dtype], _target(out, order, x)
    features = _wide(mean), _wide(var), dense(weight, None, real), dense(bias, None, real)
    variant = (x.dtype, real, *plan.pack)
    _forward(variant, plan.blocks, x, residual, *features, eps, bool(relu), plan.layout, y)
    return _delivered(y, order, out)


def batch_norm_input_grad(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    eps: float,
    sums: Array | None,
    count: float,
    axes: Shape,
    out: Array | None,
    relu_output: Array | None,
) -> Array:
    if x.dtype == float16:
        return NotImplemented
    order, plan, (x, dy, y) = _arranged(axes, x, dy, relu_output, out=out)
    dx, variant = _target(out, order, x), (x.dtype, *plan.pack)
    features = _wide(mean), _wide(var), dense(weight, None, x.dtype), _wide(sums)
    _input_grad(variant, plan.blocks, dy, x, y, *features, eps, count, plan.layout, dx)
    return _delivered(dx, order, out)


def batch_norm_update(
    running_mean: Array,
    running_var: Array,
    mean: Array,
    var: Array,
    momentum: float | None,
    correction: float,
    counter: Array | None,
    window: float,
) -> None:
    running = running_mean, running_var
    if not (running_mean.flags.c_contiguous and running_var.flags.c_contiguous):
        return NotImplemented
    seen, raised = (counter, None) if momentum is None else (None, counter)
    batch = _wide(mean), _wide(var), mean.size
    settings = momentum or 0, correction, seen, window, raised
    _update((running_mean.dtype,), blocks_for(mean.size), *running, *batch, *settings)
    if seen is not None:
        seen += 1


def _wide(per_feature: MaybeArray) -> MaybeArray:
    return dense(per_feature, None, float64)


def _arranged(
    axes: Shape, x: Array, *others: Array | None, out: Array | None = None
) -> tuple[Shape | None, _Plan, list[Any]]:
    """An order of axes, the plan for it, and the arrays in that order: x's own, if possible."""
    order, sizes = _folded(x.shape, memory_order(x), axes)
    arrays = [dense(array, order) for array in (x, *others)]
    aligned = not any(gpus.address_of(array) % 16 for array in (*arrays, out) if array is not None)
    return order, _plan(*sizes, _PACK[x.dtype] if aligned else 1), arrays


@lru_cache(maxsize=1024)
def _folded(shape: Shape, order: Shape | None, axes: Shape) -> tuple[Shape | None, Shape]:
    """An order in which the feature axes lie side by side, and (outer, features, inner)."""
    walk = [axis for axis in order or range(len(shape)) if shape[axis] > 1]
    kept = [axis for axis in axes if shape[axis] > 1]
    start = walk.index(kept[0]) if kept else 0
    features = math.prod(shape[axis] for axis in axes)
    count = math.prod(shape) // features
    if walk[start : start + len(kept)] != kept:
        return (*(i for i in range(len(shape)) if i not in axes), *axes), (count, features, 1)
    outer = math.prod(shape[axis] for axis in walk[:start])
    return order, (outer, features, count // outer)


@lru_cache(maxsize=1024)
def _plan(outer: int, features: int, inner: int, width: int) -> _Plan:
    if (features if inner == 1 else inner) % width:
        width = 1
    spanned = width if inner == 1 else 1
    owners, packs = features // spanned, outer * inner * spanned // width
    team = team_for(packs // _PACKS_FOR_A_THREAD)
    if inner < 8:  # so that a warp reads one run of memory, its threads go across features
        team = min(team, THREADS // team_for(owners, 32))
        spacing = THREADS // team
    else:
        team, spacing = max(team, team_for(packs, 32)), 1
    tiles = -(-owners * team // THREADS)
    parts = max(min(-(-packs // (team * _PACKS_FOR_A_THREAD)), _BLOCKS // tiles), 1)
    layout = struct("Layout", (outer, features, inner, team, spacing, parts))
    return _Plan((width, spanned), tiles * parts, layout, parts, inner)


def _reduced(kernel: Kernel, plan: _Plan, shape: Shape, x: Array | None, *args: Any) -> Array:
    """Two float64 results for each feature. x is None unless they are its statistics."""
    xp, data = gpus.cupy(), args[0]
    out = xp.empty((2, *shape), float64)
    parts = out if plan.parts == 1 else xp.empty((2, plan.parts, *shape), float64)
    kernel((data.dtype, *plan.pack), plan.blocks, *args, plan.layout, parts)
    if parts is not out:
        features, team = math.prod(shape), team_for(plan.parts // 4, 64)
        layout = struct("Layout", (plan.parts, features, 1, team, THREADS // team, 1))
        blocks = -(-features * team // THREADS)
        _merge((data.dtype,), blocks, parts, x, plan.inner, data.size // features, layout, out)
    return out


def _target(out: Array | None, order: Shape | None, like: Array) -> Array:
    """Where a kernel should write: `out` itself if it has the layout of the input."""
    if out is not None and (view := out.transpose(order) if order else out).flags.c_contiguous:
        return view
    return gpus.cupy().empty(like.shape, like.dtype)


def _delivered(result: Array, order: Shape | None, out: Array | None) -> Array:
    if out is None:
        return restored(result, order)
    if gpus.address_of(out) != gpus.address_of(result):
        out[...] = restored(result, order)
    return out
