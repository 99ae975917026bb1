"""tinynet.train.fit."""

import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tinynet as tn
from tinynet import data, optim
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.data import DataLoader, TensorDataset
from tinynet.optim import lr_scheduler
from tinynet.train import fit

EPOCHS, STEPS = 4, 4


class Noisy(TensorDataset):
    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + 0.01 * (random.random() + np.random.rand()), y


def accuracy(output, target):
    return (output.argmax(1) == target).float().mean()


def setup(schedule="cycle", seed=0, width=8):
    """Arguments for fit, which draw on every source of random numbers."""
    x = tn.tensor(np.random.default_rng(0).standard_normal((48, 3), np.float32))
    y = (x[:, 0] > 0).long()
    for reseed in (tn.manual_seed, random.seed, np.random.seed):
        reseed(seed)
    model = nn.Sequential(
        nn.Linear(3, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.2), nn.Linear(width, 2)
    )
    optimizer = optim.Adam(model.parameters(), lr=0.05)
    scheduler = {
        "cycle": lambda: lr_scheduler.OneCycleLR(optimizer, 0.1, EPOCHS * STEPS),
        "step": lambda: lr_scheduler.StepLR(optimizer, 3, 0.5),
        "plateau": lambda: lr_scheduler.ReduceLROnPlateau(optimizer, patience=1, threshold=0.99),
    }[schedule]()
    return dict(
        model=model,
        optimizer=optimizer,
        loss=F.cross_entropy,
        data=DataLoader(Noisy(x[:32], y[:32]), 8, True, generator=tn.Generator().manual_seed(seed)),
        epochs=EPOCHS,
        validation=DataLoader(TensorDataset(x[32:], y[32:]), 10),
        metrics={"accuracy": accuracy},
        scheduler=scheduler,
        progress=False,
    )


def bits(model):
    return [x.cpu().numpy().tobytes() for x in model.state_dict().values()]


def failing_at(step, failure):
    """A loss that passes through `failure` on that training step."""
    steps = iter(range(1, 10**6))

    def loss(output, target):
        value = F.cross_entropy(output, target)
        return failure(value) if output.requires_grad and next(steps) == step else value

    return loss


def test_it_is_the_plain_loop(main_device):
    run = setup("step")
    history = fit(**run)
    plain = setup("step")
    model, optimizer = plain["model"], plain["optimizer"]
    for _ in range(EPOCHS):
        losses = []
        for x, y in plain["data"]:
            optimizer.zero_grad()
            losses.append(F.cross_entropy(model(x), y))
            losses[-1].backward()
            optimizer.step()
        plain["scheduler"].step()
    assert bits(model) == bits(run["model"]) and run["model"].training
    x, y = plain["validation"].dataset.tensors
    assert {name: values[-1] for name, values in history.items() if name != "accuracy"} == {
        "loss": pytest.approx(tn.stack(losses).mean().item()),
        "val_loss": pytest.approx(F.cross_entropy(model.eval()(x), y).item(), rel=1e-5),
        "val_accuracy": pytest.approx(accuracy(model(x), y).item()),
        "lr": 0.025,
    }


@pytest.mark.parametrize("schedule", ["cycle", "step", "plateau"])
def test_resuming_gives_the_same_bits(schedule, tmp_path, main_device):
    whole, path = setup(schedule), tmp_path / "new folder" / "run.safetensors"
    history = fit(**whole)
    with pytest.raises(SystemExit):
        fit(**setup(schedule) | {"loss": failing_at(10, sys.exit)}, checkpoint=path)
    assert tn.load(path)["epoch"] == 2
    for _ in range(2):  # the second finds nothing left to do
        resumed = setup(schedule, seed=1)
        assert fit(**resumed, checkpoint=path) == history
        assert bits(resumed["model"]) == bits(whole["model"])


@pytest.mark.parametrize(
    "options",
    [
        lambda own: {"batch_size": 8, "sampler": data.RandomSampler(range(32), True, 20, own)},
        lambda own: {"batch_size": 8, "sampler": data.WeightedRandomSampler(range(32), 16)},
        lambda own: {"batch_size": 8, "sampler": data.DistributedSampler(range(32))},
        lambda own: {
            "batch_sampler": data.BatchSampler(data.SubsetRandomSampler(range(20), own), 8, True)
        },
    ],
)
def test_samplers_resume_exactly(options, tmp_path):
    def run(epochs, name, seed):
        arguments = setup("step", seed)
        loader = DataLoader(arguments["data"].dataset, **options(tn.Generator().manual_seed(seed)))
        return fit(**arguments | {"data": loader, "epochs": epochs}, checkpoint=tmp_path / name)

    run(2, "cut", seed=0)
    assert run(4, "cut", seed=1) == run(4, "whole", seed=0)


