"""What the CUDA kernels of convolution, pooling, BatchNorm and attention promise beyond values."""

import math

import numpy as np
import pytest
from test_cuda import agree

import tinynet as tn
from tinynet import dispatch
from tinynet.core.windows import Window
from tinynet.cuda import attention, batch_norm, launch, windows
from tinynet.debug import cuda_check


def launched(emulator):
    return [name.split("<")[0] for name in emulator.launches]


def test_a_divisor_divides_every_int_exactly():
    random = np.random.default_rng(0)
    edges = [2**power + step for power in range(1, 31) for step in (-1, 0, 1)]
    for value in [*range(1, 300), *edges, 2**31 - 1, *random.integers(1, 2**31, 300).tolist()]:
        _, multiplier, shift = windows.divisors(value)
        last = (2**31 - 1) // value * value
        n = np.array(
            [0, value - 1, value, last - 1, last, 2**31 - 1, *random.integers(0, 2**31, 50)]
        )
        assert multiplier < 2**32 and ((n * multiplier >> 32) + n >> shift == n // value).all()


def test_offsets_are_ints_only_where_they_fit():
    def index_type(shape, window):
        return windows._plan(shape, window, tn.float32, shape[1]).variant[1]

    assert index_type((256, 64, 224, 224), Window((3, 3))) == tn.int32
    assert index_type((1024, 64, 224, 224), Window((3, 3), (4, 4))) == tn.int64
    assert index_type((1, 4, 1, 1), Window((1, 1), padding=(2**14, 2**14))) == tn.int64


def test_every_window_instantiation_agrees_with_the_cpu(gpu, emulator, monkeypatch):
    def case(channels, make):
        x, window = make.normal(2, channels, 7, 6), Window((3, 2), (2, 1), (1, 1), (1, 2))
        y, positions = dispatch.max_pool2d(x, window)
        dy, scale = make.normal(*y.shape), make.uniform(*y.shape[2:])
        found = [y, positions, dispatch.max_pool2d_backward(dy, positions, x.shape, window)]
        found += [dispatch.sum_pool2d(x, scale, window)]
        found += [dispatch.sum_pool2d_backward(dy, scale, x.shape, window)]
        for groups in (1, 2 - channels % 2, channels):
            weight = make.normal(channels, channels // groups, 3, 2)
            given = weight, make.normal(channels)
            found += [dispatch.conv2d(x, *given, window, groups)]
            found += [dispatch.conv2d_input_grad(dy, *given, x.shape, window, groups)]
            found += [dispatch.conv2d_weight_grad(dy, x, window, groups)]
        return found

    for channels, limit in (8, 2**30), (3, 2**30), (8, 0):
        monkeypatch.setattr(windows, "MOST_IN_AN_INT", limit)
        monkeypatch.setattr(windows, "_plan", getattr(windows._plan, "__wrapped__", windows._plan))
        agree(lambda make: case(channels, make), gpu)  # noqa: B023
        agree(lambda make: case(channels, make), gpu, tn.float32, 1e-5)  # noqa: B023
    wanted = launch.expressions("convolution.cu") + launch.expressions("pooling.cu")
    assert set(emulator.launches) >= set(wanted)


@pytest.mark.parametrize("case", ["conv2d, 1x1", "conv2d, depthwise"])
def test_pointwise_and_depthwise_filters_are_not_unfolded(gpu, emulator, case):
    agree(cuda_check.CASES[case], gpu)
    assert not {"im2col", "col2im"} & set(launched(emulator))


@pytest.mark.parametrize(
    "sizes, blocks", [((128, 256, 1), 32), ((64 * 14 * 14, 32, 1), 132), ((64, 16, 14 * 14), 132)]
)
def test_small_inputs_spread_over_many_blocks(sizes, blocks):
    assert batch_norm._plan(*sizes, 4).blocks >= blocks


def test_a_small_batch_needs_no_merge():
    assert batch_norm._plan(128, 256, 1, 4).parts == batch_norm._plan(256, 64, 1, 4).parts == 1


@pytest.mark.parametrize("shape", [(4000, 8), (4000, 3), (50, 2, 80)])
@pytest.mark.parametrize("mean, size", [(0, 1), (1e6, 1), (0, 1e-25), (0, 1e25), (3, 0)])
def test_float32_runs_lose_no_accuracy(gpu, monkeypatch, shape, mean, size):
    monkeypatch.setattr(
        batch_norm, "_FEW_BLOCKS", 1
    )  # as for a large input: threads have full runs
    monkeypatch.setattr(batch_norm, "_plan", batch_norm._plan.__wrapped__)
    x = np.random.default_rng(0).normal(size=shape)
    x[(0, 0, 0)[: x.ndim]] = 1000  # an outlier for a pivot
    x, axes = (x * size + mean).astype(np.float32), (0, 2)[: len(shape) - 1]
    found = [array.get() for array in dispatch.batch_norm_stats(tn.tensor(x).array)]
    var = x.var(axes, np.float64)
    assert (abs(found[0] - x.mean(axes, np.float64)) <= 2e-8 * var**0.5).all()
    np.testing.assert_allclose(found[1], var, 2e-7)


def test_attention_is_three_launches_and_stores_no_scores(gpu, emulator, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        attention, "empty", lambda *a: sizes.append(math.prod(a[0])) or launch.empty(*a)
    )
    x = tn.randn(1, 200, 2, 4).transpose(1, 2).array
    emulator.launches.clear()
    y, statistics = dispatch.attention(x, x, x, is_causal=True, p=0.1)
    gradients = dispatch.attention_backward(y, y, statistics, x, x, x, is_causal=True, p=0.1)
    assert launched(emulator) == ["attention", "attention_backward", "attention_backward"]
    assert max(sizes) == x.size and y.strides[1:] == gradients[0].strides[1:] == x.strides[1:]


@pytest.mark.parametrize("batch", [(2, 1, 3, 2, 2), (2, 2, 2, 2, 2)])
def test_attention_takes_any_number_of_leading_axes(gpu, batch):
    def case(make):
        arrays = make.normal(*batch, 3, 2), make.normal(2, 4, 2), make.normal(2, 1, 4, 5)
        y, statistics = dispatch.attention(*arrays)
        return [y, *dispatch.attention_backward(y, y, statistics, *arrays)[:3]]

    agree(case, gpu)
