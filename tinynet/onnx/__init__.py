"""Export to ONNX, for other runtimes."""

import importlib
import pkgutil

from tinynet.onnx.exporting import export

__all__ = ["export"]

for _family in pkgutil.iter_modules(__path__):  # each adds its translations
    importlib.import_module(f"{__name__}.{_family.name}")
