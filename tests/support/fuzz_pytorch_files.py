"""Load mutated .pt files under caps on memory and time: fuzz_pytorch_files.py SEED COUNT SCRATCH.

Each must load, with every tensor inside its storage, or be refused with a ValueError. Anything else
ends the process, and leaves the file that did it at SCRATCH. It prints how many did each.
"""

import pickletools
import random
import resource
import signal
import sys
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds
from pytorch_files import FIXTURES, opcodes, zipped

import tinynet as tn
from tinynet.core.tensor import tensors_in

MEMORY = 2**26  # bytes, beyond what the process has at the start
SECONDS = 2  # of the processor's time, for each file
NUMBERS = [0, 1, 2, 5, 24, -1, 255, 2**31 - 1, -(2**31), 2**40, 2**62, 2**63, 2**64, 10**30, 0.5]


def split(pickled):
    """Each opcode with its argument, and what follows the pickle."""
    starts = [position for _, _, position in pickletools.genops(pickled)]
    ends = [*starts[1:], starts[-1] + 1]
    return [pickled[a:b] for a, b in zip(starts, ends, strict=True)], pickled[ends[-1] :]


def with_other_opcodes(chance, parts):
    parts = list(parts)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(parts))
        match chance.randrange(6):
            case 0 | 1:  # an offset, a size or a stride, most likely
                at = chance.choice([i for i, part in enumerate(parts) if part[:1] == b"K"])
                parts[at] = opcodes(chance.choice(NUMBERS))
            case 2:  # another name, or another value from the memo
                at, other = chance.sample([i for i, x in enumerate(parts) if x[0] in b"ch"], 2)
                parts[at] = parts[other]
            case 3:
                parts.insert(at, chance.choice(pickletools.opcodes).code.encode("latin1"))
            case 4:
                parts[at] = chance.choice(parts)
            case 5:
                parts[at : at + chance.randrange(9)] *= chance.choice([0, 2, 200])
    return b"".join(parts)


def with_other_bytes(chance, content):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 8])):
        at, width = chance.randrange(len(content)), chance.choice([1, 1, 2, 4, 8])
        content[at : at + width] = chance.choice([chance.randbytes(width), b"\xff" * width])
    return content[: chance.randrange(len(content))] if chance.random() < 0.1 else content


def mutants(chance):
    archive = zipfile.ZipFile(FIXTURES["zip"])
    members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    zip_parts, _ = split(members["data.pkl"])
    rest, header = FIXTURES["legacy"].read_bytes(), b""
    for _ in range(3):
        parts, rest = split(rest)
        header += b"".join(parts)
    legacy_parts, rest = split(rest)
    while True:
        yield zipped(members | {"data.pkl": with_other_opcodes(chance, zip_parts)})
        yield header + with_other_opcodes(chance, legacy_parts) + rest
        yield from (with_other_bytes(chance, path.read_bytes()) for path in FIXTURES.values())


def check(array):
    assert array.dtype.kind in "biuf" and array.dtype.isnative
    owner = array
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    if array.size:
        (low, high), (start, end) = byte_bounds(array), byte_bounds(np.asarray(owner))
        assert start <= low and high <= end


def main(seed, count, scratch):
    for path in FIXTURES.values():  # imports
        tn.load(path)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY,) * 2)
    refused = 0
    for _, content in zip(range(count), mutants(random.Random(seed)), strict=False):
        scratch.write_bytes(content)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)  # whose signal ends the process
        try:
            state = tn.load(scratch)
        except ValueError as error:
            assert str(error).startswith("load: "), error
            refused += 1
        else:
            for tensor in tensors_in(state):
                check(tensor.array)
    print(count - refused, refused)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
