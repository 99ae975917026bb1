"""Reading a pickle that may be hostile, in three steps.

1. A scan of its opcodes refuses what would crash or stall the unpickler itself.
2. The standard unpickler runs, but every name gives it an inert record of what was asked for. So
   the file never gets hold of a real class or function, not even a harmless one.
3. The records become objects, through the few builders that are listed here and by the caller.
"""

import argparse
import io
import pickle
import pickletools
import re
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tinynet.core.dtypes import Array, DType

MAX_DEPTH = 100
PERSISTENT_ID = "persistent id"  # the builder of what a pickle refers to outside itself
# What the unpickler and the builders raise for a malformed file.
DAMAGE = (
    ArithmeticError, AttributeError, EOFError, LookupError, RecursionError, TypeError, ValueError,
    pickle.UnpicklingError,
)  # fmt: skip
_MAX_ARGUMENTS = 8
_OLD_MODULES = {
    "__builtin__": "builtins",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}
# Only cyclic tuples and copyreg's extensions need these, and the latter pass by find_class.
_REFUSED_OPCODES = ("POP", "POP_MARK", "DUP", "EXT1", "EXT2", "EXT4")


class NotAllowed(Exception):
    """The pickle names something that is not on the list. The argument is that name."""


def _allowance(length: int) -> int:
    """How many values a pickle of `length` bytes may have copied or hashed, by reusing parts."""
    return 16 * length + 10**6


def scanned(file: Any) -> bytes:
    """The next pickle in a BytesIO or mmap, whose reads cannot allocate more than it holds.

    The unpickler sizes its memo by the largest index, and hashes a tuple by unchecked recursion.
    So this follows its stack, and keeps each value's size and depth in tuples.
    """
    start, reused = file.tell(), 0
    stack: list[tuple[int, int]] = []
    marks: list[int] = []
    memo: dict[int, tuple[int, int]] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
        name, takes = opcode.name, opcode.stack_before
        if name in _REFUSED_OPCODES:
            raise ValueError(f"it uses the opcode {name}")
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith(("PUT", "MEMOIZE")):
            index: Any = len(memo) if argument is None else argument
            if index > count:
                raise ValueError("it numbers more values than it holds")
            memo[index] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])  # type: ignore[index]
            reused += stack[-1][0]
            if reused > _allowance(file.tell() - start):
                raise ValueError("it repeats its parts too often")
        elif opcode.stack_after:
            if pickletools.markobject in takes:
                cut = marks.pop() - takes.index(pickletools.markobject)
            else:
                cut = len(stack) - len(takes)
            stack[cut:] = [_extent(name, argument, stack[cut:])]
    end = file.tell()
    file.seek(start)
    return file.read(end - start)


