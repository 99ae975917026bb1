"""Connectionist temporal classification (Graves et al., 2006).

A path runs through the states blank, label 1, blank, label 2, ..., blank. In each frame it stays,
moves on by one, or skips a blank between two different labels. Tables here are (frames, states, N).
"""

import math
from collections.abc import Sequence

from tinynet import dispatch
from tinynet.autograd import op, record
from tinynet.autograd.engine import rule_from
from tinynet.core.checks import check_floats
from tinynet.core.dtypes import Array, float64
from tinynet.core.tensor import Tensor, wrap
from tinynet.ops.copying import stack
from tinynet.ops.importing import as_tensor
from tinynet.ops.indexing import gathered
from tinynet.ops.losses import reduced
from tinynet.ops.padding import pad
from tinynet.ops.places import checked_indices
from tinynet.ops.pointwise import where

_NEVER = -1e30  # the logarithm of 0. It is finite, so that no difference is NaN
# The logarithm of exp(a) + exp(b) + exp(c + d), plus e.
_STEP = "log(exp(a - {top}) + exp(b - {top}) + exp(c + d - {top})) + {top} + e".format(
    top="maximum(maximum(a, b), c + d)"
)


@op(F=True, widen=True)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log of the total probability of all alignments of each target with its frames.

    Args:
        log_probs: (T, N, C), as :func:`log_softmax` gives. N may be left out.
        targets: Labels, either padded to (N, S) or one sequence after the other.
        input_lengths: For each sample, how many of the T frames count.
        target_lengths: For each sample, the number of its labels.
        blank: The class that stands for no label.
        reduction: "none", "sum", or "mean", which first divides each loss by its target's length.
        zero_infinity: Give 0 rather than infinity for a target that cannot fit its frames.

    >>> halves = tn.full((2, 1, 2), 0.5).log()  # three of the four paths spell "1"
    >>> F.ctc_loss(halves, tn.tensor([[1]]), [2], [1]).neg().exp()
    tensor(0.75)
    """
    check_floats("ctc_loss", log_probs.array)
    scores = log_probs.unsqueeze(1) if log_probs.ndim == 2 else log_probs
    given = [as_tensor(x, device=scores.device) for x in (input_lengths, target_lengths)]
    if scores.ndim != 3 or any(x.numel() != scores.shape[1] for x in given):
        raise ValueError(
            "expected log_probs (T, N, C) and N of each length, "
            f"but got {log_probs.shape}, {given[0].shape} and {given[1].shape}"
        )
    frames, count, classes = scores.array.shape
    if not 0 <= blank < classes:
        raise IndexError(f"blank must be one of the {classes} classes, but got {blank}")
    spans = wrap(checked_indices("input length", given[0], frames + 1).reshape(count))
    lengths = wrap(checked_indices("target length", given[1], targets.numel() + 1).reshape(count))
    states = _states(targets.to(scores.device), lengths, classes, blank)
    can_skip = states != pad(states, (0, 0, 2, 0), value=blank)[:-2]

    # After its last frame, and in one frame more, a path can only be in its last state.
    is_last = _counted(len(states), scores).unsqueeze(1) == 2 * lengths
    is_running = _counted(frames + 1, scores).reshape(-1, 1, 1) < spans
    shape = (frames + 1, *states.shape)
    frame = _counted(frames + 1, scores).clamp(max=frames - 1).array.reshape(-1, 1, 1)
    emissions = gathered(scores, (frame, 2, states.array), shape)
    emissions = where(is_running, emissions.clamp(min=_NEVER), _log_of(is_last).to(scores.dtype))

    total = _log_likelihood(emissions, _log_of(can_skip), is_last)
    losses = where(total < _NEVER / 2, 0 if zero_infinity else math.inf, -total).to(scores.dtype)
    if reduction == "mean":
        losses = losses / lengths.clamp(min=1)
    return reduced(losses.reshape(log_probs.shape[1:-1]), reduction)


def _counted(count: int, like: Tensor) -> Tensor:
    return wrap(dispatch.arange(count, like.device))


def _log_of(mask: Tensor) -> Tensor:
    return wrap(dispatch.map("where(a, 0, b)", mask.array, _NEVER, dtype=float64))


def _states(targets: Tensor, lengths: Tensor, classes: int, blank: int) -> Tensor:
    """The class of each state, (states, N). Those beyond a sample's last state are blank."""
    count, longest = len(lengths), int(lengths.amax()) if len(lengths) else 0
    if targets.ndim == 2 and len(targets) == count and targets.shape[1] >= longest:
        starts = _counted(count, lengths) * targets.shape[1]
    elif targets.ndim == 1 and (len(targets) == lengths.sum() or count == 1):
        starts = lengths.cumsum(0) - lengths
    else:
        raise ValueError(
            "targets must be (N, at least the longest length) or (the sum of the lengths,), "
            f"but got {targets.shape} for lengths {lengths.tolist()}"
        )
    state = _counted(2 * longest + 1, lengths).unsqueeze(1)
    is_label = (state % 2 == 1) & (state < 2 * lengths)
    listed = pad(targets.flatten().long(), (1, 0), value=blank)
    labels = listed[where(is_label, 1 + starts + state // 2, 0)]
    return wrap(checked_indices("label", labels, classes))


def _paths(emissions: Array, skips: Array, start: Array, like: Tensor) -> Array:
    """For each frame and state, the log-probability of the paths that lead there from `start`."""
    frames, states, count = emissions.shape
    table = dispatch.empty((frames + 1, states + 2, count), float64, like.device)
    dispatch.map("copy", _NEVER, out=table[:, :2])
    dispatch.copy(start, out=table[0, 2:])
    same, previous, skipped = table[:, 2:], table[:, 1:-1], table[:, :-2]
    for t in range(frames):
        dispatch.map(_STEP, same[t], previous[t], skipped[t], skips, emissions[t], out=same[t + 1])
    return same[1:]


def _log_likelihood(emissions: Tensor, skips: Tensor, is_last: Tensor) -> Tensor:
    start = _log_of(_counted(len(skips), skips).unsqueeze(1) == 0).expand(skips.shape)
    before = _paths(emissions.array, skips.array, start.array, skips)
    total = where(is_last, wrap(before[-1]), 0).sum(0)

    def gradient(grad: Tensor) -> Tensor:
        """The share of all paths that pass through each frame and state."""
        skips_from = pad(skips, (0, 0, 0, 2)).array[:1:-1]
        end = _log_of(is_last).array[::-1]
        after = _paths(emissions.array[::-1, ::-1], skips_from, end, skips)[::-1, ::-1]
        terms = before, after, emissions.array, total.array, grad.array, _NEVER / 2
        shares = "where(minimum(c, d) < f, 0, exp(a + b - c - d) * e)"
        return wrap(dispatch.map(shares, *terms, dtype=emissions.dtype))

    def formula(table: Tensor) -> Tensor:
        paths = start
        for frame in table:
            wide = pad(paths, (0, 0, 2, 0), value=_NEVER)
            paths = stack([paths, wide[1:-1], wide[:-2] + skips]).logsumexp(0) + frame
        return where(is_last, paths, 0).sum(0)

    rule = rule_from(formula, emissions)
    return record("ctc_loss", total.array, (emissions,), gradient, higher_order=rule, saved=())
