"""Fixtures that run a test on each backend: every set of CPU kernels, and a GPU if there is one.

With ``--emulate-cuda``, only the tests that can use a GPU run, on the emulation.
"""

import sys

import pytest

import tinynet as tn
from tinynet.cpu import library

tn.ops.import_all()  # many tests run over the table of ops

EMULATED = ["emulated-forward", "emulated-reverse"]  # the order of threads and blocks


def pytest_addoption(parser):
    parser.addoption("--emulate-cuda", action="store_true", help="run the CUDA backend on the CPU")


def pytest_configure(config):
    if config.getoption("--emulate-cuda"):
        from emulation import cupy

        cupy.emulator.cache = config.cache.mkdir("emulated-kernels")
        sys.modules["cupy"], sys.modules["cupyx.scipy.special"] = cupy, cupy.special
        sys.modules["cupyx"] = cupy.linalg.cupyx


def pytest_report_header(config):
    if config.getoption("--emulate-cuda"):
        return "cuda: emulated on the CPU; nothing here runs on a GPU"
    return f"cuda: {tn.cuda.device_count()} GPUs"


def pytest_generate_tests(metafunc):
    gpus = ["cuda"] if tn.cuda.is_available() else []
    backends = {
        "device": library.available() + gpus,
        "main_device": [library.instruction_set, *gpus],
        "gpu": gpus
        or [pytest.param("cuda", marks=pytest.mark.skip("needs a GPU or --emulate-cuda"))],
    }
    if metafunc.config.getoption("--emulate-cuda"):
        backends = dict.fromkeys(backends, EMULATED)
    for fixture, names in backends.items():
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, names, indirect=True)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--emulate-cuda"):
        fixtures = {"device", "main_device", "gpu", "emulator"}
        config.hook.pytest_deselected(
            items=[i for i in items if fixtures.isdisjoint(i.fixturenames)]
        )
        items[:] = [item for item in items if not fixtures.isdisjoint(item.fixturenames)]


@pytest.fixture(autouse=True)
def seeded():
    tn.manual_seed(0)


@pytest.fixture(params=library.available())
def kernels(request):
    """Each set of CPU kernels that this machine can run, the portable ones included."""
    default = library.instruction_set
    library.use(request.param)
    yield request.param
    library.use(default)


def _on_backend(request):
    default, on_cpu = library.instruction_set, request.param in library.available()
    if request.param in EMULATED:
        request.getfixturevalue("emulator").reverse = request.param == "emulated-reverse"
    library.use(request.param if on_cpu else default)
    # Also try a GPU that is not the current one, except on bare arrays, which CuPy would refuse.
    may_move = request.fixturename != "gpu" and not hasattr(request.module, "dispatch")
    elsewhere = may_move and request.param == "emulated-reverse"
    place = "cpu" if on_cpu else "cuda:1" if elsewhere else "cuda:0"
    tn.set_default_device(place)
    yield place
    tn.set_default_device("cpu")
    library.use(default)


# Each gives a device name, and makes it the default device for the test.
device = pytest.fixture(_on_backend, name="device")
# For large cases: only the kernels that a user gets by default on each device.
main_device = pytest.fixture(_on_backend, name="main_device")
gpu = pytest.fixture(_on_backend, name="gpu")


@pytest.fixture
def emulator(request):
    """The emulation's thread order, its count of waits, and the kernels that it has launched."""
    if not request.config.getoption("--emulate-cuda"):
        pytest.skip("needs --emulate-cuda")
    state = sys.modules["cupy"].emulator
    state.waits = state.allocated = 0
    state.launches, state.grids, state.library_calls = [], [], []
    return state


@pytest.fixture
def full_size(request):
    """False where a backend is too slow for the real sizes, and a test should shrink them."""
    return not request.config.getoption("--emulate-cuda")
