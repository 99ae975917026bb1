"""Copying the state of optimizers and schedulers, whatever a subclass keeps in it."""

import copy
from collections import deque
from collections.abc import Iterator
from typing import Any

from tinynet.core.devices import DeviceLike
from tinynet.ops.importing import tensor


def copied(value: Any, device: DeviceLike = None, twins: dict[int, Any] | None = None) -> Any:
    """A deep copy. Its tensors, PyTorch's too, are tinynet's: detached, and on any `device`.

    `twins` has the copies made so far, by the id of the original.
    """
    twins = {} if twins is None else twins
    for x in _tensors(value):
        if id(x) not in twins:
            twins[id(x)] = tensor(x.detach(), device=device or str(x.device))
    return copy.deepcopy(value, twins)


def _tensors(value: Any) -> Iterator[Any]:
    if hasattr(value, "requires_grad") and hasattr(value, "detach"):
        yield value
    elif isinstance(value, dict | list | tuple | deque):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)
