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
row("dropout2d", lambda a, p, training=True: a * (1 - p * training), call(x(2, K, 2, 2), 1.0), call(x(N, 2, 2, 2), 0.5, False), call(x(2, K), 1.0), refuse(ValueError, x(2)), refuse(ValueError, x(1, 1, 1, 1), -1))


def dropped(a, p, training=True):
    return a * (1 - p * training)


def exponential_unit(a, alpha, rate):
    return np.where(a > 0, a, alpha * np.expm1(np.minimum(a, 0) * rate))


def hardsigmoid(a):
    return np.clip(a + 3, 0, 6) / 6


WIDE, CERTAIN = call(Sample((N,), -8, 8)), np.array([[0.0, 900, -900], [900, 0, 0]])
FAR = edge(EXTREMES[np.isfinite(EXTREMES)])
row("dropout1d", dropped, call(x(2, K, 2), 1.0), call(x(K, 2), 1.0), call(x(N, 2, 2), 0.5, False), refuse(ValueError, x(2)))
row("dropout3d", dropped, call(x(2, K, 1, 2, 2), 1.0), call(x(N, 2, 1, 2), 0.5, False), refuse(ValueError, x(2, 2, 2)))
row("alpha_dropout", dropped, call(x(2, N), 1.0, True), call(x(N), 0.5, False), refuse(ValueError, x(2), 1.5))
row("feature_alpha_dropout", dropped, call(x(2, K, 2), 1.0, True), call(x(N, 2), 0.5, False), refuse(ValueError, x(2)))
row("selu", lambda a: 1.0507009873554805 * exponential_unit(a, 1.6732632423543772, 1), *unary())
row("celu", lambda a, alpha=1: exponential_unit(a, alpha, 1 / alpha), *unary(), call(x(N), 0.5), refuse(ValueError, x(2), 0))
row("mish", lambda a: a * np.tanh(np.logaddexp(0, a)), call(x(2, N)), call(Sample((N,), -30, 30)), edge(np.array([0, 1e-30, -80, -9, 19, 21, 1e30, np.inf, np.nan])), refuse(TypeError, [1.0]))
row("logsigmoid", lambda a: -np.logaddexp(0, -a), *unary(), WIDE)
row("softsign", lambda a: a / (1 + abs(a)), *unary(), INTEGERS)
row("tanhshrink", lambda a: a - np.tanh(a), call(x(2, N)), INTEGERS, refuse(TypeError, [1.0]))
row("glu", lambda a, dim=-1: np.split(a, 2, dim)[0] * ref.sigmoid(np.split(a, 2, dim)[1]), call(x(N, 4)), call(x(2, K), 0), refuse(ValueError, x(3)), refuse(IndexError, x()))
row("hardtanh", lambda a, low=-1, high=1: np.clip(a, low, high), *unary(), call(x(N), -0.5, 1.5), call(small(N), 0, 2), refuse(ValueError, x(2), 1, 0))
row("relu6", lambda a: np.clip(a, 0, 6), *unary(), WIDE, INTEGERS)
# PyTorch rounds its slope to float32.
row("hardsigmoid", hardsigmoid, ours(Sample((2, N), -5, 5)), ours(x()), edge(EXTREMES), refuse(TypeError, [1.0]))
row("hardswish", lambda a: a * hardsigmoid(a), WIDE, call(x()), FAR, refuse(TypeError, [1.0]))
row("hardshrink", lambda a, size=0.5: np.where(abs(a) <= size, 0, a), *unary(), call(x(N), 1.25))
row("softshrink", lambda a, size=0.5: a - np.clip(a, -size, size), *unary(), call(x(N), 1.25), refuse(ValueError, x(2), -1))
row("threshold", lambda a, limit, value: np.where(a <= limit, value, a), call(x(2, N), 0.5, -3.0), call(small(N), 2, 7), edge(EXTREMES, 0.5, 2.0), refuse(TypeError, [1.0], 0, 0))
row("rrelu", lambda a, low=1 / 8, high=1 / 3, training=False: np.where(a > 0, a, a * (low + high) / 2), call(x(2, N)), call(x(N), 0.25, 0.25, True), refuse(ValueError, x(2), 1, 0))
row("softmin", lambda a, dim: ref.softmax(-a, dim), call(x(2, N), -1), call(x(2, K, 3), 1), refuse(IndexError, x(2), 1))
row("gumbel_softmax", lambda a, tau=1, hard=False: ref.softmax(a, -1), call(CERTAIN), call(CERTAIN, 0.5, True), refuse(ValueError, x(2), 0))
