"""The nets that are timed, as ordinary model code that runs on tinynet and on PyTorch alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    build: Callable[[Any], Any]  # from the layers module, `nn`, to a model
    input_shape: tuple[int, ...]
    classes: int = 10
    optimizer: str | None = "sgd"  # or "adam"; None times inference instead

    def batch(self, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        random, shape = np.random.default_rng(0), self.input_shape
        x = random.standard_normal((size or shape[0], *shape[1:]), np.float32)
        return x, random.integers(self.classes, size=len(x))

    def make_optimizer(self, optim: Any, model: Any, **options: Any) -> Any:
        if self.optimizer == "adam":
            return optim.Adam(model.parameters(), lr=1e-3, **options)
        return optim.SGD(model.parameters(), lr=0.01, momentum=0.9, **options)


def perceptron(nn: Any, *sizes: int) -> Any:
    layers = []
    for before, after in zip(sizes, sizes[1:-1], strict=False):
        layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(*sizes[-2:]))


def conv(nn: Any, before: int, after: int, size: int = 3, stride: int = 1, groups: int = 1) -> Any:
    return nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False)


def stage(nn: Any, before: int, after: int, *args: Any, **options: Any) -> list[Any]:
    return [conv(nn, before, after, *args, **options), nn.BatchNorm2d(after), nn.ReLU()]


def head(nn: Any, channels: int) -> list[Any]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)]


def cnn(nn: Any) -> Any:
    features = [*stage(nn, 1, 32), nn.MaxPool2d(2), *stage(nn, 32, 64), nn.MaxPool2d(2)]
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(64 * 7 * 7, 10))


def resnet20(nn: Any) -> Any:
    class Block(nn.Module):
        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            stride = after // before
            self.conv1, self.norm1 = conv(nn, before, after, 3, stride), nn.BatchNorm2d(after)
            self.conv2, self.norm2 = conv(nn, after, after), nn.BatchNorm2d(after)
            resize = stage(nn, before, after, 1, stride)[:2] if stride > 1 else []
            self.shortcut, self.relu = nn.Sequential(*resize), nn.ReLU()

        def forward(self, x: Any) -> Any:
            y = self.relu(self.norm1(self.conv1(x)))
            return self.relu(self.norm2(self.conv2(y)) + self.shortcut(x))

    widths = [16, 16, 16, 16, 32, 32, 32, 64, 64, 64]
    blocks = [Block(before, after) for before, after in zip(widths, widths[1:], strict=False)]
    return nn.Sequential(*stage(nn, 3, 16), *blocks, *head(nn, 64))


def odd_sizes(nn: Any) -> Any:
    features = [*stage(nn, 3, 5), *stage(nn, 5, 11), nn.MaxPool2d(3, 2), *stage(nn, 11, 19)]
    return nn.Sequential(*features, *stage(nn, 19, 37), *head(nn, 37))


def pointwise(nn: Any) -> Any:
    features = [*stage(nn, 3, 48, 1), *stage(nn, 48, 96, 1), *stage(nn, 96, 24, 1)]
    return nn.Sequential(*features, *stage(nn, 24, 96, 1), *head(nn, 96))


def lenet(nn: Any) -> Any:
    first = [nn.Conv2d(1, 6, 5, padding=2), nn.Tanh(), nn.AvgPool2d(2)]
    second = [nn.Conv2d(6, 16, 5), nn.Tanh(), nn.AvgPool2d(2), nn.Flatten()]
    dense = [nn.Linear(400, 120), nn.Tanh(), nn.Linear(120, 84), nn.Tanh(), nn.Linear(84, 10)]
    return nn.Sequential(*first, *second, *dense)


def strided(nn: Any) -> Any:
    layers = []
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 10))


def grouped(nn: Any) -> Any:
    features = [*stage(nn, 3, 32), *stage(nn, 32, 64, groups=4), *stage(nn, 64, 64, groups=16)]
    return nn.Sequential(*features, *stage(nn, 64, 128, 3, 2, groups=8), *head(nn, 128))


def depthwise(nn: Any) -> Any:
    layers = stage(nn, 3, 24)
    for before, after, stride in [(24, 48, 1), (48, 96, 2), (96, 96, 1)]:
        layers += stage(nn, before, before, 3, stride, before) + stage(nn, before, after, 1)
    return nn.Sequential(*layers, *head(nn, 96))


def transposed(nn: Any) -> Any:
    layers = []
    for before, after in [(64, 32), (32, 16)]:
        layers += [nn.ConvTranspose2d(before, after, 4, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.ConvTranspose2d(16, 3, 4, 2, 1), nn.Sigmoid(), *head(nn, 3))


def dropout(nn: Any) -> Any:
    layers = []
    for before, after in [(300, 500), (500, 200)]:
        layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(0.3)]
    return nn.Sequential(*layers, nn.Linear(200, 10))


def gelu_layer_norm(nn: Any) -> Any:
    layers = []
    for before, after in [(32, 128), (128, 128), (128, 16)]:
        layers += [nn.Linear(before, after), nn.LayerNorm(after), nn.GELU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(49 * 16, 10))


def transformer(nn: Any) -> Any:
    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.norm, self.qkv, self.mix = nn.LayerNorm(64), nn.Linear(64, 192), nn.Linear(64, 64)
            widen, narrow = nn.Linear(64, 256), nn.Linear(256, 64)
            self.mlp = nn.Sequential(nn.LayerNorm(64), widen, nn.GELU(), narrow)

        def forward(self, x: Any) -> Any:
            parts = self.qkv(self.norm(x)).chunk(3, -1)
            q, k, v = (part.reshape(*x.shape[:2], 4, 16).transpose(1, 2) for part in parts)
            attended = (q @ k.transpose(-1, -2) / 4).softmax(-1) @ v
            x = x + self.mix(attended.transpose(1, 2).reshape(x.shape))
            return x + self.mlp(x)

    return nn.Sequential(Block(), Block(), nn.Flatten(), nn.Linear(48 * 64, 10))


def sequence(nn: Any) -> Any:
    layers = []
    for before, after in [(9, 32), (32, 64)]:
        layers += [nn.Conv1d(before, after, 7), nn.BatchNorm1d(after), nn.SiLU(), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 45, 10))


def group_norm(nn: Any) -> Any:
    down = [conv(nn, 3, 32), nn.GroupNorm(8, 32), nn.SiLU(), nn.AvgPool2d(2)]
    up = [conv(nn, 32, 32), nn.GroupNorm(8, 32), nn.SiLU(), nn.Upsample(scale_factor=2)]
    return nn.Sequential(*down, *up, conv(nn, 32, 16), *head(nn, 16))


NETS = {
    "spiral": Workload(lambda nn: perceptron(nn, 2, 64, 64, 3), (64, 2), classes=3),
    "mlp": Workload(lambda nn: perceptron(nn, 784, 256, 256, 10), (128, 784), optimizer="adam"),
    "cnn": Workload(cnn, (64, 1, 28, 28)),
    "resnet20": Workload(resnet20, (64, 3, 32, 32)),
}

SWEEP = {
    "odd-sizes": Workload(odd_sizes, (37, 3, 27, 31)),
    "pointwise": Workload(pointwise, (32, 3, 16, 16)),
    "lenet": Workload(lenet, (64, 1, 28, 28)),
    "strided": Workload(strided, (64, 3, 32, 32), optimizer="adam"),
    "grouped": Workload(grouped, (32, 3, 16, 16)),
    "depthwise": Workload(depthwise, (32, 3, 24, 24)),
    "transposed": Workload(transposed, (64, 64, 4, 4), optimizer="adam"),
    "dropout": Workload(dropout, (100, 300), optimizer="adam"),
    "gelu-layernorm": Workload(gelu_layer_norm, (32, 49, 32), optimizer="adam"),
    "transformer": Workload(transformer, (16, 48, 64), optimizer="adam"),
    "conv1d": Workload(sequence, (50, 9, 200), optimizer="adam"),
    "groupnorm-upsample": Workload(group_norm, (16, 3, 32, 32)),
    "infer-mlp": Workload(NETS["mlp"].build, (1, 784), optimizer=None),
    "infer-resnet20": Workload(resnet20, (1, 3, 32, 32), optimizer=None),
}

# Forward and backward of one layer: its input's shape, and whether that is channels-last.
BATCH_NORMS = {
    "bn-wide": ((64, 200_000), False),
    "bn-tall": ((100_000, 256), False),
    "bn-nchw": ((32, 64, 56, 56), False),
    "bn-nhwc": ((32, 64, 56, 56), True),
}
