"""The few shapes that a hint or a missing feature takes."""

from collections.abc import Callable
from contextlib import ContextDecorator
from types import ModuleType
from typing import Any

from tinynet.compat.pytorch.modules import extend


def namespace(path: str, **names: object) -> ModuleType:
    """A module at PyTorch's `path` that holds just `names`."""
    module = ModuleType(f"tinynet.{path}")
    vars(module).update(names)
    return extend(module, path)


def always(answer: object) -> Callable[..., Any]:
    """A function that gives `answer`, whatever it is asked."""
    return lambda *args, **kwargs: answer


nothing, never = always(None), always(False)


def unchanged(function: Any = None, *args: Any, **kwargs: Any) -> Any:
    """A decorator, with or without arguments, that returns its function or model as it is."""
    return function if callable(function) else unchanged


class no_effect(ContextDecorator):
    """A context, or a decorator, that does nothing."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass
