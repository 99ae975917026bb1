"""From traces to a graph.

In a trace, ``x.size(0)`` is an integer like any other. So the traces at several sizes are laid side
by side: what differs between them must follow the free axes.
"""

import inspect
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tinynet.autograd.declaring import OPS
from tinynet.core.random import get_rng_state
from tinynet.core.tensor import Tensor, wrap
from tinynet.layers.tracing import Step, Trace, Value
from tinynet.onnx import constants
from tinynet.onnx.builder import Builder, Symbol
from tinynet.onnx.probing import Probe
from tinynet.onnx.sealing import SealedTrace
from tinynet.onnx.sizes import Size
from tinynet.onnx.translations import TRANSLATIONS, Translation

Values: TypeAlias = tuple[Value, ...]  # one tensor, in each trace
_UNTRANSLATED = "it has no translation to ONNX. Write it in other ops."


class Translator:
    """Each method takes what the traces hold at one place, and gives the one thing they mean."""

    def __init__(self, probes: Sequence[Probe], names: dict[int, str]) -> None:
        self.sizes = [probe.sizes for probe in probes]
        self.names = names  # of the model's own tensors, by id
        self.builder = Builder()
        self.symbols: dict[Values, Symbol] = {}
        self.sources: dict[Value, Step] = {}
        self.origins: dict[Value, int] = {}

    def define(self, values: Values, name: str) -> Symbol:
        symbol = self.symbols[values] = self.symbol(name, values)
        self.builder.note_axes(symbol)
        return symbol

    def run(self, traces: Sequence[SealedTrace], is_inside_op: bool = False) -> list[Symbol]:
        """Translate the traces, whose inputs have been defined. Returns their outputs."""
        for trace in traces:
            self.sources |= trace.sources
            self.origins |= trace.origins
        paths = [_needed(trace) for trace in traces]
        outlines = [[step.name for step in path] for path in paths]
        for sizes, outline in zip(self.sizes, outlines, strict=True):
            if outline != outlines[0]:
                raise ValueError(
                    f"{'it' if is_inside_op else 'export: the model'} runs other ops at {sizes} "
                    f"than at {self.sizes[0]}. A file cannot loop over a free axis or branch on "
                    "its size."
                )
        origin = self.builder.origin
        try:
            for steps in zip(*paths, strict=True):
                if not is_inside_op:
                    origin = self.builder.origin = f"{steps[0].name}, at {steps[0].line}"
                self.step(steps)
            origin = "what the model returns"
            return self.merged([trace.outputs for trace in traces])
        except (TypeError, ValueError) as error:
            if is_inside_op:
                raise
            raise ValueError(f"export: cannot export {origin}: {error}") from None

    def step(self, steps: Sequence[Step]) -> None:
        """Use the op's translation. If there is none, or it gives up, translate what it calls."""
        name = steps[0].name
        arguments = self.merged([step.arguments for step in steps])
        if len({len(step.results) for step in steps}) > 1:
            raise ValueError("the number of its results depends on a free axis")
        results = list(zip(*(step.results for step in steps), strict=True))
        expected = [self.symbol("", result) for result in results]
        self.builder.results = expected
        if name not in TRANSLATIONS:
            names = self.descended(steps, expected)
        else:
            try:
                names = _applied(TRANSLATIONS[name], self.builder, name, arguments)
            except (TypeError, ValueError) as refusal:
                try:
                    names = self.descended(steps, expected)
                except (TypeError, ValueError):
                    raise refusal from None
        for result, label in zip(results, names, strict=True):
            self.define(result, label)

    def descended(self, steps: Sequence[Step], expected: list[Symbol]) -> list[str]:
        traces = [_inside(step) for step in steps]
        outer = zip(*(step.reads for step in steps), strict=True)
        inner = zip(*(trace.inputs for trace in traces), strict=True)
        for read, values in zip(outer, inner, strict=True):
            self.symbols[values] = self.symbols[read]
        outputs = self.run(traces, is_inside_op=True)
        if [y.shape for y in outputs] != [y.shape for y in expected]:
            raise ValueError(_UNTRANSLATED)
        return [self.builder.cast(y, z.dtype) for y, z in zip(outputs, expected, strict=True)]

    def symbol(self, name: str, values: Sequence[Value]) -> Symbol:
        if len({(len(value.shape), value.dtype) for value in values}) > 1:
            raise ValueError(
                "a tensor's type or number of axes depends on the size of a free axis, as after "
                "squeeze() without a dim"
            )
        return Symbol(name, self.merged([tuple(value.shape) for value in values]), values[0].dtype)

    def merged(self, items: Sequence[Any]) -> Any:
        first = items[0]
        if all(type(item) is type(first) for item in items):
            if isinstance(first, Value):
                if tuple(items) not in self.symbols:
                    self.constant(tuple(items))
                return self.symbols[tuple(items)]
            if isinstance(first, slice):
                return slice(*self.merged([(s.start, s.stop, s.step) for s in items]))
            if isinstance(first, dict):
                return {key: self.merged([item.get(key) for item in items]) for key in first}
            if isinstance(first, list | tuple):
                if len(set(map(len, items))) == 1:
                    return type(first)(map(self.merged, zip(*items, strict=True)))
            elif all(item == first or repr(item) == repr(first) == "nan" for item in items):
                return first
            elif type(first) is int:
                return Size(tuple(items))
        shown = [f"{len(item)} items" if isinstance(item, list | tuple) else item for item in items]
        raise ValueError(
            f"it involves {', '.join(dict.fromkeys(map(str, shown)))} as the input changes, but "
            "only whole numbers can follow a free axis"
        )

    def constant(self, wanted: Values) -> None:
        """Define a tensor that does not depend on the input's values.

        If it follows a free axis, so do the ops that made it, which are translated in turn.
        """
        pending = [wanted]  # no recursion, since the chain may be long
        while pending:
            values = pending[-1]
            if any(value.constant is None for value in values):
                raise ValueError("which tensor it reads depends on a free axis")
            steps = self.following_steps(values)
            reads = zip(*(step.reads for step in steps), strict=True)
            if missing := [read for read in reads if read not in self.symbols]:
                pending += missing
            elif pending.pop() in self.symbols:
                continue
            elif steps:
                self.step(steps)
            else:
                label = self.names.pop(id(values[0].tensor()), None)
                arrays: list[Any] = [value.constant for value in values]
                x = self.symbol("", values)
                self.define(values, constants.written(self.builder, x, arrays, label))

    def following_steps(self, values: Values) -> list[Step]:
        """The step that made a constant, in each trace, if it follows a free axis."""
        steps = [self.sources[value] for value in values if value in self.sources]
        if len(steps) < len(values) or len({(s.name, len(s.reads)) for s in steps}) > 1:
            return []
        first: Any = values[0].constant
        is_fixed = len({self.origins[value] for value in values}) == 1 and all(
            np.array_equal(first, value.constant, equal_nan=True)  # type: ignore[arg-type]
            for value in values
        )
        return [] if is_fixed else steps


