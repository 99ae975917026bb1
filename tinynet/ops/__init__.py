"""Differentiable ops, a file for each family, with value and gradient side by side.

Importing a family declares its ops, and so gives Tensor its methods.
"""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
