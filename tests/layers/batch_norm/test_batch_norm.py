"""The BatchNorm op and layer: exactness, running statistics, masks, and others' past faults."""

import numpy as np
import pytest
from batch_norm_reference import array, channels_last, close, host, in_layout, leaf, reference

import tinynet as tn
from tinynet import dispatch
from tinynet import functional as F
from tinynet import layers as nn


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def state(layer):
    return {name: value.tolist() for name, value in layer.state_dict().items()}


def both_passes(layer, x, dy, **options):
    """y, dx, dweight and dbias."""
    layer.zero_grad()
    x = tn.as_tensor(x).detach().requires_grad_()
    y = layer(x, **options)
    y.backward(tn.as_tensor(dy))
    return [host(t) for t in (y, x.grad, layer.weight.grad, layer.bias.grad)]


EXACT_LAYOUTS = {
    "rows": ((100_000, 16), 1, (0, 1)),
    "columns": ((100_000, 16), 1, (1, 0)),
    "channels_first": ((16, 9, 25, 25), 1, (0, 1, 2, 3)),
    "channels_last": ((16, 9, 25, 25), 1, (0, 2, 3, 1)),
    "last_axis": ((16, 25, 25, 9), -1, (0, 1, 2, 3)),
    "blocked": ((16, 2, 15, 15, 8), (1, 4), (0, 1, 2, 3, 4)),
    "per_activation": ((500, 3, 5, 7), (1, 2, 3), (0, 1, 2, 3)),
}


