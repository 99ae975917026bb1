"""Turning a tape into a list of calls, which C++ makes one after the other."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tinynet.compiling.fusion import kernel_arguments
from tinynet.compiling.memory import Memory, drop_gradients
from tinynet.compiling.records import Record
from tinynet.compiling.stepping import OPTIMIZERS, KernelStep
from tinynet.compiling.tape import (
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
from tinynet.core.tensor import Tensor
from tinynet.cpu import library

_NOWHERE = np.zeros(1)  # where windows point until their first replay


class Replay:
    """A tape, ready to run. It serves one thread at a time, and holds no memory between calls.

    The arrays that kernels get are *windows*. They are made once, and moved over the call's own
    memory before each replay.
    """

    def __init__(self, record: Record, tape: Tape) -> None:
        self._record, self._tape = record, tape
        self._kernels = getattr(library.kernels, "real", library.kernels)  # if a thread records
        self._view = self._viewer()
        self._memory = Memory(record, tape, self._allocator, self._view)
        self._locate = self._memory.locate
        anchor = partial(self._kernels.view, _NOWHERE, 0, (), (), uint8)
        piece_count = self._memory.first_input + len(record.identities)
        self._windows = [[anchor()] for _ in range(piece_count)]
        self._result = tape.steps[-1].args[1]
        self._calls: list[Any] = []
        later_stores = [step.args[0] for step in tape.steps if step.hands_over][1:]
        for step in tape.steps:
            if step.hands_over and step.args[0]:
                self._calls.append((self._storer(step.args[0]), ()))
            if step.kind != "return":
                self._calls.append(self._call(step))
            if step.kind == "live" and (owners := record.gradient_owners(later_stores.pop(0))):
                self._calls.append((drop_gradients, (owners,)))  # as Memory did the first ones
        self._keys: dict[Key, int] = {}
        # Each weight's counts of writes, and what they were when it was last prepared.
        self._counts = [vars(storage) for x in tape.preparations for storage in x.storages]
        self._prepared_at: list[dict[str, Any]] = []

    def __call__(self, inputs: list[Tensor]) -> Any:
        if self._counts != self._prepared_at:
            counts = [dict(x) for x in self._counts]
            for preparation in self._tape.preparations:
                preparation.refresh()
            self._prepared_at = counts
        for target, is_watched in self._record.written.items():
            storage = inputs[target]._storage if isinstance(target, int) else target
            if is_watched:
                storage.version += 1
            else:
                storage.unwatched += 1
        self._pieces, self._tensors = self._memory.take(inputs)
        try:
            self._run(self._pieces)
            return self._filled(self._result)
        finally:
            del self._pieces, self._tensors

    def _allocator(self, gpu: int | None) -> Callable[..., Array]:
        return self._kernels.empty

    def _viewer(self) -> Callable[..., Array]:
        return self._kernels.view

    def _run(self, memory: list[Array]) -> None:
        self._kernels.replay(self._calls, self._windows, memory)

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
        owner = self._tape.buffers[symbol.buffer].source if place is None else self._pieces[place]
        return self._view(owner, *layout)

    def _call(self, step: Step) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if step.kind == "live":
            return self._live(step), ()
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

    def _live(self, step: Step) -> Callable[[], Any]:
        stores, args, kwargs = step.args
        method = partial(step.function, *args, **kwargs)
        if type(args[0]) not in OPTIMIZERS or self._tape.gpu is not None or args[1:]:
            return method
        slots = [(self._record.assigned[address], value) for address, _, value in stores]
        made = [(slot.holder, x.ref) for slot, x in slots if slot.is_gradient and type(x) is Made]
        windows = {parameter: self._window(ref) for parameter, ref in made}
        return KernelStep(method, windows, self._kernels.unchanged)

    def _storer(self, stores: list[Store]) -> Callable[[], None]:
        gradients, others = [], []
        for address, _, template in stores:
            slot = self._record.assigned[address]
            if slot.is_gradient and type(template) is Made:  # nearly all, so it is kept quick
                gradients.append((slot.holder, template.number))
            else:
                others.append((slot, template))

        def store() -> None:
            tensors = self._tensors
            for parameter, number in gradients:
                parameter._grad = tensors[number]
            for slot, template in others:
                slot.write(self._filled(template))

        return store

    def _filled(self, template: Any) -> Any:
        if type(template) is Made:
            return self._tensors[template.number]
        if type(template) is Given:
            return self._tensors[self._memory.made_count + template.position]
        if type(template) is Kept:
            return self._record.state.tensors[template.id]
        return replaced(template, (Made, Given, Kept), self._filled)
