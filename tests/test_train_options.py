"""What fit reports, which model it keeps, and predict and evaluate."""

import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from test_train import bits, setup

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.data import DataLoader, TensorDataset
from tinynet.train import evaluate, fit, measuring, predict


def f1(output, target):
    guess = output.argmax(1)
    return 2 * (guess * target).sum().item() / max((guess + target).sum().item(), 1)


class Rows:
    """A metric that accumulates."""

    def reset(self):
        self.count = 0

    def update(self, output, target):
        self.count += len(target)

    def compute(self):
        return self.count


def test_validation_metrics_are_those_of_the_whole_set():
    auc = pytest.importorskip("sklearn.metrics").roc_auc_score
    run = setup()
    x, y = run["validation"].dataset.tensors
    order = y.argsort()  # so that most batches have one class
    run["validation"] = DataLoader(TensorDataset(x[order], y[order]), 3)
    run["metrics"] = {"f1": f1, "auc": lambda output, y: auc(y, output[:, 1]), "rows": Rows()}
    history = fit(**run | {"epochs": 2})
    output = predict(run["model"], x)
    assert history["val_f1"][-1] == f1(output, y) > 0.5
    assert history["val_auc"][-1] == auc(y, output[:, 1])
    assert (history["rows"], history["val_rows"]) == ([32, 32], [16, 16])


def test_outputs_that_do_not_join_give_batch_means_and_a_warning(monkeypatch):
    def measured(batches):
        metrics = {"size": lambda output, target: output.numel(), "rows": Rows()}
        return evaluate(nn.Identity(), F.mse_loss, [(x, x) for x in batches], metrics=metrics)

    with pytest.warns(UserWarning, match=r"means over batches.*\(1, 2\) and \(3, 4\)") as caught:
        assert measured([tn.ones(1, 2), tn.ones(3, 4)]) == {"loss": 0, "size": 9.5, "rows": 4}
    assert caught[0].filename == __file__
    assert measured([tn.ones(2, 4)] * 3)["size"] == 24
    monkeypatch.setattr(measuring, "MOST_BYTES", 100)
    with pytest.warns(UserWarning, match="more than .* MiB"):
        assert measured([tn.ones(2, 4)] * 3) == {"loss": 0, "size": 8, "rows": 6}


Pair = namedtuple("Pair", "a b")


@pytest.mark.parametrize("pack", [lambda a, b: [a, b], Pair, lambda a, b: {0: a, 1: b, 2: "text"}])
def test_containers_of_tensors_pass_as_they_are(pack, main_device):
    class Twin(nn.Linear):
        def forward(self, pair):
            assert type(pair) is type(pack(0, 0))
            return super().forward(pair[0]), pair[1]

    def loss(output, target):
        assert type(target) is type(pack(0, 0))
        return F.mse_loss(output[0], target[0]) + F.mse_loss(output[1], target[1])

    a, b, c, d = tn.randn(4, 7, 2)
    model, parts = Twin(2, 2), [slice(0, 6), slice(6, 7)]
    batches = [(pack(a[s].cpu(), b[s].cpu()), pack(c[s].cpu(), d[s].cpu())) for s in parts]
    history = fit(model, optim.SGD(model.parameters(), 0), loss, batches, 1, progress=False)
    assert history["loss"] == pytest.approx([loss(model(pack(a, b)), pack(c, d)).item()])
    assert tn.equal(predict(model, batches)[1], b)


def scripted(scores, **options):
    """A run whose validation metric follows `scores`, with the model after each epoch."""
    run, models, last = setup("step"), {}, [options.pop("start", 0)]

    def callback(history):
        last[0] = len(history["loss"])
        models[last[0]] = bits(run["model"])
        tn.rand(1)  # the checkpoint must come after this

    run["metrics"] = {"score": lambda output, target: scores[last[0]]}
    options = {"epochs": len(scores), "monitor": "val_score", "mode": "max"} | options
    history = fit(**run | options, callback=callback)
    return history, bits(run["model"]), models


SCORES = [np.nan, 1, 0, 3, 3, np.nan, 2, 9]


def test_patience_stops_early_and_leaves_the_best_weights(tmp_path):
    history, kept, models = scripted(SCORES, patience=3, best=tmp_path / "new" / "best")
    assert len(history["loss"]) == 7 and kept == models[4] != models[7]
    model = setup()["model"]
    model.load_state_dict(tn.load(tmp_path / "new" / "best"))
    assert bits(model) == kept
    _, kept, models = scripted(SCORES, patience=9, mode="min")
    assert len(models) == 8 and kept == models[3]
    _, kept, models = scripted(SCORES[:6], best=tmp_path / "only a file")
    assert kept == models[6]


