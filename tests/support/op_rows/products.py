"""Products."""

import numpy as np
from op_samples import K, N, call, refuse, row, small, x

# fmt: off
PRODUCTS = [((N, 3), (3, 2)), ((2, N), (N, 3)), ((2, 3), (3, N)), ((N,), (N,)), ((2, N), (N,)), ((3,), (2, 3, N)), ((N, 2, 3), (N, 3, 2)), ((2, N, 3), (3, 2)), ((2, 3), (N, 3, 2)), ((2, 1, 2, N), (3, N, 2))]
row("matmul", np.matmul, *[call(x(*a), x(*b)) for a, b in PRODUCTS], call(small(2, N), small(N, 2)), refuse(ValueError, x(2, 3), x(2, 3)), refuse(ValueError, x(), x(1)), refuse(ValueError, x(2, 1, 1), x(3, 1, 1)), refuse(TypeError, x(2, 2), small(2, 2)))
row("mm", np.matmul, call(x(2, N), x(N, 3)), refuse(ValueError, x(2, 2), x(2)))
row("bmm", np.matmul, call(x(2, 2, N), x(2, N, 3)), refuse(ValueError, x(2, 2, 2), x(1, 2, 2)))
row("outer", np.outer, call(x(2), x(N)), refuse(ValueError, x(2, 2), x(2)))
row("linear", lambda a, w, b=0: a @ w.T + b, call(x(N, 3), x(2, 3), x(2)), call(x(2, K), x(K, K), x(K)), call(x(2, N, 3), x(2, 3)), call(x(N), x(2, N), x(2)), refuse(ValueError, x(2, 3), x(3, 2)), refuse(ValueError, x(2, 3), x(2, 3), x(3)))
EQUATIONS = {"ij,jk->ik": [(2, N), (N, 3)], "bhqd,bhkd->bhqk": [(2, 2, 3, N), (2, 2, 2, N)], "ji": [(2, N)], "ii": [(N, N)], "iij->ji": [(N, N, 2)], "i,j": [(N,), (2,)], "i,i->": [(N,), (N,)], "ij,k->j": [(2, N), (3,)], "...ij,...j": [(3, 1, 2, N), (2, N)], "i...->...": [(2, N, 2)], "ij,jk,kl->li": [(2, N), (N, 2), (2, 3)], "ij,ij->i": [(2, N), (1, N)], ",i": [(), (N,)], "Ba,aA": [(2, N), (N, 3)]}
row("einsum", np.einsum, *[call(e, *[x(*s) for s in shapes]) for e, shapes in EQUATIONS.items()], refuse(ValueError, "ij,jk", x(2, 3), x(2, 3)), refuse(ValueError, "ij", x(2)), refuse(ValueError, "i->j", x(2)), refuse(ValueError, "i,i", x(2)), refuse(ValueError, "ii", x(2, 3)))
row("dot", np.dot, call(x(N), x(N)), refuse(ValueError, x(2), x(3)))
row("mv", np.matmul, call(x(2, 3), x(3)), refuse(ValueError, x(2), x(2)))
row("inner", np.inner, call(x(2, 3), x(2, 2, 3)), call(x(), x(2)), refuse(ValueError, x(2), x(1)))
row("tensordot", np.tensordot, call(x(2, N, 3), x(3, 2, N), ([1, -1], [2, 0])), call(x(2, 3), x(3, 2), 1), call(small(2), small(3), 0), refuse(ValueError, x(2, 3), x(3, 2)), refuse(ValueError, x(2), x(2), -1))
row("kron", np.kron, call(x(2, 3), x(2, 1, 2)), refuse(TypeError, x(2), [1.0]))
row("cross", lambda a, b, dim: np.cross(a, b, axis=dim), call(x(N, 3), x(1, 3), 1), call(x(3, 2), x(3, 2), 0), refuse(ValueError, x(2), x(2)))


def sum_with(product):
    return lambda c, a, b, beta=1, alpha=1: (beta * c if beta else 0) + alpha * product(a, b)


row("addmm", sum_with(np.matmul), call(x(3), x(2, N), x(N, 3)), call(x(2, 2), x(2, 3), x(3, 2), beta=0.5, alpha=-2), call(np.array(np.nan), x(2, 2), x(2, 2), beta=0), refuse(ValueError, x(2, 2), x(1, 2), x(2, 2)), refuse(TypeError, small(1), small(1, 1), small(1, 1), beta=0.5))
row("addmv", sum_with(np.matmul), call(x(2), x(2, 3), x(3), beta=2), refuse(ValueError, x(3), x(2, 3), x(3)))
row("addr", sum_with(np.outer), call(x(2, 3), x(2), x(3), alpha=2), refuse(TypeError, small(1), x(2), x(2)))
row("baddbmm", sum_with(np.matmul), call(x(3, 2, 2), x(3, 2, 4), x(3, 4, 2), beta=0), refuse(ValueError, x(), x(2, 2), x(2, 2)))
row("addbmm", sum_with(lambda a, b: (a @ b).sum(0)), call(x(2, 2), x(3, 2, 4), x(3, 4, 2), alpha=2), refuse(ValueError, x(), x(1, 2, 2), x(2, 2, 2)))
DISTANCES = [call(x(2, 3, K), x(4, K), p) for p in (1, 2, 2.5)] + [call(x(3, 2), x(4, 2), p) for p in (0, 0.5, np.inf)]
row("cdist", lambda a, b, p, *_: np.linalg.norm(a[..., None, :] - b[..., None, :, :], p, -1), *DISTANCES, call(x(2, 5), x(2, 3, 5), 2, "use_mm_for_euclid_dist"), refuse(ValueError, x(2, 3), x(2, 2)), refuse(ValueError, x(2, 2), x(2, 2), -1), refuse(TypeError, small(2, 2), small(2, 2)))
