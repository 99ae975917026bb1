"""Published weights, from Hugging Face."""

import enum
import json
from pathlib import Path
from typing import Any

from tinynet.core.checks import warn
from tinynet.core.dtypes import float32
from tinynet.core.tensor import Tensor
from tinynet.io.checkpoints import load
from tinynet.vision import transforms as T

_REPOSITORIES = {
    "ResNet18_Weights": "timm/resnet18.a1_in1k",
    "ResNet50_Weights": "timm/resnet50.a1_in1k",
}
_CLASS_NAMES = "microsoft/resnet-50"  # timm's repositories lack them


def _download(repository: str, filename: str) -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ImportError("published weights need `pip install huggingface_hub`") from error
    return hf_hub_download(repository, filename)


class Weights(enum.Enum):
    """A model's published weights. torchvision's names stand for timm's weights too."""

    def get_state_dict(self, progress: bool = True) -> dict[str, Tensor]:
        """The weights, which are downloaded once into Hugging Face's cache.

        >>> state = tn.vision.models.ResNet18_Weights.DEFAULT.get_state_dict()  # doctest: +SKIP
        """
        repository = _REPOSITORIES[type(self).__name__]
        if self.name.startswith("IMAGENET1K"):
            warn(
                f"{self} gives the weights {repository}, not torchvision's own, so outputs differ "
                "from torchvision's. For those, load its .pth file with tn.load."
            )
        return load(_download(repository, "model.safetensors"))

    def transforms(self, antialias: bool | None = True) -> T.Compose:
        """What prepares an image, Pillow's or a Tensor, as these weights' authors did.

        >>> tn.vision.models.ResNet18_Weights.DEFAULT.transforms()(tn.rand(3, 300, 400)).shape
        (3, 224, 224)
        """
        return T.Compose(
            [
                T.Resize(235, T.InterpolationMode.BICUBIC, antialias=antialias),
                T.CenterCrop(224),
                T.ToImage(),
                T.ToDtype(float32, scale=True),
                T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
            ]
        )

    @property
    def meta(self) -> dict[str, Any]:
        """The names of ImageNet's classes, in order, under "categories".

        >>> tn.vision.models.ResNet18_Weights.DEFAULT.meta["categories"][1]  # doctest: +SKIP
        'goldfish'
        """
        names = json.loads(Path(_download(_CLASS_NAMES, "config.json")).read_bytes())["id2label"]
        return {"categories": [names[str(i)].split(",")[0] for i in range(len(names))]}


class ResNet18_Weights(Weights):
    """ImageNet weights by Ross Wightman: ``timm/resnet18.a1_in1k``, 47 MB, Apache 2.0.

    They are not torchvision's, and asking for them as IMAGENET1K_V1 warns of that.

    >>> tn.vision.models.ResNet18_Weights.DEFAULT.name
    'TIMM_A1'
    """

    TIMM_A1 = DEFAULT = 0
    IMAGENET1K_V1 = 1


class ResNet50_Weights(Weights):
    """ImageNet weights by Ross Wightman: ``timm/resnet50.a1_in1k``, 102 MB, Apache 2.0.

    They are not torchvision's, and asking for them as IMAGENET1K_V1 or V2 warns of that.

    >>> tn.vision.models.ResNet50_Weights.DEFAULT.name
    'TIMM_A1'
    """

    TIMM_A1 = DEFAULT = 0
    IMAGENET1K_V1 = 1
    IMAGENET1K_V2 = 2
