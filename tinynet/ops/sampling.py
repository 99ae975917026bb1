"""Random draws whose probabilities are a tensor. They have no gradient."""

import numpy as np

from tinynet import dispatch
from tinynet.autograd.recording import op
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import int64
from tinynet.core.random import Generator, stream
from tinynet.core.tensor import Tensor
from tinynet.ops.creation import rand_like, tensor


@op
def bernoulli(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """1 with the probability that each element gives, and otherwise 0."""
    check_floats("bernoulli", input.array)
    dispatch.check_range("probability", input.array, 0, 1)
    return (rand_like(input, generator=generator) < input).to(input.dtype)


@op
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices into each row of `input`, drawn in proportion to the weights there."""
    if input.array.ndim not in (1, 2):
        raise ValueError(f"expected one row of weights or a matrix of them, but got {input.shape}")
    rows = np.atleast_2d(input.detach().cpu().double().numpy())
    needed = 1 if replacement else num_samples
    for row in rows:
        if not (np.isfinite(row).all() and (row >= 0).all() and np.count_nonzero(row) >= needed):
            raise ValueError(
                f"weights must be finite and not negative, with at least {needed} above 0, "
                f"but got {row}"
            )
    choose = stream(generator).choice
    drawn = [choose(len(row), num_samples, replacement, row / row.sum()) for row in rows]
    return tensor(np.reshape(drawn, (*input.shape[:-1], num_samples)), int64, input.device)
