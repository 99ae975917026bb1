"""When to record, when to replay, and when to stay eager."""

import functools
import inspect
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

from tinynet.compiling.fusion import fuse_maps
from tinynet.compiling.gpu import GpuReplay, share_waits
from tinynet.compiling.inference import prepare_weights
from tinynet.compiling.passes import drop_dead_steps, place_in_arena
from tinynet.compiling.recording import user_line
from tinynet.compiling.records import Record, Recording, describe
from tinynet.compiling.replay import Replay
from tinynet.compiling.state import is_library
from tinynet.compiling.tape import Tape
from tinynet.core import gpus
from tinynet.core.checks import warn
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor
from tinynet.cpu import library
from tinynet.layers.module import Module

_MOST_SIGNATURES = 32  # of arguments, for one function
_MOST_RECORDS = 4  # for one signature: the modes of a model, or gradients present and absent
_MOST_MISSES = 16  # recorded calls in a row, after which a signature stays eager
_MOST_NEW_SIGNATURES = 100  # in a row, before a warning
_FIRST_AUDIT = 16  # replays. Then the call is recorded again, at ever longer intervals

# One at a time, since it swaps names that all threads share. No call waits for it.
_recording = threading.Lock()


def optimized(tape: Tape) -> Tape:
    return place_in_arena(share_waits(fuse_maps(prepare_weights(drop_dead_steps(tape)))))


@dataclass(eq=False)
class _Entry:
    """A record, which is trusted once a second one has agreed with it."""

    record: Record
    tape: Tape | None = None  # after the passes
    idle: list[Replay] = field(default_factory=list)  # as many as threads have needed
    replays: int = 0
    next_audit: int = _FIRST_AUDIT


@dataclass
class _Signature:
    keepers: list[Any]  # of the objects among the arguments, whose ids are in its key
    entries: list[_Entry] = field(default_factory=list)
    misses: int = 0
    is_eager: bool = False


