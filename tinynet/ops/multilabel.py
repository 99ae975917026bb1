"""Binary cross-entropy against sparse labels, a few rows at a time so that they stay sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.autograd.recording import op, record
from tinynet.core import devices
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Array, Shape, float32, float64, int64
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.losses import reduced

Places = tuple[Array, Array]  # the row and the column of each label
_BLOCK = 2**18  # elements worked on at once


@op
def multilabel_cross_entropy(
    input: Tensor, labels: Any, from_logits: bool = False, reduction: str = "mean"
) -> Tensor:
    """``-sum(t * log(p) + (1 - t) * log(1 - p))`` for each row, where t is 1 at its labels.

    `input` is (rows, classes): probabilities, whose logarithms stop at -100, or else logits.
    `labels` is a SciPy sparse matrix of that shape, or a list of class ids for each row. A
    repeated id counts once. `reduction` is over the rows.
    """
    x, xp = input.array, input.xp
    check_floats("multilabel_cross_entropy", x)
    if x.ndim != 2:
        raise ValueError(f"the input must be (rows, classes), but has shape {x.shape}")
    if x.size and not from_logits:
        dispatch.check_range("probability", xp.stack([x.min(), x.max()]), 0, 1)
    positions = _positions(labels, x.shape)
    losses = xp.empty(len(x), x.dtype)
    for rows, places in _blocks(input, positions, _BLOCK):
        losses[rows] = _row_losses(x[rows], places, from_logits)

    def gradient(grad: Tensor) -> Tensor:
        if mode.grad_enabled and input.numel():
            ((_, places),) = _blocks(input, positions, input.numel())
            return _gradient(input, grad, places, from_logits)
        dx = xp.empty_like(input.array)
        for rows, places in _blocks(input, positions, _BLOCK):
            dx[rows] = _gradient(input[rows], grad[rows], places, from_logits).array
        return wrap(dx)

    return reduced(record("multilabel_cross_entropy", losses, (input,), gradient), reduction)


def _row_losses(x: Array, places: Places, from_logits: bool) -> Array:
    xp, x = devices.namespace(x), x.astype(max(x.dtype, float32), copy=False)
    terms = xp.logaddexp(x, 0) if from_logits else -xp.log1p(-x)
    terms[places] = xp.logaddexp(-x[places], 0) if from_logits else -xp.log(x[places])
    return (terms if from_logits else xp.minimum(terms, 100)).sum(1, float64)


def _gradient(x: Tensor, grad: Tensor, places: Places, from_logits: bool) -> Tensor:
    x = x.to(max(x.dtype, float32))
    if from_logits:
        absent, present = x.sigmoid(), -(-x[places]).sigmoid()
    else:
        absent, present = 1 / (1 - x).clamp(min=1e-12), -1 / x[places].clamp(min=1e-12)
    result = absent * grad.unsqueeze(1)
    result[places] = present * grad[places[0]]
    return result


def _blocks(x: Tensor, positions: Array, size: int) -> Iterator[tuple[slice, Places]]:
    """Runs of rows that hold about `size` elements, and the places of the labels within each."""
    classes = max(x.shape[1], 1)
    step = max(size // classes, 1)
    for start in range(0, len(x), step):
        first, last = positions.searchsorted([start * classes, (start + step) * classes])
        inside = devices.transfer(positions[first:last] - start * classes, x.device)
        yield slice(start, start + step), (inside // classes, inside % classes)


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
