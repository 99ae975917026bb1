"""Programs for the interpreter in kernels/interpreter.h, and dropout."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from tinynet.core.dtypes import Array, DType, bool_, float32, float64, int64
from tinynet.cpu import library


class Code(NamedTuple):
    steps: bytes  # five for each: the function's number, three slots to read, and one to write
    constants: tuple[float, ...]
    computed: DType


def compile(
    steps: Sequence[tuple[str, Sequence[int]]],
    input_count: int,
    constants: tuple[float, ...],
    computed: DType,
) -> Code | None:
    """A program's steps in the interpreter's terms, or None if it cannot run them.

    A temporary is used again once its last reader has run, so that they all stay in the cache.
    """
    kernels = library.kernels
    if kernels is None or computed not in (float32, float64, int64, bool_):
        return None
    names, fixed = kernels.function_names(computed), input_count + len(constants)
    if fixed + kernels.most_temporaries > kernels.most_slots:
        return None
    last_reader = {slot: number for number, (_, slots) in enumerate(steps) for slot in slots}
    places, free = list(range(fixed)), list(range(fixed, fixed + kernels.most_temporaries))
    code = bytearray()
    for number, (name, slots) in enumerate(steps):
        free[:0] = {places[slot] for slot in slots if slot >= fixed and last_reader[slot] == number}
        if name not in names or not free:
            return None
        places.append(free.pop(0))
        arguments = [places[slot] for slot in slots] * 3  # a function ignores those beyond its own
        code += bytes([names.index(name), *arguments[:3], places[-1]])
    return Code(bytes(code), constants, computed)


@cache
def identity(computed: DType) -> Code:
    code = compile([("copy", [0])], 1, (), computed)
    assert code is not None
    return code


def map(code: Code, dtype: DType) -> Callable[[tuple[Array | float, ...], Array | None], Array]:
    """A function of the inputs and `out`. It broadcasts and allocates in C++, in one call."""
    return partial(library.kernels.map, *code, dtype)


def dropout(x: Array, threshold: int, scale: float, key: int) -> Array:
    y = library.kernels.empty(x.shape, x.dtype)
    if not x.flags.c_contiguous:
        x = library.kernels.map(*identity(x.dtype), x.dtype, (x,), y)
    library.kernels.dropout(x, threshold, scale, key, y)
    return y
