"""Remembering what depends only on the types, shapes and strides of a call's arrays."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from tinynet.core import gpus
from tinynet.core.dtypes import TYPE_CACHES
from tinynet.cpu import library

Check = TypeVar("Check", bound=Callable[..., Any])
MOST_SIGNATURES = 1024  # in one cache, which then starts again


def remembered(check: Check) -> Check:
    """Run `check` once for each signature: the arrays' types, shapes and strides, and the rest.

    A training loop makes the same calls again and again, and on a small net, checking them would
    take longer than running them.
    """
    results: dict[object, Any] = {}
    TYPE_CACHES.append(results)

    @wraps(check)
    def recall(*args: Any) -> Any:
        key = library.signature(args) or gpus.signature(args)
        result = results.get(key)
        if result is None:
            result = check(*args)
            if len(results) >= MOST_SIGNATURES:
                results.clear()
            if key:
                results[key] = result
        return result

    return cast(Check, recall)
