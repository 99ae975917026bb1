"""Optimizers, and schedules for their learning rates."""

from tinynet.optim import lr_scheduler
from tinynet.optim.methods import SGD, Adam, AdamW, RMSprop
from tinynet.optim.optimizer import Optimizer

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
