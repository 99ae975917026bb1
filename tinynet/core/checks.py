"""Checks of types, shapes and axes, which front functions and ops share."""

import operator
import sys
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tinynet.core.dtypes import Array, DType, Shape


class InputError(ValueError, RuntimeError):
    """A bad shape or value. PyTorch programs expect a RuntimeError for those."""


def warn(message: str) -> None:
    """Warn at the line outside tinynet that led here."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tinynet."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def check_floats(name: str, first: Array, *others: Array | None) -> None:
    """The arrays, which may be None but for the first, have one float type."""
    check_same_type(name, first, *others)
    if first.dtype.kind != "f":
        raise TypeError(f"{name}: expected floats, but got {first.dtype}. Convert with .float().")


def check_same_type(name: str, first: Array, *others: Array | None) -> None:
    for other in others:
        if other is not None and other.dtype != first.dtype:
            raise TypeError(mixed_types(name, first.dtype, other.dtype))


def mixed_types(name: str, data: DType, weights: DType) -> str:
    return (
        f"{name}: the tensors must have one type, but got {data} and {weights}. Convert the input "
        f"with .to(tn.{weights}), or .float() for a float32 model; NumPy makes float64 by default."
    )


def check_shape(name: str, what: str, array: Array | None, shape: Shape) -> None:
    if array is not None and array.shape != shape:
        raise ValueError(f"{name}: {what} must have shape {shape}, but has {array.shape}")


def check_output(name: str, what: str, array: Array | None, like: Array) -> None:
    """`array`, unless it is None, can be overwritten with values like those of `like`."""
    if array is None:
        return
    check_shape(name, what, array, like.shape)
    if array.dtype != like.dtype:
        raise TypeError(f"{name}: {what} must be {like.dtype}, but is {array.dtype}")
    if not getattr(array.flags, "writeable", True):
        raise ValueError(f"{name}: {what} must be writable, but is read-only")


def checked_axis(axis: int, ndim: int) -> int:
    """`axis`, counted from the front."""
    if type(axis) is not int and not isinstance(axis, int | np.integer):
        raise TypeError(f"an axis must be an integer, but got {axis!r}")
    if not -ndim <= axis < ndim:
        raise IndexError(f"axis {axis} is out of range for a tensor with {ndim} axes")
    return int(axis) % ndim


def checked_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """One axis or several, counted from the front and in order."""
    listed = axes if isinstance(axes, tuple | list) else (axes,)
    result = tuple(sorted({checked_axis(axis, ndim) for axis in listed}))
    if len(result) != len(listed):
        raise ValueError(f"an axis may be named only once, but got {axes}")
    return result


def as_shape(size: tuple[Any, ...]) -> Shape:
    """The shape meant by ``f(2, 3)`` or ``f((2, 3))``."""
    if len(size) == 1 and isinstance(size[0], (tuple, list)):
        size = tuple(size[0])
    try:
        return tuple(map(operator.index, size))
    except TypeError:
        raise TypeError(f"sizes and axes must be integers, but got {size}") from None


_broadcast_shapes = lru_cache(maxsize=1024)(np.broadcast_shapes)


def broadcast_shape(arrays: Sequence[Array]) -> Shape:
    """The shape that `arrays` broadcast to."""
    shape = arrays[0].shape if arrays else ()
    try:
        for array in arrays:
            if array.shape != shape:
                shape = _broadcast_shapes(shape, array.shape)
        return shape
    except ValueError:
        listed = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(
            f"shapes {listed} do not broadcast: from the last axis, sizes must be equal or 1"
        ) from None
