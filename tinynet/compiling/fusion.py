"""Fusing element-wise steps: a formula moves into the steps that read its result."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from tinynet import cpu
from tinynet.compiling.tape import Ref, Step, Tape, replaced
from tinynet.core.dtypes import Array, DType, Shape
from tinynet.cpu import library
from tinynet.dispatch.programs import FUNCTIONS

Steps = tuple[tuple[str, tuple[int, ...]], ...]
_MOST_ARRAYS = 9  # that the interpreter reads in one pass
_MOST_STEPS = 48
_ALL_OUTSIDE = -1  # stands for every buffer but the temporaries, since those may overlap


class Formula(NamedTuple):
    """Each step is a function's name, and its arguments: operands first, then earlier steps."""

    operands: tuple[Ref | float, ...]
    steps: Steps
    computed: DType

    def code(self) -> cpu.Code | None:
        return _encoded(self.steps, len(self.operands), (), self.computed)

    def step(self, name: str, *rest: Any) -> Step:
        """A "map" into an array, or a "reduce" of a kind, by a divisor, into an array."""
        arrays = [x for x in self.operands if type(x) is Ref]
        return Step(name, None, (self, *rest), (*arrays, rest[-1]), (rest[-1],))


_encoded = lru_cache(maxsize=1024)(cpu.compile)


def formula_step(name: str, args: tuple[Any, ...]) -> Step:
    """A call of the kernel "map" or "reduce", with its code read back into a Formula."""
    if name == "map":
        code, constants, computed, _, inputs, *rest = args
    else:
        code, constants, computed, inputs, *rest = args
    operands = (*inputs, *constants)
    return Formula(operands, _decoded(code, len(operands), computed), computed).step(name, *rest)


@lru_cache(maxsize=1024)
def _decoded(code: bytes, operand_count: int, computed: DType) -> Steps:
    names, steps = library.kernels.function_names(computed), []
    holds = dict(enumerate(range(operand_count)))  # what is in each of the interpreter's slots
    for start in range(0, len(code), 5):
        function, *slots, target = code[start : start + 5]
        arity = FUNCTIONS[names[function]].arity
        steps.append((names[function], tuple(holds[slot] for slot in slots[:arity])))
        holds[target] = operand_count + len(steps) - 1
    return tuple(steps)


def kernel_arguments(step: Step, array_for: Callable[[Ref], Array]) -> tuple[Any, ...]:
    """For the kernel of a step that has a Formula."""
    formula, *rest, out = step.args
    operands = tuple([array_for(x) if type(x) is Ref else x for x in formula.operands])
    dtype = [out.dtype] if step.name == "map" else []
    return (*formula.code(), *dtype, operands, *rest, array_for(out))


def fuse_maps(tape: Tape) -> Tape:
    """Compute a result inside the maps and reductions that read it, if that repeats no work.

    >>> step = tn.compile(lambda x: (2 * x).exp().sum())
    >>> for _ in range(3):
    ...     total = step(tn.ones(3))
    >>> print(tn.compiling.fuse_maps(step.recorded))
    t0[1] = sum(exp(2 * in0[3]))
    return t0[]
    """
    tape = _without_overwrites(tape)
    steps: list[Step | None] = list(tape.steps)
    users, writers = defaultdict(list), defaultdict(list)  # of each buffer, in order

    def place(ref: Ref) -> int:
        return (
            ref.buffer
            if tape.buffers[ref.buffer].kind in ("temporary", "constant")
            else _ALL_OUTSIDE
        )

    for number, step in enumerate(tape.steps):
        for buffer in {ref.buffer for ref in step.refs}:
            users[buffer].append(number)
        for buffer in {place(ref) for ref in step.writes}:
            writers[buffer].append(number)
        if step.kind == "live":
            writers[_ALL_OUTSIDE].append(number)

    def is_intact(ref: Ref, start: int, end: int) -> bool:
        """Whether `ref` holds in step `end` what it did in step `start`."""
        writes = writers[place(ref)]
        return bisect_right(writes, start) >= bisect_left(writes, end)

    def overwrites_input(step: Step) -> bool:
        """A map may write over an operand only if each element lands where it came from."""
        (out,) = step.writes
        return any(place(x) == place(out) and x != out for x in step.refs)

    for number, source in enumerate(steps):
        if source is None or source.name != "map":
            continue
        formula, result = source.args
        if not tape.is_temporary(result) or writers[result.buffer] != [number]:
            continue
        arrays = [x for x in formula.operands if isinstance(x, Ref)]
        readers = {i: user for i in users[result.buffer] if i > number and (user := steps[i])}
        if any(reader.name not in ("map", "reduce") for reader in readers.values()):
            continue
        if _repeats_work(source, list(readers.values())):
            continue
        fused = {i: new for i, reader in readers.items() if (new := _inlined(source, reader))}
        if len(fused) < len(readers) or any(map(overwrites_input, fused.values())):
            continue
        if all(is_intact(x, number, i) for x in arrays for i in readers):
            steps[number] = None
            for i, step in fused.items():
                steps[i] = step
            for x in arrays:
                users[x.buffer] += fused
    return tape.with_steps([step for step in steps if step is not None])


