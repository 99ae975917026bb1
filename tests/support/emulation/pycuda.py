"""A stand-in for PyCUDA, which cannot be imported without a driver.

It follows PyCUDA's source: a GPUArray holds `gpudata` and `base` and names no stream; contexts
are equal when their handles are; and a kernel is passed bare addresses. Kernels are queued, and
run only when the context is synchronised, so a missing wait gives wrong values.
"""

import math
import re
import sys
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from emulation import cupy

state = SimpleNamespace(context=None, queue=[], retained=0)


@dataclass
class Context:
    handle: object

    @staticmethod
    def get_current():
        return state.context

    @staticmethod
    def synchronize():
        while state.queue:
            state.queue.pop(0)()


@dataclass
class Device:
    number: int

    def retain_primary_context(self):
        state.retained += 1  # each would be left on the stack of contexts
        return Context(("primary", self.number))

    def make_context(self):
        state.context = Context(object())


class GPUArray:
    def __init__(self, shape, dtype, allocator=None, base=None, gpudata=None, strides=None):
        self.shape, self.dtype, self.size = tuple(shape), np.dtype(dtype), math.prod(shape)
        self.strides = np.empty(shape, dtype).strides if strides is None else tuple(strides)
        self.gpudata = _Allocation(self.size, dtype) if gpudata is None else gpudata
        self.base = base

    @property
    def __cuda_array_interface__(self):
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return layout | {"data": (int(self.gpudata), False), "stream": None, "version": 3}

    def get(self):
        Context.synchronize()
        return cupy.asarray(self).get()


class _Allocation:
    def __init__(self, size, dtype):
        self.memory = cupy.empty(size, dtype)

    def __int__(self):
        return self.memory.data.ptr


class SourceModule:
    def __init__(self, source):
        self.module = cupy.RawModule(
            source, name_expressions=re.findall(r"__global__ void (\w+)", source)
        )

    def get_function(self, name):
        def function(*args, block, grid):
            assert block[1:] == (1, 1) and grid[1:] == (1,)
            args = [cupy.asarray(arg) if isinstance(arg, GPUArray) else arg for arg in args]
            state.queue.append(lambda: self.module.get_function(name)(grid[:1], block[:1], args))

        return function


def install(monkeypatch):
    """Stand in for the package, as it is once ``pycuda.autoprimaryctx`` has been imported."""
    state.context, state.queue = Device(0).retain_primary_context(), []
    package = ModuleType("pycuda")
    package.__spec__ = ModuleSpec("pycuda", None)
    monkeypatch.setitem(sys.modules, "pycuda", package)
    for name in ("autoprimaryctx", "compiler", "driver", "gpuarray"):
        setattr(package, name, sys.modules[__name__])
        monkeypatch.setitem(sys.modules, f"pycuda.{name}", sys.modules[__name__])
