"""``python -m tinynet check``: compile the CUDA kernels, or compare them with the CPU's."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.core import devices, gpus
from tinynet.core.dtypes import Array, DType, Shape, bool_, float16, float32, float64, int8, int64
from tinynet.core.formulas import Formula
from tinynet.core.windows import Window
from tinynet.cuda import formulas, launch, pointwise, reductions, versions  # noqa: F401
from tinynet.dispatch.recurrent import GATES
from tinynet.dispatch.scalar_functions import FUNCTIONS
from tinynet.dispatch.shorthands import ACTIVATIONS
from tinynet.gpuarray import from_gpuarray, to_gpuarray
from tinynet.ops.creation import arange

DLIB_SHAPE = (64, 20, 100, 100)
_STRIDED = Window((3, 2), (2, 3), (2, 0), (2, 1))


class Inputs:
    """The same random arrays, in the same order, on whichever device."""

    def __init__(self, place: devices.device, dtype: DType) -> None:
        self.place, self.dtype, self.random = place, dtype, np.random.default_rng(0)

    def put(self, values: Any, dtype: Any = None) -> Array:
        return devices.transfer(np.asarray(values, dtype or self.dtype), self.place)

    def normal(self, *shape: int) -> Array:
        return self.put(self.random.standard_normal(shape))

    def uniform(self, *shape: int) -> Array:
        return self.put(self.random.random(shape, float32))


Case = Callable[[Inputs], list[Array]]


def _batch_norm(shape: Shape, axis: Any, make: Inputs) -> list[Any]:
    x, dy, residual = make.normal(*shape) + 100, make.normal(*shape), make.normal(*shape)
    mean, var = dispatch.batch_norm_stats(x, axis)
    weight, bias, *running = (make.uniform(*mean.shape) for _ in range(4))
    dispatch.batch_norm_update(running[0], running[1], mean, var, 0.1)
    y = dispatch.batch_norm_forward(
        x, mean, var, weight, bias, 1e-5, axis=axis, residual=residual, relu=True
    )
    # Not y as the ReLU's output: a rounding near 0 would flip a whole gradient.
    backward = partial(dispatch.batch_norm_backward, axis=axis, relu_output=residual)
    given = backward(dy, x, mean, var, weight, 1e-5, batch_stats=False)
    return [mean, var, y, *running, *backward(dy, x, mean, var, weight, 1e-5), *given]


def _quantised(make: Inputs) -> list[Array]:
    x = make.put(make.random.integers(-128, 128, (8, 16, 12, 12)), int8)
    mean, var = make.put(np.arange(16), float32), make.put([0.25, 4] * 8, float32)
    return [dispatch.batch_norm_forward(x, mean, var, None, None, 0)]


def _dlib(axis: Any, make: Inputs) -> list[Any]:
    x, dy = make.uniform(*DLIB_SHAPE), make.uniform(*DLIB_SHAPE)
    shape = DLIB_SHAPE[1:2] if axis == 1 else DLIB_SHAPE[1:]
    weight, bias, *running = (make.put(np.full(shape, value)) for value in (2, 3, np.nan, np.nan))
    y, mean, var = dispatch.batch_norm_train(x, weight, bias, 1e-4, axis=axis)
    count = x.size // mean.size
    dispatch.batch_norm_update(running[0], running[1], mean, var, 1, correction=count / (count - 1))
    dx, dweight, dbias = dispatch.batch_norm_backward(dy, x, mean, var, weight, 1e-4, axis=axis)
    if axis == 1:  # long sums are judged against the sum of their terms' sizes
        dweight = dweight / abs(dy * (y - 3) / 2).sum((0, 2, 3), float64)
        dbias = dbias / dy.sum((0, 2, 3), float64)
    return [y, mean, (var + 1e-4) ** -0.5, *running, dx, dweight, dbias]


def _matmul(make: Inputs) -> list[Array]:
    flat = dispatch.matmul(make.normal(65, 33), make.normal(17, 33).T, make.normal(17))
    return [flat, dispatch.matmul(make.normal(3, 5, 7), make.normal(3, 7, 2))]


def _convolution(window: Window, groups: int, channels: int, make: Inputs) -> list[Array]:
    x, weight = make.normal(4, channels, 17, 15), make.normal(8, channels // groups, *window.size)
    y = dispatch.conv2d(x, weight, make.normal(8), window, groups)
    dy = make.normal(*y.shape)
    dx = dispatch.conv2d_input_grad(dy, weight, make.normal(channels), x.shape, window, groups)
    return [y, dx, dispatch.conv2d_weight_grad(dy, x, window, groups)]


def _pooling(make: Inputs) -> list[Array]:
    x, window = make.normal(4, 6, 17, 16), Window((3, 3), (2, 2), (1, 1), ceil_mode=True)
    y, positions = dispatch.max_pool2d(x, window)
    dy, scale = make.normal(*y.shape), make.uniform(*y.shape[2:])
    return [
        y,
        positions,
        dispatch.max_pool2d_backward(dy, positions, x.shape, window),
        dispatch.sum_pool2d(x, scale, window),
        dispatch.sum_pool2d_backward(dy, scale, x.shape, window),
    ]


def _cross_entropy(rows: int, classes: int, make: Inputs) -> list[Array]:
    logits = make.normal(rows, classes) * 5
    labels = make.put(make.random.integers(-1, classes, rows), np.int64)
    results = (dispatch.cross_entropy(logits, labels, -1, mean) for mean in (True, False))
    return [array for pair in results for array in pair]


def _along_rows(rows: int, width: int, make: Inputs) -> list[Array]:
    x, dy, weight = make.normal(rows, width) + 100, make.normal(rows, width), make.normal(width)
    found = [dispatch.layer_norm(x, weight, make.normal(width), 1e-5)]
    for log in (False, True):
        y = dispatch.softmax(x, 1, log)
        found += [y, dispatch.softmax_backward(dy, y, 1, log)]
    return [*found, *dispatch.layer_norm_backward(dy, x, weight, 1e-5)]


def _attention(make: Inputs) -> list[Any]:
    arrays = make.normal(2, 70, 20), make.normal(2, 90, 20), make.normal(90, 66)
    found: list[Any] = []
    for mask, is_causal in (make.normal(70, 90), True), (make.uniform(2, 1, 90) < 0.8, False):
        inputs = *arrays, mask, is_causal, 0.2, 0.25, 2**64 - 12345
        y, statistics = dispatch.attention(*inputs)
        dy = make.normal(*y.shape)
        found += [y, *dispatch.attention_backward(dy, y, statistics, *inputs, mask_grad=True)]
    return found


def _recurrent(make: Inputs) -> list[Array]:
    found, sizes = [], [9, 9, 4, 1]
    for cell, gates in GATES.items():
        state = [make.normal(9, 40) for _ in range(2 if cell == "lstm" else 1)]
        weights = [make.normal(40 * gates, *shape) / 6 for shape in [(7,), (40,), (), ()]]
        run = sizes, cell in ("tanh", "lstm")  # these two go in reverse
        y, last, history = dispatch.recurrence(cell, make.normal(23, 7), state, weights, *run)
        *dgates, dstate = dispatch.recurrence_backward(cell, y, last, weights[1], history, *run)
        found += [y, *last, *dgates, *dstate]
    return found


def _pointwise(make: Inputs) -> list[Array]:
    x, dy = make.normal(100, 33) * 3, make.normal(100, 33)
    forward = [dispatch.activation(kind, x, 0.1) for kind in ACTIVATIONS]
    backward = [dispatch.activation_backward(kind, dy, x, 0.1) for kind in ACTIVATIONS]
    return [*forward, *backward, dispatch.dropout(x, 0.3, 2**64 - 12345)]


def _functions_for(dtype: DType) -> dict[str, int]:
    """The scalar functions that compute in `dtype`, and how many arguments each takes."""
    fitting = {name: f for name, f in FUNCTIONS.items() if dtype.kind in f.takes}
    return {n: f.arity for n, f in fitting.items() if dtype.kind == "f" or f.gives != "float"}


def _scalar_functions(make: Inputs) -> list[Array]:
    floats = [make.put(make.random.uniform(0.1, 0.9, shape)) for shape in ((9, 70), 70, (9, 1))]
    integers = [make.put(make.random.integers(low, 9, 300), int64) for low in (-9, 0, 1)]
    formulas = {
        "acosh": "acosh(a + 1)",
        "polygamma": "polygamma(1, a + b)",
        "trunc": "trunc(9 * a)",
    }
    return [
        dispatch.map(formulas.get(name, name), *inputs[:arity])
        for inputs in (floats, integers)
        for name, arity in _functions_for(inputs[0].dtype).items()
    ]


def _copies(make: Inputs) -> list[Array]:
    x = dispatch.map("round(20 * abs(a))", make.normal(5, 6, 7).transpose(1, 2, 0)[::-1])
    copies = [dispatch.copy(x, (1, 0, 2), dtype=dtype) for dtype in (float16, int8, bool_)]
    return [*copies, *[dispatch.copy(y, dtype=x.dtype) for y in copies]]


def _reductions(make: Inputs) -> list[Array]:
    x = make.uniform(700, 5, 33)
    results = [dispatch.reduce("sum", axes, x) for axes in ([0], [1], [2], [0, 1], [0, 2])]
    results += [dispatch.reduce(kind, [0, 1, 2], x) for kind in ("mean", "max", "argmax")]
    return [*results, dispatch.reduce("prod", [1], x, x[0], formula="a + b")]


def _indexing(make: Inputs) -> list[Array]:
    rows = make.put(make.random.integers(0, 50, (700, 1)), int64)
    values = dispatch.gather(make.normal(50, 9), (rows, 1), (700, 9))
    tables = {combine: make.normal(50, 9) for combine in ("copy", "add", "maximum")}
    for combine, table in tables.items():
        dispatch.scatter(table, (rows, 1), make.normal(700, 9), combine=combine)
    return [values, *tables.values()]


def _random(make: Inputs) -> list[Array]:
    settings = (3000,), make.dtype, make.place, 2**64 - 12345, 7
    return [dispatch.random(kind, *settings) for kind in ("uniform", "normal")]


def _step(step: Any, width: int, settings: tuple[Any, ...], make: Inputs) -> list[Array]:
    sizes = [*range(1, 60), 5000]
    rows = [[make.uniform(size) + (slot == 2) for slot in range(width)] for size in sizes]
    step(rows, *settings)
    return [array for row in rows for array in row]


CASES: dict[str, Case] = {
    "batch_norm NC": partial(_batch_norm, (3000, 64), 1),
    "batch_norm NC, odd sizes": partial(_batch_norm, (1001, 7), 1),
    "batch_norm NCHW": partial(_batch_norm, (32, 6, 28, 28), 1),
    "batch_norm NCHW, odd sizes": partial(_batch_norm, (5, 23, 7, 7), 1),
    "batch_norm NHWC": partial(_batch_norm, (8, 14, 14, 32), -1),
    "batch_norm nChw8c": partial(_batch_norm, (4, 3, 9, 10, 8), (1, 4)),
    "matmul": _matmul,
    "conv2d": partial(_convolution, Window((3, 3), padding=(1, 1)), 1, 4),
    "conv2d, grouped and strided": partial(_convolution, _STRIDED, 2, 6),
    "conv2d, 1x1": partial(_convolution, Window((1, 1)), 1, 6),
    "conv2d, depthwise": partial(_convolution, _STRIDED, 8, 8),
    "pooling": _pooling,
    "cross_entropy, 10 classes": partial(_cross_entropy, 300, 10),
    "cross_entropy, 5000 classes": partial(_cross_entropy, 9, 5000),
    "softmax and layer_norm, short": partial(_along_rows, 300, 10),
    "softmax and layer_norm, long": partial(_along_rows, 9, 1500),
    "attention": _attention,
    "recurrent cells": _recurrent,
    "activations and dropout": _pointwise,
    "scalar functions": _scalar_functions,
    "copy": _copies,
    "reduce": _reductions,
    "gather and scatter": _indexing,
    "random": _random,
    "sgd_step": partial(_step, dispatch.sgd_step, 3, (0.1, 0.9, 0, 0.01, True)),
    "adam_step": partial(_step, dispatch.adam_step, 4, (3, 0.1, 0.9, 0.99, 1e-8, 0.1, False)),
    "rmsprop_step": partial(_step, dispatch.rmsprop_step, 5, (0.1, 0.9, 1e-8, 0.1, 0.5, True)),
}


def _rows() -> Iterator[tuple[str, Case, DType, float, bool]]:
    """Each comparison, its tolerance, and whether that is relative to each result's size."""
    for name, case in CASES.items():
        yield name, case, float32, 1e-5, True
        yield name, case, float64, 1e-12, True
    yield "batch_norm inference", _quantised, int8, 0, False
    yield "dlib, per activation", partial(_dlib, (1, 2, 3)), float32, 1e-4, False
    yield "dlib, per channel", partial(_dlib, 1), float32, 1e-4, False


