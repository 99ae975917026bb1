"""Printing a program as a CUDA kernel, which NVRTC compiles when it is first needed.

The text depends on the steps, the types and the number of axes. Sizes, strides and numbers are
arguments, so a new shape or learning rate compiles nothing.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from tinynet.core import gpus
from tinynet.core.dtypes import DType, Shape, bool_, float32, float64, int64
from tinynet.core.formulas import Formula
from tinynet.cuda import launch
from tinynet.cuda.launch import C_NAMES, Launcher
from tinynet.cuda.walks import Layout, Layouts

HEADER = "formulas.cuh"
OPTIONS = (*launch.OPTIONS, "--fmad=false")  # each step rounds, as on the CPU


def applying(name: str, arity: int, computed: DType, dtype: DType) -> Formula:
    """The formula that is one function of its inputs."""
    return Formula(((name, tuple(range(arity))),), (), computed, dtype)


def arrays_among(formula: Formula, layouts: Layouts) -> tuple[list[Layout], Shape] | None:
    """The arrays, and the shape that they broadcast to. None if no printed kernel takes them."""
    arrays = [Layout(*x) for x in layouts if type(x) is tuple]
    if not all(type(x) is tuple or issubclass(x, int | float | np.generic) for x in layouts):
        return None
    if formula.computed not in (float32, float64, int64, bool_) or formula.dtype not in C_NAMES:
        return None
    if len({x.device for x in arrays}) != 1:
        return None
    for x in arrays:
        if x.dtype not in C_NAMES or 0 in x.shape or any(s % x.dtype.itemsize for s in x.strides):
            return None
    try:
        return arrays, np.broadcast_shapes(*[x.shape for x in arrays])
    except ValueError:
        return None


def types_among(formula: Formula, layouts: Layouts) -> list[DType | None]:
    """For each input and constant, its type if it is an array."""
    return [x[0] if type(x) is tuple else None for x in layouts] + [None] * len(formula.constants)


def printed(name: str, leading: str, call: str, formula: Formula, types: Sequence[Any]) -> str:
    """A kernel that takes `leading`, the result and the operands, and makes `call` with them."""
    parameters = [leading, f"{C_NAMES[formula.dtype]}* out"]
    values, arrays = [], 1
    for slot, dtype in enumerate(types):
        if dtype is None:
            parameters.append(f"{'double' if formula.computed.kind == 'f' else 'Index'} a{slot}")
            values.append(f"a{slot}")
        else:
            parameters.append(f"const {C_NAMES[dtype]}* a{slot}")
            values.append(f"converted<T>(a{slot}[at.of[{arrays}]])")
            arrays += 1
    for function, slots in formula.steps:
        values.append(f"scalar::{function}({', '.join(f'v{slot}' for slot in slots)})")
    lines = [
        f'extern "C" __global__ void {name}({", ".join(parameters)}) {{',
        f"  using T = {C_NAMES[formula.computed]};",
        f"  {call}, {arrays}, out, [&](const Offsets& at) {{",
        *[f"    const T v{slot} = {value};" for slot, value in enumerate(values)],
        f"    return v{len(values) - 1};",
        "  });\n}\n",
    ]
    return "\n".join(lines)


@cache
def compiled(kernel: str, device: int) -> Launcher:
    ((name, declared),) = re.findall(r"void (\w+)\((.*)\)", kernel)
    with gpus.using(device) as xp:
        module = xp.RawModule(code=launch.source(HEADER) + kernel, options=OPTIONS)
        function = module.get_function(name)
    return Launcher(name, function, declared, device, strided=re.findall(r"\* (\w+)", declared))
