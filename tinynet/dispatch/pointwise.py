"""Front functions for activations and dropout."""

from tinynet.core.checks import check_floats, check_shape
from tinynet.core.dtypes import Array
from tinynet.dispatch._backends import backend

# Each activation, and whether its derivative is found from its output rather than its input.
USES_OUTPUT = {
    "relu": True,
    "sigmoid": True,
    "tanh": True,
    "leaky_relu": False,
    "gelu": False,
    "silu": False,
    "erf": False,
}


def activation(kind: str, x: Array, slope: float = 0.0, in_place: bool = False) -> Array:
    """The function `kind` of each element. `slope` is leaky_relu's. NaN stays NaN."""
    kernels = backend(kind, x)
    _check_kind(kind)
    check_floats(kind, x)
    if in_place and not getattr(x.flags, "writeable", True):
        raise ValueError(f"{kind}: x must be writable, but is read-only")
    return kernels.activation(kind, x, float(slope), in_place)


def activation_backward(kind: str, dy: Array, saved: Array, slope: float = 0.0) -> Array:
    """dy times the derivative. `saved` is the output for relu, sigmoid and tanh, else the input."""
    kernels = backend(kind, dy, saved)
    _check_kind(kind)
    check_floats(kind, dy, saved)
    check_shape(kind, "dy", dy, saved.shape)
    return kernels.activation_backward(kind, dy, saved, float(slope))


def _check_kind(kind: str) -> None:
    if kind not in USES_OUTPUT:
        raise ValueError(f"activation: kind must be one of {list(USES_OUTPUT)}, but got {kind!r}")


def dropout(x: Array, p: float, key: int) -> Array:
    """x times a mask that is 0 with probability `p`, and otherwise 1 / (1 - p).

    The mask is a hash of the 64-bit `key` and each element's row-major index. So every backend
    draws the same one, and the backward pass draws it again rather than storing it.
    """
    kernels = backend("dropout", x)
    check_floats("dropout", x)
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be between 0 and 1, but got {p}")
    return kernels.dropout(x, round(p * 2**24), 1 / (1 - p) if p < 1 else 0.0, key % 2**64)
