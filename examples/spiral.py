"""Train a small MLP with BatchNorm to tell three spiral arms apart."""

import common

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset


def spiral(count):
    arm, radius = tn.arange(count) % 3, 0.1 + 0.9 * tn.rand(count)
    angle = 2.094 * arm + 7 * radius + 0.25 * tn.randn(count)
    return TensorDataset(tn.stack([radius * angle.cos(), radius * angle.sin()], 1), arm)


args = common.parse_arguments(__doc__, epochs=20)
train_set, test_set = spiral(1024), spiral(512)

model = nn.Sequential(
    nn.Linear(2, 64),
    nn.BatchNorm1d(64),
    nn.ReLU(),
    nn.Linear(64, 64),
    nn.BatchNorm1d(64),
    nn.ReLU(),
    nn.Linear(64, 3),
)


def loss(points, arms):
    return F.cross_entropy(model(points), arms)


loader = DataLoader(train_set, batch_size=64, shuffle=True)
optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(loader))
losses, scores = common.train(
    model, loss, loader, optimizer, schedule, args.epochs, lambda: common.accuracy(model, test_set)
)
print(f"held-out accuracy: {scores[-1]:.2%}")

ticks = tn.linspace(-1.1, 1.1, 150)
grid = tn.stack(tn.meshgrid(ticks, ticks, indexing="xy"), -1).reshape(-1, 2)
regions = common.predict(model, grid).reshape(150, 150).cpu().numpy()
points, arms = (x.cpu().numpy() for x in test_set.tensors)
figure, panel = common.learning_curves(losses, scores, "accuracy")
axes = panel.subplots()
axes.imshow(regions, extent=(-1.1, 1.1, -1.1, 1.1), origin="lower", alpha=0.3)
axes.scatter(*points.T, c=arms, s=14, edgecolors="black", linewidths=0.3)
axes.set_title("Held-out points, on the class that the net predicts")
common.save(figure)
