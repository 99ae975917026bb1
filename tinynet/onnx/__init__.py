"""Export to ONNX, for other runtimes."""

from tinynet.onnx import attention, recurrent  # noqa: F401 - they add translations
from tinynet.onnx.exporting import export

__all__ = ["export"]
