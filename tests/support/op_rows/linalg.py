"""Linear algebra. test_linalg.py has the gradients that need symmetric or singular matrices."""

import functools
import math

import numpy as np
from op_samples import N, call, fixed, ours, positive, refuse, row, small, x

import tinynet.linalg  # noqa: F401 - it declares its ops

la = np.linalg
DEFINITE = np.array([[4.0, 2, -1], [2, 10, 3], [-1, 3, 6]])
SINGULAR, WIDE = np.array([[1.0, 2], [2, 4]]), x(2, 3)


def triangular(a, b, upper, left=True, unitriangular=False):
    a = np.triu(a) if upper else np.tril(a)
    a = np.where(np.eye(a.shape[-1]), 1, a) if unitriangular else a
    return la.inv(a) @ b if left else b @ la.inv(a)


def solved(a, b, left=True):
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        return la.solve(a, b[..., None])[..., 0]
    return la.solve(a, b) if left else b @ la.inv(a)


def from_factor(factor, upper=False):
    lower = np.tril(factor.mT if upper else factor)
    return la.inv(lower @ lower.mT)


def exponential(a):
    values, vectors = la.eig(a)
    return ((vectors * np.exp(values)[..., None, :]) @ la.inv(vectors)).real


def least_squares(a, b, driver):
    solution, residuals, rank, values = la.lstsq(a, b)
    return (solution, residuals, rank, values) if driver else (solution, a[0, :0], rank, a[0, :0])


def logdet(a):
    return np.log(la.det(a))


# fmt: off
row("inv", la.inv, call(x(2, 3, 3)), call(positive(N, 1, 1)), refuse(ValueError, WIDE), refuse(ValueError, SINGULAR), refuse(TypeError, small(2, 2)))
row("inverse", la.inv, call(x(2, 2)), refuse(RuntimeError, SINGULAR))
row("solve", solved, call(x(1, 3, 3), x(2, 3, N)), call(x(2, 2, 2), x(2, 2)), call(x(2, 2, 2), x(3, 2), left=False), refuse(ValueError, SINGULAR, x(2)), refuse(ValueError, x(2, 2), x(3)), refuse(TypeError, x(2, 2), small(2)))
row("solve_triangular", triangular, call(positive(2, 3, 3), x(3, N), upper=False), call(positive(3, 3), x(2, 3), upper=False, left=False), call(x(3, 3), x(3, 2), upper=True, unitriangular=True), refuse(ValueError, x(2, 2), x(2), upper=True), refuse(ValueError, np.zeros((2, 2)), x(2, 1), upper=True))
row("cholesky", lambda a, upper=False: la.cholesky(a, upper=upper), call(DEFINITE[None]), call(DEFINITE[None], upper=True), call(positive(N, 1, 1)), refuse(ValueError, SINGULAR), refuse(ValueError, DEFINITE * math.nan), refuse(ValueError, WIDE))
row("cholesky_solve", lambda b, *args: from_factor(*args) @ b, call(x(3, 2), la.cholesky(DEFINITE)[None]), call(x(2, 2, 1), positive(2, 2, fixed=True), True), refuse(ValueError, x(3, 1), x(2, 2)))
row("cholesky_inverse", from_factor, call(positive(2, 2, 2, fixed=True)), call(positive(2, 1, 1)), refuse(ValueError, WIDE))
row("det", la.det, call(x(2, 3, 3)), call(SINGULAR), refuse(ValueError, x(3)))
row("slogdet", la.slogdet, call(x(3, 2, 2)), call(SINGULAR), refuse(ValueError, WIDE))
row("logdet", logdet, call(positive(2, 1, 1)), call(np.stack([DEFINITE, -DEFINITE])), refuse(ValueError, WIDE))
row("matrix_power", la.matrix_power, *[call(x(2, 2, 2), n) for n in (0, -2, 5)], call(small(2, 2), 3), refuse(ValueError, WIDE, 2), refuse(TypeError, x(2, 2), 0.5))
row("matrix_exp", exponential, call(np.stack([DEFINITE / 2, DEFINITE / 50])), refuse(ValueError, WIDE), refuse(TypeError, small(2, 2)))
row("qr", la.qr, call(x(2, 3, 2)), call(x(1, 2, 3)), call(DEFINITE[:, :2], "complete"), refuse(ValueError, WIDE, "raw"), refuse(ValueError, x(3)))
row("eigh", la.eigh, ours(DEFINITE), ours(np.triu(DEFINITE), "U"), refuse(ValueError, WIDE), refuse(ValueError, DEFINITE, "X"), refuse(ValueError, DEFINITE * math.inf))
row("eigvalsh", la.eigvalsh, call(DEFINITE), refuse(ValueError, WIDE))
row("svd", la.svd, ours(x(2, 3, 2), False), ours(WIDE, False), ours(DEFINITE[:2]), refuse(ValueError, DEFINITE * math.nan))
row("svdvals", la.svdvals, call(x(2, 2, 3)), refuse(ValueError, x(3)))
row("pinv", la.pinv, call(x(2, 3, 2)), call(WIDE), call(SINGULAR), call(DEFINITE, 0.3, True), refuse(ValueError, x(3)))
row("pinverse", la.pinv, call(WIDE), refuse(TypeError, small(2, 2)))
row("vector_norm", lambda a, ord=2, dim=None: la.vector_norm(a, ord=ord, axis=dim), call(x(2, N)), call(x(2, 3, 2), 3, (0, 2)), refuse(TypeError, x(2), "fro"))
row("matrix_norm", lambda a, ord, dim=(-2, -1), keepdim=False: la.norm(a, ord, dim, keepdim), *[call(x(2, 3, 2), p, (2, 0), p == 1) for p in ("fro", "nuc", -2, 1, -math.inf)], refuse(ValueError, WIDE, 3), refuse(ValueError, WIDE, 1, (0, 0)))
row("cond", la.cond, call(x(2, 3, 2)), ours(x(1, 3, 3), 1), refuse(ValueError, WIDE, 1))
row("matrix_rank", la.matrix_rank, call(SINGULAR), call(DEFINITE, 3.0, True), call(x(2, 3, 2)), refuse(ValueError, x(3)))
row("lstsq", least_squares, call(fixed(4, 2), x(4, 2), driver="gelsd"), call(WIDE, x(2), driver=None), refuse(ValueError, WIDE, x(3, 1)), refuse(ValueError, WIDE, x(2), driver="qr"))
row("tensorinv", la.tensorinv, call(x(1, 4, 2, 2)), refuse(ValueError, x(2, 2, 3)))
row("tensorsolve", la.tensorsolve, call(x(1, 2, 4, 2), x(1, 4), (1, 3)), refuse(ValueError, x(2, 3), x(2)))
row("multi_dot", lambda chain: functools.reduce(np.matmul, chain), call([x(2), x(2, 4), x(4, 1), x(1, 3)]), call([x(3, 2), x(2, 3), x(3)]), refuse(ValueError, [x(2, 2)]), refuse(ValueError, [x(2), x(2), x(2)]))
row("vecdot", lambda a, b, dim=-1: (a * b).sum(dim), call(x(N, 2), x(N, 1), dim=0), refuse(ValueError, x(2), x(3)))
row("vander", lambda a, N=None: np.vander(a, N, True), call(x(3)), call(small(2), N=4), refuse(ValueError, x(2), N=0))
