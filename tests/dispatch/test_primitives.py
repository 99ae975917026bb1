"""What the primitives promise beyond agreeing across backends."""

import numpy as np
import pytest

import tinynet as tn
from tinynet import dispatch
from tinynet.cpu import library
from tinynet.dispatch.programs import parsed
from tinynet.dispatch.scalar_functions import FUNCTIONS


@pytest.mark.skipif(library.kernels is None, reason="the kernels are not compiled")
def test_the_interpreter_has_the_functions_of_the_table():
    for dtype in (tn.float32, tn.float64, tn.int64):
        fitting = [(n, f) for n, f in FUNCTIONS.items() if dtype.kind in f.takes]
        wanted = {name for name, f in fitting if dtype.kind == "f" or f.gives != "float"}
        assert set(library.kernels.function_names(dtype)) == wanted


def test_a_repeated_part_of_a_formula_is_computed_once():
    steps = parsed("exp(a) / (1 + exp(a))", 1).steps
    assert [name for name, _ in steps] == ["exp", "add", "div"]


def test_a_formula_too_large_for_the_interpreter_still_runs(kernels):
    x = np.arange(5.0)
    nested = "".join(f"(a + {i}) * (" for i in range(20)) + "a" + ")" * 20
    assert dispatch.map(nested, x) == pytest.approx(x * np.prod([x + i for i in range(20)], 0))
    assert dispatch.map("+".join("abcdefghijkl"), *[x] * 12).tolist() == (12 * x).tolist()


@pytest.mark.parametrize("text", ["cot(a)", "a +", "c", "a.real", "exp(a, b)", "1 < a < 2", "'a'"])
def test_a_bad_formula_is_named(text):
    with pytest.raises(ValueError, match="^map: a formula"):
        dispatch.map(text, np.ones(2), 1)


def test_the_uniform_stream_is_splitmix64(device):
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]  # seed 1234567
    found = dispatch.random("uniform", (3,), tn.float64, device, key=1234567)
    assert found.tolist() == [(word >> 12) / 2**52 for word in published]


@pytest.mark.parametrize("dtype", [tn.float32, tn.float64])
@pytest.mark.parametrize(("kind", "law"), [("uniform", "uniform"), ("normal", "norm")])
def test_draws_follow_their_law_and_not_each_other(kernels, kind, law, dtype):
    stats = pytest.importorskip("scipy.stats")
    draws, others = (dispatch.random(kind, (200_000,), dtype, "cpu", key) for key in (5, 6))
    assert stats.kstest(draws, law).pvalue > 0.01
    for partner in (others, np.roll(draws, 1), np.roll(draws, 16)):
        assert abs(np.corrcoef(draws, partner)[0, 1]) < 0.01
    later = dispatch.random(kind, (100,), dtype, "cpu", 5, offset=77)
    assert later.tolist() == draws[77:177].tolist()


def test_argmax_counts_beyond_the_integers_of_float32():
    x = np.zeros(2**24 + 2, np.float32)
    x[-1] = 1
    assert dispatch.reduce("argmax", [0], x) == 2**24 + 1
