"""Random numbers."""

from tinynet.core.dtypes import Array
from tinynet.cpu import library


def random(kind: str, out: Array, key: int, offset: int) -> None:
    library.kernels.random(kind == "normal", key, offset, out)
