"""The primitives on a GPU: where CuPy's own answer is wrong, and how much work they launch."""

import math

import numpy as np
import pytest

import tinynet as tn
from tinynet import dispatch
from tinynet import functional as F
from tinynet.core import gpus
from tinynet.cuda import formulas, pointwise, reductions
from tinynet.debug import cuda_check

ODD = [0.0, -0.0, 0.1, -0.1, 0.5, 1, -1, 2, -2.5, 5, 40, -700, 1e30, math.inf, -math.inf, math.nan]
WHOLE = [0, 1, -1, 2, -3, 7, 63, 64, 2**40 + 1, 2**63 - 1, -(2**63)]


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64, tn.int64, tn.bool])
def test_each_scalar_function_has_the_cpus_corner_cases(gpu, dtype):
    values = np.array(ODD if dtype.kind == "f" else WHOLE).astype(dtype)
    for name, arity in cuda_check._functions_for(dtype).items():
        inputs = [values.reshape(-1, *[1] * axis) for axis in range(arity)]
        if name == "polygamma":
            inputs[0] = np.array([0, 1, 2], dtype).reshape(-1, 1, 1)
        if name == "pow" and dtype.kind == "i":
            inputs[1] = inputs[1][inputs[1] >= 0].reshape(-1, 1)
        wanted = dispatch.map(name, *inputs)
        found = dispatch.map(name, *map(gpus.cupy().asarray, inputs)).get()
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(found, wanted, name, strict=True)
            continue
        limits = np.finfo(dtype)
        np.testing.assert_allclose(found, wanted, 64 * limits.eps, limits.tiny, err_msg=name)


def test_the_running_sum_of_a_0_d_tensor_is_itself(gpu):
    assert tn.tensor(3.0).cumsum(0).item() == tn.tensor(3.0).cumprod(-1).item() == 3


