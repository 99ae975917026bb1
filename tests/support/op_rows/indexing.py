"""Indexing."""

import operator

import numpy as np
import op_references as ref
from op_samples import K, N, S, call, fixed, ids, mask, ours, refuse, row, small, x

# fmt: off
INDICES = [1, -1, S[1:], S[:, ::2], S[..., None, 0, :], S[0, 1], S[5:], [0, 0, 2], S[[0, 1], [2, 2]], S[:, [3, -1]], [], True]
row("getitem", lambda a, index: a[index], *[call(x(3, 4, N), i) for i in INDICES], call(x(), None), call(x(N, 2), mask(N)), call(x(3, 2), ids(3, 2, N)), call(x(3), ids(3)), ours(x(N), S[::-1]), refuse(IndexError, x(3), 3), refuse(IndexError, x(3), [4]), refuse(IndexError, x(3), S[0, 0]), refuse(IndexError, x(3), mask(2)), refuse(IndexError, x(3), fixed(1)))
row("gather", ref.gather, call(x(N, 3), 1, ids(3, N, 4)), call(x(3, 4), 0, ids(3, N, 2)), refuse(IndexError, x(3), 0, np.array([3])), refuse(IndexError, x(3), 0, np.array([-1])), refuse(ValueError, x(2, 3), 1, ids(3, 3, 1)), refuse(TypeError, x(3), 0, fixed(1)))
row("index_select", lambda a, dim, index: a.take(index, dim), call(x(3, N), 0, ids(3, 5)), call(x(2, 3, 2), -2, ids(3, N, dtype=np.int32)), refuse(IndexError, x(3), 0, np.array([4])), refuse(ValueError, x(3), 0, ids(3, 2, 2)))
row("embedding", ref.embedding, call(ids(4, 2, N), x(4, 3)), call(ids(4), x(4, K)), call(ids(4, N), fixed(4, 2), 1), ours(ids(3, N, low=-1), x(3, 2), skip_index=-1), refuse(IndexError, np.array([-1]), x(3, 2)), refuse(TypeError, fixed(2), x(3, 2)))
row("one_hot", lambda a, n=None: np.eye(n or a.max() + 1, dtype=int)[a], call(ids(3, 2, N), 4), call(ids(3, K)), call(ids(3), 3), refuse(IndexError, np.array([3]), 3), refuse(TypeError, fixed(2), 3))
row("nonzero", lambda a, as_tuple=False: a.nonzero() if as_tuple else np.argwhere(a), call(ids(2, 3, N)), call(mask(2, 3), as_tuple=True), call(x()), refuse(TypeError, [1.0]))
row("masked_select", lambda a, m: operator.getitem(*np.broadcast_arrays(a, m)), call(x(3, 1), mask(N)), refuse(TypeError, x(2), ids(2, 2)), refuse(ValueError, x(2), mask(3)))
row("take", np.take, call(x(2, 3), ids(6, 2, N, low=-6)), refuse(IndexError, x(2), np.array([-3])), refuse(TypeError, x(2), fixed(1)))
row("take_along_dim", np.take_along_axis, call(x(1, 3), ids(3, N, 2), 1), call(x(3, 2), ids(3, 4, 1, low=-3), 0), call(x(2, 2), ids(4, 3), None), refuse(ValueError, x(2, 2), ids(2, 2), 0), refuse(IndexError, x(2), np.array([2]), 0))
row("unravel_index", np.unravel_index, call(ids(24, 2, N), (2, 3, 4)), refuse(IndexError, np.array([6]), (2, 3)))


def reduced(a, dim, index, src, how, include_self=True):
    """One place at a time, from a list of all that is sent to it."""
    y, sent = a.copy(), {}
    for position in np.ndindex(index.shape):
        place = list(position)
        place[dim] = index[position]
        sent.setdefault(tuple(place), [a[tuple(place)]] * include_self).append(src[position])
    for place, values in sent.items():
        y[place] = values[-1] if how is None else getattr(np, how)(values)
    return y


def slices_reduced(a, dim, index, src, how, include_self=True):
    spread = index.reshape([-1 if axis == dim % a.ndim else 1 for axis in range(a.ndim)])
    return reduced(a, dim, np.broadcast_to(spread, src.shape), src, how, include_self)


def scattered(a, dim, index, src, reduce=None):
    src = src if np.ndim(src) else np.full(index.shape, src)
    return reduced(a, dim, index, src, {"add": "sum", "multiply": "prod"}.get(reduce))


