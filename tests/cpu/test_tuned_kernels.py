"""The tuned kernels at sizes that are cut into many tasks, and how they share the process."""

import itertools
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinynet as tn
from tinynet import dispatch
from tinynet.core.windows import Window, output_size
from tinynet.cpu import library

TUNED = library.available()[1:]
pytestmark = pytest.mark.skipif(not TUNED, reason="the tuned kernels were not built")


def channels_last(x):
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)


def matmul(a, b, flip_a=False, flip_b=False):
    def run(draw):
        left = draw(*a[:-2], a[-1], a[-2]).swapaxes(-1, -2) if flip_a else draw(*a)
        right = draw(*b[:-2], b[-1], b[-2]).swapaxes(-1, -2) if flip_b else draw(*b)
        return [dispatch.matmul(left, right, draw(b[-1]))]

    return run


def convolution(shape, filters, size, stride=1, padding=0, dilation=1, groups=1):
    def run(draw):
        window = Window(size, (stride,) * 2, (padding,) * 2, (dilation,) * 2)
        weight, results = draw(filters, shape[1] // groups, *size), []
        for layout in (np.asarray, channels_last):
            x = layout(draw(*shape))
            dy = layout(draw(shape[0], filters, *output_size(window, shape[2:])))
            results += [
                dispatch.conv2d(x, weight, draw(filters), window, groups),
                dispatch.conv2d_input_grad(dy, weight, draw(shape[1]), shape, window, groups),
                dispatch.conv2d_weight_grad(dy, x, window, groups),
            ]
        return results

    return run


def pooling(shape, *settings):
    def run(draw):
        window, x = Window(*settings), draw(*shape)
        y, positions = dispatch.max_pool2d(x, window)
        dy, scale = draw(*y.shape), draw(*y.shape[2:])
        return [
            y,
            positions,
            dispatch.max_pool2d_backward(dy, positions, shape, window),
            dispatch.sum_pool2d(x, scale, window),
            dispatch.sum_pool2d_backward(dy, scale, shape, window),
        ]

    return run


def batch_norm(shape, axis, layout=np.asarray):
    def run(draw):
        x, dy = layout(draw(*shape) + 3), draw(*shape)
        features = dispatch.batch_norm_stats(x, axis)[0].shape
        weight, running = draw(*features), [draw(*features), draw(*features)]
        y, mean, var = dispatch.batch_norm_train(x, weight, draw(*features), 0.1, axis=axis)
        dispatch.batch_norm_update(*running, mean, var, 0.1, correction=1.5)
        options = {"axis": axis, "relu_output": draw(*shape)}
        gradients = dispatch.batch_norm_backward(dy, x, mean, var, weight, 0.1, **options)
        return [y, mean, var, *running, *gradients]

    return run


def rows(count, width):
    def run(draw):
        x, dy, weight = draw(count, width) * 3, draw(count, width), draw(width)
        labels = np.arange(count) * 7 % width
        results = [*dispatch.cross_entropy(x, labels, ignore_index=0)]
        for axis, log in itertools.product((0, 1), (False, True)):
            y = dispatch.softmax(x, axis, log)
            results += [y, dispatch.softmax_backward(dy, y, axis, log)]
        results += [dispatch.layer_norm(x, weight, draw(width), 1e-5)]
        return results + [*dispatch.layer_norm_backward(dy, x, weight, 1e-5)]

    return run


def pointwise(draw):
    x, dy = channels_last(draw(5, 19, 31, 33) * 4), draw(5, 19, 31, 33)
    results = [
        dispatch.arithmetic("add", x, dy),
        dispatch.arithmetic("mul", x, dy),
        dispatch.arithmetic("mul", x, draw()),
    ]
    results += [
        dispatch.arithmetic("add", x.copy("K"), dy, in_place=True),
        dispatch.dropout(x, 0.3, 2**63 + 5),
    ]
    for kind in dispatch.shorthands.ACTIVATIONS:
        results += [
            dispatch.activation(kind, x, 0.2),
            dispatch.activation_backward(kind, dy, x, 0.2),
        ]
    return results


def broadcasting(draw):
    x, results = draw(5, 19, 31, 33), []
    wholes = [x, channels_last(x), draw(5, 19, 40, 50)[:, :, 3:34, 5:38], x[::-1, :, ::-1]]
    parts = [draw(*shape) for shape in [(), (33,), (19, 1, 1), (5, 1, 31, 1), (2, 1, 1, 1, 33)]]
    for a, b in itertools.product(wholes, parts + wholes[:2]):
        results += [
            dispatch.arithmetic("add", b, a),
            dispatch.arithmetic("mul", a, b),
            dispatch.copy(a),
        ]
        results += [dispatch.where(np.asarray(b > 0), a, 2.5), dispatch.where(a > 0, b, a)]
        if b.ndim < 5:
            results.append(
                dispatch.arithmetic("add", np.pad(a, 1)[1:-1, 1:-1, 1:-1, 1:-1], b, in_place=True)
            )
    return results


def arrays(draw):
    x = draw(7, 150, 9, 31)
    results = [dispatch.copy(x, order) for order in itertools.permutations(range(4))]
    results += [
        dispatch.sum(x, axes) for n in range(5) for axes in itertools.combinations(range(4), n)
    ]
    for values, axis in itertools.product((x, channels_last(x)), range(4)):
        results.append(dispatch.index_add(values, np.arange(x.shape[axis]) * 3 % 5, axis, 6))
    return results


def reductions(draw):
    x, results = draw(7, 150, 9, 31), []
    wholes = [x, channels_last(x), x[:, ::-2, :, 1:], draw(3, 40_001), draw(40_001, 3)]
    for whole, kind in itertools.product(wholes, ["sum", "mean", "max", "min", "argmax"]):
        for axes in ([0], [1], [-1], [0, -1], range(whole.ndim)):
            results.append(dispatch.reduce(kind, axes, whole))
    results.append(dispatch.reduce("prod", [0], x / 9 + 1))
    return [*results, dispatch.reduce("sum", [0, 2], x, draw(150, 1, 1), formula="abs(a - b)")]


def indexing(draw):
    x, random = draw(70, 150, 31), np.random.default_rng(0)
    rows, each = random.integers(0, 70, (300, 1, 1)), random.integers(0, 31, (70, 150, 50))
    results = []
    for index, shape in [((rows, 1, 2), (300, 150, 31)), ((0, 1, each), each.shape)]:
        results.append(dispatch.gather(x, index, shape))
        for add in (False, True):
            dispatch.scatter(target := x.copy(), index, draw(*shape), add)
            results.append(target)
    return results


def lines(draw):
    x, results = draw(70, 150, 31), []
    sources = np.arange(90).reshape(30, 3) * 7 % 31
    for axis, flag in itertools.product(range(3), (False, True)):
        results += [dispatch.scan("sum", x, axis, flag), dispatch.scan("prod", x / 99 + 1, axis)]
        results += [dispatch.sort(np.rint(x * 8), axis, flag, count) for count in (None, 1, 4)]
        results.append(dispatch.resample(x, axis, sources, draw(30, 3)))
    return results


def optimizers(draw):
    def stepped(step, width, *settings):
        table = [[abs(draw(*shape)) for _ in range(width)] for shape in [(300, 211), (), (17,)]]
        table.append([abs(draw(5, 7)).T for _ in range(width)])
        for row in table:
            row[2:3] = [np.asarray(array + 30) for array in row[2:3]]  # keeps the variance positive
        step(table := [list(map(np.asarray, row)) for row in table], *settings)
        return [array for row in table for array in row]

    return [
        *stepped(dispatch.sgd_step, 2, 0.1, 0, 0, 0.01, False),
        *stepped(dispatch.sgd_step, 3, 0.1, 0.9, 0.2, 0, False),
        *stepped(dispatch.sgd_step, 3, 0.1, 0.9, 0, 0.01, True),
        *stepped(dispatch.adam_step, 4, 3, 0.1, 0.9, 0.99, 1e-8, 0.1, False),
        *stepped(dispatch.adam_step, 4, 3, 0.1, 0.9, 0.99, 1e-8, 0.1, True),
        *stepped(dispatch.rmsprop_step, 3, 0.1, 0.9, 1e-8, 0.1, 0, False),
        *stepped(dispatch.rmsprop_step, 4, 0.1, 0.9, 1e-8, 0, 0, True),
        *stepped(dispatch.rmsprop_step, 5, 0.1, 0.9, 1e-8, 0, 0.5, True),
    ]


CASES = {
    "matmul": matmul((530, 333), (333, 131)),
    "matmul transposed": matmul((101, 700), (700, 70), True, True),
    "matmul packed, tall": matmul((541, 330), (330, 33), True),
    "matmul packed, wide": matmul((2, 67, 257), (2, 257, 530), True),
    "matmul packed, in parts": matmul((71, 1100), (1100, 9), True),
    "matmul of one row": matmul((1, 900), (900, 256)),
    "matmul of dot products": matmul((2, 901), (901, 255), flip_b=True),
    "matmul with long sums": matmul((9, 20001), (20001, 10), True),
    "matmul batched": matmul((3, 5, 49, 16), (3, 5, 16, 47), flip_b=True),
    "conv 3x3": convolution((5, 19, 21, 23), 70, (3, 3), padding=1),
    "conv of small images": convolution((37, 128, 4, 3), 33, (3, 3), padding=1),
    "conv of one image": convolution((1, 40, 9, 9), 200, (3, 3), padding=2),
    "conv 3x3 unpadded": convolution((3, 16, 40, 9), 9, (3, 3)),
    "conv 1x1 strided": convolution((9, 16, 31, 30), 32, (1, 1), stride=2),
    "conv strided": convolution((3, 3, 45, 50), 17, (5, 4), stride=3, padding=2, dilation=2),
    "conv grouped": convolution((6, 24, 15, 15), 36, (3, 3), stride=2, padding=1, groups=4),
    "conv depthwise": convolution((6, 37, 25, 15), 37, (3, 5), stride=2, padding=1, groups=37),
    "conv of long rows": convolution((4, 5, 1, 1500), 8, (1, 7)),
    "pooling": pooling((9, 35, 27, 28), (2, 2), (2, 2)),
    "pooling overlapped": pooling((9, 19, 27, 28), (3, 4), (2, 1), (1, 2), (2, 1), True),
    "batch norm NCHW": batch_norm((9, 5, 61, 63), 1),
    "batch norm channels-last": batch_norm((9, 21, 31, 33), 1, channels_last),
    "batch norm wide": batch_norm((37, 2500), 1),
    "batch norm in portions": batch_norm((5, 40, 30, 31), 1),
    "batch norm blocked": batch_norm((5, 3, 40, 41, 8), (1, 4)),
    "batch norm per activation": batch_norm((20, 7, 21, 23), (1, 2, 3), channels_last),
    "batch norm interleaved": batch_norm((4, 30, 5, 60), (0, 2)),
    "narrow rows": rows(1001, 10),
    "wide rows": rows(70, 1301),
    "pointwise": pointwise,
    "broadcasting": broadcasting,
    "arrays": arrays,
    "reductions": reductions,
    "indexing": indexing,
    "lines": lines,
    "optimizers": optimizers,
}


@pytest.fixture
def run_case():
    before = library.instruction_set, tn.get_num_threads()

    def run(case, kernels, dtype, threads=1):
        random = np.random.default_rng(0)
        library.use(kernels)
        tn.set_num_threads(threads)
        return CASES[case](lambda *shape: random.standard_normal(shape, np.float32).astype(dtype))

    yield run
    library.use(before[0])
    tn.set_num_threads(before[1])


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_portable_and_repeats_on_any_thread_count(run_case, case):
    exact = run_case(case, "portable", np.float64)
    for kernels, (dtype, tolerance) in itertools.product(TUNED, [("f4", 2e-6), ("f8", 1e-13)]):
        results = run_case(case, kernels, dtype)
        assert np.longdouble(1) + 1 == 2  # NaN after a stray MMX instruction
        for number, (result, wanted) in enumerate(zip(results, exact, strict=True)):
            error = abs(result - wanted).max() / abs(wanted).max()
            assert result.shape == wanted.shape and error <= tolerance, (kernels, dtype, number)
        for threads in (2, 5):
            again = run_case(case, kernels, dtype, threads)
            assert [x.tobytes() for x in again] == [x.tobytes() for x in results]


def test_other_threads_run_during_a_kernel():
    a, ticks, done = np.ones((1500, 1500), np.float32), [], threading.Event()

    def tick():
        while not done.wait(1e-4):
            ticks.append(None)

    interval, ticker = sys.getswitchinterval(), threading.Thread(target=tick)
    ticker.start()
    sys.setswitchinterval(100)  # from now on, the ticker runs only if the GIL is let go
    try:
        done.wait(0.01)
        before = len(ticks)
        for _ in range(3):
            dispatch.matmul(a, a)
        after = len(ticks)
    finally:
        sys.setswitchinterval(interval)
        done.set()
        ticker.join()
    assert after > before


def test_teams_of_changing_sizes_serve_many_short_lived_callers(run_case):
    a = np.arange(200_000, dtype=np.float32)

    def call(number):
        for turn in range(50):
            tn.set_num_threads(1 + (number + turn) % 6)
            assert np.array_equal(dispatch.map("add", a, turn), a + turn)
            time.sleep(0.004 * (turn % 10 == 0))  # long enough for the workers to fall asleep

    for _ in range(3):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(call, range(4)))


