"""BatchNorm: see an array as (outer, features, inner), and share it out among threads."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from tinynet.core.dtypes import Array, DType, Shape, float16, float32, float64, int8
from tinynet.core.gpus import address_of
from tinynet.core.layout import order_of
from tinynet.cuda.launch import (
    THREADS,
    Kernel,
    assign,
    blocks_for,
    dense,
    empty,
    restored,
    struct,
    team_for,
)

_PACK: dict[DType, int] = {float32: 4, float64: 2, int8: 4}  # elements in one load
_REAL: dict[DType, DType] = {float32: float32, float64: float64, int8: float32}
_BLOCKS = 2048  # enough to fill any GPU. It is fixed, so that all GPUs add in one order.
_FEW_BLOCKS = 264  # two for each multiprocessor of an H100
_PACKS_FOR_A_THREAD = 16  # unless that would leave fewer blocks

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
    merge_blocks: int
    merge: tuple[int, int, Any]  # the merge's inner size, count and layout


def batch_norm_stats(x: Array, axes: Shape) -> tuple[Array, Array]:
    if x.dtype == float16:
        return NotImplemented
    _, shape, plan, (x,) = _arranged(axes, x)
    both = _reduced(_stats, plan, shape, x, x)
    return both[0, ...], both[1, ...]


def batch_norm_sums(
    dy: Array, x: Array, mean: Array, var: Array, eps: float, axes: Shape, relu_output: Array | None
) -> Array:
    if x.dtype == float16:
        return NotImplemented
    _, shape, plan, (x, dy, y) = _arranged(axes, x, dy, relu_output)
    return _reduced(_sums, plan, shape, None, dy, x, y, *_wide(mean, var), eps)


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
    order, _, plan, (x, residual) = _arranged(axes, x, residual, out=out)
    real, y = _REAL[x.dtype], _target(out, order, x)
    features = *_wide(mean, var), dense(weight, None, real), dense(bias, None, real)
    variant = (x.dtype, real, *plan.pack)
    _forward(variant, plan.blocks, x, residual, *features, eps, bool(relu), plan.layout, y)
    return _delivered(y, order, out)


def batch_norm_train(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    axes: Shape,
    residual: Array | None,
    relu: bool,
) -> tuple[Array, Array, Array]:
    if x.dtype == float16:
        return NotImplemented
    mean, var = batch_norm_stats(x, axes)
    return (
        batch_norm_forward(x, mean, var, weight, bias, eps, axes, None, residual, relu),
        mean,
        var,
    )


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
    order, _, plan, (x, dy, y) = _arranged(axes, x, dy, relu_output, out=out)
    dx, variant = _target(out, order, x), (x.dtype, *plan.pack)
    features = *_wide(mean, var), dense(weight, None, x.dtype), dense(sums, None, float64)
    _input_grad(variant, plan.blocks, dy, x, y, *features, eps, count, plan.layout, dx)
    return _delivered(dx, order, out)


def batch_norm_backward(
    dy: Array,
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None,
    eps: float,
    count: float,
    axes: Shape,
    out: Array | None,
    relu_output: Array | None,
) -> tuple[Array, Array]:
    if x.dtype == float16:
        return NotImplemented
    order, shape, plan, (x, dy, y) = _arranged(axes, x, dy, relu_output, out=out)
    inputs, dx = (dy, x, y, *_wide(mean, var)), _target(out, order, x)
    sums, weight = _reduced(_sums, plan, shape, None, *inputs, eps), dense(weight, None, x.dtype)
    variant = (x.dtype, *plan.pack)
    _input_grad(variant, plan.blocks, *inputs, weight, sums, eps, count, plan.layout, dx)
    return _delivered(dx, order, out), sums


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
    blocks = 1 if momentum is None else blocks_for(mean.size)
    settings = mean.size, momentum is None, momentum or 0, correction, window
    _update((running_mean.dtype,), blocks, *running, *_wide(mean, var), *settings, counter)


def _wide(mean: Array, var: Array) -> tuple[Array, Array]:
    return dense(mean, None, float64), dense(var, None, float64)


def _arranged(
    axes: Shape, x: Array, *others: Array | None, out: Array | None = None
) -> tuple[Shape | None, Shape, _Plan, list[Any]]:
    """An order of axes (x's own, if possible), the features' shape, a plan, and dense arrays."""
    order, shape, sizes = _folded(x.shape, x.strides, axes)
    arrays, width = [dense(array, order) for array in (x, *others)], _PACK[x.dtype]
    for array in (*arrays, out):
        if array is not None and address_of(array) % 16:
            width = 1
    return order, shape, _plan(*sizes, width), arrays


@lru_cache(maxsize=1024)
def _folded(shape: Shape, strides: Shape, axes: Shape) -> tuple[Shape | None, Shape, Shape]:
    """An order with the feature axes side by side, their shape, and (outer, features, inner)."""
    order = order_of(shape, strides)
    walk = [axis for axis in order if shape[axis] > 1]
    kept = [axis for axis in axes if shape[axis] > 1]
    start = walk.index(kept[0]) if kept else 0
    own = tuple(shape[axis] for axis in axes)
    features = math.prod(own)
    count = math.prod(shape) // features
    if walk[start : start + len(kept)] != kept:
        return (*(i for i in range(len(shape)) if i not in axes), *axes), own, (count, features, 1)
    outer = math.prod(shape[axis] for axis in walk[:start])
    return None if walk == sorted(walk) else order, own, (outer, features, count // outer)


@lru_cache(maxsize=1024)
def _plan(outer: int, features: int, inner: int, width: int) -> _Plan:
    if (features if inner == 1 else inner) % width:
        width = 1
    spanned = width if inner == 1 else 1
    owners, packs = features // spanned, outer * inner * spanned // width
    share = min(max(owners * packs // (_FEW_BLOCKS * THREADS), 1), _PACKS_FOR_A_THREAD)
    team = team_for(packs // share)
    if inner < 8:  # so that a warp reads runs of memory, its threads go across features
        narrowest = team_for(owners, 8 // width)  # 32 bytes of float32, the least that a GPU loads
        needs_no_merge = packs <= THREADS // narrowest * min(share * 4, _PACKS_FOR_A_THREAD)
        team = min(team, THREADS // (narrowest if needs_no_merge else team_for(owners, 32)))
        spacing = THREADS // team
    else:
        needs_no_merge = packs <= THREADS * min(share * 4, _PACKS_FOR_A_THREAD) and owners >= 32
        team, spacing = max(team, team_for(packs, 32)), 1
    tiles = -(-owners * team // THREADS)
    parts = 1 if needs_no_merge else max(min(-(-packs // (team * share)), _BLOCKS // tiles), 1)
    layout = struct("Layout", (outer, features, inner, team, spacing, parts))
    team = team_for(parts // 4, 64)
    merge = inner, outer * inner, struct("Layout", (parts, features, 1, team, THREADS // team, 1))
    merge_blocks = -(-features * team // THREADS)
    return _Plan((width, spanned), tiles * parts, layout, parts, merge_blocks, merge)


def _reduced(kernel: Kernel, plan: _Plan, shape: Shape, x: Array | None, *args: Any) -> Array:
    """Two float64 results for each feature. x is None unless they are its statistics."""
    dtype, out = args[0].dtype, empty((2, *shape), float64)
    parts = out if plan.parts == 1 else empty((2, plan.parts, *shape), float64)
    kernel((dtype, *plan.pack), plan.blocks, *args, plan.layout, parts)
    if parts is not out:
        _merge((dtype,), plan.merge_blocks, parts, x, *plan.merge, out)
    return out


def _target(out: Array | None, order: Shape | None, like: Array) -> Array:
    """Where a kernel should write: `out` itself if it has the layout of the input."""
    if out is not None and (view := out.transpose(order) if order else out).flags.c_contiguous:
        return view
    return empty(like.shape, like.dtype)


def _delivered(result: Array, order: Shape | None, out: Array | None) -> Array:
    if out is None:
        return restored(result, order)
    if address_of(out) != address_of(result):
        assign(out, restored(result, order))
    return out
