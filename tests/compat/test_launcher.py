"""``python -m tinynet run`` and ``tinynet.as_torch``, each in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tinynet as tn


@pytest.fixture
def python(tmp_path):
    """Writes the files that are given as keywords, then runs Python in their folder."""

    def run(*words, status=0, **files):
        for name, text in files.items():
            path = tmp_path / f"{name.replace('__in__', '/')}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(textwrap.dedent(text))
        paths = [str(Path(tn.__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    return run


RUN = ("-m", "tinynet", "run")
SURROUNDINGS = """
    import os, sys
    import neighbour
    print(__name__, __file__, sys.argv, sys.path[0], sys.modules["__main__"].neighbour.ANSWER)
    sys.exit(7)
"""


@pytest.mark.parametrize("program", [["job/train.py"], ["-m", "job.train"]])
def test_a_program_sees_what_python_would_show_it(python, program):
    files = dict(job__in__train=SURROUNDINGS, job__in__neighbour="ANSWER=1", neighbour="ANSWER=2")
    words = [*program, "--help", "--", "-m", "two words"]
    assert python(*RUN, *words, status=7, **files).stdout == python(*words, status=7).stdout


def test_an_error_gives_its_traceback_and_status_1(python):
    done = python(*RUN, "bad.py", status=1, bad="import torch\ntorch.ones(2) @ torch.ones(3)")
    assert 'bad.py", line 2' in done.stderr and "matmul" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "name a script"), (["-m"], "name a script"), (["none.py"], "no file 'none.py'")],
)
def test_a_missing_program_is_named(python, words, message):
    assert message in python(*RUN, *words, status=2).stderr


def test_torch_is_tinynet_at_every_path(python):
    script = """
        import importlib.metadata, sys
        import torch.nn.functional as F
        import torch.utils.data.distributed, torch.backends.cudnn as cudnn, torch.onnx, torch.linalg
        from torch import nn, optim
        from torch.distributions.categorical import Categorical
        from torch.nn.utils.weight_norm import weight_norm
        from torch.optim.optimizer import Optimizer, required
        import tinynet as tn

        assert torch is tn and nn is tn.layers and F is tn.functional and optim is tn.optim
        assert Categorical is tn.distributions.Categorical and Optimizer is optim.Optimizer
        assert nn.utils.weight_norm is weight_norm and torch.utils.data is tn.data
        files = [vars(m).get("__file__") for m in set(sys.modules.values()) if m is not None]
        ours = [file for file in files if file and file.startswith(tn.__path__[0])]
        assert len(ours) == len(set(ours)), "a file was loaded twice"
        assert importlib.metadata.version("torch") == torch.__version__
        assert torch.__version__ >= "2.2" and torch.__version__ < (10, 0)
        for missing in ("torch._six", "torch.nn.cpp", "torch.utils.bottleneck"):
            try:
                __import__(missing)
            except ModuleNotFoundError as error:
                print(error)
    """
    assert python(*RUN, "a.py", a=script).stdout.count("tinynet does not") == 3


def test_what_is_left_out_may_be_imported_but_not_called(python):
    script = """
        import torch.fft, torch.ao.quantization
        from torch.distributed.fsdp import FullyShardedDataParallel
        from torch.func import vmap
        from torch.nn import LazyLinear

        assert not isinstance(torch.nn.ReLU(), (LazyLinear, FullyShardedDataParallel))
        for call in (torch.fft.rfft, torch.ao.quantization.prepare, vmap, LazyLinear):
            try:
                call(torch.ones(2))
            except NotImplementedError as error:
                print(error)
    """
    lines = python(*RUN, "a.py", a=script).stdout.splitlines()
    assert len(lines) == 4 and "fft.rfft" in lines[0] and "numpy.fft" in lines[0]


def test_a_library_may_name_what_is_missing_but_a_probe_gets_the_truth(python):
    library = """
        import abc, torch
        from torch.futures import Future
        from torch.nn import Unheard

        table: Future[int] = {torch.distributions.Weibull: "rare", torch.ops.aten.add: "private"}
        assert not torch.backends.unheard.enabled and not torch.unheard.is_available()

        class Child(torch.nn.Unheard, abc.ABC):
            pass

        assert not hasattr(torch, "unheard_of") and not hasattr(torch.ops.aten, "sub")
        assert not isinstance(torch.nn.ReLU(), Unheard)
        calls = [Child, *table, torch.library.custom_op("a::b")(len)]
    """
    script = """
        import sys, torch, library
        for call in [*library.calls, lambda: torch.nn.Lineer]:
            try:
                call()
            except AttributeError as error:
                print(error)
        if sys.version_info >= (3, 11):
            try:
                from torch.nn import Other
                sys.exit("a fallback was lost")
            except ImportError:
                pass
    """
    lines = python(*RUN, "a.py", a=script, library=library).stdout.splitlines()
    names = ["Child", "distributions.Weibull", "ops.aten.add", "a::b", "Lineer"]
    assert all(name in line for name, line in zip(names, lines, strict=True))


def test_devices_and_types_that_are_missing_may_be_named(python):
    script = """
        import torch
        with torch.device("meta"):
            layer = torch.nn.Linear(2, 1).to_empty(device="cpu")
        assert layer.weight.device == "cpu" != torch.device("meta")
        assert torch.finfo(torch.bfloat16).eps == 0.0078125 and torch.finfo().bits == 32
        assert torch.empty(0, dtype=torch.bfloat16).element_size() == 2
        assert torch._C._nn._parse_to(torch.half)[:2] == (None, torch.half)
        assert torch._C._nn._parse_to("cpu")[:2] == ("cpu", None)
        assert torch.where(torch.ByteTensor([1, 0]), 3, 4).tolist() == [3, 4]
        layer.to(torch.device("mps"))
    """
    assert "no 'mps' device" in python(*RUN, "a.py", status=1, a=script).stderr


def test_torchvision_is_ours(python):
    pytest.importorskip("PIL")
    script = """
        import torchvision.transforms.functional, torchvision.datasets as dset, tinynet
        from torchvision.transforms.transforms import Compose
        assert torchvision is tinynet.vision and dset is tinynet.vision.datasets
        assert Compose is tinynet.vision.transforms.Compose
    """
    python(*RUN, "a.py", a=script)


HABITS = """
    import torch
    x = torch.arange(24).reshape(2, 3, 4)
    print(x[0, :, [1, 2]].shape, x[torch.tensor([0, 1], dtype=torch.uint8)].shape)
    p, g = torch.ones(1), torch.full((1,), 2.0)
    print(p.add_(-0.25, g).item(), p.addcmul_(0.5, g, g).item(), p.add_(g, alpha=2).item())