def _without_overwrites(tape: Tape) -> Tape:
    """Give a map that overwrites a whole temporary a new one, so that ``x.relu_()`` fuses too."""
    steps, buffers = [], list(tape.buffers)
    renamed: dict[int, int] = {}
    started: set[int] = set()
    shown = {ref.buffer for step in tape.steps if step.kind == "live" for ref in step.refs}

    def current(value: Any) -> Any:
        return replaced(value, Ref, lambda x: x._replace(buffer=renamed.get(x.buffer, x.buffer)))

    for original in tape.steps:
        step = original
        if any(ref.buffer in renamed for ref in step.refs):
            args, refs, writes, returns = current((step.args, step.refs, step.writes, step.returns))
            step = step._replace(args=args, refs=refs, writes=writes, returns=returns)
        if step.name == "map" and (out := original.writes[0]).buffer in started:
            is_whole = math.prod(out.shape) * out.dtype.itemsize == buffers[out.buffer].size
            if is_whole and tape.is_temporary(out) and out.buffer not in shown:
                renamed[out.buffer] = len(buffers)
                buffers.append(buffers[out.buffer])
                step = step.args[0].step("map", current(out))
        started.update(ref.buffer for ref in original.writes)
        steps.append(step)
    return replace(tape, steps=steps, buffers=buffers)


def _repeats_work(source: Step, readers: list[Step]) -> bool:
    formula, result = source.args
    if [name for name, _ in formula.steps] == ["copy"]:
        return False
    evaluations = 0
    for reader in readers:
        arrays = reader.refs
        size = max(math.prod(x.shape) for x in arrays)
        evaluations += size * len({x for x in arrays if x.buffer == result.buffer})
    return evaluations > math.prod(result.shape)


def _inlined(source: Step, reader: Step) -> Step | None:
    """`reader`, computing the result of `source` where it used to read it. None if it cannot."""
    (inner, result), (outer, *rest) = source.args, reader.args
    is_test = FUNCTIONS[inner.steps[-1][0]].gives == "bool"
    if inner.computed != outer.computed or not (is_test or result.dtype == inner.computed):
        return None  # storing the result would have rounded it

    # A term is an operand, or a step's number. Equal ones are shared.
    operands: dict[Any, Any] = {}
    steps: dict[tuple[str, tuple[Any, ...]], int] = {}

    def operand(x: Ref | float) -> Any:
        key = x if isinstance(x, Ref) else repr(x)
        operands.setdefault(key, x)
        return key

    def evaluate(formula: Formula, terms: list[Any]) -> Any:
        for name, slots in formula.steps:
            step = name, tuple(terms[slot] for slot in slots)
            terms.append(step[1][0] if name == "copy" else steps.setdefault(step, len(steps)))
        return terms[-1]

    terms = []
    for x in outer.operands:
        if not (isinstance(x, Ref) and x.buffer == result.buffer):
            terms.append(operand(x))
            continue
        viewed = _viewed(inner.operands, result, x)
        # A reduction takes its length from its arrays.
        if viewed is None or (reader.name == "reduce" and not any(type(y) is Ref for y in viewed)):
            return None
        terms.append(evaluate(inner, [operand(y) for y in viewed]))
    last = evaluate(outer, terms)
    if last != len(steps) - 1:
        steps["copy", (last,)] = len(steps)
    slots = {term: slot for slot, term in enumerate([*operands, *steps.values()])}
    program = tuple((name, tuple(slots[term] for term in arguments)) for name, arguments in steps)
    formula = Formula(tuple(operands.values()), program, outer.computed)
    is_small = len(steps) <= _MOST_STEPS and sum(type(x) is Ref for x in operands) <= _MOST_ARRAYS
    return formula.step(reader.name, *rest) if is_small and formula.code() else None


def _viewed(operands: tuple[Any, ...], whole: Ref, part: Ref) -> list[Any] | None:
    """`operands`, which give `whole`, each cut and turned as `part` is from `whole`."""
    arrays = [x for x in operands if isinstance(x, Ref)]
    if part == whole and all(x.shape == whole.shape for x in arrays):
        return list(operands)
    axes = _merged_axes([whole, *arrays], whole.shape)

    def position(offset: int) -> list[int] | None:
        found = []
        for _, (stride, *_) in axes:
            index, offset = divmod(offset, stride)
            found.append(index)
        return None if offset else found

    strides = [
        stride if size > 1 else 0 for size, stride in zip(part.shape, part.strides, strict=True)
    ]
    if part.dtype != whole.dtype or min([*strides, *whole.strides], default=0) < 0:
        return None
    positions = [
        at for x in (part.offset - whole.offset, *strides) if (at := position(x)) is not None
    ]
    if len(positions) <= len(strides):  # one of them falls between the elements
        return None
    first, *moves = positions
    for axis, (length, _) in enumerate(axes):
        reach = sum(move[axis] * (size - 1) for move, size in zip(moves, part.shape, strict=True))
        if not 0 <= first[axis] <= first[axis] + reach < length:  # it wraps around to another row
            return None

    def moved(number: int, x: Ref) -> Ref:
        own = [steps[number] for _, steps in axes]
        offset, *steps = (sum(map(int.__mul__, at, own)) for at in positions)
        return Ref(x.buffer, x.offset + offset, part.shape, tuple(steps), x.dtype)

    views = {x: moved(number, x) for number, x in enumerate(arrays, 1)}
    return [views[x] if isinstance(x, Ref) else x for x in operands]


def _merged_axes(arrays: list[Ref], shape: Shape) -> list[tuple[int, Shape]]:
    """Each long axis with every array's stride, outermost first, and merged where all agree."""
    columns = []
    for x in arrays:
        own = [stride if size > 1 else 0 for size, stride in zip(x.shape, x.strides, strict=True)]
        columns.append([0] * (len(shape) - len(own)) + own)
    axes: list[tuple[int, Shape]] = []
    for strides, length in sorted(
        zip(zip(*columns, strict=True), shape, strict=True), reverse=True
    ):
        if length == 1:
            continue
        if axes and axes[-1][1] == tuple(stride * length for stride in strides):
            length *= axes.pop()[0]
        axes.append((length, strides))
    return axes
