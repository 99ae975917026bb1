"""Random draws. They have no gradient."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.keywords import takes_common_keywords
from tinynet.autograd.views import check_writable
from tinynet.core.capture import replayed
from tinynet.core.checks import check_floats
from tinynet.core.devices import DeviceLike, resolve
from tinynet.core.dtypes import (
    Array,
    DType,
    Shape,
    checked_dtype,
    default_float,
    float16,
    float32,
    int64,
)
from tinynet.core.random import Generator, next_key, stream
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.creation import checked_size, made_like
from tinynet.ops.importing import tensor

_HALF_STEPS = 2**11  # float16 holds every multiple of 1 / this below 1


def _drawn(
    name: str,
    kind: str,
    size: Any,
    generator: Generator | None,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    shape, dtype = checked_size(name, size), checked_dtype(dtype or default_float())
    if dtype.kind != "f":
        raise TypeError(f"{name}: dtype must be a float type, but got {dtype}")
    values = dispatch.random(kind, shape, max(dtype, float32), resolve(device), next_key(generator))
    if dtype == float16:  # uniform draws round down, since the nearest value could be 1
        formula = "floor(a * b) / b" if kind == "uniform" else "a"
        values = dispatch.map(formula, values, _HALF_STEPS, dtype=float16)
    return wrap(values).requires_grad_() if requires_grad else wrap(values)


@takes_common_keywords
def rand(
    *shape: Any, size: Shape | None = None, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Random numbers, uniform in [0, 1).

    `options` are the `dtype`, `device` and `requires_grad` of :func:`full`.

    >>> round(tn.rand(100_000).mean().item(), 1)
    0.5
    """
    return _drawn("rand", "uniform", shape if size is None else size, generator, **options)


@takes_common_keywords
def randn(
    *shape: Any, size: Shape | None = None, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Random numbers from the standard normal distribution.

    `options` are the `dtype`, `device` and `requires_grad` of :func:`full`.

    >>> round(tn.randn(100_000).std().item(), 1)
    1.0
    """
    return _drawn("randn", "normal", shape if size is None else size, generator, **options)


@takes_common_keywords
def randint(
    low: int = 0,
    high: Any = None,
    size: Shape | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **options: Any,
) -> Tensor:
    """Random integers in [low, high). ``randint(high, size)`` starts at 0.

    >>> sorted(set(tn.randint(1, 7, (1000,)).tolist()))
    [1, 2, 3, 4, 5, 6]
    """
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint: size must be a tuple, but got {size!r}")
    if not low < high:
        raise ValueError(f"randint: low must be less than high, but got {low} and {high}")
    values = _integers(int(low), int(high), checked_size("randint", size), generator)
    return tensor(values, dtype or int64, **options)


@takes_common_keywords
def randperm(
    n: int, *, generator: Generator | None = None, dtype: DType | None = None, **options: Any
) -> Tensor:
    """The integers from 0 to n - 1 in random order.

    >>> sorted(tn.randperm(4).tolist())
    [0, 1, 2, 3]
    """
    if operator.index(n) < 0:
        raise ValueError(f"randperm: n must not be negative, but got {n}")
    return tensor(_permutation(int(n), generator), dtype or int64, **options)


@takes_common_keywords
def rand_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`rand` with the shape, type and device of `input`.

    >>> tn.rand_like(tn.zeros(2, 3)).shape
    (2, 3)
    """
    return made_like(input, rand, options)


@takes_common_keywords
def randn_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`randn` with the shape, type and device of `input`.

    >>> tn.randn_like(tn.zeros(2).double()).dtype
    dtype('float64')
    """
    return made_like(input, randn, options)


def draws_for(x: Tensor, draw_like: Callable[..., Tensor], generator: Generator | None) -> Tensor:
    return draw_like(x, generator=generator, dtype=float32 if x.dtype == float16 else None)


@op(method=True)
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution.

    >>> round(tn.empty(10_000).normal_(5, 2).mean().item())
    5
    """
    if std < 0:
        raise ValueError(f"std must not be negative, but got {std}")
    check_writable(input)
    return input.copy_(draws_for(input, randn_like, generator) * std + mean)


@op(method=True)
def uniform_(
    input: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from the uniform distribution on [a, b).

    >>> round(tn.empty(10_000).uniform_(2, 4).mean().item())
    3
    """
    if b < a:
        raise ValueError(f"a must not exceed b, but got {a} and {b}")
    check_writable(input)
    return input.copy_(draws_for(input, rand_like, generator) * (b - a) + a)


@op(tn=True, method=True)
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """1 with the probability that each element gives, or else with `p`, and otherwise 0.

    >>> tn.bernoulli(tn.tensor([0.0, 1.0]))
    tensor([0., 1.])
    """
    if p is not None:
        return input.new_empty(input.shape).bernoulli_(p, generator=generator)
    check_floats("bernoulli", input.array)
    dispatch.check_range("probability", input.array, 0, 1)
    return (draws_for(input, rand_like, generator) < input).to(input.dtype)


@op(tn=True, method=True)
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices into each row of `input`, drawn in proportion to the weights there.

    >>> sorted(tn.multinomial(tn.tensor([3.0, 0.0, 1.0]), 2).tolist())
    [0, 2]
    """
    if input.array.ndim not in (1, 2):
        raise ValueError(f"expected one row of weights or a matrix of them, but got {input.shape}")
    rows = input.detach().reshape(math.prod(input.shape[:-1]), input.shape[-1])
    drawn = _choose(rows.array, num_samples, replacement, generator)
    return wrap(drawn.reshape(*input.shape[:-1], num_samples))


@replayed
def _integers(low: int, high: int, shape: Shape, generator: Generator | None) -> Array:
    return np.asarray(stream(generator).integers(low, high, shape))


@replayed
def _permutation(n: int, generator: Generator | None) -> Array:
    return stream(generator).permutation(n)


@replayed
def _choose(weights: Array, count: int, replace: bool, generator: Generator | None) -> Array:
    return dispatch.choose(weights, count, replace, stream(generator))
