"""What PyTorch programs mention in passing, and what is said of the names that we lack."""

import hashlib
import importlib
import math
from collections import namedtuple

import numpy as np
import pytest

import tinynet as tn
from tinynet import nn
from tinynet.compat.pytorch import absent, modules


def test_pytorchs_paths_lead_to_the_same_objects():
    from tinynet.nn.modules.batchnorm import _BatchNorm
    from tinynet.nn.modules.utils import _pair

    import tinynet.nn.functional as F
    from tinynet.utils import data

    assert nn is tn.nn is tn.layers and F is nn.functional is tn.functional
    assert data is tn.utils.data is tn.data
    assert isinstance(nn.BatchNorm2d(1), _BatchNorm) and _pair(3) == _pair([3, 3]) == (3, 3)
    assert nn.modules.linear.Linear is nn.Linear and nn.utils.__name__ == "tinynet.layers.utils"


def test_every_listed_path_imports():
    pytest.importorskip("PIL")
    parts = [f"{path}.{x}".lstrip(".") for path, xs in modules.PARTS.items() for x in xs.split()]
    for path in [*modules.ALIASES, *parts]:
        if "tensorboard" not in path:
            importlib.import_module(f"tinynet.{path}")
    assert callable(nn.utils.weight_norm), "a module hides the function of its name"


def test_typed_constructors():
    assert tn.LongTensor([[1.0, 2.0]]).dtype == tn.int64
    assert tn.FloatTensor(np.ones(3)).dtype == tn.float32
    assert tn.FloatTensor(2, 3).shape == tn.ByteTensor(tn.Size([2, 3])).shape == (2, 3)
    assert tn.FloatTensor().shape == (0,) and tn.FloatTensor((2, 3)).tolist() == [2, 3]
    x = tn.ones(2, device="cpu")
    assert isinstance(x, tn.FloatTensor) and x.type(tn.LongTensor).dtype == tn.int64
    assert x.long().type(tn.Tensor).dtype == tn.float32
    assert not isinstance(x, tn.DoubleTensor | tn.cuda.FloatTensor)


def test_variable_is_a_new_leaf():
    y = tn.ones(2, requires_grad=True) * 2
    v = tn.autograd.Variable(y, requires_grad=True)
    assert v.is_leaf and v.requires_grad and isinstance(y, tn.autograd.Variable)
    assert not tn.autograd.Variable(y).requires_grad
    with pytest.raises(TypeError, match="must be a Tensor"):
        tn.autograd.Variable([1.0])


def test_hints_change_no_result():
    layer, x = nn.Linear(3, 2), tn.ones(4, 3)
    wrapped = nn.DataParallel(tn.jit.trace(tn.jit.script(layer), x))
    assert list(wrapped.state_dict()) == ["module.weight", "module.bias"]
    with tn.autocast("cpu", dtype=tn.bfloat16), tn.backends.cudnn.flags(enabled=False):
        assert tn.equal(wrapped(x.to(memory_format=tn.channels_last)), layer(x))
    assert tn.jit.ignore(drop=True)(abs) is abs
    assert tn.cuda.amp.autocast(enabled=False)(abs)(-1) == 1


@pytest.mark.parametrize(("factor", "expected"), [(2.0, -1.0), (math.inf, 1.0)])
def test_the_scaler_steps_unless_a_gradient_is_not_finite(factor, expected):
    p = nn.Parameter(tn.ones(()))
    optimizer, scaler = tn.optim.SGD([p], lr=1), tn.amp.GradScaler("cpu")
    scaler.scale(factor * p).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert p.item() == expected


def test_a_missing_type_can_be_named_but_not_used():
    assert tn.ones(1).dtype not in {tn.bfloat16: 2} and tn.ones(1).dtype != tn.bfloat16
    for use in (tn.ones(1).to, nn.Linear(1, 1).to, lambda kind: tn.zeros(1, dtype=kind)):
        with pytest.raises(TypeError, match="bfloat16 .* tinynet does not have"):
            use(tn.bfloat16)


def test_what_cannot_work_raises_when_called():
    for name in (nn.parallel.DistributedDataParallel, tn.jit.load, tn.multiprocessing.spawn):
        with pytest.raises(NotImplementedError, match="tinynet does not have"):
            name("anything")


@pytest.mark.parametrize(
    ("owner", "name", "advice"),
    [
        (tn, "fft", "numpy.fft"),
        (tn, "vmap", "stack"),
        (nn, "LazyLinear", "size of its input"),
        (tn.functional, "fractional_max_pool3d", "Coming from PyTorch"),
        (tn.optim, "SparseAdam", "dense"),
        (tn.ones(1), "to_sparse", "dense"),
        (nn.ReLU(), "share_memory", "MPI"),
    ],
)
def test_a_name_that_we_lack_says_so(owner, name, advice):
    with pytest.raises(AttributeError, match=f"'{name}'.*tinynet does not.*{advice}"):
        getattr(owner, name)


def test_no_name_is_called_absent_that_is_here():
    for kind, names in {tn.Tensor: absent.TENSOR_MEMBERS, nn.Module: absent.MODULE_MEMBERS}.items():
        assert not hasattr(kind, "__getattr__"), "it would slow every attribute"
        assert [x for x in names.split() if not isinstance(getattr(kind, x), absent.Absent)] == []


def test_a_bad_shape_is_a_runtime_error_too():
    with pytest.raises(RuntimeError, match="view"):
        tn.ones(4).view(3)


