"""The same values in another type, on another device, or in other memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.declaring import method
from tinynet.autograd.views import alias
from tinynet.core import devices
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import (
    DType,
    bool_,
    checked_dtype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from tinynet.core.tensor import Tensor, wrap


@op(pointwise=True)
def to(input: Tensor, device: DeviceLike = None, dtype: DType | None = None) -> Tensor:
    """`input` itself if it has this device and type already, otherwise a copy that has."""
    array, kind, home = input.array, input.array.dtype, None
    if dtype is not None and kind != dtype:
        array = dispatch.copy(array, dtype=checked_dtype(dtype))
    if device is not None:
        array, home = dispatch.transfer(array, devices.resolve(device)), input.device
    if array is input.array:
        return input
    if array.dtype.kind != "f":
        return wrap(array)
    result = record("to", array, (input,), lambda grad: to(grad, home, kind), saved=())
    if result._node is not None:
        result._node.reusable = True
    return result


def _to_method(
    self: Tensor,
    *targets: Any,
    device: DeviceLike = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Convert to a dtype, move to a device, or both; or match another Tensor.

    It returns the tensor itself if nothing needs to change, unless `copy` is set. Gradients pass
    between float types and between devices.

    >>> tn.ones(2).to("cpu", tn.float64)
    tensor([1., 1.], dtype=float64)
    """
    flags = [target for target in targets if type(target) is bool]  # non_blocking, and then copy
    copy = copy or any(flags[1:])
    for target in targets[: len(targets) - len(flags)]:
        if isinstance(target, np.dtype):
            dtype = target
        elif isinstance(target, Tensor):
            device, dtype = target.device, target.dtype
        elif isinstance(target, str | devices.device):
            device = target
        elif type(target) is int:
            device = devices.device("cuda", target)
        elif isinstance(target, type):
            dtype = checked_dtype(target)
        elif target is not None:
            raise TypeError(f"to: expected a device, a dtype or a Tensor, but got {target!r}")
    result = to(self, device, dtype)
    return clone(self) if copy and result is self else result


def _type_method(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The values in `dtype`. Without one, PyTorch's old name for the type, which it takes too.

    >>> tn.ones(2).type(tn.uint8), tn.ones(2).type()
    (tensor([1, 1], dtype=uint8), 'torch.FloatTensor')
    """
    old_names = {kind: f"{name.title()}Tensor" for name, kind in _SHORT_NAMES.items()}
    if dtype is None:
        return f"torch.{'cuda.' * (self.device.type == 'cuda')}{old_names[self.dtype]}"
    for kind, name in old_names.items():
        if isinstance(dtype, str) and dtype.endswith(f".{name}"):
            return to(self, "cuda" if ".cuda." in dtype else "cpu", kind)
    return to(self, dtype=checked_dtype(dtype))


def _conversion(name: str, dtype: DType) -> Callable[[Tensor], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return to(self, dtype=dtype)

    convert.__doc__ = f"""The values as {dtype}, or the tensor itself if they are that already.

    >>> tn.tensor([0.0, 1.5]).{name}().dtype
    {dtype!r}
    """
    return convert


method(_to_method, "to")
method(_type_method, "type")
_SHORT_NAMES = {
    "half": float16, "float": float32, "double": float64, "int": int32, "long": int64,
    "bool": bool_, "byte": uint8, "char": int8, "short": int16,
}  # fmt: skip
for _name, _dtype in _SHORT_NAMES.items():
    method(_conversion(_name, _dtype), _name)


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """The values with the type and device of `other`.

    >>> tn.arange(2).type_as(tn.ones(1))
    tensor([0., 1.])
    """
    return self.to(other)


@method
def cpu(self: Tensor) -> Tensor:
    """The values on the CPU.

    >>> x = tn.ones(2)
    >>> x.cpu() is x
    True
    """
    return to(self, "cpu")


@method
def cuda(self: Tensor, device: int | None = None, non_blocking: bool = False) -> Tensor:
    """The values on GPU number `device`, or on the current one.

    >>> x = tn.ones(2).cuda() if tn.cuda.is_available() else tn.ones(2)
    """
    return to(self, devices.device("cuda", device))


@op(tn=True, method=True, pointwise=True)
def clone(input: Tensor) -> Tensor:
    """A copy in new memory, which gradients pass through.

    >>> m = tn.arange(6).reshape(2, 3)
    >>> tn.clone(m).zero_().sum(), m.sum()
    (tensor(0), tensor(15))
    """
    return record("clone", dispatch.copy(input.array), (input,), lambda grad: grad, saved=())


@op(tn=True, method=True)
def detach(input: Tensor) -> Tensor:
    """The same memory, outside the graph.

    >>> tn.detach(tn.ones(2, requires_grad=True))
    tensor([1., 1.])
    """
    return alias(input, lambda array: array)


@method
def detach_(self: Tensor) -> Tensor:
    """Take this tensor itself out of the graph.

    >>> (tn.ones(2, requires_grad=True) + 1).detach_()
    tensor([2., 2.])
    """
    self._node = self._view = None
    return self


@method
def __pos__(self: Tensor) -> Tensor:
    return self
