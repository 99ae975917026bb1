"""Methods that change a tensor's own shape, and leave its memory as it is."""

from collections.abc import Callable, Sequence
from typing import Any

from tinynet.autograd.declaring import method
from tinynet.autograd.layouts import reveal
from tinynet.core.modes import enable_grad
from tinynet.core.tensor import Tensor
from tinynet.ops.shape import squeeze, t, transpose, unsqueeze


def _become(x: Tensor, make_view: Callable[..., Tensor], *args: Any) -> Tensor:
    """Turn x into ``make_view(x, *args)``: a view of a new tensor, which is what x has been."""
    if x.requires_grad and x.is_leaf:
        raise RuntimeError(
            f"{make_view.__name__}_: a leaf that requires a gradient must keep its shape. "
            f"Use {make_view.__name__}, which gives a view."
        )
    reveal(x)
    with enable_grad():
        view: Any = make_view(x, *args)
    if x._view is None:
        view._view._base = former = object.__new__(Tensor)
        vars(former).update(vars(x))
    vars(x).update(array=view.array, _node=view._node, _view=view._view)
    x._storage.version += 1  # a rule that holds x expects the old shape
    return x


@method
def unsqueeze_(self: Tensor, dim: int) -> Tensor:
    """:meth:`unsqueeze`, of this tensor itself.

    >>> tn.ones(3).unsqueeze_(0).shape
    (1, 3)
    """
    return _become(self, unsqueeze, dim)


@method
def squeeze_(self: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """:meth:`squeeze`, of this tensor itself.

    >>> tn.ones(1, 3).squeeze_().shape
    (3,)
    """
    return _become(self, squeeze, dim)


@method
def transpose_(self: Tensor, dim0: int, dim1: int) -> Tensor:
    """:meth:`transpose`, of this tensor itself.

    >>> tn.ones(2, 3).transpose_(0, 1).shape
    (3, 2)
    """
    return _become(self, transpose, dim0, dim1)


@method
def t_(self: Tensor) -> Tensor:
    """:meth:`t`, of this tensor itself.

    >>> tn.ones(2, 3).t_().shape
    (3, 2)
    """
    return _become(self, t)
