"""Views and writes in place."""

import random

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F


def leaf(*shape):
    return tn.randn(shape, dtype=tn.float64, requires_grad=True)


def test_write_through_a_view_reaches_the_base(device):
    x = leaf(3)
    h = x * 1
    h[0].mul_(2)
    h.sum().backward()
    assert x.grad.tolist() == [2, 1, 1]


def test_view_from_before_a_write_is_derived_again(device):
    x, scale = leaf(2, 2), tn.tensor(3.0, requires_grad=True)
    h = x * 1
    column = h[:, 0]
    h[0] *= scale
    column.sum().backward()
    assert x.grad.tolist() == [[3, 0], [1, 0]]
    assert scale.grad.item() == pytest.approx(x[0, 0].item())


def test_write_makes_a_plain_tensor_and_its_views_need_gradients(device):
    x, canvas = leaf(2), tn.zeros(4, dtype=tn.float64)
    tail = canvas[2:]
    canvas[1:3] = x
    tail.sum().backward()
    assert x.grad.tolist() == [0, 1]


def test_overwritten_value_is_reported_with_its_op(device):
    h = leaf(3) * 1
    y = h * h
    h[0] = 5
    with pytest.raises(RuntimeError, match="mul saved.*overwritten"):
        y.sum().backward()


@pytest.mark.parametrize("alias", [lambda y: y, lambda y: y[1:], tn.detach, lambda y: y.data])
@pytest.mark.parametrize("op", [tn.exp, tn.relu, tn.tanh, lambda x: x.softmax(0)])
def test_overwritten_output_is_reported_through_any_alias(op, alias):
    y = op(leaf(3))
    alias(y).add_(1)
    with pytest.raises(RuntimeError, match="overwritten"):
        y.sum().backward()


def test_a_value_that_no_gradient_needs_may_be_overwritten():
    x = leaf(3)
    h = x * 1
    y = h * tn.full((3,), 2.0)
    h.zero_()
    y.sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_an_index_may_be_overwritten_after_use(device):
    x, index = leaf(3), tn.tensor([0, 0])
    y = x[index] + x.gather(0, index) + x.index_select(0, index)
    index.fill_(2)
    y.sum().backward()
    assert x.grad.tolist() == [6, 0, 0]


WRITES = [
    lambda x: x.add_(1),
    lambda x: x.mul_(2),
    lambda x: x[0].zero_(),
    lambda x: x.__setitem__(0, 1),
    lambda x: x.uniform_(),
    lambda x: F.relu(x, inplace=True),
    lambda x: F.dropout(x, inplace=True),
]


