"""Whatever a user does between the steps, a compiled run matches an eager one."""

import copy
import random
from types import SimpleNamespace

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim

OPTIMIZERS = [
    lambda parameters: optim.Adam(parameters, 0.01),
    lambda parameters: optim.AdamW(parameters, 0.01),
    lambda parameters: optim.SGD(parameters, 0.05, momentum=0.9, dampening=0.1),
    lambda parameters: optim.RMSprop(parameters, 0.003),
    lambda parameters: optim.Adagrad(parameters, 0.01),
]


class Run:
    """A model, an optimizer, a step, and the events that can befall them."""

    def __init__(self, seed, wrap):
        tn.manual_seed(seed)
        self.random = random.Random(seed)
        self.model = model = nn.Sequential(
            nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 8),
            nn.BatchNorm1d(8, momentum=[0.1, None][seed % 2]), nn.Tanh(), nn.Dropout(0.2),
            nn.Linear(8, 3),
        ).double()  # fmt: skip
        self.optimizer = optimizer = OPTIMIZERS[seed % len(OPTIMIZERS)](model.parameters())
        self.args = args = SimpleNamespace(noise=0.1, zeroes=True, clips=False)
        self.config = config = {"penalty": 0.01}
        self.weights = weights = tn.ones(3).double()
        scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.99)
        smoothing, average = 0.0, tn.zeros(()).double()

        def step(x, y):
            nonlocal average
            if args.zeroes:
                optimizer.zero_grad()
            scores = model(x + args.noise * tn.randn_like(x))
            loss = F.cross_entropy(scores, y, weights, label_smoothing=smoothing)
            loss = loss + config["penalty"] * scores.square().mean()
            loss.backward()
            if args.clips:
                nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            scheduler.step()
            average = 0.9 * average + 0.1 * loss.detach()
            return {"loss": loss.detach(), "average": average, "chosen": scores.argmax(1)}

        def set_smoothing(value):
            nonlocal smoothing
            smoothing = value

        self.step, self.set_smoothing = wrap(step), set_smoothing
        self.batch, self.strided, self.handles, self.saved = 6, False, [], None

    def train(self, bad_label=False):
        x, y = tn.randn(self.batch, 1, 4, 4).double(), tn.randint(3, (self.batch,))
        if bad_label:
            y[0] = 3
        return self.step(x.transpose(2, 3) if self.strided else x, y)

    def snapshot(self):
        grads = [None if p.grad is None else p.grad.clone() for p in self.model.parameters()]
        states = self.model.state_dict(), self.optimizer.state_dict()
        return copy.deepcopy([*states, grads, tn.get_rng_state()])

    def on_rate(self):
        self.optimizer.param_groups[0]["lr"] *= self.random.uniform(0.5, 1.5)

    def on_decay(self):
        self.optimizer.param_groups[0]["weight_decay"] = self.random.choice([0, 0.1])

    def on_option(self):
        group = self.optimizer.param_groups[0]
        name = self.random.choice([x for x in ("maximize", "amsgrad", "centered") if x in group])
        group[name] = not group[name]

    def on_momentum(self):
        group = self.optimizer.param_groups[0]
        group["momentum"] = 0.0 if group.get("momentum") else 0.5

    def on_forgotten_state(self):
        self.optimizer.state.pop(self.model[4].weight, None)

    def on_new_moments(self):
        state = self.optimizer.state[self.model[8].weight]
        for name, value in state.items():
            if not isinstance(value, tn.Tensor):
                state[name] = value + 3
            elif self.random.random() < 0.5:
                state[name] = value * 2
            else:
                value.data = value * 2

    def on_mode(self):
        layer = self.random.choice(list(self.model.modules()))
        layer.train(not layer.training)

    def on_attribute(self):
        self.model[7].p, self.model[1].eps = self.random.random() / 2, self.random.random()

    def on_hook(self):
        factor = self.random.uniform(0.5, 1)
        layer = self.random.choice(list(self.model))
        self.handles.append(layer.register_forward_hook(lambda _, args, y: y * factor))

    def on_gradient_hook(self):
        if (weight := self.model[8].weight).requires_grad:
            self.handles.append(weight.register_hook(lambda grad: grad * 0.5))

    def on_unhook(self):
        while self.handles:
            self.handles.pop().remove()

    def on_closure(self):
        self.set_smoothing(self.random.uniform(0, 0.3))

    def on_namespace(self):
        self.args.noise = self.random.random()

    def on_item(self):
        self.config["penalty"] = self.random.random()

    def on_tensor(self):
        self.weights[0] = self.random.uniform(0.5, 2)

    def on_accumulation(self):
        self.args.zeroes = not self.args.zeroes

    def on_clipping(self):
        self.args.clips = not self.args.clips

    def on_zero_grad(self):
        self.model.zero_grad(set_to_none=self.random.random() < 0.5)

    def on_batch(self):
        self.batch, self.strided = self.random.choice([4, 6]), self.random.random() < 0.5

    def on_freeze(self):
        layer = self.model[self.random.choice([0, 1, 4, 5])]
        layer.requires_grad_(not layer.weight.requires_grad)

    def on_replace(self):
        self.model[6] = self.random.choice([nn.Tanh, nn.ReLU, nn.SiLU])()

    def on_new_head(self):
        self.model[8] = nn.Linear(8, 3).double()
        self.optimizer.add_param_group({"params": self.model[8].parameters()})
        self.optimizer.param_groups[-1]["initial_lr"] = 0.01

    def on_data(self):
        self.model[4].weight.data = self.model[4].weight.data * 0.9

    def on_checkpoint(self):
        if self.saved and len(self.saved[1]["param_groups"]) == len(self.optimizer.param_groups):
            self.model.load_state_dict(self.saved[0])
            self.optimizer.load_state_dict(self.saved[1])
        self.saved = self.snapshot()

    def on_seed(self):
        tn.manual_seed(self.random.randrange(100))

    def on_bad_label(self):
        with pytest.raises(IndexError) as raised:
            self.train(bad_label=True)
        return str(raised.value)


EVENTS = sorted(name for name in vars(Run) if name.startswith("on_"))


def history(seed, wrap):
    run, seen = Run(seed, wrap), []
    for event in random.Random(seed).choices(EVENTS, k=8):
        seen += [run.train() for _ in range(run.random.choice([1, 5, 6]))]
        seen += [event, getattr(run, event)(), run.snapshot()]
    return seen + [run.train(), run.snapshot()], run.step


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    if isinstance(wanted, dict):
        assert_same(list(found.items()), list(wanted.items()))
    elif isinstance(wanted, list | tuple):
        for a, b in zip(found, wanted, strict=True):
            assert_same(a, b)
    elif isinstance(wanted, tn.Tensor):
        np.testing.assert_allclose(found.detach().numpy(), wanted.detach().numpy(), 1e-9, 1e-12)
    else:
        assert found == wanted


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "seed", [*range(15), *[pytest.param(seed, marks=pytest.mark.slow) for seed in range(15, 100)]]
)
def test_a_compiled_run_matches_an_eager_one(seed):
    found, step = history(seed, tn.compile)
    assert step.tape is not None
    assert_same(found, history(seed, lambda function: function)[0])