@pytest.mark.parametrize("layout", EXACT_LAYOUTS)
@pytest.mark.parametrize("mean", [0, 1e2, 1e4, 1e6])
def test_float32_is_within_2e_6_of_float64_at_any_mean(device, full_size, layout, mean):
    shape, axis, order = EXACT_LAYOUTS[layout]
    shape = shape if full_size else (max(shape[0] // 100, 4), *shape[1:])
    x, dy = normal(*shape) + np.float32(mean), normal(*shape, seed=1)
    exact = reference(x, dy, axis=axis)
    layer = nn.BatchNorm(exact.mean.shape, axis=axis)
    y, dx, *_ = both_passes(layer, in_layout(tn.tensor(x), order), in_layout(tn.tensor(dy), order))
    assert y.dtype == dx.dtype == np.float32
    close(y, exact.y, 2e-6)
    close(dx, exact.dx, 2e-6)


@pytest.mark.parametrize("shape", [(20_000, 17), (4, 3, 5000)])
def test_an_outlier_in_first_place_costs_no_accuracy(device, full_size, shape):
    x = normal(*(shape if full_size else np.minimum(shape, 500)))
    x[(0, slice(None), 0)[: x.ndim]] = 100
    close(nn.BatchNorm(shape[1])(tn.tensor(x)), reference(x).y, 2e-6, rtol=2e-7)


@pytest.mark.parametrize("size", [1e-25, 1e-15, 1e15, 1e25])
def test_very_small_and_very_large_values(device, size):
    x, dy = normal(40, 3, 5) * np.float32(size), normal(40, 3, 5, seed=1)
    exact = reference(x, dy, eps=0)
    y, dx, dweight, _ = both_passes(nn.BatchNorm(3, eps=0), tn.tensor(x), tn.tensor(dy))
    close(y, exact.y, 2e-6)
    close(dweight, exact.dweight, 2e-5)
    close(dx, exact.dx, 2e-6 / size)


def test_variance_is_not_lost_to_cancellation(device):
    layer = nn.BatchNorm(2)
    layer.bias.data = tn.tensor([0, 0.3])
    y = layer(tn.tensor([[9999, 10_000.1], [10_001, 10_000.1]] * 50))
    close(y[:, 0], [-1, 1] * 50, 1e-5)
    close(y[:, 1], [np.float32(0.3)] * 100, 0)


@pytest.mark.parametrize("rows", [10, 100_000, pytest.param(10**7, marks=pytest.mark.slow)])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_long_sums_are_as_accurate_as_short_ones(main_device, full_size, rows, order):
    x = np.random.default_rng(0).random((rows if full_size else min(rows, 5000), 2), np.float32)
    dy, layer = x + 1, nn.BatchNorm(2, momentum=1, unbiased=False)
    exact = reference(x, dy)
    *_, dweight, dbias = both_passes(layer, *(in_layout(tn.tensor(v), order) for v in (x, dy)))
    close(layer.running_mean, exact.mean, 0, rtol=2e-7)
    close(layer.running_var, exact.var, 0, rtol=2e-7)
    close(dweight, exact.dweight, 0, rtol=1e-6)
    close(dbias, exact.dbias, 0, rtol=2e-7)


def test_one_value_per_channel(device):
    layer = nn.BatchNorm(3)
    before = state(layer)
    with pytest.raises(ValueError, match=r"more than one value.*\(1, 3\).*larger batch.*eval"):
        layer(tn.ones(1, 3))
    assert state(layer) == before
    assert layer(tn.randn(1, 3, 2, 2)).shape == (1, 3, 2, 2)
    assert layer.eval()(tn.ones(1, 3)).shape == (1, 3)


@pytest.mark.parametrize("poison", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.BatchNorm(3),
        lambda: nn.BatchNorm(3, momentum=None, activation="relu"),
        lambda: nn.GhostBatchNorm(3, 4),
        lambda: nn.BatchRenorm(3),
    ],
)
def test_a_poisoned_batch_spares_the_running_statistics(device, poison, row, make):
    layer, x = make(), normal(8, 3)
    layer(tn.randn(8, 3))
    before, x[row, 1] = state(layer), poison
    y = host(layer(tn.tensor(x)))
    assert not np.isfinite(y[row, 1]) and np.isfinite(y[:, ::2]).all()
    for name in ("running_mean", "running_var"):
        assert np.equal(state(layer)[name], before[name]).tolist() == [False, True, False]


def test_a_variance_too_large_for_the_buffer_is_not_stored(device):
    layer = nn.BatchNorm(1)
    close(layer(tn.tensor([[-1e30], [1e30]])), [[-1], [1]], 1e-6)
    assert layer.running_var.item() == 1


@pytest.mark.parametrize("unbiased, stored", [(True, 0.9 + 0.5 / 3), (False, 1.025)])
def test_which_variance_goes_where(device, unbiased, stored):
    layer, x = nn.BatchNorm(1, eps=0, unbiased=unbiased), np.array([[1.0], [2], [3], [4]])
    close(layer(tn.tensor(x).float()), (x - 2.5) / 1.25**0.5, 1e-6)
    close(layer.running_mean, [0.25], 1e-7)
    close(layer.running_var, [stored], 1e-7)


def test_without_running_statistics_eval_uses_the_batch(device):
    layer, x = nn.BatchNorm(3, track_running_stats=False).eval(), normal(6, 3) + 5
    assert list(layer.state_dict()) == ["weight", "bias"]
    close(layer(tn.tensor(x)), reference(x).y, 1e-6)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    "upstream",
    [
        lambda: tn.randn(5, 4, 3, 6).permute(3, 2, 1, 0),
        lambda: tn.randn(12, 3, 6, 10)[::2, :, 1:5, ::2],
        lambda: tn.randn(6, 1, 4, 1).expand(6, 3, 4, 5),
        lambda: tn.randn(6, 3, 4, 5)[::-1, ::-1],
    ],
    ids=["transposed", "sliced", "broadcast", "reversed"],
)
def test_a_gradient_in_another_layout(device, training, upstream):
    layer, x, dy = nn.BatchNorm(3).train(training), tn.randn(6, 3, 4, 5), upstream()
    dense = both_passes(layer, x, tn.tensor(host(dy).copy()))
    for found, expected in zip(both_passes(layer, x, dy), dense, strict=True):
        close(found, expected, 1e-6, rtol=1e-6)


@pytest.mark.parametrize("kind", [nn.BatchNorm, nn.GhostBatchNorm, nn.BatchRenorm])
@pytest.mark.parametrize("masked", [False, True])
def test_an_empty_batch(device, kind, masked):
    layer, x = kind(4), tn.zeros(0, 4, 7)
    before = state(layer)
    y, dx, dweight, dbias = both_passes(layer, x, x, mask=tn.ones(0, 7) if masked else None)
    assert y.shape == dx.shape == (0, 4, 7)
    assert dweight.tolist() == dbias.tolist() == [0] * 4
    assert state(layer) == before