@pytest.mark.parametrize("write", WRITES)
def test_writing_to_a_leaf_raises_at_once_unless_under_no_grad(device, write):
    x = tn.tensor([-1.0, 2.0], requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf"):
        write(x)
    assert x.tolist() == [-1, 2]
    with tn.no_grad():
        write(x)
    assert x.tolist() != [-1, 2] and x.is_leaf and x.requires_grad


@pytest.mark.parametrize("write", WRITES)
def test_writing_to_a_view_that_had_to_copy_raises(device, write):
    with pytest.raises(RuntimeError, match="had to be a copy"):
        write(tn.randn(2, 3).T.view(6))


def test_writing_to_a_view_from_no_grad_raises():
    h = leaf(3) * 1
    with tn.no_grad():
        view = h[:2]
    with pytest.raises(RuntimeError, match="taken under no_grad"):
        view.mul_(2)


def test_view_that_had_to_copy_raises_once_it_is_stale():
    h = leaf(2, 3) * 1
    flat = h.T.view(6)
    h.mul_(2)
    with pytest.raises(RuntimeError, match="since been overwritten"):
        flat.sum()


def test_writing_to_repeated_or_read_only_memory_raises():
    frozen = np.ones(3)
    frozen.flags.writeable = False
    for target in (tn.ones(1).expand(3), tn.from_numpy(frozen)):
        with pytest.raises(RuntimeError, match="expanded or read-only"):
            target += 1


def test_overlapping_operand_is_read_before_the_write(device):
    start = np.arange(1600.0).reshape(40, 40)
    a, b = tn.tensor(start), tn.tensor(start.ravel())
    a += a.T
    b[1:] += b[:-1]
    assert a.tolist() == (start + start.T).tolist()
    assert b[1:].tolist() == (start.ravel()[1:] + start.ravel()[:-1]).tolist()


@pytest.mark.parametrize("name", ["add", "sub", "mul", "pow", "floordiv", "mod", "and", "xor"])
def test_augmented_assignment_writes_to_the_same_memory(name):
    x, expected = tn.tensor([5, 6]), np.array([5, 6])
    getattr(x[1:], f"__i{name}__")(4)
    getattr(expected[1:], f"__i{name}__")(4)
    assert x.tolist() == expected.tolist()


@pytest.mark.parametrize("op", [F.relu, F.leaky_relu, F.elu, F.silu, F.dropout, F.dropout2d])
def test_inplace_flag_changes_only_where_the_result_goes(device, op):
    x, results = leaf(2, 5, 2, 2), []
    for inplace in (False, True):
        tn.manual_seed(1)
        h = x * 1
        y = op(h, inplace=inplace)
        assert (y is h) == inplace
        results.append(tn.cat([y, *tn.autograd.grad(y, x, x.detach())]))
    assert tn.allclose(*results)


def test_retained_gradient_follows_a_write():
    h = leaf(2) * 1
    h.retain_grad()
    h.mul_(3)
    (h * 2).sum().backward()
    assert h.grad.tolist() == [2, 2]


def random_program(seed, x, w):
    """Take views of a few tensors and write through them. It runs on PyTorch's tensors too."""
    r, pool = random.Random(seed), [x * 1, x + w, x.detach().clone()]

    def view(t):
        if t.ndim == 0:
            return t[None]
        start, axis = r.randrange(len(t)), r.randrange(t.ndim)
        views = [t[start], t[start :: r.randint(1, 2)], t.transpose(0, axis), t[..., :2], t[None]]
        return r.choice([*views, t.view(-1)] if t.is_contiguous() else views)

    def operand(target):
        fitting = [t.clone() for t in pool if t.shape == target.shape]
        return r.choice([*fitting, r.choice(pool).sum() / 4, w[0], 0.5])

    writes = [
        lambda t: t.add_(operand(t)),
        lambda t: t.sub_(operand(t)),
        lambda t: t.mul_(r.choice([w[1], -1.5])),
        lambda t: t.__setitem__(..., operand(t)),
        lambda t: t[None].__setitem__([0], operand(t)),
        lambda t: t.clamp_(-0.75, 0.75),
        lambda t: t.masked_fill_(t > 0.6, 0.25),
    ]
    for _ in range(14):
        t, kind = r.choice(pool), r.random()
        if kind < 0.45:
            pool.append(view(t))
        elif kind < 0.55:
            # A GPU's results are row-major, whatever the layout of their operands.
            pool.append(t.clone().sin() if t.is_contiguous() else t.clone())
        else:
            assert t.requires_grad == (t.grad_fn is not None)  # PyTorch refreshes a view here
            r.choice(writes)(t)
    return [t * 1 for t in pool]


@pytest.mark.parametrize("seed", range(120))
def test_random_program_agrees_with_pytorch(main_device, seed):
    torch, random = pytest.importorskip("torch"), np.random.default_rng(seed)
    starts, results = (random.normal(size=(3, 3)), random.normal(size=3)), []
    for library in (tn, torch):
        inputs = [library.tensor(start, requires_grad=True) for start in starts]
        outputs = random_program(seed, *inputs)
        total = sum((y * (1 + i / 4)).sin().sum() for i, y in enumerate(outputs))
        first = library.autograd.grad(total, inputs, create_graph=True)
        sum(g.square().sum() for g in first).backward()
        found = [*outputs, *first, *(x.grad for x in inputs)]
        results.append(np.concatenate([t.detach().cpu().numpy().ravel() for t in found]))
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_write_through_a_view_of_a_channels_last_base(device, create_graph):
    x = tn.ones(2, 3, 4, requires_grad=True)
    base = x.permute(0, 2, 1).contiguous().permute(0, 2, 1).clone()
    base.permute(0, 2, 1).view(2, 12)[:, 2:7] *= 3
    upstream, factors = tn.randn(2, 3, 4), np.ones((2, 12), "float32")
    factors[:, 2:7] = 3
    (found,) = tn.autograd.grad(base, x, upstream, create_graph=create_graph)
    assert tn.equal(found, upstream * tn.tensor(factors).view(2, 4, 3).permute(0, 2, 1))
