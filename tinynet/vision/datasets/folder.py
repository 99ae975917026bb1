"""Data sets with a folder for each class."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, takewhile
from typing import Any

import numpy as np
from PIL import Image

from tinynet.core.random import next_key
from tinynet.cpu.library import get_num_threads
from tinynet.io.paths import Path
from tinynet.vision import transforms as T
from tinynet.vision.datasets.vision import LabelledImages
from tinynet.vision.transforms.base import seeded
from tinynet.vision.transforms.composing import Step

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
# These leave their work to Pillow, which lets other threads run meanwhile.
_PILLOWS_STEPS = (
    T.CenterCrop, T.ColorJitter, T.Grayscale, T.Pad, T.RandomAffine, T.RandomCrop,
    T.RandomGrayscale, T.RandomHorizontalFlip, T.RandomPerspective, T.RandomResizedCrop,
    T.RandomRotation, T.RandomVerticalFlip, T.Resize,
)  # fmt: skip
_SHARE = 16  # images that a thread takes at a time; few, since decoded photos are large


def default_loader(path: Path) -> Image.Image:
    """An image file as RGB, whatever it stores. Transparency is dropped, and 16 bits become 8."""
    with open(path, "rb") as file:
        try:
            image: Image.Image = Image.open(file)
            image.load()
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            is_unknown = isinstance(error, Image.UnidentifiedImageError)
            kind = Image.UnidentifiedImageError if is_unknown else OSError
            cause = "its format is unknown" if is_unknown else error
            raise kind(
                f"{os.fspath(path)} is damaged, or is no image ({cause}). "
                "Remove it, or leave it out with is_valid_file."
            ) from None
        # Pillow opens a 16-bit PGM, and before version 10.3 a 16-bit PNG, as 32-bit integers.
        if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))  # Pillow would clip
        image.info.pop("transparency", None)  # or Pillow warns that it is lost
        return image if image.mode == "RGB" else image.convert("RGB")


pil_loader = default_loader


def _is_shown(name: str) -> bool:
    """False for what systems and tools leave about: .DS_Store, ._cat.jpg, .ipynb_checkpoints."""
    return not name.startswith(".") and name != "__MACOSX"


def _files_under(folder: str) -> Iterator[str]:
    """In torchvision's order: by the path of their folder, then by name."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link to a folder above would go round for ever.
        above = os.path.join(os.path.realpath(parent), "")
        folders[:] = [
            name
            for name in filter(_is_shown, folders)
            if not above.startswith(os.path.join(os.path.realpath(os.path.join(parent, name)), ""))
        ]
        found += [(parent, name) for name in filter(_is_shown, names)]
    return (os.path.join(parent, name) for parent, name in sorted(found))


class DatasetFolder(LabelledImages):
    """Like :class:`ImageFolder`, for any kind of file, which `loader` reads from its path.

    It takes the files that end in one of `extensions`, or else those that pass `is_valid_file`.

    >>> import os
    >>> os.makedirs("signals/quiet")
    >>> np.save("signals/quiet/1.npy", np.zeros(2))
    >>> tn.vision.datasets.DatasetFolder("signals", np.load, (".npy",))[0]
    (array([0., 0.]), 0)
    """

    def __init__(
        self,
        root: Path,
        loader: Callable[[str], Any],
        extensions: Sequence[str] | None = None,
        transform: Step | None = None,
        target_transform: Step | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        name = type(self).__name__
        if (extensions is None) == (is_valid_file is None):
            raise ValueError(f"{name}: pass either extensions or is_valid_file")
        listed = [extensions] if isinstance(extensions, str) else extensions or ()
        endings = tuple(ending.lower() for ending in listed)
        is_wanted = is_valid_file or (lambda path: path.lower().endswith(endings))
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples: list[tuple[str, int]] = []
        for label, index in sorted(self.class_to_idx.items()):
            folder = os.path.join(self.root, label)
            paths = list(filter(is_wanted, _files_under(folder)))
            if not paths and not allow_empty:
                rule = f"ends in {', '.join(endings)}" if endings else "passes is_valid_file"
                raise FileNotFoundError(
                    f"{name}: no file in {folder} {rule}. Remove that folder, or pass "
                    "allow_empty=True to keep it as a class."
                )
            self.samples += [(path, index) for path in paths]
        self.targets = [index for _, index in self.samples]

    def find_classes(self, directory: str) -> tuple[list[str], dict[str, int]]:
        """The classes' names in order, and their numbers. Override it to choose others.

        >>> import os
        >>> os.makedirs("trees/oak")
        >>> tn.vision.datasets.ImageFolder("trees", allow_empty=True).find_classes("trees")
        (['oak'], {'oak': 0})
        """
        with os.scandir(directory) as entries:
            classes = sorted(x.name for x in entries if x.is_dir() and _is_shown(x.name))
        if not classes:
            raise FileNotFoundError(
                f"{type(self).__name__}: expected a folder for each class in {directory}, but it "
                "has none. For images without classes, name the folder above it."
            )
        return classes, {label: index for index, label in enumerate(classes)}

    def __len__(self) -> int:
        return len(self.samples)

    def _targets(self, rows: list[int]) -> list[Any]:
        return [self.samples[row][1] for row in rows]

    def _images(self, rows: list[int], steps: Sequence[Step]) -> Iterable[Any]:
        paths = [self.samples[row][0] for row in rows]
        if self.loader is not default_loader:
            return map(T.Compose([self.loader, *steps]), paths)
        # Each image has its own seed, so the number of threads does not show. The user's own
        # steps need not be safe for threads, so they and all after them follow on this one.
        early = list(takewhile(lambda step: type(step) in _PILLOWS_STEPS, steps))
        load = T.Compose([self.loader, *early])
        jobs = [
            partial(seeded, load, path, next_key()) if early else partial(load, path)
            for path in paths
        ]
        return map(T.Compose(steps[len(early) :]), _on_threads(jobs))


def _on_threads(jobs: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """Each job's result, in order. This thread takes a share too."""

    def run(share: Sequence[Callable[[], Any]]) -> list[Any]:
        return [job() for job in share]

    threads = get_num_threads()
    size = min(_SHARE, math.ceil(len(jobs) / threads))
    shares = [jobs[start : start + size] for start in range(0, len(jobs), size)]
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(shares), threads):
            others = pool.map(run, shares[first + 1 : first + threads])
            for results in chain([run(shares[first])], others):
                yield from results


class ImageFolder(DatasetFolder):
    """The images in ``root/CLASS/``, at any depth. Classes are numbered by sorted name.

    A sample is an RGB image of Pillow's and its class, after `transform` and `target_transform`.
    ``samples`` lists each path with its class. Hidden files and folders are passed over, as are
    files without an image's extension, in either case.

    >>> import os
    >>> for label in ("cat", "dog"):
    ...     os.makedirs(f"pets/{label}")
    ...     tn.vision.utils.save_image(tn.rand(3, 8, 8), f"pets/{label}/1.png")
    >>> pets = tn.vision.datasets.ImageFolder("pets", tn.vision.transforms.ToTensor())
    >>> images, labels = next(iter(tn.data.DataLoader(pets, batch_size=2)))
    >>> pets.classes, images.shape, labels
    (['cat', 'dog'], (2, 3, 8, 8), tensor([0, 1]))
    """

    def __init__(
        self,
        root: Path,
        transform: Step | None = None,
        target_transform: Step | None = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