@pytest.mark.parametrize("shape", [(70_000, 3), (3, 70_000), (66_000, 2, 3), (2, 66_000, 3)])
def test_more_than_65535_rows_or_channels(main_device, full_size, shape):
    if not full_size:
        pytest.skip("too slow on this backend")
    x, dy = normal(*shape, dtype=np.float64), normal(*shape, dtype=np.float64, seed=1)
    exact, layer = reference(x, dy), nn.BatchNorm(shape[1], dtype=tn.float64)
    found = both_passes(layer, tn.tensor(x), tn.tensor(dy))
    for value, expected in zip(found, (exact.y, exact.dx, exact.dweight, exact.dbias), strict=True):
        close(value, expected, 1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(2**25 + 1, 64), (1, 2, 2**30 + 33)], ids=["last", "first"])
def test_more_than_2_to_the_31_elements(main_device, full_size, shape):
    if not full_size or (main_device == "cpu" and tn.cpu.library.kernels is None):
        pytest.skip("needs tuned kernels: the portable ones would take 30 GB")
    x, channels = tn.full(shape, 3, dtype=tn.int8).array, shape[1]
    x.reshape(-1)[-1] = 5
    zeros, ones, bias = map(array, (np.zeros(channels), np.ones(channels), np.arange(channels) / 1))
    dispatch.batch_norm_forward(x, zeros, ones, 2 * ones, bias, 0, out=x)
    assert int(x.reshape(-1)[-1]) == 10 + channels - 1
    x.reshape(-1)[-1] -= 4
    others = (0, 2)[: x.ndim - 1]
    assert x.min(others).tolist() == x.max(others).tolist() == list(range(6, 6 + channels))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("activation", [None, "relu"])
def test_a_gradient_penalty_with_zero_and_negative_weights(device, training, activation):
    layer = nn.BatchNorm(3, activation=activation).train(training)
    layer.weight.data, layer.bias.data = tn.tensor([0, -1.5, 0.7]), tn.tensor([0.5, 0.2, -0.1])
    assert tn.autograd.gradcheck(layer, tn.randn(4, 3), order=2)
    x, dy = tn.randn(5, 3, requires_grad=True), tn.randn(5, 3)
    y, inputs = layer(x), [x, layer.weight, layer.bias]
    after_forward = state(layer)
    fused = tn.autograd.grad(y, inputs, dy, retain_graph=True)
    for plain, expected in zip(
        tn.autograd.grad(y, inputs, dy, create_graph=True), fused, strict=True
    ):
        close(plain, host(expected), 2e-6)
    assert state(layer) == after_forward


def test_eval_gradients_use_the_statistics_of_their_own_forward(device):
    layer, x = nn.BatchNorm(2, eps=0).eval(), tn.randn(4, 2, requires_grad=True)
    y = layer(x)
    layer.train()(tn.randn(9, 2) * 50)
    y.backward(tn.ones(4, 2))
    close(x.grad, np.ones((4, 2)), 0)


def test_an_overwritten_input_is_noticed(device):
    h = tn.randn(4, 2, requires_grad=True) * 1
    y = nn.BatchNorm(2)(h)
    h[0] = 5
    with pytest.raises(RuntimeError, match="batch_norm saved"):
        y.backward(tn.ones(4, 2))


@pytest.mark.parametrize("layout", [lambda x: x, channels_last], ids=["first", "last"])
def test_float16_has_wider_statistics(device, layout):
    x = normal(32, 5, 9, 9, dtype=np.float16) * np.float16(300)  # squares overflow float16
    dy, layer = normal(*x.shape, dtype=np.float16, seed=1), nn.BatchNorm(5, momentum=1)
    exact = reference(x, dy)
    y, dx, dweight, dbias = both_passes(layer, layout(tn.tensor(x)), tn.tensor(dy))
    assert (y.dtype, dx.dtype, dweight.dtype) == (np.float16, np.float16, np.float32)
    close(y, exact.y, 1e-6, rtol=2**-11)
    close(dx, exact.dx, 2**-24, rtol=2**-11)
    close(dweight, exact.dweight, 1e-4)
    close(dbias, exact.dbias, 1e-4)
    close(layer.running_var, exact.var * exact.count / (exact.count - 1), 0, rtol=1e-6)


