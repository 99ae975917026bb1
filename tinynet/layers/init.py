"""Ways to fill a parameter before training. Each works in place and returns its tensor."""

import math

import numpy as np

from tinynet.core.modes import no_grad
from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor

_INSIDE_0_AND_1 = (1e-300, 1 - 1e-16)  # the inverse of the normal CDF is infinite at 0 and 1


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that keeps a signal's variance through this activation.

    It is ``sqrt(2)`` for "relu", ``5 / 3`` for "tanh", and 1 for "sigmoid", "linear", "conv1d",
    "conv2d" and "conv_transpose2d". For "leaky_relu" it is ``sqrt(2 / (1 + param**2))``, where
    `param` is the slope, 0.01 by default.

    >>> round(nn.init.calculate_gain("relu"), 4)
    1.4142
    """
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2))}
    gains |= dict.fromkeys(["linear", "conv1d", "conv2d", "conv_transpose2d", "sigmoid"], 1.0)
    if nonlinearity not in gains:
        raise ValueError(f"calculate_gain: expected one of {list(gains)}, but got {nonlinearity!r}")
    return gains[nonlinearity]


def _fans(tensor: Tensor) -> dict[str, int]:
    if tensor.ndim < 2:
        raise ValueError(f"init: a weight needs at least 2 axes, but has shape {tensor.shape}")
    taps = math.prod(tensor.shape[2:])
    # At least 1, so that an empty weight does not divide by zero.
    return {"fan_in": max(tensor.shape[1] * taps, 1), "fan_out": max(tensor.shape[0] * taps, 1)}


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill `tensor` with `val`, and return it.

    >>> nn.init.constant_(tn.empty(2), 0.5)
    tensor([0.5, 0.5])
    """
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill `tensor` with 0, and return it.

    >>> nn.init.zeros_(tn.empty(2))
    tensor([0., 0.])
    """
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill `tensor` with 1, and return it.

    >>> nn.init.ones_(tn.empty(2))
    tensor([1., 1.])
    """
    return constant_(tensor, 1)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` uniformly from [a, b), and return it.

    >>> w = nn.init.uniform_(tn.empty(300, 200), -3, 3)
    >>> round(w.min().item(), 2), round(w.max().item(), 2)
    (-3.0, 3.0)
    """
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` from a normal distribution, and return it.

    >>> round(nn.init.normal_(tn.empty(300, 200), std=0.02).std().item(), 2)
    0.02
    """
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` from the part of a normal distribution between `a` and `b`, and return it.

    The bounds are values, not numbers of standard deviations.

    >>> round(nn.init.trunc_normal_(tn.empty(300, 200), a=-1, b=1).max().item(), 2)
    1.0
    """
    from statistics import NormalDist  # slow to import

    if not (std > 0 and a < b):
        raise ValueError(f"trunc_normal_: expected std > 0 and a < b, but got {std}, {a} and {b}")
    normal = NormalDist(mean, std)
    shares = stream(generator).uniform(normal.cdf(a), normal.cdf(b), tensor.shape)
    values = np.vectorize(normal.inv_cdf, [float])(np.clip(shares, *_INSIDE_0_AND_1))
    with no_grad():
        return tensor.copy_(values.clip(a, b))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` uniformly within ``±gain * sqrt(6 / (fan_in + fan_out))``, and return it.

    For a weight (out, in, ...), fan_in and fan_out are `in` and `out` times the kernel's size.

    >>> round(nn.init.xavier_uniform_(tn.empty(300, 200)).max().item(), 2)  # sqrt(6 / 500)
    0.11
    """
    bound = gain * math.sqrt(6 / sum(_fans(tensor).values()))
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill `tensor` normally, with ``std = gain * sqrt(2 / (fan_in + fan_out))``, and return it.

    For a weight (out, in, ...), fan_in and fan_out are `in` and `out` times the kernel's size.

    >>> round(nn.init.xavier_normal_(tn.empty(300, 200)).std().item(), 2)  # sqrt(2 / 500)
    0.06
    """
    return normal_(tensor, 0, gain * math.sqrt(2 / sum(_fans(tensor).values())), generator)


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"init: mode must be 'fan_in' or 'fan_out', but got {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(_fans(tensor)[mode])


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` uniformly within ``±gain * sqrt(3 / fan)``, and return it.

    The gain is ``calculate_gain(nonlinearity, a)``, where `a` is a leaky ReLU's slope. For a
    weight (out, in, ...), the fan is `in` times the kernel's size, which keeps the variance of
    activations. With ``mode="fan_out"`` it is `out` times that size, which keeps that of gradients.

    >>> round(nn.init.kaiming_uniform_(tn.empty(300, 200)).max().item(), 2)  # sqrt(6 / 200)
    0.17
    """
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` normally, with ``std = gain / sqrt(fan)``, and return it.

    The gain is ``calculate_gain(nonlinearity, a)``, where `a` is a leaky ReLU's slope. For a
    weight (out, in, ...), the fan is `in` times the kernel's size, which keeps the variance of
    activations. With ``mode="fan_out"`` it is `out` times that size, which keeps that of gradients.

    >>> round(nn.init.kaiming_normal_(tn.empty(300, 200)).std().item(), 2)  # sqrt(2 / 200)
    0.1
    """
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)
