"""A checkpoint changes how much is kept, and nothing else."""

import weakref

import numpy as np
import pytest
from op_calls import assert_close

import tinynet as tn
from tinynet import layers as nn
from tinynet.autograd import checkpoint, checkpoint_sequential, gradcheck


def plain(function, *args, **kwargs):
    return function(*args, **kwargs)


def convolutional(run):
    layers = [nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout()]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 3), nn.Sigmoid())
    return run(model, tn.randn(3, 2, 6, 6)), list(model.parameters())  # x needs no gradient


def nested_with_views(run):
    layer, x = nn.Linear(4, 4), tn.randn(3, 4, requires_grad=True)
    captured = x.exp()

    def inner(h, scale):
        a, b = layer(h).tanh().chunk(2, 1)
        h = h.clone()
        h[:, :2] *= a * scale
        return {"h": nn.Dropout()(h), "rest": (b * captured[:, 2:], h.argmax(), "text")}

    def outer(h):
        found = run(inner, run(inner, h, scale=2)["h"], scale=3)
        return found["h"].sum() + found["rest"][0].square().sum()

    return run(outer, x * captured) + tn.rand(()), [x, *layer.parameters()]


def with_a_side_result_and_a_hook(run):
    x, aside = tn.randn(4, requires_grad=True), []
    x.register_hook(lambda grad: 2 * grad)

    def function(x):
        h = x.sin()
        h.register_hook(lambda grad: 3 * grad)
        aside.append(h.exp())
        return h * h

    return run(function, x) + aside[0], [x]


@pytest.mark.parametrize("case", [convolutional, nested_with_views, with_a_side_result_and_a_hook])
def test_the_gradients_and_the_random_stream_keep_their_bits(case, main_device):
    found = []
    for run in (plain, checkpoint):
        tn.manual_seed(0)
        y, leaves = case(run)
        loss = (y * tn.randn_like(y)).sum()
        asked = tn.autograd.grad(loss, leaves[-1], retain_graph=True)
        loss.backward()
        found.append([y, *asked, *[leaf.grad for leaf in leaves], tn.rand(2)])
        with pytest.raises(RuntimeError, match="freed by an earlier backward"):
            loss.backward()
    assert all(map(tn.equal, *found))


def test_second_derivatives():
    def function(x, w):
        return checkpoint(lambda h: (h @ w).softmax(1).sort(1).values * h, x.tanh())

    inputs = [tn.randn(2, 3, requires_grad=True), tn.randn(3, 3, requires_grad=True)]
    assert gradcheck(function, inputs, order=2)


def test_only_the_inputs_of_segments_are_kept_and_each_runs_once_more():
    arrays = []

    def layer(x):
        y = x.sin()
        arrays.append(weakref.ref(y.array))
        return y

    def alive():
        return [i for i, array in enumerate(arrays) if array() is not None]

    x = tn.ones(3, requires_grad=True)
    y = checkpoint_sequential([layer] * 10, 3, x)
    assert alive() == [2, 5, 6, 7, 8, 9]
    y.sum().backward()
    assert len(arrays) == 16 and alive() == [9]


def test_batch_norm_counts_the_batch_twice_as_in_pytorch():
    torch, found = pytest.importorskip("torch"), []
    theirs = pytest.importorskip("torch.utils.checkpoint").checkpoint
    for t, layers, run in [(tn, nn, checkpoint), (torch, torch.nn, theirs)]:
        model = layers.Sequential(layers.BatchNorm1d(3), layers.Tanh()).double()
        x = t.tensor(np.random.default_rng(0).normal(size=(5, 3)), requires_grad=True)
        run(model, x, use_reentrant=False).square().sum().backward()
        found.append([x.grad, model[0].weight.grad, *model.buffers()])
    assert_close(*found)
    assert found[0][-1] == 2


def test_a_write_to_what_it_read_is_noticed_but_its_result_may_be_overwritten():
    w = tn.ones(2, requires_grad=True)
    for overwritten in (0, 1):
        x, scale = pair = tn.ones(2), tn.ones(2)
        y = checkpoint(lambda x: ((x + w) * scale).exp(), x)  # noqa: B023
        pair[overwritten].zero_()
        with pytest.raises(RuntimeError, match="checkpoint: .* overwritten"):
            y.sum().backward()
    checkpoint(tn.exp, w).mul_(2).sum().backward()
    assert w.grad.tolist() == pytest.approx([2 * np.e] * 2)


def test_a_function_that_changes_is_refused_and_the_stream_is_left_alone():
    functions, x = iter([tn.sin, tn.cos]), tn.ones(2, requires_grad=True)
    y = checkpoint(lambda x: next(functions)(x * tn.rand(2)), x)
    tn.rand(1)
    state = tn.get_rng_state()
    with pytest.raises(RuntimeError, match=r"recorded sin \(2,\) at first and now cos"):
        y.sum().backward()
    assert tn.equal(state, tn.get_rng_state()) and x.grad is None
    with pytest.raises(ValueError, match="1 to 2 segments, but got 3"):
        checkpoint_sequential([tn.sin] * 2, 3, x)