@pytest.mark.parametrize("shape", [(6, 3), (4, 3, 5), (2, 3, 4, 5), (2, 3, 2, 4, 5)], ids=str)
@pytest.mark.parametrize("momentum", [0.1, 0.0, None])
def test_agreement_with_pytorch_over_several_steps(device, shape, momentum):
    torch = pytest.importorskip("torch")
    name = f"BatchNorm{max(len(shape) - 2, 1)}d"
    ours, theirs = (getattr(m, name)(3, momentum=momentum).double() for m in (nn, torch.nn))
    for step in range(4):
        x, dy = normal(2, *shape, dtype=np.float64, seed=step) * 2 + 1
        found = both_passes(ours.train(step < 3), tn.tensor(x), tn.tensor(dy))
        x = torch.tensor(x, requires_grad=True)
        y = theirs.train(step < 3)(x)
        expected = [y, *torch.autograd.grad(y, [x, *theirs.parameters()], torch.tensor(dy))]
        assert list(ours.state_dict()) == list(theirs.state_dict())
        for a, b in zip([*found, *ours.buffers()], [*expected, *theirs.buffers()], strict=True):
            close(a, b.detach().numpy(), 1e-12)


@pytest.mark.parametrize(
    "convention, options, f, eps, ddof",
    [
        ("keras", {}, 0.01, 1e-3, 0),
        ("flax", {}, 0.01, 1e-5, 0),
        ("onnx", {}, 0.1, 1e-5, 0),
        ("paddle", {}, 0.1, 1e-5, 0),
        ("chainer", {}, 0.1, 2e-5, 1),
        ("dlib", {}, 1, 1e-4, 1),
        ("keras", {"momentum": 0.75, "eps": 0.5}, 0.25, 0.5, 0),
        ("dlib", {"momentum": 0.75}, 0.75, 1e-4, 1),
    ],
)
def test_conventions(device, convention, options, f, eps, ddof):
    layer = nn.BatchNorm1d.from_convention(convention, 3, dtype=tn.float64, **options)
    x = normal(5, 3, dtype=np.float64)
    assert type(layer) is nn.BatchNorm1d
    assert layer.window == (100 if f == 1 else None)
    close(layer(tn.tensor(x)), reference(x, eps=eps).y, 1e-13)
    close(layer.running_mean, f * x.mean(0), 1e-13)
    close(layer.running_var, 1 - f + f * x.var(0, ddof=ddof), 1e-13)


def padded_batch(padding, mean=0.0):
    """Sequences (N, C, L), their mask (N, L), and the valid values as rows."""
    mask = np.arange(6) < np.array([[6], [0], [1], [4]])
    x = normal(4, 6, 3) + np.float32(mean)
    return np.where(mask[..., None], x, np.float32(padding)).transpose(0, 2, 1), mask, x[mask]


@pytest.mark.parametrize("padding", [0, 1e30, np.inf, np.nan])
@pytest.mark.parametrize("mean", [0, 1e6])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("kind", [nn.BatchNorm, nn.BatchRenorm])
def test_padding_changes_nothing(device, padding, mean, training, kind):
    (x, mask, rows), (dy, _, dy_rows) = padded_batch(padding, mean), padded_batch(padding)
    dy, dy_rows = dy[:, ::-1], dy_rows[:, ::-1]  # unlike x
    masked, packed = (kind(3, activation="relu").train(training) for _ in range(2))
    skip, skip_rows = leaf(dy.astype(np.float32)), leaf(dy_rows)
    found = both_passes(masked, tn.tensor(x), skip.detach(), mask=tn.tensor(mask), residual=skip)
    expected = both_passes(packed, tn.tensor(rows), skip_rows.detach(), residual=skip_rows)
    for full, valid in zip(
        [*found[:2], host(skip.grad)], [*expected[:2], host(skip_rows.grad)], strict=True
    ):
        close(full.transpose(0, 2, 1)[mask], valid, 2e-6, rtol=1e-6)
        assert not full.transpose(0, 2, 1)[~mask].any()
    for a, b in zip(
        [*found[2:], *masked.buffers()], [*expected[2:], *packed.buffers()], strict=True
    ):
        close(a, host(b), 2e-6, rtol=1e-6)


