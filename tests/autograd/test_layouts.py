"""Our choice of layout never shows: values, gradients and aliasing are PyTorch's."""

import copy
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from op_calls import Call, public
from op_table import TABLE

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.autograd.layouts import promise
from tinynet.core.tensor import tensors_in

PROGRAMS = int(os.environ.get("LAYOUT_PROGRAMS", 300))


def convolved():
    return F.conv2d(tn.randn(2, 3, 4, 5), tn.randn(4, 3, 1, 1))


def test_a_gradient_has_the_layout_of_its_leaf(device):
    w = tn.ones(3, 4, requires_grad=True)
    (tn.ones(2, 4) @ w.T).sum().backward()
    w.grad.flatten()[:6] = 0
    assert w.grad.flatten().tolist() == [0] * 6 + [2] * 6


def test_a_write_through_flatten_reaches_a_convolution(device):
    y = convolved()
    earlier = [y[1], y.detach(), y.permute(0, 2, 3, 1)]
    y.flatten(1)[:, :20] = 0
    assert not (y[:, 0].any() or earlier[0][0].any() or earlier[1][:, 0].any())
    assert not earlier[2][..., 0].any() and y[:, 1:].all()


def test_a_write_through_flatten_reaches_a_softmax(device):
    y = tn.randn(2, 3, 4).softmax(1)
    y.flatten().zero_()
    assert not y.any()


def test_a_view_of_a_convolution_is_never_stale_and_can_be_written(device):
    with tn.no_grad():
        view = (y := convolved()).view(2, -1)
        y.zero_()
    assert not view.any()
    assert convolved().view(2, -1).relu_().min() == 0


def test_where_pytorch_copies_so_do_we(device):
    y = convolved()
    y.permute(0, 2, 3, 1).reshape(-1, 4).zero_()
    y.permute(0, 2, 3, 1).contiguous().zero_()
    assert y.all()


def test_a_view_that_had_to_copy_is_never_read_stale():
    x = tn.ones(2, 3)
    copies = [flat := x.T.view(6), flat[:2], flat.detach()]
    x += 1
    for stale in copies:
        with tn.no_grad(), pytest.raises(RuntimeError, match="since been overwritten"):
            stale.tolist()


def assigned(y):
    holder = tn.zeros(1)
    holder.data = y
    return holder


@pytest.mark.parametrize("share", [tn.Tensor.numpy, tn.from_dlpack, nn.Parameter, assigned])
def test_whoever_shares_the_memory_sees_a_later_write(share):
    y = convolved()
    other = share(y)
    y.flatten().zero_()
    assert not other.any()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent_and_row_major(duplicate):
    y = convolved()
    row = y[0]
    twin = duplicate(y)
    assert tn.equal(twin, y)
    twin.flatten().zero_()
    assert not twin.any() and row.all()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1), (1, 2, 0)])
def test_a_copy_keeps_the_order_of_its_axes(device, duplicate, order):
    x = tn.randn(2, 3, 4).permute(order)
    twin = duplicate(x)
    assert (twin.stride(), twin.device, twin.tolist()) == (x.stride(), x.device, x.tolist())
    copy.copy(x).zero_()  # a shallow copy still shares
    assert twin.all() and not x.any()


def test_threads_may_flatten_one_tensor():
    for _ in range(20):
        y = F.conv2d(tn.randn(8, 3, 32, 32), tn.randn(16, 3, 1, 1))
        with ThreadPoolExecutor(4) as pool:
            views = list(pool.map(lambda i: y[i].flatten() if i % 2 else y[i], range(8)))  # noqa: B023
        y.zero_()
        assert not any(view.any() for view in views)


def test_a_chain_of_image_ops_stays_channels_last(main_device):
    y = F.max_pool2d(F.silu(nn.BatchNorm2d(4)(convolved())) * 2, 2)
    assert y.array.strides[1] == y.array.itemsize


