"""The keywords that every op takes, beyond those in its signature."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from tinynet.core.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

_SPELLINGS = {"axis": "dim", "keepdims": "keepdim", "other": "dim", "size": "shape"}
_FOR_SOME_OPS = {"max": {"other"}, "min": {"other"}, "view": {"size"}}
_HINTS = {"memory_format", "non_blocking", "pin_memory"}  # they change no value
_IF_NONE = {"dtype", "layout", "names", "out"}
_COMMON = frozenset({"axis", "keepdims", *_HINTS, *_IF_NONE})


def common_keywords(function: Callable[..., Any]) -> frozenset[str]:
    """Those of the common keywords that `function` does not declare itself."""
    code = inspect.unwrap(function).__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    has_options = code.co_flags & inspect.CO_VARKEYWORDS
    common = _COMMON.union(_FOR_SOME_OPS.get(function.__name__, ()))
    return common.difference(own, ["dtype"] if has_options else [])


def call_with_common(
    function: Callable[..., Any], common: frozenset[str], args: Any, kwargs: dict[str, Any]
) -> Any:
    """Call `function`, having dealt with the keywords in `common` on its behalf."""
    passed = {}
    for name, value in kwargs.items():
        if name not in common:
            passed[name] = value
        elif name in _SPELLINGS:
            if _SPELLINGS[name] in kwargs:
                raise TypeError(f"got both {name} and {_SPELLINGS[name]}, which are one")
            passed[_SPELLINGS[name]] = value
        elif name in _HINTS or name == "out" or value is None:
            continue
        elif name != "layout" or not str(value).endswith("strided"):
            raise TypeError(f"{name}={value} is not supported")
    result = function(*args, **passed)
    out = kwargs.get("out") if "out" in common else None
    return result if out is None else _written(result, out)


def takes_common_keywords(function: Function) -> Function:
    """Give the common keywords to a function that is no op, such as ``zeros``."""
    common = common_keywords(function)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if common.isdisjoint(kwargs):
            return function(*args, **kwargs)
        if isinstance(out := kwargs.get("out"), Tensor):
            kwargs = {"dtype": out.dtype, "device": out.device} | kwargs
        return call_with_common(function, common, args, kwargs)

    return cast(Function, call)


def _written(result: Any, out: Any) -> Any:
    """`out`, with the values of `result`. An empty one takes the result's shape."""
    results, targets = (result, out) if isinstance(result, tuple) else ([result], [out])
    if len(results) != len(targets) or not all(isinstance(x, Tensor) for x in targets):
        raise TypeError(f"out must hold a Tensor for each of the {len(results)} results")
    for value, target in zip(results, targets, strict=True):
        if target.numel() and target.shape != value.shape:
            raise ValueError(f"out must have shape {value.shape}, but has {target.shape}")
        if value.is_floating_point() and not target.is_floating_point():
            raise TypeError(f"a {value.dtype} result cannot be written to out of {target.dtype}")
    for value, target in zip(results, targets, strict=True):
        if target.shape != value.shape:
            target.data = target.new_empty(value.shape)
        target.copy_(value)
    return out
