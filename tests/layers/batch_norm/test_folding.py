"""nn.fold_batch_norm."""

import types

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.core.tensor import tensors_in


def trained(model):
    for name, x in model.state_dict().items():
        if x.is_floating_point():
            x.copy_(0.5 + tn.rand(x.shape) if "var" in name else tn.randn(x.shape))
    return model


def norms(model):
    return sum(isinstance(module, nn.BatchNorm) for module in model.modules())


def check(model, shape, left):
    """Folding leaves this many BatchNorms, the original as it was, and the output the same."""
    model = trained(model).double()
    before = {name: x.tolist() for name, x in model.state_dict().items()}
    folded = nn.fold_batch_norm(model, tn.randn(2, *shape).double())
    assert {name: x.tolist() for name, x in model.state_dict().items()} == before
    assert model.training and not any(module.training for module in folded.modules())
    assert norms(folded) == left
    x = tn.randn(3, *shape).double()
    for found, expected in zip(tensors_in(folded(x)), tensors_in(model.eval()(x)), strict=True):
        np.testing.assert_allclose(found.tolist(), expected.tolist(), rtol=1e-10, atol=1e-10)
    return folded


def test_the_bias_is_folded_too(device):
    model = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1d(1, eps=0))
    for x, value in ((model[0].weight, 1), (model[0].bias, 1), (model[1].running_var, 4)):
        x.data.fill_(value)
    folded = nn.fold_batch_norm(model, [[1.0]])
    state = {name: x.item() for name, x in folded.state_dict().items()}
    assert state == {"0.weight": 0.5, "0.bias": 0.5}
    assert folded[0].weight.dtype == folded[0].bias.dtype == tn.float32


@pytest.mark.parametrize(
    ("layers", "shape", "left"),
    [
        ("nn.Conv2d(4, 6, 3, bias=False), nn.BatchNorm2d(6), nn.ReLU()", (4, 4, 4), 0),
        ("nn.Conv2d(4, 6, 1, groups=2), nn.BatchNorm2d(6, affine=False)", (4, 2, 2), 0),
        ("nn.Conv2d(2, 2, 3, 1, 1, padding_mode='reflect'), nn.BatchNorm(2)", (2, 3, 3), 0),
        ("nn.ConvTranspose2d(4, 6, 2, 2, groups=2), nn.BatchNorm2d(6)", (4, 2, 2), 0),
        ("nn.Conv1d(2, 3, 2), nn.BatchNorm(3, activation='relu', scale=False)", (2, 4), 0),
        ("nn.Linear(3, 3), nn.BatchNorm(3, axis=-1, bias=False)", (3, 3), 0),
        ("nn.Linear(3, 3), nn.BatchRenorm(3), nn.Linear(3, 3), nn.GhostBatchNorm(3)", (3,), 0),
        ("nn.Linear(3, 3), nn.BatchNorm(3), nn.BatchNorm(3)", (3,), 1),
        ("nn.Linear(3, 3), nn.BatchNorm1d(3)", (3, 3), 1),  # along another axis
        ("nn.Conv1d(3, 3, 1), nn.BatchNorm((3, 3))", (3, 3), 1),
        ("nn.Linear(3, 3), nn.ReLU(inplace=True), nn.BatchNorm(3)", (3,), 1),
        ("nn.Linear(3, 3), nn.BatchNorm(3, track_running_stats=False)", (3,), 1),
        ("nn.BatchNorm(3), nn.Linear(3, 3)", (3,), 1),
    ],
)
def test_sequential(layers, shape, left, main_device):
    check(eval(f"nn.Sequential({layers})"), shape, left)


