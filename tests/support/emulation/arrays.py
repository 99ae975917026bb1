"""The stand-in's arrays, whose memory is NumPy's, and the state of its two GPUs."""

import inspect
import operator
import tempfile
import threading
import weakref
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.lib.array_utils import byte_bounds


class _State(threading.local):
    device = 0


_current = _State()
emulator = SimpleNamespace(
    reverse=False,  # the order of threads and blocks
    compiles_formulas=False,  # or else interprets them, as formulas.py describes
    cache=Path(tempfile.gettempdir()),
    waits=0,
    launches=[],  # the name of each of our kernels that has run
    grids=[],  # and its number of blocks
    library_calls=[],  # the name of each computation that CuPy or cuBLAS would have launched
    allocated=0,  # bytes
)

# Each method, and its leading parameters in CuPy's order.
METHODS = {
    "all": "axis out keepdims",
    "any": "axis out keepdims",
    "argmax": "axis",
    "argmin": "axis",
    "clip": "min max",
    "cumprod": "axis dtype",
    "cumsum": "axis dtype",
    "max": "axis out keepdims",
    "min": "axis out keepdims",
    "prod": "axis dtype out keepdims",
    "repeat": "repeats axis",
    "sum": "axis dtype out keepdims",
}
_OPERATORS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg)


def _host(value):
    """An argument of a computation, as NumPy takes it."""
    if isinstance(value, ndarray):
        if value._device != _current.device:
            raise ValueError(
                f"the array is on GPU {value._device}, but GPU {_current.device} is current"
            )
        return value._values
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(_host, value)) if type(value) in (list, tuple) else value


def _floor_divide(a, b):
    """Of floats, the floor of a quotient that has been rounded."""
    return np.floor(np.divide(a, b)) if np.result_type(a, b).kind == "f" else np.floor_divide(a, b)


def _remainder(a, b):
    return a - _floor_divide(a, b) * b if np.result_type(a, b).kind == "f" else np.remainder(a, b)


def _power(a, b):
    """An integer to a negative power raises nothing."""
    if np.result_type(a, b).kind == "f":
        return np.power(a, b)
    return np.power(a, b * (b >= 0)) * (b >= 0)


def _product(a, b):
    """A single result is a sum of products in the arrays' own type, and not cuBLAS's."""
    result = a @ b
    return (a.ravel() * b.ravel()).sum().reshape(result.shape) if result.size == 1 else result


def _clip(a, *bounds):
    return a.clip(*[a.dtype.type(x) if type(x) is int else x for x in bounds])  # which may overflow


def _scanner(method):
    def scan(a, axis=None, dtype=None):
        if axis is not None and not a.ndim:
            raise np.exceptions.AxisError(axis, 0)
        return method(a, axis, dtype)

    return scan


# Where CuPy's answer is not NumPy's.
_DIFFERENCES = {
    **dict.fromkeys([np.floor_divide, operator.floordiv], _floor_divide),
    **dict.fromkeys([np.remainder, operator.mod], _remainder),
    **dict.fromkeys([np.power, operator.pow], _power),
    **dict.fromkeys([np.dot, np.matmul, operator.matmul], _product),
    **dict.fromkeys([np.clip, np.ndarray.clip], _clip),
    **{method: _scanner(method) for method in (np.ndarray.cumsum, np.ndarray.cumprod)},
}


def _computed(function, *args, out=None, **kwargs):
    emulator.library_calls.append(function.__name__)
    played = _DIFFERENCES.get(function, function)
    with np.errstate(all="ignore"):
        result = played(*_host(args), **{key: _host(value) for key, value in kwargs.items()})
    if out is not None:
        np.copyto(_host(out), result)
        return out
    emulator.allocated += np.asarray(result).nbytes
    if isinstance(function, np.ufunc) or function in _OPERATORS:
        result = np.asarray(result, order="C")  # CuPy does not follow its operands' layout
    return _wrapped(result)


def _limited(function, parameters):
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in parameters.split()])

    def call(*args, **kwargs):
        signature.bind_partial(*args, **kwargs)
        return _computed(function, *args, **kwargs)

    return call


class _Allocation(bytearray):
    """Memory that starts as NaN, between two margins that no kernel may change."""

    MARGIN = b"\xff" * 256

    def is_intact(self):
        return self.startswith(self.MARGIN) and self.endswith(self.MARGIN)


_allocations = weakref.WeakValueDictionary()  # arrays whose address has been exported


