"""Choosing the compiled kernels' instruction set and number of threads.

The environment variables ``TINYNET_KERNELS`` and ``OMP_NUM_THREADS`` override the defaults.
"""

import math
import operator
import os
import warnings
from typing import Any

from tinynet.cpu import builds

kernels: Any = None  # the compiled module; None while the portable kernels are in use
instruction_set = "portable"
_threads = 1
_uses_winograd = True
_MOST_THREADS = 1024
_EVERY_SET = "`pip install . -C cmake.define.TINYNET_ALL_KERNELS=ON`"


def _no_signature(values: tuple[object, ...]) -> bytes | None:
    return None


# Keys for caches of checks and plans. They are None for all but NumPy arrays and plain values.
signature = _no_signature  # of the arrays' types, shapes and strides, and the other values
type_signature = _no_signature  # of just what decides the type of an element-wise result


def available() -> list[str]:
    """The sets of kernels that can run here, slowest first."""
    return ["portable", *builds.runnable()]


def use(name: str) -> None:
    """Switch to one of the :func:`available` sets of kernels."""
    global kernels, instruction_set, signature, type_signature
    if builds.suits(name) and name not in available() and len(available()) > 1:
        warnings.warn(
            f"The {name} kernels are not installed, so tinynet uses {available()[1]}. To have "
            f"every set, install it again with {_EVERY_SET}.",
            stacklevel=2,
        )
        name = available()[1]
    if name not in available():
        raise ValueError(f"the kernels must be one of {available()}, but got {name!r}")
    kernels = None if name == "portable" else builds.load(name)
    instruction_set = name
    signature = getattr(kernels, "signature", _no_signature)
    type_signature = getattr(kernels, "type_signature", _no_signature)
    set_num_threads(_threads)
    set_winograd_enabled(_uses_winograd)


def set_num_threads(count: int) -> None:
    """Let the tuned kernels use this many threads. Their results do not depend on it.

    >>> threads = tn.get_num_threads()
    >>> tn.set_num_threads(1)
    >>> tn.get_num_threads()
    1
    >>> tn.set_num_threads(threads)
    """
    global _threads
    if not 1 <= operator.index(count) <= _MOST_THREADS:
        raise ValueError(
            f"set_num_threads: the count must be from 1 to {_MOST_THREADS}, but got {count}"
        )
    _threads = int(count)
    if kernels is not None:
        kernels.set_threads(_threads)


def get_num_threads() -> int:
    """How many threads the tuned kernels use.

    >>> threads = tn.get_num_threads()
    """
    return 1 if kernels is None else _threads


def set_winograd_enabled(enabled: bool) -> None:
    """Allow or forbid Winograd's algorithm for 3 by 3 convolutions on the CPU.

    It is faster, but lets rounding errors through zero weights. Turn it off for a masked
    convolution that must be exactly causal.

    >>> tn.set_winograd_enabled(False)
    >>> tn.set_winograd_enabled(True)
    """
    global _uses_winograd
    _uses_winograd = bool(enabled)
    if kernels is not None:
        kernels.set_winograd(_uses_winograd)


def usable_cores(cgroup: str = "/sys/fs/cgroup") -> int:
    """The cores that this process may run on, or its container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, v1
        try:
            quota, period = map(int, " ".join(_text(f"{cgroup}/{name}") for name in files).split())
        except (OSError, ValueError):  # no such file, or a quota of "max"
            continue
        if quota > 0:
            return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def _text(path: str) -> str:
    with open(path) as file:
        return file.read()


def _start() -> None:
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    count = int(asked) if asked.isdigit() else 0
    set_num_threads(min(count or usable_cores(), _MOST_THREADS))
    use(os.environ.get("TINYNET_KERNELS") or available()[-1])
    if kernels is None and "TINYNET_KERNELS" not in os.environ:
        warnings.warn(
            "tinynet's tuned kernels were not built for this processor, so it runs on slower, "
            "portable ones. Install it again here, with GCC or Clang at hand, or set "
            "TINYNET_KERNELS=portable to silence this.",
            stacklevel=2,
        )


_start()
