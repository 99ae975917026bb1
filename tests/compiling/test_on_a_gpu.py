"""tn.compile on a GPU, and how much Python and how many launches a step takes there."""

import runpy
import sys
from pathlib import Path

import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet import optim
from tinynet.core import gpus

pytestmark = pytest.mark.filterwarnings("error")
workloads = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "workloads.py")
WORKLOADS = workloads["NETS"] | workloads["SWEEP"]


def stepper(model, optimizer, compiled):
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return tn.compile(step) if compiled else step


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.cell = kind(4, 3, num_layers=2, batch_first=True, bidirectional=True, dropout=0.2)

    def forward(self, x):
        return self.cell(x)[0][:, -1]


def words():
    first = nn.Embedding(9, 4), nn.Flatten(), nn.Dropout(0.2)
    return nn.Sequential(*first, nn.Linear(20, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))


def images():
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4, momentum=None), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.Upsample(scale_factor=2)),
        *(nn.Conv2d(4, 4, 1), nn.GroupNorm(2, 4), nn.ConvTranspose2d(4, 2, 2, groups=2)),
        *(nn.AvgPool2d(2), nn.Flatten()),
    )


def attention():
    return nn.Sequential(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), nn.Flatten())


MODELS = {
    "words": (words, lambda: tn.randint(9, (6, 5))),
    "images": (images, lambda: tn.randn(6, 2, 4, 4)),
    "attention": (attention, lambda: tn.randn(6, 5, 4)),
    "lstm": (lambda: Recurrent(nn.LSTM), lambda: tn.randn(6, 3, 4)),
    "gru": (lambda: Recurrent(nn.GRU), lambda: tn.randn(6, 3, 4)),
}


@pytest.mark.parametrize("name", MODELS)
def test_replays_give_the_bits_of_eager_steps(gpu, name):
    def run(compiled):
        tn.manual_seed(0)
        build, draw = MODELS[name]
        model = build()
        step = stepper(model, optim.Adam(model.parameters(), 0.01), compiled)
        losses = [step(draw(), tn.randint(3, (6,))) for _ in range(6)]
        assert not compiled or "launch" in str(step.tape)
        kept = [*losses, *model.state_dict().values(), *[x.grad for x in model.parameters()]]
        return [x.tolist() for x in kept]

    assert run(compiled=True) == run(compiled=False)


def warmed_words(compiled):
    tn.manual_seed(0)
    model = words()
    step = stepper(model, optim.SGD(model.parameters(), 0.1), compiled)
    x, y = tn.randint(9, (6, 5)), tn.randint(3, (6,))
    for _ in range(4):
        step(x, y)
    return model, step, x, y


def test_a_replay_checks_indices_and_labels_with_one_wait(gpu, emulator, monkeypatch):
    _, step, x, y = warmed_words(compiled=True)
    emulator.waits = 0
    step(x, y)
    assert emulator.waits == 1
    monkeypatch.setattr(gpus, "checks_indices", False)
    step(x, y)
    assert emulator.waits == 1


@pytest.mark.parametrize("spoiled", [0, 1])
def test_a_bad_index_stops_a_replay_where_it_stops_an_eager_step(gpu, spoiled):
    def outcome(compiled):
        model, step, *batch = warmed_words(compiled)
        bad = [x.clone() for x in batch]
        bad[spoiled][2] = 77
        with pytest.raises(IndexError) as error:
            step(*bad)
        state = [x.tolist() for x in model.state_dict().values()]
        message = str(error.value).splitlines()[0]  # a replay does not add the layer's path
        return message, state, step(*batch).item()

    assert outcome(compiled=True) == outcome(compiled=False)


def test_a_computed_index_is_checked_before_anything_shows(gpu):
    table, total = tn.arange(5.0), tn.zeros(())

    @tn.compile
    def add(index):
        total.add_(table[index + 1].sum())
        total.add_(table[index * 2].sum())

    for _ in range(4):
        add(tn.tensor([1]))
    for index, wanted in [(4, 16), (3, 20)]:
        with pytest.raises(IndexError):
            add(tn.tensor([index]))
        assert total.item() == wanted


def test_a_replay_may_use_the_cpu_too(gpu):
    def function(x, scale):
        y = (x + 1).to(gpu) * scale + tn.tensor([1.0, 2.0]) + tn.arange(2)
        return y, y.cpu().exp()

    compiled = tn.compile(function)
    for number in range(6):
        args = tn.randn(2, device="cpu"), tn.tensor(number / 2, device="cpu")
        for found, wanted in zip(compiled(*args), function(*args), strict=True):
            assert found.device == wanted.device and tn.equal(found, wanted)
    assert compiled.tape is not None


def test_a_record_is_not_used_for_an_input_that_is_aligned_differently(gpu):
    norm, memory = nn.BatchNorm1d(4).eval().requires_grad_(False), tn.randn(9)
    compiled = tn.compile(lambda x: norm(x))
    for start in (0, 0, 0, 0, 1):
        x = memory[start : start + 8].view(2, 4)
        assert tn.equal(compiled(x), norm(x))


def test_work_on_two_gpus_stays_eager(gpu):
    if tn.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    compiled = tn.compile(lambda x: x.to("cuda:1") + 1)
    with pytest.warns(UserWarning, match="more than one GPU"):
        assert [compiled(tn.ones(1)).item() for _ in range(4)] == [2] * 4


def test_a_record_is_for_the_gpu_that_was_current(gpu):
    if tn.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    compiled = tn.compile(lambda: tn.ones(1, device="cuda"))
    assert [compiled().device for _ in range(4)] == ["cuda:0"] * 4
    with gpus.using(1):
        assert compiled().device == "cuda:1"


def warmed_workload(name, compiled, rows):
    workload = WORKLOADS[name]
    model = workload.build(nn)
    step = stepper(model, workload.make_optimizer(optim, model), compiled)
    batch = [tn.tensor(array) for array in workload.batch(rows)]
    for _ in range(4 if compiled else 1):
        step(*batch)
    return lambda: step(*batch)


@pytest.mark.parametrize(("compiled", "most"), [(False, 1200), (True, 250)])
def test_an_mlps_step_makes_few_python_calls(gpu, emulator, monkeypatch, compiled, most):
    """Calls of builtins count too. Whatever the stand-in does in place of CuPy's C does not."""
    monkeypatch.setattr(gpus, "has_several", False)
    step, calls = warmed_workload("mlp", compiled, 4), []

    def count(frame, event, _):
        if event in ("call", "c_call") and frame.f_globals["__name__"].startswith("tinynet."):
            calls.append(event)

    sys.setprofile(count)
    try:
        step()
    finally:
        sys.setprofile(None)
    assert 100 < len(calls) <= most


def test_the_transformers_step_makes_few_launches(gpu, emulator):
    step = warmed_workload("transformer", False, 2)
    emulator.launches, emulator.library_calls = [], []
    step()
    assert len(emulator.launches) + len(emulator.library_calls) <= 170
