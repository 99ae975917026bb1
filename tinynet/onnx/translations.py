"""The table of translations, and what they share. Each family's own are in its file.

A translation takes the Builder and then the op's leading arguments, in order, with Symbols for
tensors. It may take later ones as keywords. It returns the names of the results, or raises a
ValueError that says what it cannot do. An op that is made of other ops or of formulas needs none.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from tinynet.core.dtypes import float16, float32
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.sizes import Size

Translation = Callable[..., Any]
TRANSLATIONS: dict[str, Translation] = {}


def translates(*names: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(names, translation))
        return translation

    return register


def require(is_possible: Any, what: str) -> None:
    if not is_possible:
        raise ValueError(f"{what} has no translation to ONNX")


def axes_of(x: Symbol, dim: Any) -> list[int]:
    if dim is None or dim in ((), []) or not x.ndim:
        return list(range(x.ndim))
    return [axis % x.ndim for axis in ([dim] if isinstance(dim, int) else dim)]


def fixed(shape: Any) -> Any:
    require(not any(isinstance(size, Size) for size in shape), "its use along a free axis")
    return shape


def filled(shape: Any) -> Any:
    require(0 not in shape, "its use on an empty axis")  # where ONNX Runtime errs, or crashes
    return shape


def in_float32(*names: str) -> None:
    """Have these ops compute a float16 result in float32 and round it once, as they do themselves.

    They involve numbers, counts or squares that float16 may not hold.
    """
    for name in names:
        TRANSLATIONS[name] = _widened(TRANSLATIONS[name])


def _widened(translation: Translation) -> Translation:
    @wraps(translation)
    def widened(g: Builder, *arguments: Any) -> str:
        if g.result.dtype != float16:
            return translation(g, *arguments)
        g.results = [replace(g.result, dtype=float32)]
        return g.converted(translation(g, *arguments), float16)

    return widened
