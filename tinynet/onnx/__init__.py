"""Export to ONNX, for other runtimes."""

from tinynet.onnx.exporting import export

__all__ = ["export"]