def test_a_mask_for_each_feature(device):
    x, layer = normal(9, 3, dtype=np.float64), nn.BatchNorm(3, momentum=1).double()
    x[[0, 1, 5], [0, 0, 2]] = np.nan
    y = layer(tn.tensor(x), mask=tn.tensor(~np.isnan(x)))
    close(y, np.nan_to_num((x - np.nanmean(x, 0)) / np.sqrt(np.nanvar(x, 0) + 1e-5)), 1e-13)
    close(layer.running_var, np.nanvar(x, 0, ddof=1), 1e-13)


@pytest.mark.parametrize("axis, shape", [(1, (2, 2, 3)), (-1, (2, 3, 2))])
@pytest.mark.parametrize("training", [True, False])
def test_finite_differences_with_a_mask(device, axis, shape, training):
    mask, mean, var = tn.tensor([[1, 1, 0], [1, 0, 1]]), tn.randn(2), tn.rand(2) + 0.5

    def masked(x, weight, bias):
        return F.batch_norm(x, mean, var, weight, bias, training, axis=axis, mask=mask)

    assert tn.autograd.gradcheck(masked, [tn.randn(shape), tn.randn(2), tn.randn(2)], order=2)


@pytest.mark.parametrize(
    "kind", [nn.BatchNorm, lambda size: nn.GhostBatchNorm(size, 2), nn.BatchRenorm]
)
@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda bn: bn(tn.ones(4, 5, 5, 3)), ValueError, r"3 channels on axis 1.*\n.*axis=-1"),
        (lambda bn: bn(tn.ones(3)), ValueError, "at least 2 axes"),
        (lambda bn: bn(np.ones((4, 3))), TypeError, "must be a Tensor"),
        (lambda bn: bn(tn.ones(4, 3).double()), TypeError, r"float64 and float32.*\.float\(\)"),
        (lambda bn: bn(tn.ones(4, 3).long()), TypeError, "int64"),
        (lambda bn: bn(tn.ones(4, 3), mask=tn.ones(3)), ValueError, r"mask must be \(4,\)"),
        (lambda bn: bn(tn.ones(4, 3), mask=[1] * 4), TypeError, "mask must be a Tensor"),
        (lambda bn: bn(tn.ones(4, 3), mask=tn.eye(4)[0]), ValueError, "the mask leaves [01]"),
        (lambda bn: bn(tn.ones(4, 3), residual=tn.ones(3)), ValueError, r"\(4, 3\)"),
        (lambda bn: bn(tn.ones(4, 3), residual=np.ones((4, 3))), TypeError, "must be a Tensor"),
    ],
)
def test_a_bad_call_changes_nothing(device, kind, call, error, message):
    layer = kind(3)
    before = state(layer)
    with pytest.raises(error, match=message):
        call(layer)
    assert state(layer) == before


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: nn.BatchNorm(3, eps=-1), "eps=-1"),
        (lambda: nn.BatchNorm(3, momentum=1.5), "momentum=1.5"),
        (lambda: nn.BatchNorm(3, window=-1), "window=-1"),
        (lambda: nn.BatchNorm(3, activation="gelu"), "'gelu'"),
        (lambda: nn.BatchNorm(3, axis=(1, 2)), "a size for each"),
        (lambda: nn.BatchNorm2d(3)(tn.ones(2, 3)), "expects 4 axes"),
        (lambda: nn.BatchNorm.from_convention("caffe", 3), "one of .*keras"),
        (lambda: nn.BatchNorm.from_convention("keras", 3, momentum=2), "not 2"),
        (lambda: nn.GhostBatchNorm(3, 0), "ghost_size"),
        (lambda: nn.GhostBatchNorm(4, 2, axis=0)(tn.ones(4, 3)), "axis 0 must be the batch"),
        (lambda: nn.BatchRenorm(3, r_max=0.5), "r_max=0.5"),
        (lambda: nn.BatchRenorm(3, track_running_stats=False), "running statistics"),
        (lambda: F.batch_norm(tn.ones(2, 3), None, None), "both running_mean and running_var"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("sizes", [(4, 4, 4), (4, 4, 5), (4, 7), (7,), (3,)], ids=str)
@pytest.mark.parametrize("masked", [False, True])
def test_ghost_batches_are_separate_batches(device, sizes, masked):
    x, dy, skip = map(tn.tensor, normal(3, sum(sizes), 3, 2, dtype=np.float64))
    mask = tn.arange(sum(sizes) * 2).reshape(-1, 2) % 5 > 0 if masked else None
    ghost = nn.GhostBatchNorm(3, 4, activation="relu", dtype=tn.float64)
    plain = nn.BatchNorm(3, activation="relu", dtype=tn.float64)
    nn.init.normal_(ghost.weight)
    plain.load_state_dict(ghost.state_dict())
    found = both_passes(ghost, x, dy, mask=mask, residual=skip)
    plain(x, mask)
    for ours, whole in zip(ghost.buffers(), plain.buffers(), strict=True):
        close(ours, host(whole), 1e-13)
    close(ghost.eval()(x), host(plain.eval()(x)), 1e-13)
    runs = [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    parts = [
        both_passes(plain.train(), x[r], dy[r], mask=mask[r] if masked else None, residual=skip[r])
        for r in runs
    ]
    for i, join in enumerate([np.concatenate, np.concatenate, sum, sum]):
        close(found[i], join([part[i] for part in parts]), 1e-12)


def test_ghost_finite_differences(device):
    layer = nn.GhostBatchNorm(2, 3)
    before = state(layer)
    assert tn.autograd.gradcheck(layer, tn.randn(7, 2), order=2)
    assert state(layer) == before


@pytest.mark.parametrize("r_max, d_max", [(1, 0), (1.5, 0.5), (100, 100)])
def test_batch_renorm(device, r_max, d_max):
    x, dy = normal(2, 6, 3, dtype=np.float64) * [0.1, 1, 5] + [2, 0, -3]
    weight, bias, mean, var = np.array([[2, -1, 0.5], [1, 2, 3], [0.5, 0, -1], [1, 0.8, 2]])
    layer = nn.BatchRenorm(3, r_max=r_max, d_max=d_max, dtype=tn.float64)
    values = dict(weight=weight, bias=bias, running_mean=mean, running_var=var)
    layer.load_state_dict(values, strict=False)
    evaluated = host(layer.eval()(tn.tensor(x)))
    y, dx, dweight, dbias = both_passes(layer.train(), tn.tensor(x), tn.tensor(dy))
    rho = np.sqrt((x.var(0) + 1e-5) / (var + 1e-5)).clip(1 / r_max, r_max)
    d = ((x.mean(0) - mean) / np.sqrt(var + 1e-5)).clip(-d_max, d_max)
    exact = reference(x, dy, weight * rho)
    close(y, weight * (exact.xhat * rho + d) + bias, 1e-12)
    close(dx, exact.dx, 1e-12)
    close(dweight, (dy * (exact.xhat * rho + d)).sum(0), 1e-12)
    close(dbias, dy.sum(0), 1e-12)
    close(layer.running_var, 0.9 * var + 0.1 * x.var(0, ddof=1), 1e-13)
    assert np.allclose(y, evaluated) == (r_max == 100)


@pytest.mark.parametrize("options", [{}, {"affine": False}, {"scale": False}, {"bias": False}])
def test_variants_fuse_with_a_relu_and_need_no_parameters(device, options):
    x = tn.randn(8, 3)
    for make in (lambda: nn.GhostBatchNorm(3, 4, **options), lambda: nn.BatchRenorm(3, **options)):
        close(nn.Sequential(make(), nn.ReLU())(x), host(make()(x).relu()), 0)
