"""Likelihoods, margins, similarities and bags."""

from itertools import groupby, product

import numpy as np
import op_references as ref
from op_samples import (
    LOSS,
    K,
    N,
    Sample,
    call,
    chance,
    fixed,
    ids,
    ours,
    positive,
    refuse,
    row,
    small,
    x,
)


def loss(function):
    return lambda *args, reduction="mean", **options: ref.reduced(
        function(*args, **options), reduction
    )


def kl_div(log_q, p, reduction="mean", log_target=False):
    p = np.exp(p) if log_target else p
    losses = p * (np.log(np.where(p == 0, 1, p)) - log_q)
    return losses.sum() / len(log_q) if reduction == "batchmean" else ref.reduced(losses, reduction)


def poisson(a, n, log_input=True, full=False):
    losses = np.exp(a) - n * a if log_input else a - n * np.log(a + 1e-8)
    return losses + (
        np.where(n > 1, n * np.log(n) - n + np.log(2 * np.pi * n) / 2, 0) if full else 0
    )


def gaussian(mean, target, var, full=False):
    var = var[..., None] if np.ndim(var) == mean.ndim - 1 else var
    return (np.log(var * (2 * np.pi if full else 1)) + (mean - target) ** 2 / var) / 2


def ctc(log_p, targets, spans, lengths, blank=0, reduction="mean", zero_infinity=False):
    """By listing every path."""
    targets = targets if targets.ndim == 2 else np.split(targets, np.cumsum(lengths))
    losses = []
    for n, (span, length) in enumerate(zip(spans, lengths, strict=True)):
        paths = product(range(log_p.shape[2]), repeat=span)
        fitting = [
            p
            for p in paths
            if [c for c, _ in groupby(p) if c != blank] == list(targets[n][:length])
        ]
        totals = [log_p[np.arange(span), n, np.array(path, int)].sum() for path in fitting]
        losses.append(0.0 if zero_infinity and not totals else -np.logaddexp.reduce(totals))
    return ref.reduced(
        np.divide(losses, np.maximum(lengths, 1) if reduction == "mean" else 1), reduction
    )


def cosine(a, b, dim=1):
    a, b = np.broadcast_arrays(a, b)
    return (
        (a * b).sum(dim)
        / np.maximum(np.linalg.norm(a, axis=dim), 1e-8)
        / np.maximum(np.linalg.norm(b, axis=dim), 1e-8)
    )


def distance(a, b, p=2, eps=1e-6, keepdim=False):
    return np.linalg.norm(a - b + eps, p, -1, keepdim)


def triplet(a, near, far, margin=1.0, p=2, eps=1e-6, swap=False):
    negative = np.minimum(distance(a, far, p, eps), distance(near, far, p, eps) if swap else np.inf)
    return np.maximum(margin + distance(a, near, p, eps) - negative, 0)


def multi_margin(scores, labels, p=1, margin=1.0, weight=None):
    is_label = np.arange(scores.shape[-1]) == labels[..., None]
    shortfalls = np.maximum(margin - (scores * is_label).sum(-1, keepdims=True) + scores, 0) ** p
    return (shortfalls * ~is_label).mean(-1) * (1 if weight is None else weight[labels])


def embedding_bag(
    bags,
    table,
    offsets=None,
    mode="mean",
    per_sample_weights=None,
    include_last_offset=False,
    padding_idx=None,
):
    factors = np.ones(bags.shape) if per_sample_weights is None else per_sample_weights
    if offsets is not None:
        bags, factors = (
            np.split(a, offsets[1:])[: len(offsets) - include_last_offset] for a in (bags, factors)
        )
    y = np.zeros((len(bags), table.shape[1]))
    for n, (bag, factor) in enumerate(zip(bags, factors, strict=True)):
        if len(rows := (table[bag] * factor[:, None])[bag != padding_idx]):
            y[n] = getattr(rows, mode)(0)
    return y


