"""Indexing."""

import numpy as np
import op_references as ref
from op_samples import K, N, S, call, fixed, ids, mask, ours, refuse, row, x

# fmt: off
INDICES = [1, -1, S[1:], S[:, ::2], S[..., None, 0, :], S[0, 1], S[5:], [0, 0, 2], S[[0, 1], [2, 2]], S[:, [3, -1]], [], True]
row("getitem", lambda a, index: a[index], *[call(x(3, 4, N), i) for i in INDICES], call(x(), None), call(x(N, 2), mask(N)), call(x(3, 2), ids(3, 2, N)), call(x(3), ids(3)), ours(x(N), S[::-1]), refuse(IndexError, x(3), 3), refuse(IndexError, x(3), [4]), refuse(IndexError, x(3), S[0, 0]), refuse(IndexError, x(3), mask(2)), refuse(IndexError, x(3), fixed(1)))
row("gather", ref.gather, call(x(N, 3), 1, ids(3, N, 4)), call(x(3, 4), 0, ids(3, N, 2)), refuse(IndexError, x(3), 0, np.array([3])), refuse(IndexError, x(3), 0, np.array([-1])), refuse(ValueError, x(2, 3), 1, ids(3, 3, 1)), refuse(TypeError, x(3), 0, fixed(1)))
row("index_select", lambda a, dim, index: a.take(index, dim), call(x(3, N), 0, ids(3, 5)), call(x(2, 3, 2), -2, ids(3, N, dtype=np.int32)), refuse(IndexError, x(3), 0, np.array([4])), refuse(ValueError, x(3), 0, ids(3, 2, 2)))
row("embedding", ref.embedding, call(ids(4, 2, N), x(4, 3)), call(ids(4), x(4, K)), call(ids(4, N), fixed(4, 2), 1), ours(ids(3, N, low=-1), x(3, 2), skip_index=-1), refuse(IndexError, np.array([-1]), x(3, 2)), refuse(TypeError, fixed(2), x(3, 2)))
row("one_hot", lambda a, n=None: np.eye(n or a.max() + 1, dtype=int)[a], call(ids(3, 2, N), 4), call(ids(3, K)), call(ids(3), 3), refuse(IndexError, np.array([3]), 3), refuse(TypeError, fixed(2), 3))
