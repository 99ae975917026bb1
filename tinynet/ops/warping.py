"""Reading images at any positions. A grid gives them as (x, y) or (x, y, z), from -1 to 1."""

from collections.abc import Sequence
from typing import Any

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.layouts import promise
from tinynet.core.checks import as_shape, check_floats
from tinynet.core.dtypes import int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import stack
from tinynet.ops.creation import zeros_like
from tinynet.ops.indexing import gathered
from tinynet.ops.padding import pad
from tinynet.ops.pointwise import unchanged, where


def _floor(x: Tensor) -> Tensor:
    return wrap(dispatch.map("floor", x.array))


@fused
def _clipped(position: Tensor, last: Tensor, overhang: Tensor) -> Tensor:
    return where(position <= 0, 0, where(position >= last, last, position))


@fused
def _reflected(position: Tensor, last: Tensor, overhang: Tensor) -> Tensor:
    """Mirrored at the edges, which lie `overhang` beyond the centres of the outer pixels."""
    span = last + 2 * overhang
    period = 2 * where(span == 0, 1, span)
    turned = position + overhang
    turned = turned - _floor(turned / period) * period
    return _clipped(where(turned > span, period - turned, turned) - overhang, last, overhang)


_PADDINGS = {"zeros": None, "border": _clipped, "reflection": _reflected}


@fused
def _linear_weight(position: Tensor, tap: Tensor) -> Tensor:
    fraction = position - _floor(position)
    return where(tap == 0, 1 - fraction, fraction)


@fused
def _cubic_weight(position: Tensor, tap: Tensor) -> Tensor:
    fraction = position - _floor(position)
    d = where(tap <= 0, fraction - tap, tap - fraction)
    is_near = (tap - 0.5).abs() < 1
    return where(is_near, (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4))


_FILTERS = {"bilinear": (_linear_weight, 0, 2), "bicubic": (_cubic_weight, -1, 4)}
_product = fused(lambda a, b: a * b)


@op(F=True, widen=True)
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read images (N, C, H, W) at the positions in `grid` (N, H_out, W_out, 2).

    A position is (x, y), where (-1, -1) is the top left corner of the image and (1, 1) the bottom
    right. Volumes (N, C, D, H, W) take a grid (N, D_out, H_out, W_out, 3) of (x, y, z).

    Args:
        mode: "bilinear", "nearest", or for images "bicubic".
        padding_mode: What lies outside the image: "zeros", "border" or "reflection".
        align_corners: Put -1 and 1 at the centres of the outer pixels, not at their outer edges.

    >>> image, middle = tn.tensor([[[[0.0, 4.0]]]]), tn.zeros(1, 1, 1, 2)
    >>> F.grid_sample(image, middle).item()
    2.0
    """
    check_floats("grid_sample", input.array, grid.array)
    shape, axes = input.array.shape, input.ndim - 2
    fits = (
        grid.ndim == input.ndim and grid.shape[:: axes + 1] == (shape[0], axes)
        if axes > 0
        else False
    )
    if axes not in (2, 3) or not fits or 0 in shape[2:]:
        raise ValueError(
            "expected filled images (N, C, H, W) and a grid (N, H_out, W_out, 2), or the like for "
            f"volumes, but got {shape} and {grid.shape}"
        )
    modes = ["nearest", "bilinear", "bicubic"][: 5 - axes]
    if mode not in modes or padding_mode not in _PADDINGS:
        raise ValueError(
            f"mode must be in {modes} and padding_mode in {list(_PADDINGS)}, "
            f"but got {mode!r} and {padding_mode!r}"
        )
    inside, overhang = _PADDINGS[padding_mode], 0.0 if align_corners else 0.5
    # The taps are laid out as (a tap axis for each axis, N, *positions, C).
    indices, weights = [], None
    for axis, length in enumerate(shape[2:]):
        last = length - 1
        position = grid[..., axes - 1 - axis, None] * (last / 2 + overhang) + last / 2
        if inside and mode != "bicubic":
            position = inside(position, last, overhang)
        if mode == "nearest":
            pixel = position.detach().round()
        else:
            weight, first, count = _FILTERS[mode]
            taps = wrap(dispatch.arange(count, grid.device)).to(grid.dtype) + first
            taps = taps.reshape(count, *[1] * (axes - 1 - axis + grid.ndim))
            share = weight(position, taps)
            weights = share if weights is None else weights * share
            pixel = _floor(position) + taps
            if inside and mode == "bicubic":
                pixel = inside(pixel, last, overhang)
        # A frame of zeros, one pixel wide, stands for all that is outside.
        framed = "where(a > -1, minimum(a, b), -1) + 1"
        indices.append(dispatch.map(framed, pixel.array, length, dtype=int64))
    source = pad(input, (1, 1) * axes).permute(0, *range(2, axes + 2), 1)
    tap_axes = () if weights is None else weights.array.shape[:axes]
    result = (*tap_axes, *grid.shape[:-1], shape[1])
    index: Any = (len(tap_axes), *indices, len(result) - 1)
    y = gathered(source.contiguous(), index, result)
    if weights is None:
        y = record("grid_sample", y.array, (y, grid), unchanged, lambda _: zeros_like(grid), saved=())
    else:
        y = _product.reduce("sum", tuple(range(axes)), y, weights, keepdim=False)
    return promise(y.permute(0, -1, *range(1, axes + 1)).clone())


@op(F=True, widen=True)
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid for :func:`grid_sample` that applies the affine maps `theta` (N, 2, 3).

    `size` is that of the images to be made, (N, C, H, W). Volumes take maps (N, 3, 4). Give both
    functions the same `align_corners`.

    >>> identity = tn.eye(2, 3)[None]
    >>> F.affine_grid(identity, (1, 1, 1, 2)).tolist()
    [[[[-0.5, 0.0], [0.5, 0.0]]]]
    """
    check_floats("affine_grid", theta.array)
    count, _, *lengths = shape = as_shape((size,))
    axes = len(lengths)
    if axes not in (2, 3) or theta.shape != (count, axes, axes + 1) or min(lengths) < 1:
        raise ValueError(
            "expected maps (N, 2, 3) and a size (N, C, H, W), or the like for volumes, "
            f"but got {theta.shape} and {shape}"
        )
    coordinates = [theta.new_ones(lengths)]
    for axis, length in enumerate(lengths):
        span = max(length - 1, 1) if align_corners else length
        pixels = wrap(dispatch.arange(length, theta.device)).to(theta.dtype)
        line = (2 * pixels - (length - 1)) / span
        coordinates.insert(0, line.reshape(length, *[1] * (axes - 1 - axis)).expand(lengths))
    points = stack(coordinates, -1).flatten(0, -2)
    return (points @ theta.transpose(1, 2)).reshape(count, *lengths, axes)