def _results(case: Case, place: devices.device, dtype: DType) -> list[Array]:
    with devices.using(place):
        return [devices.transfer(array, devices.CPU) for array in case(Inputs(place, dtype))]


def _difference(found: Array, wanted: Array, relative: bool) -> float:
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return np.inf
    size = np.abs(wanted).max() if relative else 1
    return np.abs(found.astype(float64) - wanted).max() / (size or 1)


def compare(place: devices.device) -> bool:
    """Print how far the GPU's results lie from the CPU's, and return whether all are close."""
    if place.type != "cuda":
        raise ValueError(f"check: expected a CUDA device to compare with the CPU, but got {place}")
    with devices.using(place) as xp:
        index = xp.cuda.runtime.getDevice()
        print(f"cuda:{index} is {xp.cuda.runtime.getDeviceProperties(index)['name'].decode()}")
    print(f"{'kernel':30}{'type':9}{'difference':12}{'tolerance':11}{'bits repeat':13}result")
    passed = True
    for name, case, dtype, tolerance, relative in _rows():
        wanted, found, again = (_results(case, on, dtype) for on in (devices.CPU, place, place))
        pairs = zip(found, wanted, strict=True)
        error = np.max([_difference(a, b, relative) for a, b in pairs])  # which keeps a NaN
        repeats = all(a.tobytes() == b.tobytes() for a, b in zip(found, again, strict=True))
        good = bool(error <= tolerance) and repeats
        verdicts = f"{'yes' if repeats else 'no':13}{'ok' if good else 'FAILED'}"
        print(f"{name:30}{dtype.name:9}{error:<12.1e}{tolerance:<11.0e}{verdicts}", flush=True)
        passed &= good
    return _try_pycuda() and passed


