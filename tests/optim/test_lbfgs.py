"""LBFGS and its line search."""

import io
import math

import numpy as np
import pytest
from exactness import exact

import tinynet as tn

WOLFE = {"line_search_fn": "strong_wolfe"}


def rosenbrock(t, x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def bumpy(t, x):
    return ((3 * x).sin() + x * x).sum() + x.sum() ** 2 / 10


def far_away(t, x):
    return (1 + (x - 300) ** 2).sqrt().sum()


class Problem:
    def __init__(self, t, function, dtype=np.float64, **options):
        values = np.random.default_rng(1).normal(size=(3, 2)).astype(dtype)
        self.t, self.function, self.losses = t, function, []
        self.parameters = [t.tensor(values[:2]), t.tensor(values[2]), t.tensor(values[0, 0])]
        if t is tn:  # PyTorch's LBFGS takes only row-major parameters
            self.parameters[0] = self.parameters[0].T.contiguous().T
        self.optimizer = t.optim.LBFGS([p.requires_grad_() for p in self.parameters], **options)

    def closure(self):
        self.optimizer.zero_grad()
        used = self.t.cat([p.reshape(-1) for p in self.parameters[:2]])  # the last has no gradient
        loss = self.function(self.t, used)
        loss.backward()
        self.losses.append(loss.item())
        return loss

    def run(self, steps):
        for _ in range(steps):
            self.optimizer.step(self.closure)
        return self.losses


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (bumpy, {"lr": 0.1, "max_iter": 6}),
        (bumpy, {"lr": 0.1, "max_iter": 6, "max_eval": 3, "history_size": 2}),
        (bumpy, WOLFE | {"lr": 30, "max_iter": 2, "max_eval": 20}),
        (rosenbrock, WOLFE | {"max_iter": 8, "history_size": 4}),
        (rosenbrock, WOLFE | {"lr": 1e-3, "max_iter": 4}),
        (rosenbrock, WOLFE | {"lr": 100, "max_iter": 4, "max_eval": 30}),
        (far_away, WOLFE | {"max_iter": 1, "max_eval": 20}),
    ],
)
def test_it_tries_the_points_that_pytorch_tries(main_device, function, options):
    ours, theirs = (Problem(t, function, **options) for t in (tn, pytest.importorskip("torch")))
    np.testing.assert_allclose(ours.run(3), theirs.run(3), rtol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_finds_rosenbrocks_minimum(dtype):
    problem = Problem(tn, rosenbrock, dtype, max_iter=100, **WOLFE)
    problem.run(2)
    np.testing.assert_allclose(problem.parameters[0].detach(), np.ones((2, 2)), atol=1e-3)


def test_the_search_backs_away_from_a_nan():
    problem = Problem(tn, lambda t, x: (x + 5 - 4 * (x + 5).log()).sum(), lr=1000, **WOLFE)
    losses = problem.run(3)
    assert any(map(math.isnan, losses)) and losses[-1] == pytest.approx(6 * (4 - 4 * math.log(4)))


def copy_into(problem, source):
    for p, value in zip(problem.parameters, source.parameters, strict=True):
        p.data.copy_(problem.t.tensor(value.tolist(), dtype=p.dtype))


def test_it_resumes_bit_for_bit():
    old, new = (Problem(tn, rosenbrock, max_iter=4, **WOLFE) for _ in range(2))
    done = len(old.run(2))
    tn.save(old.optimizer.state_dict(), file := io.BytesIO())
    file.seek(0)
    new.optimizer.load_state_dict(tn.load(file))
    assert exact(new.optimizer.state_dict()) == exact(old.optimizer.state_dict())
    copy_into(new, old)
    assert new.run(2) == old.run(2)[done:]


def test_it_resumes_from_pytorchs_state():
    libraries = tn, pytest.importorskip("torch")
    ours, theirs = (Problem(t, rosenbrock, max_iter=4, **WOLFE) for t in libraries)
    done = len(theirs.run(2))
    ours.optimizer.load_state_dict(theirs.optimizer.state_dict())
    copy_into(ours, theirs)
    np.testing.assert_allclose(ours.run(2), theirs.run(2)[done:], rtol=1e-9)


@pytest.mark.parametrize("closure", [None, lambda: None])
def test_a_step_needs_a_closure_that_gives_the_loss(closure):
    with pytest.raises(TypeError, match="LBFGS.step: .*closure"):
        Problem(tn, bumpy).optimizer.step(closure)
