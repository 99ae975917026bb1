"""LAPACK's routines, as NumPy and CuPy offer them."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet.core.checks import check_floats
from tinynet.core.devices import namespace
from tinynet.core.dtypes import Array, float32, float64
from tinynet.dispatch.backends import backend, portable_kernel

__all__ = ["lapack"]

_BLOCK = 48  # triangular systems up to this size are solved in one piece


class LinAlgError(ValueError, RuntimeError):
    """A matrix is singular, is not positive definite, or cannot be decomposed.

    >>> try:
    ...     tn.linalg.inv(tn.ones(2, 2))
    ... except tn.linalg.LinAlgError as error:
    ...     print(error)
    inv: the matrix is singular, so it has no inverse
    """


def _solve_upper(xp: Any, a: Array, b: Array) -> Array:
    """Back substitution, by halves. On a triangle, `solve` does just that, but after a cubic LU."""
    half = a.shape[-1] // 2
    if a.shape[-1] <= _BLOCK:
        return xp.linalg.solve(a, b)
    bottom = _solve_upper(xp, a[..., half:, half:], b[..., half:, :])
    rest = b[..., :half, :] - a[..., :half, half:] @ bottom
    return xp.concatenate([_solve_upper(xp, a[..., :half, :half], rest), bottom], -2)


def _solve_lower(xp: Any, a: Array, b: Array) -> Array:
    upper, reversed_rows = a[..., ::-1, ::-1].copy(), b[..., ::-1, :].copy()
    return _solve_upper(xp, upper, reversed_rows)[..., ::-1, :]


def _cholesky(xp: Any, a: Array) -> Array:
    factor = xp.linalg.cholesky(a)
    if xp.isnan(factor.diagonal(0, -2, -1)).any():  # OpenBLAS lets NaN through
        raise np.linalg.LinAlgError
    return factor


_ROUTINES: dict[str, Callable[..., Any]] = {
    "solve": lambda xp, a, b: xp.linalg.solve(a, b),
    "solve_upper": _solve_upper,
    "solve_lower": _solve_lower,
    "inv": lambda xp, a: xp.linalg.inv(a),
    "det": lambda xp, a: xp.linalg.det(a),
    "slogdet": lambda xp, a: xp.linalg.slogdet(a),
    "cholesky": _cholesky,
    "eigh": lambda xp, a: xp.linalg.eigh(a),
    "eigh_upper": lambda xp, a: xp.linalg.eigh(a, UPLO="U"),
    "eigvalsh": lambda xp, a: xp.linalg.eigvalsh(a),
    "qr": lambda xp, a: xp.linalg.qr(a),
    "qr_full": lambda xp, a: xp.linalg.qr(a, mode="complete"),
    "svd": lambda xp, a: xp.linalg.svd(a, full_matrices=False),
    "svd_full": lambda xp, a: xp.linalg.svd(a, full_matrices=True),
    "svdvals": lambda xp, a: xp.linalg.svd(a, full_matrices=False, compute_uv=False),
}
_FAULTS = {
    "solve": "is singular, so the system has no unique solution",
    "inv": "is singular, so it has no inverse",
    "cholesky": "is not positive definite. If it only just fails, add a little to its diagonal",
}


def lapack(routine: str, a: Array, b: Array | None = None) -> tuple[Array, ...]:
    """The results of a routine of ``numpy.linalg`` or ``cupy.linalg``, for each matrix of `a`.

    "solve", and "solve_upper" and "solve_lower" for an `a` with zeros in its other triangle, take
    matrices `b` with the same leading axes. "inv", "det", "slogdet", "cholesky", "eigh" and
    "eigvalsh" need square matrices too, and the last three read their lower triangle, unlike
    "eigh_upper". "qr" and "svd" are reduced, unlike "qr_full" and "svd_full", and "svdvals" gives
    only the values.

    A matrix that the routine cannot take raises LinAlgError, so this waits for a GPU.

    >>> dispatch.lapack("solve", np.array([[2.0, 0.0], [0.0, 4.0]]), np.ones((2, 1)))[0].tolist()
    [[0.5], [0.25]]
    """
    target = backend("lapack", a, b)
    if routine not in _ROUTINES or routine.startswith("solve") == (b is None):
        raise ValueError(f"lapack: expected one of {tuple(_ROUTINES)}, with b only to solve")
    check_floats(routine, a, b)
    if a.dtype not in (float32, float64):
        raise TypeError(f"{routine}: expected float32 or float64, but got {a.dtype}")
    if a.ndim < 2 or (a.shape[-2] != a.shape[-1] and not routine.startswith(("qr", "svd"))):
        kind = "matrices" if a.ndim < 2 else "square matrices"
        raise ValueError(f"{routine}: expected {kind}, but got shape {a.shape}")
    if b is not None and b.shape[:-1] != a.shape[:-1]:
        raise ValueError(f"{routine}: b must have the rows of {a.shape}, but has shape {b.shape}")
    return _lapack[target](routine, [a] if b is None else [a, b])


@portable_kernel
def _lapack(routine: str, arrays: list[Array]) -> tuple[Array, ...]:
    xp, a = namespace(arrays[0]), arrays[0]
    subject = "the matrix" if a.ndim == 2 else "a matrix of the batch"
    if routine.startswith(("svd", "eig")) and not xp.isfinite(a).all():  # LAPACK might never end
        raise LinAlgError(f"{routine}: {subject} holds NaN or infinity")
    try:
        with _reporting_faults(xp, routine):
            results = _ROUTINES[routine](xp, *arrays)
    except np.linalg.LinAlgError:
        fault = _FAULTS.get(routine.partition("_")[0], "is too ill-conditioned to converge")
        raise LinAlgError(f"{routine}: {subject} {fault}") from None
    results = results if isinstance(results, tuple) else (results,)
    return tuple(xp.asarray(x).astype(a.dtype, order="C", copy=False) for x in results)


def _reporting_faults(xp: Any, routine: str) -> contextlib.AbstractContextManager[Any]:
    """CuPy returns rubbish unless it is told to raise. A determinant of 0 is no fault."""
    if xp is np or routine.endswith("det"):
        return contextlib.nullcontext()
    return importlib.import_module("cupyx").errstate(linalg="raise")
