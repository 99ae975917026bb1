"""The stand-in's RawModule, which compiles CUDA with g++ and cuda.h. A misaligned load aborts."""

import ctypes
import hashlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from emulation import formulas
from emulation.arrays import _Allocation, _current, _host, emulator, ndarray

_FLAGS = """--std=c++17 -O1 -shared -fPIC -fvisibility=hidden -U_FORTIFY_SOURCE -fno-strict-aliasing
    -fsanitize=alignment -fno-sanitize-recover""".split()  # noqa: SIM905


@cache
def _library(code, names):
    exports = [f"EXPORT({number}, {name})" for number, name in enumerate(names)]
    text = "\n".join([Path(__file__).with_name("cuda.h").read_text(), code, *exports])
    path = emulator.cache / f"{hashlib.sha256(text.encode()).hexdigest()}.so"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        command = ["g++", *_FLAGS, "-o", draft, "-x", "c++", "-"]
        subprocess.run(command, input=text.encode(), check=True)
        draft.replace(path)
    return ctypes.PyDLL(path)  # holds the GIL, so one kernel runs at a time


def _loaded(code, names, name):
    """The kernel's parameters as NumPy names their types, and a function that runs it."""
    library, number = _library(code, names), names.index(name)
    signature, launch = (library[f"{kind}{number}"] for kind in ("signature", "launch"))
    signature.restype, launch.restype = ctypes.c_char_p, ctypes.c_bool

    def run(blocks, threads, packed):
        addresses = (ctypes.c_void_p * len(packed))(*(value.ctypes.data for value in packed))
        if not launch(blocks, threads, emulator.reverse, addresses):
            raise RuntimeError(f"{name}: only some threads of a block reached a barrier")

    return signature().decode().replace("*V2", "*f2").split(), run


class RawModule:
    def __init__(self, code=None, *, options=(), name_expressions=None):
        self._code, self._device = code, _current.device
        self._is_printed = name_expressions is None
        self._names = tuple(name_expressions or re.findall(r'"C" __global__ void (\w+)', code))

    def get_function(self, name):
        if self._is_printed and not emulator.compiles_formulas:
            declared, run = formulas.interpreted(self._code, _loaded)
        else:
            declared, run = _loaded(self._code, self._names, name)

        def function(grid, block, args):
            if self._device != _current.device:
                raise RuntimeError(f"{name} was loaded for GPU {self._device}")
            if not (len(grid) == len(block) == 1 and 0 < grid[0] < 2**31 and 0 < block[0] <= 1024):
                raise ValueError(f"{name}: invalid configuration: grid {grid}, block {block}")
            packed = [_packed(name, *pair) for pair in zip(args, declared, strict=True)]
            emulator.launches.append(name)
            emulator.grids.append(grid[0])
            run(grid[0], block[0], packed)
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
        is_address = isinstance(arg, np.generic | np.ndarray) and arg.dtype == np.uintp
        given = declared if is_address and declared.startswith("*") else value.dtype.str[1:]
    if given != declared or value.size != 1:
        raise TypeError(f"{name} takes {declared}, but was passed {given} of shape {value.shape}")
    return value
