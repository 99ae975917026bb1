"""Fashion-MNIST as NumPy arrays: 70,000 pictures of clothes, 28 by 28, in ten classes.

The data is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT licence).
"""

import gzip
import hashlib
import http.client
import math
import os
import struct
import tempfile
import urllib.request
import zlib
from pathlib import Path

import numpy as np

CLASSES = "T-shirt trouser pullover dress coat sandal shirt sneaker bag boot".split()  # noqa: SIM905
URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
# Of the decompressed bytes, which are the same whoever packed them.
SHA256 = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
SOURCES = (
    "Install Debian's dataset-fashion-mnist, or get the four IDX files from "
    "https://github.com/zalandoresearch/fashion-mnist and name their folder with --data-dir."
)


class DataError(ValueError):
    """A data file is missing or damaged. The message says what to do."""


def load(folder=None):
    """Training images and labels, then test images and labels, all uint8.

    They come from `folder` if it is given, else from Debian's package, else from a download.
    """
    if folder is None:
        folder = DEBIAN_FOLDER if DEBIAN_FOLDER.is_dir() else download()
    arrays = [read_idx(find(Path(folder).expanduser(), name)) for name in SHA256]
    for images, labels in (arrays[:2], arrays[2:]):
        if images.shape[1:] != (28, 28) or labels.shape != images.shape[:1]:
            raise DataError(
                f"expected N images of 28 by 28 and N labels in {folder}, "
                f"but got shapes {images.shape} and {labels.shape}. {SOURCES}"
            )
    return arrays


def find(folder, name):
    """The file `name` in `folder`, under any of its usual spellings."""
    for spelling in (name, name.replace("-idx", ".idx")):
        for path in (folder / spelling, folder / f"{spelling}.gz"):
            if path.is_file():
                return path
    raise DataError(f"there is no {name} or {name}.gz in {folder}. {SOURCES}")


def read_idx(path):
    """An IDX file of bytes: 0, 0, 8, the number of axes, their lengths, then the values."""
    try:
        content = unpacked(path.read_bytes())
        if content[:3] != b"\0\0\x08":
            raise ValueError("it does not start like an IDX file of bytes")
        (ndim,) = struct.unpack_from("B", content, 3)
        shape = struct.unpack_from(f">{ndim}I", content, 4)
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * ndim)
        if values.size != math.prod(shape):
            raise ValueError(f"it holds {values.size} values for a shape of {shape}")
    except (EOFError, ValueError, gzip.BadGzipFile, struct.error, zlib.error) as error:
        raise DataError(
            f"{path} is cut short or damaged ({error}). Delete it and fetch it again."
        ) from None
    return values.reshape(shape)


def unpacked(content):
    # Browsers unpack a download and keep its name, so the suffix proves nothing.
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def download():
    """Fetch whichever files the cache lacks, and return the cache's folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "tinynet" / "fashion-mnist"
    for name, checksum in SHA256.items():
        path, url = folder / f"{name}.gz", f"{URL}/{name}.gz"
        if path.exists():
            continue
        print(f"Downloading {url} to {folder}")
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                content = response.read()
            if hashlib.sha256(unpacked(content)).hexdigest() != checksum:
                raise OSError("its checksum is wrong")
            folder.mkdir(parents=True, exist_ok=True)
            # The file gets its name only once it is whole.
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                partial = Path(scratch, name)
                partial.write_bytes(content)
                partial.replace(path)
        except (EOFError, OSError, http.client.HTTPException, zlib.error) as error:
            raise DataError(f"could not download {url} ({error}). {SOURCES}") from None
    return folder