def put(a, index, values, accumulate=False):
    y = a.copy()
    np.add.at(y, index, values) if accumulate else operator.setitem(y, index, values)
    return y


HOWS, DISTINCT = ("sum", "prod", "mean", "amax", "amin"), np.array([2, 0])
row("scatter", scattered, call(x(N, 3), 1, ids(3, N, 1), x(N, 1)), ours(x(3, 2), 0, ids(3, 4, 2), x(4, 2), reduce="add"), ours(x(3), 0, ids(3, 4), 0.5, reduce="multiply"), refuse(ValueError, x(3), 0, DISTINCT, 1, reduce="max"), refuse(TypeError, x(3), 0, DISTINCT))
row("scatter_add", lambda *args: reduced(*args, "sum"), call(x(2, 3), -1, ids(3, 2, N), x(2, N)), call(small(3), 0, ids(3, 5), small(6)), refuse(ValueError, x(3), 0, DISTINCT, x(1)), refuse(TypeError, x(3), 0, DISTINCT, small(2)))
row("scatter_reduce", reduced, *[call(x(3, 2), 0, ids(3, 4, 2), x(4, 2), how, include_self=how in ("mean", "amin")) for how in HOWS], call(small(3), 0, ids(3, 9), small(9), "amin", include_self=False), refuse(ValueError, x(3), 0, DISTINCT, x(2), "max"))
row("index_reduce", slices_reduced, call(x(3, N), 0, ids(3, 4), x(4, N), "amax"), call(x(2, 3), 1, ids(3, 4), x(2, 4), "prod"), refuse(ValueError, x(3), 0, DISTINCT, x(3), "mean"))
row("index_add", lambda a, dim, index, src, alpha=1: slices_reduced(a, dim, index, alpha * src, "sum"), call(x(3, N), 0, ids(3, 4), x(4, N)), call(x(2, 3), -1, ids(3, N), x(2, N), alpha=-2), refuse(IndexError, x(3), 0, np.array([3]), x(1)), refuse(ValueError, x(3, 2), 0, DISTINCT, x(2, 1)), refuse(TypeError, small(3), 0, DISTINCT, small(2), alpha=0.5))
row("index_copy", lambda *args: slices_reduced(*args, None), call(x(N, 3), 1, DISTINCT, x(N, 2)), refuse(TypeError, x(3), 0, DISTINCT, small(2)))
row("index_fill", lambda a, dim, index, value: put(a, (*[S[:]] * dim, index), value), call(x(N, 3), 1, np.array([2, 0, 2]), x()), call(small(3, 2), 0, -DISTINCT, 7), refuse(ValueError, x(3), 0, DISTINCT, x(2)))
row("index_put", put, call(x(3, 2), (DISTINCT,), x(2)), call(x(3, 2, 2), (ids(3, N), ids(2, N)), x(2), True), call(x(3, 2), (mask(3),), x(), True), call(x(3), (ids(3),), x(), True), refuse(TypeError, x(3), DISTINCT, x(2)))
row("put", lambda a, *args: put(a.ravel(), *args).reshape(a.shape), call(x(2, 3), np.array([-1, 1]), x(2)), call(x(2, 2), ids(4, 2, 3), x(2, 3), True), refuse(ValueError, x(3), DISTINCT, x(3)))
row("masked_scatter", lambda a, m, src: put(a, m := np.broadcast_to(m, a.shape), src.ravel()[: m.sum()]), call(x(2, N), mask(N), x(N, 2)), refuse(ValueError, x(2), np.ones(2, bool), x(1)), refuse(TypeError, x(2), small(2), x(2)))
row("select_scatter", lambda a, src, dim, index: put(a, (*[S[:]] * dim, index), src), call(x(2, 3), x(2), 1, -1), refuse(ValueError, x(2, 3), x(1), 0, 0))
row("slice_scatter", lambda a, src, dim, *ends: put(a, (*[S[:]] * dim, slice(*ends)), src), call(x(2, 5), x(2, 2), 1, 1, None, 2), refuse(ValueError, x(4), x(3)))
row("diagonal_scatter", lambda a, src, k: put(a, np.eye(*a.shape, k, bool), src), call(x(3, 3), x(2), 1), refuse(ValueError, x(3, 3), x(2)))
row("fill_diagonal_", lambda a, value: put(a, np.eye(*a.shape, dtype=bool), value), call(x(N, 3), 7), refuse(ValueError, x(3), 0))
