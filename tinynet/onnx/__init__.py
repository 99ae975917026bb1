"""Export to ONNX, for other runtimes."""

from tinynet.onnx._exporting import export

__all__ = ["export"]
