"""The tracer: one call of a model, written down as a list of ops. Folding and export read it."""

import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tinynet.autograd.declaring import OPS, full_name
from tinynet.core.devices import is_array
from tinynet.core.dtypes import Array, DType, Shape
from tinynet.core.graph import Storage
from tinynet.core.modes import mode, no_grad, observe, unobserved
from tinynet.core.tensor import Tensor, tensors_in
from tinynet.layers.module import Module
from tinynet.ops.importing import as_tensor


@dataclass(eq=False)
class Value:
    """What a tensor held at one moment. A write in place gives the tensor a new Value."""

    shape: Shape
    dtype: DType
    storage: Storage
    version: int
    tensor: "weakref.ref[Tensor]"
    constant: Array | None = None  # a copy of the elements, unless they depend on the model's input


class Step(NamedTuple):
    """One op. Values stand in for its tensors."""

    name: str
    arguments: dict[str, Any]
    reads: list[Value]
    results: list[Value]
    module: Module | None  # whose method called it
    line: str
    run: Callable[..., Any] | None = None  # the op's body


class Trace:
    """The ops of ``model(*inputs)``.

    `leaks` lists where values that depend on the input left tinynet's ops, after which the
    model could do anything with them. `gaps` lists reads that no step's result accounts for.
    """

    def __init__(self, model: Callable[..., Any], inputs: tuple[Any, ...]) -> None:
        self.steps: list[Step] = []
        self.leaks: list[str] = []
        self.gaps: list[str] = []
        self._values: dict[int, Value] = {}  # by the id of the tensor
        self._writers: dict[Storage, str] = {}  # the last op to fill it from the input
        self._classes: dict[type, type] = {}
        try:
            with no_grad():
                copies = [x.detach().clone() for x in tensors_in(inputs)]  # it may write to them
                self.inputs = [self._follow(x, "the input") for x in copies]
                with observe(self._record):
                    self.returned = model(*with_tensors(inputs, iter(copies)))
            self.outputs = [self._read(x) for x in tensors_in(self.returned)]
        finally:
            for value in self._values.values():
                if (x := value.tensor()) is not None and isinstance(x, _Watched):
                    x.__class__ = type(x).__bases__[1]
            self._classes.clear()  # they refer to the trace

    def _record(self, name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if getattr(run, "__name__", None) == name and full_name(run) in OPS:
            name = full_name(run)
            bound = inspect.signature(OPS[name]).bind(*args, **kwargs)
            bound.apply_defaults()
            given = bound.arguments
        else:
            name, given = f"the Function {name}", {"args": tensors_in(args)}
        step, count = self._started(name, given, run), len(self.leaks)
        returned = run(*args, **kwargs)
        self.leaks[count:] = [f"{name}, at {line}" for line in self.leaks[count:]]
        self._finish(step, tensors_in(returned))
        return returned

    def _started(self, name: str, given: dict[str, Any], run: Any = None) -> Step:
        """The step for a call that is about to be made, so far without results."""
        reads: list[Value] = []

        def noted(item: Any) -> Any:
            if isinstance(item, Tensor) or is_array(item):
                reads.append(self._read(item if isinstance(item, Tensor) else as_tensor(item)))
                return reads[-1]
            if isinstance(item, slice):
                return slice(*map(noted, (item.start, item.stop, item.step)))
            if isinstance(item, list | tuple | range):
                return (tuple if isinstance(item, tuple) else list)(map(noted, item))
            if isinstance(item, dict):
                return {key: noted(value) for key, value in item.items()}
            return item.item() if isinstance(item, np.generic) else item

        callers = (frame.f_locals.get("self") for frame in _frames())
        module = next((caller for caller in callers if isinstance(caller, Module)), None)
        return Step(name, noted(given), reads, [], module, user_line(), run)

    def _finish(self, step: Step, results: list[Tensor]) -> None:
        self.steps.append(step)
        if any(value.constant is None for value in step.reads):
            step.results.extend(self._follow(x, step.name) for x in results)
            if not results:
                self.leaks.append(f"{step.name}, at {step.line}")

    def shown(self, x: Tensor) -> Array:
        """What tinynet's own code gets for ``x.array`` between ops, if x depends on the input."""
        return vars(x)["array"]

    def _note(self, x: Tensor, constant: Array | None = None) -> Value:
        storage = x._storage
        value = Value(x.shape, x.dtype, storage, storage.version, weakref.ref(x), constant)
        self._values[id(x)] = value
        return value

    def _follow(self, x: Tensor, writer: str) -> Value:
        """Note that x depends on the input, and watch for its values being read."""
        if not isinstance(x, _Watched):
            kind = type(x)
            if kind not in self._classes:
                self._classes[kind] = type(kind.__name__, (_Watched, kind), {"_trace": self})
            x.__class__ = self._classes[kind]
        self._writers[x._storage] = writer
        return self._note(x)

    def _read(self, x: Tensor) -> Value:
        value, storage = self._values.get(id(x)), x._storage
        is_known = value is not None and value.tensor() is x and value.storage is storage
        if value is not None and is_known and value.version == storage.version:
            return value
        if storage in self._writers:
            self.gaps.append(
                f"at {user_line()}, a tensor is read after {self._writers[storage]} wrote to its "
                "memory through another tensor"
            )
            return self._follow(x, self._writers[storage])
        return self._note(x, x.array.copy())


class _Watched:
    """Mixed into tensors for as long as a trace lasts, so that plain ones pay nothing for it."""

    _trace: Trace

    @property
    def array(self) -> Array:
        if mode.observer is not None:
            if _package(sys._getframe(1)) == "tinynet":
                return self._trace.shown(self)  # type: ignore[arg-type]
            self._trace.leaks.append(user_line())
        return vars(self)["array"]

    @array.setter
    def array(self, array: Array) -> None:
        self._trace.leaks.append(user_line())
        vars(self)["array"] = array

    def _read(self) -> Array:
        self._trace.leaks.append(user_line())  # inside an op too, which may take a tensor as a size
        return vars(self)["array"]

    def __reduce_ex__(self, protocol: Any) -> Any:
        self._trace.leaks.append(user_line())
        return object.__new__, (type(self).__bases__[1],), Tensor.__getstate__(self)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        with unobserved(mode.grad_enabled):  # printing is no leak
            return super().__repr__()


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame := frame and frame.f_back:
        yield frame


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]