@pytest.mark.parametrize("dtype", [tn.float16, tn.float32, tn.float64])
def test_floats_divide_as_in_python(gpu, dtype):
    a, b = tn.tensor([1.0, 5, -5], dtype=dtype), tn.tensor([0.1, math.inf, math.inf], dtype=dtype)
    pairs = [*zip(a.tolist(), b.tolist(), strict=True)]
    assert (a // b).tolist() == [x // y for x, y in pairs]
    assert (a % b).tolist() == [x % y for x, y in pairs]


@pytest.mark.parametrize("batch", [(), (1, 1), (3, 2)])
def test_a_float16_product_is_summed_in_float32(gpu, batch):
    a = tn.full((*batch, 2), 60000, dtype=tn.float16)
    assert not (a @ tn.tensor([2, -2], dtype=tn.float16)).any()


def outcome(call, place):
    try:
        return call(place).tolist()
    except (OverflowError, ValueError) as error:
        return repr(error)


@pytest.mark.parametrize(
    "call",
    [
        lambda place: tn.tensor([1, 2], device=place) ** -1,
        lambda place: tn.tensor([1, -1, 2], device=place) ** tn.tensor([-3, -3, 1], device=place),
        lambda place: tn.tensor([0, 255], dtype=tn.uint8, device=place).clamp(-5, 300),
        lambda place: tn.tensor([0, 255], dtype=tn.uint8, device=place) + 1,
        lambda place: tn.tensor([1], device=place) < 2**70,
    ],
)
def test_integers_beyond_their_range_fare_as_on_the_cpu(gpu, call):
    assert outcome(call, gpu) == outcome(call, "cpu")


def test_a_0_d_tensor_on_the_cpu_joins_tensors_on_a_gpu(gpu):
    x, scale = tn.tensor([1.0, 3.0]), tn.tensor(2.0, device="cpu", requires_grad=True)
    (x * scale + scale / x).sum().backward()
    assert scale.grad.device == "cpu" and scale.grad.item() == pytest.approx(4 + 4 / 3)
    two = scale.detach()
    assert (x > two).tolist() == [False, True] and tn.where(x > 2, x, two).tolist() == [2, 3]
    assert x.clamp(max=two).tolist() == x.masked_fill(x > 2, two).tolist() == [1, 2]
    assert x.mul_(two).tolist() == [2, 6] and x.add(x, alpha=two).tolist() == [6, 18]
    with pytest.raises(RuntimeError, match="cpu and cuda:0"):
        two.add_(x.sum())
    assert two.item() == 2


def test_writing_four_rows_is_work_for_four_rows(gpu, emulator):
    table, rows, values = tn.zeros(5000, 64), tn.tensor([7, 4999, 7, 0]), tn.randn(4, 64)
    emulator.allocated, emulator.grids, emulator.library_calls = 0, [], []
    table[rows] = values
    assert emulator.allocated < 1000 and max(emulator.grids) == 1 and not emulator.library_calls
    assert table[rows[1:]].tolist() == values[1:].tolist() and table.count_nonzero() == 3 * 64


def test_the_primitives_leave_nothing_for_cupy_to_compile(gpu, emulator):
    """Its first sum of floats would take seconds."""
    x, rows = tn.randn(300, 4, requires_grad=True), tn.tensor([5, 5, 1])
    (x.sum() + x.T.contiguous().amax(1).mean() + F.embedding(rows, x).half().exp().sum()).backward()
    assert x.grad.isfinite().all() and not emulator.library_calls


@pytest.mark.parametrize("count", [2, 16, 17, 300, 5000])
def test_a_scatter_adds_in_the_order_of_its_values(gpu, count):
    random = np.random.default_rng(0)
    places, values = random.integers(0, 7, count), random.normal(size=count).astype(np.float32)
    wanted, found = np.zeros(7, np.float32), tn.zeros(7).array
    for place, value in zip(places, values, strict=True):
        wanted[place] += value
    dispatch.scatter(found, (tn.tensor(places).array,), tn.tensor(values).array, add=True)
    assert found.tolist() == wanted.tolist()


@pytest.mark.parametrize("layout", [tn.contiguous_format, tn.channels_last])
def test_a_bias_gradient_is_summed_by_the_whole_gpu(gpu, layout):
    dy = tn.empty(64, 64, 56, 56, memory_format=layout).array
    copy = formulas.applying("copy", 1, dy.dtype, dy.dtype)
    assert (
        reductions._planned("sum", copy, pointwise.layouts_of([dy]), (0, 2, 3), None).blocks >= 132
    )


def test_a_new_shape_or_number_compiles_nothing(gpu):
    def work(rows, number):
        return (tn.ones(rows, 5) * number + tn.ones(5)).sum(1)

    work(3, 0.5)
    compiled = formulas.compiled.cache_info().misses
    assert work(7, 0.25).tolist() == [6.25] * 7
    assert formulas.compiled.cache_info().misses == compiled


def test_more_axes_or_arrays_than_a_kernel_takes_are_left_to_cupy(gpu):
    x = tn.randn([2] * 8)
    turned = x.permute(*range(7, -1, -1))
    assert (x + turned).tolist() == (x.cpu() + turned.cpu()).tolist()
    ones = tn.ones(2).array
    assert dispatch.map("+".join("abcdefghijkl"), *[ones] * 12).tolist() == [12, 12]


@pytest.mark.slow
def test_compiled_formulas_give_the_bits_that_interpreted_ones_do(gpu, emulator):
    def results(compiles):
        emulator.compiles_formulas = compiles
        for cached in (formulas.compiled, pointwise._planned, reductions._planned):
            cached.cache_clear()
        make = cuda_check.Inputs(tn.device(gpu), tn.float32)
        x, whole = make.normal(3, 70, 5).transpose(2, 0, 1), make.put(range(70), tn.int8)
        found = [
            dispatch.map("where(a > b, gelu(a) % 0.3, c / 3)", x, 0.5, whole, dtype=tn.float16),
            dispatch.map("gcd(a, b) // 2 > 1", whole[::-1], 12),
            dispatch.reduce("mean", [0, 2], x, whole, formula="exp(a) * b"),
            dispatch.reduce("max", [0], make.normal(40_000)),
            dispatch.reduce("any", [0], whole, formula="a > 68"),
        ]
        return [array.get().tobytes() for array in found]

    try:
        compiled = results(compiles=True)
    finally:
        interpreted = results(compiles=False)
    assert compiled == interpreted