@pytest.mark.skipif(not TUNED or sys.platform != "linux", reason="counts threads in /proc")
def test_workers_sleep_when_idle_and_end_with_their_caller():
    done = python("""
import os, threading, time, tinynet as tn
tn.set_num_threads(4)
count, x = lambda: len(os.listdir("/proc/self/task")), tn.ones(1000, 1000)
before, during = count(), []
caller = threading.Thread(target=lambda: (x.exp(), during.append(count())))
caller.start(), caller.join(), time.sleep(0.5)
start = time.process_time()
time.sleep(0.5)
print(during[0] - before, count() - before, time.process_time() - start < 0.25)
""")
    assert done.stdout == "4 0 True\n", done.stderr


def python(code, **environment):
    command = [sys.executable, "-c", code]
    environment = os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_training_goes_on_in_a_forked_child():
    done = python("""
import os, tinynet as tn
tn.set_num_threads(2)
model, x = tn.layers.Conv2d(16, 16, 3), tn.randn(32, 16, 32, 32)
def step():
    model.zero_grad()
    model(x).sum().backward()
    return model.weight.grad
first = step()
if os.fork() == 0:
    os._exit(0 if tn.equal(step(), first) else 1)
assert os.wait()[1] == 0 and tn.equal(step(), first)
""")
    assert done.returncode == 0, done.stderr


