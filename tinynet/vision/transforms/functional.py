"""The transforms as functions, with nothing left to chance."""

from tinynet.vision.transforms.base import InterpolationMode as InterpolationMode
from tinynet.vision.transforms.base import get_dimensions, get_image_size
from tinynet.vision.transforms.colors import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    gaussian_blur,
    rgb_to_grayscale,
)
from tinynet.vision.transforms.conversions import (
    convert_image_dtype,
    normalize,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from tinynet.vision.transforms.geometry import (
    center_crop,
    crop,
    erase,
    five_crop,
    hflip,
    pad,
    resize,
    resized_crop,
    ten_crop,
    vflip,
)
from tinynet.vision.transforms.warps import affine, perspective, rotate

to_grayscale = rgb_to_grayscale

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation",
    "affine", "center_crop", "convert_image_dtype", "crop", "erase", "five_crop", "gaussian_blur",
    "get_dimensions", "get_image_size", "hflip", "normalize", "pad", "perspective", "pil_to_tensor",
    "resize", "resized_crop", "rgb_to_grayscale", "rotate", "ten_crop", "to_pil_image", "to_tensor",
    "vflip",
]  # fmt: skip
