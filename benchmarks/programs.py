"""Training steps as people write them, with no BatchNorm. Each model computes its own loss.

Every function takes the library, tinynet or torch, with its layers and its functional module.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Draw = Callable[[np.random.Generator], np.ndarray]


class Program(NamedTuple):
    build: Callable[[Any, Any, Any], Any]  # to a module whose forward(x, y) gives the loss
    x: Draw
    y: Draw
    optimizer: str = "Adam"


def normal(*shape: int) -> Draw:
    return lambda random: random.standard_normal(shape, np.float32)


def uniform(*shape: int) -> Draw:
    return lambda random: random.random(shape, np.float32)


def ids(high: Any, *shape: int) -> Draw:
    return lambda random: random.integers(high, size=shape)


def stack_of(nn: Any, activation: Any, *sizes: int) -> Any:
    layers = []
    for before, after in zip(sizes, sizes[1:], strict=False):
        layers += [nn.Linear(before, after), activation()]
    return nn.Sequential(*layers[:-1])


def pinn(tn: Any, nn: Any, F: Any) -> Any:
    class Burgers(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = stack_of(nn, nn.Tanh, 2, 40, 40, 40, 1)

        def forward(self, x: Any, t: Any) -> Any:
            def slope(u: Any, along: Any) -> Any:
                return tn.autograd.grad(u, along, tn.ones_like(u), create_graph=True)[0]

            x, t = x.detach().requires_grad_(), t.detach().requires_grad_()
            u = self.net(tn.cat([x, t], 1))
            u_x = slope(u, x)
            residual = slope(u, t) + u * u_x - 0.01 / math.pi * slope(u_x, x)
            return (residual**2).mean()

    return Burgers()


def loop(tn: Any, nn: Any, F: Any) -> Any:
    class Recurrent(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.read, self.recur = nn.Linear(32, 256), nn.Linear(64, 256, bias=False)
            self.head = nn.Linear(64, 10)

        def forward(self, x: Any, labels: Any) -> Any:
            gates = self.read(x)
            h = c = x.new_zeros(len(x), 64)
            for t in range(x.shape[1]):
                i, f, g, o = (gates[:, t] + self.recur(h)).chunk(4, 1)
                c = tn.sigmoid(f) * c + tn.sigmoid(i) * tn.tanh(g)
                h = tn.sigmoid(o) * tn.tanh(c)
            return F.cross_entropy(self.head(h), labels)

    return Recurrent()


def recurrent(kind: str, inputs: int, hidden: int, **options: Any) -> Callable[..., Any]:
    def build(tn: Any, nn: Any, F: Any) -> Any:
        class Classifier(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.read = getattr(nn, kind)(inputs, hidden, batch_first=True, **options)
                self.head = nn.Linear(hidden * (2 if self.read.bidirectional else 1), 10)

            def forward(self, x: Any, labels: Any) -> Any:
                output, _ = self.read(x)
                return F.cross_entropy(self.head(output[:, -1]), labels)

        return Classifier()

    return build


def vae(tn: Any, nn: Any, F: Any) -> Any:
    class Autoencoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encode = nn.Linear(784, 400)
            self.mean, self.log_var = nn.Linear(400, 20), nn.Linear(400, 20)
            self.decode = stack_of(nn, nn.ReLU, 20, 400, 784)

        def forward(self, x: Any, _: Any) -> Any:
            h = F.relu(self.encode(x))
            z = mean = self.mean(h)
            log_var = self.log_var(h)
            if self.training:
                z = mean + tn.randn_like(mean) * tn.exp(0.5 * log_var)
            error = F.binary_cross_entropy(tn.sigmoid(self.decode(z)), x, reduction="sum")
            return error - 0.5 * tn.sum(1 + log_var - mean.pow(2) - log_var.exp())

    return Autoencoder()


def unet(tn: Any, nn: Any, F: Any) -> Any:
    def block(before: int, after: int) -> Any:
        layers = []
        for inputs in (before, after):
            layers += [nn.Conv2d(inputs, after, 3, padding=1), nn.GroupNorm(4, after), nn.SiLU()]
        return nn.Sequential(*layers)

    class Segmenter(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.down, self.middle, self.up = block(3, 16), block(16, 32), block(48, 16)
            self.head = nn.Conv2d(16, 4, 1)

        def forward(self, x: Any, labels: Any) -> Any:
            fine = self.down(x)
            coarse = self.middle(F.max_pool2d(fine, 2))
            grown = F.interpolate(coarse, scale_factor=2, mode="bilinear")
            return F.cross_entropy(self.head(self.up(tn.cat([fine, grown], 1))), labels)

    return Segmenter()


def factors(tn: Any, nn: Any, F: Any) -> Any:
    class Recommender(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.users, self.items = nn.Embedding(20_000, 32), nn.Embedding(5_000, 32)

        def forward(self, pairs: Any, liked: Any) -> Any:
            scores = (self.users(pairs[:, 0]) * self.items(pairs[:, 1])).sum(1)
            return F.binary_cross_entropy_with_logits(scores, liked)

    return Recommender()


def wide(tn: Any, nn: Any, F: Any) -> Any:
    class Classifier(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = stack_of(nn, nn.ReLU, 1024, 2048, 2048, 1000)

        def forward(self, x: Any, labels: Any) -> Any:
            return F.cross_entropy(self.net(x), labels)

    return Classifier()


def gpt(depth: int, length: int) -> Callable[[Any, Any, Any], Any]:
    def build(tn: Any, nn: Any, F: Any) -> Any:
        class Block(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.norm, self.qkv = nn.LayerNorm(128), nn.Linear(128, 384)
                self.mix = nn.Linear(128, 128)
                self.mlp = nn.Sequential(nn.LayerNorm(128), stack_of(nn, nn.GELU, 128, 512, 128))

            def forward(self, x: Any) -> Any:
                parts = self.qkv(self.norm(x)).split(128, 2)
                q, k, v = (part.view(len(x), -1, 4, 32).transpose(1, 2) for part in parts)
                heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
                x = x + self.mix(heads.transpose(1, 2).contiguous().view(x.shape))
                return x + self.mlp(x)

        class Language(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.tokens, self.places = nn.Embedding(65, 128), nn.Embedding(length, 128)
                blocks = [Block() for _ in range(depth)]
                self.net = nn.Sequential(*blocks, nn.LayerNorm(128), nn.Linear(128, 65))

            def forward(self, tokens: Any, following: Any) -> Any:
                x = self.tokens(tokens) + self.places(tn.arange(length, device=tokens.device))
                return F.cross_entropy(self.net(x).view(-1, 65), following.view(-1))

        return Language()

    return build


PROGRAMS = {
    "pinn": Program(pinn, normal(2000, 1), uniform(2000, 1)),
    "loop": Program(loop, normal(32, 100, 32), ids(10, 32)),
    "lstm": Program(recurrent("LSTM", 32, 128, num_layers=2), normal(32, 100, 32), ids(10, 32)),
    "gru": Program(recurrent("GRU", 23, 75, bidirectional=True), normal(19, 61, 23), ids(10, 19)),
    "vae": Program(vae, uniform(128, 784), ids(1, 1)),
    "unet": Program(unet, normal(8, 3, 64, 64), ids(4, 8, 64, 64)),
    "factors": Program(factors, ids([20_000, 5_000], 2048, 2), uniform(2048)),
    "wide": Program(wide, normal(512, 1024), ids(1000, 512)),
    "gpt": Program(gpt(4, 64), ids(65, 12, 64), ids(65, 12, 64), "AdamW"),
    "gpt-long": Program(gpt(2, 1024), ids(65, 2, 1024), ids(65, 2, 1024), "AdamW"),
}
