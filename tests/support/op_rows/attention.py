"""Attention."""

import numpy as np
from op_samples import K, N, Sample, call, mask, ours, refuse, row, small, x


def weights_of(query, key, mask=0.0, is_causal=False, scale=None):
    powers = np.exp(query @ key.swapaxes(-1, -2) * (scale or key.shape[-1] ** -0.5))
    powers = powers * (mask if np.asarray(mask).dtype == bool else np.exp(mask))
    powers = np.tril(powers) if is_causal else powers
    return np.nan_to_num(powers / powers.sum(-1, keepdims=True))


def attention(query, key, value, mask=0.0, enable_gqa=False, **options):
    if enable_gqa:
        key, value = (x.repeat(query.shape[-3] // key.shape[-3], -3) for x in (key, value))
    return weights_of(query, key, mask, **options) @ value


def attention_and_weights(query, key, value, *args, **options):
    weights = weights_of(query, key, *args, **options)
    return weights @ value, weights


QKV = x(2, 3, K), x(2, 4, K), x(2, 4, 2)
SOME_BLIND = np.tri(3, 4, -1, bool)
row(
    "scaled_dot_product_attention",
    attention,
    call(*QKV),
    call(*QKV, is_causal=True, scale=0.3),
    call(*QKV, x(3, 4)),
    call(*QKV, SOME_BLIND),
    call(x(3, 2), x(2, 1, 4, 2), x(4, 3)),
    call(x(1, 2, 2), x(1, N, 2), x(1, N, 3), is_causal=True),
    call(Sample((4, 2, 2), -0.01, 0.01), x(2, K, 2), x(2, K, 1), mask(4, 1, K), enable_gqa=True),
    ours(x(3, 2), x(4, 2), x(4, 2), x(2, 1, 4), is_causal=True),
    refuse(ValueError, x(3, 2), x(3, 4), x(3, 2)),
    refuse(ValueError, x(3, 2), x(3, 2), x(4, 2)),
    refuse(ValueError, x(2), x(3, 2), x(3, 2)),
    refuse(ValueError, *QKV, x(4, 3)),
    refuse(ValueError, *QKV, dropout_p=1.5),
    refuse(ValueError, x(3, 2, 2), x(2, 2, 2), x(2, 2, 2), enable_gqa=True),
    refuse(TypeError, *QKV, small(3, 4)),
    refuse(TypeError, small(3, 2), small(3, 2), small(3, 2)),
)
row(
    "attention_and_weights",
    attention_and_weights,
    ours(*QKV),
    ours(*QKV, x(3, 4), is_causal=True),
    ours(*QKV, SOME_BLIND),
    refuse(ValueError, x(3, 2), x(3, 4), x(3, 2)),
)
