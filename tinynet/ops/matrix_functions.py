"""Powers and exponentials of square matrices, written in `matmul`."""

import operator

from tinynet.autograd import op
from tinynet.core.checks import check_floats
from tinynet.core.tensor import Tensor
from tinynet.ops.pointwise import where
from tinynet.ops.solving import check_matrices, identity_for, inv

_TAYLOR_TERMS = 14  # for a norm up to 1/2, what they leave out is below float64's rounding


@op(tn=True, method=True, widen=True)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Each matrix multiplied by itself `n` times, or its inverse if `n` is negative.

    >>> tn.linalg.matrix_power(tn.tensor([[1, 1], [1, 0]]), 10).tolist()
    [[89, 55], [55, 34]]
    """
    check_matrices(input)
    if operator.index(n) == 0:
        identity = identity_for(input)
        return where(identity == identity, identity, input)  # with the batch, and a gradient of 0
    if n == 1:
        return input.clone()
    result = base = inv(input) if n < 0 else input
    for digit in f"{abs(n):b}"[1:]:
        result = result @ result
        if digit == "1":
            result = result @ base
    return result


@op(tn=True, method=True, widen=True)
def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of each matrix: ``I + A + A @ A / 2 + ...``.

    >>> tn.linalg.matrix_exp(tn.tensor([[0.0, 3.0], [0.0, 0.0]])).tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    check_floats("matrix_exp", input.array)
    check_matrices(input)
    if not input.numel():
        return input.clone()
    # Halve each matrix until the series is short, and then square its sum as many times.
    x = input.double()
    norms = x.detach().abs().sum(-1, keepdim=True).amax(-2, keepdim=True)
    halvings = where(norms.isfinite(), (norms.log2().ceil() + 1).clamp(min=0), 0)
    x, result = x / 2**halvings, (identity := identity_for(x))
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = identity + x @ result / term
    for done in range(int(halvings.amax())):
        result = where(halvings > done, result @ result, result)
    return result.to(input.dtype)
