"""Differentiable ops, a file for each family, with value and gradient side by side.

Importing a family declares its ops, and so gives Tensor its methods. The families that every
program needs are imported here. Each of the others waits until one of its names is used.
"""

import importlib
from types import ModuleType
from typing import Any

from tinynet.autograd.declaring import EXPORTS
from tinynet.core.methods import LazyMethod, TensorMethods
from tinynet.ops import (
    conversions,
    copying,
    creation,
    importing,
    indexing,
    inplace,
    pointwise,
    properties,
    sampling,
    shape,
    types,
)
from tinynet.ops.catalog import CATALOG

_FAMILIES = {
    namespace: {name: family for family, names in families.items() for name in names.split()}
    for namespace, families in CATALOG.items()
}


def names(namespace: str) -> list[str]:
    """All that the ops export to "tn", "F" or "Tensor", whether it is imported yet or not."""
    return sorted({*EXPORTS[namespace], *_FAMILIES[namespace]})


def find(namespace: str, name: str) -> Any:
    """One of those exports. The first use of a family imports it."""
    if name in _FAMILIES[namespace]:
        importlib.import_module(f"{__name__}.{_FAMILIES[namespace][name]}")
    if name not in EXPORTS[namespace]:
        raise AttributeError(f"{namespace} has no attribute {name!r}")
    return EXPORTS[namespace][name]


def import_all() -> None:
    """Declare every op, for tools that list them."""
    import pkgutil

    for family in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{family.name}")


def __getattr__(name: str) -> ModuleType:
    if any(name in families for families in CATALOG.values()):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


for _name in _FAMILIES["Tensor"].keys() - EXPORTS["Tensor"].keys():
    setattr(TensorMethods, _name, LazyMethod(_name, find))
