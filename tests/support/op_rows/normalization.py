"""Normalisation."""

import numpy as np
import op_references as ref
from op_samples import K, N, Sample, call, fixed, ours, positive, refuse, row, x

# fmt: off
row("batch_norm", ref.batch_norm,
    call(x(N, 3), None, None, x(3), x(3), True), call(x(3, K, 2, 2), None, None, x(K), x(K), True), call(x(2, 2, K), None, None, training=True, eps=0.1), call(x(N, 3, 2), fixed(3), positive(3, fixed=True), x(3), x(3)),
    ours(x(4, 2, K), None, None, x(K), None, True, axis=-1), ours(x(4, 2, K), None, None, x(2, K), x(2, K), True, axis=(1, 2)), ours(x(K, 3), x(3), positive(3), x(3), x(3)),
    ours(x(4, K), None, None, x(K), x(K), True, activation="relu"), ours(x(3, 2, K), None, None, x(2), x(2), True, activation="relu", residual=x(3, 2, K)),
    ours(x(2, K, 3), None, None, x(K), x(K), True, mask=np.array([[True, True, False], [True, False, True]])),
    refuse(ValueError, x(1, 3), None, None, training=True), refuse(ValueError, x(2, 3), None, None), refuse(ValueError, x(2, 3), None, None, x(2), training=True))
row("linear_batch_norm", lambda a, m, c, w, b: ref.batch_norm(a @ m.T + (0 if c is None else c), None, None, w, b, True, activation="relu"),
    ours(x(5, K), x(3, K), x(3), x(3), x(3)), ours(x(6, 2), x(K, 2), None, None, x(K)), ours(fixed(K, 2), x(2, 2), x(2), x(2), None),
    refuse(ValueError, x(1, 2), x(3, 2), None, None, None), refuse(ValueError, x(2, 2), x(3, 4), None, None, None))
row("pooled_batch_norm", lambda a, w, b, pool: ref.max_pool2d(ref.batch_norm(a, None, None, w, b, True, activation="relu"), *pool),
    ours(x(N, 2, 4, 4), positive(2), x(2), (2, 2, 0, 1, False)), ours(x(2, K, 5, 4), None, x(K), (3, 2, 1, 1, True)), ours(x(2, 2, 3, K), Sample((2,), -2, -0.5), None, (2, 1, 0, 1, False)),
    refuse(ValueError, x(1, 2, 1, 1), None, None, (1, 1, 0, 1, False)), refuse(ValueError, x(2, 2, 2, 2), positive(3), None, (2, 2, 0, 1, False)))
row("layer_norm", ref.layer_norm, call(x(N, 4), (4,), x(4), x(4)), call(x(2, 2, 17), (17,), x(17)), call(x(N, 2, 3), (2, 3), None, x(2, 3), 0.1), call(x(33), (33,)), refuse(ValueError, x(2, 3), (2,)), refuse(ValueError, x(2, 3), (3,), x(2)))
row("group_norm", ref.group_norm, call(x(N, 4, 3), 2, x(4), x(4)), call(x(2, 3, 2, K), 3, eps=0.1), call(x(2, K), 1, x(K)), refuse(ValueError, x(2, 3, 2), 2), refuse(ValueError, x(2, 4, 2), 2, x(2)))
