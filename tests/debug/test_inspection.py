"""tn.summary, tn.detect_anomaly and tn.profile."""

import math

import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn


def rows(table):
    return [" ".join(line.split()) for line in table.splitlines()]


def test_summary_lists_every_layer_and_changes_nothing(main_device):
    model = nn.Sequential(
        nn.Conv2d(1, 100, 3), nn.BatchNorm2d(100), nn.ReLU(), nn.Sequential(nn.Dropout())
    )
    model[1].requires_grad_(False)
    example = tn.randn(2, 1, 4, 5)
    state = tn.get_rng_state()
    table = tn.summary(model, example)
    assert rows(table) == [
        "Layer Type Output Parameters",
        "0 Conv2d (2, 100, 2, 3) 1,000",
        "1 BatchNorm2d (2, 100, 2, 3) 200",
        "2 ReLU (2, 100, 2, 3) 0",
        "3.0 Dropout (2, 100, 2, 3) 0",
        "1,200 parameters, 1,000 of them trainable",
    ]
    assert repr(table) == table and tn.equal(state, tn.get_rng_state())
    assert model[1].training and model[1].num_batches_tracked.item() == 0


def test_summary_counts_each_parameter_once():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = nn.Parameter(tn.ones(1))
            self.spare, self.fc = nn.Linear(2, 2), nn.Linear(2, 2)
            self.spare.weight = self.fc.weight

        def forward(self, a, b):
            return self.fc(a) * self.scale, self.fc(b)

    assert rows(tn.summary(Net(), (tn.ones(1, 2), [1.0, 2.0])))[1:] == [
        "fc Linear (1, 2) 6",
        "fc Linear (2,) 0",
        "(model) Net (1, 2), (2,) 1",
        "spare Linear not called 2",
        "9 parameters, 9 of them trainable",
    ]


def test_a_failed_summary_leaves_no_trace():
    model = nn.Linear(2, 2)
    with pytest.raises(ValueError, match="linear"):
        tn.summary(model, tn.ones(1, 3))
    assert model.training and not model._forward_hooks
    with pytest.raises(TypeError, match="summary: the example must be an input"):
        tn.summary(model, (1, 2))


def test_the_op_and_line_of_a_forward_nan(main_device):
    x = tn.tensor([1.0, -1.0])
    message = r"log made a NaN at .*test_inspection.py:\d+\n    \(x \* 2\).log\(\).sum\(\)$"
    with pytest.raises(RuntimeError, match=message), tn.detect_anomaly():
        (x * 2).log().sum()
    assert x.log().isnan().any()  # off again


def test_a_write_in_place_is_blamed_for_its_own_nan():
    with pytest.raises(RuntimeError, match="div_ made a NaN"), tn.detect_anomaly():
        tn.zeros(2).div_(0)


def test_a_nan_in_the_data_is_not_blamed_on_the_op():
    x = tn.tensor([[math.nan]])
    with tn.detect_anomaly():
        assert tn.where(x.isnan(), 0, x).item() == 0
        with pytest.raises(RuntimeError, match="linear was given a NaN"):
            nn.Linear(1, 1)(x)


def test_a_backward_nan_leads_to_its_forward_line(main_device):
    x = tn.zeros(2, requires_grad=True)
    with tn.detect_anomaly():
        root = x.sqrt()
        loss = (root * 0).sum()
        with pytest.raises(RuntimeError, match=r"gradient of sqrt made a NaN at .*\n +root = x.sq"):
            loss.backward()
    assert x.grad is None


def test_a_composite_op_answers_for_its_parts():
    x = tn.zeros(1, 2, requires_grad=True)
    with tn.detect_anomaly():
        unit = F.normalize(x, eps=1e-30)
        with pytest.raises(RuntimeError, match="gradient of normalize made a NaN.*\n +unit ="):
            unit.backward(tn.full((1, 2), math.inf))


def test_functions_and_graphs_from_outside():
    class Broken(tn.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: grad * math.nan)

    x = tn.ones((), requires_grad=True)
    outside = Broken.apply(x)
    with tn.detect_anomaly():
        with pytest.raises(RuntimeError, match=r"gradient of Broken.*test_inspection.py:\d+"):
            Broken.apply(x).backward()
        with pytest.raises(RuntimeError, match="gradient of Broken.*outside detect_anomaly"):
            outside.backward()


def test_a_healthy_step_is_unchanged():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU())
    x, y, mask = tn.randn(5, 3), tn.randint(3, (5,)), tn.arange(4) == 3

    def gradient():
        loss = F.cross_entropy(model(x).masked_fill(mask, -math.inf), y)
        return tn.autograd.grad(loss, model[0].weight)[0]

    with tn.detect_anomaly():
        checked = gradient()
    assert tn.equal(checked, gradient())


def test_profile_counts_forward_and_backward_calls_beside_another_observer(main_device, capsys):
    x = tn.ones(3, requires_grad=True)
    with tn.profile(), tn.detect_anomaly():
        x.exp().exp().mean().backward()
        with pytest.raises(RuntimeError, match="log made a NaN"):
            tn.full((), -1.0).log()
    _, *ops, rest, total = [row.rsplit(maxsplit=3) for row in capsys.readouterr().out.splitlines()]
    calls = {name: int(count) for name, count, _, _ in ops}
    assert calls == {"exp": 2, "mean": 1, "exp backward": 2, "mean backward": 1}
    times = [float(row[-2]) for row in ops]
    assert times == sorted(times, reverse=True)
    assert sum(times) + float(rest[-2]) == pytest.approx(float(total[-2]), abs=0.01)
