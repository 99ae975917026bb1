"""A variational autoencoder for 8x8 pictures of bars."""

import torch
from torch import nn, optim
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset


class VAE(nn.Module):
    def __init__(self, hidden=32, latent=4):
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(64, hidden), nn.ReLU(True))
        self.heads = nn.ModuleDict({name: nn.Linear(hidden, latent) for name in ("mu", "logvar")})
        self.decoder = nn.Sequential(
            nn.Linear(latent, 8 * 4 * 4),
            nn.ELU(),
            nn.Unflatten(1, (8, 4, 4)),
            nn.ConvTranspose2d(8, 1, 4, stride=2, padding=1),
            nn.Sigmoid(),
        )

    def forward(self, x):
        h = self.encoder(x)
        mu, logvar = self.heads["mu"](h), self.heads["logvar"](h).clamp(-10, 10)
        std = logvar.mul(0.5).exp_()
        return self.decoder(mu + std * torch.randn_like(std)), mu, logvar


def main():
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    bars = F.one_hot(torch.randint(0, 8, (128,)), 8).float()
    pictures = torch.bernoulli(bars[:, None, :, None].expand(-1, 1, 8, 8) * 0.95)
    loader = DataLoader(TensorDataset(pictures), batch_size=32, shuffle=True)
    model = VAE().to(device)
    optimizer = optim.Adam(model.parameters(), lr=2e-2)
    scheduler = optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.95)
    history = []
    for _ in range(12):
        total = 0.0
        for (x,) in loader:
            x = x.to(device)
            rebuilt, mu, logvar = model(x)
            divergence = -0.5 * torch.sum(1 + logvar - mu.square() - logvar.exp())
            loss = F.binary_cross_entropy(rebuilt, x, reduction="sum") + divergence
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        scheduler.step()
        history.append(total / len(loader.dataset))

    model.eval()
    with torch.inference_mode():
        ends = F.normalize(torch.randn(2, 4, device=device), dim=1)
        share = torch.linspace(0, 1, 5, device=device).unsqueeze(1)
        walk = model.decoder((1 - share) * ends[0] + share * ends[1])
        strip = (torch.cat(walk.unbind(0), dim=-1) * 255).round().to(torch.uint8)
    assert strip.shape == torch.Size([1, 8, 40])
    return history
