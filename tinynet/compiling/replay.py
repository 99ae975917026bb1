"""Turning a tape into a list of calls, which C++ makes one after the other."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tinynet.compiling.fusion import kernel_arguments
from tinynet.compiling.inference import count_changes
from tinynet.compiling.records import Record
from tinynet.compiling.tape import (
    Buffer,
    Given,
    Kept,
    Key,
    Made,
    Ref,
    Step,
    Store,
    Tape,
    leaves,
    replaced,
)
from tinynet.core import gpus
from tinynet.core.checks import InputError
from tinynet.core.dtypes import Array, int64, uint8
from tinynet.core.graph import Storage
from tinynet.core.tensor import Tensor, wrap
from tinynet.cpu import library

_NOWHERE = np.zeros(1)  # where windows point until their first replay


class Replay:
    """A tape, ready to run. It serves one thread at a time, and holds no memory between calls.

    The arrays that kernels get are *windows*. They are made once, and moved over the call's own
    memory before each replay: the arena, then the tensors that are handed out, then the inputs.
    """

    def __init__(self, record: Record, tape: Tape) -> None:
        self._record, self._tape = record, tape
        self._kernels = getattr(
            library.kernels, "real", library.kernels
        )  # another thread may record
        handed = [x for step in tape.steps if step.hands_over for x in leaves(step.args, Made)]
        made = sorted(set(handed))
        used = {ref.buffer for step in tape.steps for ref in step.refs if tape.is_temporary(ref)}
        own = sorted(i for i in used if tape.buffers[i].source is None)
        pieces = [
            Buffer("temporary", tape.arena_size, gpu=tape.gpu),
            *[tape.buffers[i] for i in own],
        ]
        self._pieces = [(self._allocator(x.gpu), (x.size,)) for x in pieces]
        self._view = self._viewer()
        self._places = {buffer: place for place, buffer in enumerate(own, 1)}
        self._storages = range(max([x.storage + 1 for x in made], default=0))
        self._made = []
        for _, ref, storage in made:
            if (buffer := tape.buffers[ref.buffer]).kind == "input":
                storage = len(self._storages) + buffer.source
            self._made.append((buffer, *self._locate(ref), storage))
        anchor = partial(self._kernels.view, _NOWHERE, 0, (), (), uint8)
        self._windows = [[anchor()] for _ in range(len(pieces) + len(record.identities))]
        self._calls = [self._call(step) for step in tape.steps]
        # Old gradients go first, so that their memory is free for the new ones.
        first = next(step.args[0] for step in tape.steps if step.hands_over)
        slots = [record.assigned[store.address] for store in first]
        self._renewed = [slot.holder for slot in slots if slot.is_gradient]
        self._keys: dict[Key, int] = {}
        self._weights = [storage for x in tape.preparations for storage in x.storages]
        self._changes = -1

    def __call__(self, inputs: list[Tensor]) -> Any:
        if self._weights and (changes := count_changes(self._weights)) != self._changes:
            for preparation in self._tape.preparations:
                preparation.refresh()
            self._changes = changes
        for parameter in self._renewed:
            parameter._grad = None
        for target, is_watched in self._record.written.items():
            storage = inputs[target]._storage if isinstance(target, int) else target
            if is_watched:
                storage.version += 1
            else:
                storage.unwatched += 1
        view = self._view
        memory = self._memory = [empty(shape, uint8) for empty, shape in self._pieces]
        storages = [Storage() for _ in self._storages]
        for x in inputs:
            memory.append(x.array)
            storages.append(x._storage)
        self._inputs = inputs
        self._tensors = [
            wrap(view(buffer.source, *layout), buffer.storage)
            if place is None
            else wrap(view(memory[place], *layout), storages[storage])
            for buffer, place, layout, storage in self._made
        ]
        try:
            self._run(memory)
            return self._filled(self._tape.steps[-1].args[1])
        finally:
            self._memory, self._inputs, self._tensors = [], [], []

    def _allocator(self, gpu: int | None) -> Callable[..., Array]:
        return self._kernels.empty

    def _viewer(self) -> Callable[..., Array]:
        return self._kernels.view

    def _run(self, memory: list[Array]) -> None:
        self._kernels.replay(self._calls, self._windows, memory)

    def _locate(self, ref: Ref) -> tuple[int | None, tuple[Any, ...]]:
        """Which of a call's pieces of memory holds `ref`, if any does, and where in that."""
        buffer, place, offset = self._tape.buffers[ref.buffer], None, ref.offset
        if buffer.kind == "input":
            place = len(self._pieces) + buffer.source
        elif ref.buffer in self._places:
            place = self._places[ref.buffer]
        elif buffer.kind == "temporary":
            place, offset = 0, offset + buffer.source
        return place, (offset, ref.shape, ref.strides, ref.dtype)

    def _window(self, ref: Ref) -> Array:
        place, layout = self._locate(ref)
        if place is None:
            return self._kernels.view(self._tape.buffers[ref.buffer].source, *layout)
        self._windows[place].append(self._kernels.view(_NOWHERE, *layout))
        return self._windows[place][-1]

    def _value(self, symbol: Ref | Key) -> Any:
        """For Python code, which gets arrays that keep their memory alive, and never windows."""
        if isinstance(symbol, Key):
            return self._keys[symbol]
        place, layout = self._locate(symbol)
        owner = self._tape.buffers[symbol.buffer].source if place is None else self._memory[place]
        return self._view(owner, *layout)

    def _call(self, step: Step) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if step.kind == "return":
            return self._storer(step.args[0]), ()
        if step.kind == "live":
            stores, args, kwargs = step.args
            return self._live, (self._storer(stores), partial(step.function, *args, **kwargs))
        if step.name == "python check_range":
            return self._range_check(step), ()
        if step.kind == "callback":
            return self._callback, (step,)
        if step.function is None:
            return getattr(self._kernels, step.name), kernel_arguments(step, self._window)
        function, args = step.function, replaced(step.args, Ref, self._window)
        if leaves(args, Key):
            return lambda: function(*replaced(args, Key, self._value)), ()
        return function, args

    def _callback(self, step: Step) -> None:
        args, kwargs, op = replaced(step.args, (Ref, Key), self._value)
        try:
            result = step.function(*args, **kwargs)
        except (IndexError, ValueError) as error:  # as the op would have reported it
            message = re.sub(r"^(\w+: )?", f"{op}: ", str(error), count=1) if op else str(error)
            raise (InputError if type(error) is ValueError else type(error))(message) from None
        if isinstance(step.returns, Key):
            self._keys[step.returns] = result
        elif step.returns is not None:
            for ref, array in zip(
                leaves(step.returns, Ref), leaves(result, gpus.array_types), strict=True
            ):
                self._value(ref)[...] = array

    def _range_check(self, step: Step) -> Callable[[], Any]:
        """The kernel alone does the usual check. The whole callback is there for its error."""
        (_, x, low, high, *skip), kwargs, _ = step.args
        window, callback = self._window(x), partial(self._callback, step)
        if kwargs or not (x.dtype == int64 and window.size and window.flags.c_contiguous):
            return callback
        skipped = math.nan if skip in ([], [None]) else skip[0]
        first_outside = partial(self._kernels.first_outside, window, low, high, skipped)
        return lambda: first_outside() < 0 or callback()

    def _live(self, store: Callable[[], None], method: Callable[[], Any]) -> None:
        store()
        method()

    def _storer(self, stores: list[Store]) -> Callable[[], None]:
        gradients, others = [], []
        for address, _, template in stores:
            slot = self._record.assigned[address]
            if slot.is_gradient and type(template) is Made:  # nearly all, so it is kept quick
                gradients.append((slot.holder, template.number))
            else:
                others.append((slot, template))

        def store() -> None:
            for parameter, number in gradients:
                parameter._grad = self._tensors[number]
            for slot, template in others:
                slot.write(self._filled(template))

        return store

    def _filled(self, template: Any) -> Any:
        if type(template) is Made:
            return self._tensors[template.number]
        if type(template) is Given:
            return self._inputs[template.position]
        if type(template) is Kept:
            return self._record.state.tensors[template.id]
        return replaced(template, (Made, Given, Kept), self._filled)
