"""Shapes."""

import math

import numpy as np
import op_references as ref
from op_samples import (
    K,
    N,
    call,
    mask,
    refuse,
    row,
    small,
    unary,
    x,
)

# fmt: off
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