def user_line() -> str:
    """The file and line of the nearest caller outside tinynet."""
    ours = ("tinynet", "numpy", "contextlib", "copy")
    lines = (f"{f.f_code.co_filename}:{f.f_lineno}" for f in _frames() if _package(f) not in ours)
    return next(lines, "an unknown line")


def example_inputs(caller: str, model: Module, example: Any) -> tuple[Any, ...]:
    """`example` as a tuple of arguments: tensors, alone or in lists, tuples and dicts."""
    if not isinstance(model, Module):
        raise TypeError(f"{caller}: expected a Module, but got {type(model).__name__}")
    place = next((parameter.device for parameter in model.parameters()), None)
    refusal = (
        f"{caller}: the example must be an input or a tuple of inputs, such as "
        "tn.zeros(1, 3, 32, 32), but got {!r}"
    )

    def converted(item: Any) -> Any:
        if isinstance(item, int):
            raise TypeError(refusal.format(example))
        if isinstance(item, dict):
            return {key: converted(value) for key, value in item.items()}
        if isinstance(item, list | tuple) and tensors_in(item):
            return _like(item, map(converted, item))
        return item if isinstance(item, Tensor | None) else as_tensor(item, device=place)

    inputs = tuple(map(converted, example if isinstance(example, tuple) else (example,)))
    if not tensors_in(inputs):
        raise TypeError(refusal.format(example))
    return inputs


def with_tensors(item: Any, tensors: Iterator[Tensor]) -> Any:
    """`item`'s structure around other `tensors`."""
    if isinstance(item, dict):
        return {key: with_tensors(value, tensors) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return _like(item, (with_tensors(part, tensors) for part in item))
    return None if item is None else next(tensors)


def _like(original: Any, items: Iterator[Any]) -> Any:
    return getattr(original, "_make", type(original))(items)  # a named tuple has _make


@contextmanager
def switched(model: Module, training: bool) -> Iterator[None]:
    """Put `model` in this mode for a while, then give each of its modules its own mode back."""
    before = [(module, module.training) for module in model.modules()]
    model.train(training)
    try:
        yield
    finally:
        for module, was_training in before:
            module.training = was_training
