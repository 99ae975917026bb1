"""Running a printed kernel without compiling it. The suite prints thousands, and g++ takes a second
for each.

This reads the printed text, line by line, into a script for interpreter.h. That is compiled once
for each type, with the real loops, conversions and scalar functions. Text of any other form is
refused. With ``emulator.compiles_formulas``, the text is compiled as it stands instead.
"""

import re
from functools import cache
from pathlib import Path

import numpy as np

from tinynet.dispatch.scalar_functions import FUNCTIONS

# In the order of for_type in interpreter.h.
_TYPES = dict(
    bool="b1", uint8="u1", int8="i1", short="i2", int="i4", Index="i8",
    Half="f2", float="f4", double="f8",
)  # fmt: skip
_COMBINES = ["COPY", "ADD", "MUL", "MAXIMUM", "MINIMUM"]
_READ, _NUMBER = -1, -2
_KERNEL = re.compile(
    r'extern "C" __global__ void \w+\((?P<leading>.*), (?P<out>\w+)\* out(?P<operands>.*)\) {\n'
    r"  using T = (?P<type>\w+);\n"
    r"  (?:map_elements\(walk|reduce_elements<(?P<total>\w+)>\(results, terms, split, (?P<how>\w+),"
    r" (?P<result_axes>\d+)), (?P<axes>\d+), (?P<arrays>\d+), out, \[&\]\(const Offsets& at\) {\n"
    r"(?P<lines>(?:.*\n)*)    return v(?P<result>\d+);\n  }\);\n}\n"
)


@cache
def _interpreter(header, computed):
    """The source, and the functions in its switch: those that programs of this type may call."""
    kind = _TYPES[computed][0]
    names = [n for n, f in FUNCTIONS.items() if kind in f.takes]
    names = [n for n in names if kind == "f" or FUNCTIONS[n].gives != "float"]
    calls = [f"scalar::{n}({', '.join('abc'[: FUNCTIONS[n].arity])})" for n in names]
    cases = " ".join(f"case {number}: return {call};" for number, call in enumerate(calls))
    total = "double" if kind == "f" else "Index"
    settings = f"using T = {computed};\nusing Total = {total};\n#define CASES {cases}\n"
    return header + settings + Path(__file__).with_name("interpreter.h").read_text(), names, total


def _line(text, operands, functions):
    if found := re.fullmatch(r"converted<T>\(a(\d+)\[at\.of\[(\d+)\]\]\)", text):
        number = int(found[1])
        return _READ, number, int(found[2]), [*_TYPES].index(operands[number].removesuffix("*"))
    if found := re.fullmatch(r"a(\d+)", text):
        return _NUMBER, int(found[1]), 0, [*_TYPES].index(operands[int(found[1])])
    name, arguments = re.fullmatch(r"scalar::(\w+)\((v\d+(?:, v\d+)*)\)", text).groups()
    slots = [int(slot) for slot in re.findall(r"\d+", arguments)]
    assert len(slots) == FUNCTIONS[name].arity
    return functions.index(name), *(slots * 3)[:3]


def interpreted(code, load):
    """What ``load(code, names, name)`` gives for a kernel that is compiled."""
    start = code.index('extern "C"')
    kernel = _KERNEL.fullmatch(code, start)
    source, functions, total = _interpreter(code[:start], kernel["type"])
    assert kernel["total"] in (None, total)
    operands = re.findall(r"(\w+\*?) a\d+", kernel["operands"])
    lines = [text.strip(" ;").split(" = ") for text in kernel["lines"].splitlines()]
    assert [name for name, _ in lines] == [f"const T v{slot}" for slot in range(len(lines))]
    settings = [int(kernel[name] or 0) for name in ("result_axes", "axes", "arrays", "result")]
    settings += [_COMBINES.index(kernel["how"] or "COPY"), [*_TYPES].index(kernel["out"])]
    script = [*settings, *(x for _, text in lines for x in _line(text, operands, functions))]
    script = np.array(script, np.int64)

    names = "interpret_map", "interpret_reduce"
    declared, run = load(source, names, names[bool(kernel["total"])])
    count = len(kernel["leading"].split(","))
    declared = [*declared[:-2], "*" + _TYPES[kernel["out"]]]
    declared += ["*" * x.endswith("*") + _TYPES[x.removesuffix("*")] for x in operands]

    def interpret(blocks, threads, packed):
        words = np.frombuffer(b"".join(value.tobytes() for value in packed[count:]), np.int64)
        addresses = [np.array(array.ctypes.data) for array in (script, words)]
        run(blocks, threads, packed[:count] + addresses)

    return declared, interpret
