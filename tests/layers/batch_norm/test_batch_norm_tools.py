"""Freezing, pausing, updating and diagnosing the BatchNorms of a model."""

import copy

import numpy as np
import pytest
from batch_norm_reference import close, host

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset


def net(dropout=0.0, **options):
    return nn.Sequential(
        nn.Linear(6, 12), nn.BatchNorm(12, **options), nn.ReLU(), nn.Dropout(dropout),
        nn.Linear(12, 12), nn.BatchNorm(12, **options), nn.ReLU(), nn.Linear(12, 2),
    )  # fmt: skip


def snapshot(model):
    values = {name: value.tolist() for name, value in model.state_dict().items()}
    modes = [(m.training, sorted(vars(m))) for m in model.modules()]
    return values, modes, [(p.requires_grad, p.grad is None) for p in model.parameters()]


def step(model, x):
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    optimizer.zero_grad()
    F.cross_entropy(model(x), (x[:, 0] > 0).long()).backward()
    optimizer.step()


@pytest.mark.parametrize("parameters", [True, False])
def test_freezing_survives_train(device, parameters):
    model, x = net(), tn.randn(8, 6)
    step(model, x)  # which leaves gradients behind
    assert nn.freeze_batch_norm(model, parameters=parameters) is model
    model = copy.deepcopy(model).eval().train()
    before, first = snapshot(model[1])[0], model[0].weight.tolist()
    close(model(x), host(copy.deepcopy(model).eval()(x)), 0)
    step(model, x)
    changed = {name for name, value in snapshot(model[1])[0].items() if value != before[name]}
    assert changed == (set() if parameters else {"weight", "bias"})
    assert model[3].training and model[0].weight.tolist() != first
    nn.freeze_batch_norm(model, False)
    step(model, x)
    assert all(value != before[name] for name, value in snapshot(model[1])[0].items())


def test_frozen_parameters_do_not_move_on_old_gradients():
    model = net()
    step(model, tn.randn(8, 6))
    before = snapshot(nn.freeze_batch_norm(model)[1])
    optimizer = optim.SGD(model.parameters(), lr=0.1, weight_decay=0.1)
    optimizer.zero_grad(set_to_none=False)
    optimizer.step()
    assert snapshot(model[1]) == before


@pytest.mark.parametrize("kind", [nn.BatchNorm, nn.BatchRenorm, lambda n: nn.GhostBatchNorm(n, 4)])
def test_pausing_keeps_the_training_output_and_the_buffers(device, kind):
    layer, x = kind(3), tn.randn(8, 3) + 1
    before = snapshot(layer)
    with pytest.raises(KeyError), nn.pause_batch_norm_updates(layer):
        with nn.pause_batch_norm_updates(layer):
            layer(x)
        paused = layer(x)
        close(layer.eval()(x), host(x), 1e-4)
        layer.train()
        raise KeyError
    assert snapshot(layer) == before
    close(layer(x), host(paused), 0)
    assert layer.num_batches_tracked.item() == 1


@pytest.mark.parametrize("sizes", [[20], [9, 1, 0, 10], [1] * 20], ids=["whole", "unequal", "rows"])
@pytest.mark.parametrize("unbiased", [True, False])
def test_update_gives_what_one_batch_of_all_the_data_would(device, sizes, unbiased):
    model, x = net(0.5, momentum=1, unbiased=unbiased).double(), tn.randn(20, 6).double() + 100
    whole = copy.deepcopy(model)
    whole[3].eval()
    whole(x)
    model[4].eval()
    modes = [m.training for m in model.modules()]
    nn.update_batch_norm(model, ((part, "label") for part in x.split(sizes)))
    for i in (1, 5):
        close(model[i].running_mean, host(whole[i].running_mean), 1e-11)
        close(model[i].running_var, host(whole[i].running_var), 1e-11)
        assert model[i].num_batches_tracked.item() == len(sizes)
    assert [m.training for m in model.modules()] == modes


