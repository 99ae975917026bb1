"""Everything that draws random numbers: its distribution, and that it repeats."""

import math

import pytest

import tinynet as tn
from tinynet import functional as F
from tinynet.layers import init

COUNT = 20_000
WEIGHTS = [1.0, 0.0, 3.0]

DRAWS = {  # with the mean and standard deviation
    "rand": (lambda: tn.rand(COUNT), 0.5, 12**-0.5),
    "randn": (lambda: tn.randn(COUNT), 0, 1),
    "randint": (lambda: tn.randint(2, 5, (COUNT,)), 3, (2 / 3) ** 0.5),
    "randperm": (lambda: tn.randperm(COUNT), COUNT / 2, COUNT / 12**0.5),
    "normal_": (lambda: tn.empty(COUNT).normal_(3, 2), 3, 2),
    "uniform_": (lambda: tn.empty(COUNT).uniform_(-1, 5), 2, 3**0.5),
    "bernoulli": (lambda: tn.bernoulli(tn.full((COUNT,), 0.2)), 0.2, 0.4),
    "multinomial": (lambda: tn.multinomial(tn.tensor(WEIGHTS), COUNT, True), 1.5, 0.75**0.5),
    "dropout": (lambda: F.dropout(tn.ones(COUNT), 0.2), 1, 0.5),
    "dropout2d": (lambda: F.dropout2d(tn.ones(4, COUNT // 4, 2, 1), 0.2).mean(2), 1, 0.5),
    "trunc_normal_": (
        lambda: init.trunc_normal_(tn.empty(COUNT), a=0, b=9),
        (2 / math.pi) ** 0.5,
        (1 - 2 / math.pi) ** 0.5,
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_distribution_and_repeatability(device, name):
    (draw, mean, std), state = DRAWS[name], tn.get_rng_state()
    x = draw().double()
    assert abs(x.mean().item() - mean) < 4 * std / COUNT**0.5
    assert x.std().item() == pytest.approx(std, rel=0.03)
    assert not tn.equal(draw(), x)
    tn.set_rng_state(state)
    assert tn.equal(draw(), x)


def test_a_generator_is_a_stream_of_its_own():
    state = tn.get_rng_state()
    a, b = (tn.rand(3, generator=tn.Generator().manual_seed(5)) for _ in range(2))
    assert tn.equal(a, b) and tn.equal(tn.get_rng_state(), state)


def test_multinomial_draws_no_index_twice_without_replacement():
    drawn = tn.multinomial(tn.tensor([WEIGHTS] * 20), 2)
    assert drawn.sort().values.tolist() == [[0, 2]] * 20


@pytest.mark.parametrize("dropout", [F.dropout, F.dropout2d])
def test_dropout_gradient_uses_the_same_mask_in_any_layout(device, dropout):
    x = tn.ones(2, 3, 3, 17, requires_grad=True)
    y = dropout(x.permute(0, 3, 1, 2))
    y.sum().backward()
    assert tn.equal(x.grad.permute(0, 3, 1, 2), y)
    assert tn.autograd.gradcheck(dropout, tn.randn(2, 5, 2, 1), order=2)
