"""Rotation, and affine and perspective warps."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from tinynet import functional as F
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor
from tinynet.vision.transforms.base import (
    AnyImage,
    Fill,
    InterpolationMode,
    Sometimes,
    Transform,
    as_float_batch,
    chance,
    channel_values,
    interval,
    is_pillow,
    pair,
    pillow_color,
    pillow_filter,
    size_of,
)

Points = Sequence[Sequence[float]]  # each is (x, y), from the top left corner


def _warp(
    caller: str, img: AnyImage, matrix: Array, size: tuple[int, int], interpolation: Any, fill: Fill
) -> AnyImage:
    """An image of `size` whose point (x, y) is read from ``matrix @ (x, y, 1)``."""
    height, width = size
    if is_pillow(caller, img):
        method = Image.Transform.PERSPECTIVE if matrix[2, :2].any() else Image.Transform.AFFINE
        resample, color = pillow_filter(interpolation), pillow_color(caller, img, fill)
        return img.transform((width, height), method, matrix.flat[:8], resample, fillcolor=color)
    x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    points = np.stack([x, y, np.ones_like(x)], -1) @ matrix.T
    places = points[..., :2] / points[..., 2:] / size_of(caller, img)[::-1] * 2 - 1
    mode = InterpolationMode(interpolation).value

    def sample(batch: Tensor) -> Tensor:
        grid = as_tensor(places, batch.dtype, batch.device).expand(len(batch), -1, -1, -1)
        result = F.grid_sample(batch, grid, mode, align_corners=False)
        if fill is None:
            return result
        color = as_tensor(channel_values(caller, fill, batch.shape[1]), batch.dtype, batch.device)
        cover = F.grid_sample(batch.new_ones(batch[:, :1].shape), grid, mode, align_corners=False)
        return result * cover + (1 - cover) * color.reshape(-1, 1, 1)

    return as_float_batch(sample, img)


def _inverse_affine(
    angle: float, shift: Sequence[float], scale: float, shear: Sequence[float], center: Any
) -> Array:
    """Undoes shearing along x and then y, scaling and turning about `center`, and then a shift."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    along_x, along_y = (math.tan(math.radians(degrees)) for degrees in shear)
    linear = np.array([[1, along_x], [0, 1]]) @ [[1, 0], [along_y, 1]] @ [[cos, sin], [-sin, cos]]
    matrix = np.eye(3)
    matrix[:2, :2] = linear / scale
    matrix[:2, 2] = center - matrix[:2, :2] @ np.add(center, shift)
    return matrix


def affine(
    img: AnyImage,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: Any = InterpolationMode.NEAREST,
    fill: Fill = None,
    center: Sequence[float] | None = None,
) -> AnyImage:
    """Shear, scale and turn clockwise about `center` or the middle, then move by (x, y) pixels.

    Angles are in degrees. `shear` is along x, or along x and y.

    >>> tn.vision.transforms.functional.affine(tn.tensor([[1, 2, 3]]), 0, (1, 0), 1, 0)
    tensor([[0, 1, 2]])
    """
    if scale <= 0 or len(translate) != 2:
        raise ValueError(f"affine: expected scale > 0 and (x, y), but got {scale} and {translate}")
    height, width = size_of("affine", img)
    shears: Any = (shear, 0) if isinstance(shear, Real) else pair("affine", "shear", shear)
    middle = (width / 2, height / 2) if center is None else center
    matrix = _inverse_affine(angle, translate, scale, shears, middle)
    return _warp("affine", img, matrix, (height, width), interpolation, fill)


def rotate(
    img: AnyImage,
    angle: float,
    interpolation: Any = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = None,
) -> AnyImage:
    """Turn anticlockwise by `angle` degrees. `expand` enlarges the image to hold all of it.

    >>> tn.vision.transforms.functional.rotate(tn.tensor([[1, 2], [3, 4]]), 90).tolist()
    [[2, 4], [1, 3]]
    """
    if is_pillow("rotate", img):
        color = pillow_color("rotate", img, fill)
        return img.rotate(angle, pillow_filter(interpolation), expand, center, fillcolor=color)
    height, width = img.shape[-2:]
    middle = (width / 2, height / 2) if center is None else center
    matrix = _inverse_affine(-angle, (0, 0), 1, (0, 0), middle)
    if expand:
        corners = (matrix[:2] @ [[0, width, 0, width], [0, 0, height, height], [1] * 4]).round(4)
        spans = np.ceil(corners.max(1)) - np.floor(corners.min(1))
        matrix[:2, 2] -= matrix[:2, :2] @ (spans - (width, height)) / 2
        width, height = map(int, spans)
    return _warp("rotate", img, matrix, (height, width), interpolation, fill)


