"""Running totals."""

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.core.checks import checked_axis
from tinynet.core.tensor import Tensor


@op(tn=True, method=True)
def cumsum(input: Tensor, dim: int) -> Tensor:
    """The running total along `dim`.

    >>> x = tn.tensor([-1.0, 0.0, 2.0])
    >>> tn.cumsum(x, 0)
    tensor([-1., -1.,  1.])
    """
    axis = checked_axis(dim, input.array.ndim or 1)
    if not input.ndim:
        return _running_sum(input.reshape(1), axis, reverse=False).reshape(())
    return _running_sum(input, axis, reverse=False)


def _running_sum(x: Tensor, axis: int, reverse: bool) -> Tensor:
    totals = dispatch.scan("sum", x.array, axis, reverse)
    return record("cumsum", totals, (x,), lambda grad: _running_sum(grad, axis, not reverse))
