"""Adding to a module from outside, without importing it before a program does."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[ModuleType], object]]] = {}


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    """Call `action` with the module `name`: now if it is imported, or else as soon as it is."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _waiting.setdefault(name, []).append(action)


def loaded(module: object) -> dict[str, Any]:
    """A module's namespace as it stands, without the loading that `LazyModule` does."""
    return vars(ModuleType)["__dict__"].__get__(module)


class LazyModule(ModuleType):
    """For a module that loads names on first use. Programs also write ``F.__dict__[name]``."""

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        for name in loaded(self)["__dir__"]():
            getattr(self, name)
        return loaded(self)


class _Watcher:
    """Lets the usual importer find an awaited module, and runs the actions once that has run."""

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, others))
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            for action in _waiting.pop(module.__name__, []):
                action(module)

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, _Watcher())
