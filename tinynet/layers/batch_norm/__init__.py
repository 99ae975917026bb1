"""BatchNorm: the layer, its variants, the tools for its statistics, fusion and folding."""

from tinynet.layers.batch_norm.layer import BatchNorm, BatchNorm1d, BatchNorm2d, BatchNorm3d

__all__ = ["BatchNorm", "BatchNorm1d", "BatchNorm2d", "BatchNorm3d"]
