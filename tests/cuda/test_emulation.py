"""The emulation catches the faults that it is there to catch, and `check` reports them."""

import numpy as np
import pytest
from emulation import cupy, pycuda

import tinynet as tn
from tinynet import dispatch
from tinynet.__main__ import main
from tinynet.cuda import indexing, launch, softmaxes
from tinynet.debug import cuda_check


@pytest.fixture
def edit_source(emulator, monkeypatch):
    def forget_kernels():
        launch._module.cache_clear()
        launch._prepared.cache_clear()

    def edit(file, old, new):
        real = launch.source
        assert real(file).count(old) == 1
        edited = real(file).replace(old, new)
        monkeypatch.setattr(launch, "source", lambda name: edited if name == file else real(name))
        forget_kernels()

    yield edit
    forget_kernels()


def kernel(source):
    return cupy.RawModule(source, name_expressions=["k"]).get_function("k")


@pytest.mark.parametrize("before", ["values[me] = value;", "values[me ^ distance]);"])
def test_either_barrier_is_missed_when_removed(gpu, edit_source, before):
    arrays = np.random.default_rng(0).normal(size=(3, 1000)), np.zeros(3, np.int64)
    wanted = dispatch.cross_entropy(*arrays)[1]

    def is_right():
        found = softmaxes.cross_entropy(*map(cupy.asarray, arrays), -100, True)[1]
        return np.allclose(found.get(), wanted)

    assert is_right()
    edit_source("softmaxes.cu", f"{before}\n    __syncthreads();", before)
    assert not is_right()


def test_a_race_that_one_order_hides_shows_in_the_other(emulator):
    racy = kernel("""__global__ void k(int* out) {
        __shared__ int value;
        value = 0;
        __syncthreads();
        if (threadIdx.x == 0) value = 1;
        out[threadIdx.x] = value;
    }""")
    out, seen = cupy.empty(2, np.int32), []
    for emulator.reverse in (False, True):
        racy((1,), (2,), (out,))
        seen.append(out.tolist())
    assert seen == [[1, 1], [1, 0]]


@pytest.mark.parametrize(
    "body, message",
    [
        ("if (threadIdx.x) __syncthreads();", "only some threads"),
        ("if (threadIdx.x) __shfl_xor_sync(0xffffffff, 0, 1);", "only some threads"),
        ("x[2] = 0;", "wrote outside"),
    ],
)
def test_a_faulty_kernel_is_reported(emulator, body, message):
    with pytest.raises(RuntimeError, match=message):
        kernel(f"__global__ void k(int* x) {{ {body} }}")((1,), (2,), (cupy.empty(2, np.int32),))


def test_wrong_arguments_and_grids_are_refused(emulator):
    fill = kernel("__global__ void k(float* x, int i, float value) { x[i] = value; }")
    x, i, value = cupy.zeros(1, np.float32), np.int32(0), np.float32(2)
    fill((1,), (1,), (x, i, value))
    assert x.item() == 2
    for args in [(x, 0, value), (x, i, 2.0), (x, value, i), (cupy.zeros(1), i, value)]:
        with pytest.raises(TypeError, match="k takes"):
            fill((1,), (1,), args)
    for grid, block in [((0,), (1,)), ((2**31,), (1,)), ((1, 65536), (1,)), ((1,), (1025,))]:
        with pytest.raises(ValueError, match="invalid configuration"):
            fill(grid, block, (x, i, value))


def test_a_struct_that_python_fills_wrongly_is_caught(edit_source):
    edit_source("optimizers.cu", "ROWS = 48", "ROWS = 47")
    with pytest.raises(TypeError, match="sgd_step<float> takes V2632"):
        dispatch.sgd_step([[cupy.ones(3, np.float32)] * 2], 0.1, 0, 0, 0, False)


def test_the_launch_helper_checks_arguments_itself(gpu):
    x, out = tn.arange(4).array, tn.arange(1).array

    def launch(x, count):
        indexing._first_outside((tn.int64,), 1, x, count, 0, 1, False, 0, out)

    launch(x, np.int32(4))
    assert out.item() == 2
    for bad, message in [(x[::2], "dense"), (x * 1.0, "int64"), (x.get(), "on cuda:0")]:
        with pytest.raises(TypeError, match=f"first_outside: x must be .*{message}"):
            launch(bad, 2)
    with pytest.raises(TypeError, match="float"):
        launch(x, 4.0)


def test_arrays_refuse_numpy_and_the_wrong_gpu_and_count_waits(emulator):
    x, host = cupy.ones(3), np.ones(3)
    for mix in (lambda: x + host, lambda: host * x, lambda: np.asarray(x), lambda: np.exp(x)):
        with pytest.raises(TypeError):
            mix()
    with cupy.Device(1), pytest.raises(ValueError, match="GPU 1 is current"):
        x + 1
    assert emulator.waits == 0
    assert x.sum().item() == 3 and x.any() and x[x > 0].size == 3
    assert emulator.waits == 3


@pytest.mark.slow
def test_check_passes_at_full_size_and_runs_every_kernel(emulator, monkeypatch, capsys):
    pycuda.install(monkeypatch)
    main(["check", "--device", "cuda"])
    lines = capsys.readouterr().out.splitlines()
    assert "not a GPU" in lines[0] and lines[-1] == "PyCUDA: ok"
    assert all(line.endswith("ok") for line in lines[2:]) and len(lines) > 2 * len(cuda_check.CASES)
    launched = {name.split("<")[0] for name in emulator.launches}
    assert launched == {kernel.name for kernel in launch.KERNELS} | {"map", "reduce"}  # printed


@pytest.mark.parametrize("factor", ["T(1.001)", "infinity<T>() * 0"])
def test_check_fails_on_a_wrong_kernel(edit_source, monkeypatch, capsys, factor):
    monkeypatch.setattr(cuda_check, "DLIB_SHAPE", (4, 2, 3, 3))
    edit_source("pointwise.cu", "x[i] * (is_kept", f"x[i] * {factor} * (is_kept")
    with pytest.raises(SystemExit, match="FAILED"):
        main(["check"])
    failed = [line for line in capsys.readouterr().out.splitlines() if "FAILED" in line]
    assert [line.split()[0] for line in failed] == ["activations"] * 2


def test_the_stand_in_is_wrong_where_cupy_is(gpu):
    """On a GPU, this shows that CuPy still is."""
    xp = tn.cuda.cupy()
    with pytest.raises(np.exceptions.AxisError):
        xp.ones(()).cumsum(0)
    assert (xp.ones(1) // 0.1).item() == 10 and np.isnan((xp.full(1, 5.0) % np.inf).item())
    halves = xp.full((1, 2), 60000, np.float16), xp.asarray(np.array([[2], [-2]], np.float16))
    assert np.isnan(halves[0].dot(halves[1]).item())
    assert (xp.full(1, 2) ** xp.full(1, -1)).item() == 0
    with pytest.raises(OverflowError):
        xp.ones(1, np.uint8).clip(-5, 300)
