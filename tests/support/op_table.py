"""The op table: every row in `op_rows/`, which has a file for each family."""

import pkgutil
from importlib import import_module

import op_rows
from op_samples import EDGES, TABLE

__all__ = ["EDGES", "TABLE"]

for family in pkgutil.iter_modules(op_rows.__path__):
    import_module(f"op_rows.{family.name}")
