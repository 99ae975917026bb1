"""Changes of colour, and blurring. White is 1 in a tensor of floats, and 255 in uint8."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

from tinynet import functional as F
from tinynet.core.tensor import Tensor
from tinynet.ops.copying import cat
from tinynet.ops.importing import as_tensor
from tinynet.vision.transforms.base import (
    AnyImage,
    Pair,
    Sometimes,
    Transform,
    as_float_batch,
    chance,
    get_dimensions,
    interval,
    is_pillow,
    pair,
)
from tinynet.vision.transforms.conversions import (
    brightest,
    convert_image_dtype,
    pil_to_tensor,
    to_pil_image,
)


def _is_grey(caller: str, img: Tensor) -> bool:
    if img.ndim < 3 or img.shape[-3] not in (1, 3):
        raise ValueError(f"{caller}: expected (..., C, H, W) with C of 1 or 3, but got {img.shape}")
    return img.shape[-3] == 1


def _luma(caller: str, img: Tensor) -> Tensor:
    if _is_grey(caller, img):
        return img
    red, green, blue = img.split(1, -3)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)


def rgb_to_grayscale(img: AnyImage, num_output_channels: int = 1) -> AnyImage:
    """The brightness of each pixel, in one channel or three equal ones.

    >>> tn.vision.transforms.functional.rgb_to_grayscale(tn.rand(3, 4, 4)).shape
    (1, 4, 4)
    """
    if num_output_channels not in (1, 3):
        raise ValueError(f"grayscale: expected 1 or 3 output channels, not {num_output_channels}")
    if is_pillow("grayscale", img):
        return img.convert("L") if num_output_channels == 1 else img.convert("L").convert("RGB")
    return cat([_luma("grayscale", img)] * num_output_channels, -3)


def _blend(caller: str, img: AnyImage, factor: float, enhancer: Any, plain: Any) -> AnyImage:
    """The image at a `factor` of 1, and a plainer one at 0: the `enhancer`'s, or ``plain()``."""
    if factor < 0:
        raise ValueError(f"{caller}: the factor must not be negative, but is {factor}")
    if is_pillow(caller, img):
        return enhancer(img).enhance(factor)
    mixed = float(factor) * img + (1 - float(factor)) * plain()
    return mixed.clamp(0, brightest(img.dtype)).to(img.dtype)


def adjust_brightness(img: AnyImage, brightness_factor: float) -> AnyImage:
    """Scale the values: a factor of 0 gives black, and 1 the image itself.

    >>> tn.vision.transforms.functional.adjust_brightness(tn.tensor([[[0.25, 0.75]]]), 2)
    tensor([[[0.5, 1. ]]])
    """
    return _blend("adjust_brightness", img, brightness_factor, ImageEnhance.Brightness, lambda: 0)


def adjust_contrast(img: AnyImage, contrast_factor: float) -> AnyImage:
    """Scale the distance from the mean brightness: a factor of 0 gives plain grey.

    >>> tn.vision.transforms.functional.adjust_contrast(tn.tensor([[[0.25, 0.75]]]), 0)
    tensor([[[0.5, 0.5]]])
    """

    def mean() -> Tensor:
        return (_luma("adjust_contrast", img) * 1.0).mean((-3, -2, -1), keepdim=True)

    return _blend("adjust_contrast", img, contrast_factor, ImageEnhance.Contrast, mean)


def adjust_saturation(img: AnyImage, saturation_factor: float) -> AnyImage:
    """Scale each pixel's distance from its own brightness: a factor of 0 takes out the colour.

    >>> red = tn.tensor([1.0, 0.0, 0.0]).reshape(3, 1, 1)
    >>> tn.vision.transforms.functional.adjust_saturation(red, 0).flatten()
    tensor([0.2989, 0.2989, 0.2989])
    """
    caller = "adjust_saturation"
    return _blend(caller, img, saturation_factor, ImageEnhance.Color, lambda: _luma(caller, img))


def adjust_hue(img: AnyImage, hue_factor: float) -> AnyImage:
    """Move each colour round the colour wheel, by -0.5 to 0.5 of a turn.

    >>> red = tn.tensor([1.0, 0.0, 0.0]).reshape(3, 1, 1)
    >>> tn.vision.transforms.functional.adjust_hue(red, 0.5).flatten()
    tensor([0., 1., 1.])
    """
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: the factor must be from -0.5 to 0.5, but is {hue_factor}")
    if is_pillow("adjust_hue", img):
        if Image.getmodebase(img.mode) == "L":
            return img
        hue, *others = img.convert("HSV").split()
        turned = hue.point(((np.arange(256) + int(hue_factor * 255)) % 256).tolist())
        return Image.merge("HSV", (turned, *others)).convert(img.mode)
    if _is_grey("adjust_hue", img):
        return img
    rgb = img if img.is_floating_point() else convert_image_dtype(img)
    red, green, blue = rgb.split(1, -3)
    value = rgb.amax(-3, keepdim=True)
    chroma = value - rgb.amin(-3, keepdim=True)
    # The hue in sixths of a turn, times the chroma: red is at 0, green at 2 and blue at 4.
    sixths = (2 * chroma + blue - red).where(value == green, 4 * chroma + red - green)
    sixths = (green - blue).where(value == red, sixths) / chroma.where(chroma > 0, 1)
    phases = as_tensor([5, 3, 1], rgb.dtype, rgb.device).reshape(3, 1, 1)
    sector = (phases + sixths + 6 * hue_factor) % 6
    return convert_image_dtype(value - chroma * sector.minimum(4 - sector).clamp(0, 1), img.dtype)


