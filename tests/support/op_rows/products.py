"""Products."""

import numpy as np
import op_references as ref
from op_samples import K, N, call, refuse, row, small, x

# fmt: off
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
