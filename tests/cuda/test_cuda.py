"""What is particular to the CUDA device. These run on a GPU, or with --emulate-cuda."""

import copy
import pickle

import numpy as np
import pytest

import tinynet as tn
from tinynet import dispatch, optim
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.cuda import batch_norm, convolution, launch, normalization, softmaxes
from tinynet.data import DataLoader, TensorDataset
from tinynet.debug import cuda_check

OPTIMIZERS = {
    "sgd": lambda parameters: optim.SGD(parameters, 0.05, momentum=0.9, weight_decay=1e-3),
    "adamw": lambda parameters: optim.AdamW(parameters, 0.01),
    "rmsprop": lambda parameters: optim.RMSprop(parameters, 0.003, centered=True),
}


@pytest.fixture
def unchecked():
    tn.cuda.set_index_checks(False)
    yield
    tn.cuda.set_index_checks(True)


@pytest.fixture
def second_gpu(gpu):
    if tn.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    return "cuda:1"


def agree(case, gpu, dtype=tn.float64, tolerance=1e-12):
    found, wanted = (cuda_check._results(case, tn.device(on), dtype) for on in (gpu, "cpu"))
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, tolerance, tolerance, strict=True)


def trained(place, optimizer="sgd", dtype=tn.float64, epochs=4):
    """A net that has learnt which rows of an image are bright, and its losses, all on `place`."""
    tn.manual_seed(1)
    target = tn.randint(3, (48,), device="cpu")
    bright = tn.arange(8, device="cpu").reshape(8, 1) // 3 == target.reshape(-1, 1, 1, 1)
    images = tn.randn(48, 1, 8, 8, dtype=dtype, device="cpu") + bright
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 4, 1, groups=2), nn.GELU(), nn.AvgPool2d(2), nn.Flatten(), nn.Dropout(0.1)),
        *(nn.Linear(16, 8, bias=False), nn.BatchNorm1d(8, momentum=None), nn.Linear(8, 3)),
    ).to(place, dtype)
    stepper, losses = OPTIMIZERS[optimizer](model.parameters()), []
    loader = DataLoader(TensorDataset(images.to(place), target.to(place)), 16, shuffle=True)
    for _ in range(epochs):
        for x, y in loader:
            stepper.zero_grad()
            loss = F.cross_entropy(model(x + 0.1 * tn.randn_like(x)), y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            stepper.step()
            losses.append(loss.detach())
    return model, tn.stack(losses)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_training_follows_the_cpu_step_for_step(gpu, optimizer):
    (model, losses), (twin, wanted) = trained(gpu, optimizer), trained("cpu", optimizer)
    assert losses.device == gpu and losses[-3:].mean() < 0.8 * losses[:3].mean()
    np.testing.assert_allclose(losses.tolist(), wanted.tolist(), 1e-7)
    for name, value in twin.state_dict().items():
        np.testing.assert_allclose(model.state_dict()[name].tolist(), value.tolist(), 1e-6, 1e-7)


def test_float32_training_repeats_bit_for_bit(gpu):
    first, again = (trained(gpu, dtype=tn.float32, epochs=1)[1].tolist() for _ in range(2))
    assert first == again
    np.testing.assert_allclose(first, trained("cpu", dtype=tn.float32, epochs=1)[1].tolist(), 1e-4)


def test_a_step_waits_only_to_check_its_labels(emulator):
    steps = len(trained("cuda", epochs=1)[1])
    assert emulator.waits == steps


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_without_index_checks_training_never_waits(emulator, unchecked, optimizer):
    steps = len(trained("cuda", optimizer, tn.float32, epochs=1)[1])
    assert emulator.waits == 0
    assert sum("_step<" in name for name in emulator.launches) == steps


def test_without_index_checks_a_bad_index_stays_in_bounds(gpu, unchecked):
    logits, bad = tn.randn(3, 4, requires_grad=True), tn.tensor([2**40, -(2**40) - 1, 5])
    assert logits[bad].shape == F.embedding(bad, logits).shape == (3, 4)
    (F.cross_entropy(logits, bad) + F.nll_loss(logits, bad)).backward()
    assert logits.grad.isfinite().all()
    with pytest.raises(IndexError):  # a check on the host costs nothing, and stays
        logits[[3]]


INDICES = [
    ([0, -3, 2],), (..., [4, -5]), (1, ..., [0, 0]), (None, [1], slice(None), [2]),
    ([True, False, True], slice(None), [0, 4]), ([True, False, True], [False, True, True, False]),
    (..., np.arange(20).reshape(4, 5) % 3 == 0), (True, [1, 1]), (np.array([2], np.uint8),), ([],),
]  # fmt: skip
BAD_INDICES = [
    ([3],), ([-4],), (..., [5]), (3, [0]), ([0], None, -5), ([True, False],), ([0], 0, 0, 0),
    (True, [3]), (..., ..., [0]),
]  # fmt: skip


def as_tensors(index):
    return tuple(tn.tensor(i) if isinstance(i, list | np.ndarray) and len(i) else i for i in index)


@pytest.mark.parametrize("convert", [tuple, as_tensors])
@pytest.mark.parametrize("index", INDICES)
def test_indexing_follows_numpy(gpu, index, convert):
    wanted = np.arange(60.0).reshape(3, 4, 5)
    x = tn.tensor(wanted)
    assert x[convert(index)].tolist() == wanted[index].tolist()
    values = -np.arange(wanted[index].size, dtype=float).reshape(wanted[index].shape)
    x[convert(index)] = wanted[index] = values
    assert x.tolist() == wanted.tolist()


@pytest.mark.parametrize("convert", [tuple, as_tensors])
@pytest.mark.parametrize("index", BAD_INDICES)
def test_a_bad_index_raises_and_does_not_wrap(gpu, index, convert):
    x = tn.zeros(3, 4, 5)
    with pytest.raises(IndexError):
        x[convert(index)]
    with pytest.raises(IndexError):
        x[convert(index)] = 1
    assert not x.any()


def test_the_first_bad_label_is_the_one_named(gpu):
    target = tn.zeros(300_000, dtype=tn.int64)
    target[299_999], target[270_000], target[1] = 8, 9, -100
    with pytest.raises(IndexError, match="label 9 "):
        F.cross_entropy(tn.zeros(300_000, 2), target)


@pytest.mark.parametrize("workspace", [1, 5000, 200_000])
@pytest.mark.parametrize("case", ["conv2d", "conv2d, grouped and strided"])
def test_convolution_keeps_to_its_workspace(gpu, monkeypatch, case, workspace):
    sizes, im2col = [], convolution._im2col
    monkeypatch.setattr(convolution, "WORKSPACE", workspace)
    monkeypatch.setattr(convolution, "_im2col", lambda *a: (sizes.append(a[-1].nbytes), im2col(*a)))
    agree(cuda_check.CASES[case], gpu)
    assert 0 < max(sizes) <= max(workspace, 6 * 9 * 8)  # at least one pixel's window


@pytest.mark.parametrize("case", cuda_check.CASES)
def test_kernels_loop_when_the_grid_is_smaller_than_the_work(gpu, monkeypatch, case):
    monkeypatch.setattr(launch.blocks_for, "__defaults__", (2,))
    for module in (softmaxes, normalization):
        monkeypatch.setattr(module, "MOST_PARTS", 2)
    agree(cuda_check.CASES[case], gpu, tolerance=1e-11)


def test_every_batch_norm_instantiation_agrees_with_the_cpu(gpu, emulator):
    def quantised(shape, make):
        x = make.put(make.random.integers(-128, 128, shape), tn.int8)
        mean = make.put(np.arange(shape[1]))
        return [dispatch.batch_norm_forward(x, mean, mean * 0 + 4, None, None, 0)]

    for shape in [
        (700, 8),
        (700, 3),
        (9, 3, 600),
        (300, 5, 4),
        (5, 3, 1001),
        (2, 1100),
        (40, 1, 9),
    ]:
        agree(lambda make: cuda_check._batch_norm(shape, 1, make), gpu, tolerance=1e-11)  # noqa: B023
        agree(lambda make: cuda_check._batch_norm(shape, 1, make), gpu, tn.float32, 1e-5)  # noqa: B023
        agree(lambda make: quantised(shape, make), gpu, tn.float32, 0)  # noqa: B023
    assert set(emulator.launches) >= set(launch.expressions("batch_norm.cu"))


def test_batch_norm_takes_misaligned_and_strided_arrays(gpu):
    def case(make):
        x, running = make.normal(65)[1:].reshape(8, 8), make.uniform(8, 2)
        mean, var = dispatch.batch_norm_stats(x)
        outs = [make.normal(8, 8).T, make.normal(65)[1:].reshape(8, 8), make.normal(8, 16)[:, ::2]]
        for out in outs:
            dispatch.batch_norm_forward(x.copy(), mean, var, running[:, 0], None, 1e-5, out=out)
        dispatch.batch_norm_update(running[:, 0], running[:, 1], mean, var, 0.5)
        return [mean, var, running, *outs]

    agree(case, gpu)


@pytest.mark.parametrize("sizes", [(32, 64, 56 * 56), (32 * 56 * 56, 64, 1), (64, 3, 224 * 224)])
def test_few_channels_still_make_enough_blocks_for_a_large_gpu(sizes):
    assert batch_norm._plan(*sizes, 4).blocks >= 2 * 132


def test_optimizers_take_parameters_of_any_layout(gpu):
    def case(make):
        turned, gapped = make.normal(5, 7).T, make.normal(7, 10)[:, ::2]
        rows = [
            [turned, make.normal(7, 5), make.normal(5, 7).T],
            [make.normal(7, 5), make.normal(5, 7).T, make.normal(7, 5)],
            [make.normal(5, 7).T, make.normal(7, 5), make.normal(7, 5)],
            [gapped, make.normal(7, 5), make.normal(7, 5)],
        ]
        dispatch.sgd_step(rows, 0.1, 0.9, 0.2, 0.01, False)
        return [array for row in rows for array in row]

    agree(case, gpu)


@pytest.mark.parametrize("dtype", [tn.float64, tn.float16])
def test_a_model_trains_on_a_gpu_that_is_not_the_current_one(gpu, second_gpu, dtype):
    model, losses = trained(second_gpu, dtype=dtype, epochs=1)
    assert {p.grad.device for p in model.parameters()} == {losses.device} == {second_gpu}
    assert tn.zeros(1, device="cuda").device == "cuda:0"
    assert losses.tolist() == trained(gpu, dtype=dtype, epochs=1)[1].tolist()


BATCH_NORM_VARIANTS = {
    "plain": lambda: nn.BatchNorm(3),
    "ghost": lambda: nn.GhostBatchNorm(3, 4),
    "renorm": lambda: nn.BatchRenorm(3),
}


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("kind", BATCH_NORM_VARIANTS)
def test_batch_norm_variants_run_on_any_gpu_without_a_wait(emulator, unchecked, kind, masked):
    layer, x = BATCH_NORM_VARIANTS[kind]().to("cuda:1"), tn.randn(8, 3, 5, device="cuda:1")
    mask = tn.ones(8, 5, device="cuda:1") if masked else None
    layer(x.requires_grad_(), mask).backward(x.detach())
    assert emulator.waits == 0 and x.grad.device == layer.running_var.device == "cuda:1"


def test_a_tensor_of_any_layout_moves_between_gpus(gpu, second_gpu):
    x = tn.randn(2, 3, 4, 5).permute(0, 3, 1, 2)
    there = x.to(second_gpu)
    assert there.device == second_gpu and there.tolist() == x.tolist()
    assert there[tn.tensor([1])].tolist() == x[1:].tolist()


def test_a_write_may_overlap_its_source(gpu):
    x = tn.arange(5000)
    x[1:] = x[:-1]
    assert x.tolist() == [0, *range(4999)]


def test_a_residual_block_stays_channels_last(gpu):
    x = F.conv2d(tn.randn(2, 3, 5, 5), tn.randn(4, 3, 1, 1))
    y = F.max_pool2d(F.relu(nn.BatchNorm2d(4)(x) + x), 1)
    assert (y + y).array.strides == x.array.strides == (400, 4, 80, 16)


@pytest.mark.slow
def test_offsets_reach_beyond_32_bits(gpu):
    x = tn.cuda.cupy().zeros((2**15 + 1, 2**16), tn.int8)
    x[-1, -1] = 5
    ones = tn.ones(2**16).array
    dispatch.batch_norm_forward(x, -ones, ones, None, None, 0, out=x)
    assert x[-1, -2:].tolist() == [1, 6] and x.sum().item() == x.size + 5


def test_gradients_cross_devices(gpu, second_gpu):
    x = tn.ones(2, device="cpu", requires_grad=True)
    y = ((x * 2).to(second_gpu).exp().log() * 3).to(gpu)
    (y * y).sum().to(second_gpu).backward()
    assert x.grad.device == "cpu" and x.grad.tolist() == pytest.approx([72, 72])


@pytest.mark.parametrize("other", ["cpu", "cuda:1"])
def test_mixed_devices_raise_and_name_both(gpu, request, other):
    other = other if other == "cpu" else request.getfixturevalue("second_gpu")
    a, b = tn.ones(2, 2), tn.ones(2, 2, device=other)
    calls = [tn.add, tn.sub, tn.matmul, tn.maximum, F.mse_loss, lambda a, b: tn.cat([a, b])]
    calls += [lambda a, b: F.embedding(b.long(), a), lambda a, b: a.gather(0, b.long())]
    for call in calls:
        for pair in ((a, b), (b, a)):
            with pytest.raises(RuntimeError, match=" and ".join(sorted([gpu, other]))):
                call(*pair)
    assert a.copy_(b * 2).tolist() == a[b[0].long()].tolist() == [[2, 2], [2, 2]]


def test_a_gpu_that_is_not_there_is_named(gpu):
    with pytest.raises(RuntimeError, match="'cuda:99' does not exist"):
        tn.ones(1).to("cuda:99")


def test_a_gpu_that_is_too_old_for_cuda_13_is_named(emulator, monkeypatch):
    xp = tn.cuda.cupy()
    monkeypatch.setattr(xp.cuda.Device, "compute_capability", "61")
    tn.cuda.cupy.cache_clear()
    with pytest.raises(RuntimeError, match=r"capability 6\.1.*cuda12"):
        tn.ones(1).cuda()
    monkeypatch.setattr(xp.cuda.runtime, "runtimeGetVersion", lambda: 12090)
    assert tn.cuda.is_available()


def test_synchronize_takes_any_name_for_a_gpu(emulator):
    for name in (None, 1, "cuda", "cuda:1", tn.device("cuda:0")):
        tn.cuda.synchronize(name)
    assert emulator.waits == 5
    for name in ("cpu", -1, "1x"):
        with pytest.raises(ValueError, match="expected a CUDA device"):
            tn.cuda.synchronize(name)


class Foreign:
    def __init__(self, source):
        self.source, self.__cuda_array_interface__ = source, source.__cuda_array_interface__


@pytest.mark.parametrize("share", [tn.from_dlpack, lambda x: tn.as_tensor(Foreign(x))])
def test_exchange_makes_no_copy(gpu, share):
    for index in range(tn.cuda.device_count()):
        x = tn.zeros(3, 4, device=f"cuda:{index}")[1:].T
        shared = share(x)
        assert (shared.device, shared.array.strides) == (x.device, x.array.strides)
        shared.fill_(3)
        tn.tensor(Foreign(x)).zero_()  # this one is a copy
        assert x.tolist() == [[3, 3]] * 4
    with pytest.raises(RuntimeError, match="detach"):
        share(tn.ones(1, requires_grad=True))
    assert not hasattr(x.cpu(), "__cuda_array_interface__")


def test_tensors_print_copy_and_pickle(gpu):
    x = tn.tensor([1.0, 2.0], requires_grad=True)
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert repr(twin) == "tensor([1., 2.], device='cuda:0', requires_grad=True)"
    with pytest.raises(RuntimeError, match=r"\.cpu\(\)"):
        x.detach().numpy()


def test_work_goes_to_the_current_stream(gpu, full_size):
    if not full_size:
        pytest.skip("the emulation has no streams")
    wanted = trained(gpu, epochs=1)[1].tolist()
    with tn.cuda.cupy().cuda.Stream(non_blocking=True):
        assert trained(gpu, epochs=1)[1].tolist() == wanted
