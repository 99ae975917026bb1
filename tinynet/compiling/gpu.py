"""Tapes that use a GPU: their range checks share a wait, and they replay as prepared launches."""

import inspect
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.compiling.records import Record
from tinynet.compiling.replay import Replay
from tinynet.compiling.tape import Key, Ref, Step, Tape
from tinynet.core import gpus
from tinynet.core.dtypes import Array, DType, Shape
from tinynet.cuda.indexing import first_positions
from tinynet.cuda.launch import THREADS


def share_waits(tape: Tape) -> Tape:
    """Test many ranges with one wait, and run a check itself only if that found a fault.

    A test is put off until a step would show outside the call, which no bad index can harm before.
    It then takes in the later checks whose values are ready, as those of the inputs always are.
    """

    def is_check(step: Step) -> bool:
        if step.name != "python check_range":
            return False
        return tape.buffers[step.refs[0].buffer].gpu is not None and 0 not in step.refs[0].shape

    def shows(step: Step) -> bool:
        return step.kind != "kernel" or not all(map(tape.is_temporary, step.writes))

    def may_change(step: Step, check: Step) -> bool:
        (x,) = check.refs
        may_overlap = tape.buffers[x.buffer].kind == "state" and shows(step)
        return step.kind == "live" or may_overlap or x.buffer in [y.buffer for y in step.writes]

    steps: list[Step] = []
    waiting: list[Step] = []
    ahead = {number: step for number, step in enumerate(tape.steps) if is_check(step)}
    for number, step in enumerate(tape.steps):
        if number in ahead:
            waiting.append(ahead.pop(number))
            continue
        if not is_check(step) and any(shows(step) or may_change(step, x) for x in waiting):
            ready = [
                ahead.pop(later)
                for later, check in [*ahead.items()]
                if not any(may_change(x, check) for x in tape.steps[number:later])
            ]
            steps += [_test_of(waiting + ready), *map(_on_suspicion, waiting)]
            waiting = []
        steps.append(_on_suspicion(step) if is_check(step) else step)
    return tape.with_steps(steps)


def _test_of(checks: list[Step]) -> Step:
    calls = []
    for check in checks:
        args, kwargs, _ = check.args
        call = inspect.signature(dispatch.check_range).bind(*args, **kwargs)
        call.apply_defaults()
        calls.append(call.args[1:])
    refs = tuple([check.refs[0] for check in checks])
    return Step("wait for ranges", first_positions, tuple(calls), refs, (), "callback")


def _on_suspicion(check: Step) -> Step:
    return check._replace(name="if suspect: check_range")


class GpuReplay(Replay):
    """Each launch picks its arguments out of one list, in which a call fills in the addresses."""

    _calls: list[Any]  # each a function, its first arguments, and perhaps what picks the rest

    def __init__(self, record: Record, tape: Tape) -> None:
        self._blank: list[Any] = []  # that list, with all that is the same in every call
        self._values: list[Any] = []
        self._addresses: list[tuple[int, int, int]] = []  # a slot there, a place and an offset
        self._views: list[tuple[Any, ...]] = []  # likewise, with a shape, strides and type
        self._key_slots: dict[Key, int] = {}
        self._gpu, self._is_suspect = tape.gpu, False
        super().__init__(record, tape)

    def _allocator(self, gpu: int | None) -> Callable[[Shape, DType], Array]:
        return super()._allocator(gpu) if gpu is None else gpus.ndarray

    def _viewer(self) -> Callable[..., Array]:
        on_host = super()._viewer()

        def view(owner: Any, offset: int, shape: Shape, strides: Shape, dtype: DType) -> Array:
            if type(owner) is gpus.ndarray:
                return gpus.ndarray(shape, dtype, owner.data + offset, strides)
            return on_host(owner, offset, shape, strides, dtype)

        return view

    def __call__(self, inputs: list[Any]) -> Any:
        if gpus.has_several and self._gpu != gpus.current():
            with gpus.using(self._gpu):
                return super().__call__(inputs)
        return super().__call__(inputs)

    def _run(self, memory: list[Any]) -> None:
        values = self._values = self._blank.copy()
        for slot, place, offset in self._addresses:
            values[slot] = np.uint64(memory[place].data.ptr + offset)
        for slot, place, offset, shape, strides, dtype in self._views:
            values[slot] = gpus.ndarray(shape, dtype, memory[place].data + offset, strides)
        self._is_suspect = False
        try:
            for function, args, *picks in self._calls:
                if not picks:
                    function(*args)
                elif args:  # a launch's grid and block
                    function(*args, picks[0](values))
                else:
                    function(*picks[0](values))
        finally:
            self._values = []

    def _call(self, step: Step) -> Any:
        if step.name.startswith("launch "):
            launcher, blocks, *args = step.args
            slots = [self._slot(x, as_address=True) for x in args]
            return launcher.function, ((blocks,), (THREADS,)), itemgetter(*slots)
        if step.name.startswith("cupy "):
            return step.function, (), itemgetter(*map(self._slot, step.args))
        if step.function is first_positions:
            calls = [(self._slot(x), *settings) for x, *settings in step.args]
            return self._test, (calls,)
        if step.name.startswith("if suspect"):
            return self._check, (step,)
        if step.kind == "callback":
            return self._callback, (step,)
        if step.kind == "kernel":
            return self._on_host, (step,)
        return super()._call(step)

    def _slot(self, value: Any, as_address: bool = False) -> int:
        slot = len(self._blank)
        if isinstance(value, Key):
            slot = self._key_slots.setdefault(value, slot)
        elif isinstance(value, bytes):
            value = np.frombuffer(value, f"V{len(value)}")
        elif isinstance(value, Ref):
            place, layout = self._locate(value)
            if place is None:
                value = self._value(value)
            elif as_address:
                self._addresses.append((slot, place, layout[0]))
            else:
                self._views.append((slot, place, *layout))
        self._blank.append(value)
        return slot

    def _callback(self, step: Step) -> None:
        super()._callback(step)
        if isinstance(step.returns, Key) and step.returns in self._key_slots:
            self._values[self._key_slots[step.returns]] = np.uint64(self._keys[step.returns])

    def _test(self, calls: list[tuple[Any, ...]]) -> None:
        if gpus.checks_indices:
            checks = [(self._values[slot], *settings) for slot, *settings in calls]
            self._is_suspect |= first_positions(checks) != [x.size for x, *_ in checks]

    def _check(self, step: Step) -> None:
        if self._is_suspect:
            self._callback(step)

    def _on_host(self, step: Step) -> None:
        """Work on the CPU is rare here, so its arrays are made afresh."""
        self._kernels.replay([super()._call(step)], [], [])

    def _window(self, ref: Ref) -> Array:
        return self._value(ref)