def test_each_epoch_of_a_distributed_sampler_has_its_own_order():
    seen, model = [], nn.Linear(1, 1)
    model.register_forward_pre_hook(lambda _, args: seen.append(tuple(args[0].flatten().tolist())))
    rows = TensorDataset(tn.randn(9, 1), tn.randn(9, 1))
    loader = DataLoader(rows, 9, sampler=data.DistributedSampler(rows))
    fit(model, optim.SGD(model.parameters()), F.mse_loss, loader, 3, progress=False)
    assert len(set(seen)) == 3


def test_a_stream_has_no_length():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(setup()["data"].dataset)

    assert len(fit(**setup() | {"data": DataLoader(Stream(), 8), "progress": True})["loss"]) == 4


@pytest.mark.parametrize("schedule", ["cycle", "step", "plateau"])
def test_a_stored_version_1_run_still_resumes(schedule, tmp_path):
    """The fixtures are the runs above, stopped after two epochs. They are never written again."""
    fixture = Path(__file__).parent / "fixtures" / f"fit_{schedule}_version_1.safetensors"
    resumed = fit(**setup(schedule, seed=1), checkpoint=shutil.copy(fixture, tmp_path))
    # How each run went on in the release that wrote them.
    whole = json.loads(fixture.with_name("fit_version_1_histories.json").read_text())[schedule]
    assert resumed["loss"] == pytest.approx(whole["loss"], rel=1e-3)
    assert resumed["lr"] == pytest.approx(whole["lr"])


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_process_resumes_to_the_same_file(tmp_path):
    def run(name, fatal_step):
        return subprocess.run(
            [sys.executable, __file__, tmp_path / name, str(fatal_step)]
        ).returncode

    assert [run("whole", 0), run("cut", 7), run("cut", 0)] == [0, -signal.SIGKILL, 0]
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "cut").read_bytes()


@pytest.mark.parametrize(
    ("step", "failure", "message"),
    [
        (6, lambda loss: loss * math.nan, "loss is nan at step 6, in epoch 2.*holds epoch 1"),
        (6, lambda loss: loss + math.inf, "loss is inf at step 6"),
        (8, lambda loss: (loss * 0).sqrt(), "parameters are not finite after step 8"),
    ],
)
def test_a_bad_step_stops_it_and_leaves_the_last_good_checkpoint(step, failure, message, tmp_path):
    fit(**setup() | {"epochs": 1}, checkpoint=tmp_path / "good")
    with pytest.raises(RuntimeError, match=message):
        fit(**setup() | {"loss": failing_at(step, failure)}, checkpoint=tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == (tmp_path / "good").read_bytes()


def test_a_bad_validation_loss_stops_it():
    with pytest.raises(RuntimeError, match="validation loss is nan after step 4"):
        fit(**setup() | {"validation": [(tn.full((2, 3), math.nan), [0, 1])], "metrics": None})


@pytest.mark.parametrize("tracks", [True, False])
def test_a_last_batch_of_one_row_is_skipped_for_batch_norm(tracks):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2, track_running_stats=tracks))
    optimizer = optim.SGD(model.parameters())
    loader = DataLoader(TensorDataset(tn.randn(9, 2), tn.randn(9, 2)), 4)
    cycle = lr_scheduler.OneCycleLR(optimizer, 0.1, epochs=2, steps_per_epoch=len(loader))
    history = fit(model, optimizer, F.mse_loss, loader, 2, validation=loader, scheduler=cycle)
    assert len(history["loss"]) == 2 and cycle.last_epoch == 6


def test_other_models_learn_from_that_row():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    loader = DataLoader(TensorDataset([[0.0], [0.0], [1.0]], [[0.0], [0.0], [3.0]]), 2)
    history = fit(model, optim.SGD(model.parameters(), 0.5), F.mse_loss, loader, 1)
    assert history == {"loss": [3], "lr": [0.5]} and model.weight.item() == 3


@pytest.mark.parametrize("as_matrix", [False, True])
def test_sparse_labels_reach_the_loss(as_matrix):
    labels = [[0], [], [0, 1]]
    if as_matrix:
        labels = pytest.importorskip("scipy.sparse").csr_array([[1, 0], [0, 0], [1, 1]])
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Sigmoid()), tn.randn(3, 2)
    first = F.binary_cross_entropy(model(x), tn.tensor([[1.0, 0], [0, 0], [1, 1]])).item() * 2
    optimizer = optim.SGD(model.parameters(), 0.1)
    losses = fit(model, optimizer, F.multilabel_cross_entropy, [(x, labels)], 2)["loss"]
    assert losses[0] == pytest.approx(first, rel=1e-5) and losses[1] < first


