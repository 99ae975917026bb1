"""A pass for inference: work on the weights alone is done once, and again when they change."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.compiling.fusion import Formula
from tinynet.compiling.tape import Buffer, Ref, Step, Tape, leaves, replaced
from tinynet.core.dtypes import Array, float64
from tinynet.cpu import library

# The kernels whose arguments begin (x, weight, bias, y), and the weight's axis for y's features.
_FEATURE_AXES = {"conv2d": 0, "matmul": 1}


def prepare_weights(tape: Tape) -> Tape:
    """Fold each BatchNorm into the layer before it, and pack the convolutions' filters.

    It leaves a tape alone that may change the weights itself.

    >>> model = tn.compile(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)).eval())
    >>> with tn.no_grad():
    ...     outputs = [model(tn.ones(4, 2)) for _ in range(3)]
    >>> print(tn.compiling.prepare_weights(model.recorded))
    t0[4, 3] = matmul(in0[4, 2], c0[2, 3], c1[3])
    t1[4, 3] = t0[4, 3]
    return t1[4, 3]
    """
    writes_state = any(not tape.is_temporary(ref) for step in tape.steps for ref in step.writes)
    if writes_state or any(step.kind == "live" for step in tape.steps):
        return tape
    steps, buffers, preparations = list(tape.steps), list(tape.buffers), []
    users = defaultdict(list)
    for number, step in enumerate(steps):
        for ref in step.refs:
            users[ref.buffer].append(number)

    def are_weights(refs: Any) -> bool:
        """Whether they are tensors' own memory, whose changes are counted."""
        return all(buffers[ref.buffer].storage for ref in leaves(refs, Ref))

    for number, layer in enumerate(steps):
        if layer.name not in _FEATURE_AXES or not are_weights(layer.args[1:3]):
            continue
        *others, last = users[layer.args[3].buffer]
        norm = steps[last]
        folds = others == [number] and _follows(norm, layer) and are_weights(norm.args[2:6])
        if folds or layer.name == "conv2d":
            preparations.append(Preparation(layer, norm if folds else None, buffers))
            steps[number] = preparations[-1].step
        if folds:
            steps[last] = _rest_of(norm)
    return replace(tape, steps=steps, buffers=buffers, preparations=tuple(preparations))


def _follows(norm: Step, layer: Step) -> bool:
    """Whether `norm` is a BatchNorm with stored statistics, over the features of `layer`."""
    if norm.name != "batch_norm_forward":
        return False
    x, _, mean, *_, (_, groups, _, lanes), _, _, measures, _ = norm.args
    if x != layer.args[3] or measures or len(x.shape) != (4 if layer.name == "conv2d" else 2):
        return False
    return groups == 1 and mean.shape == (lanes,) == x.shape[1:2]  # axis 1 is innermost in memory


def _rest_of(norm: Step) -> Step:
    """The residual and the ReLU of a BatchNorm that has been folded away."""
    x, residual, *_, relu, _, y = norm.args
    operands = (x, 0.0) if residual is None else (x, 0.0, residual)
    steps = [("copy", (0,)) if residual is None else ("add", (0, 2))]
    if relu:
        steps.append(("maximum", (len(operands), 1)))
    return Formula(operands, tuple(steps), x.dtype).step("map", y)


class Preparation:
    """A layer's new `step`. This adds its constants to `buffers`, and keeps them up to date."""

    def __init__(self, layer: Step, norm: Step | None, buffers: list[Buffer]) -> None:
        def array(ref: Ref) -> Array:  # of a temporary, only the shape is needed
            owner = buffers[ref.buffer].source if buffers[ref.buffer].storage else np.zeros(1)
            return library.kernels.view(owner, *ref[1:])

        def constant(values: Array) -> Ref:
            buffers.append(Buffer("constant", source=values))
            return Ref(len(buffers) - 1, 0, values.shape, values.strides, values.dtype)

        args, statistics = list(layer.args), norm and (*norm.args[2:6], norm.args[7])
        self.storages = [buffers[x.buffer].storage for x in leaves((args[1:3], statistics), Ref)]
        self._x, self._weight, self._bias, self._y, *self._settings = replaced(args[:6], Ref, array)
        self._statistics, self._axis = replaced(statistics, Ref, array), _FEATURE_AXES[layer.name]
        self._changes = -1
        self._packed = self._new_weight = self._new_bias = None
        if layer.name == "conv2d" and (size := self._pack(self._weight, None)):
            self._packed = library.kernels.empty((size,), self._weight.dtype)
            args[6] = constant(self._packed)
        elif norm:
            self._new_weight = dispatch.copy(self._weight)
            args[1] = constant(self._new_weight)
        if norm:
            self._new_bias = library.kernels.empty(self._y.shape[1:2], self._weight.dtype)
            args[2] = constant(self._new_bias)
        self.step = layer._replace(args=tuple(args), refs=tuple(leaves(args, Ref)))

    def refresh(self, always: bool = False) -> None:
        changes = sum(storage.version + storage.unwatched for storage in self.storages)
        if changes != self._changes or always:
            weight = self._folded() if self._statistics else self._weight
            if self._packed is not None:
                self._pack(weight, self._packed)
            self._changes = changes

    def _pack(self, weight: Array, out: Array | None) -> int:
        return library.kernels.pack_filters(self._x, weight, self._y, *self._settings, out)

    def _folded(self) -> Array:
        mean, var, scale, shift, eps = self._statistics
        factor = dispatch.map("a / sqrt(b + c)", _or(scale, 1), var, eps, dtype=float64)
        inputs = _or(self._bias, 0), mean, factor, _or(shift, 0)
        dispatch.map("(a - b) * c + d", *inputs, out=self._new_bias)
        factor = factor.reshape(-1, *[1] * (self._weight.ndim - self._axis - 1))
        out = dispatch.copy(self._weight) if self._new_weight is None else self._new_weight
        return dispatch.map("mul", self._weight, factor, out=out)


def _or(array: Array | None, default: float) -> Array | float:
    return default if array is None else array