def test_without_compiled_kernels_it_runs_and_says_so_once():
    code = """
import os, sys
os.environ.pop("TINYNET_KERNELS", None)
for name in ("baseline", "avx2", "avx512"):
    sys.modules[f"tinynet.cpu._{name}"] = None
import tinynet as tn
for _ in range(2):
    print(tn.cpu.library.instruction_set, (tn.ones(2, 2) @ tn.ones(2, 2)).sum().item())
"""
    done = python(code)
    assert done.stdout == "portable 8.0\n" * 2
    assert done.stderr.count("tuned kernels were not built") == 1


@pytest.mark.skipif(len(TUNED) < 2, reason="needs two sets of kernels")
def test_asking_for_a_set_that_is_not_installed_warns_and_goes_on():
    code = """
import sys
sys.modules["tinynet.cpu._baseline"] = None
import tinynet as tn
print(tn.cpu.library.instruction_set)
"""
    done = python(code, TINYNET_KERNELS="baseline")
    assert done.stdout == "avx2\n" and "baseline kernels are not installed" in done.stderr


def test_the_environment_chooses_kernels_and_threads():
    code = "from tinynet.__main__ import main; main()"
    report = python(code, TINYNET_KERNELS=TUNED[0], OMP_NUM_THREADS="1").stdout
    assert f"kernels: {TUNED[0]}" in report and "threads: 1" in report and "devices: cpu" in report
    assert "must be one of" in python(code, TINYNET_KERNELS="abacus").stderr


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "9900000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_threads_follow_affinity_and_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert library.usable_cores(str(tmp_path)) == cores


