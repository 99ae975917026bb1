"""Common calls of the primitives, under names of their own."""

from typing import Any

import numpy as np

from tinynet.core.checks import (
    check_floats,
    check_same_type,
    check_shape,
    checked_axes,
    checked_axis,
)
from tinynet.core.devices import device_of, is_array
from tinynet.core.dtypes import Array, Shape
from tinynet.dispatch.backends import backend
from tinynet.dispatch.copying import full
from tinynet.dispatch.indexing import check_range, scatter
from tinynet.dispatch.pointwise import map
from tinynet.dispatch.reductions import reduce

# Each activation of a, with the slope b; and its gradient, where a was saved and c is dy.
ACTIVATIONS = {
    "relu": ("maximum(a, 0)", "where(a <= 0, 0, c)"),
    "sigmoid": ("sigmoid(a)", "c * a * (1 - a)"),
    "tanh": ("tanh(a)", "c * (1 - a * a)"),
    "leaky_relu": ("leak(a, a, b)", "leak(a, c, b)"),
    "gelu": ("gelu(a)", "gelu_slope(a) * c"),
    "silu": ("silu(a)", "silu_slope(a) * c"),
    "erf": ("erf(a)", "c * exp(-a * a) * 1.1283791670955126"),
}


def activation(kind: str, x: Array, slope: float = 0.0, in_place: bool = False) -> Array:
    """The function `kind` of each element. `slope` is leaky_relu's. NaN stays NaN.

    `kind` is "relu", "leaky_relu", "sigmoid", "tanh", "gelu", "silu" or "erf".

    >>> dispatch.activation("relu", np.array([-1.0, 4.0]))
    array([0., 4.])
    """
    return map(_formulas(kind, x)[0], x, float(slope), out=x if in_place else None)


def activation_backward(kind: str, dy: Array, saved: Array, slope: float = 0.0) -> Array:
    """dy times the derivative. `saved` is the output for relu, sigmoid and tanh, else the input.

    >>> dispatch.activation_backward("leaky_relu", np.ones(2), np.array([-1.0, 1.0]), 0.1)
    array([0.1, 1. ])
    """
    formula = _formulas(kind, dy, saved)[1]
    check_shape(kind, "dy", dy, saved.shape)
    return map(formula, saved, float(slope), dy)


def _formulas(kind: str, *arrays: Array) -> tuple[str, str]:
    backend(kind, *arrays)
    if kind not in ACTIVATIONS:
        raise ValueError(f"activation: kind must be one of {list(ACTIVATIONS)}, but got {kind!r}")
    check_floats(kind, *arrays)
    return ACTIVATIONS[kind]


def arithmetic(kind: str, a: Any, b: Any, in_place: bool = False) -> Array:
    """The "add", "sub", "mul" or "div" of two arrays of one type, or of an array and a number.

    They broadcast, and floats keep their type. With `in_place` the result overwrites `a`.

    >>> dispatch.arithmetic("mul", np.array([1.0, 2.0]), 3)
    array([3., 6.])
    """
    if kind not in (kinds := ["add", "sub", "mul", "div"]):
        raise ValueError(f"arithmetic: kind must be one of {kinds}, but got {kind!r}")
    a, b = _checked_operands(kind, a, b)
    dtype = np.result_type(a, b, 1.0) if kind == "div" else np.result_type(a, b)
    if not in_place:
        return map(kind, a, b, dtype=dtype)
    if not is_array(a):
        raise ValueError(f"{kind}: only an array can be written to, but got {a!r}")
    if dtype.kind != a.dtype.kind:
        raise TypeError(f"{kind}: a {dtype} result cannot be written in place to {a.dtype}")
    return map(kind, a, b, out=a)


def where(condition: Array, a: Array | float, b: Array | float) -> Array:
    """`a` where the bool `condition` holds and `b` elsewhere, broadcast. One may be a number.

    >>> dispatch.where(np.array([True, False]), np.array([1.0, 2.0]), 0)
    array([1., 0.])
    """
    a, b = _checked_operands("where", a, b)
    if (kind := getattr(condition, "dtype", None)) != "bool":
        raise TypeError(f"where: the condition must be bool, but is {kind}")
    return map("where", condition, a, b, dtype=np.result_type(a, b))


def _checked_operands(name: str, a: Any, b: Any) -> tuple[Any, Any]:
    """NumPy's scalars become Python's, which widen no array."""
    a, b = (x.item() if isinstance(x, np.generic) else x for x in (a, b))
    arrays = [x for x in (a, b) if not isinstance(x, int | float)]
    if not arrays or not all(is_array(x) and x.dtype.kind in "biuf" for x in arrays):
        found = " and ".join(str(getattr(x, "dtype", type(x).__name__)) for x in (a, b))
        raise TypeError(f"{name}: expected real numbers, one or both in arrays, but got {found}")
    check_same_type(name, *arrays)
    return a, b


def sum(x: Array, axes: Shape) -> Array:
    """The sum over `axes`, which are dropped. Floats are added in float64, the rest in int64.

    >>> dispatch.sum(np.array([[1.0, 2.0], [3.0, 6.0]]), (0,))
    array([4., 8.])
    """
    backend("sum", x)
    return reduce("sum", checked_axes(axes, x.ndim), x)


def zeros(like: Array, shape: Shape) -> Array:
    """Zeros with the type and device of `like`.

    >>> dispatch.zeros(np.ones(1), (3,))
    array([0., 0., 0.])
    """
    backend("zeros", like)
    return full(shape, 0, like.dtype, device_of(like))


def index_add(values: Array, indices: Array, axis: int, size: int) -> Array:
    """Zeros, of length `size` along `axis`, with slice i of `values` added at ``indices[i]``.

    >>> dispatch.index_add(np.array([1.0, 2.0, 4.0]), np.array([2, 0, 2]), 0, 3)
    array([2., 0., 5.])
    """
    backend("index_add", indices, values)
    total_axes = range(values.ndim if is_array(values) else 0)
    axis = checked_axis(axis, len(total_axes))
    check_shape("index_add", "indices", indices, (values.shape[axis],))
    check_range("index_add: index", indices, 0, size - 1)
    total = zeros(values, (*values.shape[:axis], size, *values.shape[axis + 1 :]))
    spread = indices.reshape(len(indices), *[1] * (values.ndim - axis - 1))
    scatter(total, tuple(spread if i == axis else i for i in total_axes), values, add=True)
    return total
