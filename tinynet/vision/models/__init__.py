"""Image classifiers, whose parameters have torchvision's names."""

from tinynet.vision.models.resnet import ResNet, resnet18, resnet34, resnet50, resnet101, resnet152
from tinynet.vision.models.weights import ResNet18_Weights, ResNet50_Weights

__all__ = [
    "ResNet", "ResNet18_Weights", "ResNet50_Weights", "resnet101", "resnet152", "resnet18",
    "resnet34", "resnet50",
]  # fmt: skip
