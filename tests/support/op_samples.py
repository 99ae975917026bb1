"""What a row of the op table is made of: a NumPy reference, sample calls, and refused calls.

`test_ops.py` runs every row on every backend. The reference takes the op's own arguments, with
arrays for tensors. Where a shape holds N, the call is repeated at several lengths, 0 among them.
An `edge` case has tiny, huge and non-finite values, and each result must be right for its own size.
"""

import math
from typing import Any, NamedTuple

import numpy as np

N, K = "N", "K"  # lengths that the tests choose; K is never 0


class Sample(NamedTuple):
    """A random tensor argument. Floats get a gradient unless they are `fixed`."""

    shape: tuple
    low: float = -2
    high: float = 2
    dtype: Any = float
    fixed: bool = False

    def __repr__(self):
        return f"{np.dtype(self.dtype).kind}{list(self.shape)}".replace("'", "")


class Case(NamedTuple):
    args: tuple
    kwargs: dict
    in_pytorch: bool = True
    error: Any = None
    is_edge: bool = False


def x(*shape):
    return Sample(shape)


def positive(*shape, fixed=False):
    return Sample(shape, 0.5, 2, fixed=fixed)


def chance(*shape):
    return Sample(shape, 0.1, 0.9)


def fixed(*shape):
    return Sample(shape, fixed=True)


def ids(high, *shape, low=0, dtype=np.int64):
    return Sample(shape, low, high, dtype)


def mask(*shape):
    return ids(2, *shape, dtype=bool)


def call(*args, **kwargs):
    return Case(args, kwargs)


def ours(*args, **kwargs):
    """A call that PyTorch lacks, or treats differently."""
    return Case(args, kwargs, in_pytorch=False)


def refuse(error, *args, **kwargs):
    return Case(args, kwargs, error=error)


def edge(*args, **kwargs):
    return Case(args, kwargs, is_edge=True)


SIZES = [1e-30, 1e-12, 3e-8, 1e-4, 0.3, 1, 2.5, 9, 30, 85, 100, 1e4, 3e9, 1e30, math.inf]
EXTREMES = np.array([0.0, math.nan, *SIZES, *(-size for size in SIZES)])
# For ops along an axis: rows that are tiny, huge, far from 0, and not finite.
EXTREME_ROWS = np.array([1.0, 3, 2, 7]) * [[1e-30], [-1e-30], [1e30], [-1e30], [1], [1], [1], [1]]
EXTREME_ROWS[4] += 1e6
EXTREME_ROWS[5:, 1] = math.inf, -math.inf, math.nan

TABLE, EDGES = {}, {}


def row(name, reference, *cases):
    assert name not in TABLE
    TABLE[name] = reference, [case for case in cases if not case.is_edge]
    EDGES[name] = [case for case in cases if case.is_edge]


def unary(make=x):
    edges = [edge(EXTREMES)] if make().dtype is float else []
    return [call(make(2, N)), call(make()), *edges, refuse(TypeError, [1.0])]


def binary(a=x, b=x):
    shapes = [((2, N), (2, N)), ((3, 1), (1, N)), ((), (N,)), ((), ())]
    edges = [edge(EXTREMES[:, None], EXTREMES)] if a().dtype is float else []
    return [*(call(a(*i), b(*j)) for i, j in shapes), *edges, refuse(ValueError, a(2), b(3))]


def small(*shape):
    return ids(4, *shape, low=1)


def reducing(length=N):
    cases = [call(x(2, length)), call(x(2, length), 1), call(x(K, 2), 0, keepdim=True), call(x())]
    return [ROWS, *cases, refuse(IndexError, x(2, 3), 2)]


def writing(b=x):
    cases = [call(x(2, N), b(2, N)), call(x(2, N), b(N)), call(x(), b()), call(x(N), 1.5)]
    return [*cases, refuse(ValueError, x(3), b(2, 3))]


ROWS = edge(EXTREME_ROWS, 1)
INTEGERS = call(small(N))
TWO_AXES = call(x(2, 3, K), (0, -1))
NOT_FLOAT, NO_ELEMENTS = refuse(TypeError, small(3)), refuse(ValueError, x(2, 0), 1)
MIXED = [call(x(N), 1.5), call(small(N), x(N)), call(small(N), small(N)), call(small(N), 0.5)]
TO_INTEGERS = refuse(TypeError, small(3), x(3))
TIES = call(small(3, N), small(N))
LOSS = [call(x(N, 3), x(N, 3), reduction=how) for how in ("mean", "sum", "none")]
LOSS += [edge(EXTREMES, EXTREMES * 0.5, reduction="none")]
LOSS += [call(x(), x()), refuse(ValueError, x(3, 1), x(3))]
LOSS += [refuse(ValueError, x(), x(), reduction="average")]
S = np.s_
