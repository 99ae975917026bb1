"""In place. The tests write to a copy of the first argument."""

import numpy as np
import op_references as ref
from op_rows.indexing import INDICES
from op_samples import (
    EXTREMES,
    NOT_FLOAT,
    TO_INTEGERS,
    N,
    S,
    call,
    edge,
    fixed,
    ids,
    mask,
    ours,
    positive,
    refuse,
    row,
    small,
    writing,
    x,
)

# fmt: off
row("setitem", ref.assigned, *[call(x(3, 4, N), i, x(N)) for i in INDICES[:4]], call(x(3, N), [2, 0], x(2, N)), call(x(3, 2), 0, x(1, 1, 2)), call(x(N, 2), mask(N), 0.5), call(x(), ..., x()), ours(x(3, N), [0, 0, 2], x(3, N)), refuse(IndexError, x(3), [3], 0), refuse(ValueError, x(3), S[:2], x(3)))
row("copy_", lambda a, b: ref.assigned(a, ..., b), *writing(), call(small(N), fixed(N)))
row("fill_", lambda a, b: ref.assigned(a, ..., b), call(x(2, N), 3), call(x(N), x()), call(small(N), 2.5), refuse(ValueError, x(2), x(2)))
row("scatter_", ref.scattered, call(x(N, 3), 1, ids(3, N, 1), x(N, 1)), ours(x(N, 3), 1, ids(3, N, 2), x(N, 4)), call(x(3, 4), 0, ids(3, N, 2), 0.5), call(x(3), -1, np.array([2, 0]), value=1), refuse(IndexError, x(3), 0, np.array([-1]), 0), refuse(ValueError, x(3), 0, ids(3, 2), x(1)), refuse(ValueError, x(3), 0, ids(3, 2, 2), 0))
row("exp_", np.exp, call(x(2, N)), call(x()), NOT_FLOAT)
row("add_", lambda a, b, alpha=1: a + alpha * b, *writing(), call(x(2, N), x(N), alpha=3), call(small(N), small(N)), TO_INTEGERS)
row("sub_", lambda a, b, alpha=1: a - alpha * b, *writing(), call(x(N), x(N), alpha=3), TO_INTEGERS)
row("mul_", np.multiply, *writing(), TO_INTEGERS)
row("div_", np.divide, *writing(positive), refuse(TypeError, small(2), 2))
row("addcmul_", lambda a, b, c, value=1: a + value * b * c, call(x(2, N), x(2, N), x(N)), call(x(), x(), x(), value=-2), refuse(ValueError, x(2), x(2), x(3, 2)))
row("clamp_", lambda a, min=None, max=None: np.clip(a, min, max), edge(EXTREMES, -1, 1e20), call(x(2, N), -1, 1), call(x(), max=0), refuse(ValueError, x(2)))
row("masked_fill_", lambda a, m, value: np.where(m, value, a), call(x(2, N), mask(N), 7), refuse(ValueError, x(2), mask(3, 2), 0))
row("normal_", lambda a, mean, std: np.full_like(a, mean), call(x(2, N), 3, 0), call(x(), 3, 0), refuse(ValueError, x(2), 0, -1), NOT_FLOAT)
row("uniform_", lambda a, low, high: np.full_like(a, low), call(x(2, N), 3, 3), refuse(ValueError, x(2), 1, 0), NOT_FLOAT)
