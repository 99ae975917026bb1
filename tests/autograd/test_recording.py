"""What `record` notices, ops with several results, fused formulas, and an op's declared forms."""

from functools import partial

import pytest

import tinynet as tn
from tinynet import dispatch
from tinynet import functional as F
from tinynet.autograd import fused, grad, gradcheck, op, record, record_outputs
from tinynet.core.methods import TensorMethods


def scaled(grad, x):
    return 2 * x * grad


def through_a_helper(x):
    def helper(grad):
        return scaled(grad, x)

    return lambda grad: helper(grad)


class Holder:
    def __init__(self, x):
        self.x = x

    def __call__(self, grad):
        return scaled(grad, self.x)


HOLDERS = {
    "closure": lambda x: lambda grad: scaled(grad, x),
    "default": lambda x: lambda grad, x=x: scaled(grad, x),
    "keyword default": lambda x: lambda grad, *, x=x: scaled(grad, x),
    "list": lambda x: (lambda held: lambda grad: scaled(grad, held[0]))([x]),
    "nested": lambda x: (lambda held: lambda grad: scaled(grad, held["x"][0]))({"x": (x,)}),
    "helper": through_a_helper,
    "partial": lambda x: partial(scaled, x=x),
    "method": lambda x: x.mul,
    "object": Holder,
    "object's method": lambda x: Holder(x).__call__,
    "array": lambda x: (lambda array: lambda grad: scaled(grad, tn.as_tensor(array)))(x.array),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_overwrite_is_noticed_however_a_rule_holds_its_tensor(holder):
    x = tn.ones(2, requires_grad=True) * 3
    y = record("square", x.array**2, (x,), HOLDERS[holder](x))
    y.sum().backward(retain_graph=True)
    x += 1
    with pytest.raises(RuntimeError, match="square saved.*overwritten"):
        y.sum().backward()


def test_other_tensors_of_an_object_that_a_rule_holds_may_change():
    x, holder = tn.ones(2, requires_grad=True), Holder(tn.zeros(1))
    y = record("counted", x.array * 1, (x,), lambda grad: grad * len(holder.x))
    holder.x += 1
    assert grad(y.sum(), x)[0].tolist() == [1, 1]


def test_saved_says_just_what_must_stay():
    x, other = tn.ones(2, requires_grad=True) * 3, tn.ones(2)
    y = record("double", x.array * 2, (x,), lambda grad: 2 * grad.view_as(x), saved=[other])
    x += 1
    y.sum().backward(retain_graph=True)
    other += 1
    with pytest.raises(RuntimeError, match="double saved"):
        y.sum().backward()


def test_a_rule_may_hold_itself_and_a_name_that_has_no_value_yet():
    def rule(grad, depth=1):
        return rule(grad, 0) if depth else grad * later

    x = tn.ones(1, requires_grad=True)
    y = record("late", x.array * 5, (x,), rule)
    later = 5
    assert grad(y, x)[0].item() == 5


@pytest.mark.parametrize(
    "f",
    [F.elu, tn.var, tn.std, tn.norm, partial(tn.logsumexp, dim=0), partial(tn.clamp, min=0)]
    + [partial(loss, target=tn.zeros(3)) for loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss)],
)
def test_these_ops_leave_their_input_free_to_be_overwritten(f):
    x = tn.randn(3, requires_grad=True)
    y = f(h := x * 1)
    h.zero_()
    assert tn.equal(grad(y.sum(), x)[0], grad(f(x).sum(), x)[0])


def polar(radius, angle):
    def rule(grads, needed, x, _, y):
        gx, gy = (0 if g is None else g for g in grads[::2])
        return (gx * x + gy * y) / radius, gy * x - gx * y

    arrays = [(radius * angle.cos()).array, (angle > 0).array, (radius * angle.sin()).array]
    return record_outputs("polar", arrays, (radius, angle), rule, save_output=True)


def test_an_op_with_several_results_is_differentiable_twice(device):
    inputs = tn.rand(3) + 1, tn.randn(3)
    assert gradcheck(polar, inputs, order=2)
    assert gradcheck(lambda r, a: polar(r, a)[2], inputs, order=2)


def test_several_results_share_one_step_and_keep_their_own_hooks():
    radius, calls, seen = tn.ones(2, requires_grad=True), [], []

    def rule(grads, needed):
        calls.append([None if g is None else g.tolist() for g in grads])
        return [grads[0]]

    first, unused, last = record_outputs("three", [radius.array * 1] * 3, (radius,), rule)
    first.register_hook(lambda g: g * 10)
    last.register_hook(seen.append)
    (first + last * 2 + last).sum().backward()
    assert calls == [[[10, 10], None, [3, 3]]] and seen[0].tolist() == [3, 3]


@fused
def gated(x, gate, scale):
    return tn.where(gate > 0, (x * scale).tanh() * gate.exp(), x / (1 + gate * gate))


def test_a_fused_formula_is_differentiable_three_times(device):
    assert gradcheck(gated, (tn.randn(2, 3), tn.randn(3), 0.5), order=3)
    assert gradcheck(
        lambda x, g: gated.reduce("mean", (0,), x, g, 2), (tn.randn(2, 3), tn.randn(3)), 2
    )


def test_a_fused_formula_is_one_pass_each_way(monkeypatch):
    x, gate, passes, run = tn.randn(5, requires_grad=True), tn.randn(5), [], dispatch.map
    grad(gated(x, gate, 2.0), x, gate)  # which traces it
    monkeypatch.setattr(dispatch, "map", lambda *args, **kw: passes.append(1) or run(*args, **kw))
    grad(gated(x, gate, 3.0), x, gate)
    assert len(passes) == 2


def test_every_form_follows_from_the_declaration(monkeypatch):
    for name in ("softsign", "softsign_"):
        monkeypatch.setattr(TensorMethods, name, None, raising=False)  # so that they go again

    @op(method=True, inplace=True)
    def softsign(input: tn.Tensor, *, offset: float = 1) -> tn.Tensor:
        """Words."""
        return input / (offset + input.abs())

    x = tn.tensor([1.0, -3.0])
    assert x.softsign().tolist() == [0.5, -0.75] and x.softsign.__doc__ == "Words."
    assert x.softsign_(offset=3) is x and x.tolist() == [0.25, -0.5]


def test_a_method_takes_all_that_its_function_does():
    x = tn.tensor([float("nan")])
    assert x.allclose(x, equal_nan=True) and not x.allclose(x)
    assert tn.ones(6).reshape(shape=(2, 3)).flip(dims=(0,)).permute(1, 0).shape == (3, 2)
