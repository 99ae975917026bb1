"""Random calls of the attention kernels."""

import numpy as np
from kernel_calls import call

from tinynet import dispatch


@call
def attention(m):
    m.dtype = m.pick("float32", "float64")
    batch = m.shape(0, 2, 4)
    lengths = [n for n in (1, 1, 2, 7, 16, 33, 64, 65, 97, 200) if n * 8 < m.limit]
    widths = [n for n in (1, 3, 8, 17, 32, 70) if n * 8 < m.limit]
    (queries, keys), (features, outputs) = ((m.pick(*n), m.pick(*n)) for n in (lengths, widths))
    shared = tuple(m.pick(n, n, 1) for n in batch)
    mask_shape = tuple(m.pick(n, n, 1) for n in (*batch, queries, keys))
    is_seen = m.random.random(mask_shape) < m.pick(0.02, 0.7, 1)
    is_seen[..., : m.pick(0, 0, keys // 2)] = False  # whole blocks are then skipped
    terms = np.where(is_seen, m.array(mask_shape), -np.inf).astype(m.dtype)
    return dict(
        query=m.array((*batch, queries, features)),
        key=m.laid_out(m.array((*shared, keys, features)) / 4),  # tame at a spoiled scale too
        value=m.array((*shared, keys, outputs)),
        mask=m.pick(None, m.laid_out(is_seen), m.laid_out(terms)),
        is_causal=m.flag(),
        scale=features**-0.5,
        p=m.pick(0.0, 0.0, 0.3),
        seed=m.pick(1, 2**64 - 77),
    )


@call
def attention_backward(m):
    arguments = attention(m)
    y, statistics = map(m.laid_out, dispatch.attention(**arguments))
    return dict(arguments, dy=m.array(y.shape), y=y, statistics=statistics, mask_grad=m.flag())
