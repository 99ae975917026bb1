"""Ways to fill a parameter before training. Each works in place and returns its tensor."""

import math
from typing import Any

import numpy as np

from tinynet.core.dtypes import float64
from tinynet.core.modes import no_grad
from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor
from tinynet.ops.creation import eye
from tinynet.ops.decompositions import qr
from tinynet.ops.importing import as_tensor
from tinynet.ops.sampling import rand, randn
from tinynet.ops.special import ndtri

_INSIDE_0_AND_1 = (1e-300, 1 - 1e-16)  # the inverse of the normal CDF is infinite at 0 and 1


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that keeps a signal's variance through this activation.

    It is ``sqrt(2)`` for "relu", ``5 / 3`` for "tanh", and 1 for "sigmoid", "linear" and the
    convolutions, such as "conv2d". For "selu" it is ``3 / 4``. For "leaky_relu" it is
    ``sqrt(2 / (1 + param**2))``, where `param` is the slope, 0.01 by default.

    >>> round(nn.init.calculate_gain("relu"), 4)
    1.4142
    """
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2))}
    gains |= {"selu": 3 / 4, "linear": 1.0, "sigmoid": 1.0}
    gains |= {f"{kind}{axes}d": 1.0 for kind in ("conv", "conv_transpose") for axes in (1, 2, 3)}
    if nonlinearity not in gains:
        raise ValueError(f"calculate_gain: expected one of {list(gains)}, but got {nonlinearity!r}")
    return gains[nonlinearity]


def _fans(tensor: Tensor) -> dict[str, int]:
    if tensor.ndim < 2:
        raise ValueError(f"init: a weight needs at least 2 axes, but has shape {tensor.shape}")
    taps = math.prod(tensor.shape[2:])
    # At least 1, so that an empty weight does not divide by zero.
    return {"fan_in": max(tensor.shape[1] * taps, 1), "fan_out": max(tensor.shape[0] * taps, 1)}


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """Private in PyTorch too, but its users' own layers call it."""
    fans = _fans(tensor)
    return fans["fan_in"], fans["fan_out"]


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"init: mode must be 'fan_in' or 'fan_out', but got {mode!r}")
    return _fans(tensor)[mode.lower()]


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
    values = ndtri(as_tensor(np.clip(shares, *_INSIDE_0_AND_1), float64)) * std + mean
    with no_grad():
        return tensor.copy_(values.clamp(a, b))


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
    return calculate_gain(nonlinearity, a) / math.sqrt(_calculate_correct_fan(tensor, mode))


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


def _check_axes(caller: str, tensor: Tensor, fewest: int, most: float) -> None:
    if not fewest <= tensor.ndim <= most:
        raise ValueError(f"{caller}: expected {fewest} to {most} axes, but got {tensor.shape}")


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill `tensor` with `gain` times a random orthogonal matrix, and return it.

    The axes after the first count as one. The rows or the columns are orthonormal, whichever are
    fewer.

    >>> w = nn.init.orthogonal_(tn.empty(2, 5))
    >>> tn.allclose(w @ w.T, tn.eye(2), atol=1e-6)
    True
    """
    _check_axes("orthogonal_", tensor, 2, math.inf)
    rows, columns = tensor.flatten(1).shape
    shape = max(rows, columns), min(rows, columns)
    q, r = qr(randn(shape, generator=generator, dtype=float64, device=tensor.device))
    q = q * r.diagonal().sign() * gain  # with these signs, every orientation is equally likely
    with no_grad():
        return tensor.copy_((q.T if rows < columns else q).reshape(tensor.shape))


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with 1 on its diagonal and 0 elsewhere, and return it.

    >>> nn.init.eye_(tn.empty(2, 3)).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    _check_axes("eye_", tensor, 2, 2)
    with no_grad():
        return tensor.copy_(eye(*tensor.shape))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's filters so that they copy their input's channels, and return them.

    >>> nn.init.dirac_(tn.empty(1, 1, 3))
    tensor([[[0., 1., 0.]]])
    """
    _check_axes("dirac_", tensor, 3, 5)
    if groups < 1 or len(tensor) % groups:
        raise ValueError(f"dirac_: {groups} groups must divide the {len(tensor)} filters")
    centre = [size // 2 for size in tensor.shape[2:]]
    with no_grad():
        zeros_(tensor)[(..., *centre)] = eye(len(tensor) // groups, tensor.shape[1]).repeat(
            groups, 1
        )
    return tensor


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Fill a matrix normally, but for a share `sparsity` of zeros in each column, and return it.

    >>> (nn.init.sparse_(tn.empty(10, 3), 0.2) == 0).sum(0)
    tensor([2, 2, 2])
    """
    _check_axes("sparse_", tensor, 2, 2)
    shuffled = rand(tensor.shape, generator=generator, device=tensor.device).argsort(0)
    with no_grad():
        return normal_(tensor, 0, std, generator).masked_fill_(
            shuffled < math.ceil(sparsity * len(tensor)), 0
        )


def __getattr__(name: str) -> Any:
    """Early PyTorch named these functions without the last underscore."""
    if name.startswith("_") or f"{name}_" not in globals():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals()[f"{name}_"]
