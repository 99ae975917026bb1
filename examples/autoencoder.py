"""Squeeze images through 12 numbers with a convolutional autoencoder, and draw them again."""

import common

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader

args = common.parse_arguments(__doc__, epochs={"digits": 20, "fashion-mnist": 2})
train_set, test_set, _ = common.load_images(args.data, args.data_dir)
held_out = test_set.tensors[0]
side = held_out.shape[-1] // 4


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv2d(1, 16, 4, stride=2, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 4, stride=2, padding=1),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * side * side, 12),
        )
        self.expand = nn.Linear(12, 32 * side * side)
        self.draw = nn.Sequential(
            nn.ReLU(),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.ConvTranspose2d(16, 1, 4, stride=2, padding=1),
            nn.Sigmoid(),
        )

    def decode(self, codes):
        return self.draw(self.expand(codes).reshape(-1, 32, side, side))

    def forward(self, images):
        return self.decode(self.encode(images))


def loss(images, labels=None):
    return F.mse_loss(model(images), images)


def explained_variance():
    """0 for always drawing the average image, and 1 for perfect copies."""
    return 1 - (loss(held_out) / held_out.var(0).mean()).item()


model = Autoencoder()
loader = DataLoader(train_set, batch_size=64, shuffle=True)
optimizer = optim.Adam(model.parameters(), lr=0.01)
schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(loader))
losses, scores = common.train(
    model, loss, loader, optimizer, schedule, args.epochs, explained_variance
)
print(f"held-out explained variance: {scores[-1]:.2%}")

with tn.no_grad():
    codes, share = model.encode(held_out[:8]), tn.linspace(0, 1, 8)[:, None]
    rows = {
        "Held-out images": held_out[:8],
        "Drawn again from 12 numbers each": model.decode(codes),
        "From the first code to the last": model.decode((1 - share) * codes[0] + share * codes[7]),
    }
figure, panel = common.learning_curves(losses, scores, "explained variance")
for axes, (title, images) in zip(panel.subplots(3), rows.items(), strict=True):
    axes.imshow(tn.cat(list(images[:, 0]), 1).cpu().numpy(), cmap="gray_r")
    axes.set(title=title, xticks=[], yticks=[])
common.save(figure)