def test_early_stopping_resumes_exactly_and_says_so(tmp_path, capsys):
    scores, path = np.nan_to_num(SCORES), tmp_path / "run"
    whole = scripted(scores, patience=3)[:2]
    scripted(scores, patience=3, epochs=5, checkpoint=path)
    assert capsys.readouterr().err == ""
    assert scripted(scores, patience=3, start=5, checkpoint=path)[:2] == whole
    assert capsys.readouterr().err == f"fit: {path} holds epoch 5 of 8, so the run resumes.\n"
    assert scripted(scores, patience=3, checkpoint=path, best=tmp_path / "best") == (*whole, {})
    assert "epoch 7 of 8, so nothing is left to do" in capsys.readouterr().err
    assert (tmp_path / "best").exists()


def test_a_released_checkpoint_resumes_with_patience(tmp_path):
    fixture = Path(__file__).parent / "fixtures" / "fit_step_version_1.safetensors"
    path = shutil.copy(fixture, tmp_path)
    history = fit(**setup("step"), checkpoint=path, patience=5)
    assert tn.load(path)["best"]["epoch"] == 2 + np.argmin(history["val_loss"][1:])
    assert len(fit(**setup("step") | {"epochs": 5}, checkpoint=path)["loss"]) == 5


def regression(batch_size, **options):
    tn.manual_seed(0)
    model, rows = nn.Linear(2, 1).double(), TensorDataset(*tn.randn(11, 3).double().split(2, 1))
    optimizer, start = optim.SGD(model.parameters(), 0.1), flat(model)
    scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    options |= dict(scheduler=scheduler, schedule_every="batch", progress=False)
    history = fit(model, optimizer, F.mse_loss, DataLoader(rows, batch_size), 1, **options)
    return history["loss"] + (flat(model) - start).tolist()


def flat(model):
    return tn.cat([p.detach().flatten() for p in model.parameters()])


def test_accumulating_is_one_large_batch_and_clipping_bounds_the_step(main_device):
    assert regression(2, accumulate=3) == pytest.approx(regression(6), rel=1e-12)
    free = np.array(regression(11)[1:])
    clipped = regression(4, accumulate=3, clip_norm=0.25)[1:]
    assert clipped == pytest.approx(free * 0.025 / np.linalg.norm(free), rel=1e-4)


def test_predict_and_evaluate_take_a_tensor_or_batches_in_eval_mode(main_device):
    model, x, y = setup()["model"], tn.randn(9, 3), tn.arange(9) % 2
    before, expected = bits(model), model.eval()(x)
    model.train()
    rows = TensorDataset(x, y)
    for data in (x, x.cpu().numpy(), DataLoader(x, 4), DataLoader(rows, 4), iter(x.split(5))):
        found = predict(model, data, batch_size=4)
        assert tn.allclose(found, expected, atol=1e-6) and not found.requires_grad
    scores = {"loss": F.cross_entropy(expected, y).item(), "f1": f1(expected, y)}
    for data in [(x, y.tolist()), (DataLoader(rows, 4),)]:
        found = evaluate(model, F.cross_entropy, *data, metrics={"f1": f1}, batch_size=4)
        assert found == pytest.approx(scores)
    assert model.training and bits(model) == before and predict(model, x[:0]).shape == (0, 2)
    assert predict(nn.MSELoss(reduction="none"), [(x, x)] * 2, has_targets=False).shape == (18, 3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, x: predict(m, TensorDataset(x)), "predict: expected batches"),
        (lambda m, x: predict(x, m), "expected a Module"),
        (lambda m, x: predict(m, []), "no batches"),
        (lambda m, x: predict(m, x, batch_size=0), "batch_size"),
        (lambda m, x: predict(m, [x, x.T]), r"cannot be joined.*\(2, 3\) and \(3, 2\)"),
        (lambda m, x: evaluate(m, F.mse_loss, x), "needs a target"),
        (lambda m, x: evaluate(m, F.mse_loss, x, x.T), "one number of rows"),
        (lambda m, x: evaluate(m, F.mse_loss, []), "no batches"),
        (lambda m, x: evaluate(m, F.mse_loss, x, x, metrics={"loss": f1}), "rename"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake(nn.Identity(), tn.ones(2, 3))