def test_foreach_takes_lists_and_numbers():
    xs = [tn.ones(1), tn.ones(2)]
    tn._foreach_add_(xs, tn._foreach_mul(xs, [1, 2]), alpha=2)
    tn._foreach_maximum_(xs, 4)
    assert [x.tolist() for x in xs] == [[4], [5, 5]]


def test_set_detect_anomaly_lasts_until_it_is_switched_off():
    with tn.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match="NaN"):
        tn.tensor(-1.0).log()
    assert tn.tensor(-1.0).log().isnan()


def test_fork_rng_puts_the_stream_back():
    with tn.random.fork_rng():
        inside = tn.rand(2)
    assert tn.equal(tn.rand(2), inside)


def test_the_seed_can_be_asked_for():
    drawn, first = tn.seed(), tn.rand(2)
    tn.manual_seed(tn.initial_seed())
    assert tn.initial_seed() == drawn and tn.equal(tn.rand(2), first)


def test_tensor_members():
    x = tn.ones(2, 3, 4, 5, requires_grad=True)
    assert x[1].untyped_storage().data_ptr() == x.data_ptr() and x.numpy(force=True).sum() == 120
    assert x.is_contiguous(memory_format=tn.contiguous_format)
    assert not x.is_contiguous(memory_format=tn.channels_last)
    assert x.movedim(-1, 1).is_contiguous(memory_format=tn.channels_last)


def test_the_old_triangular_solve():
    A, b = tn.tensor([[2.0, 1.0], [9.0, 4.0]]), tn.tensor([[4.0], [10.0]])
    assert tn.triangular_solve(b, A)[0].tolist() == [[0.75], [2.5]]
    assert tn.triangular_solve(b, A, transpose=True)[0].tolist() == [[2], [2]]


def test_windows():
    np.testing.assert_allclose(tn.hann_window(4).tolist(), [0, 0.5, 1, 0.5], atol=1e-7)
    np.testing.assert_allclose(tn.hamming_window(3, periodic=False).tolist(), [0.08, 1, 0.08], 1e-6)


def test_small_constructors():
    assert tn.range(0, 1, 0.25).tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert tn.range(3, 0, -2).tolist() == [3, 1]
    assert tn.frombuffer(bytearray(b"abc"), dtype=tn.uint8, offset=1).tolist() == [98, 99]


def test_assert_close():
    x = tn.ones(2)
    tn.testing.assert_close({"a": [x, 1.0]}, {"a": [x + 1e-6, 1.0]})
    for other in (x + 1e-3, x.double(), x[:1], x * math.nan):
        with pytest.raises(AssertionError):
            tn.testing.assert_close(x, other)


def test_trees_come_back_as_they_were():
    tree = {"a": [1, (2, None)], "b": namedtuple("Pair", "x y")(3, tn.Size([4]))}
    leaves, spec = tn.utils._pytree.tree_flatten(tree)
    assert leaves == [1, 2, None, 3, (4,)]
    assert tn.utils._pytree.tree_unflatten(leaves, spec) == tree


def test_hub_keeps_only_a_download_with_the_right_hash(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    source, cache = tmp_path / "w-0000.pth", tmp_path / "hub" / "checkpoints"
    tn.save({"w": tn.ones(2)}, source)
    with pytest.raises(RuntimeError, match="has the hash"):
        tn.hub.load_state_dict_from_url(source.as_uri(), check_hash=True)
    assert list(cache.iterdir()) == []
    source = source.rename(
        tmp_path / f"w-{hashlib.sha256(source.read_bytes()).hexdigest()[:8]}.pth"
    )
    tn.hub.load_state_dict_from_url(source.as_uri(), check_hash=True)
    source.unlink()
    assert tn.utils.model_zoo.load_url(source.as_uri())["w"].tolist() == [1, 1]


@pytest.mark.parametrize("event_dim", [0, 1])
@pytest.mark.parametrize("last", ["ExpTransform", "SigmoidTransform", "TanhTransform"])
def test_transformed_distributions_agree_with_pytorch(last, event_dim):
    def observe(t):
        D, loc = t.distributions, t.tensor([[0.1, -0.3], [0.5, 0.2]], requires_grad=True)
        steps = [D.AffineTransform(loc, -0.5, event_dim), D.transforms.AffineTransform(1, 3).inv]
        made = D.TransformedDistribution(D.Normal(loc, 2), [*steps, getattr(D, last)(cache_size=1)])
        assert made.rsample((3,)).requires_grad and made.sample((3,)).shape == (3, 2, 2)
        density, plain = made.log_prob(t.tensor([0.2, 0.9])), D.LogNormal(loc, 0.5)
        moments = plain.mean, plain.variance, plain.entropy(), plain.log_prob(t.tensor(2.0))
        return density, *t.autograd.grad(density.sum(), loc), *moments

    for ours, theirs in zip(observe(tn), observe(pytest.importorskip("torch")), strict=True):
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), 1e-5, strict=True)


def test_a_cached_transform_gives_back_its_input_where_the_inverse_would_overflow():
    squash, x = tn.distributions.TanhTransform(cache_size=1), tn.tensor([30.0])
    assert squash.inv(squash(x)) is x


def test_an_empty_container_does_not_call_a_subclass_before_it_is_ready():
    class Metrics(tn.nn.ModuleDict):
        def update(self, predictions, targets):
            raise AssertionError

    assert len(Metrics()) == 0
