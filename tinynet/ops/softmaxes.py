"""Softmax, and its logarithm."""

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.layouts import promise
from tinynet.core.tensor import Tensor, wrap


def _softmax(name: str, x: Tensor, dim: int | None, log: bool) -> Tensor:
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


@op(tn=True, F=True, method=True, widen=True)
def softmax(input: Tensor, dim: int | None = None) -> Tensor:
    """``exp(input)`` over its sum along `dim`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.softmax(x, 0)
    tensor([0.042 , 0.1142, 0.8438])
    """
    return _softmax("softmax", input, dim, log=False)


@op(tn=True, F=True, method=True, widen=True)
def log_softmax(input: Tensor, dim: int | None = None) -> Tensor:
    """The logarithm of :func:`softmax`, without its underflow.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.log_softmax(x, 0)
    tensor([-3.1698, -2.1698, -0.1698])
    """
    return _softmax("log_softmax", input, dim, log=True)
