"""Fixtures that run a test on each backend."""

import pytest

import tinynet as tn
from tinynet.cpu import library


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
    default = library.instruction_set
    library.use(request.param)
    yield "cpu"
    library.use(default)


# Both give a device name, and make it the default device for the test.
device = pytest.fixture(_on_backend, name="device", params=library.available())
# For large cases: only the kernels that a user gets by default on each device.
main_device = pytest.fixture(_on_backend, name="main_device", params=[library.instruction_set])


@pytest.fixture
def full_size():
    """False where a backend is too slow for the real sizes, and a test should shrink them."""
    return True
