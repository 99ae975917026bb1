"""What the tests of .pt files share: a checkpoint's content, and files that are made by hand."""

import argparse
import io
import pickle
import zipfile
from collections import Counter, OrderedDict, defaultdict, deque
from pathlib import Path

import numpy as np

FORMATS = ["zip", "legacy"]
# PyTorch 2.13 wrote `checkpoint(torch)` to these. Neither they nor it may ever change.
FIXTURES = {kind: Path(__file__).parents[1] / "fixtures" / f"pytorch_{kind}.pt" for kind in FORMATS}
TYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def checkpoint(library):
    """One of everything that a file may hold, made with tinynet or with PyTorch."""
    base = library.arange(24.0).reshape(2, 3, 4)
    return {
        "model": OrderedDict(weight=base, tied=base.detach(), count=library.tensor(7)),
        "views": [base.permute(2, 0, 1), base[1, :, 1::2], base[0, 1].expand(3, 4), base[1, 2, 3]],
        "empty": [library.zeros(0, 3), base[2:]],
        "types": {x: library.tensor([0, 1], dtype=getattr(library, x)) for x in TYPES},
        "learnt": (library.nn.Parameter(library.ones(2)), library.ones(1, requires_grad=True)),
        "state": {0: {"step": 3}, (1, "a"): None},
        "plain": [0.1, 2**80, True, "é", b"\xff\0", b"", bytearray(b"a"), 1 + 2j],
        "containers": [{3}, deque([1], 2), Counter([4, 4]), defaultdict(list, a=[5])],
        "numpy": [
            np.float64(0.5),
            np.arange(6, dtype=">u4").reshape(2, 3).T,
            np.array(["a", "bc"]),
        ],
        "options": argparse.Namespace(lr=0.1, data="digits"),
        "names": [library.float16, library.device("cuda:1"), base.shape],
    }


def described(value):
    """A form of `value` that is equal for either library's objects."""
    kind = type(value).__name__
    if kind in ("Tensor", "Parameter"):
        return kind, described(value.dtype), tuple(value.shape), value.tolist(), value.requires_grad
    if isinstance(value, np.ndarray):
        return kind, value.dtype.name, value.tolist()
    if isinstance(value, np.dtype) or kind in ("dtype", "device"):
        return str(value).removeprefix("torch.")
    if isinstance(value, dict):
        return kind, [(key, described(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return kind, [*map(described, value)]
    return repr(value)


class Raw(bytes):
    """Opcodes, to go into a pickle as they are."""


def name(dotted):
    module, _, member = dotted.rpartition(".")
    return Raw(pickle.GLOBAL + f"{module}\n{member}\n".encode())


def call(dotted, *arguments):
    return Raw(name(dotted) + opcodes(arguments) + pickle.REDUCE)


def opcodes(value):
    if isinstance(value, tuple):
        return Raw(pickle.MARK + b"".join(map(opcodes, value)) + pickle.TUPLE)
    if isinstance(value, Raw):
        return value
    pickler = pickle.Pickler(file := io.BytesIO(), 2)
    pickler.fast = True  # no memo
    pickler.dump(value)
    return Raw(file.getvalue()[2:-1])


def storage(count=6, key="0", kind="torch.FloatStorage", location="cpu", part=None):
    kind = kind if isinstance(kind, Raw) else name(kind)
    return Raw(opcodes(("storage", kind, key, location, count, part)) + pickle.BINPERSID)


def tensor(offset=0, shape=(2, 3), strides=(3, 1), source=None, *more):
    source = source or storage()
    return call("torch._utils._rebuild_tensor_v2", source, offset, shape, strides, False, {}, *more)


SIX = np.arange(6, dtype="<f4").tobytes()


def handmade(kind, value, content=SIX, count=6, members=()):
    """A file whose pickle gives `value`, and whose one storage, "0", has this `content`."""
    pickled = b"\x80\x02" + opcodes(value) + pickle.STOP
    if kind == "legacy":
        header = b"".join(pickle.dumps(x, 2) for x in (0x1950A86A20F9469CFC6C, 1001, {}))
        keys = pickle.dumps(["0"] if b"storage" in pickled else [], 2)
        return header + pickled + keys + count.to_bytes(8, "little") + content
    return zipped({"data.pkl": pickled, "data/0": content, **dict(members)})


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"model/{member}"), content, compression)
    return file.getvalue()
