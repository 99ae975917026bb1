"""tn.save and tn.load."""

import io
import json
import math
import os
import pickle
import subprocess
import sys
from collections import Counter, defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from exactness import exact
from growth import growth, peak_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import tinynet as tn
from tinynet import layers as nn
from tinynet import optim

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version_1.safetensors"


def one_of_everything():
    """What the version-1 fixture holds. Neither may ever change."""
    weight = tn.arange(24.0).reshape(1, 2, 4, 3).permute(0, 3, 1, 2)
    types = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
    return {
        "model": {"b.weight": weight, "a.weight": weight, "count": tn.tensor(7)},
        "model.count": tn.zeros(0, 3),
        "state": {0: {"step": 3}, "0": None, -1: {}, True: []},
        "types": [tn.tensor([0, 1], dtype=np.dtype(name)) for name in types],
        "numbers": (0.1, -0.0, 1.0, math.inf, -math.inf, math.nan, 2**80, False, ()),
        "numpy": [np.arange(3, dtype="u4"), np.float32(1.5)],
        "__metadata__": tn.tensor([math.nan, -math.inf]),
        "tensor": 'é "\n',
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.safetensors"


def test_everything_round_trips(path, device):
    tn.save(one_of_everything(), path)
    loaded = tn.load(str(path))
    assert exact(loaded) == exact(one_of_everything())
    assert loaded["model"]["count"].add_(1).device == tn.zeros(1).device
    assert tn.load(path, map_location="cpu")["model"]["count"].device == "cpu"
    assert os.listdir(path.parent) == [path.name]


def test_version_1_still_loads():
    assert exact(tn.load(VERSION_1)) == exact(one_of_everything())


def test_what_is_written_is_still_version_1(path):
    tn.save(one_of_everything(), path)
    ours, fixed = (safetensors.safe_open(file, "numpy").metadata() for file in (path, VERSION_1))
    assert ours == fixed | {"format": "pt"}


def test_keys_need_not_be_utf_8(path):
    state = {chr(0xDC80 + i): tn.tensor(i) for i in range(2)}
    tn.save(state, path)
    assert exact(tn.load(path)) == exact(state)


keys = st.text("a.0_", max_size=3) | st.integers(-1, 1)
tensors = st.lists(st.floats(width=32), max_size=3).map(lambda values: tn.tensor(values))
states = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | tensors,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(states)
def test_any_nesting_round_trips(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "any.safetensors"
    tn.save(state, path)
    assert exact(tn.load(path)) == exact(state)


def test_a_training_state_round_trips(path):
    model = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3))
    optimizer = optim.Adam(model.parameters())
    model(tn.randn(2, 2, 3, 3)).pow(3).sum().backward()
    optimizer.step()
    parts = [model, optimizer, optim.lr_scheduler.ReduceLROnPlateau(optimizer)]
    state = [part.state_dict() for part in parts] + [tn.get_rng_state()]
    tn.save(state, path)
    assert exact(tn.load(path)) == exact(state)


def test_views_and_foreign_byte_order_are_saved_by_value(path):
    x = tn.arange(6.0).reshape(2, 3).requires_grad_()
    tn.save([x.T, x[:, ::-2], x[0].expand(2, 3), np.arange(2, dtype=">i4")], path)
    found = [part.tolist() for part in tn.load(path)]
    assert found == [[[0, 3], [1, 4], [2, 5]], [[2, 0], [5, 3]], [[0, 1, 2]] * 2, [0, 1]]


def test_pytorch_reads_ours_and_we_read_theirs(path):
    torch, theirs = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    model, twin = (
        m.Sequential(m.Linear(3, 3), m.Linear(3, 3), m.BatchNorm1d(3)) for m in (nn, torch.nn)
    )
    model[1].weight = model[0].weight
    tn.save(model.state_dict(), path)
    twin.load_state_dict(theirs.load_file(path))
    assert twin[1].weight.tolist() == model[0].weight.tolist()

    state = twin.bfloat16().state_dict() | {"odd": torch.tensor(-math.inf).bfloat16()}
    theirs.save_file(state, path, {"format": "pt"})
    loaded = tn.load(path)
    assert {k: x.tolist() for k, x in loaded.items()} == {k: x.tolist() for k, x in state.items()}
    assert (loaded["0.bias"].dtype, loaded["2.num_batches_tracked"].dtype) == (tn.float32, tn.int64)

    theirs.save_file({"w": torch.ones(2).to(torch.float8_e4m3fn)}, path)
    with pytest.raises(ValueError, match="'w'.*F8_E4M3"):
        tn.load(path)


