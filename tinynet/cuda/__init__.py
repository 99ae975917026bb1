"""NVIDIA GPUs, through CuPy, which is imported when one is first asked for.

So are the kernels, which versions.py lists.
"""

from typing import Any

from tinynet.core import gpus
from tinynet.core.gpus import cupy, device_count, using

__all__ = ["device_count", "is_available", "set_index_checks", "synchronize"]


def is_available() -> bool:
    """Whether tensors can be put on ``"cuda"``. If not, trying to says why.

    >>> x = tn.ones(2, device="cuda" if tn.cuda.is_available() else "cpu")
    """
    return device_count() > 0


def synchronize(device: Any = None) -> None:
    """Wait until a GPU has done all its work: the current one, or a device, name or index.

    >>> if tn.cuda.is_available():
    ...     tn.cuda.synchronize()
    """
    kind, _, index = f"cuda:{device}".rpartition("cuda")[2].partition(":")
    if device is not None and (kind or not (index or "0").isdigit()):
        raise ValueError(f"synchronize: expected a CUDA device or its index, but got {device!r}")
    with using(int(index) if index.isdigit() else None) as xp:
        xp.cuda.runtime.deviceSynchronize()


def set_index_checks(enabled: bool) -> None:
    """Whether to check the range of indices, labels and probabilities that are on a GPU.

    Each check waits for the GPU. Without them no memory is at risk, but nothing is raised: a bad
    index finds some other element, and a bad label gives a meaningless loss.

    >>> tn.cuda.set_index_checks(True)  # the default
    """
    gpus.checks_indices = bool(enabled)
