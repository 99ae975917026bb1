"""A small, optional training loop that survives being interrupted."""

from tinynet.train.fitting import fit
from tinynet.train.history import History

__all__ = ["History", "fit"]
