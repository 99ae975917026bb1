"""From traces to a graph with a free batch axis.

In a trace, ``x.size(0)`` is an integer like any other. So the model is traced at several batch
sizes and the traces are laid side by side: what differs between them must follow the batch size.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinynet.autograd.declaring import OPS
from tinynet.core import devices
from tinynet.core.dtypes import int64
from tinynet.core.tensor import Tensor
from tinynet.io import checkpoints
from tinynet.layers.module import Module
from tinynet.layers.tracing import Step, Trace, Value, example_inputs, switched

try:
    from tinynet.onnx.builder import BATCH, Builder, Size, Symbol
    from tinynet.onnx.translations import TRANSLATIONS
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'tinynet.onnx needs the onnx package: run `pip install onnx`, or `pip install ".[onnx]"` '
        "in a checkout of tinynet.",
        name="onnx",
    ) from error

_BATCH_SIZES = (2, 3, 7, 1)  # the first two fix each rule, and the rest test it


def export(model: Module, example_input: Any, path: checkpoints.Path) -> None:
    """Write `model`, as it computes in eval mode, to an ONNX file.

    `example_input` is a tensor or a tuple of them. The first axis of each is the batch, which
    may have any size in the file; the other axes are fixed. Whatever cannot be exported
    faithfully raises a ValueError that names the op and its line.

    The file's input is called "input", and its output "output". Several are numbered, from
    "input_0" and "output_0".

    >>> import onnxruntime
    >>> tn.onnx.export(nn.Linear(2, 4), tn.zeros(1, 2), "model.onnx")
    >>> session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    >>> session.run(None, {"input": np.ones((100, 2), np.float32)})[0].shape
    (100, 4)
    """
    inputs = example_inputs("export", model, example_input)
    path = checkpoints.checked_path("export", path)
    lengths = {len(x) for x in inputs if x.ndim}
    if not inputs[0].ndim or len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            "export: the inputs must have a batch of one size, not 0, on their first axis, "
            f"but their shapes are {[x.shape for x in inputs]}"
        )
    with switched(model, training=False):
        traces = _traces(model, inputs)
    content = _Translator(model, traces).translated().SerializeToString()
    checkpoints.write_atomically(path, content)


def _traces(model: Module, inputs: tuple[Tensor, ...]) -> dict[int, Trace]:
    given, traces = len(inputs[0]), {}
    example = Trace(model, inputs)
    for size in dict.fromkeys([*_BATCH_SIZES, given]):
        batch = tuple(x[np.arange(size) % given] if x.ndim else x for x in inputs)
        try:
            trace = example if size == given else Trace(model, batch)
        except (IndexError, ValueError) as error:
            if size == 1:  # batch statistics, for one, need two rows
                continue
            raise ValueError(
                f"export: the batch axis must be free, but the model fails on {size} rows: {error}"
            ) from error
        traces[size] = trace
        if trace.leaks:
            raise ValueError(
                f"export: the model takes values out of a tensor ({trace.leaks[0]}), and the file "
                "would hold those of the example for ever. Keep to tensor ops, such as tn.where."
            )
        if trace.gaps:
            raise ValueError(f"export: {trace.gaps[0]}. Make a new tensor instead, as with tn.cat.")
        if not trace.outputs:
            raise TypeError(
                "export: the model must return tensors, alone or in tuples, lists or dicts, "
                f"but returned a {type(trace.returned).__name__}"
            )
    return traces


def _needed(trace: Trace) -> list[Step]:
    """The steps that lead from the inputs to the outputs."""
    wanted, steps = set(trace.outputs), []
    for step in reversed(trace.steps):
        if not wanted.isdisjoint(step.results):
            wanted.update(step.reads)
            steps.append(step)
    return steps[::-1]


def _is_arange(array: Any) -> bool:
    return np.array_equal(array.ravel(), np.arange(array.size))


class _Translator:
    """Each method takes what the traces hold at one place, and gives the one thing they mean."""

    def __init__(self, model: Module, traces: dict[int, Trace]) -> None:
        self.title = type(model).__name__
        self.batches = list(traces)
        self.traces = list(traces.values())
        self.builder = Builder()
        self.symbols: dict[tuple[Value, ...], Symbol] = {}
        self.names = {
            id(x): name for name, x in (*model.named_parameters(), *model.named_buffers())
        }

    def translated(self) -> Any:
        count = len(self.traces[0].inputs)
        for i, values in enumerate(zip(*(trace.inputs for trace in self.traces), strict=True)):
            self.symbols[values] = self.symbol("input" if count == 1 else f"input_{i}", values)
            self.builder.inputs.append(self.symbols[values])
        paths = [_needed(trace) for trace in self.traces]
        outlines = [[step.name for step in path] for path in paths]
        for batch, outline in zip(self.batches, outlines, strict=True):
            if outline != outlines[0]:
                raise ValueError(
                    f"export: the model runs other ops on {batch} rows than on {self.batches[0]}. "
                    "A file cannot loop over the batch or branch on its size."
                )
        for steps in zip(*paths, strict=True):
            origin = self.builder.origin = f"{steps[0].name}, at {steps[0].line}"
            try:
                self.step(steps)
            except (TypeError, ValueError) as error:
                raise ValueError(f"export: cannot export {origin}: {error}") from None
        try:
            outputs = self.merged([trace.outputs for trace in self.traces])
        except ValueError as error:
            raise ValueError(f"export: cannot export what the model returns: {error}") from None
        return self.builder.model(self.title, outputs)

    def step(self, steps: Sequence[Step]) -> None:
        name = steps[0].name
        if name not in TRANSLATIONS:  # an in-place form computes what its op does
            name = name.removesuffix("_")
        if name not in TRANSLATIONS:
            raise ValueError("it has no translation to ONNX. Write it in other ops.")
        # A translation takes the op's leading arguments. Any others must have their defaults.
        count = len(inspect.signature(TRANSLATIONS[name]).parameters) - 1
        parameters = list(inspect.signature(OPS[name]).parameters.values())
        values = [self.merged([step.arguments[p.name] for step in steps]) for p in parameters]
        for parameter, value in zip(parameters[count:], values[count:], strict=True):
            if parameter.name != "inplace" and value != parameter.default:
                raise ValueError(f"its argument {parameter.name} has no translation to ONNX")
        if len({len(step.results) for step in steps}) > 1:
            raise ValueError("the number of its results depends on the batch size")
        results = list(zip(*(step.results for step in steps), strict=True))
        self.builder.results = [self.symbol("", result) for result in results]
        names = TRANSLATIONS[name](self.builder, *values[:count])
        if isinstance(names, str):
            names = [names]
        for result, label in zip(results, names, strict=True):
            self.symbols[result] = self.symbol(label, result)

    def symbol(self, name: str, values: Sequence[Value]) -> Symbol:
        if len({(len(value.shape), value.dtype) for value in values}) > 1:
            raise ValueError(
                "a tensor's type or number of axes depends on the batch size, as after squeeze() "
                "without a dim"
            )
        return Symbol(name, self.merged([value.shape for value in values]), values[0].dtype)

    def merged(self, items: Sequence[Any]) -> Any:
        first = items[0]
        if all(type(item) is type(first) for item in items):
            if isinstance(first, Value):
                values = tuple(items)
                if values not in self.symbols:
                    self.symbols[values] = self.constant(values)
                return self.symbols[values]
            if isinstance(first, slice):
                return slice(*self.merged([(s.start, s.stop, s.step) for s in items]))
            if isinstance(first, list | tuple):
                if len(set(map(len, items))) == 1:
                    return type(first)(map(self.merged, zip(*items, strict=True)))
            elif all(item == first or repr(item) == repr(first) == "nan" for item in items):
                return first
            elif type(first) is int:
                slope = (items[1] - first) // (self.batches[1] - self.batches[0])
                offset = first - slope * self.batches[0]
                if list(items) == [slope * batch + offset for batch in self.batches]:
                    return Size(slope, offset)
        shown = [f"{len(item)} items" if isinstance(item, list | tuple) else item for item in items]
        raise ValueError(
            f"at batch sizes {self.batches} it involves {shown}, but only whole numbers of the "
            "form a * batch + b can follow the batch size"
        )

    def constant(self, values: Sequence[Value]) -> Symbol:
        """A tensor that does not depend on the input's values, though its shape may."""
        if any(value.constant is None for value in values):
            raise ValueError("which tensor it reads depends on the batch size")
        g, x = self.builder, self.symbol("", values)
        constants: list[Any] = [value.constant for value in values]
        arrays = [devices.transfer(constant, devices.CPU) for constant in constants]
        grows = [isinstance(size, Size) for size in x.shape]
        # If it only repeats along the axes that follow the batch, one slice of it is enough.
        first_slice = tuple(slice(0, 1) if free else slice(None) for free in grows)
        seed = arrays[0][first_slice]
        has_only_batch_axis = [size for size in x.shape if size != 1] == [BATCH]
        if all(np.array_equal(a, np.broadcast_to(seed, a.shape), equal_nan=True) for a in arrays):
            label = self.names.pop(id(values[0].tensor()), None)
            name = g.constant(seed, label and f"model.{label}")
            if any(grows):
                name = g("Expand", name, g.ints(x.shape))
        elif has_only_batch_axis and all(_is_arange(a) for a in arrays):
            counted = g("Range", *(g.cast(bound, int64) for bound in (0, BATCH, 1)))
            name = g.reshape(g.converted(counted, x.dtype), x.shape)
        else:
            raise ValueError(
                "it reads a tensor that changes from call to call but is not computed from the "
                "input, such as random numbers, or state that forward updates"
            )
        return Symbol(name, x.shape, x.dtype)