class Compiled:
    """What :func:`tinynet.compile` makes of a function.

    >>> double = tn.compile(lambda x: 2 * x + 1)
    >>> isinstance(double, tn.compiling.Compiled), [double(tn.ones(1)).item() for _ in range(4)]
    (True, [3.0, 3.0, 3.0, 3.0])
    >>> print(double.tape)
    t0[1] = (2 * in0[1]) + 1
    return t0[1]
    """

    _recorded_function: Any = None
    tape: Tape | None = None  #: The latest tape to be trusted, as it is replayed.
    recorded: Tape | None = None  #: The same, before any pass.

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._recorded_function = function
        self._signatures: dict[Any, _Signature] = {}
        self._new_signatures = 0
        self._warned: set[str] = set()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return Compiled, (self._recorded_function,)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if mode.observer is not None or mode.recorder is not None:
            return self._recorded_function(*args, **kwargs)
        tensors: list[Tensor] = []
        objects: list[Any] = []
        key: tuple[Any, ...] = mode.grad_enabled, gpus.has_several and gpus.current(), len(args)
        for argument in (*args, kwargs) if kwargs else args:
            key += (describe(argument, tensors, objects),)
        signature = self._signatures.get(key)
        if signature is None or signature.is_eager or library.kernels is None:
            self._note(key, objects)
            return self._recorded_function(*args, **kwargs)
        self._new_signatures = 0
        for entry in signature.entries:
            if (inputs := entry.record.inputs(tensors)) is None:
                continue
            if entry.tape is None or entry.replays >= entry.next_audit:
                return self._record(signature, entry, tensors, objects, args, kwargs)
            if entry.record.overlaps(inputs):
                return self._recorded_function(*args, **kwargs)
            signature.misses = 0
            entry.replays += 1
            try:
                replay = entry.idle.pop()
            except IndexError:
                replay = (Replay if entry.tape.gpu is None else GpuReplay)(entry.record, entry.tape)
            try:
                return replay(inputs)
            finally:
                entry.idle.append(replay)
        return self._record(signature, None, tensors, objects, args, kwargs)

    def _note(self, key: Any, objects: list[Any]) -> None:
        """A first call is only noted: it makes the optimizer's state, and may not come again."""
        if library.kernels is None:
            self._warn("tinynet's tuned kernels are not in use.")
        if key in self._signatures:
            return
        if len(known := self._signatures.copy()) >= _MOST_SIGNATURES:
            # The oldest that has no record, or else the oldest.
            self._signatures.pop(min(known, key=lambda k: bool(known[k].entries)), None)
        self._signatures[key] = _Signature([self._keeper(x, key) for x in objects])
        self._new_signatures += 1
        if self._new_signatures == _MOST_NEW_SIGNATURES:
            self._warn(
                f"at {self._line} its arguments differ at every call. Pass numbers and arrays as "
                "tensors and a batch as a tuple or dict, pad to a few shapes, and detach() tensors "
                "that require a gradient."
            )

    def _keeper(self, argument: Any, key: Any) -> Any:
        """A new object may get the id of a dead one, and must not get its signature too."""
        signatures = self._signatures
        try:
            return weakref.ref(argument, lambda _: signatures.pop(key, None))
        except TypeError:
            return argument

    def _record(
        self,
        signature: _Signature,
        entry: _Entry | None,
        tensors: list[Tensor],
        objects: list[Any],
        args: Any,
        kwargs: Any,
    ) -> Any:
        if not _recording.acquire(blocking=False):
            return self._recorded_function(*args, **kwargs)
        try:
            root = "model" if isinstance(self._recorded_function, Module) else "the function"
            roots = [(root, self._recorded_function), *[(type(x).__name__, x) for x in objects]]
            library.kernels.release_cache()
            recording = Recording(roots, tensors, self._line)
            result = recording.run(self._recorded_function, args, kwargs)
            self._review(signature, entry, recording)
            del recording  # it holds the gradients that the call replaced
            library.kernels.release_cache()  # the eager call's blocks, which the arena replaces
            return result
        finally:
            _recording.release()

    def _review(self, signature: _Signature, entry: _Entry | None, recording: Recording) -> None:
        record, refusal = recording.record, recording.refusal
        signature.misses += 1
        if record and entry and (line := entry.record.first_difference(record)):
            refusal = (
                f"at {line} it does something else each time, though nothing that it names has "
                "changed. Pass what varies as a tensor."
            )
        elif record and entry:
            self._trust(entry)
        elif signature.misses >= _MOST_MISSES and not refusal and (signature.entries or not record):
            cause = recording.obstacle or signature.entries[-1].record.cause_of_miss()
            refusal = f"at {self._line} {cause} at every call. Keep what varies in a tensor."
        elif record:
            # A record would keep a layer alive that has since been replaced.
            usable = [x for x in signature.entries if not x.record.is_outdated()]
            signature.entries = [*usable[1 - _MOST_RECORDS :], _Entry(record)]
        if refusal:
            signature.is_eager, signature.entries = True, []
            self._warn(refusal)

    def _trust(self, entry: _Entry) -> None:
        if entry.tape is None:
            self.recorded = entry.record.tape
            entry.tape = self.tape = optimized(self.recorded)
        else:
            entry.next_audit *= _FIRST_AUDIT
            for preparation in entry.tape.preparations:
                preparation.refresh(always=True)  # in case NumPy wrote to the weights

    @property
    def _line(self) -> str:
        function: Any = getattr(self._recorded_function, "forward", self._recorded_function)
        code = getattr(inspect.unwrap(function), "__code__", None)
        if code is None or is_library(function.__module__):
            return user_line()
        return f"{code.co_filename}:{code.co_firstlineno}"

    def _warn(self, reason: str) -> None:
        if reason not in self._warned:
            self._warned.add(reason)
            name = getattr(self, "__name__", type(self._recorded_function).__name__)
            warn(f"compile: {name} runs eagerly: {reason}")


class _CompiledModule:
    """A twin of a model, which shares all its attributes. Without gradients, its calls replay."""

    __slots__ = ()
    _compiled: Compiled

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self._orig_mod if mode.grad_enabled else self._compiled)(*args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return compile, (self._orig_mod,)

    @property
    def _orig_mod(self) -> Any:
        return self._compiled._recorded_function

    @property
    def _recorded_function(self) -> Any:
        return self._orig_mod

    @property
    def tape(self) -> Tape | None:
        return self._compiled.tape

    @property
    def recorded(self) -> Tape | None:
        return self._compiled.recorded


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: Any = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Make a function, or a model's inference, run without Python from its fourth call on.

    The results are those of the eager calls, to rounding. What cannot be replayed runs eagerly,
    with a warning. A compiled model shares everything with `model`, ``state_dict`` keys included.
    Of ``torch.compile``'s options, only `disable` has an effect.

    >>> model = nn.Linear(3, 1)
    >>> optimizer = optim.SGD(model.parameters(), lr=0.1)
    >>> @tn.compile
    ... def step(x, y):
    ...     optimizer.zero_grad()
    ...     loss = F.mse_loss(model(x), y)
    ...     loss.backward()
    ...     optimizer.step()
    ...     return loss
    >>> losses = [step(tn.ones(8, 3), tn.ones(8, 1)).item() for _ in range(20)]
    >>> round(losses[-1], 6)
    0.0
    """
    if model is None:
        return functools.partial(compile, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a Module, but got {type(model).__name__}")
    if disable or hasattr(type(model), "_orig_mod"):
        return model
    if not isinstance(model, Module):
        return Compiled(model)
    members = {"__slots__": (), "_compiled": staticmethod(Compiled(model))}
    twin: Any = object.__new__(type(type(model).__name__, (_CompiledModule, type(model)), members))
    object.__setattr__(twin, "__dict__", vars(model))
    return twin
