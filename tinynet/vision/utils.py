"""Laying out a batch of images as one picture."""

import math
from collections.abc import Sequence
from typing import IO, Any

from tinynet.core.dtypes import uint8
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.io.paths import Path
from tinynet.ops.copying import stack
from tinynet.ops.creation import full
from tinynet.vision.transforms.conversions import to_pil_image

__all__ = ["make_grid", "save_image"]


@no_grad()
def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One (C, H, W) picture of a batch or list of images, `nrow` to a row. Grey becomes RGB.

    `normalize` stretches `value_range` to 0 to 1. By default that is from the lowest value to the
    highest: of the batch, or with `scale_each` of each image. A lone image gets no border.

    >>> tn.vision.utils.make_grid(tn.rand(6, 1, 8, 8), nrow=3).shape
    (3, 22, 32)
    """
    images = stack(list(tensor)) if isinstance(tensor, list | tuple) else tensor
    if not isinstance(images, Tensor):
        raise TypeError(f"make_grid: expected a Tensor or a list, but got {type(tensor).__name__}")
    if not 2 <= images.ndim <= 4 or not images.numel() or nrow < 1 or padding < 0:
        raise ValueError(
            "make_grid: expected (N, C, H, W), (C, H, W) or (H, W) with some pixels, nrow >= 1 and "
            f"padding >= 0, but got {images.shape}, nrow={nrow} and padding={padding}"
        )
    images = images[(None,) * (4 - images.ndim)]
    if normalize:
        parts = images if scale_each else [images]
        images = stack([_stretched(part, value_range) for part in parts]).reshape(images.shape)
    if images.shape[1] == 1:
        images = images.repeat(1, 3, 1, 1)
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    down, across = height + padding, width + padding
    shape = (channels, math.ceil(count / columns) * down + padding, columns * across + padding)
    grid = full(shape, pad_value, dtype=images.dtype, device=images.device)
    for index, image in enumerate(images):
        top, left = padding + index // columns * down, padding + index % columns * across
        grid[:, top : top + height, left : left + width] = image
    return grid


def _stretched(images: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (images.min().item(), images.max().item())
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: Path | IO[bytes],
    format: str | None = None,
    **options: Any,
) -> None:
    """Write an image, or a batch as :func:`make_grid` lays it out with these `options`.

    Floats run from 0 to 1, and uint8 from 0 to 255. `format` defaults to the file's extension.

    >>> tn.vision.utils.save_image(tn.randn(6, 1, 8, 8), "samples.png", normalize=True)
    """
    grid = make_grid(tensor, **options).detach()
    if grid.dtype != uint8:
        grid = (grid.float() * 255 + 0.5).clamp(0, 255).to(uint8)
    to_pil_image(grid).save(fp, format)
