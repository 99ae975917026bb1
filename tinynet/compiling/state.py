"""All that a function can reach in Python, as a list of slots whose values can be compared.

A tape is valid while no slot has changed. The search follows the user's code: of globals and of
ordinary objects' attributes it takes those that the code names. Layers are taken whole.
"""

import dis
import gc
import inspect
import io
import random
import sys
import weakref
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tinynet.core import devices, dtypes
from tinynet.core.random import Generator
from tinynet.core.tensor import Tensor
from tinynet.cpu import library
from tinynet.optim.lr_scheduler import LRScheduler
from tinynet.optim.optimizer import Optimizer

PLAIN = (type(None), int, float, str, bytes, range, type(...), np.generic, np.dtype, devices.device)
Roots = list[tuple[str, Any]]  # each with a name for messages
CONTENTS = ...  # as a key: the holder's items in order, or a dict's keys
_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"numpy", "tinynet"}
_SETTINGS = [
    (library, "instruction_set"),
    (library, "_uses_winograd"),
    (dtypes, "_default_float"),
    (devices, "_default"),
]
_OPENERS = {"vars", "__dict__", "asdict"}  # they give all of an object's attributes
_MOST_SLOTS = 200_000
_MOST_ARRAY_BYTES = 1 << 16  # of a NumPy array whose elements are compared


class Slot(NamedTuple):
    """A place that holds a value: an item of a dict, CONTENTS, or else an attribute."""

    holder: Any
    key: Any
    value: Any  # when it was found
    path: str

    @property
    def address(self) -> tuple[int, Any]:
        return id(self.holder), self.key

    @property
    def is_gradient(self) -> bool:
        return isinstance(self.holder, Tensor) and self.key == "_grad"

    def read(self) -> Any:
        if self.is_gradient:
            return self.holder.grad  # which ends any loan
        return library.kernels.read_slot(self.holder, self.key)

    def write(self, value: Any) -> None:
        if self.key is CONTENTS:
            self.holder[:] = value
        elif isinstance(self.holder, dict):
            self.holder[self.key] = value
        else:
            setattr(self.holder, self.key, value)

    def has_changed(self) -> bool:
        return not library.kernels.unchanged([self])


def dict_slots(holder: dict[Any, Any], names: Container[Any]) -> list[Slot]:
    """Guards on the keys of a dict and on its items of these names, which one walk checks."""
    items = [Slot(holder, key, value, "") for key, value in holder.items() if key in names]
    return [Slot(holder, CONTENTS, tuple(holder), ""), *items]


@cache
def is_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


