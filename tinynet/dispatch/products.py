"""Matrix products."""

from tinynet import cpu
from tinynet.core.checks import check_same_type, check_shape
from tinynet.core.dtypes import Array
from tinynet.cpu.signatures import remembered
from tinynet.dispatch.backends import Backend, backend, kernel


def matmul(a: Array, b: Array, bias: Array | None = None) -> Array:
    """(..., M, K) times (..., K, N), with equal leading axes, plus a `bias` of length N.

    >>> x = np.array([[1.0, 2.0], [3.0, 6.0]])
    >>> dispatch.matmul(x, x).tolist()
    [[7.0, 14.0], [21.0, 42.0]]
    """
    return _matmul[_checked(a, b, bias)](a, b, bias)


@remembered
def _checked(a: Array, b: Array, bias: Array | None) -> Backend:
    target = backend("matmul", a, b, bias)
    check_same_type("matmul", a, b, bias)
    left, right = a.shape, b.shape
    if not 2 <= len(left) == len(right) or left[-1] != right[-2] or left[:-2] != right[:-2]:
        raise ValueError(
            f"matmul: expected (..., M, K) and (..., K, N), but got {left} and {right}"
        )
    check_shape("matmul", "bias", bias, right[-1:])
    return target


@kernel(cpu.matmul)
def _matmul(a: Array, b: Array, bias: Array | None) -> Array:
    return a @ b if bias is None else a @ b + bias
