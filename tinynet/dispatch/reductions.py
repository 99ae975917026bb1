"""Reductions over any axes, with a formula in front."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from tinynet import cpu
from tinynet.core import gpus
from tinynet.core.checks import broadcast_shape, checked_axes
from tinynet.core.devices import device_of, is_array, namespace
from tinynet.core.dtypes import TYPE_CACHES, Array, DType, Shape, bool_, float32, float64, int64
from tinynet.cpu import library
from tinynet.cpu.signatures import MOST_SIGNATURES
from tinynet.dispatch.backends import backend, cuda_versions, portable_kernel
from tinynet.dispatch.copying import arange, copy
from tinynet.dispatch.pointwise import Formula, Inputs, Plan, evaluated, planned

KINDS = ("sum", "mean", "prod", "max", "min", "any", "all", "argmax", "argmin")
_EXACT_IN_FLOAT32 = 2**24


def reduce(
    kind: str,
    axes: Sequence[int],
    *inputs: Array | float,
    formula: Formula = "copy",
    keepdims: bool = False,
    dtype: DType | None = None,
) -> Array:
    """The `kind` of ``map(formula, *inputs)`` over `axes`, without storing that.

    "sum", "mean" and "prod" run in float64 or int64, and give the values' float type or int64,
    unless `dtype` says otherwise. "max" and "min" keep a NaN. "any" and "all" take booleans.
    "argmax" and "argmin" take one array, and give the first such position, counted in row-major
    order over `axes`.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> dispatch.reduce("max", [0], x), dispatch.reduce("sum", [1], x, 1, formula="(a - b) ** 2")
    (array([3., 6.]), array([ 1., 29.]))
    """
    key = kind, tuple(axes), formula, dtype, library.signature(inputs) or gpus.signature(inputs)
    reduction = _reductions.get(key)
    if reduction is None:
        reduction = _checked(kind, tuple(axes), formula, dtype, inputs)
        if len(_reductions) >= MOST_SIGNATURES:
            _reductions.clear()
        if key[-1] is not None:
            _reductions[key] = reduction
    plan, axes, kept, dropped, count = reduction
    result: Array = NotImplemented
    if kind in ("argmax", "argmin"):
        result = _first_extreme(kind.removeprefix("arg"), cast(Array, inputs[0]), axes, count)
    elif plan.code is not None:
        result = cpu.reduce(kind, plan.code, inputs, kept, count, plan.dtype)
    elif gpus.ndarray is not None:
        result = cuda_versions().reduce(kind, plan.formula, inputs, axes)
    if result is NotImplemented:
        result = _reduce[backend(kind, *filter(is_array, inputs))](kind, plan, inputs, axes, count)
    return result if keepdims else result.reshape(dropped)


class Reduction(NamedTuple):
    """All that the types and shapes of a call's inputs decide."""

    plan: Plan
    axes: Shape
    kept: Shape  # the result's shape, with the reduced axes at size 1
    dropped: Shape  # and without them
    terms: int  # for each result


_reductions: dict[tuple[object, ...], Reduction] = {}
TYPE_CACHES.append(_reductions)


def _checked(
    kind: str, axes: Shape, formula: Formula, dtype: DType | None, inputs: Inputs
) -> Reduction:
    if kind not in KINDS:
        raise ValueError(f"reduce: kind must be one of {KINDS}, but got {kind!r}")
    plan, arrays = planned(formula, dtype, inputs), [*filter(is_array, inputs)]
    if not arrays:
        raise TypeError("reduce: expected at least one array")
    shape = broadcast_shape(arrays)
    axes = checked_axes(axes, len(shape))
    count = math.prod(shape[axis] for axis in axes)
    if not count and kind in ("max", "min", "argmax", "argmin"):
        raise ValueError(f"{kind}: cannot choose along an empty axis, but the shape is {shape}")
    if kind in ("argmax", "argmin") and (formula != "copy" or dtype is not None):
        raise ValueError(f"{kind}: it takes one array, and no formula or dtype")
    if plan.dtype.kind != "f" and kind in ("sum", "prod") and dtype is None:
        plan = planned(formula, int64, inputs)
    _check_type(kind, plan)
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    dropped = tuple(size for axis, size in enumerate(shape) if axis not in axes)
    return Reduction(plan, axes, kept, dropped, count)


def _check_type(kind: str, plan: Plan) -> None:
    if kind == "mean" and plan.computed.kind != "f":
        raise TypeError(f"mean: expected floats, but got {plan.dtype}. Convert with .float().")
    if kind in ("any", "all") and plan.dtype != bool_:
        raise TypeError(f"{kind}: expected booleans, but got {plan.dtype}")
    if kind in ("sum", "prod") and plan.computed == bool_:
        raise TypeError(f"{kind}: booleans are counted in a type of numbers, not in {plan.dtype}")


def _first_extreme(kind: str, x: Array, axes: Shape, count: int) -> Array:
    """Two passes that vectorise: the extreme, and then the least position that holds it."""
    best = reduce(kind, axes, x, keepdims=True)
    positions = arange(count, device_of(x))
    if x.dtype.kind == "f":  # they are compared in the type that x is
        positions = copy(positions, dtype=float32 if count <= _EXACT_IN_FLOAT32 else float64)
    positions = positions.reshape([size if i in axes else 1 for i, size in enumerate(x.shape)])
    formula = "where(logical_or(a == b, a != a), c, d)"
    inputs = x, best, positions, count
    return reduce("min", axes, *inputs, formula=formula, keepdims=True, dtype=int64)


@portable_kernel
def _reduce(kind: str, plan: Plan, inputs: Inputs, axes: Shape, count: int) -> Array:
    arrays = [x for x in inputs if is_array(x)]
    xp = namespace(arrays[0])
    values = xp.broadcast_to(evaluated(plan, inputs, xp), broadcast_shape(arrays))
    if kind in ("sum", "mean", "prod"):
        wide = float64 if plan.computed.kind == "f" else int64
        totals = (values.prod if kind == "prod" else values.sum)(axes, wide, keepdims=True)
        result = totals / count if kind == "mean" else totals
    else:
        result = getattr(values, kind)(axes, keepdims=True)
    return xp.asarray(result).astype(plan.dtype, order="C", copy=False)
