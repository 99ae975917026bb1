"""Front functions for LayerNorm, over the rows of a matrix."""

from typing import Any

from tinynet.core.checks import check_floats, check_shape
from tinynet.core.dtypes import Array
from tinynet.dispatch._backends import backend


def layer_norm(x: Array, weight: Array, bias: Array, eps: float) -> Array:
    """Each row with mean 0 and variance 1, times `weight`, plus `bias`. Either may be None."""
    return _checked("layer_norm", x, weight, bias, eps).layer_norm(x, weight, bias, eps)


def layer_norm_backward(dy: Array, x: Array, weight: Array, eps: float) -> tuple[Array, ...]:
    """``(dx, dweight, dbias)``. The statistics are computed again."""
    name = "layer_norm_backward"
    kernels = backend(name, dy, x, weight)
    _checked(name, x, weight, None, eps)
    check_floats(name, dy, x)
    check_shape(name, "dy", dy, x.shape)
    return kernels.layer_norm_backward(dy, x, weight, eps)


def _checked(name: str, x: Array, weight: Array, bias: Array, eps: float) -> Any:
    kernels = backend(name, x, weight, bias)
    check_floats(name, x, weight, bias)
    if x.ndim != 2 or not eps >= 0:
        raise ValueError(f"{name}: expected a matrix and eps >= 0, but got {x.shape} and {eps}")
    check_shape(name, "weight", weight, x.shape[1:])
    check_shape(name, "bias", bias, x.shape[1:])
    return kernels
