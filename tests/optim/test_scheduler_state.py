"""A scheduler resumes on the saved rate, in whatever order it is built and loaded."""

import io
import math
from collections import Counter

import numpy as np
import pytest
from exactness import exact

import tinynet as tn
from tinynet import optim
from tinynet.optim import lr_scheduler as schedules


class Root(schedules.LRScheduler):
    """Holds a function, and has an attribute that the constructor does not make."""

    def __init__(self, optimizer):
        self.curve, self.drops = math.sqrt, Counter([5, 5])
        super().__init__(optimizer)

    def get_lr(self):
        if self.last_epoch == 2:
            self.boost = tn.tensor(3)
        factor = int(getattr(self, "boost", 1)) / (1 + self.drops[self.last_epoch])
        return [base * factor / self.curve(1 + self.last_epoch) for base in self.base_lrs]


class WarmUp(schedules.LRScheduler):
    """Holds other schedulers."""

    def __init__(self, optimizer):
        self.parts = [schedules.LambdaLR(optimizer, lambda t: t + 2), Root(optimizer)]
        super().__init__(optimizer)

    def step(self):
        self.last_epoch += 1
        if self.last_epoch:
            self.parts[self.last_epoch % 2].step()


class Calls:
    def __init__(self):
        self.count, self.unsaveable = 0, object()

    def __call__(self, epoch):
        self.count += 1
        return 1 / self.count


def sequence(optimizer, s=schedules):
    parts = [s.LinearLR(optimizer, 0.1, total_iters=3), s.CosineAnnealingLR(optimizer, 5)]
    return s.SequentialLR(optimizer, [*parts, s.LambdaLR(optimizer, lambda t: t + 2)], [3, 6])


def chain(optimizer, s=schedules):
    return s.ChainedScheduler([s.ConstantLR(optimizer, 0.1, 5), s.ExponentialLR(optimizer, 0.9)])


MAKERS = {
    "sequence": sequence,
    "chain": chain,
    "restarts": lambda optimizer: schedules.CosineAnnealingWarmRestarts(optimizer, 3, 2),
    "cyclic": lambda optimizer: schedules.CyclicLR(optimizer, 0.1, 1, 3),
    "lambda": lambda optimizer: schedules.LambdaLR(optimizer, lambda t: 0.5**t),
    "cycle": lambda optimizer: schedules.OneCycleLR(optimizer, 1, 20),
    "milestone 0": lambda optimizer: schedules.MultiStepLR(optimizer, [0, 5]),
    "cosine": lambda optimizer: schedules.CosineAnnealingLR(optimizer, 9),
    "callable": lambda optimizer: schedules.LambdaLR(optimizer, Calls()),
    "own": Root,
    "nested": WarmUp,
}


def sgd(t=tn):
    return t.optim.SGD([t.ones(1, requires_grad=True)], 0.1, 0.9)


def trace(scheduler, steps=4):
    rows = []
    for _ in range(steps):
        rows += [(group["lr"], group["momentum"]) for group in scheduler.optimizer.param_groups]
        scheduler.optimizer.step()
        scheduler.step()
    return rows


def saved_after_four_steps(make):
    trace(scheduler := make(sgd()))
    tn.save([scheduler.optimizer.state_dict(), scheduler.state_dict()], file := io.BytesIO())
    file.seek(0)
    return *tn.load(file), trace(scheduler)


@pytest.mark.parametrize("order", ["obs", "bos", "bso"])  # optimizer, build, scheduler
@pytest.mark.parametrize("name", MAKERS)
def test_any_order_resumes_exactly(name, order):
    optimizer_state, state, expected = saved_after_four_steps(MAKERS[name])
    optimizer = sgd()
    for action in order:
        if action == "o":
            optimizer.load_state_dict(optimizer_state)
        elif action == "b":
            scheduler = MAKERS[name](optimizer)
        else:
            scheduler.load_state_dict(state)
    assert exact(scheduler.state_dict()) == exact(state)
    assert trace(scheduler) == expected


@pytest.mark.parametrize("has_rates", [True, False])
@pytest.mark.parametrize("name", ["lambda", "cycle"])
def test_a_formula_resumes_without_the_optimizers_state(name, has_rates):
    _, state, expected = saved_after_four_steps(MAKERS[name])
    if not has_rates:
        del state["_settings"]  # as the first release saved it
    scheduler = MAKERS[name](sgd())
    scheduler.load_state_dict(state)
    assert trace(scheduler) == expected


def test_a_rate_that_was_set_by_hand_stays():
    optimizer_state, state, _ = saved_after_four_steps(MAKERS["cosine"])
    (optimizer := sgd()).load_state_dict(optimizer_state)
    optimizer.param_groups[0]["lr"] = 7
    scheduler = MAKERS["cosine"](optimizer)
    scheduler.load_state_dict(state)
    assert scheduler.get_last_lr() == [7]


@pytest.mark.parametrize(
    ("name", "argument"), [("MultiStepLR", [2, 5, 5]), ("LambdaLR", lambda t: 0.5**t)]
)
def test_pytorchs_state_loads(name, argument):
    torch = pytest.importorskip("torch")
    trace(theirs := getattr(torch.optim.lr_scheduler, name)(sgd(torch), argument))
    (optimizer := sgd()).load_state_dict(theirs.optimizer.state_dict())
    ours = getattr(optim.lr_scheduler, name)(optimizer, argument)
    ours.load_state_dict(theirs.state_dict())
    assert trace(ours) == trace(theirs)


@pytest.mark.parametrize(
    "make",
    [
        sequence,
        chain,
        lambda optimizer, s: s.CosineAnnealingWarmRestarts(optimizer, 3, 2),
        lambda optimizer, s: s.CyclicLR(optimizer, 0.1, 1, 3),
    ],
)
def test_later_schedules_follow_pytorch_and_load_its_state(make):
    torch = pytest.importorskip("torch")
    theirs = make(sgd(torch), torch.optim.lr_scheduler)
    np.testing.assert_allclose(trace(make(sgd(), schedules)), trace(theirs), rtol=1e-12)
    resumed = make(sgd(), schedules)
    resumed.optimizer.load_state_dict(theirs.optimizer.state_dict())
    resumed.load_state_dict(theirs.state_dict())
    np.testing.assert_allclose(trace(resumed, 9), trace(theirs, 9), rtol=1e-12)


def test_a_sequence_starts_each_part_from_its_beginning():
    optimizer = sgd()
    parts = [schedules.ConstantLR(optimizer, 0, 2), chain(optimizer), sequence(optimizer)]
    found = trace(schedules.SequentialLR(optimizer, parts, [2, 9]), 17)
    expected = [(0, 0.9)] * 2 + trace(chain(sgd()), 7) + trace(sequence(sgd()), 8)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_a_subclass_may_save_entries_of_its_own():
    class Tagged(schedules.StepLR):
        def state_dict(self):
            return super().state_dict() | {"tag": 1}

        def load_state_dict(self, state_dict):
            super().load_state_dict({k: v for k, v in state_dict.items() if k != "tag"})

    trace(old := Tagged(sgd(), 2))
    (new := Tagged(sgd(), 2)).load_state_dict(old.state_dict())
    assert new.last_epoch == 4


def test_state_that_does_not_fit_changes_nothing():
    _, state, _ = saved_after_four_steps(WarmUp)
    del state["parts"][1]["drops"]
    scheduler = WarmUp(sgd())
    before = exact(scheduler.state_dict())
    with pytest.raises(ValueError, match=r"Root.load_state_dict: the state lacks \['drops'\]"):
        scheduler.load_state_dict(state)
    assert exact(scheduler.state_dict()) == before
