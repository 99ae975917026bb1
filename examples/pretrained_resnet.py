"""Classify photos with a published ResNet-18, then fine-tune it with BatchNorm frozen.

The first run downloads 47 MB of weights (timm/resnet18.a1_in1k, Apache 2.0) from Hugging Face.
"""

import json
from pathlib import Path

import numpy as np

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset
from tinynet.train import fit


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.downsample = nn.Identity()
        if stride > 1:
            shrink = nn.Conv2d(before, after, 1, stride, bias=False)
            self.downsample = nn.Sequential(shrink, nn.BatchNorm2d(after))

    def forward(self, x):
        out = F.relu(self.bn1(self.conv1(x)), inplace=True)
        out = self.bn2(self.conv2(out))
        out += self.downsample(x)
        return F.relu(out, inplace=True)


class ResNet18(nn.Module):
    """Its attributes have the names that the published weights use."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x)), inplace=True), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        x = F.adaptive_avg_pool2d(x, 1)
        return self.fc(x.view(x.size(0), -1))


def download(repository, name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name)


def normalised(images):
    """Images between 0 and 1, on the scale that the weights were trained on."""
    mean, std = tn.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    return (images - mean) / std


def photos():
    """The central squares of the two photos that come with scikit-learn."""
    from PIL import Image, ImageOps
    from sklearn.datasets import load_sample_images

    squares = [ImageOps.fit(Image.fromarray(x), (224, 224)) for x in load_sample_images().images]
    return tn.tensor(np.stack(squares)).permute(0, 3, 1, 2) / 255


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean()


def main():
    import common

    args = common.parse_arguments(__doc__, epochs=2)
    model = ResNet18()
    model.load_state_dict(tn.load(download("timm/resnet18.a1_in1k", "model.safetensors")))
    # That repository lacks the names of ImageNet's classes.
    config = Path(download("microsoft/resnet-50", "config.json"))
    names = json.loads(config.read_bytes())["id2label"]
    with tn.no_grad():
        chances, classes = model.eval()(normalised(photos())).softmax(1).topk(3)
    for photo, row, shares in zip(("china", "flower"), classes, chances.tolist(), strict=True):
        guesses = [names[str(i)].split(",")[0] for i in row.tolist()]
        print(f"{photo}.jpg:", ", ".join(map("{} {:.0%}".format, guesses, shares)))

    # A new head for ten digits, and a little training for the last stage. Batches of 16 small
    # images would give poor statistics, so every BatchNorm keeps those of ImageNet.
    model.requires_grad_(False).layer4.requires_grad_(True)
    model.fc = nn.Linear(512, 10)
    nn.freeze_batch_norm(model)
    loaders = []
    for digits in common.load_images("digits")[:2]:
        images, labels = digits[:480]
        images = normalised(F.interpolate(images, 64, mode="bilinear"))
        loaders.append(DataLoader(TensorDataset(images, labels), 16, shuffle=True))
    optimizer = optim.Adam([p for p in model.parameters() if p.requires_grad])
    history = fit(
        model,
        optimizer,
        F.cross_entropy,
        loaders[0],
        args.epochs,
        validation=loaders[1],
        metrics={"accuracy": accuracy},
        scheduler=optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, args.epochs * len(loaders[0])),
    )
    print(f"held-out accuracy: {history['val_accuracy'][-1]:.2%}")
    common.save(history.plot())


if __name__ == "__main__":
    main()
