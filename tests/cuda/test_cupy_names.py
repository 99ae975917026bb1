"""What the real CuPy shows without a GPU: its names, and that our kernels compile."""

import ast
import inspect
import re
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
from emulation import cupy as stand_in

import tinynet as tn
from tinynet.__main__ import main
from tinynet.cuda import launch, versions
from tinynet.dispatch.backends import PORTABLE


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def nvrtc(cupy):
    try:
        cupy.cuda.nvrtc.getVersion()
    except RuntimeError as error:
        pytest.skip(f"needs NVRTC: {error}")


def parameters(function):
    """Compiled functions give their signature on the first line of their docstring."""
    try:
        names = list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        listed = re.match(r"[\w.]+\((.*)\)", function.__doc__)[1]
        names = re.findall(r"(\w+)(?:=[^,]*)?(?:,|$)", listed)
    return [name for name in names if name != "self"]


def uses_in_the_source():
    """Each dotted name under xp, cupy(), runtime or nvrtc, with the keywords it is called with."""
    prefixes = {"xp": "", "cupy()": "", "runtime": "cuda.runtime.", "nvrtc": "cuda.nvrtc."}
    for path in Path(tn.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            target, keywords = (
                (node.func, node.keywords) if isinstance(node, ast.Call) else (node, [])
            )
            if isinstance(target, ast.Attribute):
                text = re.sub(r"(namespace|_xp)\([^()]*\)", "xp", ast.unparse(target))
                roots = r"xp|cupy\(\)" + "|runtime|nvrtc" * (
                    path.parent.name == "cuda" or path.name == "gpus.py"
                )
                if match := re.search(rf"(?:^|\.|_)({roots})\.([\w.]+)$", text):
                    yield prefixes[match[1]] + match[2], [k.arg for k in keywords if k.arg]


def test_every_name_and_keyword_in_the_source_exists(cupy):
    uses = list(uses_in_the_source())
    assert {"where", "add.at", "RawModule", "cuda.nvrtc.getCUBIN"} <= {name for name, _ in uses}
    for name, keywords in uses:
        found = reduce(getattr, name.split("."), cupy)
        if keywords:
            allowed = ["out", "dtype"] if isinstance(found, cupy.ufunc) else parameters(found)
            assert set(keywords) <= set(allowed), name


def test_the_stand_in_offers_nothing_that_cupy_lacks(cupy):
    """So whatever has run on the stand-in, array methods included, used only CuPy's names."""
    for name in stand_in.UFUNCS:
        assert isinstance(getattr(cupy, name), cupy.ufunc), name
    for name in vars(stand_in.cuda.runtime):
        assert hasattr(cupy.cuda.runtime, name), name
    for name in vars(stand_in.ndarray):
        is_ours = name in ("__dict__", "__weakref__", "__firstlineno__", "__static_attributes__")
        assert hasattr(cupy.ndarray, name) or is_ours or re.match("_[a-z]", name), name
    assert all(hasattr(cupy.cuda.MemoryPointer, name) for name in vars(stand_in.empty(1).data))
    assert all(hasattr(cupy.cuda, name) for name in vars(stand_in.cuda))
    for owner, listed in ((cupy, stand_in.FUNCTIONS), (cupy.ndarray, stand_in.METHODS)):
        for name, text in listed.items():
            assert parameters(getattr(owner, name))[: len(text.split())] == text.split(), name
    for name in (
        "empty",
        "empty_like",
        "asarray",
        "broadcast_to",
        "from_dlpack",
        "ix_",
        "may_share_memory",
        "RawModule",
    ):
        assert set(parameters(getattr(stand_in, name))) <= set(parameters(getattr(cupy, name)))
    for name in ("copy", "astype", "dot", "take", "swapaxes", "reshape", "get", "__dlpack__"):
        ours, real = (parameters(getattr(xp.ndarray, name)) for xp in (stand_in, cupy))
        assert set(ours) <= set(real), name


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_every_instantiation_compiles(nvrtc, capsys, arch):
    main(["check", "--compile-only", "--arch", arch])
    counts = re.findall(rf"(\d+) kernels compiled for {arch}", capsys.readouterr().out)
    assert sum(map(int, counts)) == sum(len(kernel.expressions) for kernel in launch.KERNELS)
    declared = re.findall(r"__global__ void (\w+)", "".join(map(Path.read_text, kernel_files())))
    assert sorted(declared) == sorted(kernel.name for kernel in launch.KERNELS)


def kernel_files():
    return (Path(tn.__file__).parent / "cuda" / "kernels").glob("*.cu")


def test_a_fault_in_a_template_or_the_architecture_fails_the_compilation(nvrtc, monkeypatch):
    with pytest.raises(SystemExit, match="sm_1: .*invalid value"):
        main(["check", "--compile-only", "--arch", "sm_1"])
    broken = launch.source("pointwise.cu").replace("T(scale)", "scale.cast()")
    monkeypatch.setattr(launch, "source", lambda file: broken)
    with pytest.raises(RuntimeError, match="must have class type"):
        launch.compile_for("pointwise.cu", "sm_90")


def message_after(setup):
    script = (
        "import sys, tinynet as tn\n"
        f"assert not {{'cupy', 'tinynet.cuda.launch'}} & {{*sys.modules}}\n{setup}\n"
        "assert not tn.cuda.is_available()\ntn.ones(1).cuda()"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    return result.stderr.splitlines()[-1]


def test_each_cuda_version_has_the_parameters_of_its_portable_one():
    own = {name for name in vars(versions) if not name.startswith("_")} - {"empty", "map", "reduce"}
    for name in own:
        assert parameters(getattr(versions, name)) == parameters(PORTABLE[name]), name


def test_the_extras_ask_for_a_cupy_that_reads_its_disk_cache():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert re.findall(r"cupy-cuda1.x\[ctk\]>=([\d.]+)", project) == ["14.2"] * 2


def test_a_missing_cupy_is_named():
    assert re.match(
        r"RuntimeError.*needs CuPy.*cuda13", message_after("sys.modules['cupy'] = None")
    )


@pytest.mark.parametrize(
    "version, status, message",
    [(0, 35, "none is installed"), (12040, 35, "stops at CUDA 12.4"), (13000, 100, "needs a GPU")],
)
def test_a_missing_driver_or_gpu_is_named(cupy, monkeypatch, version, status, message):
    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError(status)

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", fail)
    monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: version)
    tn.cuda.cupy.cache_clear()
    assert not tn.cuda.is_available()
    with pytest.raises(RuntimeError, match=message):
        tn.ones(1).cuda()
    with pytest.raises(SystemExit, match=message):
        main(["check"])
