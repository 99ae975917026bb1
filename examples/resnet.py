"""Train a small residual net on handwritten digits, or to over 93% on Fashion-MNIST."""

import common

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader


def conv(inputs, outputs):
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)


class Block(nn.Module):
    """Two convolutions that learn a correction to their input."""

    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(*conv(width, width), nn.ReLU(), *conv(width, width))

    def forward(self, x):
        return F.relu(x + self.body(x))


def stage(inputs, outputs):
    return nn.Sequential(*conv(inputs, outputs), nn.MaxPool2d(2), nn.ReLU(), Block(outputs))


def shift_and_mirror(images):
    """Move the batch by up to a pixel each way, and mirror its first half."""
    top, left = tn.randint(0, 3, (2,)).tolist()
    images = F.pad(images, (1, 1, 1, 1))[:, :, top : top + 28, left : left + 28]
    half = len(images) // 2
    return tn.cat([images[:half].flip(3), images[half:]])


args = common.parse_arguments(__doc__, epochs={"digits": 5, "fashion-mnist": 10})
train_set, test_set, classes = common.load_images(args.data, args.data_dir)

model = nn.Sequential(
    stage(1, 32),
    stage(32, 64),
    stage(64, 128),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(128, 10),
)


def loss(images, labels):
    if args.data == "fashion-mnist":  # a mirrored digit is no digit
        images = shift_and_mirror(images)
    return F.cross_entropy(model(images), labels, label_smoothing=0.1)


loader = DataLoader(train_set, batch_size=128, shuffle=True)
optimizer = optim.SGD(model.parameters(), momentum=0.9, nesterov=True, weight_decay=5e-4)
schedule = optim.lr_scheduler.OneCycleLR(
    optimizer, 0.15, args.epochs * len(loader), pct_start=0.2, anneal_strategy="linear"
)
losses, scores = common.train(
    model, loss, loader, optimizer, schedule, args.epochs, lambda: common.accuracy(model, test_set)
)
print(f"held-out accuracy: {scores[-1]:.2%}")

figure, panel = common.learning_curves(losses, scores, "accuracy")
common.show_predictions(panel, model, test_set, classes)
common.save(figure)
