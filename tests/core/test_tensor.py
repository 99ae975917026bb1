"""Making tensors, their types, and passing them to other libraries."""

import copy
import itertools
import math
import operator
import pickle
from collections import deque

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F

TYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]

MADE = [
    lambda t: t.tensor([[1, 2.5]]),
    lambda t: t.tensor(3),
    lambda t: t.tensor([True]),
    lambda t: t.tensor([]),
    lambda t: t.tensor(np.ones(2)),
    lambda t: t.tensor([1.5], dtype=t.long),
    lambda t: t.tensor([t.tensor(1.0), t.tensor(2.0)]),
    lambda t: t.as_tensor(np.arange(3, dtype=np.uint8)),
    lambda t: t.Tensor([1, 2]),
    lambda t: t.zeros(2, 3),
    lambda t: t.ones((2,), dtype=t.bool),
    lambda t: t.full((2,), 7),
    lambda t: t.full((), 0.5),
    lambda t: t.full_like(t.arange(2), 2.5),
    lambda t: t.ones_like(t.zeros(2), dtype=t.int8),
    lambda t: t.zeros_like(t.eye(2, 3).double()),
    lambda t: t.arange(2, 9, 3),
    lambda t: t.arange(1, 0, -0.25),
    lambda t: t.linspace(0, 1, 5),
    lambda t: t.eye(3),
    lambda t: t.arange(2).new_ones(2, 1),
    lambda t: t.eye(2).new_full((3,), 2, dtype=t.int32),
    lambda t: t.eye(2).type_as(t.arange(1)),
    lambda t: t.eye(2).scatter(1, t.tensor([[1]]), 5),
]


@pytest.mark.parametrize("make", MADE)
def test_creation_agrees_with_pytorch(main_device, make):
    ours, theirs = make(tn), make(pytest.importorskip("torch"))
    np.testing.assert_array_equal(ours.cpu().numpy(), theirs.numpy(), strict=True)


def test_what_copies_and_what_shares():
    array = np.zeros((4, 4))
    part = array[::-2, 1:]
    made = [f(part) for f in (tn.tensor, tn.from_numpy, tn.as_tensor)]
    array += 1
    assert [x.sum().item() for x in made] == [0, 6, 6]
    assert np.shares_memory(np.asarray(made[1]), array)


@pytest.mark.parametrize("data", [[[1], [1, 2]], "text", [1j], None, np.ma.array([1])])
def test_bad_data_is_refused(data):
    with pytest.raises((TypeError, ValueError), match="^tensor: "):
        tn.tensor(data)


@pytest.mark.parametrize("op", [operator.add, operator.mul, operator.truediv, operator.lt])
def test_promotion_is_pytorchs(op):
    torch = pytest.importorskip("torch")
    arrays = [np.ones(shape, dtype) for dtype in TYPES for shape in [(), (2,)]]
    for a, b in itertools.product(arrays, [*arrays, True, 2, 2.5]):
        for pair in ((a, b), (b, a)):
            ours, theirs = (
                op(*(t.tensor(x) if isinstance(x, np.ndarray) else x for x in pair))
                for t in (tn, torch)
            )
            np.testing.assert_array_equal(ours.numpy().dtype, theirs.numpy().dtype, repr(pair))
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-3)


@pytest.mark.parametrize("dtype", [tn.float16, tn.float32])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x**2,
        tn.mean,
        tn.std,
        lambda x: x * np.sqrt(2),
        lambda x: np.float64(2) ** x,
        lambda x: x / tn.tensor(2.0, dtype=tn.float64),
        lambda x: x.clamp(np.float64(0.5)),
        lambda x: x.add(x, alpha=np.float64(2)),
        lambda x: F.elu(x, np.float64(2)),
        lambda x: F.softplus(x, np.float64(2)),
        lambda x: F.dropout(x, np.float64(0.5)),
        lambda x: F.pad(x, (1, 1), value=np.float64(1)),
        lambda x: F.interpolate(x[None, None], scale_factor=np.float64(2), mode="linear"),
        lambda x: F.cross_entropy(x, tn.tensor(0), label_smoothing=np.float64(0.1)),
    ],
)
def test_float64_does_not_creep_in(device, f, dtype):
    x = tn.rand(3, dtype=dtype, requires_grad=True)
    y = f(x)
    y.sum().backward()
    assert y.dtype == x.grad.dtype == dtype


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "matmul", "pow"])
def test_array_on_the_left_gives_a_tensor_with_gradients(name):
    op, x = getattr(operator, name), tn.tensor([1.0, 2.0], dtype=tn.float64, requires_grad=True)
    for left in [np.array([3.0, 4.0]), *[np.float64(3)] * (name != "matmul")]:
        y = op(left, x)
        assert isinstance(y, tn.Tensor) and y.requires_grad
        np.testing.assert_allclose(y.detach(), op(left, np.array([1.0, 2.0])))
        assert tn.autograd.gradcheck(lambda x, left=left: op(left, x), x)


def test_zero_times_infinity_in_a_loss_is_zero(device):
    for target in (tn.tensor([[1.0, 0.0]]), tn.tensor([0])):
        logits = tn.tensor([[0, -math.inf]], requires_grad=True)
        loss = F.cross_entropy(logits, target)
        loss.backward()
        assert (loss.item(), logits.grad.tolist()) == (0, [[0, 0]])


