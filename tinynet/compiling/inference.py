"""A pass for inference: work on the weights alone is done once, and again when they change."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.compiling.fusion import Formula
from tinynet.compiling.tape import Buffer, Ref, Step, Tape, leaves, replaced
from tinynet.core.dtypes import Array, float64
from tinynet.core.graph import Storage
from tinynet.cpu import library

# For the kernels that take a weight and a bias: the axis of output features in the weight and in y.
_FEATURE_AXES = {"conv2d": (0, 1), "matmul": (1, 1)}


class Preparation:
    """`run` fills some constants from the weights in `storages`."""

    def __init__(self, run: Callable[[], Any], storages: list[Storage]) -> None:
        self.run, self.storages = run, storages
        self._versions: list[int] | None = None

    def refresh(self) -> None:
        versions = [storage.version for storage in self.storages]
        if versions != self._versions:
            self.run()
            self._versions = versions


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
    weights, steps = _Weights(tape), list(tape.steps)
    users = defaultdict(list)
    for number, step in enumerate(steps):
        for ref in step.refs:
            users[ref.buffer].append(number)
    for number, step in enumerate(steps):
        if step.name not in _FEATURE_AXES or not weights.are_fixed(step.args[1:3]):
            continue
        later = users[step.args[3].buffer][1:]
        if (
            len(later) == 1
            and _follows(steps[later[0]], step)
            and weights.are_fixed(steps[later[0]].args[2:6])
        ):
            steps[number], steps[later[0]] = weights.folded(step, steps[later[0]])
        if step.name == "conv2d":
            steps[number] = weights.packed(steps[number])
    return replace(
        tape, steps=steps, buffers=weights.buffers, preparations=(*weights.preparations,)
    )


def _follows(norm: Step, layer: Step) -> bool:
    """Whether `norm` is a BatchNorm, with stored statistics, over the features that `layer` makes."""
    if norm.name != "batch_norm_forward":
        return False
    x, _, mean, *_, sizes, _, _, measures, _ = norm.args
    is_along_features = (
        len(x.shape) == (4 if layer.name == "conv2d" else 2)
        and sizes[1] == 1
        and x.strides[1] == x.dtype.itemsize
    )
    return (
        x == layer.args[3]
        and not measures
        and is_along_features
        and mean.shape == (sizes[3],) == x.shape[1:2]
    )


class _Weights:
    def __init__(self, tape: Tape) -> None:
        self.buffers = list(tape.buffers)
        self.preparations: list[Preparation] = []
        self._sources: dict[int, list[Storage]] = {}  # of each new constant

    def are_fixed(self, refs: Any) -> bool:
        """Whether they are tensors' own memory, whose changes are counted."""
        return all(self.buffers[ref.buffer].storage for ref in leaves(refs, Ref))

    def _array(self, ref: Ref) -> Array:
        source = self.buffers[ref.buffer].source  # None for a temporary, which gives only a shape
        return library.kernels.view(
            source if isinstance(source, np.ndarray) else np.zeros(1), *ref[1:]
        )

    def _prepare(self, run: Callable[[], Any], reads: Any, *results: Array) -> list[Ref]:
        """Refs to `results`, which `run` fills from the refs in `reads`."""
        storages = []
        for number, *_ in leaves(reads, Ref):
            storages += self._sources.get(number) or [self.buffers[number].storage]
        self.preparations.append(Preparation(run, storages))
        refs = []
        for array in results:
            self._sources[len(self.buffers)] = storages
            refs.append(Ref(len(self.buffers), 0, array.shape, array.strides, array.dtype))
            self.buffers.append(Buffer("constant", source=array))
        return refs

    def folded(self, layer: Step, norm: Step) -> tuple[Step, Step]:
        """`layer` with the BatchNorm in its weights, and a map for what else `norm` did."""
        x, residual, *statistics, _, eps, relu, _, y = norm.args
        reads = [*layer.args[1:3], *statistics]
        weight, bias, mean, var, scale, shift = replaced(reads, Ref, self._array)
        new_weight, new_bias = dispatch.copy(weight), dispatch.copy(mean, dtype=weight.dtype)
        axis = _FEATURE_AXES[layer.name][0]

        def fold() -> None:
            factor = dispatch.map("a / sqrt(b + c)", _or(scale, 1), var, eps, dtype=float64)
            dispatch.map(
                "mul", weight, factor.reshape(-1, *[1] * (weight.ndim - axis - 1)), out=new_weight
            )
            dispatch.map("(a - b) * c + d", _or(bias, 0), mean, factor, _or(shift, 0), out=new_bias)

        args = (layer.args[0], *self._prepare(fold, reads, new_weight, new_bias), *layer.args[3:])
        operands: list[Any] = [x, 0.0] if residual is None else [x, 0.0, residual]
        steps = [("copy", (0,)) if residual is None else ("add", (0, 2))]
        if relu:
            steps.append(("maximum", (len(operands), 1)))
        rest = Formula(tuple(operands), tuple(steps), x.dtype).step("map", y)
        return _with_args(layer, args), rest

    def packed(self, convolution: Step) -> Step:
        x, weight, bias, y, window, groups, _ = convolution.args
        call = (*map(self._array, (x, weight, y)), window, groups)
        pack = library.kernels.pack_filters
        if not (size := pack(*call, None)):
            return convolution
        filters = library.kernels.empty((size,), weight.dtype)
        (ref,) = self._prepare(lambda: pack(*call, filters), weight, filters)
        return _with_args(convolution, (x, weight, bias, y, window, groups, ref))


def _or(array: Array | None, default: float) -> Array | float:
    return default if array is None else array


def _with_args(step: Step, args: tuple[Any, ...]) -> Step:
    return step._replace(args=args, refs=tuple(leaves(args, Ref)))