def _needed(trace: Trace) -> list[Step]:
    """The steps that lead from the inputs to the outputs."""
    wanted, steps = set(trace.outputs), []
    for step in reversed(trace.steps):
        if not wanted.isdisjoint(step.results):
            wanted.update(step.reads)
            steps.append(step)
    return steps[::-1]


def _applied(translation: Translation, g: Builder, name: str, given: dict[str, Any]) -> list[str]:
    """Call a translation with the arguments that it takes. The rest must have their defaults."""
    _, *taken = inspect.signature(translation).parameters.values()
    keywords = {p.name: given[p.name] for p in taken if p.kind is p.KEYWORD_ONLY}
    leading = list(given)[: len(taken) - len(keywords)]
    for key, value in given.items():
        is_taken = key in (*leading, *keywords, "inplace")
        if not is_taken and value != inspect.signature(OPS[name]).parameters[key].default:
            raise ValueError(f"its argument {key} has no translation to ONNX")
    names = translation(g, *(given[key] for key in leading), **keywords)
    return [names] if isinstance(names, str) else names


def _inside(step: Step) -> SealedTrace:
    """The trace of an op's body. No value may matter to it, so blank tensors will do."""
    if step.name not in OPS or step.run is None:
        raise ValueError(_UNTRANSLATED)
    body = step.run
    if step.name.endswith("_"):  # an in-place form computes what its op does
        body = OPS.get(step.name.removesuffix("_"), body)
    blanks = tuple(wrap(np.full(x.shape, x.dtype.kind == "f", x.dtype)) for x in step.reads)
    state = get_rng_state().tolist()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the model's own call has given them
            trace = SealedTrace(partial(_called, step, body), blanks, {})
    except Exception:  # it took the seal for an array
        raise ValueError(_UNTRANSLATED) from None
    if get_rng_state().tolist() != state:
        raise ValueError("it draws random numbers, even in eval mode")
    if trace.leaks or trace.gaps:
        raise ValueError(_UNTRANSLATED)
    return trace


def _called(step: Step, body: Any, *tensors: Tensor) -> Any:
    remaining = iter(tensors)

    def filled(item: Any) -> Any:
        if isinstance(item, slice):
            return slice(*map(filled, (item.start, item.stop, item.step)))
        if isinstance(item, list | tuple):
            return type(item)(map(filled, item))
        if isinstance(item, dict):
            return {key: False if key == "inplace" else filled(x) for key, x in item.items()}
        return next(remaining) if isinstance(item, Value) else item

    call = inspect.signature(OPS[step.name]).bind_partial()
    call.arguments.update(filled(step.arguments))
    return body(*call.args, **call.kwargs)
