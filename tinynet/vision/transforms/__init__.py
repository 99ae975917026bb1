"""Transforms of Pillow's images, and of tensors of shape (..., C, H, W) on any device."""

import sys

from tinynet.vision.transforms import functional as functional
from tinynet.vision.transforms.base import InterpolationMode
from tinynet.vision.transforms.colors import ColorJitter, GaussianBlur, Grayscale, RandomGrayscale
from tinynet.vision.transforms.composing import (
    Compose,
    Lambda,
    RandomApply,
    RandomChoice,
    RandomOrder,
)
from tinynet.vision.transforms.conversions import (
    ConvertImageDtype,
    Normalize,
    PILToTensor,
    ToDtype,
    ToImage,
    ToPILImage,
    ToTensor,
)
from tinynet.vision.transforms.crops import (
    CenterCrop,
    FiveCrop,
    Pad,
    RandomCrop,
    RandomErasing,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
    TenCrop,
)
from tinynet.vision.transforms.warps import RandomAffine, RandomPerspective, RandomRotation

# torchvision has these classes in two more modules, which programs import by name.
transforms = v2 = sys.modules[__name__]
sys.modules[f"{__name__}.transforms"] = sys.modules[f"{__name__}.v2"] = v2

__all__ = [
    "CenterCrop", "ColorJitter", "Compose", "ConvertImageDtype", "FiveCrop", "GaussianBlur",
    "Grayscale", "InterpolationMode", "Lambda", "Normalize", "PILToTensor", "Pad", "RandomAffine",
    "RandomApply", "RandomChoice", "RandomCrop", "RandomErasing", "RandomGrayscale",
    "RandomHorizontalFlip", "RandomOrder", "RandomPerspective", "RandomResizedCrop",
    "RandomRotation", "RandomVerticalFlip", "Resize", "TenCrop", "ToDtype", "ToImage", "ToPILImage",
    "ToTensor",
]  # fmt: skip
