"""ResNets, from "Deep Residual Learning for Image Recognition" by He, Zhang, Ren and Sun."""

from collections.abc import Callable, Sequence
from typing import Any

from tinynet import layers as nn
from tinynet.core.tensor import Tensor
from tinynet.vision.models.weights import ResNet18_Weights, ResNet50_Weights

Norm = Callable[[int], nn.Module]


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class BasicBlock(nn.Module):
    """Two 3 by 3 convolutions, added to their input."""

    expansion = 1  # its output's channels, over `planes`

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        if (groups, base_width, dilation) != (1, 64, 1):
            raise ValueError(
                "BasicBlock: groups, base_width and dilation must be 1, 64 and 1, "
                f"but are {groups}, {base_width} and {dilation}"
            )
        norm = norm_layer or nn.BatchNorm2d
        self.conv1, self.bn1 = conv3x3(inplanes, planes, stride), norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2, self.bn2 = conv3x3(planes, planes), norm(planes)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Tensor:
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        out += x if self.downsample is None else self.downsample(x)
        return self.relu(out)


class Bottleneck(nn.Module):
    """A 3 by 3 convolution on fewer channels, between two of 1 by 1, added to their input."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2d
        width, outputs = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = conv1x1(inplanes, width), norm(width)
        self.conv2, self.bn2 = conv3x3(width, width, stride, groups, dilation), norm(width)
        self.conv3, self.bn3 = conv1x1(width, outputs), norm(outputs)
        self.relu = nn.ReLU(inplace=True)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Tensor:
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.relu(self.bn2(self.conv2(out)))
        out = self.bn3(self.conv3(out))
        out += x if self.downsample is None else self.downsample(x)
        return self.relu(out)


class ResNet(nn.Module):
    """A stem, four stages of `layers` blocks each, average pooling and the classifier ``fc``.

    Args:
        zero_init_residual: Start each block as the identity.
        groups, width_per_group: The shape of a Bottleneck's middle convolution, as in ResNeXt.
        replace_stride_with_dilation: For each of the last three stages, whether to keep the size.
        norm_layer: Makes a layer from a number of channels, in place of BatchNorm2d.

    >>> from tinynet.vision.models.resnet import BasicBlock, ResNet
    >>> ResNet(BasicBlock, [1, 1, 1, 1], num_classes=10)(tn.rand(2, 3, 32, 32)).shape
    (2, 10)
    """

    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        dilates = replace_stride_with_dilation or [False] * 3
        if len(layers) != 4 or len(dilates) != 3:
            raise ValueError(
                "ResNet: expected 4 layers and 3 of replace_stride_with_dilation, "
                f"but got {layers} and {dilates}"
            )
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.inplanes, self.dilation, self.groups, self.base_width = 64, 1, groups, width_per_group
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1, self.relu = self._norm_layer(64), nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilates[0])
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilates[1])
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilates[2])
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(self.inplanes, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
            elif zero_init_residual and isinstance(module, BasicBlock | Bottleneck):
                last: Any = module.bn3 if isinstance(module, Bottleneck) else module.bn2
                nn.init.zeros_(last.weight)

    def _make_layer(
        self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """The next stage. Subclasses that were written for torchvision call this too."""
        norm, outputs = self._norm_layer, planes * block.expansion
        shape = self.groups, self.base_width
        first_dilation, shortcut = self.dilation, None
        if dilate:
            self.dilation, stride = self.dilation * stride, 1
        if stride != 1 or self.inplanes != outputs:
            shortcut = nn.Sequential(conv1x1(self.inplanes, outputs, stride), norm(outputs))
        stage = [block(self.inplanes, planes, stride, shortcut, *shape, first_dilation, norm)]
        for _ in range(blocks - 1):
            stage.append(block(outputs, planes, 1, None, *shape, self.dilation, norm))
        self.inplanes = outputs
        return nn.Sequential(*stage)

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


def _builder(depth: int, block: type, layers: list[int], published: Any = None) -> Any:
    name = f"resnet{depth}"

    def build(
        pretrained: bool = False, progress: bool = True, *, weights: Any = None, **options: Any
    ) -> ResNet:
        if weights is None and not pretrained:
            return ResNet(block, layers, **options)
        if published is None:
            raise ValueError(
                f"{name}: only resnet18 and resnet50 come with weights. For a file of "
                "torchvision's, call load_state_dict(tn.load(path))."
            )
        chosen = weights or ("IMAGENET1K_V1" if pretrained is True else pretrained)
        if isinstance(chosen, str):
            chosen = published.__members__.get(chosen.rpartition(".")[2], chosen)
        if not isinstance(chosen, published):
            names = ", ".join(published.__members__)
            raise ValueError(f"{name}: weights must be among {names}, but got {chosen!r}")
        if options.get("num_classes", 1000) != 1000:
            raise ValueError(
                f"{name}: the weights are for 1000 classes, but num_classes is "
                f"{options['num_classes']}. Leave it out, and replace the model's fc."
            )
        model = ResNet(block, layers, **options)
        model.load_state_dict(chosen.get_state_dict(progress))
        return model

    weights = "Its weights are random."
    if published:
        weights = (
            f'Its weights are random, unless `weights` is "DEFAULT" or another of\n'
            f"    :class:`{published.__name__}`. `pretrained` is the older way to ask for those."
        )
    build.__name__ = build.__qualname__ = name
    build.__doc__ = f"""A :class:`ResNet` of {depth} layers, which takes the `options`.

    {weights}

    >>> model = tn.vision.models.{name}(num_classes=10)
    >>> model.fc.out_features
    10
    """
    return build


resnet18 = _builder(18, BasicBlock, [2, 2, 2, 2], ResNet18_Weights)
resnet34 = _builder(34, BasicBlock, [3, 4, 6, 3])
resnet50 = _builder(50, Bottleneck, [3, 4, 6, 3], ResNet50_Weights)
resnet101 = _builder(101, Bottleneck, [3, 4, 23, 3])
resnet152 = _builder(152, Bottleneck, [3, 8, 36, 3])
