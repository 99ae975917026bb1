"""The graph, backward, hooks, grad mode and Function."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.autograd import Function, grad, gradcheck
from tinynet.autograd.function import once_differentiable


def leaf(values):
    return tn.tensor(values, dtype=tn.float64, requires_grad=True)


def test_long_chain_needs_no_recursion_to_run_or_to_drop():
    y = x = leaf(0)
    for _ in range(100_000):
        y = y + 1
    y.backward()
    assert x.grad.item() == 1
    del y


def test_long_chain_of_views_can_be_written_through_and_dropped():
    x = leaf([1, 2])
    view = h = x * 1
    for _ in range(20_000):
        view = view[:1]
    view.mul_(3)
    h.sum().backward()
    assert x.grad.tolist() == [3, 1]
    del view, h


def test_reused_node_is_visited_once(device):
    b = a = leaf(1)
    for _ in range(60):
        b = b + b
    b.backward()
    assert a.grad.item() == 2**60


def test_second_backward_needs_retain_graph():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert x.grad.item() == 12


def test_a_view_of_a_leaf_serves_many_graphs():
    w = leaf([[1, 2]])
    tied = w.T
    for _ in range(2):
        (tied * 2).sum().backward()
    assert w.grad.tolist() == [[4, 4]]


def test_failed_backward_changes_no_gradient():
    a, b = leaf(1), leaf(2)
    broken = a.exp()
    y = broken + b * 2
    broken.detach().zero_()
    with pytest.raises(RuntimeError, match="exp"):
        y.backward()
    assert a.grad is None and b.grad is None and tn.is_grad_enabled()


def test_repeated_index_adds_up(device):
    x = leaf([1, 2, 3])
    x[[0, 0, 2]].sum().backward()
    assert x.grad.tolist() == [2, 0, 1]


def test_broadcast_is_summed_back(device):
    a, b = tn.ones(3, 1, requires_grad=True), tn.ones(1, 5, requires_grad=True)
    (a * b).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([[5]] * 3, [[3] * 5])


def test_ties_split_the_gradient(device):
    a, b, c = leaf(2), leaf(2), leaf([1, 7, 7, 7, 7])
    (tn.maximum(a, b) + 2 * tn.minimum(a, b) + c.amax() + c.max()).backward()
    assert (a.grad.item(), b.grad.item(), c.grad.tolist()) == (1.5, 1.5, [0, 0.5, 0.5, 0.5, 0.5])


@pytest.mark.parametrize("f", [lambda a, b: a + b, lambda a, b: (a + b).sum(), tn.cat, tn.stack])
def test_each_gradient_has_memory_of_its_own(device, f):
    a, b = leaf([1, 2]), leaf([3, 4])
    y = f([a, b]) if f in (tn.cat, tn.stack) else f(a, b)
    seed = tn.ones_like(y)
    y.backward(seed)
    a.grad.mul_(5)
    assert b.grad.tolist() == [1, 1] and seed.eq(1).all()


def test_gradient_of_any_order(device):
    y = (x := leaf(0.5)).sin()
    for order in range(1, 6):
        (y,) = grad(y, x, create_graph=True)
        assert y.item() == pytest.approx(math.sin(0.5 + order * math.pi / 2))
    assert x.grad is None


def test_grad_reaches_intermediate_results_and_reports_unused_inputs():
    x, unused = leaf(3), leaf(1)
    h = x * 2
    with pytest.raises(RuntimeError, match="input 1.*allow_unused"):
        grad(h * h, [h, unused])
    found = grad([h * h, h * 1], [h, unused, x], allow_unused=True)
    assert (found[0].item(), found[1], found[2].item()) == (13, None, 26)


def test_misuse_of_backward_is_explained():
    y = leaf([1, 2]) * 2
    with pytest.raises(RuntimeError, match="needs a gradient"):
        y.backward()
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        y.backward(tn.ones(3))
    with pytest.raises(RuntimeError, match="does not require a gradient"):
        tn.ones(()).backward()
    with pytest.raises(RuntimeError, match="only a leaf"):
        y.requires_grad = False
    with pytest.raises(TypeError, match="only floats"):
        tn.tensor([1], requires_grad=True)


def test_hooks_run_in_order_and_can_be_removed():
    x, seen = leaf(1), []
    h = x * 2
    h.retain_grad()
    h.register_hook(lambda g: g * 10)
    h.register_hook(lambda g: seen.append(g.item()))
    x.register_hook(lambda g: g * 0).remove()
    (h + h).backward()
    assert (seen, h.grad.item(), x.grad.item()) == ([20], 20, 40)


def test_gradient_that_a_hook_kept_is_not_added_to_later():
    x, seen = leaf([1]), []
    x.register_hook(seen.append)
    for _ in range(2):
        (x * 3).backward()
    assert [g.item() for g in seen] == [3, 3]


def test_hook_of_the_wrong_shape_is_refused():
    x = leaf([1, 2])
    x.register_hook(lambda g: g.sum())
    with pytest.raises(RuntimeError, match="hook must return"):
        x.sum().backward()


def test_grad_mode_nests_decorates_and_survives_errors():
    x = leaf(1)
    with pytest.raises(ZeroDivisionError), tn.no_grad():
        assert not (x * 2).requires_grad
        with tn.enable_grad():
            assert (x * 2).requires_grad
        raise ZeroDivisionError
    for decorator in (tn.no_grad, tn.no_grad()):
        doubled = decorator(lambda: x * 2)
        assert not doubled().requires_grad and not doubled().requires_grad
    assert (x * 2).requires_grad


def test_grad_mode_is_per_thread():
    x = leaf(1)
    with ThreadPoolExecutor(1) as pool:
        with tn.no_grad():
            assert pool.submit(lambda: x * 2).result().requires_grad
        pool.submit(tn.set_grad_enabled, False).result()
        assert (x * 2).requires_grad


def small_net():
    features = [nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return nn.Sequential(*features, nn.Linear(36, 8), nn.Tanh(), nn.Linear(8, 3))


def train(model, x, steps):
    optimizer = tn.optim.Adam(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        F.cross_entropy(model(x), tn.arange(len(x)) % 3).backward()
        optimizer.step()
    return [t.tolist() for t in model.state_dict().values()]


def test_two_threads_train_as_they_would_one_after_the_other(kernels):
    def jobs():
        tn.manual_seed(0)
        return [small_net(), small_net()], tn.randn(2, 16, 1, 8, 8), [30, 30]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(train, *jobs())) == list(map(train, *jobs()))


class Exp(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := x.exp())
        return y

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


def written_through_a_view(x):
    h = x * 1
    h[0].mul_(h[1].clone())
    return h.relu_()


@pytest.mark.parametrize("then_backward", [False, True])
@pytest.mark.parametrize("f", [small_net(), tn.exp, Exp.apply, written_through_a_view])
def test_graph_holds_no_cycle(f, then_backward):
    gc.disable()
    try:
        y = f(x := tn.randn(2, 1, 8, 8, requires_grad=True))
        watched = [weakref.ref(part) for part in (x, x.node, y, y.node)]
        if then_backward:
            y.sum().backward()
        del x, y
        assert [part() for part in watched] == [None] * 4
    finally:
        gc.enable()


def test_backward_frees_what_was_saved():
    h = leaf([1, 2]) * 1
    saved, y = weakref.ref(h), h.sin().sum()
    del h
    assert saved() is not None
    y.backward()
    assert saved() is None


class Polar(Function):
    @staticmethod
    def forward(ctx, radius, angle, scale):
        ctx.save_for_backward(radius, angle)
        ctx.scale = scale
        return scale * radius * angle.cos(), angle > 0, scale * radius * angle.sin()

    @staticmethod
    def backward(ctx, gx, _, gy):
        radius, angle = ctx.saved_tensors
        c, s = ctx.scale * angle.cos(), ctx.scale * angle.sin()
        return gx * c + gy * s, radius * (gy * c - gx * s), None


def test_function_is_differentiable_twice(device):
    assert gradcheck(Exp.apply, tn.randn(3), order=2)
    assert gradcheck(Polar.apply, (tn.randn(3), tn.randn(3), 2.0), order=2)
    assert gradcheck(lambda r, a: Polar.apply(r, a, 2)[2], (tn.randn(1), tn.randn(3)), order=2)


def test_function_checks_what_it_saved():
    h = leaf([1, 2]) * 1
    outputs = Polar.apply(h, tn.ones(2), 1), [Exp.apply(h)]
    h += 1
    with pytest.raises(RuntimeError, match="Polar saved"):
        outputs[0][0].sum().backward()
    outputs[1][0].mul_(2)
    with pytest.raises(RuntimeError, match="Exp saved"):
        outputs[1][0].sum().backward()


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (Function,), methods).apply


def test_function_may_return_its_input_and_knows_what_is_needed():
    x = leaf([1, 2])
    reverse = function(lambda ctx, x, k: x, lambda ctx, g: (-g * sum(ctx.needs_input_grad), None))
    reverse(x, tn.ones(())).sum().backward()
    assert x.is_leaf and x.grad.tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("forward", "backward", "message"),
    [
        (lambda ctx, x: x * 2, lambda ctx, g: (g, g), "must return 1 gradients"),
        (lambda ctx, x: x * 2, lambda ctx, g: g[:2], r"shape \(3,\)"),
        (lambda ctx, x: x * 2, lambda ctx, g: np.ones(3), "ndarray"),
        (lambda ctx, x: x.tolist(), lambda ctx, g: g, "must return Tensors"),
    ],
)
def test_faulty_function_is_explained(forward, backward, message):
    with pytest.raises((RuntimeError, TypeError), match=f"Mine: .*{message}"):
        function(forward, backward)(leaf([1, 2, 3]) * 1).sum().backward()


def test_no_grad_covers_a_generator_but_not_its_caller():
    seen = []

    @tn.no_grad()
    def steps():
        try:
            seen.append((yield tn.is_grad_enabled()))
            yield tn.is_grad_enabled()
        except KeyError:
            yield tn.is_grad_enabled()
        finally:
            seen.append(tn.is_grad_enabled())
        return "done"

    generator = steps()
    assert next(generator) is False and tn.is_grad_enabled()
    assert generator.send("sent") is False
    assert generator.throw(KeyError()) is False and tn.is_grad_enabled()
    with pytest.raises(StopIteration, match="done"):
        next(generator)
    generator = steps()
    next(generator)
    generator.close()
    assert seen == ["sent", False, False] and tn.is_grad_enabled()


def test_set_grad_enabled_decorates_and_a_context_can_be_used_again():
    check = tn.set_grad_enabled(False)(tn.is_grad_enabled)
    assert tn.is_grad_enabled() and not check()
    context = tn.no_grad()
    for _ in range(2):
        with context:
            assert not tn.is_grad_enabled()
    assert tn.is_grad_enabled()


def test_gradients_that_accumulate_under_create_graph_stay_differentiable():
    x = tn.tensor(2.0, requires_grad=True)
    (x * x).backward()
    before = x.grad
    (x * x * x).backward(create_graph=True)
    assert (before.item(), x.grad.item()) == (4, 16)
    assert tn.autograd.grad(x.grad, x)[0].item() == 12


class ClipInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x.clamp_(min=0))
        ctx.save_for_backward(x)
        scale = x.max()
        ctx.mark_non_differentiable(scale)
        return x, scale, "a note"

    @staticmethod
    @once_differentiable
    def backward(ctx, grad, scale_grad, note_grad):
        assert (scale_grad.item(), note_grad) == (0, None)
        return grad * (ctx.saved_tensors[0] > 0)


def test_a_function_that_overwrites_an_input_unmarked_warns():
    class Shift(tn.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x.sub_(1))
        backward = staticmethod(lambda ctx, grad: 2 * grad)

    w = tn.ones(2, requires_grad=True)
    with pytest.warns(UserWarning, match="Shift: forward overwrote an input"):
        y = Shift.apply(3 * w)
    assert y.tolist() == [4, 4] and tn.autograd.grad(y.sum(), w)[0].tolist() == [6, 6]


def test_a_function_may_overwrite_an_input_and_return_constants():
    x = tn.tensor([-1.0, 2.0], requires_grad=True)
    hidden = 3 * x
    y, scale, note = ClipInPlace.apply(hidden)
    assert y is hidden and (scale.item(), scale.requires_grad, note) == (6, False, "a note")
    with pytest.raises(RuntimeError, match="cannot be differentiated"):
        grad(hidden.sum(), x, create_graph=True)
    assert grad(hidden.sum(), x)[0].tolist() == [0, 3]


def test_a_function_may_set_its_context_up_apart():
    class Cube(Function):
        forward = staticmethod(lambda x: x**3)
        setup_context = staticmethod(lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
        backward = staticmethod(lambda ctx, grad: 3 * ctx.saved_tensors[0] ** 2 * grad)

    assert gradcheck(Cube.apply, [tn.randn(3, requires_grad=True)], order=2)
