"""What the transforms share. An image is Pillow's, or a Tensor of shape (..., C, H, W)."""

import enum
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from tinynet.core.dtypes import float32, float64
from tinynet.core.random import stream
from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module

AnyImage: TypeAlias = Any  # a function returns the kind that it was given
Pair: TypeAlias = int | Sequence[int]  # height and width, or one number for both
Fill: TypeAlias = float | Sequence[float] | None  # a colour: one value, or one for each channel

_own_stream: ContextVar[np.random.Generator | None] = ContextVar("own_stream", default=None)


def chance() -> np.random.Generator:
    """Where transforms draw from: the default generator, unless this is inside :func:`seeded`."""
    return _own_stream.get() or stream()


def seeded(transform: Callable[[Any], Any], img: Any, seed: int) -> Any:
    """``transform(img)``, with random numbers of its own, so that any thread may run it."""
    token = _own_stream.set(np.random.default_rng(seed))
    try:
        return transform(img)
    finally:
        _own_stream.reset(token)


class InterpolationMode(enum.Enum):
    """How pixels are resampled. Its value, or Pillow's constant, may be passed in its place.

    BOX, HAMMING and LANCZOS are for Pillow's images only.

    >>> from tinynet.vision import transforms as T
    >>> T.Resize(32, T.InterpolationMode.BICUBIC).interpolation.value
    'bicubic'
    """

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: object) -> "InterpolationMode | None":
        return cls[Image.Resampling(value).name] if isinstance(value, int) else None


def pillow_filter(interpolation: Any) -> Image.Resampling:
    return Image.Resampling[InterpolationMode(interpolation).name.removesuffix("_EXACT")]


def pillow_color(caller: str, img: Image.Image, fill: Fill) -> Any:
    values = channel_values(caller, fill, len(img.getbands()))
    color = tuple(values if img.mode == "F" else map(int, values))
    return color[0] if len(color) == 1 else color


def channel_values(caller: str, fill: Any, channels: int) -> list[float]:
    values: Any = [fill or 0] if fill is None or isinstance(fill, Real) else list(fill)
    if len(values) not in (1, channels):
        raise ValueError(f"{caller}: fill must have 1 or {channels} values, but is {fill}")
    return values * (channels // len(values))


def is_pillow(caller: str, img: AnyImage) -> bool:
    """True for Pillow's image and False for a Tensor. Anything else is refused."""
    if isinstance(img, Image.Image):
        return True
    if not isinstance(img, Tensor):
        raise TypeError(
            f"{caller}: expected a Pillow image or a Tensor, but got {type(img).__name__}. "
            "Convert an array with ToTensor or ToPILImage first."
        )
    if img.ndim < 2:
        raise ValueError(f"{caller}: expected an image of shape (..., H, W), but got {img.shape}")
    return False


def size_of(caller: str, img: AnyImage) -> tuple[int, int]:
    """The height and the width."""
    return (img.height, img.width) if is_pillow(caller, img) else tuple(img.shape[-2:])


def get_dimensions(img: AnyImage) -> list[int]:
    """The number of channels, the height and the width.

    >>> tn.vision.transforms.functional.get_dimensions(tn.zeros(3, 4, 5))
    [3, 4, 5]
    """
    if is_pillow("get_dimensions", img):
        return [len(img.getbands()), img.height, img.width]
    return [1, *img.shape][-3:]


def get_image_size(img: AnyImage) -> list[int]:
    """The width and the height, in Pillow's order.

    >>> tn.vision.transforms.functional.get_image_size(tn.zeros(3, 4, 5))
    [5, 4]
    """
    return [*reversed(size_of("get_image_size", img))]


def pair(caller: str, what: str, value: Any) -> tuple[Any, Any]:
    values = [value] if isinstance(value, Real) else list(value)
    if len(values) not in (1, 2):
        raise ValueError(f"{caller}: {what} must be one number or two, but is {value}")
    return values[0], values[-1]


def interval(caller: str, what: str, value: Any) -> tuple[float, float]:
    """The lowest and the highest value. One number x stands for -x to x."""
    low, high = (-value, value) if isinstance(value, Real) else pair(caller, what, value)
    if low > high:
        raise ValueError(f"{caller}: {what} must run from low to high, but is {(low, high)}")
    return float(low), float(high)


def as_float_batch(compute: Callable[[Tensor], Tensor], img: Tensor) -> Tensor:
    """`compute`, which takes floats of shape (N, C, H, W), on an image of any type and shape."""
    batch = img.reshape(-1, *get_dimensions(img))
    result = compute(batch if batch.dtype in (float32, float64) else batch.float())
    if img.dtype.kind == "u":  # bicubic overshoots
        result = result.clamp(0, 256**img.dtype.itemsize - 1)
    if img.dtype.kind != "f":
        result = result.round()
    return result.to(img.dtype).reshape(*img.shape[:-2], *result.shape[-2:])


class Transform(Module):
    """A Module that prints its settings."""

    def extra_repr(self) -> str:
        settings = vars(self).items()
        return ", ".join(f"{k}={v}" for k, v in settings if k[0] != "_" and k != "training")


class Sometimes(Transform):
    """A transform that changes an image with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: p must be between 0 and 1, but is {p}")
        self.p = p
