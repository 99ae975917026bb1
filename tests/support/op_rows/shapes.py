"""Shapes."""

import itertools
import math

import numpy as np
import op_references as ref
from op_samples import (
    K,
    N,
    call,
    fixed,
    ids,
    mask,
    ours,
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
row("t", np.transpose, call(x(2, 3)), refuse(ValueError, x(1, 2, 3)))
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
row("narrow", lambda a, dim, start, length: a.take(np.arange(start, start + length), dim), call(x(N, 5), -1, -4, 2), call(x(3), 0, 3, 0), refuse(ValueError, x(3), 0, 2, 2), refuse(IndexError, x(3), 0, -4, 1))
row("select", lambda a, dim, index: a.take(index, dim), call(x(N, 3), 1, -1), refuse(IndexError, x(3), 0, 3))
row("movedim", np.moveaxis, call(x(2, 3, 4, 1), (3, 0), (0, -2)), call(x(2, 3), 0, 1), refuse(ValueError, x(2, 3), (0, 1), (1, 1)))
row("swapaxes", np.swapaxes, call(x(2, 3, 4), 0, -1), refuse(IndexError, x(2), 0, 1))
row("ravel", np.ravel, call(x(2, N)), refuse(TypeError, [1.0]))
row("reshape_as", lambda a, b: a.reshape(b.shape), call(x(2, 3), fixed(3, 2)), refuse(ValueError, x(2), x(3)))
row("broadcast_to", np.broadcast_to, call(x(3, 1), (2, 3, 2)), refuse(ValueError, x(2), (3,)))
row("broadcast_tensors", np.broadcast_arrays, call(x(3, 1), small(2), x(3, 2)), refuse(ValueError, x(2), x(3)))
row("atleast_1d", np.atleast_1d, call(x(), x(2, 2)), refuse(TypeError, 1.0))
row("atleast_2d", np.atleast_2d, call(x(2)), refuse(TypeError, [1.0]))
row("atleast_3d", np.atleast_3d, call(x(), x(2), x(2, 3)), refuse(TypeError, [1.0]))


def unfolded(a, axis, size, step):
    windows = np.lib.stride_tricks.sliding_window_view(a, size, axis)
    return windows.take(np.arange(0, windows.shape[axis], step), axis)


row("unfold_axis", unfolded, ours(x(2, 7, N), 1, 3, 2), ours(x(K), 0, 2, 3), refuse(ValueError, x(3), 0, 4, 1), refuse(ValueError, x(3), 0, 2, 0))
row("split_with_sizes", ref.split, call(x(2, 5), [1, 4], 1), refuse(ValueError, x(5), [2, 2]))
row("tensor_split", lambda *args: tuple(np.array_split(*args)), call(x(2, N), 4, 1), call(x(5), [3, 1, 9]), call(x(4), np.array([1, -1])), refuse(ValueError, x(5), 0))
row("vsplit", lambda *args: tuple(np.vsplit(*args)), call(x(4, 2), 2), refuse(ValueError, x(4), 2))
row("hsplit", lambda *args: tuple(np.hsplit(*args)), call(x(2, 3), [1]), call(x(4), 2), refuse(ValueError, x(2, 3), 2))
row("dsplit", lambda *args: tuple(np.dsplit(*args)), call(x(1, 2, 4), 2), refuse(ValueError, x(2, 2), 2))
row("vstack", np.vstack, call([x(3), x(2, 3)]), refuse(ValueError, [x(2), x(3)]))
row("hstack", np.hstack, call([x(), x(2)]), call([x(2, 1), x(2, 2)]), refuse(ValueError, []))
row("dstack", np.dstack, call([x(2), x(1, 2), x(1, 2, 2)]), refuse(TypeError, x(2)))
row("column_stack", np.column_stack, call([x(N), x(N, 2)]), refuse(ValueError, [x(2), x(3)]))
row("tile", np.tile, call(x(2, 3), (2,)), call(x(2), (2, 2)), refuse(ValueError, x(2), (-1,)))
row("repeat_interleave", lambda a, n=None, dim=None: np.repeat(np.arange(len(a)), a) if n is None else np.repeat(a, n, dim), call(x(2, N), 2), call(x(N, 2), 3, 0), call(x(2, 4), np.array([0, 2, 0, 3]), -1), call(ids(3, N)), refuse(ValueError, x(2), -1), refuse(ValueError, x(2), np.array([1, -1])), refuse(ValueError, x(2), small(3)), refuse(TypeError, x(2), fixed(2)), refuse(ValueError, x(2), 2, output_size=3))
row("flipud", np.flipud, call(x(3, 2)), refuse(IndexError, x()))
row("fliplr", np.fliplr, call(x(2, 3)), refuse(IndexError, x(2)))
row("rot90", np.rot90, call(x(2, 3)), call(x(2, 3), 2), call(x(2, 3, 4), -1, (2, 0)), refuse(ValueError, x(2, 2), 1, (0, 0)))
row("diagonal", np.diagonal, call(x(3, N)), call(x(4, 2, 3), 1, -1, 0), refuse(ValueError, x(2, 2), 0, 1, -1))
row("diag_embed", lambda a, k=0, *axes: np.moveaxis(np.stack([np.diag(line, k) for line in a]), (1, 2), axes or (1, 2)), call(x(2, 3)), call(x(2, 2), -1, 2, 0), refuse(ValueError, x()))
row("diag", np.diag, call(x(3), 1), call(x(N, 3), -1), call(mask(3)), refuse(ValueError, x(2, 2, 2)))
row("diagflat", np.diagflat, call(x(2, 2), -1), refuse(TypeError, x(2), 0.5))
row("block_diag", lambda a, b: np.block([[a, np.zeros((len(a), b.size))], [np.zeros((1, a.shape[1])), b]]), call(x(2, 3), x(2)), refuse(ValueError, x(1, 1, 1)))
row("cartesian_prod", lambda *lines: np.array([*itertools.product(*lines)]), call(x(2), x(3), x(2)), refuse(ValueError, x(2, 2), x(2)))
row("combinations", lambda a, r, repeat=False: np.array([*(itertools.combinations_with_replacement if repeat else itertools.combinations)(a, r)]), call(x(4), 3), call(x(3), 2, True), refuse(ValueError, x(2, 2)))
row("as_strided", lambda a, size, stride: np.lib.stride_tricks.as_strided(a, size, [step * a.itemsize for step in stride]), refuse(IndexError, x(4), (2, 2), (1, 3)), refuse(ValueError, x(4), (2,), (-1,)), call(x(1), (2, 3), (0, 0)))
