"""Resizing, cropping, padding and flipping."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.vision.transforms.base import (
    AnyImage,
    Fill,
    InterpolationMode,
    Pair,
    as_float_batch,
    channel_values,
    get_dimensions,
    is_pillow,
    pair,
    pillow_color,
    pillow_filter,
    size_of,
)


def resize(
    img: AnyImage,
    size: Pair,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> AnyImage:
    """Resize to (height, width), or so that the shorter side is `size` and the shape is kept.

    The longer side is then at most `max_size`. Pillow's images are always antialiased.

    >>> tn.vision.transforms.functional.resize(tn.rand(3, 20, 40), 10).shape
    (3, 10, 20)
    """
    old = size_of("resize", img)
    height, width = _resized(old, size, max_size)
    if (height, width) == old:
        return img
    if not isinstance(img, Tensor):
        return img.resize((width, height), pillow_filter(interpolation))
    mode = InterpolationMode(interpolation).value
    smooths = bool(antialias) and not mode.startswith("nearest")
    return as_float_batch(
        lambda batch: F.interpolate(batch, (height, width), mode=mode, antialias=smooths), img
    )


def _resized(old: tuple[int, int], size: Any, max_size: int | None) -> tuple[int, int]:
    height, width = pair("resize", "size", size)
    if min(height, width) < 1 or height % 1 or width % 1:
        raise ValueError(f"resize: size must be positive and whole, but is {size}")
    keeps_shape = isinstance(size, Real) or len(size) == 1
    if max_size is not None and (not keeps_shape or max_size <= height):
        raise ValueError(f"resize: max_size={max_size} needs one smaller size, but size is {size}")
    if not keeps_shape:
        return int(height), int(width)
    short, long = int(height), int(height * max(old) / min(old))
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return (short, long) if old[0] < old[1] else (long, short)


def crop(img: AnyImage, top: int, left: int, height: int, width: int) -> AnyImage:
    """A window on the image. Any part of it that lies outside is 0.

    >>> tn.vision.transforms.functional.crop(tn.ones(2, 2), 0, 1, 1, 2)
    tensor([[1., 0.]])
    """
    if is_pillow("crop", img):
        return img.crop((left, top, left + width, top + height))
    rows, columns = img.shape[-2:]
    margins = [max(x, 0) for x in (-left, left + width - columns, -top, top + height - rows)]
    if any(margins):
        img, top, left = F.pad(img, margins), max(top, 0), max(left, 0)
    return img[..., top : top + height, left : left + width]


def center_crop(img: AnyImage, output_size: Pair) -> AnyImage:
    """The middle of the image, with a border of 0 if it is too small.

    >>> tn.vision.transforms.functional.center_crop(tn.arange(9).reshape(3, 3), 1)
    tensor([[4]])
    """
    height, width = map(int, pair("center_crop", "size", output_size))
    rows, columns = size_of("center_crop", img)
    top, left = (
        round(spare / 2) if spare >= 0 else -(-spare // 2)
        for spare in (rows - height, columns - width)
    )
    return crop(img, top, left, height, width)


def resized_crop(
    img: AnyImage,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Pair,
    interpolation: Any = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> AnyImage:
    """:func:`crop`, then :func:`resize`.

    >>> tn.vision.transforms.functional.resized_crop(tn.rand(3, 8, 8), 0, 0, 4, 2, (6, 6)).shape
    (3, 6, 6)
    """
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def five_crop(img: AnyImage, size: Pair) -> tuple[AnyImage, ...]:
    """The top left, top right, bottom left and bottom right corners, and the middle.

    >>> [x.item() for x in tn.vision.transforms.functional.five_crop(tn.arange(9).reshape(3, 3), 1)]
    [0, 2, 6, 8, 4]
    """
    height, width = map(int, pair("five_crop", "size", size))
    rows, columns = size_of("five_crop", img)
    if height > rows or width > columns:
        raise ValueError(f"five_crop: size {size} is larger than the image's {(rows, columns)}")
    corners = [(top, left) for top in (0, rows - height) for left in (0, columns - width)]
    return *(crop(img, *corner, height, width) for corner in corners), center_crop(img, size)


def ten_crop(img: AnyImage, size: Pair, vertical_flip: bool = False) -> tuple[AnyImage, ...]:
    """:func:`five_crop` of the image, and of its mirror image.

    >>> len(tn.vision.transforms.functional.ten_crop(tn.rand(3, 8, 8), 4))
    10
    """
    return five_crop(img, size) + five_crop(vflip(img) if vertical_flip else hflip(img), size)


def pad(
    img: AnyImage, padding: int | Sequence[int], fill: Fill = 0, padding_mode: str = "constant"
) -> AnyImage:
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom).

    `padding_mode` is "constant", which uses `fill`, "edge", "reflect" or "symmetric". A negative
    width crops.

    >>> tn.vision.transforms.functional.pad(tn.tensor([[1, 2, 3]]), (2, 0), padding_mode="reflect")
    tensor([[3, 2, 1, 2, 3, 2, 1]])
    """
    widths: Any = [padding] if isinstance(padding, Real) else list(padding)  # type: ignore[arg-type]
    modes = ("constant", "edge", "reflect", "symmetric")
    if len(widths) not in (1, 2, 4) or padding_mode not in modes:
        raise ValueError(
            f"pad: expected 1, 2 or 4 widths and a mode among {modes}, "
            f"but got {padding} and {padding_mode!r}"
        )
    left, top, right, bottom = (int(width) for width in widths * (4 // len(widths)))
    height, width = size_of("pad", img)
    if padding_mode != "constant":
        rows = _sources(height, top, bottom, padding_mode)
        columns = _sources(width, left, right, padding_mode)
        if isinstance(img, Tensor):
            return img[..., rows, :][..., columns]
        result = Image.fromarray(np.asarray(img)[rows][:, columns])
        if result.mode != img.mode:
            result = Image.frombytes(img.mode, result.size, result.tobytes())
    elif isinstance(img, Tensor):
        color = channel_values("pad", fill, get_dimensions(img)[0])
        edges = (left, right, top, bottom)
        if len(set(color)) == 1:
            return F.pad(img, edges, value=color[0])
        is_inside = F.pad(img.new_ones(height, width), edges) != 0
        border = as_tensor(color, img.dtype, img.device).reshape(-1, 1, 1)
        return F.pad(img, edges).where(is_inside, border)
    else:
        size = (left + width + right, top + height + bottom)
        result = Image.new(img.mode, size, pillow_color("pad", img, fill))
        result.paste(img, (left, top))
    if img.mode == "P":
        result.putpalette(img.getpalette())
    return result


def _sources(length: int, before: int, after: int, mode: Any) -> Any:
    """Where each pixel of a padded line comes from."""
    kept = np.arange(max(-before, 0), length + min(after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)


def hflip(img: AnyImage) -> AnyImage:
    """Swap left and right.

    >>> tn.vision.transforms.functional.hflip(tn.tensor([[1, 2]]))
    tensor([[2, 1]])
    """
    if is_pillow("hflip", img):
        return img.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return img.flip(-1)


def vflip(img: AnyImage) -> AnyImage:
    """Swap top and bottom.

    >>> tn.vision.transforms.functional.vflip(tn.tensor([[1], [2]])).tolist()
    [[2], [1]]
    """
    if is_pillow("vflip", img):
        return img.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return img.flip(-2)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Tensor:
    """Set the `h` rows from `i` and the `w` columns from `j` to `v`.

    >>> tn.vision.transforms.functional.erase(tn.ones(1, 3), 0, 1, 1, 1, 0)
    tensor([[1., 0., 1.]])
    """
    if is_pillow("erase", img):
        raise TypeError("erase: expected a Tensor, but got a Pillow image. Use ToTensor first.")
    result = img if inplace else img.clone()
    result[..., i : i + h, j : j + w] = v
    return result
