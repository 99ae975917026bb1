"""Ways to fill a parameter before training. Each works in place and returns its tensor."""

import math

import numpy as np

from tinynet.core.modes import no_grad
from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps a signal's variance through this activation."""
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
    return {"fan_in": tensor.shape[1] * taps or 1, "fan_out": tensor.shape[0] * taps or 1}


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly from [a, b)."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution."""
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
    """Draw from the part of a normal distribution that lies between the values `a` and `b`."""
    from statistics import NormalDist  # slow to import

    if not (std > 0 and a < b):
        raise ValueError(f"trunc_normal_: expected std > 0 and a < b, but got {std}, {a} and {b}")
    normal = NormalDist(mean, std)
    shares = stream(generator).uniform(normal.cdf(a), normal.cdf(b), tensor.shape)
    values = np.vectorize(normal.inv_cdf, [float])(np.clip(shares, 1e-300, 1 - 1e-16))
    with no_grad():
        return tensor.copy_(values.clip(a, b))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform, with variance ``2 * gain**2 / (fan_in + fan_out)``."""
    bound = gain * math.sqrt(6 / sum(_fans(tensor).values()))
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal, with variance ``2 * gain**2 / (fan_in + fan_out)``."""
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
    """Uniform, with variance ``gain**2 / fan``. `a` is the leaky ReLU's slope."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal, with variance ``gain**2 / fan``. `a` is the leaky ReLU's slope."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)