def gaussian_blur(img: AnyImage, kernel_size: Pair, sigma: Any = None) -> AnyImage:
    """Blur with a Gaussian of odd (width, height). By default `sigma` is 0.15 * size + 0.35.

    >>> tn.vision.transforms.functional.gaussian_blur(tn.rand(3, 8, 8), 3).shape
    (3, 8, 8)
    """
    sizes = pair("gaussian_blur", "kernel_size", kernel_size)
    sigmas = [0.15 * size + 0.35 for size in sizes] if sigma is None else sigma
    sigmas = pair("gaussian_blur", "sigma", sigmas)
    if any(size < 1 or size % 2 != 1 for size in sizes) or min(sigmas) <= 0:
        raise ValueError(
            f"gaussian_blur: expected odd sizes and positive sigmas, but got {sizes} and {sigmas}"
        )
    if is_pillow("gaussian_blur", img):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), sizes, sigmas), img.mode)

    def blur(batch: Tensor) -> Tensor:
        channels, (x, y) = batch.shape[1], (size // 2 for size in sizes)
        batch = F.pad(batch, (x, x, y, y), "reflect")
        for reach, deviation, shape in zip((x, y), sigmas, ((1, -1), (-1, 1)), strict=True):
            bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
            weight = np.tile((bell / bell.sum()).reshape(shape), (channels, 1, 1, 1))
            batch = F.conv2d(batch, as_tensor(weight, batch.dtype, batch.device), groups=channels)
        return batch

    return as_float_batch(blur, img)


class Grayscale(Transform):
    """The brightness of each pixel, in one channel or three equal ones.

    >>> tn.vision.transforms.Grayscale()(tn.rand(3, 4, 4)).shape
    (1, 4, 4)
    """

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def forward(self, img: AnyImage) -> AnyImage:
        return rgb_to_grayscale(img, self.num_output_channels)


class RandomGrayscale(Sometimes):
    """Take out the colour with probability `p`, keeping the number of channels.

    >>> tn.vision.transforms.RandomGrayscale(p=1)(tn.rand(3, 4, 4)).shape
    (3, 4, 4)
    """

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def forward(self, img: AnyImage) -> AnyImage:
        return rgb_to_grayscale(img, get_dimensions(img)[0]) if chance().random() < self.p else img


class ColorJitter(Transform):
    """Adjust the brightness, contrast, saturation and hue by random factors, in a random order.

    Each argument is two bounds on its factor, or how far it may be from 1 (for the hue, from 0).

    >>> tn.vision.transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)(tn.rand(3, 4, 4)).shape
    (3, 4, 4)
    """

    def __init__(
        self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
    ) -> None:
        super().__init__()
        self.brightness = _factors("brightness", brightness, 1, (0, np.inf))
        self.contrast = _factors("contrast", contrast, 1, (0, np.inf))
        self.saturation = _factors("saturation", saturation, 1, (0, np.inf))
        self.hue = _factors("hue", hue, 0, (-0.5, 0.5))

    def forward(self, img: AnyImage) -> AnyImage:
        changes = [
            (adjust_brightness, self.brightness),
            (adjust_contrast, self.contrast),
            (adjust_saturation, self.saturation),
            (adjust_hue, self.hue),
        ]
        chance().shuffle(changes)
        for adjust, bounds in changes:
            if bounds is not None:
                img = adjust(img, chance().uniform(*bounds))
        return img


def _factors(
    what: str, given: Any, neutral: float, limits: tuple[float, float]
) -> tuple[float, float] | None:
    """The bounds of a factor, or None if it would change nothing."""
    low, high = interval("ColorJitter", what, given or 0)
    if not given or isinstance(given, Real):
        low, high = max(neutral + low, limits[0]), neutral + high
    if low < limits[0] or high > limits[1]:
        raise ValueError(f"ColorJitter: {what} must stay within {limits}, but got {given}")
    return None if low == high == neutral else (low, high)


class GaussianBlur(Transform):
    """Blur with a Gaussian of odd `kernel_size`, whose `sigma` is a number or drawn between two.

    >>> tn.vision.transforms.GaussianBlur(3)(tn.rand(3, 8, 8)).shape
    (3, 8, 8)
    """

    def __init__(self, kernel_size: Pair, sigma: float | Sequence[float] = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.sigma = interval("GaussianBlur", "sigma", pair("GaussianBlur", "sigma", sigma))

    def forward(self, img: AnyImage) -> AnyImage:
        return gaussian_blur(img, self.kernel_size, chance().uniform(*self.sigma))