def test_modes_are_respected():
    run = setup()
    norm = run["model"][1].eval()
    fit(**run)
    assert norm.num_batches_tracked.item() == 0 and not norm.training
    run = setup()
    fit(**run | {"model": run["model"].eval()})
    assert run["model"][1].num_batches_tracked.item() == 16 and not run["model"].training


def test_schedules():
    assert fit(**setup("plateau"))["lr"] == pytest.approx([0.05, 0.05, 0.05, 0.005])
    assert fit(**setup("step"), schedule_every="batch")["lr"] == [0.05 / 2**i for i in (0, 1, 2, 4)]
    run = setup("step")
    plateau = lr_scheduler.ReduceLROnPlateau(run["optimizer"], "max", threshold=0)
    history = fit(**run | {"scheduler": plateau})
    assert plateau.best == max(history["val_accuracy"])


def test_another_runs_checkpoint_changes_nothing(tmp_path):
    fit(**setup("step"), checkpoint=tmp_path / "run")
    tn.save(nn.Linear(1, 1).state_dict(), tmp_path / "weights")
    for name, run, cause in [
        ("run", setup("step", width=5), "has shape"),
        ("run", setup("cycle"), "OneCycleLR"),
        ("run", setup("step") | {"validation": None}, "val_loss"),
        ("weights", setup("step"), "expected the entries"),
    ]:
        before = bits(run["model"]), run["optimizer"].state_dict(), (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=f"(?s)not a checkpoint of this run.*{cause}"):
            fit(**run, checkpoint=tmp_path / name)
        assert before == (
            bits(run["model"]),
            run["optimizer"].state_dict(),
            (tmp_path / name).read_bytes(),
        )


class Restarts(lr_scheduler.LRScheduler):
    """A user's, with a setting, and one that it moves as it goes."""

    def __init__(self, optimizer, floor=0.1, period=2):
        self.floor, self.period = floor, period
        super().__init__(optimizer)

    def get_lr(self):
        if self.last_epoch == self.period:
            self.period *= 2
        return [lr * max(1 - self.last_epoch / self.period, self.floor) for lr in self.base_lrs]


class Halves:
    factor = 2.0

    def __call__(self, epoch):
        self.factor /= 2
        return self.factor


def scheduled(kind, *args, **changes):
    run = setup("step")
    run["optimizer"] = optim.Adam(run["model"].parameters(), changes.pop("lr", 0.05))
    return run | {"scheduler": kind(run["optimizer"], *args)} | changes


@pytest.mark.parametrize(
    ("kind", "old", "new", "changes", "difference"),
    [
        (lr_scheduler.CosineAnnealingLR, [4], [8], {}, "T_max=4, not 8"),
        (lr_scheduler.OneCycleLR, [0.1, 16], [0.1, 32], {}, "total_steps=16, not 32"),
        (lr_scheduler.MultiStepLR, [[2]], [[2, 6]], {}, r"milestones=\[2\], not \[2, 6\]"),
        (lr_scheduler.ReduceLROnPlateau, [], ["min", 0.5], {}, "factor=0.1, not 0.5"),
        (lr_scheduler.StepLR, [3], [3], {"schedule_every": "batch"}, "schedule_every='epoch'"),
        (Restarts, [], [0.2], {}, "floor=0.1, not 0.2"),
        (Restarts, [], [0.1, 3], {}, "period=2, not 3"),
    ],
)
def test_another_schedule_is_refused_by_name(kind, old, new, changes, difference, tmp_path):
    fit(**scheduled(kind, *old), checkpoint=tmp_path / "run")
    run = scheduled(kind, *new, epochs=8, **changes)
    before = bits(run["model"]), run["scheduler"].state_dict()
    with pytest.raises(
        ValueError, match=f"schedule differs from this {kind.__name__}.*{difference}"
    ):
        fit(**run, checkpoint=tmp_path / "run")
    assert before == (bits(run["model"]), run["scheduler"].state_dict())


def test_another_kind_of_schedule_is_refused(tmp_path):
    fit(**setup("step"), checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="step_size=3, not None"):
        fit(**scheduled(lr_scheduler.ExponentialLR, 0.5), checkpoint=tmp_path / "run")


