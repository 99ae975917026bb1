"""Why is eval worse than train? Compare each BatchNorm's running statistics with the data."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tinynet.core.dtypes import Array, float64
from tinynet.core.random import get_rng_state, set_rng_state
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.layers.batch_norm.tools import Forward, batch_norms, measure, repeatable
from tinynet.layers.dropout import Dropout
from tinynet.layers.module import Module
from tinynet.ops.batch_norm import merged_statistics

# The findings are rules of thumb, and these are their thresholds.
FEW_VALUES = 16  # for each channel in a batch
MAX_INITIAL_WEIGHT = 0.01  # the share of the starting 0 and 1 in the running statistics
MAX_MOMENTUM = 0.5  # a higher one was probably meant as the weight of the old value
MAX_MEAN_DRIFT = 0.1  # in standard deviations
MAX_LOG_VARIANCE_DRIFT = 0.1  # a factor of about 1.1
MAX_BETWEEN_BATCHES = 0.1  # the share of the variance that the batches' means explain

# Little data gives noisy statistics, so the last three thresholds rise by a multiple of the noise.
MEAN_NOISE_MARGIN = 2
VARIANCE_NOISE_MARGIN = 3  # a log variance is about sqrt(2) times as noisy as a mean
BETWEEN_BATCHES_MARGIN = 2

# Each finding's likely cause, and its cure.
ADVICE = {
    "not finite": "Its input or its running statistics hold inf or NaN. Look for the source with "
    "the data and the learning rate, then call update_batch_norm.",
    "too few updates": "The running statistics still lean on their starting values of 0 and 1. "
    "Train for longer, raise the momentum, or call update_batch_norm.",
    "dropout": "Dropout before this layer adds variance in training that is missing in eval. "
    "Move the dropout after the last BatchNorm, or call update_batch_norm.",
    "unshuffled": "The batches differ from each other more than chance allows, so training sees "
    "statistics that eval cannot. Shuffle the data, or use BatchRenorm.",
    "frozen": "The layer is frozen on statistics that do not fit this data. If that is not meant, "
    "call freeze_batch_norm(model, False) and then update_batch_norm.",
    "stale": "The running statistics are those of other data or of earlier weights. Check that "
    "this data is prepared like the training data, then call update_batch_norm.",
    "high momentum": "Momentum is the weight of the new batch here, so the running statistics are "
    "little more than the last batch's. Use 1 - momentum, or BatchNorm.from_convention.",
    "small batches": f"Fewer than {FEW_VALUES} values for each channel make noisy statistics. Use "
    "larger batches, or BatchRenorm or GroupNorm.",
    "dead channels": "Some channels never vary, and eval magnifies any change in them by "
    "1 / sqrt(eps). Look for constant inputs, or ReLUs that a high learning rate has killed.",
    "no running statistics": "With track_running_stats=False, a sample's result in eval depends "
    "on the rest of its batch. Track them, or evaluate in batches like those of training.",
}


class LayerReport(NamedTuple):
    """One row of a :class:`Diagnosis`. Drifts are root mean squares over the live channels."""

    mean_drift: float  #: The running mean's distance from the data's, in standard deviations.
    variance_drift: float  #: The factor between the two variances, whichever is larger: 1 is none.
    values: int  #: The number of values for each channel in a typical batch.
    dead_channels: int  #: How many have a variance of at most eps.
    initial_weight: float  #: The share of the starting 0 and 1 in the running statistics.
    findings: tuple[str, ...]  #: A short name for each likely fault.


class Diagnosis(dict[str, LayerReport]):
    """A :class:`LayerReport` for each BatchNorm that ran, by name. It prints as a table."""

    def __repr__(self) -> str:
        rows = [("layer", "mean drift", "variance drift", "values", "dead", "initial", "findings")]
        for name, (mean, var, values, dead, initial, findings) in self.items():
            numbers = (f"{mean:.2f}", f"x{var:.2f}", str(values), str(dead), f"{initial:.0%}")
            rows.append((name or "(model)", *numbers, ", ".join(findings) or "-"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        found = dict.fromkeys(finding for report in self.values() for finding in report.findings)
        advice = [
            textwrap.fill(f"{finding}: {ADVICE[finding]}", width=88, subsequent_indent="  ")
            for finding in found
        ]
        return "\n".join([*lines, "", *(advice or ["No fault found."])])


def diagnose_batch_norm(
    model: Module, batches: Iterable[Any], *, forward: Forward | None = None
) -> Diagnosis:
    """How each BatchNorm's running statistics fit the data, with likely causes and their cures.

    Give it batches as in training; they and `forward` are as for :func:`update_batch_norm`.
    Nothing in the model changes. The result prints as a table with advice. It is also a dict from
    each layer's name to a named tuple of:

    - ``mean_drift``: the running mean's distance from the data's, in standard deviations.
    - ``variance_drift``: the factor between the running variance and the data's; 1 is none.
    - ``values``: the number of values for each channel in a typical batch.
    - ``dead_channels``: how many have a variance of at most eps. The drifts leave them out.
    - ``initial_weight``: the share of the starting 0 and 1 in the running statistics.
    - ``findings``: a short name for each likely fault.

    >>> untrained = nn.Sequential(nn.BatchNorm(3))
    >>> nn.diagnose_batch_norm(untrained, [5 + tn.randn(256, 3)])["0"].findings
    ('too few updates',)
    """
    name, state = "diagnose_batch_norm", get_rng_state()
    layers, batches = batch_norms(name, model), repeatable(batches)
    dropouts = [layer for layer in model.modules() if isinstance(layer, Dropout) and layer.p]
    try:
        plain = noisy = measure(name, model, batches, forward, layers.values(), {})
        if dropouts:
            noisy = measure(name, model, batches, forward, layers.values(), {}, dropouts)
    finally:
        set_rng_state(state)  # so that looking does not change the rest of a run
    if not plain:
        raise ValueError(f"{name}: no BatchNorm ran in this {type(model).__name__}")
    return Diagnosis(
        (path, _report(layer, plain[layer], noisy.get(layer, plain[layer])))
        for path, layer in layers.items()
        if layer in plain
    )


@np.errstate(all="ignore")
def _report(layer: BatchNorm, batches: Array, with_dropout: Array) -> LayerReport:
    mean, var, count = merged_statistics(batches)
    batch_means, batch_counts, batch_sizes = batches[:, 0], batches[:, 2], batches[:, 3]
    live = ~(var <= layer.eps)  # written so that a NaN variance counts as live
    rows = max(float(np.median(batch_sizes)), 1)
    rows_together = min(getattr(layer, "ghost_size", rows), rows)
    values = int(np.median(batch_counts) * rows_together / rows)
    mean_drift, variance_drift, drifts = _drift(layer, batches, live)
    initial = _initial_weight(layer)
    # Under shuffling, the batch means explain at most about one row's share of the variance.
    between = (batch_counts * (batch_means - mean) ** 2).sum(0) / (count * var)
    between_limit = MAX_BETWEEN_BATCHES + BETWEEN_BATCHES_MARGIN / rows
    checks = {
        "not finite": not np.isfinite(mean_drift + variance_drift + var).all(),
        "frozen": drifts and layer._frozen,
        "too few updates": drifts and initial > MAX_INITIAL_WEIGHT,
        "dropout": drifts and not _drift(layer, with_dropout, live)[2],
        "unshuffled": _root_mean_square(between[live]) > between_limit,
        "high momentum": layer.window is None and (layer.momentum or 0) > MAX_MOMENTUM,
    }
    checks["stale"] = drifts and not any(checks.values())
    checks["small batches"] = values < FEW_VALUES
    checks["dead channels"] = not live.all()
    checks["no running statistics"] = layer.running_mean is None
    findings = [finding for finding, applies in checks.items() if applies]
    if checks["not finite"]:  # the other checks mean nothing on inf or NaN
        findings = ["not finite"]
    dead = int((~live).sum())
    return LayerReport(mean_drift, variance_drift, values, dead, initial, tuple(findings))


def _drift(layer: BatchNorm, batches: Array, live: Array) -> tuple[float, float, bool]:
    """The drifts in mean and variance, and whether either is more than sampling explains."""
    if layer.running_mean is None or layer.running_var is None:
        return 0.0, 1.0, False
    mean, var, _ = merged_statistics(batches)
    running_mean = layer.running_mean.detach().cpu().numpy().astype(float64)
    running_var = layer.running_var.detach().cpu().numpy().astype(float64)
    shift = _root_mean_square(((running_mean - mean) / np.sqrt(var + layer.eps))[live])
    stretch = _root_mean_square(np.log((running_var + layer.eps) / (var + layer.eps))[live])
    # Both sides are samples: the data, and running statistics that average about (2 - f) / f
    # batches at a momentum f. Their sizes are in rows, since an image's pixels are correlated.
    f = 0.0
    if layer.window is None and layer.momentum is not None:
        f = layer.momentum
    total_rows = max(batches[:, 3].sum(0).min(), 1)
    noise = math.sqrt((1 + f / (2 - f) * len(batches)) / total_rows)
    mean_drifts = shift > MAX_MEAN_DRIFT + MEAN_NOISE_MARGIN * noise
    variance_drifts = stretch > MAX_LOG_VARIANCE_DRIFT + VARIANCE_NOISE_MARGIN * noise
    return shift, float(np.exp(stretch)), mean_drifts or variance_drifts


def _initial_weight(layer: BatchNorm) -> float:
    if layer.num_batches_tracked is None or layer._measured:
        return 0.0
    steps = layer.num_batches_tracked.item()
    if layer.momentum is None or layer.window is not None:
        return float(steps == 0)  # the first batch overwrites
    return (1 - layer.momentum) ** steps


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt((values**2).sum() / max(values.size, 1)))