def local_response_norm(a, size, alpha=1e-4, beta=0.75, k=1.0):
    windows = [a[:, max(c - size // 2, 0) : c + (size + 1) // 2] for c in range(a.shape[1])]
    return a / (k + alpha * np.stack([(window**2).sum(1) for window in windows], 1) / size) ** beta


def instance_norm(a, mean=None, var=None, weight=None, bias=None, use_input_stats=True):
    return (
        ref.group_norm(a, a.shape[1], weight, bias)
        if use_input_stats
        else ref.batch_norm(a, mean, var, weight, bias)
    )


def rms_norm(a, shape, weight=None, eps=0):
    return (
        a
        / np.sqrt((a * a).mean(tuple(range(-len(shape), 0)), keepdims=True) + eps)
        * (1 if weight is None else weight)
    )


# fmt: off
SIGNS, WRONG = np.array([1.0, -1, -1, 1]), {"reduction": "average"}
row("huber_loss", lambda a, b, reduction="mean", delta=1.0: delta * ref.smooth_l1_loss(a, b, reduction, delta), *LOSS, call(x(K), x(K), "sum", 0.5), refuse(ValueError, x(2), x(2), delta=0))
row("kl_div", kl_div, call(x(K, 3), chance(K, 3), reduction="batchmean"), call(x(N, 3), chance(3), reduction="sum"), call(x(K), Sample((K,), -1e-3, 0), reduction="none", log_target=True), call(x(2), np.array([0.0, 1]), reduction="sum"), refuse(ValueError, x(2), chance(2), **WRONG))
row("poisson_nll_loss", loss(poisson), call(chance(N, 2), positive(N, 2)), call(positive(K), Sample((K,), 0.5, 4), False, True, reduction="none"), refuse(ValueError, x(2), x(3)))
row("gaussian_nll_loss", loss(gaussian), call(x(K, 2), x(K, 2), positive(K, 2)), call(x(K, 2), x(K, 2), positive(K), True, reduction="none"), call(x(2, K), x(2, K), 0.5, reduction="sum"), refuse(ValueError, x(2), x(2), np.array([1.0, -1])), refuse(ValueError, x(2, 3), x(2, 3), positive(3)))
# PyTorch's gradient assumes that a log_softmax came before. tests/layers compares the two with one.
FRAMES, PADDED = Sample((4, 3, 3), -2, 0), np.array([[1, 1], [2, 1], [2, 0]])
row("ctc_loss", ctc, ours(FRAMES, PADDED, [4, 3, 2], [2, 2, 0]), ours(FRAMES, np.array([0, 0, 1, 0]), np.array([2, 4, 1]), [2, 1, 1], 2, "none", True),
    refuse(IndexError, FRAMES, PADDED, [5, 3, 2], [2, 2, 0]), refuse(IndexError, FRAMES, PADDED + 1, [4, 3, 2], [2, 2, 0]), refuse(ValueError, FRAMES, PADDED, [4, 3, 2], [3, 2, 0]), refuse(ValueError, FRAMES, PADDED, [4], [2]), refuse(IndexError, FRAMES, PADDED, [4, 3, 2], [2, 2, 0], 3))
row("margin_ranking_loss", loss(lambda a, b, t, margin=0: np.maximum(margin - t * (a - b), 0)), call(x(N, 4), x(N, 4), SIGNS[None]), call(x(4), x(4), SIGNS, 0.5, reduction="none"), refuse(ValueError, x(4, 1), x(4), SIGNS))
row("hinge_embedding_loss", loss(lambda a, t, margin=1: np.where(t == 1, a, np.maximum(margin - a, 0))), call(x(N, 4), SIGNS), call(x(4), SIGNS.astype(int), 0.5, reduction="none"), refuse(ValueError, x(3), SIGNS))
row("cosine_embedding_loss", loss(lambda a, b, t, margin=0: np.where(t == 1, 1 - cosine(a, b, -1), np.maximum(cosine(a, b, -1) - margin, 0))), call(x(4, K), x(4, K), SIGNS, -0.5), call(x(K), x(K), np.array(1), reduction="none"), refuse(ValueError, x(4, 2), x(4, 2), SIGNS[:, None]))
row("triplet_margin_loss", loss(triplet), call(x(K, 3), x(K, 3), x(K, 3)), call(x(4, 3), x(4, 3), x(1, 3), 2.0, 1, 0.125, True, reduction="none"), refuse(ValueError, x(2, 3), x(3), x(2, 3)), refuse(ValueError, x(3), x(3), x(3), 0))
row("triplet_margin_with_distance_loss", loss(triplet), call(x(K, 3), x(K, 3), x(K, 3), margin=2.0, swap=True), refuse(ValueError, x(3), x(3), x(3), **WRONG))
row("soft_margin_loss", loss(lambda a, t: np.logaddexp(0, -a * t)), call(x(N, 4), SIGNS, reduction="sum"), call(Sample((4,), -50, 50), SIGNS, reduction="none"), refuse(ValueError, x(3), SIGNS))
row("multilabel_soft_margin_loss", loss(lambda a, t, weight=None: ref.binary_cross_entropy_with_logits(a, t, weight, "none").mean(-1)), call(x(K, 3), chance(K, 3)), call(x(N, 3), chance(N, 3), positive(3, fixed=True), reduction="none"), refuse(ValueError, x(2, 3), chance(2)))
row("multi_margin_loss", loss(multi_margin), call(x(K, 3), ids(3, K)), call(x(2, 3), ids(3, 2), 2, 0.5, positive(3, fixed=True), reduction="none"), call(x(K), ids(3)), refuse(IndexError, x(1, 2), np.array([2])), refuse(ValueError, x(2, 3), ids(3, 2), 3))
row("cosine_similarity", cosine, call(x(N, 3), x(N, 3)), call(x(2, 1, K), x(3, K), -1), call(positive(2, 1, fixed=True), x(2, K)), refuse(ValueError, x(2, 3), x(2, 4)))
row("pairwise_distance", distance, call(x(N, 3), x(N, 3)), call(x(2, K), x(K), 1, 0.125, True), refuse(ValueError, x(2, 3), x(2, 4)))
row("pdist", lambda a, p=2: distance(a[:, None], a, p, 0)[np.triu_indices(len(a), 1)], call(x(4, K)), call(x(3, 2), 1), call(x(1, 2)), refuse(ValueError, x(3)))
row("bilinear", lambda a, b, w, bias=0: np.einsum("...i,kij,...j->...k", a, w, b) + bias, call(x(N, 2), x(N, 3), x(2, 2, 3), x(2)), call(x(2), x(K), x(3, 2, K)), refuse(ValueError, x(2), x(3), x(1, 3, 2)), refuse(ValueError, x(2), x(3), x(1, 2, 3), x(2)))
LINE, STARTS = np.array([2, 0, 3, 3, 1]), np.array([0, 2, 2, 5])
row("embedding_bag", embedding_bag, call(ids(4, K, 3), x(4, 2)), call(LINE, x(4, K), STARTS, mode="max"), call(LINE, x(4, K), STARTS, mode="sum", per_sample_weights=x(5), include_last_offset=True), ours(LINE, fixed(4, K), STARTS, padding_idx=3),
    refuse(ValueError, LINE, x(4, 2)), refuse(ValueError, LINE, x(4, 2), STARTS[1:]), refuse(IndexError, LINE, x(3, 2), STARTS), refuse(ValueError, LINE, x(4, 2), STARTS, per_sample_weights=x(5)))
row("instance_norm", instance_norm, call(x(2, 2, K), None, None, x(2), x(2)), call(x(1, K, 2, 3)), call(x(K, 2, 2), fixed(2), positive(2, fixed=True), x(2), None, False), refuse(ValueError, x(2, 3, 1)), refuse(ValueError, x(2, 3, 2), fixed(2), fixed(2)))
row("rms_norm", rms_norm, call(x(N, 4), (4,), x(4), 0.125), call(x(2, 2, 17), (2, 17), eps=0.0), call(x(5), (5,), x(5), 0.0), refuse(ValueError, x(2, 3), (2,)), refuse(ValueError, x(2, 3), (3,), x(2)), refuse(TypeError, small(3), (3,)))
row("local_response_norm", local_response_norm, call(x(N, 4, 2), 3), call(x(1, K, 2, 2), 2, 0.5, 0.5, 2.0), refuse(ValueError, x(2, 3), 2))
