"""Writing the files that ``torch.load`` reads, in the format that pytorch_reader.py describes."""

import io
import math
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import IO, Any

import numpy as np

from tinynet.core import devices
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Size, Tensor
from tinynet.io import tensor_files
from tinynet.io.paths import Path, file_or_path, replacing
from tinynet.io.pytorch_reader import LEGACY_VERSION, STORAGE_NAMES

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_ALIGNMENT = 64  # of each member's bytes, for torch.load(mmap=True)


def save(
    obj: Any,
    f: Path | IO[bytes],
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """``torch.save``: write `obj` so that PyTorch reads it, and :func:`tinynet.load` too.

    Tied weights stay tied, and other views are stored by value. Until the new file is complete,
    the path `f` keeps what it held.
    """
    target = file_or_path("save", f, "write")
    if pickle_module is not pickle or pickle_protocol < 2:
        raise ValueError(
            "save: expected the module pickle and a protocol of 2 or more, "
            f"but got {pickle_module!r} and {pickle_protocol}"
        )
    pickler = _Pickler(pickled := io.BytesIO(), pickle_protocol, not _use_new_zipfile_serialization)
    pickler.dump(obj)
    write = _write_zip if _use_new_zipfile_serialization else _write_legacy
    with replacing(target) if isinstance(target, str) else nullcontext(target) as file:
        write(file, pickled.getvalue(), dict(pickler.storages.values()))
        file.flush()


class _Name(str):
    """Something of PyTorch's, which the pickle names without importing it."""

    def __call__(self) -> None:
        """The pickler wants whatever it writes a call of to be callable."""


class _Storage(tuple[Any, ...]):
    """A storage's persistent id."""


class _Pickler(pickle._Pickler):  # the Python one, since the other imports each name to check it
    write: Callable[[bytes], Any]

    def __init__(self, file: IO[bytes], protocol: int, is_legacy: bool) -> None:
        super().__init__(file, protocol)
        self.is_legacy, self.is_in_array = is_legacy, False
        self.storages: dict[Any, tuple[str, Array]] = {}  # each view's key and values

    def persistent_id(self, obj: Any) -> Any:
        return tuple(obj) if isinstance(obj, _Storage) else None

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, np.dtype) and obj.kind in "biuf" and not self.is_in_array:
            obj = _Name(f"torch.{obj.name}")
        if isinstance(obj, _Name):
            module, _, name = obj.rpartition(".")
            self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())
            return
        was_in_array = self.is_in_array  # whose type must stay NumPy's
        self.is_in_array = was_in_array or isinstance(obj, np.ndarray | np.generic)
        super().save(obj, save_persistent_id)  # type: ignore[misc]
        self.is_in_array = was_in_array

    def reducer_override(self, obj: Any) -> Any:
        bases = type(obj).__mro__
        ours = [base.__name__ for base in bases if base.__module__.startswith("tinynet.")]
        if "Parameter" in ours:
            arguments: Any = obj.detach(), obj.requires_grad, OrderedDict()
            return _Name("torch._utils._rebuild_parameter"), arguments
        if isinstance(obj, Tensor):
            return self.reduced(obj)
        if isinstance(obj, Size):
            return _Name("torch.Size"), (tuple(obj),)
        if isinstance(obj, devices.device):
            index = () if obj.index is None else (obj.index,)
            return _Name("torch.device"), (obj.type, *index)
        if ours and hasattr(obj, "state_dict"):
            raise TypeError(
                f"save: a whole {type(obj).__name__} cannot be saved, since reading it back would "
                "run code from the file. Save its state_dict()."
            )
        return NotImplemented

    def reduced(self, tensor: Tensor) -> Any:
        values = tensor.array
        address = values.ctypes.data if isinstance(values, np.ndarray) else values.data.ptr
        view = (tensor.device, address, values.dtype, values.shape, values.strides)
        key, _ = self.storages.setdefault(view, (str(len(self.storages)), values))
        if values.dtype.name in STORAGE_NAMES:
            kind, count = f"torch.{STORAGE_NAMES[values.dtype.name]}Storage", values.size
            version, extra = 2, []
        else:
            kind, count = "torch.storage.UntypedStorage", values.nbytes
            version, extra = 3, [values.dtype]
        identifier = ["storage", _Name(kind), key, str(tensor.device), count]
        storage = _Storage([*identifier, None] if self.is_legacy else identifier)
        strides = tuple(math.prod(values.shape[axis + 1 :]) for axis in range(values.ndim))
        arguments = storage, 0, values.shape, strides, tensor.requires_grad, OrderedDict(), *extra
        return _Name(f"torch._utils._rebuild_tensor_v{version}"), arguments


class _Counted:
    """A file that cannot seek, so that the archive's offsets count from where it stood."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.flush, self.count = file, file.flush, 0

    def write(self, content: bytes) -> int:
        self.file.write(content)
        self.count += len(content)
        return len(content)


def _write_zip(file: IO[bytes], pickled: bytes, storages: dict[str, Array]) -> None:
    counted: Any = _Counted(file)

    def add(name: str, length: int, pieces: Iterable[bytes]) -> None:
        member = zipfile.ZipInfo(f"archive/{name}")
        member.CRC, is_huge = 0, length > zipfile.ZIP64_LIMIT
        padding = -(counted.count + len(member.FileHeader(is_huge)) + 4) % _ALIGNMENT
        member.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)
        with archive.open(member, "w", force_zip64=is_huge) as opened:
            for piece in pieces:
                opened.write(piece)

    records = {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}
    with zipfile.ZipFile(counted, "w") as archive:
        for name, content in records.items():
            add(name, len(content), [content])
        for key, values in storages.items():
            add(f"data/{key}", values.nbytes, tensor_files.runs(values))


def _write_legacy(file: IO[bytes], pickled: bytes, storages: dict[str, Array]) -> None:
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": LEGACY_VERSION, "little_endian": True, "type_sizes": sizes}
    for header in (_LEGACY_MAGIC, LEGACY_VERSION, system):
        file.write(pickle.dumps(header, 2))
    file.write(pickled + pickle.dumps(list(storages), 2))
    for values in storages.values():
        count = values.size if values.dtype.name in STORAGE_NAMES else values.nbytes
        file.write(count.to_bytes(8, "little"))
        for run in tensor_files.runs(values):
            file.write(run)