def test_update_in_one_pass(device):
    model, batches, calls = net().double(), tn.randn(20, 6).double().split([5, 15]), []
    with nn.pause_batch_norm_updates(model):
        inputs = np.concatenate([host(model[:5](batch)) for batch in batches])
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    nn.update_batch_norm(model, batches, one_pass=True)
    assert len(calls) == 2
    close(model[5].running_mean, inputs.mean(0), 1e-13)
    close(model[5].running_var, inputs.var(0, ddof=1), 1e-13)


def test_update_follows_masks_and_skips_frozen_and_unused_layers(device):
    model = nn.ModuleList([nn.BatchNorm(2, axis=-1) for _ in range(3)])
    nn.freeze_batch_norm(model[0])
    before = [snapshot(model[i]) for i in (0, 2)]
    x, mask = tn.randn(6, 5, 2) + 3, tn.rand(6, 5) < 0.7
    mask[:2] = False
    x[~mask] = float("nan")
    batches = [{"input": x[i : i + 2], "mask": mask[i : i + 2]} for i in (0, 2, 4)]
    nn.update_batch_norm(model, batches, forward=lambda b: model[1](model[0](**b), b["mask"]))
    valid = host(x)[host(mask)] / np.sqrt(1 + 1e-5)
    close(model[1].running_mean, valid.mean(0), 1e-6)
    close(model[1].running_var, valid.var(0, ddof=1), 1e-6)
    assert [snapshot(model[i]) for i in (0, 2)] == before


def test_update_takes_data_as_users_bring_it(device):
    x = np.random.default_rng(0).normal(2, 3, (10, 4))
    loader = DataLoader(TensorDataset(x, np.arange(10)), 3, shuffle=True)
    for batches in (x, [x[:3], x[3:]], loader, tn.tensor(x)):
        layer = nn.BatchNorm(4)
        nn.update_batch_norm(layer, batches)
        close(layer.running_var, x.var(0, ddof=1), 0, rtol=1e-6)


@pytest.mark.parametrize(
    "batches, error, message",
    [
        (lambda: [], ValueError, "no batches"),
        (lambda: [tn.ones(1, 6)], ValueError, "layer '1' needs two or more"),
        (lambda: [tn.randn(4, 6), tn.full((4, 6), np.nan)], ValueError, "finite"),
        (lambda: [tn.randn(4, 6), tn.randn(4, 5)], ValueError, "5"),
        (lambda: [{"x": tn.randn(4, 6)}], TypeError, "forward="),
    ],
)
def test_a_failed_update_changes_nothing(batches, error, message):
    model = net()
    before = snapshot(model)
    with pytest.raises(error, match=message):
        nn.update_batch_norm(model, batches())
    assert snapshot(model) == before


def data(count=40, rows=64):
    return [tn.randn(rows, 6) for _ in range(count)]


def seen(model, batches):
    """`model`, after its running statistics have followed `batches`."""
    with tn.no_grad():
        for batch in batches:
            model(batch)
    return model


def sorted_batches():
    x = tn.randn(6400, 6) + 2 * tn.randn(6400, 1)
    return list(x[np.argsort(host(x).sum(1))].split(64))


def with_dead_channels():
    model = net()
    with tn.no_grad():
        model[0].weight[:3] = 0
    return seen(model, data(100)), data()


def with_nan():
    model = seen(net(), data(100))
    model[5].running_var[0] = float("nan")
    return model, data()


def frozen_on_other_data():
    return nn.freeze_batch_norm(seen(net(), data(100))), [x + 2 for x in data()]


