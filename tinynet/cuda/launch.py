"""Compiling and launching our kernels.

CuPy passes whatever it is given, so each launch is checked against the kernel's declaration here.
``tn.compile`` sees launches, `empty` and functions marked `replayed`, and no other use of CuPy.
"""

import operator
import re
from collections.abc import Callable, Container, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tinynet.core import gpus
from tinynet.core.capture import replayed
from tinynet.core.dtypes import Array, DType, MaybeArray, Shape, float32, float64, int64
from tinynet.core.layout import inverse
from tinynet.core.modes import mode

THREADS = 256  # as in common.cuh
MOST_BLOCKS = 2**16  # beyond this, the threads loop
MOST_PARTS = 1024  # blocks, in a kernel whose blocks each leave a partial result
OPTIONS = ("--std=c++17",)
FLOATS = ((float32,), (float64,))
KERNELS: list["Kernel"] = []

_DTYPES: dict[str, DType] = {
    name: np.dtype(code)
    for name, code in dict(
        bool="?", uint8="u1", int8="i1", short="i2", int="i4", Index="i8",
        Half="f2", float="f4", double="f8",
    ).items()
}  # fmt: skip
C_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
# CuPy sends a Python int as 8 bytes, a float as a double, and NumPy's numbers as they are.
_NUMBERS: dict[str, Callable[[Any], Any]] = {
    "Index": operator.index, "double": float, "Key": np.uint64,
}  # fmt: skip
_NULL = np.uintp(0)
_FOLDER = Path(__file__).with_name("kernels")


@cache
def source(file: str) -> str:
    """Joined, not included, since CuPy's cache would not notice a change to a header."""
    text = "".join((_FOLDER / name).read_text() for name in ("common.cuh", file))
    return re.sub(r'#include "(.*)"', lambda found: (_FOLDER / found[1]).read_text(), text)


class Parameter(NamedTuple):
    name: str
    kind: str  # its type in C++, or that which it points to
    dtype: DType | None  # None unless it is a pointer
    is_written: bool
    is_strided: bool


class Launcher:
    """A compiled kernel on one GPU. `declared` is its list of parameters, in C++."""

    def __init__(
        self, name: str, function: Any, declared: str, device: int, strided: Container[str] = ()
    ) -> None:
        self.name, self.function, self.device = name, function, device
        self.parameters = [
            Parameter(own, kind, _DTYPES[kind] if star else None, not const, own in strided)
            for const, kind, star, own in re.findall(
                r"(const )?(\w+)(\*?)\s+(?:__restrict__\s+)?(\w+)(?:,|$)", declared
            )
        ]

    def __call__(self, blocks: int, *args: Any) -> None:
        """Launch on the current stream. None is a null pointer."""
        packed: list[Any] = []
        for (name, kind, dtype, _, is_strided), arg in zip(self.parameters, args, strict=True):
            if dtype is None and kind in _NUMBERS:
                if not (kind == "Index" and type(arg) is int):
                    arg = _NUMBERS[kind](arg)
            elif dtype is None:
                if type(arg) is not np.ndarray or arg.dtype.metadata != {"struct": kind}:
                    raise TypeError(f"{self.name}: {name} must be a {kind}, but is {arg!r}")
            elif arg is None:
                arg = _NULL
            elif type(arg) is not gpus.ndarray or arg.data.device_id != self.device:
                raise TypeError(f"{self.name}: {name} must be an array on cuda:{self.device}")
            elif arg.dtype != dtype or not (is_strided or arg.flags.c_contiguous):
                raise TypeError(
                    f"{self.name}: {name} must be dense {dtype}, "
                    f"but is {arg.dtype} with strides {arg.strides}"
                )
            packed += [arg]
        self.function((blocks,), (THREADS,), tuple(packed))
        if mode.recorder is not None:
            mode.recorder.launch(self, blocks, packed)