def _try_pycuda() -> bool:
    if importlib.util.find_spec("pycuda") is None:
        print("PyCUDA: not installed, so not tried")
        return True
    importlib.import_module("pycuda.autoprimaryctx")
    x = arange(6.0, device="cuda").reshape(2, 3).T
    shared = to_gpuarray(x)
    from_gpuarray(shared).mul_(2)
    good = x.tolist() == shared.get().tolist() == [[0, 6], [2, 8], [4, 10]]
    print(f"PyCUDA: {'ok' if good else 'FAILED'}")
    return good


def printed_samples() -> list[str]:
    """Kernels that between them have each scalar function in each type, and each conversion."""
    kernels: list[str] = []
    for computed in (float32, float64, int64, bool_):
        types: list[DType | None] = [*launch.C_NAMES, None][-9:]
        steps: list[tuple[str, Shape]] = []
        for name, arity in _functions_for(computed).items():  # each takes the one before
            steps.append((name, (len(types) + len(steps) - 1, len(steps) % 8, 8)[:arity]))
        chain = Formula(tuple(steps), (), computed, computed)
        kernels.append(pointwise.printed(chain, types, 2, f"k{len(kernels)}"))
        for dtype in launch.C_NAMES:
            copy = formulas.applying("copy", 1, computed, dtype)
            kernels.append(pointwise.printed(copy, [dtype], 1, f"k{len(kernels)}"))
        for kind in ("sum", "prod", "max", "min"):
            kernels.append(reductions.printed(kind, copy, [computed], 1, 2, f"k{len(kernels)}"))
    return kernels


def compile_all(arch: str) -> None:
    """Compile every instantiation of every kernel for `arch`. It needs NVRTC, but no GPU."""
    for file in sorted({kernel.file for kernel in launch.KERNELS}):
        size, count = len(launch.compile_for(file, arch)), len(launch.expressions(file))
        print(f"{file:16}{count:3} kernels compiled for {arch}, {size // 1000} kB", flush=True)
    samples = printed_samples()
    size = len(launch.compile_for(formulas.HEADER, arch, "".join(samples), formulas.OPTIONS))
    print(
        f"{formulas.HEADER:16}{len(samples):3} printed ones compiled for {arch}, {size // 1000} kB"
    )
    version = ".".join(map(str, gpus.import_cupy().cuda.nvrtc.getVersion()))
    print(f"NVRTC {version} compiled them all. None was run.")
