"""The tape: one call of a function, as a list of steps over numbered buffers."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tinynet.core.dtypes import DType, Shape
from tinynet.core.graph import Storage

_CONTAINERS = (list, tuple, dict)


class Buffer(NamedTuple):
    """A piece of memory. Its `kind` says where a replay finds it.

    ==========  ==============================================================================
    temporary   New memory of `size` bytes; or, once it has a `source`, that offset in the arena
    input       The call's tensor number `source`
    state       The array `source`, which outlives the call: a parameter's, for one
    constant    The array `source`, which belongs to the tape
    ==========  ==============================================================================
    """

    kind: str
    size: int = 0
    source: Any = None
    storage: Storage | None = None  # of the tensor whose state it is
    gpu: int | None = None  # that holds it


class Ref(NamedTuple):
    """An array, by its place in a buffer. The offset and the strides are in bytes."""

    buffer: int
    offset: int
    shape: Shape
    strides: Shape
    dtype: DType


@dataclass(frozen=True)
class Key:
    """The random key that a call draws as its number `draw`, counting from 0."""

    draw: int

    def __str__(self) -> str:
        return f"key{self.draw}"


class Made(NamedTuple):
    """A new tensor that the call hands out. Those of one `number` are one object."""

    number: int
    ref: Ref
    storage: int  # the same for views of one another, though others may share their buffer too


@dataclass(frozen=True)
class Given:
    """The input at `position`, handed out again."""

    position: int

    def __str__(self) -> str:
        return f"in{self.position}"


@dataclass(frozen=True)
class Kept:
    """A tensor that outlives the call, handed out as it is."""

    id: int

    def __str__(self) -> str:
        return "an existing tensor"


class Store(NamedTuple):
    """An assignment in Python, such as that of a gradient, to the slot at `address`."""

    address: tuple[int, Any]
    path: str
    value: Any


class Step(NamedTuple):
    """A call of `function`, with a Ref for each array and a Key for each key."""

    name: str
    function: Any  # None for "return", and where args begin with a Formula
    args: tuple[Any, ...]
    refs: tuple[Ref, ...]  # all its arrays
    writes: tuple[Ref, ...]  # those that it may change
    kind: str = "kernel"  # C++ or CUDA; "callback" or "live", as in core/capture.py; or "return"
    returns: Any = None  # what it returned when recorded
    line: str = ""  # of the user's code

    @property
    def hands_over(self) -> bool:
        """Whether Python gets tensors here. Then the first of `args` is a list of Stores."""
        return self.kind in ("live", "return")


@dataclass(frozen=True)
class Tape:
    """Steps in order, and the buffers that they name. Print one to read it."""

    steps: list[Step]
    buffers: list[Buffer]
    arena_size: int = 0
    preparations: tuple[Any, ...] = ()  # of constants that follow from weights; see inference.py

    @property
    def gpu(self) -> int | None:
        """The GPU that it uses, if any. The arena is there."""
        return next((buffer.gpu for buffer in self.buffers if buffer.gpu is not None), None)

    def with_steps(self, steps: list[Step]) -> "Tape":
        return replace(self, steps=steps)

    def is_temporary(self, ref: Ref) -> bool:
        return self.buffers[ref.buffer].kind == "temporary"

    def __str__(self) -> str:
        return str(Printer(self))


def leaves(value: Any, kind: Any) -> list[Any]:
    """Each instance of `kind` in `value`, looking inside lists, tuples and dicts."""
    if isinstance(value, kind):
        return [value]
    found = []
    if isinstance(value, _CONTAINERS):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, kind):
                found.append(item)
            elif isinstance(item, _CONTAINERS):
                found += leaves(item, kind)
    return found


def replaced(value: Any, kind: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `value`, with ``change(x)`` for each of its leaves x of `kind`."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        result = copy.copy(value)
        result.update({key: replaced(item, kind, change) for key, item in value.items()})
        return result
    if not isinstance(value, _CONTAINERS):
        return value
    items = [replaced(item, kind, change) for item in value]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)


_SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "eq": "==", "ne": "!=", "lt": "<", "le": "<=",
    "gt": ">", "ge": ">=",
}  # fmt: skip


class Printer:
    """A tape as text. A buffer's name starts as its kind does: t0, in0, s0, c0."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._numbers: dict[str, dict[int, int]] = {}

    def __str__(self) -> str:
        return "\n".join(line for step in self._tape.steps for line in self._lines(step))

    def _lines(self, step: Step) -> list[str]:
        if step.hands_over:
            stores = [f"{store.path} = {self._text(store.value)}" for store in step.args[0]]
            if step.kind == "return":
                return [*stores, f"return {self._text(step.args[1])}"]
            return [*stores, f"python {step.name}()"]
        if step.function is None:
            formula, *rest = step.args
            value = self._formula(formula)
            value = f"{rest[0]}({value})" if step.name == "reduce" else value
            divisor = f" / {rest[1]}" if step.name == "reduce" and rest[1] != 1 else ""
            return [f"{self._text(rest[-1])} = {value}{divisor}"]
        is_exact = len(step.writes) < len(step.refs)
        read = [x for x in step.refs if not (is_exact and x in step.writes)]
        call = f"{step.name}({', '.join(map(self._text, read))})"
        results = ", ".join(map(self._text, step.writes)) if is_exact else ""
        results = self._text(step.returns) if isinstance(step.returns, Key) else results
        return [f"{results} = {call}" if results else call]

    def _formula(self, formula: Any) -> str:
        bare = [self._text(x) for x in formula.operands]
        wrapped = list(bare)  # in brackets, where an operator would need them
        for number, (name, slots) in enumerate(formula.steps):
            if name in _SIGNS:
                text = f"{wrapped[slots[0]]} {_SIGNS[name]} {wrapped[slots[1]]}"
            else:
                text = ", ".join(bare[slot] for slot in slots)
                text = text if name == "copy" else f"{name}({text})"
            slot = len(bare)
            if sum(later.count(slot) for _, later in formula.steps[number:]) > 1 and len(text) > 40:
                text = f"{name}(...)"  # shared parts could double the length at every step
            bare.append(text)
            wrapped.append(f"({text})" if name in _SIGNS else text)
        return bare[-1]

    def _text(self, value: Any) -> str:
        if isinstance(value, Made):
            return self._text(value.ref)
        if isinstance(value, Ref):
            return self._name(value) + str([*value.shape])
        if isinstance(value, Given | Kept | Key):
            return str(value)
        if isinstance(value, list | tuple):
            return ", ".join(map(self._text, value))
        if isinstance(value, dict):
            return ", ".join(f"{key}: {self._text(item)}" for key, item in value.items())
        return f"{value:.6g}" if isinstance(value, float) and math.isfinite(value) else repr(value)

    def _name(self, ref: Ref) -> str:
        buffer = self._tape.buffers[ref.buffer]
        if buffer.kind == "input":
            return f"in{buffer.source}"
        numbers = self._numbers.setdefault(buffer.kind, {})
        name = f"{buffer.kind[0]}{numbers.setdefault(ref.buffer, len(numbers))}"
        is_placed = buffer.kind == "temporary" and buffer.source is not None
        return f"{name}@{buffer.source}" if is_placed else name
