"""CIFAR-10 and CIFAR-100. Their files are pickles, which are read without running any code."""

import io
import tarfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tinynet.io import unpickling
from tinynet.io.paths import write_atomically
from tinynet.vision.datasets.utils import download_url
from tinynet.vision.datasets.vision import ImageArray
from tinynet.vision.transforms.composing import Step


class CIFAR10(ImageArray):
    """Small photos in ten classes, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton.

    There are 50,000 colour images of 32 by 32 to `train` on, and 10,000 to test. A sample is
    Pillow's image and its class, after `transform` and `target_transform`. ``data`` is an array of
    (N, 32, 32, 3), and ``targets`` a list.

    The files are in ``root/cifar-10-batches-py``. If any is missing they are unpacked from
    ``root/cifar-10-python.tar.gz``, which `download` fetches.

    >>> photos = tn.vision.datasets.CIFAR10("data", download=True)  # doctest: +SKIP
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    filename, tgz_md5 = "cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"
    base_folder = "cifar-10-batches-py"
    _training = [f"data_batch_{number}" for number in range(1, 6)]
    _test, _meta, _label = "test_batch", "batches.meta", "label"

    def __init__(
        self,
        root: str | Path,
        train: bool = True,
        transform: Step | None = None,
        target_transform: Step | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.train, folder = train, Path(self.root, self.base_folder)
        names = self._training if train else [self._test]
        if not all((folder / name).is_file() for name in [*names, self._meta]):
            if download:
                download_url(self.url, self.root, self.filename, self.tgz_md5)
            self._unpack(folder)
        parts, self.targets = [], []
        for name in names:
            images, labels = _read(folder / name, self._images_and_labels)
            parts.append(images)
            self.targets += labels
        self.data = np.concatenate(parts, out=np.empty((len(self.targets), 32, 32, 3), np.uint8))
        self.classes = _read(folder / self._meta, lambda meta: meta[f"{self._label}_names"])
        self.class_to_idx = {label: index for index, label in enumerate(self.classes)}

    def _images_and_labels(self, batch: Any) -> tuple[Any, list[int]]:
        labels = list(batch[f"{self._label}s"])
        return batch["data"].reshape(len(labels), 3, 32, 32).transpose(0, 2, 3, 1), labels

    def _unpack(self, folder: Path) -> None:
        """Take out the files by name, so that the archive has no say in where anything goes."""
        path = Path(self.root, self.filename)
        if not path.is_file():
            raise RuntimeError(
                f"{type(self).__name__}: {folder} lacks its files, and there is no {path}. "
                "Pass download=True to fetch it."
            )
        folder.mkdir(exist_ok=True)
        names = [*self._training, self._test, self._meta]
        wanted = {f"{self.base_folder}/{name}": folder / name for name in names}
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    if member.name in wanted and member.isfile():
                        content: Any = archive.extractfile(member)
                        write_atomically(wanted.pop(member.name), content.read())
            if wanted:
                raise tarfile.TarError(f"it lacks {next(iter(wanted))}")
        except (EOFError, tarfile.TarError, zlib.error) as error:
            raise _damaged(path, error) from None


class CIFAR100(CIFAR10):
    """:class:`CIFAR10`'s sister, with a hundred classes, in ``root/cifar-100-python``.

    >>> photos = tn.vision.datasets.CIFAR100("data", download=True)  # doctest: +SKIP
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    filename, tgz_md5 = "cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"
    base_folder = "cifar-100-python"
    _training, _test, _meta, _label = ["train"], "test", "meta", "fine_label"


def _read(path: Path, pick: Any) -> Any:
    try:
        parsed = unpickling.Pickle(unpickling.scanned(io.BytesIO(path.read_bytes())))
        return pick(parsed.build(parsed.root))
    except unpickling.NotAllowed as error:
        raise _damaged(path, f"it names {error}") from None
    except unpickling.DAMAGE as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, cause: object) -> RuntimeError:
    return RuntimeError(f"{path} is cut short or damaged ({cause}). Delete it and fetch it again.")
