"""Folding BatchNorm into the layer before it, for inference."""

import copy
import warnings
from collections import defaultdict
from typing import Any

from tinynet.core.graph import Storage
from tinynet.core.tensor import Tensor, tensors_in
from tinynet.dispatch.batch_norm import features
from tinynet.layers.batch_norm.fusion import is_plain
from tinynet.layers.batch_norm.layer import BatchNorm
from tinynet.layers.convolution import (
    Conv1d,
    Conv2d,
    Conv3d,
    ConvTranspose1d,
    ConvTranspose2d,
    ConvTranspose3d,
)
from tinynet.layers.linear import Linear
from tinynet.layers.module import Model, Module, Parameter
from tinynet.layers.shapes import Identity
from tinynet.layers.tracing import Step, Trace, Value, example_inputs

# For each op, its layer, and the axis of its output that has a bias for each position.
_LAYERS = {
    "linear": (Linear, -1),
    "conv1d": (Conv1d, -2),
    "conv2d": (Conv2d, -3),
    "conv3d": (Conv3d, -4),
    "conv_transpose1d": (ConvTranspose1d, -2),
    "conv_transpose2d": (ConvTranspose2d, -3),
    "conv_transpose3d": (ConvTranspose3d, -4),
}

# How far folding may move an output. It is loose, since it looks for a wrong fold, not rounding.
_RELATIVE_TOLERANCE = 0.01  # of the output's largest value
_ABSOLUTE_TOLERANCE = 1e-4


class Folded(Identity):
    """What is left of a BatchNorm after folding: its residual and activation, if it had them."""

    def __init__(self, activation: str | None) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, input: Tensor, mask: None = None, residual: Tensor | None = None) -> Tensor:
        if mask is not None:
            raise ValueError("a folded BatchNorm takes no mask; fold with an example that has one")
        output = input if residual is None else input + residual
        return output.relu() if self.activation else output


def fold_batch_norm(model: Model, example_input: Any) -> Model:
    """A copy of `model` in eval mode, with each BatchNorm merged into the layer that feeds it.

    That layer is a Linear or a convolution, transposed or not, and becomes::

        scale = norm.weight / sqrt(norm.running_var + norm.eps)
        weight = scale * weight
        bias = scale * (bias - norm.running_mean) + norm.bias

    The pairs are found by running `example_input`, an input or a tuple of arguments, through the
    copy. A pair is left alone if anything else uses either layer, or the value between them.

    >>> model, x = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4)), tn.randn(8, 2)
    >>> folded = nn.fold_batch_norm(model, x[:1])
    >>> list(folded.state_dict())
    ['0.weight', '0.bias']
    >>> tn.allclose(folded(x), model.eval()(x), atol=1e-5)
    True
    """
    inputs = example_inputs("fold_batch_norm", model, example_input)
    folded = copy.deepcopy(model).eval()
    folded.zero_grad()
    # The calls are made on a second copy, in case forward leaves something behind in the model.
    probe = copy.deepcopy(folded)
    twins: dict[Module, Any] = dict(zip(probe.modules(), folded.modules(), strict=True))
    trace = Trace(probe, inputs)
    if trace.leaks:
        warnings.warn(
            f"fold_batch_norm: nothing was folded. The model reads a tensor's values "
            f"({trace.leaks[0]}), so another input could use its layers in another way.",
            stacklevel=2,
        )
        return folded
    for layer, norm in _pairs(trace):
        if layer in twins and norm in twins:
            _fold(twins[layer], twins[norm])
    _check(trace.returned, Trace(copy.deepcopy(folded), inputs).returned)
    return folded


def _pairs(trace: Trace) -> list[tuple[Any, Any]]:
    """Each layer and BatchNorm that are only ever used as one unit."""
    makers = {value: step for step in trace.steps for value in step.results}
    readers: dict[Value | Storage, list[Step]] = defaultdict(list)
    for step in trace.steps:
        for value in step.reads:
            readers[value].append(step)
            readers[value.storage].append(step)
    units: dict[tuple[Any, Any], set[int]] = defaultdict(set)
    for step in trace.steps:
        if step.name != "batch_norm" or step.arguments["input"] not in makers:
            continue
        between = step.arguments["input"]
        maker = makers[between]
        # Folding changes this value, so no other op may read it and nothing may still hold it.
        is_private = len(readers[between]) == 1 and between.tensor() is None
        if is_private and _can_fold(maker, step):
            units[maker.module, step.module] |= {id(maker), id(step)}
    returned = {value.storage for value in trace.outputs}
    pairs = []
    for (layer, norm), steps in units.items():
        tensors = [*layer.parameters(), *layer.buffers(), *norm.parameters(), *norm.buffers()]
        storages = {x._storage for x in tensors}
        users = {id(step) for storage in storages for step in readers[storage]}
        if storages.isdisjoint(returned) and users <= steps:
            pairs.append((layer, norm))
    return pairs


def _can_fold(maker: Step, norm: Step) -> bool:
    if maker.name not in _LAYERS or maker.module is None or not isinstance(norm.module, BatchNorm):
        return False
    kind, axis = _LAYERS[maker.name]
    shape, given = maker.results[0].shape, norm.arguments
    return (
        is_plain(maker.module, kind)
        and is_plain(norm.module, BatchNorm)
        and getattr(norm.module.normalize, "__module__", "").startswith("tinynet.")
        and not given["training"]
        and given["mask"] is None
        and features(shape, given["axis"])[0] == (len(shape) + axis,)
    )


def _fold(layer: Any, norm: Any) -> None:
    def wide(x: Tensor | None, default: float = 0) -> Any:
        return default if x is None else x.detach().double()

    spread = wide(norm.running_var) + norm.eps
    scale = spread.rsqrt().masked_fill(spread == 0, 0) * wide(norm.weight, 1)
    bias = (wide(layer.bias) - wide(norm.running_mean)) * scale + wide(norm.bias)
    weight = layer.weight.detach().clone()
    if getattr(layer, "transposed", False):  # its filters are (in, out / groups, ...)
        per_group = scale.reshape(layer.groups, 1, -1).expand(-1, len(weight) // layer.groups, -1)
        weight.mul_(per_group.reshape(*weight.shape[:2], *[1] * (weight.ndim - 2)))
    else:
        weight.mul_(scale.reshape(-1, *[1] * (weight.ndim - 1)))
    learns = layer.weight.requires_grad
    layer.weight, layer.bias = Parameter(weight, learns), Parameter(bias.to(weight.dtype), learns)
    # Turn the BatchNorm object itself into a Folded, since the model may refer to it anywhere.
    remainder = Folded(norm.activation).eval()
    norm.__class__ = Folded
    norm.__dict__ = vars(remainder)


def _check(expected: Any, found: Any) -> None:
    """A trace cannot see everything, such as a forward that asks whether a layer has a bias."""
    for before, after in zip(tensors_in(expected), tensors_in(found), strict=True):
        if before.is_floating_point() and before.numel():
            size = before.where(before.isfinite(), 0).abs().max().item()
            tolerance = _RELATIVE_TOLERANCE * size + _ABSOLUTE_TOLERANCE
            if ((after - before).abs() > tolerance).any():
                raise RuntimeError(
                    "fold_batch_norm: folding changed the output for the example. Does forward "
                    "draw random numbers, or look inside its layers rather than call them?"
                )
