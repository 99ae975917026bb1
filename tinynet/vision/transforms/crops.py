"""The transforms that resize, crop, pad, flip and erase."""

import math
from collections.abc import Sequence
from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.ops.sampling import randn
from tinynet.vision.transforms import geometry
from tinynet.vision.transforms.base import (
    AnyImage,
    Fill,
    InterpolationMode,
    Pair,
    Sometimes,
    Transform,
    chance,
    channel_values,
    get_dimensions,
    interval,
    pair,
    size_of,
)

Window = tuple[int, int, int, int]  # top, left, height, width
_TRIES = 10  # at drawing a window that fits


class Resize(Transform):
    """Resize to (height, width), or so that the shorter side is `size` and the shape is kept.

    >>> tn.vision.transforms.Resize(10)(tn.rand(3, 20, 40)).shape
    (3, 10, 20)
    """

    def __init__(
        self,
        size: Pair,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.interpolation = size, InterpolationMode(interpolation)
        self.max_size, self.antialias = max_size, antialias

    def forward(self, img: AnyImage) -> AnyImage:
        return geometry.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class _Crop(Transform):
    def __init__(self, size: Pair) -> None:
        super().__init__()
        height, width = pair(type(self).__name__, "size", size)
        self.size = int(height), int(width)


class CenterCrop(_Crop):
    """The middle of the image, with a border of 0 if it is too small.

    >>> tn.vision.transforms.CenterCrop(4)(tn.rand(3, 8, 6)).shape
    (3, 4, 4)
    """

    def forward(self, img: AnyImage) -> AnyImage:
        return geometry.center_crop(img, self.size)


class FiveCrop(_Crop):
    """A tuple of the four corners and the middle.

    >>> len(tn.vision.transforms.FiveCrop(4)(tn.rand(3, 8, 8)))
    5
    """

    def forward(self, img: AnyImage) -> tuple[AnyImage, ...]:
        return geometry.five_crop(img, self.size)


class TenCrop(_Crop):
    """:class:`FiveCrop` of the image, and of its mirror image.

    >>> len(tn.vision.transforms.TenCrop(4)(tn.rand(3, 8, 8)))
    10
    """

    def __init__(self, size: Pair, vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.vertical_flip = vertical_flip

    def forward(self, img: AnyImage) -> tuple[AnyImage, ...]:
        return geometry.ten_crop(img, self.size, self.vertical_flip)


class Pad(Transform):
    """Add a border, as :func:`~tinynet.vision.transforms.functional.pad` does.

    >>> tn.vision.transforms.Pad(2)(tn.rand(1, 28, 28)).shape
    (1, 32, 32)
    """

    def __init__(self, padding: Pair, fill: Fill = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def forward(self, img: AnyImage) -> AnyImage:
        return geometry.pad(img, self.padding, self.fill, self.padding_mode)


def _placed(height: int, width: int, rows: int, columns: int) -> Window:
    """A window of this size, anywhere within `rows` by `columns`."""
    draw = chance().random  # a fifth of the time that `integers` takes
    return int(draw() * (rows - height + 1)), int(draw() * (columns - width + 1)), height, width


def _sides(area: float, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int]:
    """Two lengths, which cover a share of `area` within `scale`, and whose ratio is in `ratio`."""
    area *= chance().uniform(scale[0], scale[1])
    aspect = math.exp(chance().uniform(math.log(ratio[0]), math.log(ratio[1])))
    return round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))


class RandomCrop(_Crop):
    """A window at a random place, after any `padding`. `pad_if_needed` enlarges a small image.

    >>> tn.vision.transforms.RandomCrop(32, padding=4)(tn.rand(3, 32, 32)).shape
    (3, 32, 32)
    """

    def __init__(
        self,
        size: Pair,
        padding: Pair | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__(size)
        self.padding, self.pad_if_needed = padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    @staticmethod
    def get_params(img: AnyImage, output_size: Sequence[int]) -> Window:
        """Draw the top, left, height and width, such as to crop an image and its mask alike.

        >>> tn.vision.transforms.RandomCrop.get_params(tn.rand(3, 4, 4), (4, 4))
        (0, 0, 4, 4)
        """
        (height, width), (rows, columns) = output_size, size_of("RandomCrop", img)
        if height > rows or width > columns:
            raise ValueError(
                f"RandomCrop: size {(height, width)} is larger than the image's {(rows, columns)}. "
                "Resize first, or pass pad_if_needed=True."
            )
        return _placed(height, width, rows, columns)

    def forward(self, img: AnyImage) -> AnyImage:
        if self.padding is not None:
            img = geometry.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            rows, columns = size_of("RandomCrop", img)
            lacking = max(self.size[1] - columns, 0), max(self.size[0] - rows, 0)
            img = geometry.pad(img, lacking, self.fill, self.padding_mode)
        return geometry.crop(img, *self.get_params(img, self.size))


class RandomResizedCrop(_Crop):
    """A random window, resized to `size`.

    `scale` bounds its share of the image's area, and `ratio` its width over its height.

    >>> tn.vision.transforms.RandomResizedCrop(8)(tn.rand(3, 20, 40)).shape
    (3, 8, 8)
    """

    def __init__(
        self,
        size: Pair,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__(size)
        self.scale = interval("RandomResizedCrop", "scale", tuple(scale))
        self.ratio = interval("RandomResizedCrop", "ratio", tuple(ratio))
        self.interpolation, self.antialias = InterpolationMode(interpolation), antialias

    @staticmethod
    def get_params(img: AnyImage, scale: Sequence[float], ratio: Sequence[float]) -> Window:
        """Draw the top, left, height and width. If none fits, it is the largest central window.

        >>> tn.vision.transforms.RandomResizedCrop.get_params(tn.rand(3, 4, 8), (1, 1), (1, 1))
        (0, 2, 4, 4)
        """
        rows, columns = size_of("RandomResizedCrop", img)
        for _ in range(_TRIES):
            width, height = _sides(rows * columns, scale, ratio)
            if 0 < height <= rows and 0 < width <= columns:
                return _placed(height, width, rows, columns)
        height = min(rows, round(columns / min(ratio)))
        width = min(columns, round(rows * max(ratio)))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def forward(self, img: AnyImage) -> AnyImage:
        window = self.get_params(img, self.scale, self.ratio)
        return geometry.resized_crop(img, *window, self.size, self.interpolation, self.antialias)


class RandomHorizontalFlip(Sometimes):
    """Swap left and right, with probability `p`.

    >>> tn.vision.transforms.RandomHorizontalFlip(p=1)(tn.tensor([[1, 2]]))
    tensor([[2, 1]])
    """

    def forward(self, img: AnyImage) -> AnyImage:
        return geometry.hflip(img) if chance().random() < self.p else img


class RandomVerticalFlip(Sometimes):
    """Swap top and bottom, with probability `p`.

    >>> tn.vision.transforms.RandomVerticalFlip(p=1)(tn.tensor([[1], [2]])).tolist()
    [[2], [1]]
    """

    def forward(self, img: AnyImage) -> AnyImage:
        return geometry.vflip(img) if chance().random() < self.p else img


class RandomErasing(Sometimes):
    """Fill a random window of a tensor with `value`, with probability `p`.

    `scale` bounds its share of the area, and `ratio` its height over its width. `value` is a
    number, one for each channel, or "random" for normal noise.

    >>> tn.vision.transforms.RandomErasing(p=1)(tn.ones(3, 32, 32)).min()
    tensor(0.)
    """

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: value must be numbers or 'random', but is {value!r}")
        self.scale = interval("RandomErasing", "scale", tuple(scale))
        self.ratio = interval("RandomErasing", "ratio", tuple(ratio))
        self.value, self.inplace = value, inplace

    def forward(self, img: Tensor) -> Tensor:
        channels, rows, columns = get_dimensions(img)
        for _ in range(_TRIES if chance().random() < self.p else 0):
            height, width = _sides(rows * columns, self.scale, self.ratio)
            if height >= rows or width >= columns:
                continue
            place = getattr(img, "device", None)
            if isinstance(self.value, str):
                patch = randn(channels, height, width, device=place)
            else:
                color = channel_values("RandomErasing", self.value, channels)
                patch = as_tensor(color, device=place).reshape(-1, 1, 1)
            return geometry.erase(img, *_placed(height, width, rows, columns), patch, self.inplace)
        return img
