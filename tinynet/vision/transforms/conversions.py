"""Between Pillow's images, arrays and tensors, and from one scale of values to another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from tinynet.autograd.fusing import fused
from tinynet.core.dtypes import Array, DType, float32, int32, uint8
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.vision.transforms.base import Transform, get_dimensions


def pixels_of(caller: str, pic: Any) -> Array:
    """The values of an image or an array, as (H, W, C)."""
    if isinstance(pic, Image.Image):
        pixels = np.asarray(pic.convert("L") if pic.mode == "1" else pic)
        pic = pixels.astype(int32) if pic.mode.startswith("I") else pixels
    if not isinstance(pic, np.ndarray):
        raise TypeError(
            f"{caller}: expected a Pillow image or an array, but got {type(pic).__name__}"
        )
    if pic.ndim not in (2, 3):
        raise ValueError(f"{caller}: expected (H, W) or (H, W, C), but got shape {pic.shape}")
    return pic if pic.ndim == 3 else pic[:, :, None]


def channels_first(pixels: Array) -> Tensor:
    """A row-major copy of (..., H, W, C) as (..., C, H, W)."""
    planes = pixels.swapaxes(-1, -2).swapaxes(-2, -3)
    return as_tensor(np.array(planes, order="C"))


def scaled(img: Tensor) -> Tensor:
    return img / 255 if img.dtype == uint8 else img


def to_tensor(pic: Any) -> Tensor:
    """A Pillow image or an (H, W, C) array as (C, H, W). uint8 becomes floats from 0 to 1.

    >>> tn.vision.transforms.functional.to_tensor(np.array([[0, 255]], np.uint8))
    tensor([[[0., 1.]]])
    """
    return scaled(channels_first(pixels_of("to_tensor", pic)))


def pil_to_tensor(pic: Any) -> Tensor:
    """Like :func:`to_tensor`, but the values keep their type.

    >>> tn.vision.transforms.functional.pil_to_tensor(np.array([[0, 255]], np.uint8))
    tensor([[[  0, 255]]], dtype=uint8)
    """
    return channels_first(pixels_of("pil_to_tensor", pic))


def to_pil_image(pic: Tensor | Array, mode: str | None = None) -> Image.Image:
    """A (C, H, W) tensor or an (H, W, C) array as Pillow's image.

    Floats run from 0 to 1 and become uint8, unless `mode` is "F". By default 1 to 4 channels are
    L, LA, RGB and RGBA.

    >>> tn.vision.transforms.functional.to_pil_image(tn.rand(3, 4, 5)).size
    (5, 4)
    """
    if isinstance(pic, Tensor):
        pic = pic.detach().cpu().numpy()
        pic = pic.transpose(1, 2, 0) if pic.ndim == 3 else pic
    pixels = pixels_of("to_pil_image", pic)
    if pixels.dtype.kind == "f":
        pixels = pixels.astype(float32) if mode == "F" else (pixels.clip(0, 1) * 255).astype(uint8)
    height, width, channels = pixels.shape
    if channels > 4 or (pixels.dtype != uint8 and channels > 1) or pixels.dtype.itemsize > 4:
        raise ValueError(
            "to_pil_image: expected 1 to 4 channels of floats or uint8, or one of int16 or int32, "
            f"but got {channels} of {pixels.dtype}"
        )
    image = Image.fromarray(pixels[:, :, 0] if channels == 1 else pixels)
    if mode in (None, image.mode):
        return image
    if pixels.dtype != uint8 or Image.getmodebands(mode) != channels or mode in ("1", "I", "F"):
        raise ValueError(
            f"to_pil_image: mode {mode!r} is not {channels} channels of {pixels.dtype}"
        )
    return Image.frombytes(mode, (width, height), pixels.tobytes())


def brightest(dtype: DType) -> int:
    """The value of white."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def convert_image_dtype(image: Tensor, dtype: DType = float32) -> Tensor:
    """Change the type, and the scale with it: white is 1 in floats, and an integer type's largest.

    >>> tn.vision.transforms.functional.convert_image_dtype(tn.tensor([0.0, 1.0]), tn.uint8)
    tensor([  0, 255], dtype=uint8)
    """
    if not isinstance(image, Tensor):
        raise TypeError(f"convert_image_dtype: expected a Tensor, but got {type(image).__name__}")
    dtype = np.dtype(dtype)
    before, after = brightest(image.dtype), brightest(dtype)
    if image.dtype == dtype:
        return image
    if dtype.kind == "f":
        return image.to(dtype) / before
    if image.dtype.kind == "f":
        if after > 2**31:
            raise ValueError(f"convert_image_dtype: floats cannot be scaled exactly to {dtype}")
        wide = image.float() if dtype.itemsize == 1 else image.double()
        return (wide * (after + 1 - 1e-3)).to(dtype)  # each integer gets an equal share of 0 to 1
    if before > after:
        return (image // ((before + 1) // (after + 1))).to(dtype)
    return image.to(dtype) * ((after + 1) // (before + 1))


@fused
def _normalize(x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return (x - mean) / std


def normalize(
    tensor: Tensor, mean: Sequence[float], std: Sequence[float], inplace: bool = False
) -> Tensor:
    """``(tensor - mean) / std``, with one mean and deviation for each channel, or one for all.

    >>> tn.vision.transforms.functional.normalize(tn.ones(2, 1, 1), [0.5, 0], [0.5, 2]).flatten()
    tensor([1. , 0.5])
    """
    if not isinstance(tensor, Tensor) or tensor.dtype.kind != "f":
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"normalize: expected a float Tensor, but got {found}. Use ToTensor first.")
    shift, spread = (as_tensor(x, tensor.dtype).reshape(-1, 1, 1) for x in (mean, std))
    if tensor.ndim < 3 or not {len(shift), len(spread)} <= {1, get_dimensions(tensor)[0]}:
        raise ValueError(
            "normalize: expected (..., C, H, W) with 1 or C means and deviations, but got shape "
            f"{tensor.shape} with {len(shift)} and {len(spread)}"
        )
    if not spread.array.all():
        raise ValueError(f"normalize: std must not be 0, but is {std}")
    result = _normalize(tensor, shift.to(tensor.device), spread.to(tensor.device))
    return tensor.copy_(result) if inplace else result


class ToTensor(Transform):
    """A Pillow image or an (H, W, C) array as (C, H, W). uint8 becomes floats from 0 to 1.

    >>> tn.vision.transforms.ToTensor()(np.zeros((4, 5, 3), np.uint8)).shape
    (3, 4, 5)
    """

    def forward(self, pic: Any) -> Tensor:
        return to_tensor(pic)


class PILToTensor(Transform):
    """Like :class:`ToTensor`, but the values keep their type.

    >>> tn.vision.transforms.PILToTensor()(np.zeros((4, 5, 3), np.uint8)).dtype
    dtype('uint8')
    """

    def forward(self, pic: Any) -> Tensor:
        return pil_to_tensor(pic)


class ToImage(Transform):
    """Like :class:`PILToTensor`, but a Tensor passes through.

    >>> tn.vision.transforms.ToImage()(tn.zeros(4, 5)).shape
    (1, 4, 5)
    """

    def forward(self, pic: Any) -> Tensor:
        if isinstance(pic, Tensor):
            return pic[None] if pic.ndim == 2 else pic
        return pil_to_tensor(pic)


class ToPILImage(Transform):
    """A (C, H, W) tensor or an (H, W, C) array as Pillow's image. Floats run from 0 to 1.

    >>> tn.vision.transforms.ToPILImage()(tn.rand(3, 4, 5)).mode
    'RGB'
    """

    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, pic: Tensor | Array) -> Image.Image:
        return to_pil_image(pic, self.mode)


class ToDtype(Transform):
    """Change a tensor's type, and with `scale` its values too, so that white stays white.

    >>> tn.vision.transforms.ToDtype(tn.float32, scale=True)(tn.tensor([255], dtype=tn.uint8))
    tensor([1.])
    """

    def __init__(self, dtype: DType, scale: bool = False) -> None:
        super().__init__()
        self.dtype, self.scale = np.dtype(dtype), scale

    def forward(self, image: Any) -> Any:
        if isinstance(image, Image.Image):  # as in torchvision, only tensors have a type to change
            return image
        return convert_image_dtype(image, self.dtype) if self.scale else image.to(self.dtype)


class ConvertImageDtype(ToDtype):
    """:class:`ToDtype`, always with `scale`.

    >>> tn.vision.transforms.ConvertImageDtype(tn.uint8)(tn.tensor([1.0]))
    tensor([255], dtype=uint8)
    """

    def __init__(self, dtype: DType) -> None:
        super().__init__(dtype, scale=True)

    def forward(self, image: Tensor) -> Tensor:
        return convert_image_dtype(image, self.dtype)


class Normalize(Transform):
    """``(x - mean) / std``, with one mean and deviation for each channel, or one for all.

    >>> tn.vision.transforms.Normalize([0.5], [0.25])(tn.ones(1, 1, 2))
    tensor([[[2., 2.]]])
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def forward(self, tensor: Tensor) -> Tensor:
        return normalize(tensor, self.mean, self.std, self.inplace)
