"""Reading images at any positions. A grid gives them as (x, y) or (x, y, z), from -1 to 1."""

import math
from collections.abc import Callable, Sequence

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.autograd.engine import rule_from
from tinynet.autograd.layouts import promise
from tinynet.core.checks import as_shape, check_floats
from tinynet.core.dtypes import int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import stack
from tinynet.ops.indexing import gathered
from tinynet.ops.padding import pad
from tinynet.ops.pointwise import where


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


# For each mode: the weight of a tap, the first tap, and their number.
_FILTERS: dict[str, tuple[Callable[[Tensor, Tensor], Tensor], int, int]] = {
    "nearest": (lambda position, tap: position * 0 + 1, 0, 1),
    "bilinear": (_linear_weight, 0, 2),
    "bicubic": (_cubic_weight, -1, 4),
}
_in_pixels = fused(lambda coordinate, centre, overhang: coordinate * (centre + overhang) + centre)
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
    fits = axes in (2, 3) and grid.ndim == input.ndim and 0 not in shape[2:]
    if not fits or (len(grid), grid.shape[-1]) != (shape[0], axes):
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
    positions = []
    for coordinates, length in zip(grid.unbind(-1)[::-1], shape[2:], strict=True):
        position = _in_pixels(coordinates, (length - 1) / 2, overhang)
        if inside and mode != "bicubic":  # that mode moves each of its taps instead
            position = inside(position, length - 1, overhang)
        positions.append(position)
    if mode != "bilinear" or axes == 3:
        return promise(_sampled(input, positions, mode, inside, overhang))

    def gradients(grad: Tensor, needed: object) -> list[Tensor]:
        return [
            wrap(part) for part in dispatch.warp_backward(grad.array, *[x.array for x in inputs])
        ]

    inputs = (input, *positions)
    rule = rule_from(lambda x, *at: _sampled(x, at, mode, inside, overhang), *inputs)
    y = dispatch.warp(*[x.array for x in inputs])
    return promise(
        record("grid_sample", y, inputs, joint=gradients, higher_order=rule, saved=inputs)
    )


def _sampled(
    x: Tensor, positions: Sequence[Tensor], mode: str, inside: fused | None, overhang: float
) -> Tensor:
    """Any mode, in plain ops. Taps lie as (one axis for each of `positions`, N, *points, C)."""
    axes, points = len(positions), positions[0].array.shape
    indices, weights = [], []
    for axis, length in enumerate(x.shape[2:]):
        weight, first, count = _FILTERS[mode]
        taps = wrap(dispatch.arange(count, x.device)).to(x.dtype) + first
        taps = taps.reshape(count, *[1] * (axes - axis + len(points)))
        position = positions[axis].unsqueeze(-1)
        weights.append(weight(position, taps))
        pixel = (position.detach().round() if mode == "nearest" else _floor(position)) + taps
        if inside and mode == "bicubic":
            pixel = inside(pixel, length - 1, overhang)
        # A frame of zeros, one pixel wide, stands for all that is outside.
        framed = "where(a > -1, minimum(a, b), -1) + 1"
        indices.append(dispatch.map(framed, pixel.array, length, dtype=int64))
    source = pad(x, (1, 1) * axes).movedim(1, -1).contiguous()
    shape = (*[count] * axes, *points, x.shape[1])
    values = gathered(source, (axes, *indices, len(shape) - 1), shape)
    shares = math.prod(weights[1:], start=weights[0])
    y = _product.reduce("sum", tuple(range(axes)), values, shares, keepdim=False)
    return y.movedim(-1, 1).clone()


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