@pytest.mark.parametrize("size", [3, 9000])
def test_a_numpy_scalar_widens_no_array(kernels, size):
    x = np.ones(size, np.float32)
    assert dispatch.arithmetic("mul", x, np.float64(0.5), in_place=True) is x
    assert (x == 0.5).all()
    assert dispatch.where(x > 0, np.float64(2), x).dtype == np.float32


def test_the_memory_cache_is_bounded():
    done = python("""
import numpy as np, tinynet as tn
for rows in range(1000, 1400):  # each result has a size that was never asked for before
    y = tn.dispatch.activation("relu", np.ones((rows, 1024), np.float32))
assert tn.cpu.library.kernels.cached_bytes() <= 2 * 1.5 * y.nbytes
""")
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer needs all the address space")
def test_the_memory_cache_gives_way_when_memory_runs_out():
    done = python("""
import resource, tinynet as tn
tn.set_num_threads(1)
blocks = [tn.ones(2**20) for _ in range(100)]
del blocks
assert tn.cpu.library.kernels.cached_bytes() >= 400 * 2**20
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**24, used + 2**24))
assert tn.ones(2**25).sum() == 2**25
try:
    tn.ones(2**28)
except MemoryError:
    print("refused")
""")
    assert done.stdout == "refused\n", done.stderr


