"""float16 is only ever stored: every op gives its float64 result, rounded once."""

import math

import numpy as np
import pytest
from op_calls import Call, mapped, values
from op_samples import Sample
from op_table import TABLE

import tinynet as tn
from tinynet import functional as F

MANY = 3000  # past 2048, adding 1 to a float16 changes nothing
MOST_ELEMENTS = 200_000
FUSIONS = {"linear_batch_norm", "pooled_batch_norm"}  # they round as their separate layers do


def scaled(case, factor):
    """The case with its floats times `factor`. Probabilities stay as they are."""

    def scale(sample):
        if sample.dtype is not float or 0 < sample.low < sample.high < 1:
            return sample
        limit = 60000 / max(abs(sample.low), abs(sample.high))
        step = min(factor, limit)
        return sample._replace(low=sample.low * step, high=sample.high * step)

    args = mapped(lambda number: float(np.float32(number)), case.args, float)  # as ops hold them
    return case._replace(args=mapped(scale, args, Sample))


def size_at(case, length):
    sizes = []

    def note(sample):
        sizes.append(math.prod(length if isinstance(n, str) else n for n in sample.shape))

    mapped(note, case.args, Sample)
    return max(sizes, default=0)


def results(call, dtype):
    """The outputs, then the gradients from an upstream one that float16 holds exactly."""
    arrays = [x.astype(dtype) if x.dtype.kind == "f" else x for x in call.arrays]
    inputs = [tn.tensor(x, requires_grad=g) for x, g in zip(arrays, call.learned, strict=True)]
    outputs = call(*inputs)
    recorded = [y for y in outputs if getattr(y, "requires_grad", False)]
    if not recorded:
        return outputs
    random = np.random.default_rng(0)
    seeds = [tn.tensor(random.integers(1, 9, y.shape) / 8, y.dtype) for y in recorded]
    learned = [x for x in inputs if x.requires_grad]
    found = tn.autograd.grad(recorded, learned, seeds, allow_unused=True)
    return outputs + [g for g in found if g is not None]


def assert_rounded_once(found, exact, label):
    assert found.dtype == (np.float16 if exact.dtype == np.float64 else exact.dtype), label
    if exact.dtype != np.float64:
        return np.testing.assert_array_equal(found, exact, label)
    # One step of float16, and what float32 loses where large terms cancel.
    slack = 2.0**-24 + 1e-5 * np.abs(exact[np.isfinite(exact)]).max(initial=0)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(found, exact.astype(np.float16), 2.0**-10, slack, err_msg=label)


@pytest.mark.parametrize("name", sorted(set(TABLE) - FUSIONS))
@pytest.mark.parametrize(
    ("factor", "length"),
    [(1, 5), (200, 5), (30000, 5), (3e-4, 5), (1, MANY), (30, MANY)],
    ids=["plain", "large", "huge", "tiny", "many", "many large"],
)
def test_every_op_rounds_once(main_device, name, factor, length):
    for case in TABLE[name][1]:
        if case.error:
            continue
        fitting = length if size_at(case, length) <= MOST_ELEMENTS else 70
        call = Call(name, scaled(case, factor), fitting, np.float16)
        pairs = zip(results(call, np.float16), results(call, np.float64), strict=True)
        for number, (found, exact) in enumerate(pairs):
            assert_rounded_once(values(found), values(exact), f"result {number} of {case}")


def half(data):
    return tn.tensor(data, tn.float16)


def test_a_number_is_not_rounded_before_it_is_used(device):
    assert (half(1024) / 65536).item() == 0.015625
    assert (half(0.5) * 65536).item() == 32768
    assert half([0.0]).sub(half([2.0**-10]), alpha=2**17).item() == -128
    assert half([0.0]).addcmul_(half([512]), half([512]), value=2**-10).item() == 256
    assert half([0.0] * 99).uniform_(-60000, 60000).isfinite().all()


def test_results_that_fit_come_out_right(device):
    assert half([-400, 400]).std(unbiased=False).item() == 400
    same = tn.full((1, 2, 64), 32, dtype=tn.float16)
    assert (F.scaled_dot_product_attention(same, same, same) == 32).all()
    assert not F.normalize(half([[0, 0]])).any()


@pytest.mark.parametrize(
    "make",
    [
        tn.optim.Adam,
        tn.optim.AdamW,
        lambda p: tn.optim.RMSprop(p, momentum=0.5, centered=True),
        lambda p: tn.optim.SGD(p, 1e-6, momentum=0.9),
    ],
)
def test_an_optimizer_steps_in_float32_and_keeps_its_state_so(device, make):
    def stepped(dtype):
        parameter = tn.layers.Parameter(tn.full((3,), 2.0**-7, dtype=dtype))
        optimizer = make([parameter])
        for _ in range(2):
            parameter.grad = tn.tensor([0, 2.0**-10, 60000], dtype)
            optimizer.step()
            parameter.data.copy_(parameter.half())
            saved, optimizer = optimizer.state_dict(), make([parameter])
            optimizer.load_state_dict(saved)
        return parameter.tolist()

    assert stepped(tn.float16) == stepped(tn.float32)


def test_gradients_are_clipped_although_their_norm_does_not_fit(main_device):
    weight = tn.zeros(2500, dtype=tn.float16, requires_grad=True)
    weight.grad = tn.full_like(weight, 3000)
    assert tn.nn.utils.clip_grad_norm_(weight, 100).item() == math.inf
    assert weight.grad.unique().tolist() == [2]
