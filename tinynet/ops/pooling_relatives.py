"""What is built on pooling: the p-norm of each window, and the undoing of max pooling."""

import math
from collections.abc import Sequence

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import as_shape, check_shape
from tinynet.core.tensor import Tensor
from tinynet.ops.convolution import Size, check_images
from tinynet.ops.indexing import gathered
from tinynet.ops.places import checked_indices
from tinynet.ops.pointwise import where
from tinynet.ops.pooling import avg_pool1d, avg_pool2d, avg_pool3d, window_sizes

# Its gradient at 0 is 0, not infinite.
_root = fused(
    lambda mean, area, p: where(mean == 0, 0, (where(mean == 0, 1, mean) * area) ** (1 / p))
)


def _norms(x: Tensor, axes: int, p: float, size: Size, stride: Size | None, ceil: bool) -> Tensor:
    if p == 0 or math.isinf(p):
        raise ValueError(f"norm_type must be finite and not 0, but got {p}")
    kernel, steps, *_ = window_sizes(axes, size, stride, 0)
    means = (avg_pool1d, avg_pool2d, avg_pool3d)[axes - 1](x**p, kernel, steps, 0, ceil)
    return _root(means, math.prod(kernel), p)


@op(F=True, widen=True)
def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """``sum(x ** p) ** (1 / p)`` over each window of :func:`avg_pool1d`, for p = `norm_type`.

    >>> F.lp_pool1d(tn.tensor([3.0, 4.0]).reshape(1, 1, 2), 2, 2).item()
    5.0
    """
    return _norms(input, 1, norm_type, kernel_size, stride, ceil_mode)


@op(F=True, widen=True)
def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """``sum(x ** p) ** (1 / p)`` over each window of :func:`avg_pool2d`, for p = `norm_type`.

    >>> F.lp_pool2d(tn.tensor([3.0, 4.0]).reshape(1, 1, 1, 2), 2, (1, 2)).item()
    5.0
    """
    return _norms(input, 2, norm_type, kernel_size, stride, ceil_mode)


@op(F=True, widen=True)
def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """``sum(x ** p) ** (1 / p)`` over each window of :func:`avg_pool3d`, for p = `norm_type`.

    >>> F.lp_pool3d(tn.tensor([3.0, 4.0]).reshape(1, 1, 1, 1, 2), 2, (1, 1, 2)).item()
    5.0
    """
    return _norms(input, 3, norm_type, kernel_size, stride, ceil_mode)


def _unpooled(
    x: Tensor,
    axes: int,
    indices: Tensor,
    window: tuple[Size, Size | None, Size],
    size: Sequence[int] | None,
) -> Tensor:
    check_images(x, axes)
    check_shape("unpool", "indices", indices.array, x.array.shape)
    kernel, steps, margins, _ = window_sizes(axes, *window)
    outer, pooled = x.array.shape[:-axes], x.array.shape[-axes:]
    settings = zip(pooled, kernel, steps, margins, strict=True)
    least = [(count - 1) * step + taps - 2 * margin for count, taps, step, margin in settings]
    lengths = tuple(least) if size is None else as_shape((size,))[-axes:]
    if len(lengths) != axes or any(
        abs(a - b) >= c for a, b, c in zip(lengths, least, steps, strict=True)
    ):
        raise ValueError(f"output_size must be within a stride of {least}, but got {size}")
    index = (*range(len(outer)), checked_indices("index", indices, math.prod(lengths)))
    flat = dispatch.full((*outer, math.prod(lengths)), 0, x.dtype, x.device)
    dispatch.scatter(flat, index, x.array)

    def gradient(grad: Tensor) -> Tensor:
        return gathered(grad.flatten(-axes), index, outer + pooled)

    return record("max_unpool", flat.reshape(outer + lengths), (x,), gradient, saved=())


@op(F=True)
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Zeros, with the values of :func:`max_pool1d` back at the `indices` that they came from.

    `output_size` picks among the input sizes that pool to the same size.

    >>> x = tn.tensor([1.0, 3.0, 4.0, 2.0]).reshape(1, 1, 4)
    >>> y, indices = F.max_pool1d(x, 2, return_indices=True)
    >>> F.max_unpool1d(y, indices, 2).flatten()
    tensor([0., 3., 4., 0.])
    """
    return _unpooled(input, 1, indices, (kernel_size, stride, padding), output_size)


@op(F=True)
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Zeros, with the values of :func:`max_pool2d` back at the `indices` that they came from.

    `output_size` picks among the input sizes that pool to the same size.

    >>> x = tn.tensor([1.0, 3.0, 4.0, 2.0]).reshape(1, 1, 1, 4)
    >>> y, indices = F.max_pool2d(x, (1, 2), return_indices=True)
    >>> F.max_unpool2d(y, indices, (1, 2)).flatten()
    tensor([0., 3., 4., 0.])
    """
    return _unpooled(input, 2, indices, (kernel_size, stride, padding), output_size)


@op(F=True)
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Zeros, with the values of :func:`max_pool3d` back at the `indices` that they came from.

    `output_size` picks among the input sizes that pool to the same size.

    >>> x = tn.tensor([1.0, 3.0, 4.0, 2.0]).reshape(1, 1, 1, 1, 4)
    >>> y, indices = F.max_pool3d(x, (1, 1, 2), return_indices=True)
    >>> F.max_unpool3d(y, indices, (1, 1, 2)).flatten()
    tensor([0., 3., 4., 0.])
    """
    return _unpooled(input, 3, indices, (kernel_size, stride, padding), output_size)
