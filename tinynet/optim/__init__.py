"""Optimizers, and schedules for their learning rates."""

from tinynet.optim import lr_scheduler
from tinynet.optim.formulas import ASGD, Adadelta, Adagrad, Adamax, NAdam, RAdam
from tinynet.optim.lbfgs import LBFGS
from tinynet.optim.methods import SGD, Adam, AdamW, RMSprop
from tinynet.optim.optimizer import Optimizer

__all__ = [
    "ASGD", "LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer",
    "RAdam", "RMSprop", "lr_scheduler",
]  # fmt: skip