class State:
    """What `roots` lead to. The slots at the addresses in `skip` are left out."""

    def __init__(self, roots: Roots, skip: Container[tuple[int, Any]] = ()) -> None:
        self._roots, self._skip = roots, skip  # while a root lives, nothing else can have its id
        self._names: set[str] = set()  # the attributes that the user's code mentions
        self._read: set[str] = set()  # those of them that it does more with than call
        count = -1
        while count < (total := len(self._names) + len(self._read)):
            count = total  # a new name may open an object that was passed already
            self._search()

    def _search(self) -> None:
        self.slots: dict[tuple[int, Any], Slot] = {}  # by address, so each is checked once
        self.tensors: dict[int, Tensor] = {}  # by id
        self.arrays: list[tuple[np.ndarray[Any, Any], bytes, str]] = []
        self.hidden: str | None = None  # something whose changes no slot would show
        self._pending, self._last = deque(self._roots), deque[tuple[str, Any]]()
        for module, name in _SETTINGS:
            self._add(vars(module), name, f"{module.__name__}.{name}")
        seen = {}
        while (self._pending or self._last) and not self.hidden:
            path, value = (self._pending or self._last).popleft()
            if isinstance(value, str) and "getattr" in self._names:
                self._names.add(value)
                self._read.add(value)
            elif not isinstance(value, PLAIN) and id(value) not in seen:
                seen[id(value)] = value
                self._open(value, path)
            if len(self.slots) + len(self._pending) > _MOST_SLOTS:
                self.hidden = f"more objects than can be checked at each call, through {path}"

    def _add(self, holder: Any, key: Any, path: str, follow: bool = True) -> None:
        if (id(holder), key) not in self._skip:
            value = library.kernels.read_slot(holder, key)
            self.slots.setdefault((id(holder), key), Slot(holder, key, value, path))
            if follow:
                self._pending.append((path, value))

    def _open(self, value: Any, path: str) -> None:
        if isinstance(value, Tensor):
            self._open_tensor(value, path)
        elif isinstance(value, np.ndarray):
            if value.nbytes <= _MOST_ARRAY_BYTES:
                self.arrays.append((value, value.tobytes(), path))
        elif isinstance(value, FunctionType):
            self._open_function(value, path)
        elif isinstance(value, MethodType):
            owner = "self" if path == "the function" else path.rpartition(".")[0] or path
            self._pending += [(owner, value.__self__), (path, value.__func__)]
        elif isinstance(value, BuiltinMethodType):
            self._pending.append((path, value.__self__))
        elif isinstance(value, partial):
            self._pending += [(path, value.func), (path, value.args), (path, value.keywords)]
        elif isinstance(value, property):
            self._pending += [(path, value.fget), (path, value.fset)]
        elif isinstance(value, staticmethod | classmethod):
            self._pending.append((path, value.__func__))
        elif isinstance(value, type):
            self._open_class(value, path)
        elif isinstance(value, ModuleType):
            if not is_library(value.__name__):
                self._open_attributes(vars(value), path, self._names)
        elif isinstance(value, Iterator | random.Random) or _is_numpy_generator(value):
            if not isinstance(value, io.IOBase):
                self.hidden = f"{path}, a {type(value).__name__}, which gives new values each time"
        elif not isinstance(value, Generator):  # a replay draws from it as the function would
            self._open_container(value, path)
            self._open_object(value, path)

    def _open_tensor(self, x: Tensor, path: str) -> None:
        self.tensors[id(x)] = x
        x._reveal()
        self._add(x, "array", f"{path}.data", follow=False)
        self._add(x, "_node", f"{path}.requires_grad", follow=False)
        self._add(x, "_grad", f"{path}.grad")
        self._pending.append((path, type(x)))
        if node := x._node or vars(x).get("_resting_node"):  # the function may unfreeze it
            self._add(node, "hooks", f"the hooks of {path}")
            self._add(node, "after_backward", f"the hooks of {path}", follow=False)
        own = {name for name in self._names & vars(x).keys() if not name.startswith("_")}
        for name in own - {"array"}:
            self._add(x, name, f"{path}.{name}")

    def _open_function(self, function: FunctionType, path: str) -> None:
        code = function.__code__
        if is_library(function.__module__) and "<locals>" not in function.__qualname__:
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._add(cell, "cell_contents", name)
        self._pending += [(path, function.__defaults__), (path, function.__kwdefaults__)]
        if is_library(function.__globals__.get("__name__")):
            return
        self._pending.append((path, vars(function)))
        self._add(function, "__code__", path, follow=False)  # a notebook's autoreload replaces it
        for use, name in _mentions(code):
            if use == "global" and name in function.__globals__:
                self._add(function.__globals__, name, name)
            elif use == "import":
                self._pending.append((name, sys.modules.get(name)))
            if use != "global" or name in _OPENERS or name == "getattr":
                self._names.add("_last_lr" if name == "get_last_lr" else name)
            if use == "attribute":
                self._read.add(name)

    def _open_class(self, kind: type, path: str) -> None:
        own = [base for base in kind.__mro__ if not is_library(base.__module__)]
        inherited = {name for base in kind.__mro__ if base not in own for name in vars(base)}
        for base in own:
            (members,) = gc.get_referents(vars(base))  # the dict itself, behind its proxy
            # Python and tinynet call some methods that the user's code never names.
            called = {name for name in members if name in inherited or name.startswith("__")}
            names = self._names | called | {"forward", "backward"}
            names -= {"__init__", "__annotations__"}
            if issubclass(base, Optimizer | LRScheduler):  # their steps are live, and need no guard
                names = self._names - {"__init__", "step"} | {"zero_grad", "__getattr__"}
            self._open_attributes(members, base.__name__, names)

    def _open_container(self, value: Any, path: str) -> None:
        if isinstance(value, dict):
            self._add(value, CONTENTS, path)
            for key in list(value):
                self._add(value, key, f"{path}[{repr(key) if isinstance(key, PLAIN) else '...'}]")
        elif isinstance(value, list | set | deque):
            self._add(value, CONTENTS, path)
        elif isinstance(value, tuple):
            self._pending += [(f"{path}[{i}]", item) for i, item in enumerate(value)]

    def _open_object(self, value: Any, path: str) -> None:
        kind, names = type(value), self._names
        if hasattr(kind, "_recorded_function"):  # compiled, and just called while recording
            self._pending.append((path, value._recorded_function))
            return
        self._pending.append((path, kind))
        for name in names:
            if inspect.ismemberdescriptor(getattr(kind, name, None)):  # of __slots__
                self._add(value, name, f"{path}.{name}")
        attributes = getattr(value, "__dict__", None)
        if not isinstance(attributes, dict):
            return
        is_ours = any(base.__module__.startswith("tinynet.") for base in kind.__mro__)
        if is_ours:
            self._add(value, "__class__", f"the class of {path}", follow=False)
        if isinstance(value, Optimizer | LRScheduler):
            self._open_stepper(value, path)
        elif is_ours or isinstance(value, Mapping | Sequence) or names & _OPENERS:
            self._open_attributes(attributes, path, attributes)
        else:  # `optimizer.step()` is no reason to guard a number called `step`
            numbers = {name for name, x in attributes.items() if isinstance(x, int | float)}
            wanted = (names - numbers) | self._read | {"__wrapped__"}
            self._open_attributes(attributes, path, wanted)

    def _open_stepper(self, stepper: Optimizer | LRScheduler, path: str) -> None:
        for name in self._names & vars(stepper).keys():
            self._add(vars(stepper), name, f"{path}.{name}")
        if isinstance(stepper, Optimizer):  # zero_grad needs these
            self._add(stepper, "param_groups", f"{path}.param_groups", follow=False)
            self._add(stepper.param_groups, CONTENTS, f"{path}.param_groups", follow=False)
            for number, group in enumerate(stepper.param_groups):
                label = f"{path}.param_groups[{number}]['params']"
                self._add(group, "params", label, follow=False)
                self._last.append((label, group["params"]))  # a model has better names for them

    def _open_attributes(self, members: dict[str, Any], path: str, names: Container[str]) -> None:
        self._add(members, CONTENTS, f"the attributes of {path}", follow=False)
        for name in [name for name in members if name in names]:
            self._add(members, name, f"{path}.{name}")

    def release_gradients(self) -> None:
        """Forget the gradients that have been set to None, unless something else holds them."""
        for address in [
            key for key, x in self.slots.items() if x.is_gradient and x.value is not None
        ]:
            holder, name, old, path = self.slots[address]
            own = [(id(old), key) for key in ("array", "_node", "_grad")]
            if holder._grad is not None or not all(key in self.slots for key in own):
                continue
            kept = [self.slots.pop(key)._replace(holder=None) for key in own]
            self.slots[address] = Slot(holder, name, NotImplemented, path)
            old = weakref.ref(self.tensors.pop(id(old)))
            if (x := old()) is not None:
                self.tensors[id(x)], self.slots[address] = x, Slot(holder, name, x, path)
                self.slots |= {
                    key: slot._replace(holder=x) for key, slot in zip(own, kept, strict=True)
                }

    def changed_array(self) -> str | None:
        """The path of a NumPy array that no longer has the same elements."""
        return next((path for x, was, path in self.arrays if x.tobytes() != was), None)


@lru_cache(maxsize=4096)
def _mentions(code: CodeType) -> tuple[tuple[str, str], ...]:
    """Each name in `code`, after its use: as a global, an import, a method or an attribute."""
    found: list[tuple[str, str]] = []
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            found += _mentions(step.argval)
        elif step.opname == "IMPORT_NAME":
            found.append(("import", step.argval))
        elif step.opname.endswith(("_GLOBAL", "_NAME")):
            found.append(("global", step.argval))
        elif step.opname == "LOAD_METHOD" or "NULL|self" in step.argrepr:
            found.append(("method", step.argval))
        elif step.opcode in dis.hasname or step.opname == "LOAD_CONST":  # a string may be a name
            names = step.argval if isinstance(step.argval, tuple | frozenset) else [step.argval]
            found += [("attribute", name) for name in names if isinstance(name, str)]
    return tuple(dict.fromkeys(found))


def _is_numpy_generator(value: Any) -> bool:
    return type(value).__module__.startswith("numpy.random")
