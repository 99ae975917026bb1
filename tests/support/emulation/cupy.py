"""A strict stand-in for CuPy, with two GPUs whose memory is NumPy's.

It has only the names and parameters listed here, and test_cupy_names.py finds each in the real
package. Its arrays refuse to mix with NumPy's or to be used from the wrong GPU, it counts waits,
and it has CuPy's traps: indices wrap, and a repeated index need not keep its last value.
"""

import ctypes
import hashlib
import importlib
import inspect
import operator
import os
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np


class _State(threading.local):
    device = 0


inf = np.inf
_current = _State()
emulator = SimpleNamespace(reverse=False, waits=0, launches=[], cache=Path(tempfile.gettempdir()))

# Each function or method, and its leading parameters in CuPy's order.
FUNCTIONS = {
    "allclose": "a b rtol atol equal_nan",
    "amax": "a axis out keepdims",
    "amin": "a axis out keepdims",
    "arange": "start stop step dtype",
    "argsort": "a axis kind",
    "clip": "a a_min a_max",
    "concatenate": "tup axis",
    "eye": "N M",
    "flip": "a axis",
    "full": "shape fill_value dtype",
    "full_like": "a fill_value dtype order subok shape",
    "linspace": "start stop num",
    "ones": "shape dtype",
    "ones_like": "a dtype",
    "roll": "a shift axis",
    "stack": "tup axis",
    "where": "condition x y",
    "zeros": "shape dtype",
    "zeros_like": "a dtype",
}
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
# More than tinynet uses, so that a new op finds its own here.
UFUNCS = """abs add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and
    bitwise_or bitwise_xor cbrt ceil copysign cos cosh deg2rad degrees divide equal exp exp2 expm1
    fabs float_power floor floor_divide fmax fmin fmod gcd greater greater_equal heaviside hypot
    invert isfinite isinf isnan lcm ldexp left_shift less less_equal log log10 log1p log2 logaddexp
    logaddexp2 logical_and logical_not logical_or logical_xor maximum minimum multiply negative
    nextafter not_equal positive power rad2deg radians reciprocal remainder right_shift rint sign
    signbit sin sinh sqrt square subtract tan tanh trunc""".split()  # noqa: SIM905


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


def _computed(function, *args, **kwargs):
    with np.errstate(all="ignore"):
        result = function(*_host(args), **{key: _host(value) for key, value in kwargs.items()})
    if isinstance(function, np.ufunc) or function in _OPERATORS:
        result = np.asarray(result, order="C")  # CuPy does not follow its operands' layout
    return _wrapped(result) if kwargs.get("out") is None else kwargs["out"]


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


def _wrapped(values, device=None):
    array = object.__new__(ndarray)
    array._values = np.asarray(values)  # a result without axes is an array too
    array._device = _current.device if device is None else device
    return array


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, shape, dtype=float):
        vars(self).update(vars(empty(shape, dtype)))

    shape = property(lambda self: self._values.shape)
    strides = property(lambda self: self._values.strides)
    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    dtype = property(lambda self: self._values.dtype)
    itemsize = property(lambda self: self._values.itemsize)
    nbytes = property(lambda self: self._values.nbytes)
    device = property(lambda self: Device(self._device))
    T = property(lambda self: self.transpose())

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data, device_id=self._device)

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
        return _wrapped(self._values.transpose(*axes), self._device)

    def swapaxes(self, axis1, axis2):
        return _wrapped(self._values.swapaxes(axis1, axis2), self._device)

    def reshape(self, *shape):
        return _wrapped(self._values.reshape(*shape), self._device)

    def squeeze(self, axis=None):
        return _wrapped(self._values.squeeze(axis), self._device)

    def diagonal(self, offset=0, axis1=0, axis2=1):
        view = self._values.diagonal(offset, axis1, axis2)
        view.setflags(write=self._values.flags.writeable)  # CuPy's can be written to
        return _wrapped(view, self._device)

    def view(self, dtype):
        return _wrapped(self._values.view(dtype), self._device)

    def ravel(self):
        return self.reshape(-1)

    # Copies

    def copy(self, order="C"):
        values = self._values.copy(order)
        if self._device != _current.device and not values.flags.forc:
            raise NotImplementedError("CuPy cannot copy non-contiguous array between devices.")
        return _uploaded(values)

    def astype(self, dtype, order="K", *, copy=True):
        with np.errstate(all="ignore"):
            values = self._values.astype(dtype, order, copy=copy)
        if values is self._values:
            return self
        _host(self)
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
        return _uploaded(np.asarray(values).copy()) if advanced else _wrapped(values, self._device)

    def __setitem__(self, index, value):
        (index, advanced), target, value = self._index(index), _host(self), _host(value)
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


class _Ufunc:
    def __init__(self, name):
        self._ufunc = getattr(np, name)

    def __call__(self, *args, out=None):
        return _computed(self._ufunc, *args, out=out)

    def at(self, a, indices, b=None):
        if a.dtype.name not in ("float16", "float32", "float64", "int32", "uint32", "uint64"):
            raise TypeError(f"atomic operations do not support {a.dtype}")
        self._ufunc.at(_host(a), a._index(indices)[0], _host(b))