FAULTS = {  # how to plant each, and a layer that must show it
    "too few updates": (lambda: (seen(net(momentum=0.01), data(20)), data()), "1"),
    "stale": (lambda: (seen(net(), data(100)), [2 * x + 1 for x in data()]), "1"),
    "dropout": (lambda: (seen(net(0.5), data(100)), data()), "5"),
    "unshuffled": (lambda: (seen(net(), sorted_batches()), sorted_batches()), "1"),
    "high momentum": (lambda: (seen(net(momentum=0.99), data()), data()), "1"),
    "small batches": (lambda: (seen(net(), data(100, 4)), data(100, 4)), "1"),
    "no running statistics": (lambda: (net(track_running_stats=False), data()), "1"),
    "dead channels": (with_dead_channels, "1"),
    "not finite": (with_nan, "5"),
    "frozen": (frozen_on_other_data, "1"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("seed", range(3))
def test_diagnosis_names_the_planted_fault_and_no_other(fault, seed):
    tn.manual_seed(seed)
    plant, layer = FAULTS[fault]
    model, batches = plant()
    before, random_state = repr(snapshot(model)), repr(tn.get_rng_state())
    diagnosis = nn.diagnose_batch_norm(model, iter(batches))
    assert diagnosis[layer].findings == (fault,)
    assert {finding for row in diagnosis.values() for finding in row.findings} == {fault}
    assert f"\n{fault}: " in str(diagnosis)
    assert (repr(snapshot(model)), repr(tn.get_rng_state())) == (before, random_state)


@pytest.mark.parametrize("fault", ["too few updates", "stale", "dropout"])
def test_the_advice_to_update_cures(fault):
    model, batches = FAULTS[fault][0]()
    nn.update_batch_norm(model, batches)
    diagnosis = nn.diagnose_batch_norm(model, batches)
    assert [(row.findings, row.initial_weight) for row in diagnosis.values()] == [((), 0)] * 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rows, count", [(16, 30), (64, 1), (64, 30), (512, 30)])
def test_a_healthy_model_has_no_findings(seed, rows, count):
    tn.manual_seed(seed)
    model = net()
    for batch in data(100, rows):
        step(model, batch)
    diagnosis = nn.diagnose_batch_norm(model, [*data(count, rows), *data(count // 30, 1)])
    assert [row.findings for row in diagnosis.values()] == [(), ()]
    assert str(diagnosis).endswith("No fault found.")


def test_the_figures_of_a_diagnosis(device):
    layer = nn.BatchNorm(3, eps=1e-12, momentum=0.25)
    layer.num_batches_tracked.fill_(2)
    x = tn.tensor([[1.0, -5, 7], [5, -1, 7]]).reshape(2, 3, 1).repeat(2, 1, 5)
    (row,) = nn.diagnose_batch_norm(layer, [x, x]).values()
    assert row[:5] == pytest.approx((1.5, 4, 20, 1, 0.75**2))


def test_diagnosis_counts_the_values_in_a_ghost_batch():
    diagnosis = nn.diagnose_batch_norm(seen(nn.GhostBatchNorm(6, 4), data()), data())
    assert (diagnosis[""].values, diagnosis[""].findings) == (4, ("small batches",))


def test_diagnosis_needs_a_batch_norm():
    with pytest.raises(ValueError, match="no BatchNorm ran in this Linear"):
        nn.diagnose_batch_norm(nn.Linear(6, 2), data(1))


def test_images_whose_pixels_are_alike_are_not_taken_for_a_fault():
    def images(count):
        return [tn.randn(4, 3, 1, 1) + 0.1 * tn.randn(4, 3, 8, 8) for _ in range(count)]

    (row,) = nn.diagnose_batch_norm(seen(nn.BatchNorm2d(3), images(100)), images(30)).values()
    assert (row.values, row.findings) == (256, ())


@pytest.mark.parametrize("keys", [(0, 1), ("a", "b")])
def test_an_input_of_two_tensors_keeps_its_structure(keys):
    class Difference(nn.BatchNorm1d):
        def forward(self, pair):
            return super().forward(pair[keys[0]] - pair[keys[1]])

    parts = [tn.tensor([[5.0], [7.0]], tn.float64), tn.ones(2, 1)]
    model, pair = Difference(1), parts if keys[0] == 0 else dict(zip(keys, parts, strict=True))
    nn.update_batch_norm(model, [(pair, tn.zeros(2))])
    assert model.running_mean.item() == 5
