"""Random draws, where they are certain. test_sampling.py has the rest."""

import numpy as np
from op_samples import (
    call,
    mask,
    positive,
    refuse,
    row,
)

# fmt: off
row("bernoulli", np.copy, call(np.eye(3)), refuse(ValueError, np.array([1.5])), refuse(TypeError, mask(2)))
row("multinomial", lambda a, n, *_: a.argmax(-1)[..., None].repeat(n, -1), call(np.eye(1) * 3, 1), call(np.array([[0, 2.0, 0]]), 4, True), refuse(ValueError, np.eye(2), 2), refuse(ValueError, np.array([-1.0, 2]), 1), refuse(ValueError, positive(), 1))