class Net(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body
        self.fc, self.other, self.norm = nn.Linear(3, 3, False), nn.Linear(3, 3), nn.BatchNorm(3)
        self.plain_list = [self.norm]

    def forward(self, x):
        return self.body(self, x)


def residual(m, x):
    out = m.norm(m.fc(x))
    out += x
    return out.relu_()


def adds_in_between(m, x):
    out = m.fc(x)
    out += x
    return m.norm(out)


def writes_through_a_view(m, x):
    out = m.fc(x)
    out[:, 0].zero_()
    return m.norm(out)


def keeps_it(m, x):
    m.features = m.fc(x)
    return m.norm(m.features)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (residual, 0),
        (lambda m, x: m.norm(m.fc(x.view(x.size(0), -1)), residual=x), 0),
        (lambda m, x: m.plain_list[0](m.fc(x)), 0),
        (lambda m, x: m.norm(m.fc(x)) - m.norm(m.fc(x * x)), 0),
        (adds_in_between, 1),
        (writes_through_a_view, 1),
        (keeps_it, 1),
        (lambda m, x: m.norm(y := m.fc(x)) + y, 1),
        (lambda m, x: m.norm(y := m.fc(x), residual=y), 1),
        (lambda m, x: (y := m.fc(x), m.norm(y)), 1),
        (lambda m, x: types.SimpleNamespace(a=(y := m.fc(x)), b=m.norm(y)), 1),
        (lambda m, x: m.norm(m.fc(x)) + m.fc(x), 1),
        (lambda m, x: m.norm(m.fc(x)) + m.norm(m.other(x)), 1),
        (lambda m, x: m.norm(m.fc(x)) @ m.fc.weight.T, 1),
        (lambda m, x: (m.norm(m.fc(x)), m.norm.running_mean), 1),
        (lambda m, x: m.norm(F.linear(x, m.fc.weight)), 1),
        (lambda m, x: F.batch_norm(m.fc(x), m.norm.running_mean, m.norm.running_var), 1),
        (lambda m, x: m.norm(m.fc(x), mask=x[:, 0] > 0), 1),
    ],
)
def test_hand_written_forward(body, left):
    check(Net(body), (3,), left)


def test_tied_weights_hooks_and_subclasses_are_left_alone():
    tied = Net(lambda m, x: m.other(m.norm(m.fc(x))))
    tied.other.weight = tied.fc.weight
    check(tied, (3,), 1)

    hooked = Net(residual)
    hooked.norm.register_forward_pre_hook(lambda module, args: None)
    check(hooked, (3,), 1)

    class Doubled(nn.BatchNorm):
        def forward(self, x):
            return 2 * super().forward(x)

    class Halved(nn.BatchNorm):
        def normalize(self, *args):
            return super().normalize(*args) / 2

    check(nn.Sequential(nn.Linear(3, 3), Doubled(3), nn.Linear(3, 3), Halved(3)), (3,), 2)


@pytest.mark.parametrize(
    "body",
    [
        lambda m, x: m.norm(m.fc(x)) if x.sum() > 0 else m.fc(x),
        lambda m, x: m.norm(y := m.fc(x)) + tn.tensor(y.detach().numpy()),
    ],
)
def test_a_model_that_reads_values_is_left_whole(body):
    with pytest.warns(UserWarning, match=r"nothing was folded.*test_folding.py:\d+"):
        check(Net(body), (3,), 1)


def test_what_the_trace_cannot_see_is_caught_by_the_output():
    model = trained(Net(lambda m, x: m.norm(m.fc(x)) * (1 if m.fc.bias is None else 2)))
    with pytest.raises(RuntimeError, match="changed the output"):
        nn.fold_batch_norm(model, tn.ones(1, 3))


def test_a_channel_without_variance_gives_its_bias():
    model = trained(nn.Sequential(nn.Linear(1, 2), nn.BatchNorm(2, eps=0))).eval()
    model[1].running_var[0] = 0
    x = tn.randn(3, 1)
    assert tn.allclose(nn.fold_batch_norm(model, x)(x), model(x), atol=1e-6)


def test_a_mask_after_folding_raises():
    folded = nn.fold_batch_norm(Net(residual), tn.ones(1, 3))
    with pytest.raises(ValueError, match="mask"):
        folded.norm(tn.ones(1, 3), tn.ones(1).bool())


@pytest.mark.parametrize(
    ("name", "axes"), [("Conv", 3), ("ConvTranspose", 1), ("ConvTranspose", 3)]
)
def test_convolutions_of_one_and_three_axes_fold(name, axes):
    layer, x = getattr(nn, f"{name}{axes}d")(2, 4, 2, groups=2), tn.randn(3, 2, *[3] * axes)
    model = nn.Sequential(layer, nn.BatchNorm(4, momentum=1))
    model(x)
    folded = nn.fold_batch_norm(model.eval(), x)
    assert list(folded.state_dict()) == ["0.weight", "0.bias"]
    assert tn.allclose(folded(x), model(x), atol=1e-5)
