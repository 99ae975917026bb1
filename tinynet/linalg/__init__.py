"""Linear algebra, on the last two axes of a batch. It is imported when it is first used.

What Tensor also has as a method is in ``ops/``.
"""

from tinynet.dispatch.linalg import LinAlgError
from tinynet.linalg.norms import cond, matrix_norm, matrix_rank, norm, vector_norm
from tinynet.linalg.products import cross, diagonal, multi_dot, vander, vecdot
from tinynet.linalg.systems import cholesky_ex, inv_ex, lstsq, solve_ex, tensorinv, tensorsolve
from tinynet.ops.decompositions import eigh, eigvalsh, pinv, qr, svd, svdvals
from tinynet.ops.matrix_functions import matrix_exp, matrix_power
from tinynet.ops.products import matmul
from tinynet.ops.solving import cholesky, det, inv, slogdet, solve, solve_triangular

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eigh",
    "eigvalsh", "inv", "inv_ex", "lstsq", "matmul", "matrix_exp", "matrix_norm", "matrix_power",
    "matrix_rank", "multi_dot", "norm", "pinv", "qr", "slogdet", "solve", "solve_ex",
    "solve_triangular", "svd", "svdvals", "tensorinv", "tensorsolve", "vander", "vecdot",
    "vector_norm",
]  # fmt: skip
