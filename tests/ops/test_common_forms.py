"""What all ops share: keywords, aliases and the default type; and Tensor's rarer members."""

import numpy as np
import pytest

import tinynet as tn
from tinynet import layers as nn
from tinynet.autograd.declaring import ALIASES, OPS


def test_numpys_spellings():
    x = tn.arange(6.0).reshape(2, 3)
    assert x.sum(axis=1, keepdims=True).tolist() == [[3], [12]]
    assert tn.cat([x, x], axis=1).shape == (2, 6)
    assert np.mean(x, axis=0).tolist() == [1.5, 2.5, 3.5]
    with pytest.raises(TypeError, match="sum: got both axis and dim"):
        x.sum(dim=0, axis=1)


def test_pytorchs_rarer_spellings():
    x = tn.arange(4.0)
    assert x.view(size=(2, 2)).shape == (2, 2)
    assert tn.max(x, other=3 - x).tolist() == [3, 2, 2, 3]
    assert x.min(other=3 - x).tolist() == [0, 1, 1, 0]
    assert tn.bernoulli(x, 1.0).tolist() == [1] * 4 and not x.long().bernoulli(p=0.0).any()
    with tn.inference_mode(mode=True):
        assert not tn.is_grad_enabled()
        with tn.inference_mode(mode=False):
            assert tn.is_grad_enabled()
    with pytest.raises(TypeError, match="unexpected keyword argument 'other'"):
        x.sum(other=0)


def test_defaults_may_be_spelled_out_and_other_values_are_refused():
    x = tn.ones(2)
    assert tn.exp(x, out=None).shape == x.clone(memory_format=None).shape == (2,)
    assert tn.zeros_like(x, layout=None, memory_format=None, dtype=None).tolist() == [0, 0]
    with pytest.raises(TypeError, match="exp: dtype=float64 is not supported"):
        tn.exp(x, dtype=tn.float64)
    with pytest.raises(TypeError, match="layout=sparse is not supported"):
        tn.zeros(2, layout="sparse")


def test_out_receives_the_result(main_device):
    x, out = tn.tensor([[1.0, 5], [4, 2]]), tn.empty(2, 2)
    assert tn.add(x, 1, out=out) is out and out.tolist() == [[2, 6], [5, 3]]
    assert tn.cat([x, x], out=(grown := tn.empty(0))) is grown and grown.shape == (4, 2)
    values, indices = tn.empty(2), tn.empty(2, dtype=tn.long)
    tn.max(x, 1, out=(values, indices))
    assert (values.tolist(), indices.tolist()) == ([5, 4], [1, 0])
    assert tn.arange(2, out=values).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("out", "error"), [(tn.zeros(3), ValueError), (tn.zeros(2).long(), TypeError), (0, TypeError)]
)
def test_an_unfit_out_is_refused(out, error):
    with pytest.raises(error, match="^exp: .*out"):
        tn.exp(tn.ones(2), out=out)
    assert not np.any(np.asarray(out))


def test_an_alias_has_the_forms_of_its_op():
    for alias, name in ALIASES.items():
        for home in (tn, tn.functional, tn.Tensor):
            assert hasattr(home, alias) or getattr(home, name, None) is not OPS[name]


def test_the_default_type_reaches_everything_that_makes_floats():
    integers = tn.arange(1, 3)
    makers = [
        lambda: tn.tensor(0.1), lambda: tn.Tensor(2), lambda: tn.Tensor([1]), lambda: tn.ones(1),
        lambda: tn.rand(1), lambda: tn.linspace(0, 1, 3), lambda: tn.arange(0.5), lambda: tn.eye(1),
        lambda: integers * 0.5, lambda: integers / 3, integers.sqrt, lambda: nn.Linear(1, 1).weight,
        lambda: nn.BatchNorm1d(1).running_var,
    ]  # fmt: skip
    assert {make().dtype for make in makers} == {tn.float32}
    tn.set_default_dtype(tn.float64)
    try:
        assert [make().dtype for make in makers] == [tn.float64] * len(makers)
        assert tn.tensor(0.1).item() == 0.1 and (tn.ones(1).float() * 0.5).dtype == tn.float32
    finally:
        tn.set_default_dtype(tn.float32)
    assert {make().dtype for make in makers} == {tn.float32}


def test_dtypes_answer_pytorchs_questions():
    assert isinstance(tn.half, tn.dtype) and tn.ones(1).dtype.is_floating_point
    assert not (tn.long.is_floating_point or tn.float.is_complex or tn.uint8.is_signed)


def test_numpy_functions_give_tensors_and_operators_stay_ours():
    x, w = tn.zeros(2), tn.ones(2, requires_grad=True)
    assert isinstance(np.exp(x), tn.Tensor) and np.exp(x).tolist() == [1, 1]
    assert (np.ones(2, np.float32) * w).grad_fn and (np.float32(2) * w).grad_fn
    with pytest.raises(RuntimeError, match="requires a gradient"):
        np.exp(w)


def test_backward_to_chosen_inputs():
    a, b = tn.ones(1, requires_grad=True), tn.ones(1, requires_grad=True)
    hidden = 3 * b
    (2 * a * hidden).sum().backward(inputs=[a, hidden])
    assert (a.grad.item(), hidden.grad.item(), b.grad) == (6, 2, None)


def test_membership_and_copies():
    x = tn.tensor([1, 2])
    assert 2 in x and 3 not in x and reversed(x).tolist() == [2, 1]
    assert x.to(x.dtype, copy=True) is not x
    assert x.type("torch.FloatTensor").dtype == tn.float32


def test_further_draws_follow_their_distributions(main_device):
    stats = pytest.importorskip("scipy.stats")
    draws = {
        stats.expon(scale=0.5): tn.empty(4000).exponential_(2),
        stats.lognorm(0.5, scale=np.e): tn.empty(4000).log_normal_(1, 0.5),
        stats.norm(3, 2): tn.normal(tn.full((4000,), 3.0), tn.tensor(2.0)),
    }
    for distribution, values in draws.items():
        assert stats.kstest(values.tolist(), distribution.cdf).pvalue > 0.01
    assert tn.empty(4000).bernoulli_(0.2).mean().item() == pytest.approx(0.2, abs=0.02)
    assert set(tn.empty(100).random_(3).tolist()) == {0, 1, 2}
