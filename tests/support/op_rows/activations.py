"""Activations."""

import numpy as np
import op_references as ref
from op_samples import (
    EXTREMES,
    INTEGERS,
    ROWS,
    K,
    N,
    Sample,
    call,
    edge,
    ids,
    ours,
    refuse,
    row,
    small,
    unary,
    x,
)

# fmt: off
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
