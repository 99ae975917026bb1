"""Losses."""

import numpy as np
import op_references as ref
from op_samples import (
    EXTREMES,
    LOSS,
    K,
    N,
    call,
    chance,
    edge,
    fixed,
    ids,
    mask,
    ours,
    positive,
    refuse,
    row,
    x,
)

# fmt: off
CLASS_WEIGHTS, LABELS = positive(3, fixed=True), np.array([0, 2, 1, 2])
CLASSES = [
    call(x(N, 3), ids(3, N)), call(x(4, K), LABELS, reduction="sum"), call(x(3), ids(3)), call(x(2, 3, 2, K), ids(3, 2, 2, K)), call(x(N, 3, 2), ids(3, N, 2), CLASS_WEIGHTS, reduction="none"),
    call(x(4, K), LABELS, ignore_index=2), call(x(4, 3), LABELS, CLASS_WEIGHTS, ignore_index=0), ours(x(N, 3), ids(3, N, dtype=np.int32)),
    refuse(IndexError, x(4, 2), LABELS), refuse(ValueError, x(3, 3), LABELS), refuse(TypeError, x(4, 3), fixed(4)), refuse(ValueError, x(4, 3), LABELS, x(2)), refuse(ValueError, x(4, 3), LABELS, reduction="avg"),
]
row("nll_loss", ref.nll_loss, *CLASSES)
row("cross_entropy", ref.cross_entropy, *CLASSES,
    call(x(4, 3), LABELS, CLASS_WEIGHTS, ignore_index=1, label_smoothing=0.2), call(x(K, 3), chance(K, 3)), call(x(3), chance(3)), call(x(2, 3, K), chance(2, 3, K), CLASS_WEIGHTS, label_smoothing=0.1),
    refuse(ValueError, x(4, 3), LABELS, label_smoothing=2))
row("mse_loss", lambda a, b, reduction="mean": ref.reduced((a - b) ** 2, reduction), *LOSS)
row("l1_loss", lambda a, b, reduction="mean": ref.reduced(abs(a - b), reduction), *LOSS)
row("smooth_l1_loss", ref.smooth_l1_loss, *LOSS, call(x(K), x(K), beta=2), call(x(K), x(K), beta=0), refuse(ValueError, x(2), x(2), beta=-1))
row("binary_cross_entropy", ref.binary_cross_entropy, call(chance(2, N), chance(2, N)), call(chance(), chance()), call(chance(N, 3), chance(N, 3), CLASS_WEIGHTS, reduction="none"), refuse(ValueError, np.array([1.5]), chance(1)), refuse(ValueError, chance(1), np.array([255])), refuse(ValueError, chance(2), chance(2), positive(2, 1)), refuse(ValueError, chance(2, 1), chance(2)))
row("binary_cross_entropy_with_logits", ref.binary_cross_entropy_with_logits,
    *[edge(EXTREMES, np.full(32, t), reduction="none") for t in (0.0, 0.25, 1.0)], call(x(2, N), chance(2, N)), call(x(), chance()), call(x(N, 3), chance(N, 3), CLASS_WEIGHTS, reduction="sum", pos_weight=CLASS_WEIGHTS), ours(x(N), mask(N)), refuse(ValueError, x(2), chance(2), pos_weight=positive(2, 1)), refuse(ValueError, x(2, 1), chance(2)))
row("multilabel_cross_entropy", ref.multilabel_cross_entropy, ours(chance(3, K), [[0, 2], [], [1, 1]]), ours(x(2, K), [[1], [2, 0]], True, "none"), ours(x(1, K), [[0]], True, "sum"), refuse(IndexError, chance(1, 2), [[2]]), refuse(ValueError, chance(2, 2), [[0]]))
