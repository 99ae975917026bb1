"""A record: a tape, with the Python state that it is valid for and the changes it makes there.

A slot that the call assigns to, such as a parameter's ``grad``, is a *variable*. Its tensors are
further inputs, and its new value is a further result. All other slots are guards.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tinynet.compiling.recording import Recorder, is_container, is_plain
from tinynet.compiling.state import CONTENTS, PLAIN, Roots, Slot, State, dict_slots, is_library
from tinynet.compiling.tape import (
    Buffer,
    Given,
    Kept,
    Made,
    Ref,
    Step,
    Store,
    Tape,
    leaves,
    replaced,
)
from tinynet.compiling.watching import watched_by
from tinynet.core import gpus
from tinynet.core.dtypes import Array
from tinynet.core.graph import Node, Storage
from tinynet.core.layout import is_writable
from tinynet.core.modes import mode, observe
from tinynet.core.tensor import Tensor
from tinynet.cpu import library
from tinynet.optim.lr_scheduler import LRScheduler


def describe(value: Any, tensors: list[Tensor], objects: list[Any]) -> Any:
    """All that a tape may assume of an argument. It lists the tensors, and any other objects."""
    # A leaf that has or collects a gradient is an object like a model: it must be the same one.
    if isinstance(value, Tensor):
        if value._grad is None and not (value._node and mode.grad_enabled and value.is_leaf):
            if value._shadow is not None:
                value._reveal()
            tensors.append(value)
            array = value.array
            # On a GPU, a kernel's variant may count on the alignment.
            place = type(array) is gpus.ndarray and (array.data.device_id, array.data.ptr % 16)  # type: ignore[attr-defined]
            return place, array.shape, array.strides, array.dtype, value._node is None
    elif type(value) is tuple or is_container(value):
        parts: list[Any] = [type(value)]
        if isinstance(value, dict):
            parts += value
            value = value.values()
        for item in value:
            parts.append(describe(item, tensors, objects))
        return tuple(parts)
    elif isinstance(value, PLAIN):
        return type(value), repr(value)
    objects.append(value)
    return id(value)


@dataclass(eq=False)
class Record:
    tape: Tape
    state: State
    guards: list[Slot]
    quick_guards: list[Slot]  # the same conditions, in the form that is checked at each call
    variables: list[Slot]  # those that the tape reads, each with its description as its value
    assigned: dict[tuple[int, Any], Slot]  # those that it writes, by address
    identities: list[int]
    # The memory that it overwrites, where a number is an input's, and whether backward is to know.
    written: dict[Storage | int, bool]

    def inputs(self, arguments: list[Tensor]) -> list[Tensor] | None:
        """The tensors that the tape takes, or None if it is not valid now."""
        if not library.kernels.unchanged(self.quick_guards):
            return None
        if self.state.arrays and self.state.changed_array():
            return None
        tensors = arguments.copy() if self.variables else arguments
        for slot in self.variables:
            if describe(slot.read(), tensors, []) != slot.value:
                return None
        return tensors if _identities(tensors, self.state) == self.identities else None

    def overlaps(self, inputs: list[Tensor]) -> bool:
        """Whether an input shares memory that the tape overwrites, which it does not allow for."""
        if not (inputs and self.written):
            return False
        storages = [x._storage for x in inputs]
        for place in self.written:
            if isinstance(place, int):
                is_shared = storages.count(storages[place]) > 1 or storages[place] in self.storages
                if is_shared or not is_writable(inputs[place].array):
                    return True
            elif place in storages:
                return True
        return False

    def gradient_owners(self, stores: list[Store]) -> list[Tensor]:
        slots = [self.assigned[store.address] for store in stores]
        return [slot.holder for slot in slots if slot.is_gradient]

    @cached_property
    def storages(self) -> set[Storage]:
        return {x._storage for x in self.state.tensors.values()}

    def is_outdated(self) -> bool:
        """Whether an object that it depends on has been replaced, and is unlikely to return."""
        return any(
            slot.has_changed() and not is_plain(slot.value) and slot.key != "_node"
            for slot in self.guards
        )

    def cause_of_miss(self) -> str:
        paths = [slot.path for slot in self.guards if slot.has_changed() and not slot.is_gradient]
        paths += [x.path for x in self.variables if describe(x.read(), [], []) != x.value]
        return f"{next(iter(paths), self.state.changed_array() or 'something')} has changed"

    def first_difference(self, other: "Record") -> str | None:
        """The line of the first step at which the two tapes part, if they do."""
        ours, theirs = self.tape, other.tape
        for a, b in zip(ours.steps, theirs.steps, strict=False):
            numbers = [ref.buffer for ref in a.refs]
            is_same = a.args == b.args or repr(a.args) == repr(b.args)  # NaN is not equal to itself
            if not (is_same and a.name == b.name and a.returns == b.returns):
                return b.line
            if not all(_is_same(ours.buffers[i], theirs.buffers[i]) for i in numbers):
                return b.line
        return None


def _is_same(a: Buffer, b: Buffer) -> bool:
    if a.kind == b.kind == "constant":
        return a.source.tobytes() == b.source.tobytes()
    return a[:2] == b[:2] and (a.source is b.source if a.kind == "state" else a.source == b.source)


def _identities(tensors: list[Tensor], state: State) -> list[int]:
    """Which of the inputs are one and the same tensor, or one that the function reaches anyway."""
    identities: list[int] = []
    firsts: dict[int, int] = {}
    for x in tensors:
        key = id(x)
        identities.append(key if key in state.tensors else firsts.setdefault(key, len(identities)))
    return identities


class Recording(Recorder):
    """One eager call of `function`. It ends with a `record`, a `refusal`, or an `obstacle`."""

    def __init__(self, roots: Roots, arguments: list[Tensor], line: str) -> None:
        self.record: Record | None = None
        self.obstacle: str | None = None  # like a refusal, but the next call may not meet it
        self._origins, self._arguments, self._line = roots, arguments, line
        self._before = State([*roots, *[("an argument", x) for x in arguments]])
        self._current = dict(self._before.slots)
        self._assigned: dict[tuple[int, Any], Slot] = {}
        self._handed: list[Ref] = []
        self._made: dict[int, tuple[Made, Tensor, Array]] = {}  # by the tensor's id
        self._storages: dict[Storage, int] = {}  # of those
        storages = [x._storage for x in self._before.tensors.values()]
        self._versions = {x: x.version for x in storages}
        self._unwatched = {x: x.unwatched for x in storages}
        for storage in storages:
            if storage.loan:  # which holds the gradients' memory
                storage.loan = None
        super().__init__(self._before.tensors, arguments)

    def run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        given = {*map(id, self._arguments)}
        owned = [x for x in self._current.values() if id(x.holder) in given and x.key != "array"]
        attribute = next((x.path for x in owned if not x.key.startswith("_")), None)
        if hidden := self._before.hidden or attribute:
            self.refuse(f"reaches {hidden}", "Pass its values in.", self._line)
            return function(*args, **kwargs)
        on_entry = _as_given(args, kwargs)
        with watched_by(self), observe(self.observer):
            result = function(*args, **kwargs)
            self.check_random_state(self._line)
            if self.refusal is None:
                self.check_keys(self._line)
                if not is_plain(result, Tensor):
                    what = "returns something other than tensors and plain values"
                    self.refuse(what, line=self._line)
                else:
                    handed = self._stores(), self._template(result)
                    self._hand_over("return", None, "return", handed)
        if _as_given(args, kwargs) != on_entry:
            what = "changes the grad mode, or an argument in more than its elements"
            self.refuse(what, "Work on a copy of a list or dict, and on x.detach().", self._line)
        for _, x, array in self._made.values():
            if _leads_to_leaves(x):
                what = "leaves a result that backward has yet to go through"
                self.refuse(what, "Call backward() inside, or use no_grad().", self._line)
            public = [name for name in vars(x) if not name.startswith("_")]
            if x._grad is not None or x.array is not array or public != ["array"]:
                what = "gives a result a gradient, new data or another attribute"
                self.refuse(what, "Return that as a tensor of its own.", self._line)
        if path := self._before.changed_array():
            self.obstacle = f"it changes {path}"
        if not (self.refusal or self.obstacle):
            self._finish()
        return result

    def observer(self, name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not self._lines or (name.endswith(" backward") and not self._ran_backward):
            self._release_gradients()  # zero_grad comes before forward, or before backward
        return super().observer(name, run, args, kwargs)

    def _release_gradients(self) -> None:
        """Let the gradients that the call has dropped be freed, as they are in an eager call."""
        if not self._assigned:  # until then, the two hold the same slots
            self._current = {}
            self._before.release_gradients()
            self._current = dict(self._before.slots)

    def live(self, method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Hand the gradients over, and let `method` run unseen."""
        name = f"{type(args[0]).__name__}.{method.__name__}"
        if not is_plain([args[1:], kwargs]):
            self.refuse(f"passes a closure or a tensor to {name}", "Call that outside.")
            return method(*args, **kwargs)
        groups = args[0].optimizer.param_groups if isinstance(args[0], LRScheduler) else []
        if any((id(group), "lr") in self._current for group in groups):
            self.refuse(f"reads the settings that {name} changes", "Call that outside.")
        # A GAN freezes one net for part of its step, which is nothing to our optimizers.
        ignored = "_node" if is_library(type(args[0]).__module__) else None
        self._hand_over(name, method, "live", (self._stores(ignored), args, kwargs))
        earlier = {x: (x.version, x.unwatched) for x in self._versions}
        result = self.unseen(method, args, kwargs)
        for storage, (version, unwatched) in earlier.items():  # it counts its own writes
            self._versions[storage] += storage.version - version
            self._unwatched[storage] += storage.unwatched - unwatched
        if result is not None:
            self.refuse(f"gets a result from {name}", "Call that outside.")
        return result

    def _hand_over(self, name: str, function: Any, kind: str, args: Any) -> None:
        self._handed += leaves(args, Ref)  # Python still has the earlier ones, and may write to any
        refs = tuple(self._handed)
        writes = refs if kind == "live" else ()
        self.steps.append(Step(name, function, args, refs, writes, kind, line=self._line))

    def _stores(self, ignored: str | None = None) -> list[Store]:
        """The assignments since the last hand-over, but for those to the attribute `ignored`."""
        slots = [x for x in self._current.values() if ignored is None or x.key != ignored]
        changed = self.unseen(lambda: [x for x in slots if x.has_changed()], (), {})
        stores = []
        for slot in changed:
            value = self.unseen(slot.read, (), {})
            self._current[slot.address] = slot._replace(value=value)
            if self._is_variable(slot, value):
                self._assigned.setdefault(slot.address, slot)
                stores.append(Store(slot.address, slot.path, self._template(value)))
            else:
                self.obstacle = f"it changes {slot.path}"
        return stores

    def _is_variable(self, slot: Slot, value: Any) -> bool:
        if isinstance(slot.holder, Tensor):
            return slot.is_gradient and not any(slot.holder is x for x in self._arguments)
        if slot.key is CONTENTS and not isinstance(slot.holder, list):
            return False
        if isinstance(slot.holder, dict) and "__module__" in slot.holder:
            return False  # a class caches its attributes, and would not see a write to its dict
        # A replay makes the containers anew, so they must not be ones that exist already.
        is_old = any((id(x), CONTENTS) in self._current for x in leaves(value, list | dict))
        objects: list[Any] = []  # such as parameters, which are no inputs
        self.unseen(describe, (slot.value, [], objects), {})
        return is_plain(value, Tensor) and not (is_old or objects)

    def _template(self, value: Any) -> Any:
        return replaced(value, Tensor, self._stand_in)

    def _stand_in(self, x: Tensor) -> Kept | Made:
        if id(x) in self._before.tensors:
            return Kept(id(x))
        if id(x) not in self._made:
            x._reveal()
            storage = self._storages.setdefault(x._storage, len(self._storages))
            self._made[id(x)] = Made(len(self._made), self.ref(x.array), storage), x, x.array
        return self._made[id(x)][0]

    def _finish(self) -> None:
        grads = {place: slot for place, slot in self._before.slots.items() if slot.is_gradient}
        variables = grads | self._assigned
        state = State(self._origins, skip=set(variables))  # not the old values
        used = {*map(id, self.owners.values())}
        used |= {x.id for step in self.steps if step.hands_over for x in leaves(step.args, Kept)}
        guards, described, inputs = [*state.slots.values()], [], list(self._arguments)
        for slot in variables.values():
            if not slot.is_gradient or id(slot.value) in used:
                description = describe(slot.value, inputs, [])
                described.append(slot._replace(value=description))
            elif id(slot.holder) in state.tensors:  # only whether there is one
                guards.append(slot._replace(value=None if slot.value is None else ...))

        positions = {id(x): i for i, x in reversed([*enumerate(inputs)])}
        positions = {key: i for key, i in positions.items() if key not in state.tensors}
        for number, x in self.owners.items():
            if id(x) in positions:
                self.buffers[number] = Buffer(
                    "input", source=positions[id(x)], gpu=self.buffers[number].gpu
                )
            else:
                self.buffers[number] = self.buffers[number]._replace(storage=x._storage)

        def given(x: Kept) -> Kept | Given:
            return Given(positions[x.id]) if x.id in positions else x

        steps = [
            step._replace(args=replaced(step.args, Kept, given)) if step.hands_over else step
            for step in self.steps
        ]
        places = {x._storage: i for i, x in enumerate(inputs) if id(x) in positions}
        written = {places.get(x, x): False for x, n in self._unwatched.items() if x.unwatched != n}
        written |= {places.get(x, x): True for x, n in self._versions.items() if x.version != n}
        assigned = {key: slot._replace(value=None) for key, slot in self._assigned.items()}
        tape, identities = Tape(steps, self.buffers), _identities(inputs, state)
        record = Record(
            tape,
            state,
            guards,
            _quick(guards, self._ran_backward),
            described,
            assigned,
            identities,
            written,
        )
        if record.overlaps(inputs):  # then it cannot tell which of them it wrote to
            self.obstacle = "it writes to an argument that shares its memory with another tensor"
        else:
            self.record = record


