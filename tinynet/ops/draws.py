"""Random draws from further distributions, made from the uniform and the normal ones."""

import math
from typing import Any

import numpy as np

from tinynet.autograd import op
from tinynet.autograd.declaring import export
from tinynet.autograd.keywords import takes_common_keywords
from tinynet.autograd.views import check_writable
from tinynet.core.capture import require
from tinynet.core.dtypes import Shape, result_type
from tinynet.core.modes import no_grad
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor, values_of
from tinynet.ops.creation import made_like
from tinynet.ops.sampling import bernoulli, draws_for, rand, rand_like, randint, randn


@export
@takes_common_keywords
@no_grad()
def normal(
    mean: Tensor | float,
    std: Tensor | float = 1.0,
    size: Shape | None = None,
    *,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """Draws from normal distributions. Tensors give each its own parameters; numbers need `size`.

    >>> tn.normal(tn.tensor([0.0, 100.0]), 0.01).round()[1], tn.normal(0, 1, (2, 3)).shape
    (tensor(100.), (2, 3))
    """
    given = [x for x in (mean, std) if isinstance(x, Tensor)]
    if bool(given) == (size is not None):
        raise TypeError("normal: give a size if mean and std are both numbers, and only then")
    if isinstance(std, Tensor):
        require((std >= 0).all().array, "normal: std must not be negative or NaN, but some is")
    elif not std >= 0:
        raise ValueError(f"normal: std must not be negative, but got {std}")
    if given:
        size = np.broadcast_shapes(*(x.shape for x in given))
        options = {"dtype": result_type(*values_of(given)), "device": given[0].device} | options
    requires_grad = options.pop("requires_grad", False)
    draws = randn(size=size, generator=generator, **options)
    return (draws * std + mean).requires_grad_(requires_grad)


@export
@takes_common_keywords
def randint_like(input: Tensor, low: int = 0, high: int | None = None, **options: Any) -> Tensor:
    """:func:`randint` with the shape, type and device of `input`.

    >>> tn.randint_like(tn.zeros(2), 7, 8)
    tensor([7., 7.])
    """
    return made_like(input, randint, options | {"low": low, "high": high})


@op(method=True)
def bernoulli_(
    input: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with 1 where a draw of probability `p` comes up, and with 0 elsewhere.

    >>> tn.empty(2).bernoulli_(1.0)
    tensor([1., 1.])
    """
    check_writable(input)
    if isinstance(p, Tensor):
        return input.copy_(bernoulli(p.expand(input.shape), generator=generator))
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, but got {p}")
    return input.copy_(rand(input.shape, generator=generator, device=input.device) < p)


@op(method=True)
def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws from the exponential distribution of rate `lambd`. None of them is 0.

    >>> round(tn.empty(10_000).exponential_(0.5).mean().item())
    2
    """
    if not lambd > 0:
        raise ValueError(f"lambd must be positive, but got {lambd}")
    check_writable(input)
    uniform = draws_for(input, rand_like, generator)
    # Programs divide by these draws, and take their logarithm.
    uniform = uniform.clamp(min=float(np.finfo(uniform.dtype).epsneg) / 2)
    return input.copy_((-uniform).log1p() / -lambd)


@op(method=True)
def log_normal_(
    input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws whose logarithms are normal, with this `mean` and `std`.

    >>> round(tn.empty(10_000).log_normal_(3, 1).log().mean().item())
    3
    """
    return input.normal_(mean, std, generator=generator).exp_()


@op(method=True)
def random_(
    input: Tensor, low: int | None = None, to: int | None = None, *, generator: Any = None
) -> Tensor:
    """Fill with integers in [low, to), in [0, to) given one bound, or any that the type holds.

    >>> tn.empty(2).random_(4, 5)
    tensor([4., 4.])
    """
    check_writable(input)
    if to is None:
        low, to = 0, _exact_integers(input) if low is None else low
    return input.copy_(randint(low or 0, to, input.shape, generator=generator))


def _exact_integers(x: Tensor) -> int:
    """How many integers from 0 up the type of `x` holds without a gap."""
    if x.is_floating_point():
        return int(math.ldexp(2, np.finfo(x.dtype).nmant)) + 1
    return 2 if x.dtype == bool else np.iinfo(x.dtype).max + 1
