"""Binary cross-entropy against sparse labels, a few rows at a time so that they stay sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd import fused, op, record
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Array, Shape, bool_, int64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.activations import log_one_plus_exp
from tinynet.ops.creation import zeros
from tinynet.ops.losses import LEAST_DIVISOR, LEAST_LOG, reduced
from tinynet.ops.pointwise import where

_BLOCK = 2**18  # elements worked on at once


@op(F=True, widen=True)
def multilabel_cross_entropy(
    input: Tensor, labels: Any, from_logits: bool = False, reduction: str = "mean"
) -> Tensor:
    """``-sum(t * log(p) + (1 - t) * log(1 - p))`` for each row, where t is 1 at its labels.

    `input` is (rows, classes): probabilities, whose logarithms stop at -100, or else logits.
    `labels` is a SciPy sparse matrix of that shape, or a list of class ids for each row. A
    repeated id counts once. `reduction` is over the rows.

    >>> F.multilabel_cross_entropy(tn.tensor([[0.9, 0.2, 0.5]]), [[0, 2]])
    tensor(1.0217)
    """
    x = input.array
    check_floats("multilabel_cross_entropy", x)
    if x.ndim != 2:
        raise ValueError(f"the input must be (rows, classes), but has shape {x.shape}")
    if not from_logits:
        dispatch.check_range("probability", x, 0, 1)
    positions = _positions(labels, x.shape)
    loss, slope = (_logit_loss, _logit_slope) if from_logits else (_loss, _slope)
    losses = dispatch.empty(x.shape[:1], x.dtype, input.device)
    for rows, targets in _blocks(input, positions, _BLOCK):
        dispatch.copy(
            loss.reduce("sum", (1,), wrap(x[rows]), targets).array[:, 0], out=losses[rows]
        )

    def by_blocks(grad: Tensor) -> Tensor:
        dx = dispatch.empty(x.shape, x.dtype, grad.device)
        for rows, targets in _blocks(input, positions, _BLOCK):
            dispatch.copy(slope(input[rows], targets, grad[rows, None]).array, out=dx[rows])
        return wrap(dx)

    def at_once(grad: Tensor, needed: object) -> list[Tensor]:
        return [slope(input, _targets(input, positions, 0, len(x)), grad[:, None])]

    name = "multilabel_cross_entropy"
    return reduced(record(name, losses, (input,), by_blocks, higher_order=at_once), reduction)


@fused
def _logit_loss(x: Tensor, t: Tensor) -> Tensor:
    return log_one_plus_exp(where(t != 0, -x, x))


@fused
def _logit_slope(x: Tensor, t: Tensor, grad: Tensor) -> Tensor:
    return where(t != 0, -grad, grad) * where(t != 0, -x, x).sigmoid()


@fused
def _loss(p: Tensor, t: Tensor) -> Tensor:
    return -where(t != 0, p.log(), (-p).log1p()).clamp(min=LEAST_LOG)


@fused
def _slope(p: Tensor, t: Tensor, grad: Tensor) -> Tensor:
    return where(t != 0, -grad, grad) / where(t != 0, p, 1 - p).clamp(min=LEAST_DIVISOR)


def _blocks(x: Tensor, positions: Array, size: int) -> Iterator[tuple[slice, Tensor]]:
    """Runs of rows that hold about `size` elements, each with the mask of its labels."""
    step = max(size // max(x.shape[1], 1), 1)
    for start in range(0, len(x), step):
        stop = min(start + step, len(x))
        yield slice(start, stop), _targets(x, positions, start, stop)


def _targets(x: Tensor, positions: Array, start: int, stop: int) -> Tensor:
    classes = x.shape[1]
    first, last = positions.searchsorted([start * classes, stop * classes])
    mask = zeros((stop - start) * classes, dtype=bool_, device=x.device)
    mask[positions[first:last] - start * classes] = True
    return mask.reshape(stop - start, classes)


def _positions(labels: Any, shape: Shape) -> Array:
    """``row * classes + id`` for each label, once and in order, on the CPU."""
    if hasattr(labels, "tocoo"):
        if labels.shape != shape:
            raise ValueError(f"labels must have the input's shape {shape}, but have {labels.shape}")
        entries = labels.tocoo()
        if (odd := entries.data[(entries.data < 0) | (entries.data % 1 != 0)]).size:
            raise ValueError(f"a label matrix must hold 0 or 1, or counts, but holds {odd[0]}")
        rows, ids = entries.row[entries.data != 0], entries.col[entries.data != 0]
    else:
        if getattr(labels, "shape", None) == shape:  # 0 and 1 would pass for class ids
            raise ValueError(
                f"labels of shape {shape} look like dense targets, which are for "
                "binary_cross_entropy. If they are class ids, pass labels.tolist()."
            )
        if len(labels) != shape[0]:
            raise ValueError(f"labels must list ids for {shape[0]} rows, but has {len(labels)}")
        lists = [_ids(row) for row in (labels.tolist() if hasattr(labels, "tolist") else labels)]
        rows = np.repeat(np.arange(shape[0]), [len(row) for row in lists])
        ids = np.concatenate([np.empty(0, int64), *lists])
    dispatch.check_range("label", ids.astype(int64), 0, shape[1] - 1)
    return np.unique(rows.astype(int64) * shape[1] + ids)


def _ids(row: Any) -> Array:
    row = row.tolist() if hasattr(row, "tolist") else row
    ids = np.array(list(row) if isinstance(row, set | frozenset) else row)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise TypeError(f"each row's labels must be a list of integer class ids, but got {row!r}")
    return ids.astype(int64)
