"""The data sets' base classes, and how they make a whole batch faster than sample by sample."""

import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from tinynet.data import Dataset, default_collate
from tinynet.io.paths import Path
from tinynet.vision import transforms as T
from tinynet.vision.transforms.composing import Step
from tinynet.vision.transforms.conversions import channels_first, pixels_of, scaled

# Exact types, since a subclass may do anything.
_TO_TENSOR = (T.ToTensor, T.PILToTensor, T.ToImage)
_PIXELWISE = (T.Normalize, T.ToDtype, T.ConvertImageDtype)


class VisionDataset(Dataset):
    """A base for data sets of images, which keeps their folder and transforms.

    `transforms` takes an image and its target together, in place of the other two.

    >>> class Blank(tn.vision.datasets.VisionDataset):
    ...     def __getitem__(self, index):
    ...         return self.transform(np.zeros((2, 2), np.uint8))
    >>> Blank(transform=tn.vision.transforms.ToTensor())[0].shape
    (1, 2, 2)
    """

    def __init__(
        self,
        root: Path | None = None,
        transforms: Any = None,
        transform: Step | None = None,
        target_transform: Step | None = None,
    ) -> None:
        if transforms is not None and (transform or target_transform):
            raise ValueError("VisionDataset: pass transforms, or the other two, but not both")
        self.root: Any = root and os.path.expanduser(root)
        self.transform, self.target_transform = transform, target_transform
        self.transforms = transforms or self._transform_both

    def _transform_both(self, image: Any, target: Any) -> tuple[Any, Any]:
        image = image if self.transform is None else self.transform(image)
        return image, target if self.target_transform is None else self.target_transform(target)

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class LabelledImages(VisionDataset):
    """Samples of an image and a class. Subclasses say how to get those, before any transform."""

    def _images(self, rows: list[int], steps: Sequence[Step]) -> Iterable[Any]:
        """The images, after `steps`."""
        raise NotImplementedError

    def _targets(self, rows: list[int]) -> list[Any]:
        raise NotImplementedError

    def _pixels(self, rows: list[int]) -> Any:
        """The images as one (N, H, W, C) array, if that is how they are kept."""
        return None

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        rows = [operator.index(index)]
        (image,), (target,) = self._images(rows, []), self._targets(rows)
        return self._transform_both(image, target)

    def _collated(self, rows: Any) -> Any:
        """For DataLoader: the batch that collating each sample would give.

        A last ToTensor and Normalize run once, on the whole batch.
        """
        rows = list(rows)
        if type(self).__getitem__ is not LabelledImages.__getitem__ or self.target_transform:
            return default_collate([self[row] for row in rows])
        steps, ending = _split(self.transform)
        pixels = self._pixels(rows) if ending and not steps else None
        if pixels is None:
            images = list(self._images(rows, steps))
            if not (ending and _are_alike(images)):
                images = [*map(T.Compose(ending), images)]
                return default_collate(list(zip(images, self._targets(rows), strict=True)))
            pixels = np.stack([pixels_of("ToTensor", image) for image in images])
        batch = channels_first(pixels)
        batch = scaled(batch) if type(ending[0]) is T.ToTensor else batch
        return [T.Compose(ending[1:])(batch), default_collate(self._targets(rows))]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} samples, root={self.root!r})"


def _are_alike(images: list[Any]) -> bool:
    are_pillows = all(isinstance(image, Image.Image) for image in images)
    return are_pillows and len({(image.mode, image.size) for image in images}) == 1


def _split(transform: Any) -> tuple[list[Step], list[Step]]:
    """The steps that need one image at a time, and the ending that could take a batch."""
    if transform is None:
        return [], []
    steps = list(transform.transforms) if type(transform) is T.Compose else [transform]
    for start in reversed(range(len(steps))):
        if type(steps[start]) in _TO_TENSOR:
            return steps[:start], steps[start:]
        if type(steps[start]) not in _PIXELWISE:
            break
    return steps, []


class ImageArray(LabelledImages):
    """Images in memory. Programs may replace `data` and `targets`, such as to keep a few."""

    data: Any
    targets: Any
    classes: list[str]
    class_to_idx: dict[str, int]

    def __len__(self) -> int:
        return len(self.data)

    def _images(self, rows: list[int], steps: Sequence[Step]) -> Iterable[Any]:
        return map(T.Compose(steps), map(Image.fromarray, _rows_of(self.data, rows)))

    def _targets(self, rows: list[int]) -> list[Any]:
        return _rows_of(self.targets, rows).tolist()

    def _pixels(self, rows: list[int]) -> Any:
        pixels = _rows_of(self.data, rows)
        return pixels.reshape(*pixels.shape[:3], -1) if pixels.dtype == np.uint8 else None


def _rows_of(values: Any, rows: list[int]) -> Any:
    if isinstance(values, list | tuple):
        return np.array([values[row] for row in rows])
    return np.asarray(values)[rows]


class FakeData(LabelledImages):
    """Images of noise with random classes, the same each time, for trying out a program.

    >>> image, label = tn.vision.datasets.FakeData(4, (3, 8, 8))[0]
    >>> image.size
    (8, 8)
    """

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, int, int] = (3, 224, 224),
        num_classes: int = 10,
        transform: Step | None = None,
        target_transform: Step | None = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(None, None, transform, target_transform)
        self.size, self.image_size, self.num_classes = size, image_size, num_classes
        self.random_offset = random_offset

    def __len__(self) -> int:
        return self.size

    def _source(self, row: int) -> Any:
        return np.random.default_rng(range(self.size)[row] + self.random_offset)

    def _images(self, rows: list[int], steps: Sequence[Step]) -> Iterable[Any]:
        channels, height, width = self.image_size
        for row in rows:
            noise = self._source(row).integers(256, size=(height, width, channels), dtype=np.uint8)
            yield T.Compose(steps)(T.functional.to_pil_image(noise))

    def _targets(self, rows: list[int]) -> list[Any]:
        return [int(self._source(row).integers(self.num_classes)) for row in rows]
