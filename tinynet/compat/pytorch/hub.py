"""``torch.hub``'s downloads of weights, which share PyTorch's cache folder."""

import hashlib
import os
import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import urlopen

from tinynet.io.checkpoints import load as _load

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # as in resnet18-f37072fd.pth


def _get_torch_home() -> str:
    cache = os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "torch")
    return os.path.expanduser(os.getenv("TORCH_HOME", cache))


def get_dir() -> str:
    return os.path.join(_get_torch_home(), "hub")


def download_url_to_file(
    url: str, dst: str | Path, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """`dst` appears only once it is whole, and its SHA-256 starts with `hash_prefix`."""
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=Path(dst).parent) as folder:
        partial = Path(folder, "download")
        with urlopen(url) as source, partial.open("wb") as target:
            while block := source.read(2**20):
                digest.update(block)
                target.write(block)
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(f"{url} has the hash {digest.hexdigest()}, not {hash_prefix}...")
        partial.replace(dst)


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    folder = Path(model_dir) if model_dir else Path(get_dir(), "checkpoints")
    path = folder / (file_name or Path(urlparse(url).path).name)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        stated = HASH_REGEX.search(path.name) if check_hash else None
        download_url_to_file(url, path, stated[1] if stated else None)
    return _load(path, map_location)


load_url = load_state_dict_from_url
