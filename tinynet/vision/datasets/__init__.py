"""Data sets of labelled images. They read the folders that torchvision has downloaded."""

from tinynet.vision.datasets.cifar import CIFAR10, CIFAR100
from tinynet.vision.datasets.folder import DatasetFolder, ImageFolder
from tinynet.vision.datasets.mnist import MNIST, FashionMNIST
from tinynet.vision.datasets.vision import FakeData, VisionDataset

__all__ = [
    "CIFAR10", "CIFAR100", "DatasetFolder", "FakeData", "FashionMNIST", "ImageFolder", "MNIST",
    "VisionDataset",
]  # fmt: skip
