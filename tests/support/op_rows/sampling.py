"""Random draws, where they are certain. test_sampling.py has the rest."""

import math

import numpy as np
from op_samples import (
    N,
    call,
    fixed,
    mask,
    ours,
    positive,
    refuse,
    row,
    small,
)

# fmt: off
row("bernoulli", np.copy, call(np.eye(3)), refuse(ValueError, np.array([1.5])), refuse(TypeError, mask(2)))
row("multinomial", lambda a, n, *_: a.argmax(-1)[..., None].repeat(n, -1), call(np.eye(1) * 3, 1), call(np.array([[0, 2.0, 0]]), 4, True), refuse(ValueError, np.eye(2), 2), refuse(ValueError, np.array([-1.0, 2]), 1), refuse(ValueError, positive(), 1))
row("bernoulli_", lambda a, p: np.zeros_like(a) + p, call(fixed(2, N), 1.0), call(fixed(N, 3), np.array([0, 1.0, 0])), refuse(ValueError, fixed(2), 1.5))
row("exponential_", lambda a, rate: np.zeros_like(a), ours(fixed(N), math.inf), refuse(ValueError, fixed(2), 0))
row("log_normal_", lambda a, mean, std: np.full_like(a, math.exp(mean)), ours(fixed(N), 1, 0), refuse(ValueError, fixed(2), 0, -1))
row("random_", lambda a, *bounds: np.full_like(a, bounds[-1] - 1), call(fixed(N), 4, 5), call(small(N), 1), refuse(ValueError, fixed(2), 3, 3))
