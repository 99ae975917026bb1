"""Backends as the released manual shows them: modules of kernels, which a user may add to."""

import importlib
from collections.abc import Container
from typing import Any

from tinynet import cpu
from tinynet.core.dtypes import Array, DType
from tinynet.dispatch import backends

globals().update(backends.PORTABLE)  # `tinynet.portable` finds its kernels here


def backend(name: str, *arrays: Array, tuned_types: Container[DType] = backends.TUNED_TYPES) -> Any:
    """The module of kernels for `arrays`."""
    if backends.backend(name, *arrays, tuned_types=tuned_types) == "cpu":
        return cpu
    return importlib.import_module("tinynet.portable")
