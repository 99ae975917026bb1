"""Random calls of the recurrent kernels."""

import numpy as np
from kernel_calls import call

from tinynet import dispatch
from tinynet.dispatch.recurrent import GATES


def _scaled(m, shape, scale):
    return m.laid_out((m.random.uniform(-scale, scale, shape)).astype(m.dtype))


@call
def recurrence(m):
    cell, is_small = m.pick(*GATES), m.limit < 1000
    size = m.pick(1, 2, 5) if is_small else m.pick(1, 3, 8, 15, 17, 33, 64, 70, 130)
    batch, features = m.pick(1, 2, 3) if is_small else m.pick(0, 1, 2, 5, 9, 14), m.pick(1, 3, 17)
    sizes = [batch]
    for _ in range(m.pick(0, 1, 2, 4)):
        sizes.append(m.pick(sizes[-1], sizes[-1], sizes[-1] // 2))
    rows = GATES[cell] * size
    weights = [_scaled(m, (rows, n), n**-0.5) for n in (features, size)]
    return dict(
        cell=cell,
        x=m.array((sum(sizes), features)),
        state=[m.array((batch, size)) for _ in range(2 if cell == "lstm" else 1)],
        weights=weights + [m.maybe(m.array((rows,))) for _ in range(2)],
        batch_sizes=sizes,
        reverse=m.flag(),
    )


@call
def recurrence_backward(m):
    m.dtype = m.pick("float32", "float64")  # the op widens float16 first
    given = recurrence(m)
    y, last, history = dispatch.recurrence(**given)
    return dict(
        {key: given[key] for key in ("cell", "batch_sizes", "reverse")},
        dy=m.maybe(m.array(y.shape)),
        dstate=[m.array(part.shape) for part in last],
        weight_hh=given["weights"][1],
        history=[m.laid_out(np.array(array)) for array in history],
    )
