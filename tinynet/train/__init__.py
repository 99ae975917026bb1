"""A small, optional training loop that survives being interrupted."""

from tinynet.train.fitting import fit
from tinynet.train.history import History
from tinynet.train.inference import evaluate, predict

__all__ = ["History", "evaluate", "fit", "predict"]
