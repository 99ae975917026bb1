"""Making tensors from a shape: constants, ranges and the identity."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tinynet import dispatch
from tinynet.autograd.declaring import method
from tinynet.autograd.keywords import takes_common_keywords
from tinynet.autograd.layouts import like_operands, promised
from tinynet.core.checks import as_shape
from tinynet.core.devices import DeviceLike, device_of, resolve
from tinynet.core.dtypes import (
    DType,
    Shape,
    checked_dtype,
    default_float,
    float64,
    int64,
    result_type,
)
from tinynet.core.tensor import Tensor, wrap


def checked_size(name: str, size: Any) -> Shape:
    """The shape of a new tensor, from ``f(2, 3)`` or ``f((2, 3))``."""
    try:
        shape = as_shape(tuple(size) if isinstance(size, (tuple, list)) else (size,))
    except TypeError:
        raise TypeError(f"{name}: sizes must be integers, but got {size}") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"{name}: a size cannot be negative, but got {shape}")
    return shape


@takes_common_keywords
def full(
    size: Shape,
    fill_value: Any,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of shape `size` with every element equal to `fill_value`.

    >>> tn.full((3,), 1.5)
    tensor([1.5, 1.5, 1.5])
    """
    shape = checked_size("full", size)
    fill_value = fill_value.item() if hasattr(fill_value, "item") else fill_value
    dtype = result_type(fill_value) if dtype is None else checked_dtype(dtype)
    result = wrap(dispatch.full(shape, fill_value, dtype, resolve(device)))
    return result.requires_grad_() if requires_grad else result


@takes_common_keywords
def zeros(*shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor of zeros. It takes the keywords of :func:`full`.

    >>> tn.zeros(3, dtype=tn.long)
    tensor([0, 0, 0])
    """
    return full(checked_size("zeros", shape if size is None else size), 0.0, **options)


@takes_common_keywords
def ones(*shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor of ones. It takes the keywords of :func:`full`.

    >>> tn.ones(1, 3)
    tensor([[1., 1., 1.]])
    """
    return full(checked_size("ones", shape if size is None else size), 1.0, **options)


@takes_common_keywords
def empty(*shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor to be filled in later. It takes the keywords of :func:`full`.

    >>> tn.empty(2, 3).shape
    (2, 3)
    """
    return full(checked_size("empty", shape if size is None else size), 0.0, **options)


def made_like(input: Tensor, make: Callable[..., Tensor], options: dict[str, Any]) -> Tensor:
    """``make(**options)``, where what is left out is taken from `input`, its layout too."""
    if not isinstance(input, Tensor):
        raise TypeError(f"*_like: input must be a Tensor, but got {type(input).__name__}")
    array = input.array
    settings = {"dtype": array.dtype, "device": device_of(array), "size": array.shape}
    for name, value in options.items():
        if value is not None:
            settings[name] = value
    result = make(**settings)
    if options.get("size") is not None or promised(input).flags.c_contiguous:
        return result
    return like_operands(result, [input])


@takes_common_keywords
def full_like(input: Tensor, fill_value: Any, **options: Any) -> Tensor:
    """:func:`full` with the shape, type and device of `input`.

    >>> tn.full_like(tn.arange(3), 7)
    tensor([7, 7, 7])
    """
    return made_like(input, full, options | {"fill_value": fill_value})


@takes_common_keywords
def zeros_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`zeros` with the shape, type and device of `input`.

    >>> tn.zeros_like(tn.arange(3))
    tensor([0, 0, 0])
    """
    return full_like(input, 0, **options)


@takes_common_keywords
def ones_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`ones` with the shape, type and device of `input`.

    >>> tn.ones_like(tn.zeros(3))
    tensor([1., 1., 1.])
    """
    return full_like(input, 1, **options)


@takes_common_keywords
def empty_like(input: Tensor, **options: Any) -> Tensor:
    """:func:`empty` with the shape, type and device of `input`.

    >>> tn.empty_like(tn.zeros(2, 3)).shape
    (2, 3)
    """
    return full_like(input, 0, **options)


@method
def new_full(self: Tensor, size: Sequence[int], fill_value: Any, **options: Any) -> Tensor:
    """A new tensor of shape `size`, with this one's type and device.

    >>> tn.ones(1).new_full((2,), 7)
    tensor([7., 7.])
    """
    return full_like(self, fill_value, size=size, **options)


@method
def new_zeros(self: Tensor, *shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """Zeros of shape `size`, with this tensor's type and device.

    >>> tn.arange(1).new_zeros(2)
    tensor([0, 0])
    """
    return new_full(self, shape if size is None else size, 0, **options)


@method
def new_ones(self: Tensor, *shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """Ones of shape `size`, with this tensor's type and device.

    >>> tn.zeros(1).new_ones(2)
    tensor([1., 1.])
    """
    return new_full(self, shape if size is None else size, 1, **options)


@method
def new_empty(self: Tensor, *shape: Any, size: Shape | None = None, **options: Any) -> Tensor:
    """A tensor of shape `size` to be filled in later, with this one's type and device.

    >>> tn.zeros(1).new_empty(2, 3).shape
    (2, 3)
    """
    return new_zeros(self, *shape, size=size, **options)


def _counted(
    formula: str,
    count: int,
    *numbers: float,
    default: DType,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """`formula` of a = 0, 1, ... below `count`, and of `numbers`, rounded once."""
    exact = float64 if default.kind == "f" else int64
    values = dispatch.map(formula, dispatch.arange(count, resolve(device)), *numbers, dtype=exact)
    return wrap(values).to(checked_dtype(dtype or default)).requires_grad_(requires_grad)


@takes_common_keywords
def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """``start, start + step, ...`` up to but not including `end`. ``arange(n)`` starts at 0.

    `options` are the `dtype`, `device` and `requires_grad` of :func:`full`.

    >>> tn.arange(2, 10, 3)
    tensor([2, 5, 8])
    """
    given = (0, start, step) if end is None else (start, end, step)
    bounds = [x.item() if hasattr(x, "item") else x for x in given]
    if step == 0:
        raise ValueError("arange: step must not be 0")
    first, last, stride = bounds
    default = result_type(*bounds)
    count = math.ceil((last - first) / stride) if default.kind == "f" else len(range(*bounds))
    return _counted("a * b + c", max(count, 0), stride, first, default=default, **options)


@takes_common_keywords
def linspace(start: float, end: float, steps: int, **options: Any) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included.

    `options` are the `dtype`, `device` and `requires_grad` of :func:`full`.

    >>> tn.linspace(0, 1, 5)
    tensor([0.  , 0.25, 0.5 , 0.75, 1.  ])
    """
    (steps,), start, end = checked_size("linspace", steps), float(start), float(end)
    numbers = (end - start) / max(steps - 1, 1), start, max(steps - 1, 1), end
    return _counted(
        "where(a == d, e, a * b + c)", steps, *numbers, default=default_float(), **options
    )


@takes_common_keywords
def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    """An `n` by `m` matrix with ones on its diagonal; square without `m`.

    `options` are the `dtype`, `device` and `requires_grad` of :func:`full`.

    >>> tn.eye(2, 3)
    tensor([[1., 0., 0.],
            [0., 1., 0.]])
    """
    rows, columns = checked_size("eye", (n, n if m is None else m))
    matrix = zeros(rows, columns, **options)
    diagonal = matrix.array.reshape(-1)[:: columns + 1][: min(rows, columns)]
    dispatch.map("copy", 1, out=diagonal)
    return matrix
