"""A small U-Net that finds discs in noise."""

import copy

import torch
from torch import nn, optim
from torch.nn import functional as F


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


class UNet(nn.Module):
    def __init__(self, widths=(4, 8), classes=2):
        super().__init__()
        self.downs = nn.ModuleList(map(block, (1, *widths), widths))
        self.middle = nn.Sequential(block(widths[-1], widths[-1]), nn.Dropout2d(0.1))
        self.ups = nn.ModuleList()
        for width, narrower in zip(widths, (widths[0], *widths), strict=False):
            self.ups.insert(0, block(2 * width, narrower))
        self.head = nn.Conv2d(widths[0], classes, 1)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x):
        skips = []
        for down in self.downs:
            skips.append(x := down(x))
            x = F.max_pool2d(x, 2)
        x = self.middle(x)
        for up, skip in zip(self.ups, reversed(skips), strict=True):
            x = F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            dy, dx = skip.size(2) - x.size(2), skip.size()[3] - x.size()[3]
            x = F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
            x = up(torch.cat([skip, x], dim=1))
        return self.head(x)


def discs(count, size=14):
    rows, columns = torch.meshgrid(torch.arange(size), torch.arange(size), indexing="ij")
    y, x = torch.randint(3, size - 3, (2, count, 1, 1))
    masks = ((rows - y) ** 2 + (columns - x) ** 2 < 12).long()
    return masks.unsqueeze(1) + 0.5 * torch.randn(count, 1, size, size), masks


def dice_loss(logits, masks):
    wanted = torch.zeros_like(logits).scatter_(1, masks.unsqueeze(1), 1.0)
    p = logits.softmax(dim=1)
    return 1 - (2 * (p * wanted).sum(dim=(0, 2, 3)) / (p + wanted).sum(dim=(0, 2, 3))).mean()


def main():
    torch.manual_seed(0)
    model = UNet()
    average = copy.deepcopy(model).requires_grad_(False)
    criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2.0]))
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=1e-4)
    scheduler = optim.lr_scheduler.MultiStepLR(optimizer, milestones=[20, 25], gamma=0.5)
    history = []
    for _ in range(30):
        images, masks = discs(8)
        if torch.rand(1) < 0.5:
            images, masks = images.flip(-1), torch.flip(masks, dims=[-1])
        logits = model(images)
        loss = criterion(logits, masks) + dice_loss(logits, masks)
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        nn.utils.clip_grad_value_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        for slow, fast in zip(average.parameters(), model.parameters(), strict=True):
            slow.data.mul_(0.9).add_(fast.data, alpha=0.1)
        history.append(loss.item())

    model.eval()
    with torch.no_grad():
        images, masks = discs(8)
        found = model(images).argmax(dim=1).type_as(masks)
        overlap = torch.logical_and(found, masks).sum() / torch.logical_or(found, masks).sum()
    assert overlap > 0.6
    return history
