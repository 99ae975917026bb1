"""gradcheck passes right gradients, and nothing else."""

import numpy as np
import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.autograd import gradcheck, op, record


def with_gradient(forward, gradient):
    """An op whose gradient is ``gradient(grad, x)``."""
    return lambda x: record("mine", forward(x.detach()).array, (x,), lambda g: gradient(g, x))


def test_wrong_gradient_is_named_by_input_element_and_values(device):
    slopes = tn.full((4, 5), 2.0)
    slopes[2, 3] = 2.5
    double = with_gradient(lambda x: 2 * x, lambda g, x: g * slopes)
    with pytest.raises(RuntimeError, match=r"order 1, input 2, element \(2, 3\)") as caught:
        gradcheck(lambda a, k, b: a + double(b), (tn.randn(5), 7, tn.randn(4, 5)))
    words = str(caught.value).replace(",", "").split()
    assert float(words[words.index("gives") + 1]) / float(words[-1]) == pytest.approx(1.25)


@pytest.mark.parametrize("place", [0, 4321, 9999])
def test_one_small_error_among_many_elements_is_found(place):
    slopes = tn.ones(10_000, dtype=tn.float64)
    slopes[place] += 1e-4
    with pytest.raises(RuntimeError, match=rf"element \({place},\)"):
        gradcheck(with_gradient(tn.clone, lambda g, x: g * slopes), tn.randn(10_000))


WRONG = {
    "zero": with_gradient(tn.sin, lambda g, x: g * 0),
    "nan": with_gradient(tn.sin, lambda g, x: g * np.nan),
    "inf": with_gradient(tn.sin, lambda g, x: g * np.inf),
    "ignores the upstream gradient": with_gradient(tn.sin, lambda g, x: x.cos()),
    "transposed": with_gradient(tn.clone, lambda g, x: g.T),
    "hidden by a plain sum": with_gradient(lambda x: x.softmax(1), lambda g, x: g * 0),
    "detached": lambda x: x.detach() * 2,
    "half detached": lambda x: x * x.detach(),
    "second output": lambda x: (x, {"y": x.detach()}),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_gradient_is_rejected(name):
    with pytest.raises(RuntimeError, match="order 1.*wrong"):
        gradcheck(WRONG[name], tn.randn(3, 3))


@pytest.mark.parametrize(
    "gradient", [lambda g, x: g * x.detach().cos(), lambda g, x: g.detach() * x.cos()]
)
def test_wrong_second_derivative_is_rejected_at_order_2_only(gradient):
    sin, x = with_gradient(tn.sin, gradient), tn.randn(3)
    assert gradcheck(sin, x)
    with pytest.raises(RuntimeError, match="order 2"):
        gradcheck(sin, x, order=2)


def test_third_order():
    cos = with_gradient(tn.cos, lambda g, x: -g * x.detach().sin())
    sin, x = with_gradient(tn.sin, lambda g, x: g * cos(x)), tn.randn(2)
    assert gradcheck(tn.sin, x, order=3) and gradcheck(sin, x, order=2)
    with pytest.raises(RuntimeError, match="order 3"):
        gradcheck(sin, x, order=3)


@pytest.mark.parametrize("f", [tn.relu, tn.abs, tn.amax, lambda x: x.clamp(max=0)])
def test_kink_is_not_a_fault(device, f):
    assert gradcheck(f, tn.tensor([0.0, 0.0, -5e-7, -1e-8, -1.0], dtype=tn.float64))


def test_wrong_gradient_at_a_kink_is_a_fault():
    with pytest.raises(RuntimeError, match="kink.*not between"):
        gradcheck(with_gradient(tn.relu, lambda g, x: g * 3), tn.zeros(2))


@pytest.mark.parametrize("dtype", [tn.float16, tn.float32, tn.float64])
def test_works_in_float64_and_leaves_the_inputs_alone(device, dtype):
    x, constant = tn.randn(2, 3, dtype=dtype, requires_grad=True), tn.randn(3, 2, dtype=dtype)
    before, pending = x.tolist(), (x * x).sum()
    assert gradcheck(lambda x: (x.mul(100).float() @ constant).tanh(), x)
    assert (x.tolist(), x.dtype, constant.dtype, x.grad) == (before, dtype, dtype, None)
    pending.backward()
    assert x.grad.tolist() == (2 * x).tolist()


def test_takes_arrays_lists_views_repeats_and_results():
    x = tn.randn(4, requires_grad=True)
    assert gradcheck(tn.sin, np.array([1.0, 2.0]))
    assert gradcheck(tn.cat, ([tn.randn(2), tn.randn(3)],))
    assert gradcheck(tn.mul, (x, x)) and gradcheck(tn.mul, (x[:2], (x * 2)[1:3]))
    with tn.no_grad(), pytest.raises(RuntimeError, match="wrong"):
        gradcheck(WRONG["zero"], x)


def noisy_model():
    layers = [nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(8, 2))


def snapshot(model):
    tensors = [*model.state_dict().values(), tn.get_rng_state()]
    return [(t.tolist(), t.dtype) for t in tensors] + [p.grad for p in model.parameters()]


@pytest.mark.parametrize("in_closure", [False, True])
def test_module_is_checked_and_restored(device, in_closure):
    model, x, labels = noisy_model(), tn.randn(3, 1, 3, 3), tn.tensor([0, 1, 1])
    before = snapshot(model)
    assert gradcheck((lambda x: F.cross_entropy(model(x), labels)) if in_closure else model, x, 2)
    assert snapshot(model) == before


def test_wrong_parameter_gradient_is_named_and_the_module_restored():
    class Faulty(nn.Linear):
        def forward(self, x):
            return F.linear(x, self.weight, WRONG["zero"](self.bias))

    model, x = noisy_model().append(Faulty(2, 2)), tn.randn(3, 1, 3, 3)
    before = snapshot(model)
    with pytest.raises(RuntimeError, match=r"parameter 6.bias, element \(0,\)"):
        gradcheck(model, x)
    assert snapshot(model) == before


def test_parameters_are_enough_and_may_be_reached_by_closure():
    table = nn.Embedding(3, 2)
    assert gradcheck(table, tn.tensor([0, 0, 2]))
    with pytest.raises(RuntimeError, match="wrong"):
        gradcheck(lambda _: WRONG["zero"](table(tn.tensor([1]))), table.weight)


def test_declared_op_of_the_users_own():
    @op
    def cube(x):
        return record("cube", x.array**3, (x,), lambda g: g * 3 * x * x)

    assert gradcheck(cube, tn.randn(3), order=2)


@pytest.mark.parametrize(
    ("f", "x", "order"),
    [
        (tn.sin, [1.0], 0),
        (tn.sin, [1], 1),
        (tn.sin, [], 1),
        (tn.argmax, [1.0], 1),
        (lambda x: x[:0], [1.0], 1),
        (lambda x: x.item(), [1.0], 1),
    ],
)
def test_nothing_to_check_is_an_error(f, x, order):
    with pytest.raises(ValueError, match="gradcheck"):
        gradcheck(f, tn.tensor(x), order)


@pytest.mark.parametrize(("f", "x"), [(tn.log, -1.0), (tn.exp, 1000.0), (tn.clone, 1e20)])
def test_differences_that_say_nothing_are_an_error(f, x):
    with pytest.raises(RuntimeError, match="must be finite"):
        gradcheck(f, tn.tensor([x, x]))


def test_randomness_from_elsewhere_is_an_error():
    random = np.random.default_rng(0)
    with pytest.raises(RuntimeError, match="different results"):
        gradcheck(lambda x: x + random.random(), tn.randn(1))
