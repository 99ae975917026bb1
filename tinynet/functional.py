"""The layers and losses as plain functions, by convention imported as ``F``."""

from typing import Any as _Any

from tinynet import ops as _ops

__all__ = _ops.names("F")


def __getattr__(name: str) -> _Any:
    return globals().setdefault(name, _ops.find("F", name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
