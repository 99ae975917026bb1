"""A scheduler's attributes as data, and back.

Functions and optimizers belong to the script: they are not saved, and loading leaves them be.
Objects that are callable or have a ``state_dict`` stay in place too, but their contents are loaded.
"""

import functools
import inspect
from typing import Any

import numpy as np

from tinynet.core.tensor import Tensor
from tinynet.optim.optimizer import Optimizer
from tinynet.optim.state import copied


def attributes_of(owner: Any) -> dict[str, Any]:
    return {name: _packed(value) for name, value in vars(owner).items() if not _is_code(value)}


def load_attributes(caller: str, owner: Any, state: dict[str, Any]) -> None:
    """Copy in what `attributes_of` gave. If it does not fit, nothing changes."""
    before = attributes_of(owner)
    try:
        vars(owner).update(_unpacked(caller, vars(owner), state))
    except Exception:
        _unpacked(caller, vars(owner), before)  # what it holds may have loaded already
        raise


def _is_code(value: Any) -> bool:
    if type(value) in (list, tuple):
        return bool(value) and all(map(_is_code, value))
    if isinstance(value, type | Optimizer | functools.partial) or inspect.isroutine(value):
        return True
    return callable(value) and not hasattr(value, "__dict__")


def _has_state(value: Any) -> bool:
    return hasattr(value, "state_dict") and hasattr(value, "load_state_dict")


def _is_data(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str | int) and _is_data(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_data, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, int | float | str | Tensor | None)


def _packed(value: Any) -> Any:
    if _is_code(value):
        return None
    if _has_state(value):
        return value.state_dict()
    if callable(value):
        return {name: copied(item) for name, item in vars(value).items() if _is_data(item)}
    if type(value) in (list, tuple):
        return type(value)(map(_packed, value))
    if type(value) is dict:
        return {key: _packed(item) for key, item in value.items()}
    return copied(value)


def _unpacked(caller: str, own: Any, saved: Any) -> Any:
    """What takes the place of `own`."""
    if _is_code(own):
        return own
    if _has_state(own):
        own.load_state_dict(saved.state_dict() if _has_state(saved) else saved)
        return own
    if callable(own):
        vars(own).update(copied(saved) if isinstance(saved, dict) else {})
        return own
    if type(own) is dict and type(saved) is dict:
        return {key: _unpacked(caller, own.get(key), item) for key, item in saved.items()}
    if type(own) in (list, tuple) and _stays(own):
        if len(own) != len(saved):
            raise ValueError(f"{caller}: expected state for {own}, but got {len(saved)} items")
        return type(own)(_unpacked(caller, a, b) for a, b in zip(own, saved, strict=True))
    return copied(saved)


def _stays(value: Any) -> bool:
    """Whether it is, or holds, an object that loading must not replace."""
    if isinstance(value, dict | list | tuple):
        return any(map(_stays, value.values() if isinstance(value, dict) else value))
    return callable(value) or _is_code(value) or _has_state(value)
