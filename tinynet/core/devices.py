"""Where arrays live: NumPy holds those on the CPU, and CuPy those on a GPU."""

from __future__ import annotations

import re
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from tinynet.core import gpus
from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array


class device:
    """A place for tensors: ``"cpu"``, ``"cuda"`` (the current GPU) or ``"cuda:1"``.

    >>> tn.device("cuda:1").index, tn.zeros(1).device == tn.device("cpu")
    (1, True)
    """

    def __init__(self, type: str | device, index: int | None = None) -> None:
        name = str(type) if index is None else f"{type}:{index}"
        match = re.fullmatch(r"(cpu)(?::0)?|(cuda)(?::(\d+))?", name)
        if not match:
            raise ValueError(f"device: expected 'cpu', 'cuda' or 'cuda:N', but got {name!r}")
        self.type: str = match[1] or match[2]
        self.index: int | None = int(match[3]) if match[3] else None

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device | str) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


DeviceLike: TypeAlias = device | str | None

CPU = device("cpu")
_ON_CPU = nullcontext(np)
_default = CPU


def set_default_device(place: DeviceLike) -> None:
    """Make new tensors, and so new layers, on `place` unless they are told otherwise.

    >>> tn.set_default_device("cpu")
    >>> print(nn.Linear(2, 2).weight.device)
    cpu
    """
    global _default
    chosen = device(place or CPU)
    with using(chosen):  # a missing device is reported now, not at the next tensor
        _default = chosen


def resolve(place: DeviceLike) -> device:
    """The device that a ``device=`` argument names."""
    if place is None:
        return _default
    return place if isinstance(place, device) else device(place)


def is_array(value: object) -> TypeGuard[Array]:
    """Whether `value` is a NumPy or CuPy array. It never imports CuPy."""
    if isinstance(value, np.ndarray):
        return True
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def device_of(array: Array) -> device:
    return CPU if isinstance(array, np.ndarray) else _gpu(gpus.index_of(array))


@cache
def _gpu(index: int) -> device:
    return device("cuda", index)


def namespace(array: Array) -> Any:
    """The module that computes on `array`, by convention called ``xp``."""
    return np if isinstance(array, np.ndarray | np.generic) else gpus.cupy()


def using(place: device) -> AbstractContextManager[Any]:
    """A context that gives the ``xp`` module for `place`, and in which it allocates there."""
    return _ON_CPU if place.type == "cpu" else gpus.using(place.index)


def transfer(array: Array, place: device) -> Array:
    """`array` itself if it is on `place`, otherwise a copy there."""
    if isinstance(array, np.ndarray | np.generic):
        return array if place.type == "cpu" else _moved(array, place)
    is_current = place.type == "cuda" and place.index is None and not gpus.is_elsewhere(array)
    return array if is_current or gpus.index_of(array) == place.index else _moved(array, place)


@replayed
def _moved(array: Any, place: device) -> Array:
    return array.get() if place.type == "cpu" else gpus.moved(array, place.index)


def check_same_device(name: str, *arrays: Array | None) -> None:
    places = {str(device_of(array)) for array in arrays if array is not None}
    if len(places) > 1:
        raise RuntimeError(
            f"{name}: all tensors must be on one device, but got {' and '.join(sorted(places))}. "
            "Move them with .to(device)."
        )
