"""The paths that users give, and writing to one without ever losing what it held."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]


def checked_path(caller: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{caller}: expected the path of a file, but got {type(path).__name__}")
    full = os.path.expanduser(path)
    if os.path.exists(full) and not os.path.isfile(full):
        raise ValueError(f"{caller}: expected the path of a file, but {full} is a folder or device")
    return full


def write_atomically(path: str, content: bytes | Iterable[bytes]) -> None:
    """Write beside `path`, then rename: a reader finds the old content or the new, in full."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tinynet-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with suppress(OSError):
            os.remove(draft)