def test_without_winograd_a_masked_convolution_is_exactly_causal(kernels):
    x, weight = tn.randn(4, 16, 8, 8, requires_grad=True), tn.randn(16, 16, 3, 3)
    weight[:, :, 2] = 0
    tn.set_winograd_enabled(False)
    try:
        y = tn.functional.conv2d(x, weight, padding=1)
        y[:, :, :2].sum().backward()
    finally:
        tn.set_winograd_enabled(True)
    assert x.grad[:, :, :2].all() and not x.grad[:, :, 2:].any()
    assert tn.allclose(y, tn.functional.conv2d(x, weight, padding=1), atol=1e-3)


@pytest.mark.parametrize("outputs", [8, 40, 70, 270])
@pytest.mark.parametrize("side", [7, 15])  # direct, and by Winograd's algorithm
def test_a_lone_image_meets_every_panel_of_filters(kernels, side, outputs):
    x, weight = tn.randn(1, 17, side, side), tn.randn(outputs, 17, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x.double().numpy(), [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3)
    )
    wanted = np.einsum("nchwij,ocij->nohw", windows, weight.numpy())
    layer = tn.layers.Conv2d(17, outputs, 3, padding=1, bias=False)
    layer.load_state_dict({"weight": weight})
    # A replay packs the filters beforehand.
    convolve = layer if kernels == "portable" else tn.compile(layer)
    with tn.no_grad():
        for _ in range(4):
            np.testing.assert_allclose(convolve(x).numpy(), wanted, atol=1e-4)
