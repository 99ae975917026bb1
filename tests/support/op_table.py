"""One row for each op: a NumPy reference, sample calls, and calls that must be refused.

`test_ops.py` runs every row on every backend. The reference takes the op's own arguments, with
arrays for tensors. Where a shape holds N, the call is repeated at several lengths, 0 among them.
An `edge` case has tiny, huge and non-finite values, and each result must be right for its own size.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import op_references as ref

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

# fmt: off
# ruff: noqa: E501

# Element by element
row("to", lambda a, dtype: a.astype(dtype), ours(x(N), dtype=np.int32), ours(small(N), dtype=bool), refuse(TypeError, x(2), dtype=complex))
row("clone", np.copy, *unary(), INTEGERS)
row("detach", np.copy, *unary(fixed))
row("add", lambda a, b, alpha=1: a + alpha * b, *binary(), *MIXED, call(x(N), x(N), alpha=-2), call(mask(N), 2))
row("sub", lambda a, b, alpha=1: a - alpha * b, *binary(), *MIXED, call(x(N), x(N), alpha=0.5), refuse(TypeError, mask(2), mask(2)))
row("mul", np.multiply, *binary(), *MIXED, call(x(N), mask(N)))
row("div", np.divide, *binary(b=positive), call(x(N), 3), call(small(N), small(N)), call(ids(256, N, dtype=np.uint8), 255))
row("floor_divide", np.floor_divide, *binary(fixed, small), call(ids(9, N, low=-9), 2))
row("remainder", np.remainder, *binary(b=positive), call(x(N), -0.7), call(ids(9, N, low=-9), small(N)))
row("pow", np.power, *binary(positive), *[edge(EXTREMES, p) for p in (2, 3, -1, 4, 1.5)], *[call(x(N), p) for p in (0, 1, 2, 3)], call(positive(N), -0.5), call(2, x(N)), call(small(N), 2), call(small(N), 0.5))
row("neg", np.negative, *unary(), INTEGERS)
row("abs", np.abs, *unary(), INTEGERS)
row("sign", np.sign, *unary(), INTEGERS)
row("round", np.round, *unary(), INTEGERS, call(np.array([0.5, 1.5, -2.5])))
row("square", np.square, *unary()[:-1], INTEGERS, refuse(TypeError, "text"))
row("exp", np.exp, *unary(), INTEGERS)
row("expm1", np.expm1, *unary(), INTEGERS)
row("log", np.log, *unary(positive), INTEGERS)
row("log1p", np.log1p, *unary(positive), INTEGERS)
row("sqrt", np.sqrt, *unary(positive), INTEGERS)
row("rsqrt", lambda a: 1 / np.sqrt(a), *unary(positive), INTEGERS)
row("sin", np.sin, *unary(), INTEGERS)
row("cos", np.cos, *unary(), INTEGERS)
row("maximum", np.maximum, *binary(), TIES, ours(x(N), 0.5))
row("minimum", np.minimum, *binary(), TIES, ours(x(N), 0.5))
row("clamp", lambda a, min=None, max=None: np.clip(a, min, max), edge(EXTREMES, -1, 1e20), call(x(2, N), -1, 1), call(x(), max=0), call(x(N), 1, -1), call(x(2, N), x(N)), call(x(N), x(N), x(N)), call(small(N), 2), call(small(N), 1.5), call(fixed(N), math.nan), refuse(ValueError, x(2)))
row("where", np.where, call(mask(2, N), x(N), x(2, 1)), call(mask(), x(), 0), call(mask(N), 1, small(N)), call(mask(N), 1, 2), refuse(TypeError, x(2), x(2), x(2)))
row("masked_fill", lambda a, m, value: np.where(m, value, a), call(x(2, N), mask(N), -3), call(x(N), mask(N), x()), call(small(N), mask(N), 2**60 + 1), call(mask(N), mask(N), True), refuse(TypeError, x(2), x(2), 0), refuse(ValueError, x(2), mask(3), 0))
row("eq", np.equal, *binary(), TIES, call(small(N), 2))
row("ne", np.not_equal, *binary(), TIES)
row("lt", np.less, *binary(), TIES, call(small(N), 1.5))
row("le", np.less_equal, *binary(), TIES)
row("gt", np.greater, *binary(), TIES)
row("ge", np.greater_equal, *binary(), TIES)
row("bitwise_and", np.bitwise_and, *binary(mask, mask), TIES, refuse(TypeError, x(2), x(2)))
row("bitwise_or", np.bitwise_or, *binary(mask, mask), TIES)
row("bitwise_xor", np.bitwise_xor, *binary(mask, mask), TIES)
row("bitwise_not", np.invert, *unary(mask), INTEGERS, refuse(TypeError, x(2)))
row("logical_and", np.logical_and, *binary(mask, fixed))
row("logical_or", np.logical_or, *binary(mask, mask), call(ids(2, N), ids(3, N)))
row("logical_not", np.logical_not, *unary(mask), call(ids(3, N)))
row("isnan", np.isnan, *unary(), call(np.array([1, math.nan, math.inf])))
row("isfinite", np.isfinite, *unary(), call(np.array([1, math.nan, math.inf])))
row("allclose", np.allclose, call(x(N), x(N)), call(x(N), x(N), atol=5), refuse(ValueError, x(2), x(3)))
row("equal", np.array_equal, call(x(N), x(N)), call(ids(1, N), ids(1, N)), call(ids(1, 2), ids(1, 1, 2)), refuse(TypeError, x(2), 1))

# Activations
row("tanh", np.tanh, *unary(), INTEGERS, call(Sample((N,), -30, 30)))
row("sigmoid", ref.sigmoid, *unary(), INTEGERS, call(Sample((N,), -100, 100)))
row("erf", ref.erf, *unary(), INTEGERS, call(Sample((N,), -8, 8)))
row("relu", lambda a: np.maximum(a, 0), *unary(), call(ids(3, N, low=-3)))
row("leaky_relu", lambda a, slope=0.01: np.where(a > 0, a, slope * a), *unary(), call(x(N), -2.0))
row("prelu", lambda a, w: np.where(a > 0, a, ref.shared(w, a) * a), call(x(N, 3), x(3)), call(x(2, 3, N), x(3)), call(x(N), x(1)), ours(x(N, 6), x(2)), refuse(ValueError, x(2, 3), x(2)))
row("add_shared_bias", lambda a, b, scale=1: a + scale * ref.shared(b, a), ours(x(N, 6), x(3)), ours(x(2, 4, N), x(2), scale=0.5), refuse(ValueError, x(2, 3), x(2)))
row("elu", lambda a, alpha=1: np.where(a > 0, a, alpha * np.expm1(a)), *unary(), call(x(N), 0.3))
row("gelu", ref.gelu, *unary(), call(Sample((N,), -9, 9)), call(x(N), approximate="tanh"), edge(EXTREMES, approximate="tanh"), refuse(ValueError, x(2), approximate="fast"))
row("silu", lambda a: a * ref.sigmoid(a), *unary(), call(Sample((N,), -50, 50)))
row("softplus", ref.softplus, *unary(), call(x(N), 3, 2), call(Sample((N,), -50, 50)))
row("softmax", ref.softmax, ROWS, call(x(2, N), -1), call(x(N, 3), 1), call(x(2, K, 3), 1), call(x(3, N), 0), call(x(), 0), refuse(IndexError, x(2), 1), refuse(TypeError, small(2), 0))
row("log_softmax", ref.log_softmax, ROWS, call(x(2, N), -1), call(x(2, K, 3), 1), call(x(3, N), 0), call(x(), 0), refuse(IndexError, x(2), -2))
row("dropout", lambda a, p, training=True: a * (1 - p * training), call(x(2, N), 0.0), call(x(2, N), 1.0), call(x(), 1.0), call(x(N), 0.5, False), refuse(ValueError, x(2), 1.5))
row("dropout2d", lambda a, p, training=True: a * (1 - p * training), call(x(2, K, 2, 2), 1.0), call(x(N, 2, 2, 2), 0.5, False), refuse(ValueError, x(2, 2)), refuse(ValueError, x(1, 1, 1, 1), -1))

# Random draws, where they are certain. test_sampling.py has the rest.
row("bernoulli", np.copy, call(np.eye(3)), refuse(ValueError, np.array([1.5])), refuse(TypeError, mask(2)))
row("multinomial", lambda a, n, *_: a.argmax(-1)[..., None].repeat(n, -1), call(np.eye(1) * 3, 1), call(np.array([[0, 2.0, 0]]), 4, True), refuse(ValueError, np.eye(2), 2), refuse(ValueError, np.array([-1.0, 2]), 1), refuse(ValueError, positive(), 1))

# Reductions
row("sum", ref.reduction(np.sum), *reducing(), TWO_AXES, INTEGERS, call(mask(2, N), 1), call(x(2, N), np.int64(1)), refuse(ValueError, x(2, 3), (1, -1)))
row("sum_to_size", ref.sum_to_size, call(x(N, 2, 3), (2, 1)), call(x(N), ()), call(x(2, 3), (2, 3)), refuse(ValueError, x(2, 3), (2,)))
row("mean", ref.reduction(np.mean), *reducing(), TWO_AXES, NOT_FLOAT)
row("var", ref.spread(np.var), *reducing(K)[:4], TWO_AXES, call(x(K), 0, False), call(x(2, K), 1, correction=2), NOT_FLOAT)
row("std", ref.spread(np.std), *reducing(K)[:4], TWO_AXES, call(x(K), unbiased=False), NOT_FLOAT)
row("norm", ref.norm, *[edge(EXTREME_ROWS, p, 1) for p in (1, 2, 3)], call(x(2, N)), call(x()), *[call(x(2, K), p, 1) for p in (0, 1, 3, 0.5, -1, math.inf, -math.inf)], call(x(2, 3, K), 2, (0, 2), True), NOT_FLOAT, refuse(ValueError, x(2), "nuc"))
row("normalize", lambda a, p=2, dim=1: a / ref.norm(a, p, dim, True), call(x(N, 3)), call(x(K, 2), 1, 0), refuse(IndexError, x(3)))
row("amax", ref.reduction(np.max), *reducing(K), TWO_AXES, call(x(N, 3), 1), call(small(2, K), 1), NO_ELEMENTS)
row("amin", ref.reduction(np.min), *reducing(K), TWO_AXES, NO_ELEMENTS)
row("argmax", ref.reduction(np.argmax), *reducing(K), call(small(N, 5), -1), NO_ELEMENTS)
row("argmin", ref.reduction(np.argmin), *reducing(K), call(small(N, 5), -1), NO_ELEMENTS)
row("max", ref.selection(np.max, np.argmax, np.maximum), *reducing(K), call(x(N, 3), -1), call(x(N), x(N)), NO_ELEMENTS)
row("min", ref.selection(np.min, np.argmin, np.minimum), *reducing(K), call(x(N), x(N)), NO_ELEMENTS)
row("sort", ref.sort, ROWS, call(x(2, N)), call(x(N, 2), 0, True), ours(small(2, K), 1, True), refuse(IndexError, x(2), 1))
row("argsort", lambda *args: ref.sort(*args)[1], call(x(2, N)), call(x(N, 2), 0, True), refuse(IndexError, x(2), 1))
row("topk", ref.topk, call(x(N, 4), 2), call(x(K, 2), 3, 0, False), call(x(3), 0), ours(small(2, K), 3), refuse(ValueError, x(3), 4))
row("logsumexp", ref.logsumexp, ROWS, call(x(2, N), 1), call(x(K, 2), 0, True), TWO_AXES, call(x(), 0), refuse(IndexError, x(2), 1))
row("cumsum", lambda a, dim: np.cumsum(a, dim).reshape(a.shape), ROWS, call(x(2, N), 1), call(x(N, 2), -2), call(x(), 0), call(mask(N), 0), refuse(IndexError, x(2), 1))
row("any", ref.reduction(np.any), call(mask(N)), call(mask(N, 2), 1), call(small(2, N), 0, True), call(mask()), refuse(IndexError, mask(2), 1))
row("all", ref.reduction(np.all), call(mask(N)), call(mask(N, 2), 1), call(small(2, N), 0, True), call(mask()), refuse(IndexError, mask(2), 1))

# Shapes
row("contiguous", np.copy, *unary())
row("reshape", np.reshape, call(x(N, 2, 3), (-1, 6)), call(x(2, 3), (3, 2)), call(x(), (1, 1)), call(x(1), ()), refuse(ValueError, x(2, 3), (4, -1)), refuse(ValueError, x(4), (-1, -1)), refuse(TypeError, x(4), (2.0, 2)))
row("view", np.reshape, call(x(N, 2, 3), (-1, 6)), call(x(2, 3), (-1,)), call(x(), (1,)), refuse(ValueError, x(2, 3), (5,)))
row("flatten", ref.flatten, *unary(), call(x(N, 2, 3), 1), call(x(2, N, 3), 0, -2), refuse(ValueError, x(2, 3), 1, 0))
row("unflatten", lambda a, dim, sizes: a.reshape(*a.shape[:dim], 2, 3, *a.shape[dim:][1:]), call(x(N, 6), 1, (2, -1)), call(x(6, N), -2, (2, 3)), refuse(ValueError, x(6), 0, (4, -1)))
row("squeeze", lambda a, *dim: np.squeeze(a, *dim), call(x(1, N, 1)), call(x(1, N, 1), -1), call(x(1, N, 1), (0, 2)), call(x()), refuse(IndexError, x(2), 1))
row("unsqueeze", np.expand_dims, call(x(2, N), 1), call(x(N), -1), call(x(), 0), refuse(IndexError, x(2), 2))
row("permute", np.transpose, call(x(2, N, 4), (2, 0, 1)), call(x(2, 2), (-1, 0)), call(x(), ()), refuse(ValueError, x(2, 3), (0, 0)), refuse(ValueError, x(2, 3), (0,)))
row("transpose", np.swapaxes, call(x(2, N, 4), 0, -1), call(x(N), 0, 0), refuse(IndexError, x(2, 3), 0, 2))
row("expand", ref.expand, call(x(N, 1), (2, -1, 4)), call(x(), (2,)), call(x(1), (0,)), call(x(2), (2,)), refuse(ValueError, x(2), (3,)), refuse(ValueError, x(2), (-1, 2)), refuse(ValueError, x(1, 2), (2,)))
row("repeat", np.tile, call(x(2, N), (2, 1, 3)), call(x(), (2,)), call(x(2), (0,)), refuse(ValueError, x(2, 3), (2,)))
row("flip", np.flip, call(x(2, N), (1,)), call(x(2, N, 2), (0, -1)), call(x(), ()), refuse(IndexError, x(2), (1,)))
row("roll", np.roll, call(x(2, N), 1), call(x(2, N), -4, 1), call(x(3, N), (1, 2), (-1, 0)), refuse(ValueError, x(2, 2), 1, (0, 1)), refuse(IndexError, x(2), 1, 1))
row("meshgrid", np.meshgrid, call(x(2), x(N), indexing="ij"), call(x(2), x(N), x(4), indexing="xy"), call(x(N), indexing="xy"), refuse(ValueError, x(2, 2)), refuse(ValueError, x(2), indexing="yx"))
row("cat", np.concatenate, call([x(N, 2), x(1, 2), x(2, 2)]), call([x(2, N), small(2, 1)], -1), call([x(N)]), refuse(ValueError, [x(2, 3), x(2, 4)]), refuse(ValueError, []), refuse(TypeError, x(2, 2)))
row("stack", np.stack, call([x(2, N), x(2, N)], -1), call([x(), x()]), refuse(ValueError, [x(2), x(3)]), refuse(TypeError, [x(), 1.0]))
row("split", ref.split, call(x(N, 2), 2), call(x(N, 5), [1, 0, 4], -1), refuse(ValueError, x(5), [2, 2]), refuse(ValueError, x(5), 0))
row("chunk", lambda a, n, dim=0: ref.split(a, math.ceil(a.shape[dim] / n), dim), call(x(K, 2), 2), call(x(N, 6), 4, 1), refuse(ValueError, x(5), 0))
row("unbind", lambda a, dim=0: tuple(np.moveaxis(a, dim, 0)), call(x(N, 2), -1), call(x(N)), refuse(IndexError, x()))
row("triu", np.triu, call(x(3, N)), call(x(2, 3, 4), 1), call(mask(N, N), -1), refuse(ValueError, x(3)))
row("tril", np.tril, call(x(3, N)), call(x(2, 3, 4), -1), refuse(ValueError, x(3)))

# Indexing
INDICES = [1, -1, S[1:], S[:, ::2], S[..., None, 0, :], S[0, 1], S[5:], [0, 0, 2], S[[0, 1], [2, 2]], S[:, [3, -1]], [], True]
row("getitem", lambda a, index: a[index], *[call(x(3, 4, N), i) for i in INDICES], call(x(), None), call(x(N, 2), mask(N)), call(x(3, 2), ids(3, 2, N)), call(x(3), ids(3)), ours(x(N), S[::-1]), refuse(IndexError, x(3), 3), refuse(IndexError, x(3), [4]), refuse(IndexError, x(3), S[0, 0]), refuse(IndexError, x(3), mask(2)), refuse(IndexError, x(3), fixed(1)))
row("gather", ref.gather, call(x(N, 3), 1, ids(3, N, 4)), call(x(3, 4), 0, ids(3, N, 2)), refuse(IndexError, x(3), 0, np.array([3])), refuse(IndexError, x(3), 0, np.array([-1])), refuse(ValueError, x(2, 3), 1, ids(3, 3, 1)), refuse(TypeError, x(3), 0, fixed(1)))
row("index_select", lambda a, dim, index: a.take(index, dim), call(x(3, N), 0, ids(3, 5)), call(x(2, 3, 2), -2, ids(3, N, dtype=np.int32)), refuse(IndexError, x(3), 0, np.array([4])), refuse(ValueError, x(3), 0, ids(3, 2, 2)))
row("embedding", ref.embedding, call(ids(4, 2, N), x(4, 3)), call(ids(4), x(4, K)), call(ids(4, N), fixed(4, 2), 1), ours(ids(3, N, low=-1), x(3, 2), skip_index=-1), refuse(IndexError, np.array([-1]), x(3, 2)), refuse(TypeError, fixed(2), x(3, 2)))
row("one_hot", lambda a, n=None: np.eye(n or a.max() + 1, dtype=int)[a], call(ids(3, 2, N), 4), call(ids(3, K)), call(ids(3), 3), refuse(IndexError, np.array([3]), 3), refuse(TypeError, fixed(2), 3))

# In place. The tests write to a copy of the first argument.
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

# Products
PRODUCTS = [((N, 3), (3, 2)), ((2, N), (N, 3)), ((2, 3), (3, N)), ((N,), (N,)), ((2, N), (N,)), ((3,), (2, 3, N)), ((N, 2, 3), (N, 3, 2)), ((2, N, 3), (3, 2)), ((2, 3), (N, 3, 2)), ((2, 1, 2, N), (3, N, 2))]
row("matmul", np.matmul, *[call(x(*a), x(*b)) for a, b in PRODUCTS], call(small(2, N), small(N, 2)), refuse(ValueError, x(2, 3), x(2, 3)), refuse(ValueError, x(), x(1)), refuse(ValueError, x(2, 1, 1), x(3, 1, 1)), refuse(TypeError, x(2, 2), small(2, 2)))
row("mm", np.matmul, call(x(2, N), x(N, 3)), refuse(ValueError, x(2, 2), x(2)))
row("bmm", np.matmul, call(x(2, 2, N), x(2, N, 3)), refuse(ValueError, x(2, 2, 2), x(1, 2, 2)))
row("outer", np.outer, call(x(2), x(N)), refuse(ValueError, x(2, 2), x(2)))
QKV = x(2, 3, K), x(2, 4, K), x(2, 4, 2)
row("scaled_dot_product_attention", ref.attention, call(*QKV), call(*QKV, is_causal=True, scale=0.3), call(*QKV, x(3, 4)), call(*QKV, np.tri(3, 4, -1, bool)), refuse(ValueError, x(3, 2), x(3, 4), x(3, 2)))
row("linear", lambda a, w, b=0: a @ w.T + b, call(x(N, 3), x(2, 3), x(2)), call(x(2, K), x(K, K), x(K)), call(x(2, N, 3), x(2, 3)), call(x(N), x(2, N), x(2)), refuse(ValueError, x(2, 3), x(3, 2)), refuse(ValueError, x(2, 3), x(2, 3), x(3)))
EQUATIONS = {"ij,jk->ik": [(2, N), (N, 3)], "bhqd,bhkd->bhqk": [(2, 2, 3, N), (2, 2, 2, N)], "ji": [(2, N)], "ii": [(N, N)], "iij->ji": [(N, N, 2)], "i,j": [(N,), (2,)], "i,i->": [(N,), (N,)], "ij,k->j": [(2, N), (3,)], "...ij,...j": [(3, 1, 2, N), (2, N)], "i...->...": [(2, N, 2)], "ij,jk,kl->li": [(2, N), (N, 2), (2, 3)], "ij,ij->i": [(2, N), (1, N)], ",i": [(), (N,)], "Ba,aA": [(2, N), (N, 3)]}
row("einsum", np.einsum, *[call(e, *[x(*s) for s in shapes]) for e, shapes in EQUATIONS.items()], refuse(ValueError, "ij,jk", x(2, 3), x(2, 3)), refuse(ValueError, "ij", x(2)), refuse(ValueError, "i->j", x(2)), refuse(ValueError, "i,i", x(2)), refuse(ValueError, "ii", x(2, 3)))

# Convolution, pooling and resampling. test_op_options.py draws many more settings.
IMAGE, FILTERS, SEQUENCE = x(2, 2, 5, 6), x(4, 2, 3, 2), x(2, 2, 7)
row("conv2d", ref.conv2d,
    call(x(N, 2, 4, 4), x(3, 2, 3, 3), x(3), padding=1), call(x(2, K, 4, 3), x(K, K, 3, 3), x(K), padding=1), call(x(1, 1, 3, K), x(2, 1, 1, 1)), call(x(2, 4, 4), FILTERS),
    call(IMAGE, FILTERS, x(4), (2, 1), (1, 2), (1, 2)), call(IMAGE, x(4, 1, 2, 2), x(4), groups=2), call(IMAGE, FILTERS, padding="same"), call(IMAGE, FILTERS, stride=3, padding="valid"),
    refuse(ValueError, x(1, 3, 5, 5), FILTERS), refuse(ValueError, x(1, 2, 2, 2), FILTERS), refuse(ValueError, IMAGE, FILTERS, x(3)), refuse(ValueError, IMAGE, FILTERS, stride=0),
    refuse(ValueError, IMAGE, FILTERS, padding=-1), refuse(ValueError, IMAGE, FILTERS, stride=2, padding="same"), refuse(ValueError, x(5, 5), FILTERS), refuse(TypeError, small(1, 2, 5, 5), FILTERS))
row("conv1d", ref.conv1d, call(x(N, 2, 5), x(3, 2, 3), x(3)), call(x(2, K), x(2, 2, 2), padding="same"), call(SEQUENCE, x(4, 1, 2), x(4), 2, 1, 2, 2), refuse(ValueError, SEQUENCE, x(2, 3, 2)), refuse(ValueError, IMAGE, x(2, 2, 2)))
row("conv_transpose2d", ref.conv_transpose2d,
    call(x(N, 2, 2, 3), x(2, 3, 2, 2), x(3), 2), call(x(1, K, 2, 2), x(K, K, 3, 3), x(K), 2, 1, 1), call(x(4, 2, 3), FILTERS), call(x(2, 4, 3, 2), FILTERS, x(4), (1, 2), (1, 0), (1, 1), 2, (2, 1)),
    refuse(ValueError, IMAGE, FILTERS), refuse(ValueError, x(1, 4, 2, 2), FILTERS, output_padding=1), refuse(ValueError, x(1, 4, 1, 1), FILTERS, padding=2))
row("max_pool2d", ref.max_pool2d, call(x(N, 2, 4, 4), 2), call(x(2, K, 5, 4), 3, 2, 1), call(x(2, 5, K), 2, ceil_mode=True, return_indices=True), call(IMAGE, (2, 3), 1, 1, 2), refuse(ValueError, IMAGE, 7), refuse(ValueError, IMAGE, 2, padding=2), refuse(ValueError, x(4, 4), 2))
row("max_pool1d", ref.max_pool1d, call(x(N, 2, 6), 2), call(x(2, K), 3, 2, 1, return_indices=True), call(SEQUENCE, 2, dilation=2, ceil_mode=True), refuse(ValueError, SEQUENCE, (2, 2)))
row("avg_pool2d", ref.avg_pool2d, call(x(N, 2, 4, 4), 2), call(x(2, K, 5, 4), 3, 2, 1), call(x(2, 5, K), 3, 2, 1, True, False), call(IMAGE, (2, 4), ceil_mode=True), call(IMAGE, 2, divisor_override=3), refuse(ValueError, IMAGE, 2, divisor_override=0), refuse(TypeError, small(1, 2, 2), 2))
row("adaptive_avg_pool2d", ref.adaptive_avg_pool2d, call(x(N, 2, 4, 4), 1), call(x(2, K, 4, 6), 2), call(x(2, 5, K), (3, 4)), call(IMAGE, (None, 4)), refuse(ValueError, IMAGE, 0))
row("pad", ref.pad,
    call(x(2, N), (1, 2)), call(x(N, 4), (-1, 2, 1, 0), value=3), call(small(N), (1, 0)), *[call(x(N, 2, 3, 4), (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")], call(x(2, K), (-1, 1), "replicate"),
    refuse(ValueError, x(2), (1,)), refuse(ValueError, x(2), (-2, -1)), refuse(ValueError, x(2, 3), (3, 0), "reflect"), refuse(ValueError, x(2, 3), (1, 1), "edge"), refuse(ValueError, x(2, 3), (1, 1), "reflect", 1))
row("interpolate", ref.interpolate,
    call(x(N, 2, 2, 3), scale_factor=2), call(IMAGE, (3, 7)), call(x(1, 2, K), 5, mode="linear"), call(x(N, 2, 3, 2), scale_factor=(1.5, 2.6), mode="bilinear"), call(IMAGE, (1, 9), mode="bilinear", align_corners=True),
    call(x(1, 1, 2, 3, 2), 3, mode="trilinear"), ours(x(2, 2, 3, K), scale_factor=2, mode="bilinear", coordinates="asymmetric"),
    refuse(ValueError, IMAGE), refuse(ValueError, IMAGE, 2, 2), refuse(TypeError, IMAGE, 2.5), refuse(ValueError, IMAGE, 2, mode="bicubic"), refuse(ValueError, IMAGE, (2, 2, 2)), refuse(ValueError, IMAGE, 2, align_corners=True))

# Normalisation
row("batch_norm", ref.batch_norm,
    call(x(N, 3), None, None, x(3), x(3), True), call(x(3, K, 2, 2), None, None, x(K), x(K), True), call(x(2, 2, K), None, None, training=True, eps=0.1), call(x(N, 3, 2), fixed(3), positive(3, fixed=True), x(3), x(3)),
    ours(x(4, 2, K), None, None, x(K), None, True, axis=-1), ours(x(4, 2, K), None, None, x(2, K), x(2, K), True, axis=(1, 2)), ours(x(K, 3), x(3), positive(3), x(3), x(3)),
    ours(x(4, K), None, None, x(K), x(K), True, activation="relu"), ours(x(3, 2, K), None, None, x(2), x(2), True, activation="relu", residual=x(3, 2, K)),
    ours(x(2, K, 3), None, None, x(K), x(K), True, mask=np.array([[True, True, False], [True, False, True]])),
    refuse(ValueError, x(1, 3), None, None, training=True), refuse(ValueError, x(2, 3), None, None), refuse(ValueError, x(2, 3), None, None, x(2), training=True))
row("linear_batch_norm", lambda a, m, c, w, b: ref.batch_norm(a @ m.T + (0 if c is None else c), None, None, w, b, True, activation="relu"),
    ours(x(5, K), x(3, K), x(3), x(3), x(3)), ours(x(6, 2), x(K, 2), None, None, x(K)), ours(fixed(K, 2), x(2, 2), x(2), x(2), None),
    refuse(ValueError, x(1, 2), x(3, 2), None, None, None), refuse(ValueError, x(2, 2), x(3, 4), None, None, None))
row("pooled_batch_norm", lambda a, w, b, pool: ref.max_pool2d(ref.batch_norm(a, None, None, w, b, True, activation="relu"), *pool),
    ours(x(N, 2, 4, 4), positive(2), x(2), (2, 2, 0, 1, False)), ours(x(2, K, 5, 4), None, x(K), (3, 2, 1, 1, True)), ours(x(2, 2, 3, K), Sample((2,), -2, -0.5), None, (2, 1, 0, 1, False)),
    refuse(ValueError, x(1, 2, 1, 1), None, None, (1, 1, 0, 1, False)), refuse(ValueError, x(2, 2, 2, 2), positive(3), None, (2, 2, 0, 1, False)))
row("layer_norm", ref.layer_norm, call(x(N, 4), (4,), x(4), x(4)), call(x(2, 2, 17), (17,), x(17)), call(x(N, 2, 3), (2, 3), None, x(2, 3), 0.1), call(x(33), (33,)), refuse(ValueError, x(2, 3), (2,)), refuse(ValueError, x(2, 3), (3,), x(2)))
row("group_norm", ref.group_norm, call(x(N, 4, 3), 2, x(4), x(4)), call(x(2, 3, 2, K), 3, eps=0.1), call(x(2, K), 1, x(K)), refuse(ValueError, x(2, 3, 2), 2), refuse(ValueError, x(2, 4, 2), 2, x(2)))

# Losses
CLASS_WEIGHTS, LABELS = positive(3, fixed=True), np.array([0, 2, 1, 2])
CLASSES = [
    call(x(N, 3), ids(3, N)), call(x(4, K), LABELS, reduction="sum"), call(x(3), ids(3)), call(x(2, 3, 2, K), ids(3, 2, 2, K)), call(x(N, 3, 2), ids(3, N, 2), CLASS_WEIGHTS, reduction="none"),
    call(x(4, K), LABELS, ignore_index=2), call(x(4, 3), LABELS, CLASS_WEIGHTS, ignore_index=0), ours(x(N, 3), ids(3, N, dtype=np.int32)),
    refuse(IndexError, x(4, 2), LABELS), refuse(ValueError, x(3, 3), LABELS), refuse(TypeError, x(4, 3), fixed(4)), refuse(ValueError, x(4, 3), LABELS, x(2)), refuse(ValueError, x(4, 3), LABELS, reduction="avg"),
]
row("nll_loss", ref.nll_loss, *CLASSES)
row("cross_entropy", ref.cross_entropy, *CLASSES,
    call(x(4, 3), LABELS, CLASS_WEIGHTS, ignore_index=1, label_smoothing=0.2), call(x(K, 3), chance(K, 3)), call(x(3), chance(3)), call(x(2, 3, K), chance(2, 3, K), CLASS_WEIGHTS, label_smoothing=0.1),
    refuse(ValueError, x(4, 3), LABELS, label_smoothing=2))
row("mse_loss", lambda a, b, reduction="mean": ref.reduced((a - b) ** 2, reduction), *LOSS)
row("l1_loss", lambda a, b, reduction="mean": ref.reduced(abs(a - b), reduction), *LOSS)
row("smooth_l1_loss", ref.smooth_l1_loss, *LOSS, call(x(K), x(K), beta=2), call(x(K), x(K), beta=0), refuse(ValueError, x(2), x(2), beta=-1))
row("binary_cross_entropy", ref.binary_cross_entropy, call(chance(2, N), chance(2, N)), call(chance(), chance()), call(chance(N, 3), chance(N, 3), CLASS_WEIGHTS, reduction="none"), refuse(ValueError, np.array([1.5]), chance(1)), refuse(ValueError, chance(1), np.array([255])), refuse(ValueError, chance(2), chance(2), positive(2, 1)), refuse(ValueError, chance(2, 1), chance(2)))
row("binary_cross_entropy_with_logits", ref.binary_cross_entropy_with_logits,
    *[edge(EXTREMES, np.full(32, t), reduction="none") for t in (0.0, 0.25, 1.0)], call(x(2, N), chance(2, N)), call(x(), chance()), call(x(N, 3), chance(N, 3), CLASS_WEIGHTS, reduction="sum", pos_weight=CLASS_WEIGHTS), ours(x(N), mask(N)), refuse(ValueError, x(2), chance(2), pos_weight=positive(2, 1)), refuse(ValueError, x(2, 1), chance(2)))
row("multilabel_cross_entropy", ref.multilabel_cross_entropy, ours(chance(3, K), [[0, 2], [], [1, 1]]), ours(x(2, K), [[1], [2, 0]], True, "none"), ours(x(1, K), [[0]], True, "sum"), refuse(IndexError, chance(1, 2), [[2]]), refuse(ValueError, chance(2, 2), [[0]]))
