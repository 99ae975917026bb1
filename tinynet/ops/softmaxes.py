"""Softmax, and its relatives."""

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.layouts import promise
from tinynet.core.dtypes import DType, float16
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.sampling import rand_like


def _softmax(name: str, x: Tensor, dim: int | None, log: bool) -> Tensor:
    if x.array.dtype == float16:
        return _softmax(name, x.float(), dim, log).half()
    if x.array.ndim == 0:
        return _softmax(name, x.reshape(1), dim, log).reshape(())
    default = 0 if x.ndim in (1, 3) else 1  # PyTorch's
    axis = default if dim is None else dim

    def kernel(grad: Tensor, y: Tensor) -> Tensor:
        return wrap(dispatch.softmax_backward(grad.array, y.array, axis, log))

    def formula(grad: Tensor, needed: object, y: Tensor) -> list[Tensor]:
        if log:
            return [grad - y.exp() * grad.sum(axis, keepdim=True)]
        return [y * (grad - (grad * y).sum(axis, keepdim=True))]

    y = dispatch.softmax(x.array, axis, log)
    return promise(record(name, y, (x,), kernel, higher_order=formula, saved=(), save_output=True))


@op(tn=True, F=True, method=True)
def softmax(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """``exp(input)`` over its sum along `dim`. With a `dtype`, `input` is converted first.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.softmax(x, 0)
    tensor([0.042 , 0.1142, 0.8438])
    """
    return _softmax("softmax", input if dtype is None else input.to(dtype), dim, log=False)


@op(tn=True, F=True, method=True)
def log_softmax(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """The logarithm of :func:`softmax`, without its underflow.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.log_softmax(x, 0)
    tensor([-3.1698, -2.1698, -0.1698])
    """
    return _softmax("log_softmax", input if dtype is None else input.to(dtype), dim, log=True)


@op(F=True)
def softmin(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """:func:`softmax` of ``-input``, so that the least value gets the largest share.

    >>> F.softmin(tn.tensor([-1.0, 0.0, 2.0]), 0)
    tensor([0.7054, 0.2595, 0.0351])
    """
    return softmax(input.neg(), dim, dtype)


# A draw of 0 would give a noise of minus infinity.
_with_gumbel_noise = fused(lambda x, draw, tau: (x - (-(draw + 1e-30).log()).log()) / tau)


@op(F=True, widen=True)
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A random choice among the classes along `dim`, softened so that it has a gradient.

    It is the softmax of ``(logits + noise) / tau``, for Gumbel noise. With `hard` the result is
    one-hot, and still has the soft one's gradient. `eps` has no effect, as in PyTorch.

    >>> F.gumbel_softmax(tn.tensor([0.0, 50.0, 0.0]), hard=True)
    tensor([0., 1., 0.])
    """
    if not tau > 0:
        raise ValueError(f"tau must be positive, but got {tau}")
    soft = softmax(_with_gumbel_noise(logits, rand_like(logits), tau), dim)
    if not hard:
        return soft
    chosen = soft.new_zeros(soft.shape).scatter_(dim, soft.argmax(dim, keepdim=True), 1)
    return record("gumbel_softmax", chosen.array, (soft,), lambda grad: grad, saved=())