"""


def test_indexing_and_old_overloads_are_pytorchs(python):
    lines = python("-W", "error", *RUN, "a.py", a=HABITS).stdout.splitlines()
    assert lines == ["torch.Size([3, 2]) torch.Size([1, 3, 4])", "0.5 2.5 6.5"]


def test_tensors_made_from_tensors_are_pytorchs(python):
    script = """
        import torch
        w = torch.ones(1, requires_grad=True)
        for make in (torch.tensor, torch.Tensor, torch.FloatTensor):
            x = make([2 * w, w.sum(), 0.5])
            assert x.tolist() == [2, 1, 0.5] and x.dtype == torch.float32 and not x.requires_grad
        (3 * torch.Tensor(w)).backward()
        assert w.grad == 3
    """
    python(*RUN, "a.py", a=script)


def test_a_write_through_data_goes_unnoticed_as_in_pytorch(python):
    script = """
        import torch
        w, u, v = torch.ones(1, requires_grad=True), torch.ones(1), torch.ones(1)
        y = w * u + w * v
        u.data.mul_(2)
        v.data = torch.ones(1)
        y.backward()
        print(w.grad.item())
        y = w * u
        u.mul_(2)
        y.backward()
    """
    done = python(*RUN, "a.py", status=1, a=script)
    assert done.stdout == "3.0\n" and "overwritten" in done.stderr


def test_pytorch_reads_what_a_program_saved(python, tmp_path):
    script = """
        import torch, safetensors.torch
        torch.save({"w": torch.arange(6.0).view(2, 3).t(), "epoch": 3}, "a.pt")
        assert torch.load("a.pt")["epoch"] == 3
        safetensors.torch.save_file({"w": torch.arange(6.0).view(2, 3).t()}, "a.safetensors")
        assert safetensors.torch.load_file("a.safetensors")["w"].equal(torch.load("a.pt")["w"])
        with safetensors.safe_open("a.safetensors", framework="pt") as file:
            assert file.get_tensor("w").tolist() == [[0, 3], [1, 4], [2, 5]]
    """
    python(*RUN, "a.py", a=script)
    saved = pytest.importorskip("torch").load(tmp_path / "a.pt")
    assert saved["w"].tolist() == [[0, 3], [1, 4], [2, 5]] and saved["epoch"] == 3


def test_a_spawned_worker_gets_tinynet_too(python):
    script = """
        import torch
        import torch.multiprocessing as mp

        def work(x):
            return torch.__name__, (2 * x).item()

        if __name__ == "__main__":
            with mp.get_context("spawn").Pool(1) as pool:
                print(*pool.apply(work, [torch.ones(())]))
    """
    assert python(*RUN, "a.py", a=script).stdout == "tinynet 2.0\n"


def test_tensorboard_is_tensorboardx(python):
    script = "from torch.utils.tensorboard import SummaryWriter; print(SummaryWriter)"
    absent = "raise ModuleNotFoundError('absent', name='tensorboardX')"
    done = python(*RUN, "a.py", status=1, a=script, tensorboardX=absent)
    assert "pip install tensorboardX" in done.stderr
    present = "summary = FileWriter = RecordWriter = SummaryWriter = 'theirs'"
    assert python(*RUN, "a.py", tensorboardX=present).stdout == "theirs\n"


def test_a_tensor_says_torch_in_its_type_and_its_pickle_opens_without_the_launcher(python):
    script = """
        import pathlib, pickle, torch
        both = torch.ones(1), torch.nn.Parameter(torch.zeros(1))
        assert all("torch" in str(type(x)) for x in both)
        pathlib.Path("both").write_bytes(pickle.dumps(both))
    """
    python(*RUN, "a.py", a=script)
    reader = """
        import pathlib, pickle, sys, tinynet as tn
        assert [*map(type, pickle.loads(pathlib.Path("both").read_bytes()))] == [
            tn.Tensor, tn.layers.Parameter
        ]
        assert "torch" not in sys.modules
    """
    python("b.py", b=reader)


def test_as_torch_comes_before_pytorch_or_refuses(python):
    other = dict(torch="REAL = True")  # in the working folder, so found whatever is installed
    code = "import tinynet.as_torch, torch.nn; print(torch.nn.Linear.__module__)"
    assert python("-c", code, **other).stdout.startswith("tinynet.")
    done = python("-c", "import torch, tinynet.as_torch", status=1)
    assert "ImportError" in done.stderr and "already imported" in done.stderr
