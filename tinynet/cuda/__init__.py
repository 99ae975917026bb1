"""The CUDA device. This version has no kernels for it, so asking for it raises."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any


def is_available() -> bool:
    """Whether tensors can be put on ``"cuda"``."""
    return False


def device_count() -> int:
    """The number of GPUs that tinynet can use."""
    return 0


def cupy() -> Any:
    raise RuntimeError("device 'cuda' is not available: this version of tinynet runs on the CPU")


def using(index: int | None) -> AbstractContextManager[Any]:
    return nullcontext(cupy())


def backend() -> Any:
    return cupy()