@pytest.mark.parametrize(
    ("f", "point", "slope"),
    [
        (lambda x: x**0, 0, 0),
        (lambda x: x ** tn.zeros(1), 0, 0),
        (lambda x: 0**x, 2, 0),
        (tn.norm, 0, 0),
        (lambda x: x.expand(3).std(), 1, 0),
        (lambda x: F.normalize(x, dim=0) * 0, 0, 0),
        (F.elu, 1000, 1),
        (F.softplus, 1000, 1),
        (F.silu, -1000, 0),
        (lambda x: F.pad(x, (0, 1), value=-math.inf).logsumexp(0), 1000, 1),
        (lambda x: F.binary_cross_entropy(x, tn.ones(1)), 1, 0),
        (lambda x: F.binary_cross_entropy_with_logits(x, tn.ones(1)), math.inf, 0),
        (lambda x: F.binary_cross_entropy_with_logits(x, tn.ones(1)), -1000, -1),
    ],
)
def test_values_and_gradients_stay_finite_at_the_edges(device, f, point, slope):
    x = tn.tensor([float(point)], requires_grad=True)
    y = f(x)
    y.backward()
    assert y.isfinite() and x.grad.item() == slope


@pytest.mark.parametrize("options", [{}, {"reduction": "none"}, {"label_smoothing": 0.1}])
def test_bad_label_is_named_and_an_ignored_one_is_skipped(device, options):
    logits = tn.tensor([[1, 2, 3], [math.inf, 0, math.nan]], requires_grad=True)
    for label in (3, -2):
        with pytest.raises(IndexError, match=f"label {label} "):
            F.cross_entropy(logits, tn.tensor([0, label]), **options)
    loss = F.cross_entropy(logits, tn.tensor([0, 255], tn.uint8), ignore_index=255, **options)
    assert tn.allclose(loss.sum(), F.cross_entropy(logits[:1], tn.tensor([0]), **options))
    loss.sum().backward()
    assert logits.grad[1].tolist() == [0, 0, 0]


def test_long_float32_sums_are_accurate(main_device, full_size):
    x = tn.full((5_000_000 if full_size else 50_000, 2), 0.1)
    assert x.mean(0).tolist() == pytest.approx([0.1, 0.1], rel=2e-7)
    assert tn.tensor([9999.0, 10001.0]).var(unbiased=False).item() == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("is_parameter", [False, True])
def test_copies_are_independent_leaves(device, duplicate, is_parameter):
    x = tn.layers.Parameter(tn.ones(2)) if is_parameter else tn.ones(2, requires_grad=True)
    (x * 2).sum().backward()
    y = duplicate(x)
    (y * 3).sum().backward()
    y.data.zero_()
    assert type(y) is type(x) and y.device == x.device
    assert (x.tolist(), x.grad.tolist()) == ([1, 1], [2, 2])
    assert y.grad.tolist() == ([3, 3] if is_parameter else [5, 5])  # a Parameter's stays behind
    with pytest.raises(RuntimeError, match="leaf"):
        duplicate(x * 2)


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_dlpack_shares_memory_both_ways(name):
    x = tn.zeros(2, 3)
    theirs = pytest.importorskip(name).from_dlpack(x.T)
    back = tn.from_dlpack(theirs)
    x[0, 1] = 5
    assert theirs[1, 0] == back[1, 0].item() == 5


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, tn.Tensor.numpy])
def test_a_tracked_tensor_must_be_detached_to_leave(export):
    with pytest.raises(RuntimeError, match="detach"):
        export(tn.ones(2, requires_grad=True))


def test_python_protocols():
    x = tn.tensor([[1.5, 2], [3, 4]], requires_grad=True)
    assert (len(x), x.size(-1), x.dim(), x.numel(), int(x[1, 0])) == (2, 2, 2, 4, 3)
    assert [row.tolist() for row in x] == x.tolist() and "abc"[tn.tensor(1)] == "b"
    assert f"{x[0, 0]:.2f}" == "1.50" and x in {x} and x not in (None, "x")
    assert repr(x) == "tensor([[1.5, 2. ],\n        [3. , 4. ]], requires_grad=True)"
    assert repr(x.double().sum()) == "tensor(10.5, dtype=float64, grad_fn=<sum>)"
    with pytest.raises(ValueError, match="ambiguous"):
        bool(x)


def test_values_leave_the_graph_where_pytorch_lets_them():
    x = tn.ones(2, requires_grad=True)
    losses = tn.tensor([x.sum(), +x.mean()])
    assert losses.tolist() == [2, 1] and not losses.requires_grad
    with tn.no_grad():
        assert x.numpy().tolist() == [1, 1]


def test_deques_are_lists_and_numpy_integers_are_sizes():
    assert tn.tensor(deque([1.0, 2.0])).dtype == tn.float32
    assert tn.Tensor(np.int64(3)).shape == (3,)


def test_t_refuses_a_batch_of_matrices():
    with pytest.raises(ValueError, match="t: expected at most 2 axes"):
        tn.ones(2, 3, 4).t()


@pytest.mark.parametrize("name", ["zeros", "ones", "empty", "rand", "randn", "full", "randint"])
@pytest.mark.parametrize(("size", "error"), [((2, -1), ValueError), ((2, 1.5), TypeError)])
def test_a_bad_size_names_the_function(name, size, error):
    args = {"full": (size, 1), "randint": (5, size)}.get(name, size)
    with pytest.raises(error, match=rf"^{name}: .*\(2, {size[1]}\)"):
        getattr(tn, name)(*args)


@pytest.mark.parametrize("make", [tn.zeros, tn.ones, tn.empty, tn.rand, tn.randn])
def test_a_size_of_0_is_an_empty_axis(make):
    assert (make(size=0).shape, make(0).shape, make(size=()).shape) == ((0,), (0,), ())


def test_to_takes_non_blocking_and_copy_by_position():
    x = tn.ones(2)
    assert x.to("cpu", tn.float32, True) is x and x.to(tn.float32, True, False) is x
    assert x.to("cpu", tn.float32, False, True) is not x
