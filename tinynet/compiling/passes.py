"""Passes that follow the buffers' lives: dropping dead steps, and planning the memory."""

from collections import defaultdict
from dataclasses import replace

from tinynet.compiling.tape import Ref, Step, Tape

_ALIGNMENT = 64  # bytes: a cache line


def drop_dead_steps(tape: Tape) -> Tape:
    """Drop the kernels that only write temporaries that no later step reads.

    >>> step = tn.compile(lambda x: [x.exp(), x.sin()][0])
    >>> for _ in range(3):
    ...     y = step(tn.ones(3))
    >>> print(tn.compiling.drop_dead_steps(step.recorded))
    t0[3] = exp(in0[3])
    return t0[3]
    """
    needed: set[int] = set()
    kept = []
    for step in reversed(tape.steps):
        matters = [ref.buffer in needed or not tape.is_temporary(ref) for ref in step.writes]
        if step.kind != "kernel" or any(matters):
            kept.append(step)
            needed.update(ref.buffer for ref in step.refs)
    return tape.with_steps(kept[::-1])


def place_in_arena(tape: Tape) -> Tape:
    """Give each temporary an offset in one arena. It frees that place after its last step.

    Those that are handed out as tensors stay outside, since the caller may keep them. So do
    those on the CPU, if the tape uses a GPU.

    >>> step = tn.compile(lambda x: x @ x @ x @ x @ x)
    >>> for _ in range(3):
    ...     y = step(tn.ones(4, 4))
    >>> tn.compiling.place_in_arena(step.recorded).arena_size  # three temporaries, in two places
    128
    """
    first: dict[int, int] = {}
    last, handed_out, gpu = {}, set(), tape.gpu
    for number, step in enumerate(tape.steps):
        for ref in filter(tape.is_temporary, step.refs):
            first.setdefault(ref.buffer, number)
            last[ref.buffer] = number
            if step.hands_over or tape.buffers[ref.buffer].gpu != gpu:
                handed_out.add(ref.buffer)
    born, dead = defaultdict(list), defaultdict(list)
    for buffer in first.keys() - handed_out:
        born[first[buffer]].append(buffer)
        dead[last[buffer]].append(buffer)

    buffers, arena = list(tape.buffers), _Arena()
    for number in range(len(tape.steps)):
        if spent := _overwritable(tape, tape.steps[number], born[number], dead[number]):
            buffers[born[number].pop()] = buffers[spent.buffer]
            dead[number].remove(spent.buffer)
        for buffer in born[number]:
            buffers[buffer] = buffers[buffer]._replace(source=arena.take(buffers[buffer].size))
        for buffer in dead[number]:
            arena.free(buffers[buffer].source, buffers[buffer].size)
    return replace(tape, buffers=buffers, arena_size=arena.size)


def _overwritable(tape: Tape, step: Step, born: list[int], dead: list[int]) -> Ref | None:
    """An operand that is read here for the last time, and lies just as this map's result does."""
    if step.name != "map" or not born:
        return None
    *operands, result = step.refs
    for x in operands:
        is_alike = x[1:] == result[1:] and tape.buffers[x.buffer] == tape.buffers[result.buffer]
        if is_alike and x.buffer in dead and all(y == x or y.buffer != x.buffer for y in operands):
            return x
    return None


class _Arena:
    def __init__(self) -> None:
        self.size = 0
        self._ends: dict[int, int] = {}  # of each gap, by its start
        self._starts: dict[int, int] = {}  # and the other way round

    def take(self, size: int) -> int:
        """The start of the smallest gap that holds `size`, or else of new room at the end."""
        size = _rounded(size)
        fitting = [(end - start, start) for start, end in self._ends.items() if end - start >= size]
        start = min(fitting)[1] if fitting else self._starts.get(self.size, self.size)
        if start in self._ends:
            del self._starts[end := self._ends.pop(start)]
            if start + size < end:
                self._ends[start + size], self._starts[end] = end, start + size
        self.size = max(self.size, start + size)
        return start

    def free(self, start: int, size: int) -> None:
        end = start + _rounded(size)
        start, end = self._starts.pop(start, start), self._ends.pop(end, end)  # with its neighbours
        self._ends[start], self._starts[end] = end, start


def _rounded(size: int) -> int:
    return max(-(-size // _ALIGNMENT), 1) * _ALIGNMENT
