"""MNIST, and Fashion-MNIST, which has the same format."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from tinynet.core.dtypes import Array, int64
from tinynet.ops.importing import from_numpy
from tinynet.vision.datasets.utils import download_url
from tinynet.vision.datasets.vision import ImageArray
from tinynet.vision.transforms.composing import Step

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class MNIST(ImageArray):
    """Handwritten digits, by Yann LeCun, Corinna Cortes and Christopher Burges.

    There are 60,000 grey images of 28 by 28 to `train` on, and 10,000 to test. A sample is
    Pillow's image and its class, after `transform` and `target_transform`. ``data`` and
    ``targets`` hold them all as tensors.

    The IDX files, gzipped or not, are in ``root/MNIST/raw``, where `download` puts any that are
    missing. Without `download`, they may also be in `root` itself.

    >>> digits = tn.vision.datasets.MNIST("data", download=True)  # doctest: +SKIP
    """

    mirrors = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes = [f"{digit} - {name}" for digit, name in enumerate(_DIGITS)]

    def __init__(
        self,
        root: str | Path,
        train: bool = True,
        transform: Step | None = None,
        target_transform: Step | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.train, name = train, type(self).__name__
        self.raw_folder = str(Path(self.root, name, "raw"))
        # Fashion-MNIST's files have the same names, so loose ones could be the other set's.
        folders = [self.raw_folder] if download else [self.raw_folder, self.root]
        for filename, md5 in self.resources if download else []:
            if _find(folders, filename) is None:
                self._download(filename, md5)
        arrays = []
        for filename, _ in self.resources[:2] if train else self.resources[2:]:
            if (path := _find(folders, filename)) is None:
                raise RuntimeError(
                    f"{name}: there is no {filename}, packed or not, in {' or '.join(folders)}. "
                    "Pass download=True to fetch it."
                )
            arrays.append(_read_idx(path))
        images, labels = arrays
        if images.ndim != 3 or labels.shape != images.shape[:1]:
            raise RuntimeError(
                f"{name}: expected N images and N labels in {self.root}, "
                f"but got shapes {images.shape} and {labels.shape}"
            )
        self.data, self.targets = from_numpy(images.copy()), from_numpy(labels.astype(int64))
        self.class_to_idx = {label: index for index, label in enumerate(self.classes)}

    def _download(self, filename: str, md5: str) -> None:
        for mirror in self.mirrors:
            try:
                return download_url(mirror + filename, self.raw_folder, filename, md5)
            except RuntimeError:
                if mirror == self.mirrors[-1]:
                    raise

    def __getattr__(self, name: str) -> object:
        if name in ("train_data", "test_data"):  # torchvision's older names
            return self.data
        if name in ("train_labels", "test_labels"):
            return self.targets
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class FashionMNIST(MNIST):
    """Pictures of clothes, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research.

    It has :class:`MNIST`'s sizes and arguments, and is in ``root/FashionMNIST/raw``.

    >>> tn.vision.datasets.FashionMNIST.classes[:3]
    ['T-shirt/top', 'Trouser', 'Pullover']
    """

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot",
    ]  # fmt: skip


def _find(folders: list[str], filename: str) -> Path | None:
    """The file in the first of `folders` that has it, under any of its usual spellings."""
    name = filename.removesuffix(".gz")
    spellings = [stem + end for stem in (name, name.replace("-idx", ".idx")) for end in ("", ".gz")]
    paths = (Path(folder, spelling) for folder in folders for spelling in spellings)
    return next(filter(Path.is_file, paths), None)


def _read_idx(path: Path) -> Array:
    """An IDX file of bytes: 0, 0, 8, the number of axes, their lengths, then the values."""
    content = path.read_bytes()
    try:
        if content.startswith(b"\x1f\x8b"):  # browsers unpack a download and keep its name
            content = gzip.decompress(content)
        if content[:3] != b"\0\0\x08":
            raise ValueError("it does not start like an IDX file of bytes")
        (ndim,) = struct.unpack_from("B", content, 3)
        shape = struct.unpack_from(f">{ndim}I", content, 4)
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * ndim)
        if values.size != math.prod(shape):
            raise ValueError(f"it holds {values.size} values for a shape of {shape}")
        return values.reshape(shape)
    except (EOFError, ValueError, gzip.BadGzipFile, struct.error, zlib.error) as error:
        raise RuntimeError(
            f"{path} is cut short or damaged ({error}). Delete it and fetch it again."
        ) from None
