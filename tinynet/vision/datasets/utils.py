"""Downloading the data sets' files."""

import os
from pathlib import Path

from tinynet.io.paths import replacing

_PIECE = 2**16  # bytes
_PATIENCE = 60  # seconds without a byte


def download_url(
    url: str, root: str | Path, filename: str | None = None, md5: str | None = None
) -> None:
    """Fetch `url` into the folder `root`, unless it is there with the right checksum.

    The file gets its name only once it is whole and checked.
    """
    import hashlib
    import http.client
    import urllib.request

    from tqdm import tqdm

    path = Path(root, filename or os.path.basename(url)).expanduser()
    digest = hashlib.md5(usedforsecurity=False)
    if path.is_file():
        with open(path, "rb") as old:
            found = digest.copy()
            while piece := old.read(_PIECE):
                found.update(piece)
        if md5 in (None, found.hexdigest()):
            return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with urllib.request.urlopen(url, timeout=_PATIENCE) as response, replacing(path) as file:
            total = getattr(response, "length", None)
            with tqdm(desc=path.name, total=total, unit="B", unit_scale=True) as bar:
                while piece := response.read(_PIECE):
                    digest.update(piece)
                    bar.update(file.write(piece))
            if total not in (None, file.tell()):
                raise OSError("it was cut short")
            if md5 not in (None, digest.hexdigest()):
                raise OSError("its checksum is wrong")
    except (OSError, http.client.HTTPException) as error:
        raise RuntimeError(
            f"could not download {url} ({error}). Try again, or put the file in {path.parent}."
        ) from None