class Kernel:
    """A ``__global__`` template, and every list of template arguments that it may be given.

    Its arrays must be dense, but for those named in `strided`. It writes no ``const`` one.
    """

    def __init__(
        self,
        file: str,
        name: str,
        variants: Sequence[tuple[Any, ...]] = FLOATS,
        strided: Container[str] = (),
    ) -> None:
        self.file, self.name, self.strided = file, name, strided
        self.expressions = {
            variant: f"{name}<{', '.join(map(_spelled, variant))}>" for variant in variants
        }
        KERNELS.append(self)

    def __call__(self, variant: tuple[Any, ...], blocks: int, *args: Any) -> None:
        """Launch on the current GPU."""
        _prepared(self, variant, gpus.current())(blocks, *args)


def _spelled(argument: Any) -> str:
    return C_NAMES[argument] if isinstance(argument, np.dtype) else str(argument)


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
def _prepared(kernel: Kernel, variant: tuple[Any, ...], device: int) -> Launcher:
    pattern = rf"template <([^>]*)>\s*__global__ void {kernel.name}\(([^)]*)\)"
    ((template, declared),) = re.findall(pattern, source(kernel.file))
    for name, argument in zip(re.findall(r"\w+ (\w+)", template), variant, strict=True):
        declared = re.sub(rf"\b{name}\b", _spelled(argument), declared)
    function = _module(kernel.file, variant[0], device).get_function(kernel.expressions[variant])
    return Launcher(kernel.name, function, declared, device, kernel.strided)


def empty(shape: Shape | int, dtype: DType) -> Array:
    """A row-major array on the current GPU, for a kernel to fill."""
    array = gpus.ndarray(shape, dtype)
    if mode.recorder is not None:
        mode.recorder.note_new(array)
    return array


@replayed
def assign(out: Array, x: Array | float) -> None:
    """Broadcast and convert x into any view `out`."""
    out[...] = x


def struct(name: str, fields: Sequence[Any] | Array) -> Any:
    """A struct of Index fields, as CuPy passes one by value: a NumPy array of one element."""
    values = np.array(fields, int64).reshape(-1)
    return values.view(_struct_type(name, values.size))


@cache
def _struct_type(name: str, size: int) -> DType:
    """It has no fields, which NumPy would describe to CuPy in Python, at every launch."""
    return np.dtype(f"V{size * int64.itemsize}", metadata={"struct": name})


def blocks_for(count: int, limit: int = MOST_BLOCKS) -> int:
    """Blocks for one thread an element. Beyond `limit`, the threads loop."""
    return min(-(-count // THREADS), limit)


def team_for(count: int, limit: int = THREADS) -> int:
    """The power of two that reaches `count`, up to `limit`."""
    return min(1 << max(count - 1, 0).bit_length(), limit)


def dense(x: MaybeArray, order: Shape | None = None, dtype: DType | None = None) -> MaybeArray:
    """x with its axes in `order`, as a kernel can read it. It is copied only if it has to be."""
    if x is None:
        return None
    if order is not None:
        x = x.transpose(order)
    if x.flags.c_contiguous and (dtype is None or x.dtype == dtype):
        return x
    copy = empty(x.shape, x.dtype if dtype is None else dtype)
    assign(copy, x)
    return copy


def restored(x: Array, order: Shape | None) -> Array:
    """Undo the transposition that :func:`dense` made."""
    return x if order is None else x.transpose(inverse(order))


def compile_for(
    file: str, arch: str, printed: str = "", options: tuple[str, ...] = OPTIONS
) -> bytes:
    """All that is in `file`, and any `printed` kernels, as machine code for `arch` ("sm_90")."""
    nvrtc = gpus.import_cupy().cuda.nvrtc
    program = nvrtc.createProgram(source(file) + printed, file, (), ())
    try:
        for expression in expressions(file):
            nvrtc.addNameExpression(program, expression)
        # CuPy adds the last two to every compilation.
        added = (f"-arch={arch}", "-ftz=true", "--device-as-default-execution-space")
        nvrtc.compileProgram(program, options + added)
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError:
        raise RuntimeError(f"{file} for {arch}: {nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)
