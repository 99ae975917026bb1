"""Classify photos with a published ResNet-18, then fine-tune it with BatchNorm frozen.

The first run downloads 47 MB of weights (timm/resnet18.a1_in1k, Apache 2.0) from Hugging Face.
"""

import common
from PIL import Image
from sklearn.datasets import load_sample_images

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset
from tinynet.train import fit
from tinynet.vision import models, transforms

WEIGHTS = models.ResNet18_Weights.DEFAULT


def photos():
    """The two photos that come with scikit-learn, prepared as the weights expect."""
    prepare = WEIGHTS.transforms()
    return tn.stack([prepare(Image.fromarray(photo)) for photo in load_sample_images().images])


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean()


def main():
    args = common.parse_arguments(__doc__, epochs=2)
    model, names = models.resnet18(weights=WEIGHTS), WEIGHTS.meta["categories"]
    with tn.no_grad():
        chances, classes = model.eval()(photos()).softmax(1).topk(3)
    for photo, row, shares in zip(("china", "flower"), classes, chances.tolist(), strict=True):
        guesses = [names[i] for i in row.tolist()]
        print(f"{photo}.jpg:", ", ".join(map("{} {:.0%}".format, guesses, shares)))

    # A new head for ten digits, and a little training for the last stage. Batches of 16 small
    # images would give poor statistics, so every BatchNorm keeps those of ImageNet.
    model.requires_grad_(False).layer4.requires_grad_(True)
    model.fc = nn.Linear(512, 10)
    nn.freeze_batch_norm(model)
    normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    prepare = transforms.Compose([transforms.Resize(64), transforms.Grayscale(3), normalize])
    loaders = []
    for digits in common.load_images("digits")[:2]:
        images, labels = digits[:480]
        loaders.append(DataLoader(TensorDataset(prepare(images), labels), 16, shuffle=True))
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