WRITER = """
import resource, signal, sys, tinynet as tn, safetensors.numpy, json
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
tn.save({"x": tn.zeros(100_000)}, sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
@pytest.mark.parametrize("handler", ["SIG_DFL", "SIG_IGN"], ids=["killed", "disk full"])
def test_a_writer_that_stops_halfway_leaves_the_old_file(path, handler):
    tn.save({"x": 1}, path)
    command = [sys.executable, "-B", "-c", WRITER, path, handler]
    writer = subprocess.run(command, capture_output=True, text=True)
    drafts = [other.stat().st_size for other in path.parent.iterdir() if other != path]
    if handler == "SIG_DFL":  # the kernel killed it in the middle of its write
        assert writer.returncode < 0 and drafts == [200_000]
    else:
        assert f"File too large: '{path}'" in writer.stderr and not drafts
    assert tn.load(path) == {"x": 1}


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_keeps_links_and_permissions(path):
    tn.save(1, path)
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    tn.save(2, link)
    assert link.is_symlink() and tn.load(path) == 2 and path.stat().st_mode & 0o777 == 0o600


def nested(depth):
    return 0 if not depth else [nested(depth - 1)]


def test_what_cannot_be_saved_is_named_and_nothing_is_lost(path):
    tn.save(nested(64), path)
    circle = []
    circle.append(circle)
    for state, error, message in [
        ({"a": [nn.ReLU()]}, TypeError, r"state\['a'\]\[0\] is a ReLU. Save its state_dict"),
        ({"a": {1.5: 0}}, TypeError, r"keys must be.*state\['a'\] has 1.5"),
        ([np.array(["text"])], TypeError, "arrays of numbers"),
        (nested(65), ValueError, "more than 64 deep"),
        (circle, ValueError, "holds itself"),
    ]:
        with pytest.raises(error, match=message):
            tn.save(state, path)
    assert tn.load(path) == nested(64)


@pytest.mark.slow
def test_a_state_that_could_not_be_read_back_is_refused(path):
    tn.save(1, path)
    with pytest.raises(ValueError, match="100 MB.*as arrays"):
        tn.save("x" * 10**8, path)
    assert tn.load(path) == 1


def test_bad_paths(path):
    with pytest.raises(TypeError, match="save: expected the path.*dict"):
        tn.save(path, {})
    with pytest.raises(ValueError, match="folder"):
        tn.save({}, path.parent)
    with pytest.raises(FileNotFoundError, match="absent.inside'"):
        tn.save({}, path.parent / "absent" / "inside")
    with pytest.raises(FileNotFoundError, match=path.name):
        tn.load(path)
    with pytest.raises(TypeError, match="map_location"):
        tn.load(VERSION_1, 1.5)


def test_a_file_cut_anywhere_is_refused(path):
    whole = VERSION_1.read_bytes()
    for length in [0, 1, 8, 9, *range(16, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short.*again"):
            tn.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"a": 1}), "is a pickle"),
        (b"<!DOCTYPE html><html>", "not a safetensors file.*DOCTYPE"),
        (b'{"meta":{}, "weight_map": {}}', "index of a sharded model"),
        (b"\x89HDF\r\n\x1a\n" + bytes(9), "HDF5"),
        (b"PK\x03\x04" + bytes(26) + b"config.json", "zip archive. Unpack"),
        (b"sys_info\n".ljust(257) + b"ustar", "tar archive"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_foreign_files_are_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        tn.load(path)


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        ({"version": 2, "state": {"new": 1}}, "version 2.*Upgrade"),
        ({"state": 1}, "no version"),
        ({"version": 1}, "does not describe"),
        ({"version": 1, "state": {"tensor": "y"}}, "missing tensor"),
        ({"version": 1, "state": {"dict": [[[], 1]]}}, "not a key and a value"),
        ({"version": 1, "state": []}, "no place for the tensor 'x'"),
        ({"version": 1, "state": nested(65)}, "more than 64 deep"),
        pytest.param("[" * 500_000, "more than 64 deep", id="endless"),
        ("{", "does not describe"),
    ],
)
def test_bad_metadata_is_refused(path, outline, message):
    text = outline if isinstance(outline, str) else json.dumps(outline)
    safetensors.numpy.save_file({"x": np.zeros(1)}, path, {"tinynet": text})
    with pytest.raises(ValueError, match=message):
        tn.load(path)


@pytest.mark.parametrize(("write", "kind"), [(np.savez, "npz"), (np.save, "npy")])
def test_numpys_files_are_named(path, write, kind):
    with open(path, "wb") as file:
        write(file, np.ones(2))
    with pytest.raises(ValueError, match=f"NumPy .{kind} file.*numpy.load"):
        tn.load(path)


def test_file_objects_work_from_where_they_stand(path):
    with open(path, "wb") as file:
        file.write(b"before")
        tn.save(one_of_everything(), file)
    with open(path, "rb") as file:
        file.seek(6)
        assert exact(tn.load(file)) == exact(one_of_everything())
    tn.save(1, buffer := io.BytesIO())
    with pytest.raises(ValueError, match="BytesIO, from where it stood, is cut short"):
        tn.load(buffer)
    with pytest.raises(TypeError, match="is a ReLU"):
        tn.save([tn.ones(1), nn.ReLU()], buffer := io.BytesIO())
    assert buffer.getvalue() == b""
    with pytest.raises(TypeError, match="save: .*binary mode"):
        tn.save(1, io.StringIO())


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tn.save(1, "~/state")
    assert tn.load(tmp_path / "state") == tn.load(Path("~/state")) == 1


def test_containers_that_behave_in_their_own_way_keep_their_type(path):
    state = [deque([1, deque()], 2), {3}, Counter([4, 4]), defaultdict(list, a=[5])]
    tn.save(state, path)
    assert repr(tn.load(path)) == repr(state)


def test_hugging_face_reads_ours_and_we_read_its_tied_weights(path):
    torch, hub = pytest.importorskip("torch"), pytest.importorskip("huggingface_hub")
    ours, theirs = (m.Sequential(m.Embedding(4, 3), m.Linear(3, 4)) for m in (nn, torch.nn))
    for model in (ours, theirs):
        model[1].weight = model[0].weight
    tn.save(ours.state_dict(), path)
    hub.load_torch_model(theirs, path, strict=True)
    assert theirs[1].weight.tolist() == ours[1].weight.tolist()
    theirs[1].weight.data += 1
    hub.save_torch_model(theirs, path.parent)
    ours.load_state_dict(tn.load(path.with_name("model.safetensors")))
    assert theirs[1].weight.tolist() == ours[1].weight.tolist()


@pytest.mark.parametrize("size", [10**6, 10**7])
def test_saving_holds_no_copy_and_loading_only_its_result(path, size):
    rows = tn.ones(size // 4000, 1000)
    state = [rows, rows.T, tn.ones(1).expand(size // 4), np.ones(size // 4, ">f4")]
    tn.save(1, path)  # imports
    assert peak_bytes(lambda: tn.save(state, path)) < 10**6
    tn.load(path)
    assert peak_bytes(lambda: tn.load(path)) < 4 * size + 10**5
    with open(path, "rb") as file:
        assert peak_bytes(lambda: tn.load(file)) < 4 * size + 10**6


def test_bfloat16_is_widened_one_tensor_at_a_time(path):
    torch, theirs = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    theirs.save_file({str(i): torch.ones(10**5).bfloat16() for i in range(10)}, path)
    assert peak_bytes(lambda: tn.load(path)) < 1.1 * 4 * 10**6


def test_work_is_linear_in_the_number_of_tensors(path):
    def prepare(count):
        state = {i: {"x": tn.ones(1)} for i in range(count)}
        return lambda: (tn.save(state, path), tn.load(path))

    assert growth(prepare) < 12


SHORT_OF_MEMORY = """
import resource, sys, tinynet as tn
tn.save(1, sys.argv[1]), tn.load(sys.argv[1])
x = tn.zeros(1).expand(2**24)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**25,) * 2)
tn.save(x, sys.argv[1])
try:
    tn.load(sys.argv[1])
except MemoryError:
    print("MemoryError")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_a_file_larger_than_the_free_memory_is_saved_and_raises_on_loading(path):
    result = subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY, path], capture_output=True)
    assert result.stdout == b"MemoryError\n", result.stderr
    assert path.stat().st_size > 2**26


def test_optional_parts_are_imported_on_use():
    program = """
import sys, tinynet
heavy = {"safetensors", "tqdm", "onnx", "tinynet.train", "tinynet.onnx"} & set(sys.modules)
assert not heavy, heavy
tinynet.train.fit
sys.modules["onnx"] = None
tinynet.onnx
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[onnx]"' in result.stderr.splitlines()[-1]
