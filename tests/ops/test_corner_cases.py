"""Calls whose wrong result would go unnoticed."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinynet as tn
from tinynet import functional as F


def test_threads_lose_no_gradient():
    w = tn.ones(100_000, requires_grad=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [w.sum().backward() for _ in range(500)], range(4)))
    assert (w.grad == 2000).all()


def test_a_size_makes_a_tensor_of_that_shape():
    x = tn.ones(2, 3, 4)
    assert tn.Tensor(x.size()).shape == (2, 3, 4)
    assert tn.Tensor(x.shape[1:] + (5,)).shape == (3, 4, 5)  # noqa: RUF005
    assert tn.Tensor((2, 3)).tolist() == tn.tensor(x.shape[:2]).tolist() == [2, 3]


def test_an_index_that_pytorch_reads_otherwise_warns_at_the_users_line():
    x = tn.zeros(2, 3, 4)
    with pytest.warns(UserWarning, match="not in PyTorch") as caught:
        assert x[0, :, [1, 2]].shape == (2, 3)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="not in PyTorch"):
        x[0, ..., [1]] = 1
    with pytest.warns(UserWarning, match="uint8"):
        assert x[tn.tensor([1, 1, 0], tn.uint8)].shape == (3, 3, 4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        x[0, [1, 2]], x[:, 0, [1]], x[[0], :, [1]], x[[0], :, 1]


def test_circular_padding_crops_first(device):
    padded = F.pad(tn.arange(4.0)[None], (-1, 1), "circular")
    assert padded.tolist() == [[1, 2, 3, 1]]


def test_an_index_does_not_drop_fractions_into_integers(device):
    x, index = tn.zeros(2, dtype=tn.int64), tn.tensor([0])
    for source in (1.7, tn.tensor([1.7])):
        with pytest.raises(TypeError, match="cannot hold fractions"):
            x.scatter_(0, index, source)
    with pytest.raises(TypeError, match="cannot hold fractions"):
        x[index] = tn.tensor([1.7])
    assert x.scatter(0, index, 3.0).tolist() == [3, 0]


def test_probabilities_have_no_index_to_ignore():
    with pytest.raises(ValueError, match="ignore_index=1 needs labels"):
        F.cross_entropy(tn.zeros(2, 3), tn.ones(2, 3) / 3, ignore_index=1)


def test_a_row_that_logsumexp_gives_no_weight_has_no_gradient(device):
    x = tn.tensor([[-math.inf, -math.inf], [0, 0]], requires_grad=True)
    x.logsumexp(1).logsumexp(0).backward()
    assert x.grad.tolist() == [[0, 0], [0.5, 0.5]]


@pytest.mark.parametrize("loss", [F.mse_loss, F.l1_loss, F.smooth_l1_loss])
def test_a_loss_of_bytes_does_not_wrap_around(loss):
    a, b = tn.tensor([0, 200], tn.uint8), tn.tensor([90, 100], tn.uint8)
    assert loss(a, b) == loss(a.float(), b.float())


def test_centred_rmsprop_stays_finite_on_a_constant_gradient(device):
    w = tn.zeros(64, requires_grad=True)
    w.grad, optimizer = tn.linspace(0.1, 9, 64), tn.optim.RMSprop([w], alpha=0.9, centered=True)
    for _ in range(300):
        optimizer.step()
    assert w.isfinite().all()


@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("shape", [(9, 1, 11), (17, 2, 7, 5), (25, 3, 4, 6), (8, 1, 5, 4, 3)])
@pytest.mark.parametrize("dtype", [tn.float32, tn.float64])
def test_a_batch_with_few_channels_pools_as_its_samples_do(kernels, kind, shape, dtype):
    pool = getattr(F, f"{kind}_pool{len(shape) - 2}d")
    x = tn.randint(4, shape).to(dtype).requires_grad_()  # with many ties
    whole = pool(x, 3, 2, 1)
    apart = tn.cat([pool(sample[None], 3, 2, 1) for sample in x])
    upstream = tn.randn_like(apart)
    assert tn.equal(whole, apart) and whole.stride() == apart.stride()
    assert tn.equal(*(tn.autograd.grad(y, x, upstream)[0] for y in (whole, apart)))
    whole.detach().flatten().zero_()
    assert not whole.any()
