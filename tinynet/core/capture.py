"""What the library tells ``tn.compile``, which by itself sees only calls of the tuned kernels.

Unless this thread is being recorded, all of these do nothing more than a plain call would.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from tinynet.core.dtypes import Array
from tinynet.core.modes import mode

Function = TypeVar("Function", bound=Callable[..., Any])


def replayed(function: Function) -> Function:
    """Mark a function of arrays and plain values that a replay must call again, as one step."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if mode.recorder is None:
            return function(*args, **kwargs)
        return mode.recorder.callback(function, args, kwargs)

    return cast(Function, call)


def live(method: Function) -> Function:
    """Mark a method that works on parameters and their gradients, and runs eagerly in a replay."""

    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if mode.recorder is None:
            return method(*args, **kwargs)
        return mode.recorder.live(method, args, kwargs)

    return cast(Function, call)


@replayed
def require(is_fine: Array, message: str) -> None:
    """Raise a ValueError unless the one element of `is_fine` is true."""
    if not is_fine.item():
        raise ValueError(message)


def constant(array: Array) -> Array:
    """`array`, which NumPy has just made from plain numbers alone, so that a replay may copy it."""
    return array if mode.recorder is None else mode.recorder.constant(array)


def not_replayable(what: str, cure: str) -> None:
    """Say that this thread is doing something that no replay could repeat."""
    if mode.recorder is not None:
        mode.recorder.refuse(what, cure)
