"""Tensor's methods and operators. Each calls the op of the same name, which has the details.

This is the one place where the engine reaches up into `tinynet.ops`. It looks the op up when it is
called, so importing still runs one way.
"""

# Every `self` here is a Tensor, the only subclass.
# mypy: disable-error-code="misc"

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import tinynet
from tinynet import ops
from tinynet.core import devices, dtypes
from tinynet.core.checks import checked_axis
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Dims, DType, checked_dtype

if TYPE_CHECKING:
    from tinynet.core.tensor import Tensor


def _listed(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 and isinstance(values[0], tuple | list) else values


class TensorMethods:
    def backward(
        self: Tensor,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
    ) -> None:
        """Add this tensor's gradient to the ``.grad`` of every leaf that it depends on."""
        tinynet.autograd.backward(self, gradient, retain_graph, create_graph)

    # Size, type and device

    def size(self: Tensor, dim: int | None = None) -> Any:
        """The shape, or the length of axis `dim`."""
        return self.shape if dim is None else self.shape[checked_axis(dim, self.ndim)]

    def dim(self: Tensor) -> int:
        """The number of axes."""
        return self.ndim

    def numel(self: Tensor) -> int:
        """The number of elements."""
        return self.array.size

    def is_contiguous(self: Tensor) -> bool:
        """Whether the elements lie in memory in row-major order."""
        return self.array.flags.c_contiguous

    def is_floating_point(self: Tensor) -> bool:
        return self.dtype.kind == "f"

    def to(
        self: Tensor,
        *targets: Any,
        device: DeviceLike = None,
        dtype: DType | None = None,
        non_blocking: bool = False,
    ) -> Tensor:
        """Convert to a dtype, move to a device, or both; or match another Tensor."""
        for target in targets:
            if isinstance(target, TensorMethods):
                device, dtype = target.device, target.dtype  # type: ignore[attr-defined]
            elif isinstance(target, str | devices.device):
                device = target
            elif isinstance(target, np.dtype | type):
                dtype = checked_dtype(target)
            elif target is not None:
                raise TypeError(f"to: expected a device, a dtype or a Tensor, but got {target!r}")
        return ops.pointwise.to(self, device, dtype)

    def cpu(self: Tensor) -> Tensor:
        return self.to("cpu")

    def cuda(self: Tensor, device: int | None = None, non_blocking: bool = False) -> Tensor:
        return self.to(devices.device("cuda", device))

    def type(self: Tensor, dtype: DType) -> Tensor:
        return self.to(dtype=dtype)

    def type_as(self: Tensor, other: Tensor) -> Tensor:
        return self.to(other)

    def new_full(self: Tensor, size: Sequence[int], fill_value: Any, **options: Any) -> Tensor:
        """A new tensor of shape `size`, with this one's type and device."""
        return tinynet.full_like(self, fill_value, size=size, **options)

    def new_zeros(self: Tensor, *size: Any, **options: Any) -> Tensor:
        return self.new_full(_listed(size), 0, **options)

    def new_ones(self: Tensor, *size: Any, **options: Any) -> Tensor:
        return self.new_full(_listed(size), 1, **options)

    def clone(self: Tensor) -> Tensor:
        return ops.pointwise.clone(self)

    def detach(self: Tensor) -> Tensor:
        return ops.pointwise.detach(self)

    def contiguous(self: Tensor) -> Tensor:
        return ops.shape.contiguous(self)

    # Maths

    def neg(self: Tensor) -> Tensor:
        return ops.pointwise.neg(self)

    def abs(self: Tensor) -> Tensor:
        return ops.pointwise.abs(self)

    def sign(self: Tensor) -> Tensor:
        return ops.pointwise.sign(self)

    def round(self: Tensor) -> Tensor:
        return ops.pointwise.round(self)

    def square(self: Tensor) -> Tensor:
        return ops.pointwise.square(self)

    def exp(self: Tensor) -> Tensor:
        return ops.pointwise.exp(self)

    def expm1(self: Tensor) -> Tensor:
        return ops.pointwise.expm1(self)

    def log(self: Tensor) -> Tensor:
        return ops.pointwise.log(self)

    def log1p(self: Tensor) -> Tensor:
        return ops.pointwise.log1p(self)

    def erf(self: Tensor) -> Tensor:
        return ops.activations.erf(self)

    def sqrt(self: Tensor) -> Tensor:
        return ops.pointwise.sqrt(self)

    def rsqrt(self: Tensor) -> Tensor:
        return ops.pointwise.rsqrt(self)

    def sin(self: Tensor) -> Tensor:
        return ops.pointwise.sin(self)

    def cos(self: Tensor) -> Tensor:
        return ops.pointwise.cos(self)

    def tanh(self: Tensor) -> Tensor:
        return ops.activations.tanh(self)

    def sigmoid(self: Tensor) -> Tensor:
        return ops.activations.sigmoid(self)

    def relu(self: Tensor) -> Tensor:
        return ops.activations.relu(self)

    def isnan(self: Tensor) -> Tensor:
        return ops.pointwise.isnan(self)

    def isfinite(self: Tensor) -> Tensor:
        return ops.pointwise.isfinite(self)

    def add(self: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
        return ops.pointwise.add(self, other, alpha=alpha)

    def sub(self: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
        return ops.pointwise.sub(self, other, alpha=alpha)

    def mul(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.mul(self, other)

    def div(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.div(self, other)

    def matmul(self: Tensor, other: Any) -> Tensor:
        return ops.products.matmul(self, other)

    def mm(self: Tensor, mat2: Tensor) -> Tensor:
        return ops.products.mm(self, mat2)

    def bmm(self: Tensor, mat2: Tensor) -> Tensor:
        return ops.products.bmm(self, mat2)

    def maximum(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.maximum(self, other)

    def minimum(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.minimum(self, other)

    def eq(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.eq(self, other)

    def ne(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.ne(self, other)

    def lt(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.lt(self, other)

    def le(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.le(self, other)

    def gt(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.gt(self, other)

    def ge(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.ge(self, other)

    def pow(self: Tensor, exponent: Any) -> Tensor:
        return ops.pointwise.pow(self, exponent)

    def clamp(self: Tensor, min: Any = None, max: Any = None) -> Tensor:
        return ops.pointwise.clamp(self, min, max)

    def where(self: Tensor, condition: Tensor, other: Any) -> Tensor:
        return ops.pointwise.where(condition, self, other)

    def masked_fill(self: Tensor, mask: Tensor, value: Any) -> Tensor:
        return ops.pointwise.masked_fill(self, mask, value)

    def allclose(self: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
        return ops.pointwise.allclose(self, other, rtol, atol)

    def softmax(self: Tensor, dim: int) -> Tensor:
        return ops.activations.softmax(self, dim)

    def log_softmax(self: Tensor, dim: int) -> Tensor:
        return ops.activations.log_softmax(self, dim)

    def cumsum(self: Tensor, dim: int) -> Tensor:
        return ops.reductions.cumsum(self, dim)

    # Reductions

    def sum(self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        return ops.reductions.sum(self, dim, keepdim, dtype=dtype)

    def mean(self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        return ops.reductions.mean(self, dim, keepdim, dtype=dtype)

    def var(self: Tensor, *args: Any, **options: Any) -> Tensor:
        return ops.reductions.var(self, *args, **options)

    def std(self: Tensor, *args: Any, **options: Any) -> Tensor:
        return ops.reductions.std(self, *args, **options)

    def amax(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.amax(self, dim, keepdim)

    def amin(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.amin(self, dim, keepdim)

    def any(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.any(self, dim, keepdim)

    def all(self: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.all(self, dim, keepdim)

    def argmax(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.argmax(self, dim, keepdim)

    def argmin(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.argmin(self, dim, keepdim)

    def max(self: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
        return ops.reductions.max(self, dim, keepdim)

    def min(self: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
        return ops.reductions.min(self, dim, keepdim)

    def logsumexp(self: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
        return ops.reductions.logsumexp(self, dim, keepdim)

    def norm(self: Tensor, p: Any = "fro", dim: Dims = None, keepdim: bool = False) -> Tensor:
        return ops.reductions.norm(self, p, dim, keepdim)

    def sort(self: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
        return ops.reductions.sort(self, dim, descending, stable)

    def argsort(
        self: Tensor, dim: int = -1, descending: bool = False, stable: bool = True
    ) -> Tensor:
        return ops.reductions.argsort(self, dim, descending, stable)

    def topk(self: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
        return ops.reductions.topk(self, k, dim, largest, sorted)

    # Shapes. Sizes and axes may be given one by one, or as a tuple.

    def reshape(self: Tensor, *shape: Any) -> Tensor:
        return ops.shape.reshape(self, _listed(shape))

    def view(self: Tensor, *shape: Any) -> Tensor:
        return ops.shape.view(self, _listed(shape))

    def permute(self: Tensor, *dims: Any) -> Tensor:
        return ops.shape.permute(self, _listed(dims))

    def expand(self: Tensor, *size: Any) -> Tensor:
        return ops.shape.expand(self, _listed(size))

    def repeat(self: Tensor, *repeats: Any) -> Tensor:
        return ops.shape.repeat(self, _listed(repeats))

    def sum_to_size(self: Tensor, *size: Any) -> Tensor:
        return ops.reductions.sum_to_size(self, _listed(size))

    def flip(self: Tensor, *axes: Any, dims: Any = None) -> Tensor:
        return ops.shape.flip(self, _listed(axes) if dims is None else dims)

    def view_as(self: Tensor, other: Tensor) -> Tensor:
        return ops.shape.view(self, other.shape)

    def expand_as(self: Tensor, other: Tensor) -> Tensor:
        return ops.shape.expand(self, other.shape)

    def flatten(self: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        return ops.shape.flatten(self, start_dim, end_dim)

    def unflatten(self: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
        return ops.shape.unflatten(self, dim, sizes)

    def squeeze(self: Tensor, dim: Dims = None) -> Tensor:
        return ops.shape.squeeze(self, dim)

    def unsqueeze(self: Tensor, dim: int) -> Tensor:
        return ops.shape.unsqueeze(self, dim)

    def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
        return ops.shape.transpose(self, dim0, dim1)

    @property
    def T(self: Tensor) -> Tensor:
        """A view with the axes reversed."""
        return ops.shape.permute(self, range(self.ndim)[::-1])

    def t(self: Tensor) -> Tensor:
        if self.ndim > 2:
            raise ValueError(f"t: expected at most 2 axes, but got {self.shape}; use transpose")
        return self.T

    def split(self: Tensor, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]:
        return ops.shape.split(self, split_size, dim)

    def chunk(self: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
        return ops.shape.chunk(self, chunks, dim)

    def unbind(self: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
        return ops.shape.unbind(self, dim)

    def roll(self: Tensor, shifts: Any, dims: Dims = None) -> Tensor:
        return ops.shape.roll(self, shifts, dims)

    def scatter(self: Tensor, *args: Any, **options: Any) -> Tensor:
        return self.clone().scatter_(*args, **options)

    def gather(self: Tensor, dim: int, index: Tensor) -> Tensor:
        return ops.indexing.gather(self, dim, index)

    def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
        return ops.indexing.index_select(self, dim, index)

    def triu(self: Tensor, diagonal: int = 0) -> Tensor:
        return ops.shape.triu(self, diagonal)

    def tril(self: Tensor, diagonal: int = 0) -> Tensor:
        return ops.shape.tril(self, diagonal)

    # In place

    def zero_(self: Tensor) -> Tensor:
        return ops.inplace.fill_(self, 0)

    def fill_(self: Tensor, value: Any) -> Tensor:
        return ops.inplace.fill_(self, value)

    def copy_(self: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
        return ops.inplace.copy_(self, src)

    def add_(self: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
        return ops.inplace.add_(self, other, alpha=alpha)

    def sub_(self: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
        return ops.inplace.sub_(self, other, alpha=alpha)

    def mul_(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.mul_(self, other)

    def div_(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.div_(self, other)

    def addcmul_(self: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
        return ops.inplace.addcmul_(self, tensor1, tensor2, value=value)

    def scatter_(
        self: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None
    ) -> Tensor:
        return ops.inplace.scatter_(self, dim, index, src, value=value)

    def exp_(self: Tensor) -> Tensor:
        return ops.inplace.exp_(self)

    def clamp_(self: Tensor, min: Any = None, max: Any = None) -> Tensor:
        return ops.inplace.clamp_(self, min, max)

    def masked_fill_(self: Tensor, mask: Tensor, value: Any) -> Tensor:
        return ops.inplace.masked_fill_(self, mask, value)

    def relu_(self: Tensor) -> Tensor:
        return ops.activations.relu(self, inplace=True)

    def normal_(
        self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Any = None
    ) -> Tensor:
        return ops.inplace.normal_(self, mean, std, generator=generator)

    def uniform_(self: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Any = None) -> Tensor:
        return ops.inplace.uniform_(self, a, b, generator=generator)

    # Operators

    def __getitem__(self: Tensor, index: Any) -> Tensor:
        return ops.indexing.getitem(self, index)

    def __setitem__(self: Tensor, index: Any, value: Any) -> None:
        ops.inplace.setitem(self, index, value)

    def __pos__(self: Tensor) -> Tensor:
        return self

    def __radd__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.add(other, self)

    def __rsub__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.sub(other, self)

    def __rmul__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.mul(other, self)

    def __rtruediv__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.div(other, self)

    def __rpow__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.pow(other, self)

    def __rmatmul__(self: Tensor, other: Any) -> Tensor:
        return ops.products.matmul(other, self)

    def __floordiv__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.floor_divide(self, other)

    def __rfloordiv__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.floor_divide(other, self)

    def __mod__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.remainder(self, other)

    def __rmod__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.remainder(other, self)

    def __and__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.bitwise_and(self, other)

    def __or__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.bitwise_or(self, other)

    def __xor__(self: Tensor, other: Any) -> Tensor:
        return ops.pointwise.bitwise_xor(self, other)

    def __invert__(self: Tensor) -> Tensor:
        return ops.pointwise.bitwise_not(self)

    def __eq__(self: Tensor, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else self.eq(other)

    def __ne__(self: Tensor, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else self.ne(other)

    def __ipow__(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.update(self, ops.pointwise.pow, other)

    def __ifloordiv__(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.update(self, ops.pointwise.floor_divide, other)

    def __imod__(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.update(self, ops.pointwise.remainder, other)

    def __iand__(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.update(self, ops.pointwise.bitwise_and, other)

    def __ior__(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.update(self, ops.pointwise.bitwise_or, other)

    def __ixor__(self: Tensor, other: Any) -> Tensor:
        return ops.inplace.update(self, ops.pointwise.bitwise_xor, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __add__, __sub__, __mul__, __truediv__, __pow__, __matmul__ = add, sub, mul, div, pow, matmul
    __iadd__, __isub__, __imul__, __itruediv__ = add_, sub_, mul_, div_
    __lt__, __le__, __gt__, __ge__, __neg__, __abs__ = lt, le, gt, ge, neg, abs

    # Conversions come last, since their names hide the built-in types from here on.

    def half(self: Tensor) -> Tensor:
        return ops.pointwise.to(self, dtype=dtypes.float16)

    def float(self: Tensor) -> Tensor:
        return ops.pointwise.to(self, dtype=dtypes.float32)

    def double(self: Tensor) -> Tensor:
        return ops.pointwise.to(self, dtype=dtypes.float64)

    def int(self: Tensor) -> Tensor:
        return ops.pointwise.to(self, dtype=dtypes.int32)

    def long(self: Tensor) -> Tensor:
        return ops.pointwise.to(self, dtype=dtypes.int64)

    def bool(self: Tensor) -> Tensor:
        return ops.pointwise.to(self, dtype=dtypes.bool_)
