"""Images: data sets, transforms, grids and ResNets, laid out as in torchvision. It needs Pillow."""

try:
    import PIL  # noqa: F401
except ImportError as error:
    raise ImportError(
        'tinynet.vision needs Pillow. In tinynet\'s source folder, run pip install ".[vision]".'
    ) from error

from tinynet.vision import datasets, models, transforms, utils

__all__ = ["datasets", "models", "transforms", "utils"]