def _extent(opcode: str, argument: Any, taken: list[tuple[int, int]]) -> tuple[int, int]:
    if taken and opcode.startswith(("TUPLE", "FROZENSET")):
        sizes, depths = zip(*taken, strict=True)
        if max(depths) > MAX_DEPTH:
            raise ValueError(f"it nests more than {MAX_DEPTH} deep")
        return 1 + sum(sizes), 1 + max(depths)
    if taken:  # such as APPENDS and BUILD, which leave their first operand
        return taken[0]
    return 1 + (argument.bit_length() // 64 if isinstance(argument, int) else 0), 0


class _Record:
    """Stands in for an object: the arguments of the call that makes it, and what is put into it."""

    name: str
    arguments: tuple[Any, ...]
    contents: dict[str, Any]

    def __new__(cls, *arguments: Any) -> "_Record":
        if len(arguments) > _MAX_ARGUMENTS:
            raise ValueError(f"it calls {cls.name} with {len(arguments)} arguments")
        self = super().__new__(cls)
        self.arguments, self.contents = arguments, {}
        return self

    def __setstate__(self, state: Any) -> None:
        self.contents["state"] = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.contents.setdefault("pairs", []).append((key, value))

    def append(self, item: Any) -> None:
        self.contents.setdefault("items", []).append(item)


class Pickle(pickle.Unpickler):
    """The parsed content of `data`, which has been :func:`scanned`.

    Besides this module's, it may name `values`, which are never called, and `builders`. A builder
    gets the call's arguments, and by keyword any ``state``, ``items`` and ``pairs``.
    """

    def __init__(
        self,
        data: bytes,
        values: Mapping[str, Any] = {},
        builders: Mapping[str, Callable[..., Any]] = {},
        encoding: str = "latin1",
    ) -> None:
        super().__init__(io.BytesIO(data), encoding=encoding)
        self._values, self._builders = _VALUES | dict(values), _BUILDERS | dict(builders)
        self._kinds: dict[str, type] = {}
        self._built: dict[int, Any] = {}
        self._work_left = _allowance(len(data))
        self.persistent_ids: list[Any] = []
        self.root = self.load()

    def find_class(self, module: str, name: str) -> type:
        return self._kind(f"{_OLD_MODULES.get(module, module)}.{name}")

    def persistent_load(self, identifier: Any) -> _Record:
        self.persistent_ids.append(identifier)
        return self._kind(PERSISTENT_ID)(identifier)

    def _kind(self, name: str) -> type:
        if name not in self._values and name not in self._builders:
            raise NotAllowed(name[:200])
        if name not in self._kinds:
            self._kinds[name] = type("Record", (_Record,), {"name": name})
        return self._kinds[name]

    def build(self, node: Any, depth: int = 0) -> Any:
        """The object for `root` or a part of it. What the pickle shares stays shared."""
        if isinstance(node, type) and issubclass(node, _Record):
            if node.name not in self._values:
                raise NotAllowed(node.name)
            return self._values[node.name]
        if not isinstance(node, list | tuple | set | frozenset | dict | _Record):
            return node
        if id(node) not in self._built:
            if depth > MAX_DEPTH:
                raise ValueError(f"it nests more than {MAX_DEPTH} deep, or holds itself")
            self._built[id(node)] = self._assembled(node, depth + 1)
        return self._built[id(node)]

    def _assembled(self, node: Any, depth: int) -> Any:
        if isinstance(node, dict):
            return {self.build(key, depth): self.build(item, depth) for key, item in node.items()}
        if not isinstance(node, _Record):
            return type(node)([self.build(item, depth) for item in node])
        if node.name not in self._builders:
            raise NotAllowed(f"a call of {node.name}")
        arguments = [self.build(argument, depth) for argument in node.arguments]
        contents = {key: self.build(item, depth) for key, item in node.contents.items()}
        self._charge([arguments, contents.get("state")])
        return self._builders[node.name](*arguments, **contents)

    def _charge(self, value: Any) -> None:
        """Count what a builder may copy, since a file can hand the same value to any number."""
        is_container = isinstance(value, list | tuple | dict)
        if is_container or isinstance(value, str | bytes | bytearray):
            self._work_left -= len(value)
        if self._work_left < 0:
            raise ValueError("it repeats its parts too often")
        for item in value if is_container else ():
            self._charge(item)


def checked(value: Any, *kinds: type) -> Any:
    """`value`, if it is of one of `kinds`. Nothing else is safe to loop over or to convert."""
    if not isinstance(value, kinds):
        raise TypeError(f"it has a {type(value).__name__} in the place of a {kinds[0].__name__}")
    return value


def _ordered_dict(listed: Any = (), *, pairs: Any = (), state: Any = None) -> Any:
    """Python 2 lists the pairs in the call. A state_dict's `state` is its layers' versions."""
    first = [checked(pair, list, tuple) for pair in checked(listed, list, tuple)]
    return OrderedDict([*first, *pairs])


def _default_dict(factory: Any = None, *, pairs: Any = ()) -> Any:
    return defaultdict(checked(factory, type, type(None)), pairs)


def _deque(listed: Any = (), maxlen: Any = None, *, items: Any = ()) -> Any:
    return deque([*checked(listed, list, tuple), *items], checked(maxlen, int, type(None)))


def _bytes(text: Any = "", encoding: Any = "latin1") -> bytes:
    """Protocol 2 has no bytes, so they come as text; Python 2's are read as text too."""
    if checked(encoding, str) not in ("latin1", "latin-1"):
        raise ValueError("it has bytes in an encoding other than Latin-1")
    return text.encode("latin1") if isinstance(text, str) else checked(text, bytes, bytearray)


def _dtype(code: Any, *flags: Any, state: Any) -> DType:
    if not re.fullmatch(r"[biufcSU]\d{1,6}", checked(code, str)):
        raise NotAllowed(f"a NumPy array of type {code[:20]!r}")
    return np.dtype(code).newbyteorder(checked(checked(state, tuple)[1], str))


def _array(data: Any, dtype: Any, shape: Any, order: Any) -> Array:
    values = np.frombuffer(bytearray(_bytes(data)), checked(dtype, np.dtype))
    return values.reshape([checked(size, int) for size in checked(shape, tuple)], order=order)


def _array_from_state(*blank: Any, state: Any) -> Array:
    _, shape, dtype, is_fortran, data = checked(state, tuple)
    return _array(data, dtype, shape, "F" if checked(is_fortran, int) else "C")


_VALUES: dict[str, Any] = {
    **{f"builtins.{kind.__name__}": kind for kind in (dict, float, int, list, set)},
    "builtins.long": int,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
}
_BUILDERS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": _bytes,
    "argparse.Namespace": lambda state={}: argparse.Namespace(**checked(state, dict)),
    "builtins.bytearray": lambda *text: bytearray(_bytes(*text)),
    "builtins.bytes": _bytes,
    "builtins.complex": lambda real, imag: complex(checked(real, float), checked(imag, float)),
    "builtins.frozenset": lambda listed: frozenset(checked(listed, list)),
    "builtins.set": lambda listed: set(checked(listed, list)),
    "collections.Counter": lambda counts: Counter(checked(counts, dict)),
    "collections.OrderedDict": _ordered_dict,
    "collections.defaultdict": _default_dict,
    "collections.deque": _deque,
    "numpy.dtype": _dtype,
    "numpy._core.multiarray._reconstruct": _array_from_state,
    "numpy._core.multiarray.scalar": lambda dtype, data: _array(data, dtype, (), "C")[()],
    "numpy._core.numeric._frombuffer": _array,
}