def test_a_changed_function_is_followed_from_the_first_epoch(tmp_path):
    fit(**scheduled(lr_scheduler.LambdaLR, lambda t: 1 - t / 4), checkpoint=tmp_path / "run")
    run = scheduled(lr_scheduler.LambdaLR, lambda t: 1 - t / 8, epochs=5)
    assert fit(**run, checkpoint=tmp_path / "run")["lr"][4] == 0.025


@pytest.mark.parametrize(
    "kind",
    [
        Restarts,
        lambda optimizer: lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 1, 2),
        lambda optimizer: lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, 3),
        lambda optimizer: lr_scheduler.SequentialLR(
            optimizer, [lr_scheduler.LinearLR(optimizer), Restarts(optimizer)], [1]
        ),
        lambda optimizer: lr_scheduler.LambdaLR(optimizer, Halves()),
        lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda t: random.random()),
    ],
)
def test_a_users_schedule_resumes_with_the_saved_rate(kind, tmp_path):
    history, path = fit(**scheduled(kind, epochs=5)), tmp_path / "run"
    fit(**(run := scheduled(kind, epochs=2)), checkpoint=path)
    fit(**run | {"epochs": 3}, checkpoint=path)  # the same objects again, as in a notebook
    assert fit(**scheduled(kind, epochs=5, lr=9), checkpoint=path) == history


def test_parameters_outside_the_model_resume_too(tmp_path):
    def run(epochs, name):
        arguments, heat = setup("step"), tn.ones((), requires_grad=True)
        arguments["optimizer"].add_param_group({"params": heat})
        arguments |= {"loss": lambda x, y: F.cross_entropy(x * heat, y), "epochs": epochs}
        return fit(**arguments, checkpoint=tmp_path / name), heat.item()

    run(2, "cut")
    assert run(4, "cut") == run(4, "whole")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    fit(**setup() | {"epochs": 1}, checkpoint="~/run")
    assert os.listdir(tmp_path) == ["home"] and tn.load(tmp_path / "home" / "run")["epoch"] == 1


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"optimizer": None}, TypeError, "Optimizer"),
        ({"data": TensorDataset([1.0], [1])}, TypeError, "Use DataLoader"),
        ({"validation": iter([])}, TypeError, "once for each epoch"),
        ({"data": DataLoader(np.ones((4, 3)), 2)}, TypeError, r"\(input, ..., target\)"),
        ({"data": []}, ValueError, "no batches"),
        ({"model": nn.Linear(3, 2)}, ValueError, "none of the model's trainable parameters"),
        ({"scheduler": setup()["scheduler"]}, ValueError, "another optimizer"),
        ({"loss": lambda output, target: output.sum().item()}, TypeError, "return a Tensor"),
        ({"epochs": 1.5}, ValueError, "epochs"),
        ({"metrics": {"lr": accuracy}}, ValueError, "rename"),
        ({"schedule_every": "step"}, ValueError, "schedule_every"),
        ({"loss": nn.CrossEntropyLoss(reduction="none")}, ValueError, "one number"),
        ({"patience": 0}, ValueError, "patience must be a positive"),
        ({"accumulate": 1.5}, ValueError, "accumulate must be a positive"),
        ({"clip_norm": -1}, ValueError, "clip_norm"),
        ({"monitor": "val_loss"}, ValueError, "give patience or best"),
        ({"patience": 1, "monitor": "f1"}, ValueError, "one of .*val_accuracy.*'f1'"),
        ({"patience": 1, "monitor": "val_accuracy"}, ValueError, "mode must be"),
        ({"best": "run", "checkpoint": "./run"}, ValueError, "two files"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=f"fit: .*{message}"):
        fit(**setup() | change)


def test_progress_bar_and_plot(capsys, tmp_path):
    fit(**setup())
    assert capsys.readouterr().err == ""
    history = fit(**setup() | {"progress": True})
    shown = capsys.readouterr().err
    assert "epoch 4/4" in shown and "16/16" in shown and "val_accuracy=" in shown
    pytest.importorskip("matplotlib").use("agg")
    figure = history.plot(tmp_path / "curves.png")
    curves = {ax.get_title(): [list(line.get_ydata()) for line in ax.lines] for ax in figure.axes}
    assert list(curves) == ["loss", "accuracy", "lr"] and (tmp_path / "curves.png").exists()
    assert curves["loss"] == [history["loss"], history["val_loss"]]


if __name__ == "__main__":
    fatal = failing_at(int(sys.argv[2]), lambda loss: os.kill(os.getpid(), signal.SIGKILL))
    fit(**setup() | {"loss": fatal}, checkpoint=sys.argv[1])
