"""NVIDIA GPUs, through CuPy, which is imported when one is first asked for."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from tinynet.core import gpus
from tinynet.core.dtypes import Array
from tinynet.core.gpus import cupy, device_count, is_elsewhere, using

__all__ = ["device_count", "is_available", "set_index_checks", "synchronize"]


def is_available() -> bool:
    """Whether tensors can be put on ``"cuda"``. If not, trying to says why."""
    return device_count() > 0


def synchronize(device: Any = None) -> None:
    """Wait until a GPU has done all its work: the current one, or a device, name or index."""
    kind, _, index = f"cuda:{device}".rpartition("cuda")[2].partition(":")
    if device is not None and (kind or not (index or "0").isdigit()):
        raise ValueError(f"synchronize: expected a CUDA device or its index, but got {device!r}")
    with using(int(index) if index.isdigit() else None) as xp:
        xp.cuda.runtime.deviceSynchronize()


def set_index_checks(enabled: bool) -> None:
    """Whether to check the range of indices, labels and probabilities that are on a GPU.

    Each check waits for the GPU. Without them no memory is at risk, but nothing is raised: a bad
    index wraps around, and a bad label gives a meaningless loss.
    """
    gpus.checks_indices = bool(enabled)


def backend(array: Array, tuned: bool) -> Any:
    """The kernels for the GPU that holds `array`: if `tuned`, ours; for all others, portable."""
    kernels = _kernels(tuned, gpus.checks_indices)
    return (
        _Visitor(kernels, array.device.id) if gpus.has_several and is_elsewhere(array) else kernels
    )


@cache
def _kernels(tuned: bool, index_checks: bool) -> SimpleNamespace:
    from tinynet import portable
    from tinynet.cuda import _tuned

    cupy()
    kernels = SimpleNamespace(**(vars(portable) | (vars(_tuned) if tuned else {})))
    if not index_checks:
        kernels.first_outside = lambda *args: None
    return kernels


class _Visitor:
    """The same kernels, each run with another GPU as the current one."""

    def __init__(self, kernels: SimpleNamespace, index: int) -> None:
        self.kernels, self.index = kernels, index

    def __getattr__(self, name: str) -> Any:
        return using(self.index)(getattr(self.kernels, name))
