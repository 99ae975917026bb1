"""Compiling and launching our kernels.

CuPy passes whatever it is given, so each launch is checked against the kernel's declaration here.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tinynet.core import gpus
from tinynet.core.dtypes import (
    Array,
    DType,
    MaybeArray,
    Shape,
    float32,
    float64,
    int8,
    int32,
    int64,
)
from tinynet.core.layout import inverse

THREADS = 256  # as in common.cuh
MOST_BLOCKS = 2**16  # beyond this, the threads loop
MOST_PARTS = 1024  # blocks, in a kernel whose blocks each leave a partial result
OPTIONS = ("--std=c++17",)
FLOATS = ((float32,), (float64,))
KERNELS: list["Kernel"] = []

_C_NAMES = {float32: "float", float64: "double", int8: "int8", int32: "int", int64: "Index"}
_DTYPES = {name: dtype for dtype, name in _C_NAMES.items()}
_FOLDER = Path(__file__).with_name("kernels")


@cache
def source(file: str) -> str:
    """Joined, not included, since CuPy's cache would not notice a change to a header."""
    return "".join((_FOLDER / name).read_text() for name in ("common.cuh", "windows.cuh", file))


class Kernel:
    """A ``__global__`` template, and every list of template arguments that it may be given."""

    def __init__(self, file: str, name: str, variants: Sequence[tuple[Any, ...]] = FLOATS) -> None:
        self.file, self.name = file, name
        self.expressions = {
            variant: f"{name}<{', '.join(_C_NAMES.get(item, str(item)) for item in variant)}>"
            for variant in variants
        }
        KERNELS.append(self)

    def __call__(self, variant: tuple[Any, ...], blocks: int, *args: Any) -> None:
        """Launch on the current GPU and stream. None is a null pointer."""
        function, packers = _prepared(self, variant, gpus.cupy().cuda.runtime.getDevice())
        packed = tuple([pack(arg) for pack, arg in zip(packers, args, strict=True)])
        function((blocks,), (THREADS,), packed)


def expressions(file: str, dtype: DType | None = None) -> list[str]:
    """The instantiations in `file`: all of them, or those for one type of data."""
    kernels = [kernel for kernel in KERNELS if kernel.file == file]
    found = [item for kernel in kernels for item in kernel.expressions.items()]
    return [text for variant, text in found if dtype is None or variant[0] == dtype]


@cache
def _module(file: str, dtype: DType, device: int) -> Any:
    names = expressions(file, dtype)
    return gpus.cupy().RawModule(code=source(file), options=OPTIONS, name_expressions=names)


@cache
def _prepared(kernel: Kernel, variant: tuple[Any, ...], device: int) -> tuple[Any, list[Any]]:
    """The compiled kernel, and for each parameter a function that checks and packs its value."""
    pattern = rf"template <([^>]*)>\s*__global__ void {kernel.name}\(([^)]*)\)"
    ((template, parameters),) = re.findall(pattern, source(kernel.file))
    types = _DTYPES | dict(zip(re.findall(r"\w+ (\w+)", template), variant, strict=True))
    packers = [
        _packer(f"{kernel.name}: {name}", types.get(kind, kind), bool(star), device)
        for kind, star, name in re.findall(r"(\w+)(\*?)\s+(\w+)(?:,|$)", parameters)
    ]
    module = _module(kernel.file, variant[0], device)
    return module.get_function(kernel.expressions[variant]), packers


def _packer(what: str, kind: Any, is_pointer: bool, device: int) -> Callable[[Any], Any]:
    ndarray, null = gpus.cupy().ndarray, np.uintp(0)

    def pointer(array: Array) -> Any:
        if array is None:
            return null
        if not isinstance(array, ndarray) or gpus.index_of(array) != device:
            raise TypeError(f"{what} must be an array on cuda:{device}")
        if array.dtype != kind or not array.flags.c_contiguous:
            raise TypeError(
                f"{what} must be dense {kind}, but is {array.dtype} with strides {array.strides}"
            )
        return array

    def struct(value: Any) -> Any:
        if not isinstance(value, np.ndarray) or value.dtype.names != (kind,):
            raise TypeError(f"{what} must be a {kind}, but is {value!r}")
        return value

    if is_pointer:
        return pointer
    # CuPy sends a Python int as 8 bytes, and a float as a double.
    return struct if isinstance(kind, str) else {int64: _integer, float64: float}[kind]


def _integer(value: Any) -> int:
    return int(operator.index(value))


def struct(name: str, fields: Sequence[Any]) -> Any:
    """A struct of Index fields, as CuPy passes one by value: a NumPy array of one element."""
    values = np.array(fields, int64).reshape(-1)
    return values.view(_struct_type(name, values.size))


@cache
def _struct_type(name: str, size: int) -> DType:
    return np.dtype([(name, int64, (size,))])


def blocks_for(count: int, limit: int = MOST_BLOCKS) -> int:
    """Blocks for one thread an element. Beyond `limit`, the threads loop."""
    return min(-(-count // THREADS), limit)


def team_for(count: int, limit: int = THREADS) -> int:
    """The power of two that reaches `count`, up to `limit`."""
    return min(1 << max(count - 1, 0).bit_length(), limit)


def memory_order(x: Array) -> Shape | None:
    """The axes of x from the outermost in memory inwards, or None if they are in that order."""
    if x.flags.c_contiguous:
        return None
    return tuple(sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))


def dense(x: MaybeArray, order: Shape | None = None, dtype: DType | None = None) -> MaybeArray:
    """x with its axes in `order`, as a kernel can read it. It is copied only if it has to be."""
    if x is None:
        return None
    if order is not None:
        x = x.transpose(order)
    if x.flags.c_contiguous and (dtype is None or x.dtype == dtype):
        return x
    return x.astype(x.dtype if dtype is None else dtype, order="C")


def restored(x: Array, order: Shape | None) -> Array:
    """Undo the transposition that :func:`dense` made."""
    return x if order is None else x.transpose(inverse(order))


def compile_for(file: str, arch: str) -> bytes:
    """All the instantiations in `file` as machine code for `arch`, such as "sm_90"."""
    nvrtc = gpus.import_cupy().cuda.nvrtc
    program = nvrtc.createProgram(source(file), file, (), ())
    try:
        for expression in expressions(file):
            nvrtc.addNameExpression(program, expression)
        # CuPy adds the last two to every compilation.
        added = (f"-arch={arch}", "-ftz=true", "--device-as-default-execution-space")
        nvrtc.compileProgram(program, OPTIONS + added)
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError:
        raise RuntimeError(f"{file} for {arch}: {nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)