class Memory:
    """An allocation. Like CuPy's, it takes no weak reference."""

    __slots__ = ("ptr", "size", "device_id", "_owner")

    def __init__(self, ptr, size, owner, device_id):
        self.ptr, self.size, self._owner, self.device_id = ptr, size, owner, device_id


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)


def _wrapped(values, device=None):
    array = object.__new__(ndarray)
    array._values = np.asarray(values)  # a result without axes is an array too
    array._device = _current.device if device is None else device
    array.base = None
    return array


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        if memptr is None:
            vars(self).update(vars(empty(shape, dtype)))
            return
        interface = {"shape": shape, "typestr": np.dtype(dtype).str, "strides": strides}
        interface |= {"data": (memptr.ptr, False), "version": 3}
        values = np.asarray(SimpleNamespace(__array_interface__=interface, keeps=memptr))
        low, high = byte_bounds(values)
        if values.size and not memptr.mem.ptr <= low <= high <= memptr.mem.ptr + memptr.mem.size:
            raise ValueError("the array reaches outside its memory")
        vars(self).update(vars(_wrapped(values, memptr.device_id)), _memory=memptr.mem)

    @cached_property
    def _memory(self):
        if self.base is not None:
            return self.base._memory
        low, high = byte_bounds(self._values)
        return Memory(low, high - low, self._values, self._device)

    def _view(self, values):
        view = _wrapped(values, self._device)
        view.base = self if self.base is None else self.base
        return view

    shape = property(lambda self: self._values.shape)
    strides = property(lambda self: self._values.strides)
    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    dtype = property(lambda self: self._values.dtype)
    itemsize = property(lambda self: self._values.itemsize)
    nbytes = property(lambda self: self._values.nbytes)
    device = property(lambda self: Device(self._device))
    T = property(lambda self: self.transpose())

    @cached_property
    def data(self):
        return MemoryPointer(self._memory, self._values.ctypes.data - self._memory.ptr)

    @property
    def flags(self):
        flags = self._values.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use .get().")

    def __len__(self):
        return len(self._values)

    def __repr__(self):
        return repr(self.get())

    # Views, which need no GPU to be current

    def transpose(self, *axes):
        return self._view(self._values.transpose(*axes))

    def swapaxes(self, axis1, axis2):
        return self._view(self._values.swapaxes(axis1, axis2))

    def reshape(self, *shape):
        values = self._values.reshape(*shape)
        if not values.size or np.may_share_memory(values, self._values):
            return self._view(values)
        with self.device:
            return _computed(np.copy, _wrapped(values))

    def squeeze(self, axis=None):
        return self._view(self._values.squeeze(axis))

    def diagonal(self, offset=0, axis1=0, axis2=1):
        view = self._values.diagonal(offset, axis1, axis2)
        view.setflags(write=self._values.flags.writeable)  # CuPy's can be written to
        return self._view(view)

    def view(self, dtype):
        return self._view(self._values.view(dtype))

    def ravel(self):
        return self.reshape(-1)

    # Copies

    def copy(self, order="C"):
        values = self._values.copy(order)
        emulator.library_calls.append("copy")
        if self._device != _current.device and not values.flags.forc:
            raise NotImplementedError("CuPy cannot copy non-contiguous array between devices.")
        return _uploaded(values)

    def astype(self, dtype, order="K", *, copy=True):
        with np.errstate(all="ignore"):
            values = self._values.astype(dtype, order, copy=copy)
        if values is self._values:
            return self
        _host(self)
        emulator.library_calls.append("astype")
        return _uploaded(values)

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    def __reduce__(self):
        return asarray, (self.get(),)

    # Whatever brings a value to the host waits

    def get(self):
        emulator.waits += 1
        return self._values.copy()

    def item(self):
        return self.get().item()

    def tobytes(self):
        return self.get().tobytes()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def nonzero(self):
        emulator.waits += 1
        return tuple(map(_wrapped, _host(self).nonzero()))

    # Indexing

    def _index(self, index):
        """`index` for NumPy, wrapped around if it holds arrays, and whether it does."""
        items = index if isinstance(index, tuple) else (index,)
        if not any(isinstance(item, ndarray | np.ndarray | list) for item in items):
            return (items if any(i is Ellipsis for i in items) else (*items, ...)), False
        _host(self)
        items = [np.asarray(i) if isinstance(i, list) else i for i in _host(items)]
        arrays = [item for item in items if isinstance(item, np.ndarray) and item.ndim]
        if any(item.dtype == bool for item in arrays):
            if len(arrays) > 1:
                raise ValueError("CuPy only supports slices that consist of one boolean array")
            emulator.waits += 1
            return tuple(items), True
        used = [i is not None and i is not Ellipsis and np.asarray(i).dtype != bool for i in items]
        axis = 0
        for position, item in enumerate(items):
            if used[position] and not isinstance(item, slice) and self.shape[axis]:
                items[position] = np.asarray(item, np.int64) % self.shape[axis]
            axis += self.ndim - sum(used) if item is Ellipsis else used[position]
        return tuple(items), True

    def __getitem__(self, index):
        index, advanced = self._index(index)
        values = self._values[index]
        return _uploaded(np.asarray(values).copy()) if advanced else self._view(values)

    def __setitem__(self, index, value):
        (index, advanced), target, value = self._index(index), _host(self), _host(value)
        emulator.library_calls.append("setitem")
        with np.errstate(all="ignore"):
            if advanced:  # backwards, so that the first of repeated values stays
                places = np.arange(self.size).reshape(self.shape)[index]
                target.flat[places.ravel()[::-1]] = np.broadcast_to(value, places.shape).ravel()[
                    ::-1
                ]
            elif np.may_share_memory(target[index], value):
                raise RuntimeError("a copy between overlapping arrays is undefined on a GPU")
            else:
                target[index] = value

    def dot(self, b, out=None):
        return _computed(np.dot, self, b, out=out)

    def fill(self, value):
        _host(self).fill(value)

    def take(self, indices, axis):
        return _computed(np.take, self, indices % (self.shape[axis] or 1), axis)

    # Exchange

    @property
    def __cuda_array_interface__(self):
        _allocations[self.data.ptr] = self
        return self._values.__array_interface__ | {"stream": 1}

    def __dlpack_device__(self):
        return 2, self._device

    def __dlpack__(self, *, stream=None):
        return SimpleNamespace(exported=_host(self))


