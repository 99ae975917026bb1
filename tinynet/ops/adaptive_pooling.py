"""Pooling to a given output size.

Output i of n covers the inputs from ``floor(i * L / n)`` up to ``ceil((i + 1) * L / n)``.
"""

from typing import Any

from tinynet import dispatch
from tinynet.autograd import op
from tinynet.autograd.layouts import like_images
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Shape
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.convolution import check_images, sizes
from tinynet.ops.indexing import gathered, take
from tinynet.ops.pooling import avg_pool2d, max_pool1d, max_pool2d, max_pool3d
from tinynet.ops.resampling import average_taps, resampled
from tinynet.ops.shape import reshaped_to_read


def _lengths(x: Tensor, axes: int, output_size: Any) -> tuple[Shape, Shape]:
    """Those of the pooled axes, before and after."""
    check_images(x, axes)
    check_floats("pool", x.array)
    given = x.array.shape[-axes:]
    if isinstance(output_size, tuple | list) and len(output_size) == axes:
        output_size = [b if a is None else a for a, b in zip(output_size, given, strict=True)]
    wanted = sizes("output_size", output_size, axes)
    if min(wanted + given) < 1:
        raise ValueError(f"sizes must be positive, but got {given} and output_size {wanted}")
    return given, wanted


def _averages(x: Tensor, axes: int, output_size: Any) -> Tensor:
    given, wanted = _lengths(x, axes, output_size)
    if axes == 2 and given[0] % wanted[0] == given[1] % wanted[1] == 0:
        return avg_pool2d(x, (given[0] // wanted[0], given[1] // wanted[1]))
    if max(wanted) == 1:
        return x.mean(tuple(range(-axes, 0)), keepdim=True)
    tables = map(average_taps, given, wanted)
    return like_images(resampled(x, dict(enumerate(tables, x.ndim - axes))), x)


def _maxima(x: Tensor, axes: int, output_size: Any, return_indices: bool) -> Any:
    given, wanted = _lengths(x, axes, output_size)
    pool, first = (max_pool1d, max_pool2d, max_pool3d)[axes - 1], x.ndim - axes
    tables = list(map(average_taps, given, wanted))
    kernel = tuple(taps.sources.shape[1] for taps in tables)
    if all(length % count == 0 for length, count in zip(given, wanted, strict=True)):
        return pool(x, kernel, return_indices=return_indices)

    # With each window's elements side by side, channels-last, plain pooling finds the winners.
    sources = [taps.like(x)[0].reshape(-1) for taps in tables]
    values = wrap(dispatch.copy(x.array, (*range(first - 1), *range(first, x.ndim), first - 1)))
    spread = take(values, dict(enumerate(sources, first)), keep_layout=True)
    winners = pool(spread, kernel, return_indices=True)[1]
    origins = wrap(dispatch.arange(x.shape[first:].numel(), x.device).reshape(given))
    positions = take(origins, dict(enumerate(sources)), keep_layout=False).flatten()[winners]
    flat = reshaped_to_read(x, (*x.shape[:first], origins.numel()))
    y = like_images(gathered(flat, (*range(first), positions.array), positions.shape), x)
    return (y, like_images(positions.clone(), x)) if return_indices else y


@op(F=True, widen=True)
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """Average over windows that are chosen to give this output size. None keeps an axis.

    Output i of n averages the inputs from ``floor(i * H / n)`` up to ``ceil((i + 1) * H / n)``.

    >>> image = tn.arange(9.0).reshape(1, 1, 3, 3)
    >>> F.adaptive_avg_pool2d(image, 1)
    tensor([[[[4.]]]])
    """
    return _averages(input, 2, output_size)


@op(F=True, widen=True)
def adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    """:func:`adaptive_avg_pool2d` for sequences (N, C, L).

    >>> F.adaptive_avg_pool1d(tn.tensor([[[1.0, 3.0, 7.0]]]), 2)
    tensor([[[2., 5.]]])
    """
    return _averages(input, 1, output_size)


@op(F=True, widen=True)
def adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    """:func:`adaptive_avg_pool2d` for volumes (N, C, D, H, W).

    >>> F.adaptive_avg_pool3d(tn.ones(1, 2, 5, 6, 7), (None, 2, 3)).shape
    (1, 2, 5, 2, 3)
    """
    return _averages(input, 3, output_size)


@op(F=True)
def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """The largest value in each window of :func:`adaptive_avg_pool2d`.

    `return_indices` adds the position ``row * W + column`` of each value.

    >>> F.adaptive_max_pool2d(tn.arange(9.0).reshape(1, 1, 3, 3), 2).tolist()
    [[[[4.0, 5.0], [7.0, 8.0]]]]
    """
    return _maxima(input, 2, output_size, return_indices)


@op(F=True)
def adaptive_max_pool1d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """:func:`adaptive_max_pool2d` for sequences (N, C, L).

    >>> F.adaptive_max_pool1d(tn.tensor([[[1.0, 3.0, 7.0]]]), 2)
    tensor([[[3., 7.]]])
    """
    return _maxima(input, 1, output_size, return_indices)


@op(F=True)
def adaptive_max_pool3d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """:func:`adaptive_max_pool2d` for volumes (N, C, D, H, W).

    >>> F.adaptive_max_pool3d(tn.arange(8.0).reshape(1, 1, 2, 2, 2), 1).item()
    7.0
    """
    return _maxima(input, 3, output_size, return_indices)
