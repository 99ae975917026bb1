"""The layers and losses as plain functions, by convention imported as ``F``."""

from tinynet import ops as _ops  # noqa: F401 - it fills EXPORTS
from tinynet.autograd.declaring import EXPORTS as _EXPORTS

globals().update(_EXPORTS["F"])
__all__ = sorted(_EXPORTS["F"])
