"""The paths that users give, and writing to one without ever losing what it held."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TypeAlias

Path: TypeAlias = str | os.PathLike[str]


def checked_path(caller: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{caller}: expected the path of a file, but got {type(path).__name__}")
    full = os.path.expanduser(path)
    if os.path.exists(full) and not os.path.isfile(full):
        raise ValueError(f"{caller}: expected the path of a file, but {full} is a folder or device")
    return full


def file_or_path(caller: str, given: Any, method: str) -> Any:
    """A checked path, or else a binary file object that has `method`."""
    if isinstance(given, os.PathLike) or not hasattr(given, method):
        return checked_path(caller, given)
    if isinstance(given, io.TextIOBase):
        raise TypeError(f"{caller}: expected a file opened in binary mode, but got one for text")
    return given


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename: a reader finds the old content or the new, in full."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tinynet-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None:  # not the system's, so it keeps its own message
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(draft)


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    with replacing(path) as file:
        file.writelines([content] if isinstance(content, bytes) else content)
