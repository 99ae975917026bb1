"""Running a function eagerly, and writing down what it does as a tape."""

import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tinynet import dispatch
from tinynet.compiling.fusion import formula_step
from tinynet.compiling.state import PLAIN, is_library
from tinynet.compiling.tape import Buffer, Key, Ref, Step, leaves, replaced
from tinynet.core import devices, gpus
from tinynet.core.devices import is_array
from tinynet.core.dtypes import Array
from tinynet.core.graph import Node, clock
from tinynet.core.modes import mode
from tinynet.core.tensor import Tensor
from tinynet.cpu import library
from tinynet.cuda.launch import Launcher

# The arguments that a kernel writes. One that is not listed may write any.
_WRITTEN = {
    "batch_norm_forward": (2, 3, 10), "batch_norm_input_grad": (6, 11), "batch_norm_stats": (2, 3),
    "batch_norm_sums": (7,), "batch_norm_update": (0, 1, 6), "conv2d": (3,),
    "conv2d_input_grad": (3,), "conv2d_weight_grad": (2,), "cross_entropy": (4, 5), "dropout": (4,),
    "gather": (2,), "layer_norm": (4,), "layer_norm_backward": (4, 5), "matmul": (3,),
    "max_pool2d": (1, 2), "max_pool2d_backward": (2,), "random": (3,), "resample": (5,),
    "scan": (6,), "scatter": (0,), "softmax": (3,), "softmax_backward": (4,), "sort": (4,),
    "sum_pool2d": (2,), "sum_pool2d_backward": (2,), "transpose": (1,),
}  # fmt: skip
_WRITTEN_BY_CUPY = {"tinynet.cuda.launch.assign": 0, "tinynet.cuda.products.product": 2}
_QUESTIONS = {"lies_in", "read_slot", "unchanged"}  # they read no elements
_SHAPED_BY_VALUES = {"_nonzero"}


class _Root:
    """The memory of `array` under a new owner, which tells its views from any other array's."""

    def __init__(self, array: Array) -> None:
        self.__array_interface__, self.array = array.__array_interface__, array


def _root(array: Array) -> Array:
    """The array that `array` is a view of."""
    owner: Any = array
    while (owner := getattr(owner, "base", None)) is not None:
        if isinstance(owner, gpus.array_types):
            array = owner  # type: ignore[assignment]
    return array


def _identity(root: Any) -> int:
    """Some of CuPy's views have no base, but all name their allocation."""
    return id(root if isinstance(root, np.ndarray) else root.data.mem)


def _alias(array: Any) -> Array:
    if isinstance(array, np.ndarray):
        return np.asarray(_Root(array))
    xp, memory, gpu = gpus.cupy(), array.data.mem, gpus.index_of(array)
    renamed = xp.cuda.UnownedMemory(memory.ptr, memory.size, array, gpu)
    start = xp.cuda.MemoryPointer(renamed, array.data.ptr - memory.ptr)
    return xp.ndarray(array.shape, array.dtype, start, array.strides)


def user_line() -> str:
    frame: Any = sys._getframe()
    while frame.f_back and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return sys.intern(f"{frame.f_code.co_filename}:{frame.f_lineno}")


def _global_random_state() -> Any:
    legacy = np.random.get_state() if "numpy.random" in sys.modules else None
    return random.getstate(), legacy and (legacy[1].tobytes(), *legacy[2:])  # type: ignore[index]