class Program:
    """Random ops, views and writes, which make the same choices on tinynet and on PyTorch."""

    def __init__(self, seed, library, functional):
        self.random, self.values = random.Random(seed), np.random.default_rng(seed)
        self.tn, self.F, self.leaves, self.lines = library, functional, [], []

    def leaf(self, *shape):
        self.leaves.append(self.tn.tensor(self.values.normal(size=shape), requires_grad=True))
        return self.leaves[-1]

    def order(self, x):
        return self.random.sample(range(x.ndim), x.ndim)

    def partner(self, x):
        return self.random.choice([y for y in self.pool if y.shape == x.shape])

    def choices(self, x):
        """Expressions of x, by kind. `a` and `b` are axes."""
        ops = [
            "x * 2", "x + self.partner(x)", "self.leaf(x.shape[-1]) * x", "x.tanh()", "F.gelu(x)",
            "x.clone()", "x.softmax(a)", "x.log_softmax(a)", "x.cumsum(a)", "x.flip(a)",
            "x.roll(1, a)", "x.sum(a, keepdim=True)", "x.amax(a)", "x.var(a, False, True)",
            "tn.where(x > 0, self.partner(x), x)", "x.masked_fill(x > 1, 2)", "x.clamp(-1, 1)",
            "tn.zeros_like(x) + 1", "tn.ones_like(x)", "(x > 0).double()", "x.float().double()",
            "tn.cat([x, self.partner(x)], a)", "tn.stack([x, x], a)", "x.repeat(*[1] * x.ndim)",
            "(x + self.noise(x)).sort(a)[0]", "(x + self.noise(x)).topk(1, a)[0]", "x[[0, 0]]",
            "x[..., [0, -1]]", "x.index_select(a, tn.tensor([0, 0]))", "F.pad(x, (1, 0))",
            "x.gather(a, tn.zeros_like(x).long())", "F.layer_norm(x, x.shape[-1:])",
            "F.linear(x, self.leaf(3, x.shape[-1]))", "x @ self.leaf(x.shape[-1], 2)",
            "F.mse_loss(x, self.partner(x), reduction='none')", "F.normalize(x + 9, dim=a)",
            "x.logsumexp(a, True)", "(x + self.noise(x)).max(a, True)[0]", "x.mean(a)",
            "x.norm(dim=a)", "tn.maximum(x, self.noise(x))", "x[tn.tensor([[0, 0], [-1, 0]]).T]",
            "F.embedding((x > 0).long(), self.leaf(2, 2))",
            "F.binary_cross_entropy_with_logits(x, x.sigmoid().detach(), reduction='none')",
            "F.dropout(x, 1.0)", "x.scatter(a, tn.zeros_like(x).long(), 1.0)",
        ]  # fmt: skip
        images = [
            "F.conv2d(x, self.leaf(3, x.shape[1], 1, 1))", "F.interpolate(x, (3, 4))",
            "F.conv2d(x, self.leaf(2, x.shape[1], 3, 3), padding=1)", "F.avg_pool2d(x, 2, 1, 1)",
            "F.conv_transpose2d(x, self.leaf(x.shape[1], 2, 2, 2))",
            "F.pad(x, (1, 1, 0, 1), 'replicate')", "F.scaled_dot_product_attention(x, x, x)",
            "tn.einsum('abcd,abce->abde', x, x)", "tn.einsum('abcd,eb->aecd', x, x[:, :, 0, 0])",
            "F.max_pool2d(x + self.noise(x), 2, 1, 1)", "F.interpolate(x, (3, 4), mode='bilinear')",
            "F.adaptive_avg_pool2d(x, (2, 3))", "F.group_norm(x, 1)",
        ]  # fmt: skip
        sequences = ["F.conv1d(x, self.leaf(3, x.shape[1], 1))", "F.max_pool1d(x, 1)"]
        if x.ndim > 1:
            ops += ["x.triu()", "x @ x.transpose(-1, -2)", "x[:, [0, 0]]"]
            ops += ["F.cross_entropy(x, tn.zeros_like(x[:, 0]).long(), reduction='none')"]
            ops += ["F.batch_norm(x, x.new_zeros(x.shape[1]), x.new_ones(x.shape[1]))"]
        views = [
            "x.flatten(min(a, b), max(a, b))", "x.flatten()", "x.reshape(x.shape[-1], -1)",
            "x.contiguous()", "x.permute(self.order(x))", "x.transpose(a, b)", "x[-1]",
            "x[..., :2]", "x[::2]", "x.unsqueeze(a)", "x.flatten(min(a, b), max(a, b))",
            "x.view(-1) if x.is_contiguous() else x",
            "x.permute(0, *range(2, x.ndim), 1) if x.ndim > 1 else x",
        ]  # fmt: skip
        writes = ["x.mul_(-1.5)", "x.add_(self.leaf(x.shape[-1]))", "x[0].fill_(0.25)"]
        return [ops, {3: sequences, 4: images}.get(x.ndim, ops), views, views, writes]

    def noise(self, x):
        """It breaks ties, whose gradient may go either way."""
        return self.tn.tensor(self.values.normal(size=tuple(x.shape)))

    def run(self):
        first = self.leaf(2, 3, 3, 4)
        self.pool = [first * 1, self.F.conv2d(first, self.leaf(4, 3, 2, 1))]
        for _ in range(16):
            usable = [i for i, x in enumerate(self.pool) if 0 < x.ndim < 5 and x.numel() < 999]
            position = self.random.choice(usable[-3:] if self.random.random() < 0.6 else usable)
            x = self.pool[position]
            names = dict(self=self, tn=self.tn, F=self.F, x=x)
            names |= {axis: self.random.randrange(x.ndim) for axis in "ab"}
            line = self.random.choice(self.random.choice(self.choices(x)))
            self.lines.append(
                f"{len(self.pool)} = {line}; x = {position}, {names['a']}, {names['b']}"
            )
            self.pool.append(eval(line, names))
        return self

    def aliases(self):
        """What each tensor holds after a write through the flattened form of each in turn."""
        found = []
        for number, x in enumerate(self.pool):
            x.detach().flatten().fill_(number)
            found.append([y.tolist() for y in self.pool])
        return found

    def gradients(self):
        total = sum((y * (1 + i / 9)).sin().sum() for i, y in enumerate(self.pool))
        try:
            total.backward()
        except RuntimeError as error:  # each library saves its own choice of tensors
            assert "overwritten" in str(error) or "inplace operation" in str(error)
            return None
        return [np.zeros(x.shape) if x.grad is None else x.grad.tolist() for x in self.leaves]


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_has_pytorchs_values_gradients_and_aliases(main_device, seed):
    torch = pytest.importorskip("torch")
    ours, theirs = Program(seed, tn, F).run(), Program(seed, torch, torch.nn.functional).run()
    listing = "\n".join(ours.lines)
    for a, b in zip(ours.pool, theirs.pool, strict=True):
        np.testing.assert_allclose(a.tolist(), b.tolist(), 1e-6, 1e-6, err_msg=listing)
    found, wanted = ours.gradients(), theirs.gradients()
    for a, b in zip(found or (), wanted or (), strict=False):
        np.testing.assert_allclose(a, b, 1e-4, 1e-4, err_msg=listing)
    for number, (a, b) in enumerate(zip(ours.aliases(), theirs.aliases(), strict=True)):
        for x, y in zip(a, b, strict=True):
            np.testing.assert_allclose(x, y, 1e-6, 1e-6, err_msg=f"{listing}\nwrite to {number}")


@pytest.mark.parametrize("name", TABLE)
def test_a_hidden_layout_does_not_show_in_an_ops_result(name):
    def hidden(array):
        return promise(tn.from_numpy(np.array(array, order="F")))

    def are_row_major(call, make):
        results = call.run(public(name, tn, F), [make(array) for array in call.arrays])
        return [y.is_contiguous() for y in tensors_in(results)]

    for call in [Call(name, case) for case in TABLE[name][1] if not case.error]:
        assert are_row_major(call, hidden) == are_row_major(call, tn.tensor)
