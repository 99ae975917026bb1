"""Train a Conv-BatchNorm net on handwritten digits, or on Fashion-MNIST."""

import common

from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader

args = common.parse_arguments(__doc__, epochs={"digits": 15, "fashion-mnist": 1})
train_set, test_set, classes = common.load_images(args.data, args.data_dir)
side = train_set.tensors[0].shape[-1]

model = nn.Sequential(
    nn.Conv2d(1, 32, 3, padding=1, bias=False),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(32, 64, 3, padding=1, bias=False),
    nn.BatchNorm2d(64),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(64 * (side // 4) ** 2, 10),
)


def loss(images, labels):
    return F.cross_entropy(model(images), labels)


loader = DataLoader(train_set, batch_size=64, shuffle=True)
optimizer = optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(loader))
losses, scores = common.train(
    model, loss, loader, optimizer, schedule, args.epochs, lambda: common.accuracy(model, test_set)
)
print(f"held-out accuracy: {scores[-1]:.2%}")

figure, panel = common.learning_curves(losses, scores, "accuracy")
common.show_predictions(panel, model, test_set, classes)
common.save(figure)
