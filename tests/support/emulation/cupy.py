"""A strict stand-in for CuPy, with two GPUs whose memory is NumPy's.

It has only the names and parameters listed here, and test_cupy_names.py finds each in the real
package. Its arrays refuse to mix with NumPy's or to be used from the wrong GPU, it counts waits,
and it has CuPy's traps: indices wrap, a repeated index need not keep its last value, and some
answers are not NumPy's (arrays.py lists them).
"""

import importlib
from types import SimpleNamespace

import numpy as np

from emulation import arrays, linalg  # noqa: F401 - CuPy's names
from emulation.arrays import (  # noqa: F401
    METHODS,
    Device,
    _computed,
    _current,
    _host,
    _limited,
    _wrapped,
    asarray,
    empty,
    empty_like,
    emulator,
    ndarray,
)
from emulation.kernels import RawModule  # noqa: F401

inf = np.inf

# Each function, and its leading parameters in CuPy's order.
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
# More than tinynet uses, so that a new op finds its own here.
UFUNCS = """abs add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and
    bitwise_or bitwise_xor cbrt ceil copysign cos cosh deg2rad degrees divide equal exp exp2 expm1
    fabs float_power floor floor_divide fmax fmin fmod gcd greater greater_equal heaviside hypot
    invert isfinite isinf isnan lcm ldexp left_shift less less_equal log log10 log1p log2 logaddexp
    logaddexp2 logical_and logical_not logical_or logical_xor maximum minimum multiply negative
    nextafter not_equal positive power rad2deg radians reciprocal remainder right_shift rint sign
    signbit sin sinh sqrt square subtract tan tanh trunc""".split()  # noqa: SIM905


class _Ufunc:
    def __init__(self, name):
        self._ufunc = getattr(np, name)

    def __call__(self, *args, out=None):
        return _computed(self._ufunc, *args, out=out)

    def at(self, a, indices, b=None):
        if a.dtype.name not in ("float16", "float32", "float64", "int32", "uint32", "uint64"):
            raise TypeError(f"atomic operations do not support {a.dtype}")
        self._ufunc.at(_host(a), a._index(indices)[0], _host(b))


globals().update({name: _limited(getattr(np, name), text) for name, text in FUNCTIONS.items()})
globals().update({name: _Ufunc(name) for name in UFUNCS})


def from_dlpack(array):
    return _wrapped(array.__dlpack__(stream=1).exported.view(), array.__dlpack_device__()[1])


def matmul(a, b, out=None):
    return _computed(np.matmul, a, b, out=out)


def broadcast_to(array, shape):
    return array._view(np.broadcast_to(array._values, shape))


def may_share_memory(a, b):
    return np.may_share_memory(a._values, b._values)


def ix_(*args):
    return tuple(map(_wrapped, np.ix_(*_host(args))))


def _special(name):
    return lambda x: _computed(getattr(importlib.import_module("scipy.special"), name), x)


def _as_strided(x, shape=None, strides=None):
    view = _wrapped(np.lib.stride_tricks.as_strided(x._values, shape, strides), x._device)
    view._memory = x._memory  # but it has no base
    return view


SPECIAL = ("erf", "erfc", "erfinv", "gammaln", "ndtri")  # of cupyx.scipy.special
special = SimpleNamespace(**{name: _special(name) for name in SPECIAL})
lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_as_strided))


class CUDARuntimeError(RuntimeError):
    pass


def _wait():
    emulator.waits += 1


cuda = SimpleNamespace(
    Device=Device,
    MemoryPointer=arrays.MemoryPointer,
    UnownedMemory=arrays.Memory,
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        deviceSynchronize=_wait,
        getDevice=lambda: _current.device,
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda device: {"name": b"an emulation on the CPU, not a GPU"},
        runtimeGetVersion=lambda: 13000,
        pointerGetAttributes=arrays._pointer_attributes,
    ),
)
