"""Random numbers that depend only on a key and a position, so every device draws the same ones."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from tinynet import cpu
from tinynet.core import devices
from tinynet.core.dtypes import Array, DType, float32, float64
from tinynet.dispatch.backends import backend, kernel
from tinynet.dispatch.copying import empty

_KEPT_BITS = {float32: 24, float64: 52}  # of each draw, as in cpu/kernels/sampling.cpp


def random(
    kind: str, shape: Sequence[int], dtype: DType, device: devices.device, key: int, offset: int = 0
) -> Array:
    """Numbers `offset` onwards of the stream for the 64-bit `key`, in float32 or float64.

    `kind` is "uniform", on [0, 1), or "normal". The stream is SplitMix64's from the seed `key`.
    Normal number i comes from its draws 2i and 2i + 1, by Box and Muller's method.

    >>> cpu = tn.device("cpu")
    >>> dispatch.random("uniform", (3,), tn.float64, cpu, key=0).round(3)
    array([0.883, 0.432, 0.026])
    >>> dispatch.random("uniform", (1,), tn.float64, cpu, key=0, offset=2).round(3)
    array([0.026])
    """
    if kind not in ("uniform", "normal"):
        raise ValueError(f"random: kind must be 'uniform' or 'normal', but got {kind!r}")
    if not isinstance(dtype, np.dtype) or dtype not in _KEPT_BITS:
        raise TypeError(f"random: dtype must be float32 or float64, but got {dtype}")
    out = empty(shape, dtype, device)
    key, offset = operator.index(key) % 2**64, operator.index(offset) % 2**64
    _random[backend("random", out)](kind, out, key, offset)
    return out


@kernel(cpu.random)
def _random(kind: str, out: Array, key: int, offset: int) -> None:
    xp = devices.namespace(out)
    numbers = xp.arange(out.size, dtype=np.uint64) + np.uint64(offset)
    if kind == "uniform":
        values = _uniform(key, numbers, out.dtype)
    else:
        area, turn = (
            _uniform(key, 2 * numbers, out.dtype),
            _uniform(key, 2 * numbers + 1, out.dtype),
        )
        values = xp.sqrt(-2 * xp.log(1 - area)) * xp.cos(turn * (2 * math.pi))
    out[...] = values.reshape(out.shape)


def _uniform(key: int, numbers: Array, dtype: DType) -> Array:
    bits = np.uint64(key) + (numbers + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> 31)
    return (bits >> (64 - _KEPT_BITS[dtype])).astype(dtype) * 0.5 ** _KEPT_BITS[dtype]


def choose(weights: Array, count: int, replace: bool, stream: "np.random.Generator") -> Array:
    """`count` int64 indices into each row of `weights`, drawn in proportion to them, on the host.

    >>> dispatch.choose(np.array([[0.0, 2.0, 0.0]]), 2, True, np.random.default_rng())
    array([[1, 1]])
    """
    backend("choose", weights)
    if weights.ndim != 2 or weights.dtype.kind not in "biuf":
        raise ValueError(f"choose: expected a matrix, but got {weights.dtype} {weights.shape}")
    rows = devices.transfer(weights, devices.CPU).astype(float64)
    needed = 1 if replace else count
    for row in rows:
        if not (np.isfinite(row).all() and (row >= 0).all() and np.count_nonzero(row) >= needed):
            raise ValueError(
                f"choose: weights must be finite and not negative, with at least {needed} above 0, "
                f"but got {row}"
            )
    drawn = [stream.choice(len(row), count, replace, row / row.sum()) for row in rows]
    indices = np.array(drawn, np.int64).reshape(len(rows), count)
    return devices.transfer(indices, devices.device_of(weights))
