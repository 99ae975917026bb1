"""Reverse-mode automatic differentiation, of any order."""

from tinynet.autograd.checking import gradcheck
from tinynet.autograd.drawing import to_dot
from tinynet.autograd.engine import backward, grad
from tinynet.autograd.function import Function
from tinynet.autograd.recording import op, record

__all__ = ["Function", "backward", "grad", "gradcheck", "op", "record", "to_dot"]