def perspective(
    img: AnyImage,
    startpoints: Points,
    endpoints: Points,
    interpolation: Any = InterpolationMode.BILINEAR,
    fill: Fill = None,
) -> AnyImage:
    """Warp so that the four (x, y) `startpoints` move to the four `endpoints`.

    >>> corners, mirrored = [(0, 0), (2, 0), (2, 1), (0, 1)], [(2, 0), (0, 0), (0, 1), (2, 1)]
    >>> tn.vision.transforms.functional.perspective(tn.tensor([[1, 2]]), corners, mirrored)
    tensor([[2, 1]])
    """
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError(f"perspective: expected 4 points each, but got {startpoints}, {endpoints}")
    equations = []
    for (u, v), (x, y) in zip(startpoints, endpoints, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    solution = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints))[0]
    matrix = np.append(solution, 1).reshape(3, 3)
    return _warp("perspective", img, matrix, size_of("perspective", img), interpolation, fill)


class RandomRotation(Transform):
    """Turn by an angle between two `degrees`, or between minus and plus one.

    >>> tn.vision.transforms.RandomRotation(15)(tn.rand(3, 8, 8)).shape
    (3, 8, 8)
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
    ) -> None:
        super().__init__()
        self.degrees = interval("RandomRotation", "degrees", degrees)
        self.interpolation, self.expand = InterpolationMode(interpolation), expand
        self.center, self.fill = center, fill

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        """Draw the angle.

        >>> tn.vision.transforms.RandomRotation.get_params((10, 10))
        10.0
        """
        return chance().uniform(degrees[0], degrees[1])

    def forward(self, img: AnyImage) -> AnyImage:
        angle = self.get_params(self.degrees)
        return rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(Transform):
    """A random :func:`~tinynet.vision.transforms.functional.affine` warp.

    Args:
        degrees: Two bounds on the angle, or one for both directions.
        translate: The largest shifts, as shares of the width and of the height.
        scale: Two bounds on the factor.
        shear: Bounds in degrees along x, as for `degrees`; or four, along x and then y.

    >>> tn.vision.transforms.RandomAffine(10, (0.1, 0.1), (0.9, 1.1))(tn.rand(3, 8, 8)).shape
    (3, 8, 8)
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Any = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Fill = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.degrees = interval("RandomAffine", "degrees", degrees)
        self.translate = pair("RandomAffine", "translate", 0 if translate is None else translate)
        self.scale = interval("RandomAffine", "scale", (1, 1) if scale is None else tuple(scale))
        if not all(0 <= share <= 1 for share in self.translate) or self.scale[0] <= 0:
            raise ValueError(
                "RandomAffine: translate must be between 0 and 1, and scale positive, "
                f"but they are {translate} and {scale}"
            )
        ranges = (shear[:2], shear[2:]) if np.size(shear) == 4 else (shear or 0, 0)
        self.shear = [x for bounds in ranges for x in interval("RandomAffine", "shear", bounds)]
        self.interpolation, self.fill, self.center = InterpolationMode(interpolation), fill, center

    def forward(self, img: AnyImage) -> AnyImage:
        draw = chance().uniform
        height, width = size_of("RandomAffine", img)
        reach = self.translate[0] * width, self.translate[1] * height
        angle, shift = draw(*self.degrees), [round(draw(-pixels, pixels)) for pixels in reach]
        scale, shear = draw(*self.scale), draw(self.shear[::2], self.shear[1::2]).tolist()
        return affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(Sometimes):
    """With probability `p`, move each corner inwards, by up to `distortion_scale` of half a side.

    >>> tn.vision.transforms.RandomPerspective(0.3, p=1)(tn.rand(3, 16, 16)).shape
    (3, 16, 16)
    """

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: Fill = 0,
    ) -> None:
        super().__init__(p)
        self.distortion_scale = distortion_scale
        self.interpolation, self.fill = InterpolationMode(interpolation), fill

    def forward(self, img: AnyImage) -> AnyImage:
        if chance().random() >= self.p:
            return img
        height, width = size_of("RandomPerspective", img)
        sides = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        corners = sides * (width - 1, height - 1)
        reach = [int(self.distortion_scale * (length // 2)) for length in (width, height)]
        inwards = (1 - 2 * sides) * chance().integers(0, reach, (4, 2), endpoint=True)
        moved = corners + inwards
        return perspective(img, corners.tolist(), moved.tolist(), self.interpolation, self.fill)