def _quick(guards: list[Slot], ran_backward: bool) -> list[Slot]:
    """Tensors' attributes as items of their dicts, and no hooks unless some could have run."""
    quick, attributes = [], defaultdict[Tensor, dict[str, Any]](dict)
    for slot in guards:
        is_plain_tensor = isinstance(slot.holder, Tensor) and not hasattr(
            type(slot.holder), "array"
        )
        if is_plain_tensor and slot.key in ("array", "_node", "_grad"):
            attributes[slot.holder][slot.key] = slot.value
        elif ran_backward or not isinstance(slot.holder, Node):
            quick.append(slot)
    for x, wanted in attributes.items():  # one that the dict lacks is None until its keys change
        keys, *items = dict_slots(vars(x), wanted)
        quick += [keys, *[item._replace(value=wanted[item.key]) for item in items]]
    return quick


def _as_given(args: Any, kwargs: Any) -> Any:
    tensors: list[Tensor] = []
    return mode.grad_enabled, describe((args, kwargs), tensors, []), [*map(id, tensors)]


def _leads_to_leaves(x: Tensor) -> bool:
    """Whether backward could still run from `x`."""
    pending: list[Any] = [x.node] if x.requires_grad else []
    seen = set(pending)
    for node in pending:  # the list grows as it is read
        if node.saved is None:
            return False
        pending += {parent for parent in node.parents if parent is not None} - seen
        seen.update(node.parents)
    return bool(pending)