class Recorder:
    """Follows one call. `tensors` are all that it can reach from outside, by id.

    It keeps no temporary alive, so a recorded call needs no more memory than an eager one.
    """

    def __init__(self, tensors: dict[int, Tensor], arguments: list[Tensor]) -> None:
        self.steps: list[Step] = []
        self.buffers: list[Buffer] = []
        self.owners: dict[int, Tensor] = {}  # of those buffers that are some tensor's memory
        self.refusal: str | None = None
        self._tensors, self._given = tensors, {_identity(_root(x.array)) for x in arguments}
        self._aliases: dict[int, tuple[Array, Array]] = {}  # by the tensor's id: its own, and ours
        # By identity: the buffer, its address, and what keeps the entry.
        self._roots: dict[int, tuple[int, int, Any]] = {}
        self._gpus: set[int] = set()
        self._keys: dict[int, Key] = {}  # by value: a checkpoint draws its keys twice
        self._draws, self._ran_backward = 0, False
        self._start, self._random_state = next(clock), _global_random_state()
        self._op, self._lines = "", set[str]()
        self._layouts: dict[Any, Any] = {}  # so that refs share their tuples
        self._host_address = library.kernels.address

    def refuse(self, what: str, cure: str = "", line: str | None = None) -> None:
        """Give up. The call goes on eagerly."""
        self.refusal = self.refusal or f"at {line or user_line()} it {what}. {cure}".strip()
        mode.recorder = None

    # From arrays to refs

    def array_of(self, x: Tensor, array: Array) -> Array:
        """The array of `x`; for a tensor from outside, in a buffer of its own."""
        if id(x) not in self._tensors:
            return array
        if id(x) not in self._aliases:
            alias = _alias(array)
            self._aliases[id(x)] = array, alias
            self.owners[self._add(Buffer("state", source=array), alias)] = x
        own, alias = self._aliases[id(x)]
        return alias if array is own else array

    def _add(self, buffer: Buffer, root: Array) -> int:
        roots, key, start = self._roots, _identity(root), self._address(root)
        if not isinstance(root, np.ndarray):
            buffer = buffer._replace(gpu=gpus.index_of(root))
            if buffer.kind == "temporary":
                start, buffer = root.data.mem.ptr, buffer._replace(size=root.data.mem.size)
            self._gpus.add(gpus.index_of(root))
            if len(self._gpus) > 1:
                self.refuse("uses more than one GPU", "Compile the part on each by itself.")
        is_kept = buffer.kind != "temporary"
        keeper = root if is_kept else weakref.ref(root, lambda _: roots.pop(key))
        roots[key] = len(self.buffers), start, keeper
        self.buffers.append(buffer)
        return len(self.buffers) - 1

    def _address(self, array: Array) -> int:
        return (self._host_address if isinstance(array, np.ndarray) else gpus.address_of)(array)

    def note_new(self, array: Array) -> None:
        if _identity(root := _root(array)) not in self._roots:
            self._add(Buffer("temporary", root.nbytes), root)

    def ref(self, array: Array) -> Ref:
        if not array.size:
            with devices.using(devices.device_of(array)):
                self.note_new(array := array.copy())
        root = _root(array)
        if _identity(root) not in self._roots:
            if _identity(root) in self._given:
                self.refuse("reaches an argument's memory by another way", "Use clone() to copy.")
            # Nothing here made it. It is state if the next record finds the very same array.
            self._add(Buffer("state", source=root), root)
        buffer, start, _ = self._roots[_identity(root)]
        layout = array.shape, array.strides, array.dtype
        return Ref(buffer, self._address(array) - start, *self._layouts.setdefault(layout, layout))

    def _symbolic(self, value: Any) -> Any:
        if is_array(value):
            return self.ref(value)
        if type(value) is tuple:
            return tuple([self._symbolic(item) for item in value])
        if type(value) is int:
            return self._keys.get(value, value)
        return (
            replaced(value, (*gpus.array_types, int), self._symbolic)
            if isinstance(value, list | tuple | dict)
            else value
        )

    # What the library calls

    def kernel(self, name: str, kernel: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        result = kernel(*args)
        if result is NotImplemented or name in _QUESTIONS:
            return result
        if name == "empty" or (name == "map" and args[-1] is None):
            self.note_new(result)
        if name == "map":
            args = (*args[:-1], result)
        elif name == "empty" or not leaves(args, np.ndarray):
            return result
        elif result is not None:
            self.refuse("reads a tensor's values", "Return the tensor, and read it outside.")
        args = self._symbolic(args)
        if name in ("map", "reduce"):
            step = formula_step(name, args)
        else:
            written = [args[i] for i in _WRITTEN[name]] if name in _WRITTEN else args
            if name == "batch_norm_forward" and not args[9]:  # it is given its statistics
                written = args[10]
            step = Step(name, kernel, args, (*leaves(args, Ref),), (*leaves(written, Ref),))
        self.steps.append(step._replace(line=user_line()))
        return result

    def launch(self, launcher: Launcher, blocks: int, packed: list[Any]) -> None:
        args, writes = [], []
        for parameter, value in zip(launcher.parameters, packed, strict=True):
            if isinstance(value, np.ndarray):  # a struct
                value = value.tobytes()
            elif parameter.kind == "Key":
                value = self._keys.get(int(value), value)
            elif is_array(value):
                value = self.ref(value)
                writes += [value] if parameter.is_written else []
            args.append(value)
        name, refs = f"launch {launcher.name}", tuple(leaves(args, Ref))
        step = Step(name, launcher, (launcher, blocks, *args), refs, tuple(writes))
        self.steps.append(step._replace(line=user_line()))

    def callback(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        try:
            name, result = function.__name__, self.unseen(function, args, kwargs)
        except Exception:  # this counts only if the function goes on
            self.refuse("catches an error that depends on values", "Catch it outside.")
            raise
        if (position := _WRITTEN_BY_CUPY.get(function.__module__ + "." + name)) is not None:
            args = self._symbolic(args)
            step = Step(f"cupy {name}", function, args, (*leaves(args, Ref),), (args[position],))
            self.steps.append(step._replace(line=user_line()))
            return result
        if name in _SHAPED_BY_VALUES:
            self.refuse("makes a tensor whose shape depends on values", "Use tn.where instead.")
        if name == "next_key":
            self._keys[result] = Key(self._draws)
            self._draws += 1
        elif leaves(result, (int, float, np.generic)):
            self.refuse("reads a tensor's values", "Return the tensor, and read it outside.")
        call = self._symbolic((args, kwargs))
        for array in leaves(result, gpus.array_types):
            self.note_new(array)
        returns = self._symbolic(result)
        refs = tuple(leaves((call, returns), Ref))
        writes = () if name == "check_range" else refs
        step = Step(
            f"python {name.lstrip('_')}", function, (*call, self._op), refs, writes, "callback"
        )
        self.steps.append(step._replace(returns=returns, line=user_line()))
        return result

    def constant(self, array: Array) -> Array:
        if not is_array(array):
            return array
        kept = array.copy("K")
        self._add(Buffer("constant", source=kept), kept)
        return dispatch.copy(kept)

    def unseen(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer = mode.recorder, mode.observer
        mode.recorder = mode.observer = None
        try:
            return function(*args, **kwargs)
        finally:
            mode.recorder, mode.observer = outer

    def observer(self, name: str, run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Sees each op and each step of backward, for what the kernels cannot tell."""
        self._op = name
        if name.endswith(" backward"):
            self._ran_backward = True
            self._check_graph(args[0], args[2])
        elif (line := user_line()) not in self._lines:  # once for each, since it is slow
            self._lines.add(line)
            self.check_random_state(line)
        try:
            return run(*args, **kwargs)
        finally:
            self._op = ""

    def _check_graph(self, node: Node, parents: list[Node | None]) -> None:
        for older in [x for x in (node, *parents) if x is not None and x.order < self._start]:
            owner = older.grad_owner and older.grad_owner()
            if older.parents or id(owner) not in self._tensors:
                cure = "Pass in its parameters' module, or detach() what it is given."
                self.refuse("sends a gradient to a tensor that it cannot follow", cure)

    def check_random_state(self, line: str) -> None:
        if self.refusal is None and _global_random_state() != self._random_state:
            what = "has drawn from Python's or NumPy's random numbers"
            self.refuse(what, "Draw with tinynet, or pass the draws in as a tensor.", line)

    def check_keys(self, line: str) -> None:
        if self._draws and len({*leaves([x.args for x in self.steps], Key)}) < self._draws:
            self.refuse("uses a random key in a way that cannot be followed", line=line)


def is_container(value: Any) -> bool:
    """Whether `value` is a list, a tuple or a dict, with no attributes beside its items."""
    return isinstance(value, (tuple, list, dict)) and not getattr(value, "__dict__", None)


def is_plain(value: Any, also: Any = ()) -> bool:
    """Whether `value` is made of numbers, strings and the like, and instances of `also`."""
    if is_container(value):
        return all(
            is_plain(x, also) for x in (value.values() if isinstance(value, dict) else value)
        )
    return isinstance(value, (PLAIN, also))
