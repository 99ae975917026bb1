"""Random numbers."""

from tinynet.core.dtypes import Array
from tinynet.cuda.launch import Kernel, blocks_for

_draw = Kernel("sampling.cu", "draw")


def random(kind: str, out: Array, key: int, offset: int) -> None:
    _draw((out.dtype,), blocks_for(out.size), kind == "normal", key, offset, out.size, out)
