"""Each example learns in a short run, draws a picture, and has the usual options."""

import importlib
import re
import runpy
import sys
from pathlib import Path

import pytest

import tinynet as tn
from tinynet.data import DataLoader, TensorDataset

image = pytest.importorskip("matplotlib.image")
pytest.importorskip("sklearn")

EXAMPLES = Path(__file__).parents[2] / "examples"
# The epochs to run, and the range in which the held-out score must end.
QUICK_RUNS = {
    "spiral": (20, 95, 100),
    "conv_net": (4, 95, 100),
    "resnet": (4, 90, 100),
    "autoencoder": (5, 60, 100),
    "tagging": (3, 80, 100),
    # Letter frequencies alone give about 18. Under 4, the net has seen the answers.
    "char_model": (3, 4, 10),
}


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    yield run
    tn.set_default_device("cpu")


@pytest.mark.parametrize("name", QUICK_RUNS)
def test_example_learns_and_draws(run, name):
    epochs, low, high = QUICK_RUNS[name]
    output = run(name, "--epochs", epochs)
    assert low <= float(re.search(r"held-out .*?: ([\d.]+)", output)[1]) <= high
    assert image.imread(f"{name}.png").std() > 0


@pytest.mark.parametrize("name", QUICK_RUNS)
def test_example_runs_on_a_gpu(run, monkeypatch, gpu, name):
    """One step on a few images, which the emulation can afford."""
    common = importlib.import_module("common")
    *sets, classes = common.load_images("digits")
    few = [TensorDataset(*images[:20]) for images in sets]
    monkeypatch.setattr(common, "load_images", lambda *args: (*few, classes))
    monkeypatch.setattr(DataLoader, "__len__", lambda loader: 1)
    output = run(name, "--epochs", 1, "--device", gpu)
    assert re.search(r"held-out .*?: -?\d", output) and image.imread(f"{name}.png").std() > 0


@pytest.mark.parametrize("name", QUICK_RUNS)
def test_help_lists_the_options(run, capsys, name):
    with pytest.raises(SystemExit, match="0"):
        run(name, "--help")
    assert {"--device", "--seed", "--epochs"} <= set(capsys.readouterr().out.split())


def test_the_seed_decides_the_run(run):
    first, again, other = (run("char_model", "--epochs", 1, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--epochs", 0], "at least 1"),
        (["--device", "abacus"], "abacus"),
        (["--data-dir", "."], "--data fashion-mnist"),
    ],
)
def test_bad_options_get_a_message(run, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        run("conv_net", *arguments)
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_folder_without_the_data_gets_a_message(run):
    with pytest.raises(SystemExit, match="no train-images.*\n.*dataset-fashion-mnist"):
        run("conv_net", "--data", "fashion-mnist", "--data-dir", ".")


def test_fashion_mnist_comes_from_the_first_source_that_has_it(run, monkeypatch, tmp_path):
    common, debian = importlib.import_module("common"), tmp_path / "debian"
    cache = tmp_path / "tinynet" / "fashion-mnist"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(common, "DEBIAN_FOLDER", debian)
    monkeypatch.setattr(common, "FashionMNIST", lambda root, train, download: (root, download))
    assert common.fashion_mnist()[0] == (cache, True)
    for folder in (cache, debian):  # the last release downloaded straight into the cache
        folder.mkdir(parents=True)
        (folder / "t10k-labels-idx1-ubyte.gz").touch()
        assert common.fashion_mnist()[0] == (folder, False)
    assert common.fashion_mnist("mine")[0] == ("mine", False)


@pytest.mark.slow
def test_conv_net_passes_88_percent_on_fashion_mnist_in_one_epoch(run):
    folder = importlib.import_module("common").DEBIAN_FOLDER
    if not folder.is_dir():
        pytest.skip("needs dataset-fashion-mnist")
    output = run("conv_net", "--data", "fashion-mnist", "--data-dir", folder)
    assert float(re.search(r"accuracy: ([\d.]+)", output)[1]) > 88