def _add_operator(name):
    function = getattr(operator, f"__{name}__")

    def checked(call):
        known = ndarray | np.ndarray | np.generic | int | float
        return lambda a, b: call(a, b) if isinstance(b, known) else NotImplemented

    def in_place(a, b):
        _computed(getattr(operator, f"__i{name}__"), a, b)
        return a

    setattr(ndarray, f"__{name}__", checked(lambda a, b: _computed(function, a, b)))
    if hasattr(operator, f"__i{name}__"):
        setattr(ndarray, f"__r{name}__", checked(lambda a, b: _computed(function, b, a)))
        if name != "matmul":
            setattr(ndarray, f"__i{name}__", checked(in_place))


for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    _add_operator(_name)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _add_operator(_name)
for _name in ("__neg__", "__abs__", "__invert__"):
    setattr(ndarray, _name, _limited(getattr(operator, _name), "self"))
for _name, _parameters in METHODS.items():
    setattr(ndarray, _name, _limited(getattr(np.ndarray, _name), "self " + _parameters))


def empty(shape, dtype=float):
    return empty_like(_wrapped(np.empty(shape, dtype)))


def empty_like(prototype):
    model = np.empty_like(prototype._values)
    margin = len(_Allocation.MARGIN)
    emulator.allocated += model.nbytes
    memory = _Allocation(b"\xff")
    memory *= model.nbytes + 2 * margin
    return _wrapped(np.ndarray(model.shape, model.dtype, memory, margin, model.strides))


def _uploaded(values):
    array = empty_like(_wrapped(values))
    array._values[...] = values
    return array


def asarray(a):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        interface = a.__cuda_array_interface__
        owner = SimpleNamespace(__array_interface__=interface, keeps=a)
        a = _wrapped(owner, _pointer_attributes(interface["data"][0]).device)
    if isinstance(a, ndarray):
        return a if a._device == _current.device else a.copy("K")
    return _uploaded(np.asarray(a, order="C"))  # through pinned memory, so it does not wait


def _pointer_attributes(address):
    return SimpleNamespace(device=_allocations[address]._device if address in _allocations else 0)


class Device:
    compute_capability = "90"

    def __init__(self, device=None):
        self.id, self._outer = _current.device if device is None else device, []

    def use(self):
        _current.device = self.id

    def __enter__(self):
        self._outer.append(_current.device)
        _current.device = self.id
        return self

    def __exit__(self, *exception):
        _current.device = self._outer.pop()
