"""Padding as layers."""

from collections.abc import Sequence

from tinynet import functional as F
from tinynet.core.checks import as_shape
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module
from tinynet.ops.convolution import Size

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
    "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d",
    "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _Pad(Module):
    _axes: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Size) -> None:
        super().__init__()
        self.padding = as_shape(
            (padding,) if isinstance(padding, Sequence) else (padding,) * 2 * self._axes
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Size, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ZeroPad1d(_Pad):
    """Pads the last axis with zeros.

    `padding` is an int, or (left, right). A negative amount crops.

    >>> nn.ZeroPad1d((2, 1))(tn.tensor([[1, 2, 3]]))
    tensor([[0, 0, 1, 2, 3, 0]])
    """

    _axes = 1


class ZeroPad2d(_Pad):
    """Pads the last two axes with zeros.

    `padding` is an int, or (left, right, top, bottom). A negative amount crops.

    >>> nn.ZeroPad2d(1)(tn.ones(8, 3, 4, 4)).shape
    (8, 3, 6, 6)
    """

    _axes = 2


class ZeroPad3d(_Pad):
    """Pads the last three axes with zeros.

    `padding` is an int, or (left, right, top, bottom, front, back). A negative amount crops.

    >>> nn.ZeroPad3d(1)(tn.ones(8, 3, 4, 4, 4)).shape
    (8, 3, 6, 6, 6)
    """

    _axes = 3


class ConstantPad1d(_ConstantPad):
    """Pads the last axis with `value`.

    `padding` is an int, or (left, right). A negative amount crops.

    >>> nn.ConstantPad1d((2, 1), 9)(tn.tensor([[1, 2, 3]]))
    tensor([[9, 9, 1, 2, 3, 9]])
    """

    _axes = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two axes with `value`.

    `padding` is an int, or (left, right, top, bottom). A negative amount crops.

    >>> nn.ConstantPad2d(1, 9)(tn.ones(8, 3, 4, 4)).shape
    (8, 3, 6, 6)
    """

    _axes = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three axes with `value`.

    `padding` is an int, or (left, right, top, bottom, front, back). A negative amount crops.

    >>> nn.ConstantPad3d(1, 9)(tn.ones(8, 3, 4, 4, 4)).shape
    (8, 3, 6, 6, 6)
    """

    _axes = 3


class ReflectionPad1d(_Pad):
    """Pads the last axis with a mirror image.

    `padding` is an int, or (left, right). A negative amount crops.

    >>> nn.ReflectionPad1d((2, 1))(tn.tensor([[1, 2, 3]]))
    tensor([[3, 2, 1, 2, 3, 2]])
    """

    _axes, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two axes with a mirror image.

    `padding` is an int, or (left, right, top, bottom). A negative amount crops.

    >>> nn.ReflectionPad2d(1)(tn.ones(8, 3, 4, 4)).shape
    (8, 3, 6, 6)
    """

    _axes, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pads the last three axes with a mirror image.

    `padding` is an int, or (left, right, top, bottom, front, back). A negative amount crops.

    >>> nn.ReflectionPad3d(1)(tn.ones(8, 3, 4, 4, 4)).shape
    (8, 3, 6, 6, 6)
    """

    _axes, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last axis with copies of the edge.

    `padding` is an int, or (left, right). A negative amount crops.

    >>> nn.ReplicationPad1d((2, 1))(tn.tensor([[1, 2, 3]]))
    tensor([[1, 1, 1, 2, 3, 3]])
    """

    _axes, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two axes with copies of the edge.

    `padding` is an int, or (left, right, top, bottom). A negative amount crops.

    >>> nn.ReplicationPad2d(1)(tn.ones(8, 3, 4, 4)).shape
    (8, 3, 6, 6)
    """

    _axes, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pads the last three axes with copies of the edge.

    `padding` is an int, or (left, right, top, bottom, front, back). A negative amount crops.

    >>> nn.ReplicationPad3d(1)(tn.ones(8, 3, 4, 4, 4)).shape
    (8, 3, 6, 6, 6)
    """

    _axes, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    """Pads the last axis with the values from the other side.

    `padding` is an int, or (left, right). A negative amount crops.

    >>> nn.CircularPad1d((2, 1))(tn.tensor([[1, 2, 3]]))
    tensor([[2, 3, 1, 2, 3, 1]])
    """

    _axes, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pads the last two axes with the values from the other side.

    `padding` is an int, or (left, right, top, bottom). A negative amount crops.

    >>> nn.CircularPad2d(1)(tn.ones(8, 3, 4, 4)).shape
    (8, 3, 6, 6)
    """

    _axes, _mode = 2, "circular"


class CircularPad3d(_Pad):
    """Pads the last three axes with the values from the other side.

    `padding` is an int, or (left, right, top, bottom, front, back). A negative amount crops.

    >>> nn.CircularPad3d(1)(tn.ones(8, 3, 4, 4, 4)).shape
    (8, 3, 6, 6, 6)
    """

    _axes, _mode = 3, "circular"
