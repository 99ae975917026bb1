"""Reverse-mode automatic differentiation, of any order."""

from tinynet.autograd import functional
from tinynet.autograd.checking import gradcheck
from tinynet.autograd.checkpointing import checkpoint, checkpoint_sequential
from tinynet.autograd.declaring import op
from tinynet.autograd.drawing import draw, to_dot
from tinynet.autograd.engine import backward, grad
from tinynet.autograd.function import Function
from tinynet.autograd.fusing import fused
from tinynet.autograd.recording import record, record_outputs

__all__ = [
    "Function",
    "backward",
    "checkpoint",
    "checkpoint_sequential",
    "draw",
    "functional",
    "fused",
    "grad",
    "gradcheck",
    "op",
    "record",
    "record_outputs",
    "to_dot",
]
