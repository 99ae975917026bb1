"""Reading what torch.save writes, and writing what torch.load reads."""

import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from growth import growth, peak_bytes
from pytorch_files import (
    FIXTURES,
    FORMATS,
    call,
    checkpoint,
    described,
    handmade,
    storage,
    tensor,
)

import tinynet as tn
from tinynet.io import pytorch_writer


@pytest.fixture(params=FORMATS)
def kind(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.pt"


def saved(save, state, path, kind, **options):
    save(state, path, _use_new_zipfile_serialization=kind == "zip", **options)
    return path


def test_pytorchs_files_load_with_their_views_and_ties(kind, main_device):
    loaded = tn.load(FIXTURES[kind])
    assert described(loaded) == described(checkpoint(tn))
    weight = loaded["model"]["weight"]
    assert weight.device == loaded["empty"][0].device == tn.zeros(1).device
    loss = (loaded["learnt"][1] * loaded["views"][3]).sum()
    weight += 100
    assert all(x.min() >= 100 for x in [loaded["model"]["tied"], *loaded["views"]])
    with pytest.raises(RuntimeError, match="overwritten"):
        loss.backward()


def test_reading_and_writing_import_no_pytorch(path):
    program = """
import sys, tinynet as tn
from tinynet.io import pytorch_writer
pytorch_writer.save(tn.load(sys.argv[1]), sys.argv[2])
assert tn.load(sys.argv[2])["model"]["count"] == 7 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, FIXTURES["zip"], path], check=True)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol_goes_both_ways(kind, path, protocol):
    torch = pytest.importorskip("torch")
    expected = described(checkpoint(torch))
    saved(torch.save, checkpoint(torch), path, kind, pickle_protocol=protocol)
    assert described(tn.load(path)) == expected
    saved(pytorch_writer.save, checkpoint(tn), path, kind, pickle_protocol=protocol)
    assert described(torch.load(path, weights_only=False)) == expected


def test_what_we_write_comes_back(kind, path, main_device):
    loaded = tn.load(saved(pytorch_writer.save, checkpoint(tn), path, kind))
    assert described(loaded) == described(checkpoint(tn))
    loaded["model"]["weight"].zero_()
    assert not loaded["model"]["tied"].any()


def test_pytorch_reads_ours_as_weights_only(kind, path):
    torch = pytest.importorskip("torch")
    state = checkpoint(tn)
    del state["numpy"], state["options"], state["containers"][1::2], state["plain"][5]
    images = tn.nn.Conv2d(2, 3, 1)(tn.randn(2, 2, 4, 4))  # which lie channels-last
    state["odd"] = [images, tn.from_numpy(np.arange(4.0)[::-1])]
    if kind == "zip":  # PyTorch cannot read its own legacy files of these
        state["odd"].append(tn.tensor(np.array([1, 65535], np.uint16)))
    saved(pytorch_writer.save, state, path, kind)
    loaded = torch.load(path, weights_only=True, mmap=kind == "zip")
    assert described(loaded) == described(tn.load(path)) == described(state)
    assert loaded["model"]["weight"].data_ptr() == loaded["model"]["tied"].data_ptr()
    assert kind == "legacy" or all(x.data_ptr() % 64 == 0 for x in loaded["types"].values())


def train(library, parts, steps):
    model, optimizer, schedule = parts.values()
    for _ in range(steps):
        optimizer.zero_grad()
        model(library.arange(12.0).reshape(4, 3).sin()).pow(3).sum().backward()
        optimizer.step()
        schedule.step()
    return model[0].weight.tolist()


@pytest.mark.parametrize("writer", ["torch", "tinynet"])
def test_a_run_carries_on_in_the_other_library(path, writer):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)

    def parts_of(library):
        nn, optim = library.nn, library.optim
        model = nn.Sequential(nn.Linear(3, 3, False), nn.BatchNorm1d(3), nn.Linear(3, 3))
        model[2].weight = model[0].weight
        optimizer = optim.Adam(model.parameters(), 0.1)
        schedule = optim.lr_scheduler.StepLR(optimizer, 2)
        return {"model": model, "optimizer": optimizer, "schedule": schedule}

    first, second = (torch, tn) if writer == "torch" else (tn, torch)
    before, after = parts_of(first), parts_of(second)
    train(first, before, 2)
    save = torch.save if writer == "torch" else pytorch_writer.save
    save({key: part.state_dict() for key, part in before.items()}, path)
    for key, state in second.load(path, map_location="cpu", weights_only=True).items():
        after[key].load_state_dict(state)
    np.testing.assert_allclose(train(second, after, 3), train(first, before, 3), atol=1e-5)


def test_pytorchs_own_kinds_of_value(kind, path):
    torch = pytest.importorskip("torch")
    half, marked = torch.tensor([[1.5, -3e30], [0, 7]]).bfloat16(), torch.nn.Buffer(torch.ones(1))
    (learnt := torch.nn.Parameter(torch.ones(1), False)).note = "dropped"
    state = [half, half.T, marked, learnt, torch.tensor([9], dtype=torch.uint32)]
    loaded = tn.load(
        saved(torch.save, [*state, torch.__version__, torch.device("mps")], path, kind)
    )
    assert [x.tolist() for x in loaded[:5]] == [x.tolist() for x in state]
    assert loaded[0].dtype == tn.float32 and loaded[5:] == [str(torch.__version__), "mps"]
    assert isinstance(loaded[3], tn.nn.Parameter) and not loaded[3].requires_grad


@pytest.mark.filterwarnings("ignore")
def test_what_is_not_read_is_named(kind, path):
    torch = pytest.importorskip("torch")
    for state, message in [
        (torch.nn.Linear(1, 1), r"torch.nn.modules.linear.Linear.*model.state_dict\(\)"),
        (torch.eye(2).to_sparse(), "_rebuild_sparse_tensor"),
        (torch.ones(1, dtype=torch.complex64), "ComplexFloatStorage"),
        (torch.ones(1).to(torch.float8_e5m2), "float8_e5m2"),
        (torch.ones(1)._neg_view(), "negation"),
        (np.array([None]), "NumPy array of type 'O"),
    ]:
        with pytest.raises(ValueError, match=f"state.pt holds .*{message}"):
            tn.load(saved(torch.save, state, path, kind), weights_only=False)
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save(path)
    with pytest.raises(ValueError, match="TorchScript"):
        tn.load(path)


def test_files_of_other_times_and_machines():
    def loaded(*arguments, **options):
        return tn.load(io.BytesIO(handmade(*arguments, **options)))

    on_gpu = storage(kind="torch.cuda.FloatStorage", location="cuda:3", part=("1", 2, 4))
    old = call("torch._utils._rebuild_tensor", on_gpu, 1, (2,), (2,))
    assert loaded("legacy", old).tolist() == [3, 5]
    assert loaded("zip", call("collections.OrderedDict", [["a", 1]])) == {"a": 1}
    swapped = loaded(
        "zip", tensor(), np.arange(6, dtype=">f4").tobytes(), members={"byteorder": "big"}
    )
    assert swapped.sum() == 15
    truths = tensor(0, (2,), (1,), storage(2, kind="torch.BoolStorage"))
    assert loaded("zip", truths, b"\0\x07").sum() == 1


def test_map_location_in_each_form(gpu, path):
    path.write_bytes(handmade("zip", tensor(source=storage(location="cuda:7"))))
    tn.save(tn.ones(1), other := path.with_suffix(".safetensors"))
    for map_location, expected, of_other in [
        (None, gpu, gpu),
        ("cpu", "cpu", "cpu"),
        (tn.device(gpu), gpu, gpu),
        ({"cuda:7": "cpu"}, "cpu", gpu),
        (lambda storage, location: storage, "cpu", "cpu"),
        (lambda storage, location: storage.cuda(0) if location == "cpu" else storage, "cpu", gpu),
        (lambda storage, location: None, gpu, gpu),
    ]:
        assert tn.load(path, map_location).device == expected
        assert tn.load(other, map_location).device == of_other


def test_map_locations_faults_are_not_blamed_on_the_file(kind):
    assert tn.load(FIXTURES[kind], lambda storage, location: storage)["model"]["count"] == 7
    assert tn.load(FIXTURES[kind], {"cuda:0": "cpu"}, mmap=True)["model"]["count"] == 7
    with pytest.raises(TypeError, match="map_location must return"):
        tn.load(FIXTURES[kind], lambda storage, location: "cpu")
    with pytest.raises(ValueError, match="^device: .*abacus"):
        tn.load(FIXTURES[kind], {"cpu": "abacus"})


def test_file_objects_work_from_where_they_stand(kind):
    (file := io.BytesIO()).write(b"before")
    saved(pytorch_writer.save, {"x": tn.ones(2)}, file, kind).seek(6)
    assert tn.load(file)["x"].tolist() == [1, 1]
    file.seek(6)
    assert pytest.importorskip("torch").load(file)["x"].tolist() == [1, 1]


def test_what_cannot_be_written_loses_nothing(path):
    pytorch_writer.save(1, path)
    model = tn.nn.Sequential(tn.nn.Linear(1, 1))
    for state in (model, tn.optim.SGD(model.parameters())):
        with pytest.raises(TypeError, match=rf"whole {type(state).__name__} .*state_dict\(\)"):
            pytorch_writer.save({"x": state}, path)
    with pytest.raises(ValueError, match="pickle_module|module pickle"):
        pytorch_writer.save(2, path, pickle_module=io)
    assert tn.load(path) == 1 and os.listdir(path.parent) == [path.name]


def test_writing_holds_no_copy_and_reading_only_its_result(kind, path):
    rows = tn.ones(1000, 1000)
    state = [rows, rows.T, rows.detach()]
    tn.load(saved(pytorch_writer.save, 1, path, kind))  # imports
    assert peak_bytes(lambda: saved(pytorch_writer.save, state, path, kind)) < 10**6
    assert peak_bytes(lambda: tn.load(path)) < 8.2e6


def test_work_is_linear_in_the_number_of_tensors(kind, path):
    def prepare(count):
        state = {i: tn.ones(1) for i in range(count)}
        return lambda: tn.load(saved(pytorch_writer.save, state, path, kind))

    assert growth(prepare, 10) < 12


def test_archives_of_over_2_gb_have_their_format(path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    pytorch_writer.save([tn.arange(500), tn.ones(1)], path)
    for load in (tn.load, pytest.importorskip("torch").load):
        assert [x.sum().item() for x in load(path)] == [124750, 1]
