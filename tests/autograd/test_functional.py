"""Jacobians, Hessians and their products, and functional_call."""

import numpy as np
import pytest
from op_calls import assert_close

import tinynet as tn
from tinynet import layers as nn
from tinynet.autograd import functional, gradcheck
from tinynet.func import functional_call


def draw(t, *shapes, seed=0):
    random = np.random.default_rng(seed)
    return tuple(t.tensor(np.asarray(random.normal(size=shape))) for shape in shapes)


def flat(value):
    if not isinstance(value, tuple):
        return [value]
    return [leaf for item in value for leaf in flat(item)]


def nesting(value):
    return tuple(map(nesting, value)) if isinstance(value, tuple) else value.requires_grad


def several(x, w, unused):
    return (x @ w).tanh().softmax(1), w.sum() ** 3, x.detach()


def scalar(x, w, unused):
    return (x @ w).logsumexp(1).sum() + x.sum()


SHAPES = (2, 3), (3, 2), ()
CALLS = {
    "jacobian": lambda t, f, xs, **o: f.jacobian(several, xs, **o),
    "one jacobian": lambda t, f, xs, **o: f.jacobian(lambda x: x.sin() @ x.T, xs[0], **o),
    "hessian": lambda t, f, xs, **o: f.hessian(scalar, xs, **o),
    "one hessian": lambda t, f, xs, **o: f.hessian(lambda x: (x**3).sum()[None], xs[0], **o),
    "vjp": lambda t, f, xs, **o: f.vjp(several, xs, draw(t, (2, 2), (), (2, 3), seed=1), **o),
    "plain vjp": lambda t, f, xs, **o: f.vjp(scalar, xs, **o),
    "jvp": lambda t, f, xs, **o: f.jvp(several, xs, draw(t, *SHAPES, seed=1), **o),
    "plain jvp": lambda t, f, xs, **o: f.jvp(lambda x: x.exp().expand(2), xs[2], **o),
    "hvp": lambda t, f, xs, **o: f.hvp(scalar, xs, draw(t, *SHAPES, seed=1), **o),
    "vhp": lambda t, f, xs, **o: f.vhp(scalar, xs, draw(t, *SHAPES, seed=1), **o),
    "same input twice": lambda t, f, xs, **o: f.jacobian(lambda a, b: a * b**2, xs[:1] * 2, **o),
}


@pytest.mark.parametrize("name", CALLS)
def test_it_is_pytorchs_even_without_grad_mode(name, main_device):
    torch = pytest.importorskip("torch")
    theirs = CALLS[name](torch, torch.autograd.functional, draw(torch, *SHAPES))
    with tn.no_grad():
        ours = CALLS[name](tn, functional, draw(tn, *SHAPES))
    assert nesting(ours) == nesting(theirs)
    assert_close(flat(ours), flat(theirs))


@pytest.mark.parametrize("name", CALLS)
def test_the_results_have_derivatives(name):
    def function(*xs):
        results = flat(CALLS[name](tn, functional, xs, create_graph=True))
        return sum(y.sin().sum() for y in results if y.requires_grad)

    assert gradcheck(function, [x.requires_grad_() for x in draw(tn, *SHAPES)])


def test_a_jvp_through_kernels_is_the_finite_difference():
    layers = [nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.GELU(), nn.MaxPool2d(2), nn.LayerNorm(2)]
    model, (x, v) = nn.Sequential(*layers).double(), draw(tn, *[(3, 2, 6, 6)] * 2)
    expected = (model(x + 1e-6 * v) - model(x - 1e-6 * v)).detach() / 2e-6
    np.testing.assert_allclose(functional.jvp(model, x, v)[1], expected, atol=1e-5)
    assert all(p.grad is None for p in model.parameters())


def test_empty_and_integer_outputs():
    x = tn.ones(3)
    assert functional.jacobian(lambda x: x[:0], x).shape == (0, 3)
    _, (slope, none) = functional.jvp(lambda x: (2 * x, x.argmax()), x, x)
    assert (slope.tolist(), none.item()) == ([2, 2, 2], 0)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: functional.jacobian(tn.sin, [x]), TypeError, "jacobian: inputs .* not list"),
        (lambda x: functional.jacobian(tn.sin, x.long()), TypeError, "only floats"),
        (lambda x: functional.jacobian(lambda x: 1.0, x), TypeError, "returns .* not float"),
        (lambda x: functional.hessian(tn.sin, x), ValueError, r"one number.*\(2,\)"),
        (lambda x: functional.vjp(tn.sin, x), ValueError, r"vjp: v must have the shapes \[\(2,\)"),
        (lambda x: functional.jvp(tn.sin, x, x[:1]), ValueError, r"but has \[\(1,\)\]"),
        (lambda x: functional.hessian(tn.sum, x, strict=True), RuntimeError, "strict"),
        (
            lambda x: functional.jacobian(lambda a, b: a, (x, x), strict=True),
            RuntimeError,
            "strict",
        ),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(tn.ones(2))


def test_a_functional_call_differentiates_through_a_step_of_learning(main_device):
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Linear(3, 1)).double()
    (x,), own = draw(tn, (5, 2)), dict(model.named_parameters())

    def loss(values):
        return functional_call(model, dict(zip(own, values, strict=True)), x).sin().sum()

    def after_a_step(*values):
        slopes = tn.autograd.grad(loss(values), values, create_graph=True)
        return loss([p - 0.1 * g for p, g in zip(values, slopes, strict=True)])

    assert gradcheck(after_a_step, [p.detach().clone().requires_grad_() for p in own.values()])
    assert all(p is own[name] and p.grad is None for name, p in model.named_parameters())


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.norm = nn.Linear(1, 1), nn.Linear(1, 1), nn.BatchNorm1d(1)
        self.b.weight, self.a.bias, self.b.bias = self.a.weight, None, None
        nn.init.ones_(self.a.weight)
        self.register_buffer("calls", tn.zeros(()))

    def forward(self, x, scale=1):
        self.calls = self.calls + 1
        self.norm(x)
        return self.b(self.a(x)) * scale, next(self.parameters()).item()


def test_ties_and_buffers_of_a_functional_call():
    model, x, three = Counter(), tn.tensor([[1.0], [3.0]]), tn.full((1, 1), 3.0)
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    y, first = functional_call(model, ({"a.weight": three}, buffers), (x,), {"scale": 2})
    assert (y.tolist(), first) == ([[18], [54]], 3)
    assert buffers["calls"] == 1 and buffers["norm.running_mean"].item() == pytest.approx(0.2)
    assert model.calls == model.norm.running_mean == 0
    values = {"a.weight": three, "b.bias": tn.ones(1), "unknown": three}
    assert functional_call(model, values, x, tie_weights=False)[0].tolist() == [[4], [10]]
    assert functional_call(model, (dict(model.named_parameters()), buffers), x, strict=True)[1] == 1


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"a.weight": tn.ones(1, 1), "b.weight": tn.ones(1, 1)}, {}, "are tied"),
        ([{"calls": tn.ones(())}] * 2, {}, "given twice"),
        ({"calls": 1.0}, {}, "must be a Tensor"),
        ({"c": tn.ones(1)}, {"strict": True}, r"'a.weight'.* missing, and \['c'\] are unknown"),
        ({"a.weight": tn.ones(2, 2)}, {}, "linear"),
    ],
)
def test_a_functional_call_that_fails_leaves_the_module_its_own(values, options, message):
    model = Counter()
    weight = model.a.weight
    with pytest.raises((TypeError, ValueError), match=message):
        functional_call(model, values, tn.ones(2, 1), **options)
    assert model.a.weight is model.b.weight is weight
