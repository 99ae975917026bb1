"""
3. Training a first network
===========================

Data, a model, a loss and an optimizer: teach a small net to tell three spiral arms apart.
"""

# %%
# The data
# --------
# No straight line separates these classes. We keep a second set aside, to judge the net on points
# that it has not seen.
import matplotlib.pyplot as plt

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset

tn.manual_seed(0)


def spiral(count):
    arm, radius = tn.arange(count) % 3, 0.1 + 0.9 * tn.rand(count)
    angle = 2.094 * arm + 6 * radius + 0.25 * tn.randn(count)
    return tn.stack([radius * angle.cos(), radius * angle.sin()], 1), arm


points, labels = spiral(960)
test_points, test_labels = spiral(300)
loader = DataLoader(TensorDataset(points, labels), batch_size=64, shuffle=True)

# %%
# The model
# ---------
# A :class:`~tinynet.layers.Module` finds its parameters among its attributes. This one gives three
# scores, called logits, for each point.


class Net(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.first = nn.Linear(2, width)
        self.second = nn.Linear(width, width)
        self.head = nn.Linear(width, 3)

    def forward(self, x):
        return self.head(F.relu(self.second(F.relu(self.first(x)))))


model = Net()
for name, parameter in model.named_parameters():
    print(name, parameter.shape)

# %%
# The loop
# --------
# :func:`~tinynet.functional.cross_entropy` is small when the right class has much the highest
# score. The optimizer takes the step that the first tutorial took by hand. Along the way we note
# what the net predicts for every point of a grid.
ticks = tn.linspace(-1.1, 1.1, 120)
grid = tn.stack(tn.meshgrid(ticks, ticks, indexing="xy"), -1).reshape(-1, 2)
optimizer = optim.Adam(model.parameters(), lr=0.01)
losses, regions = [], {}

for epoch in range(1, 31):
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    if epoch in (1, 4, 30):
        with tn.no_grad():
            regions[epoch] = model(grid).argmax(1).reshape(120, 120)
            accuracy = (model(test_points).argmax(1) == test_labels).float().mean()
        print(f"epoch {epoch:2}: held-out accuracy {accuracy:.1%}")
assert accuracy > 0.95

# %%
# The decision boundary
# ---------------------
# A ReLU net is linear piece by piece, and training bends the pieces round the arms.
figure, panels = plt.subplots(1, 3, figsize=(9, 3.2), layout="constrained")
for axes, (epoch, region) in zip(panels, regions.items(), strict=True):
    axes.imshow(region, extent=(-1.1, 1.1, -1.1, 1.1), origin="lower", alpha=0.3)
    axes.scatter(*test_points.numpy().T, c=test_labels, s=10, edgecolors="black", linewidths=0.3)
    axes.set(title=f"after epoch {epoch}", xticks=[], yticks=[])
plt.show()

# %%
# The loss starts near :math:`\ln 3 \approx 1.1`, the price of an even guess among three classes.
# If yours starts far from that, look for a mistake before you train.
plt.figure(figsize=(7, 2.8), layout="constrained")
plt.semilogy(losses, linewidth=0.8)
plt.xlabel("step")
plt.ylabel("training loss")
plt.show()