for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    _add_operator(_name)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _add_operator(_name)
for _name in ("__neg__", "__abs__", "__invert__"):
    setattr(ndarray, _name, _limited(getattr(operator, _name), "self"))
for _name, _parameters in METHODS.items():
    setattr(ndarray, _name, _limited(getattr(np.ndarray, _name), "self " + _parameters))
globals().update({name: _limited(getattr(np, name), text) for name, text in FUNCTIONS.items()})
globals().update({name: _Ufunc(name) for name in UFUNCS})


def empty(shape, dtype=float):
    return empty_like(_wrapped(np.empty(shape, dtype)))


def empty_like(prototype):
    model = np.empty_like(prototype._values)
    margin = len(_Allocation.MARGIN)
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


def from_dlpack(array):
    return _wrapped(array.__dlpack__(stream=1).exported.view(), array.__dlpack_device__()[1])


def matmul(a, b, out=None):
    return _computed(np.matmul, a, b, out=out)


def broadcast_to(array, shape):
    return _wrapped(np.broadcast_to(array._values, shape), array._device)  # a view


def may_share_memory(a, b):
    return np.may_share_memory(a._values, b._values)


def ix_(*args):
    return tuple(map(_wrapped, np.ix_(*_host(args))))


def _special(name):
    return lambda x: _computed(getattr(importlib.import_module("scipy.special"), name), x)


def _as_strided(x, shape=None, strides=None):
    return _wrapped(np.lib.stride_tricks.as_strided(x._values, shape, strides), x._device)


SPECIAL = ("erf", "erfc", "erfinv", "gammaln", "ndtri")  # of cupyx.scipy.special
special = SimpleNamespace(**{name: _special(name) for name in SPECIAL})
lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_as_strided))


class Device:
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


class CUDARuntimeError(RuntimeError):
    pass


def _wait():
    emulator.waits += 1


def _pointer_attributes(address):
    return SimpleNamespace(device=_allocations[address]._device if address in _allocations else 0)


cuda = SimpleNamespace(
    Device=Device,
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        deviceSynchronize=_wait,
        getDevice=lambda: _current.device,
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda device: {"name": b"an emulation on the CPU, not a GPU"},
        pointerGetAttributes=_pointer_attributes,
    ),
)


class RawModule:
    """Compiles the source with the C++ compiler and cuda.h. A misaligned load aborts."""

    def __init__(self, code=None, *, options=(), name_expressions=None):
        self._names, self._device = list(name_expressions), _current.device
        exports = [f"EXPORT({number}, {name})" for number, name in enumerate(self._names)]
        text = "\n".join([Path(__file__).with_name("cuda.h").read_text(), code, *exports])
        library = emulator.cache / f"{hashlib.sha256(text.encode()).hexdigest()}.so"
        if not library.exists():
            flags = "-O1 -shared -fPIC -fvisibility=hidden -U_FORTIFY_SOURCE -fno-strict-aliasing"
            draft = library.with_suffix(f".{os.getpid()}")
            checks = ["-fsanitize=alignment", "-fno-sanitize-recover"]
            command = ["g++", *options, *flags.split(), *checks, "-o", draft]
            subprocess.run([*command, "-x", "c++", "-"], input=text.encode(), check=True)
            draft.replace(library)
        self._library = ctypes.PyDLL(library)  # holds the GIL, so one kernel runs at a time

    def get_function(self, name):
        number = self._names.index(name)
        signature, launch = (self._library[f"{kind}{number}"] for kind in ("signature", "launch"))
        signature.restype, launch.restype = ctypes.c_char_p, ctypes.c_bool
        declared = signature().decode().split()

        def function(grid, block, args):
            if self._device != _current.device:
                raise RuntimeError(f"{name} was loaded for GPU {self._device}")
            if not (len(grid) == len(block) == 1 and 0 < grid[0] < 2**31 and 0 < block[0] <= 1024):
                raise ValueError(f"{name}: invalid configuration: grid {grid}, block {block}")
            packed = [_packed(name, *pair) for pair in zip(args, declared, strict=True)]
            addresses = (ctypes.c_void_p * len(packed))(*(value.ctypes.data for value in packed))
            emulator.launches.append(name)
            if not launch(grid[0], block[0], emulator.reverse, addresses):
                raise RuntimeError(f"{name}: only some threads of a block reached a barrier")
            for arg in args:
                memory = getattr(arg, "_values", None)
                while isinstance(memory, np.ndarray):
                    memory = memory.base
                if isinstance(memory, _Allocation) and not memory.is_intact():
                    raise RuntimeError(f"{name} wrote outside an array")

        return function


def _packed(name, arg, declared):
    """The bytes that CuPy would pass. Where a GPU would misread them, this raises."""
    if isinstance(arg, ndarray):
        value, given = np.array(arg.data.ptr, np.uintp), "*" + _host(arg).dtype.str[1:]
    else:
        value = np.array(arg)  # an int takes 8 bytes, a float is a double, NumPy's keep their size
        is_null = isinstance(arg, np.uintp) and not arg and declared.startswith("*")
        given = declared if is_null else value.dtype.str[1:]
    if given != declared or value.size != 1:
        raise TypeError(f"{name} takes {declared}, but was passed {given} of shape {value.shape}")
    return value


from emulation import linalg  # noqa: E402, F401 - it builds on the above
