"""Recurrent layers."""

import numpy as np
from op_samples import K, N, Sample, ours, refuse, row, x


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def one_step(cell, a, state, weights):
    """For one sequence, on vectors."""
    w_ih, w_hh, b_ih, b_hh, *projection = [0 if w is None else w for w in weights]
    h, u, v = state[0], w_ih @ a + b_ih, w_hh @ state[0] + b_hh
    if cell == "lstm":
        i, f, g, o = np.split(u + v, 4)
        c = sigmoid(f) * state[1] + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        return [projection[0] @ h if projection else h, c]
    if cell == "gru":
        r, z, _ = np.split(sigmoid(u + v), 3)
        return [(1 - z) * np.tanh(np.split(u, 3)[2] + r * np.split(v, 3)[2]) + z * h]
    return [np.tanh(u + v) if cell == "tanh" else np.maximum(u + v, 0)]


def recurrence(cell, a, state, weights, reverse=False, batch_sizes=None):
    sizes = batch_sizes or [a.shape[1]] * len(a)
    rows, last = a.reshape(sum(sizes), a.shape[-1]), [part.copy() for part in state]
    y = np.zeros((len(rows), state[0].shape[1]))
    for b in range(sizes[0]):
        own = [sum(sizes[:t]) + b for t, size in enumerate(sizes) if b < size]
        for i in own[::-1] if reverse else own:
            new = one_step(cell, rows[i], [part[b] for part in last], weights)
            y[i] = new[0]
            for part, value in zip(last, new, strict=True):
                part[b] = value
    return y.reshape(*a.shape[:-1], y.shape[1]), *last


def weights(rows, inputs, size, bias=True):
    biases = [x(rows), x(rows)] if bias else [None, None]
    return [Sample((rows, inputs), -0.5, 0.5), Sample((rows, size), -0.3, 0.3), *biases]


# fmt: off
row("recurrence", recurrence,
    ours("tanh", x(3, 2, 2), [x(2, K)], weights(K, 2, K)), ours("relu", x(2, N, 2), [x(N, 3)], weights(3, 2, 3, bias=False), True),
    ours("lstm", x(3, N, 2), [x(N, 2), x(N, 2)], weights(8, 2, 2)), ours("gru", x(3, 2, K), [x(2, 2)], weights(6, K, 2)),
    ours("lstm", x(6, 2), [x(3, 2), x(3, 2)], weights(8, 2, 2), True, [3, 2, 1]), ours("gru", x(5, 2), [x(3, 2)], weights(6, 2, 2, bias=False), False, [3, 1, 1]),
    ours("lstm", x(2, 2, 2), [x(2, 1), x(2, 2)], [*weights(8, 2, 1), x(1, 2)]),
    refuse(ValueError, "gru", x(3, 2, 2), [x(2, 2)], weights(8, 2, 2)), refuse(ValueError, "tanh", x(0, 2, 2), [x(2, 2)], weights(2, 2, 2)),
    refuse(ValueError, "tanh", x(3, 2), [x(1, 2)], weights(2, 2, 2), False, [1, 2]), refuse(ValueError, "elu", x(3, 2, 2), [x(2, 2)], weights(2, 2, 2)))
