"""Front functions for matrix products and the three passes of convolution.

Images are (N, C, H, W) and filters (out, in / groups, height, width). Images come back
channels-last in memory, whichever way they came.
"""

from functools import lru_cache
from typing import Any

from tinynet.core.checks import check_floats, check_same_type, check_shape
from tinynet.core.dtypes import Array, Shape
from tinynet.core.windows import Window, output_size
from tinynet.cpu.signatures import remembered
from tinynet.dispatch._backends import backend


def matmul(a: Array, b: Array, bias: Array = None) -> Array:
    """(..., M, K) times (..., K, N), with equal leading axes, plus a `bias` of length N."""
    return _checked_product(a, b, bias).matmul(a, b, bias)


@remembered
def _checked_product(a: Array, b: Array, bias: Array) -> Any:
    kernels = backend("matmul", a, b, bias)
    check_same_type("matmul", a, b, bias)
    left, right = a.shape, b.shape
    if not 2 <= len(left) == len(right) or left[-1] != right[-2] or left[:-2] != right[:-2]:
        raise ValueError(
            f"matmul: expected (..., M, K) and (..., K, N), but got {left} and {right}"
        )
    check_shape("matmul", "bias", bias, right[-1:])
    return kernels


def conv2d(x: Array, weight: Array, bias: Array, window: Window, groups: int = 1) -> Array:
    """The cross-correlation of `x`, padded with zeros, with each filter, plus `bias` or None."""
    kernels = backend("conv2d", x, weight, bias)
    check_floats("conv2d", x, weight, bias)
    shape = _output_shape(x.shape, weight.shape, window, groups)
    check_shape("conv2d", "bias", bias, shape[1:2])
    return kernels.conv2d(x, weight, bias, shape, window, groups)


def conv2d_input_grad(
    dy: Array, weight: Array, bias: Array, x_shape: Shape, window: Window, groups: int = 1
) -> Array:
    """The gradient of :func:`conv2d` for x. With a `bias`, it is the transposed convolution."""
    name = "conv2d_input_grad"
    kernels = backend(name, dy, weight, bias)
    check_floats(name, dy, weight, bias)
    check_shape(name, "dy", dy, _output_shape(x_shape, weight.shape, window, groups))
    check_shape(name, "bias", bias, x_shape[1:2])
    return kernels.conv2d_input_grad(dy, weight, bias, x_shape, window, groups)


def conv2d_weight_grad(dy: Array, x: Array, window: Window, groups: int = 1) -> Array:
    """The gradient of :func:`conv2d` for the filters."""
    name = "conv2d_weight_grad"
    kernels = backend(name, dy, x)
    check_floats(name, dy, x)
    if dy.ndim != 4 or x.ndim != 4:
        raise ValueError(f"{name}: dy and x must have 4 axes, but are {dy.shape} and {x.shape}")
    weight_shape = (dy.shape[1], x.shape[1] // max(groups, 1), *window.size)
    check_shape(name, "dy", dy, _output_shape(x.shape, weight_shape, window, groups))
    return kernels.conv2d_weight_grad(dy, x, weight_shape, window, groups)


@lru_cache(maxsize=1024)
def _output_shape(x: Shape, weight: Shape, window: Window, groups: int) -> Shape:
    if len(x) != 4 or weight[2:] != window.size or window.ceil_mode:
        raise ValueError(
            "conv2d: expected an input (N, C, H, W) and a weight (out, in / groups, "
            f"{window.size[0]}, {window.size[1]}), but got {x} and {weight}"
        )
    if groups < 1 or weight[0] % groups:
        raise ValueError(f"conv2d: groups must divide the {weight[0]} filters, but is {groups}")
    channels = weight[1] * groups
    if x[1] != channels:
        hint = " If it is channels-last, use .permute(0, 3, 1, 2)." if x[3] == channels else ""
        raise ValueError(
            f"conv2d: the weight expects {channels} channels on axis 1, "
            f"but the input has shape {x}.{hint}"
        )
    return (x[0], weight[0], *output_size(window, x[2:]))
