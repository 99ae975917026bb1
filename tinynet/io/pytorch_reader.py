"""Reading what ``torch.save`` writes, without PyTorch and without running the file's code.

Such a file is a pickle and some *storages*, which are flat runs of numbers. Each tensor in the
pickle is a view of one. Since PyTorch 1.6 they are the members of a zip archive. In the legacy
format they follow one another: three pickles of header, the main one, a pickle that lists the
storages, and each storage after its length.
"""

import io
import mmap
import os
import pkgutil
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tinynet.core import devices
from tinynet.core.dtypes import Array, DType
from tinynet.core.tensor import Size, Tensor, wrap
from tinynet.io import unpickling
from tinynet.io.placing import Placer
from tinynet.io.unpickling import NotAllowed, checked

STORAGE_NAMES = {
    "bool": "Bool", "uint8": "Byte", "int8": "Char", "int16": "Short", "int32": "Int",
    "int64": "Long", "float16": "Half", "float32": "Float", "float64": "Double",
}  # fmt: skip
_UNTYPED = ("uint16", "uint32", "uint64")  # which PyTorch keeps in storages of bytes
_BFLOAT16 = np.dtype("V2")  # NumPy lacks it, but it is the upper half of a float32
_STORED_TYPES = {*map(np.dtype, STORAGE_NAMES), _BFLOAT16}
LEGACY_VERSION = 1001
_MAX_AXES = 64


class _Span(NamedTuple):
    """Where some bytes lie in the file."""

    start: int
    length: int
    crc: int = 0  # if the file has one


def read(path: str, label: str, place: Placer, encoding: str) -> Any:
    """The saved object. Errors call the file `label`."""
    with open(path, "rb") as file:
        reader = _Reader(file, place, encoding)
        try:
            main = reader.open_zip() if file.read(2) == b"PK" else reader.open_legacy()
            return main.build(main.root)
        except NotAllowed as error:
            raise ValueError(
                f"load: {label} holds {error}, which is not read: a file may hold only dense "
                "tensors of real numbers, NumPy arrays and plain values, so that it cannot run "
                "code. For a whole model, have the program that made it save model.state_dict()."
            ) from None
        except (*unpickling.DAMAGE, NotImplementedError, struct.error, zipfile.BadZipFile) as error:
            if reader.is_placing:  # the fault is map_location's
                raise
            cause = str(error)[:200]
            raise ValueError(
                f"load: {label} is cut short or damaged ({cause}). Copy or download it again."
            ) from None


class _Reader:
    def __init__(self, file: BinaryIO, place: Placer, encoding: str) -> None:
        self.file, self.place, self.encoding = file, place, encoding
        self.size = self.unread = os.fstat(file.fileno()).st_size
        self.spans: dict[str, _Span] = {}
        self.storages: dict[Any, Tensor] = {}
        self.is_big_endian = self.is_placing = False

    def parsed(self, data: bytes) -> unpickling.Pickle:
        builders = _BUILDERS | {unpickling.PERSISTENT_ID: self.storage}
        return unpickling.Pickle(data, _VALUES, builders, self.encoding)

    def open_zip(self) -> unpickling.Pickle:
        """Find the storages, and return the pickle."""
        members = {}
        for member in zipfile.ZipFile(self.file).infolist():
            name = member.filename.partition("/")[2]
            if name.startswith("code/") or name == "constants.pkl":
                raise NotAllowed("a TorchScript program")
            members[name] = member
        self.spans = {k[5:]: self.span(x) for k, x in members.items() if k.startswith("data/")}
        if "byteorder" in members:
            self.is_big_endian = self.bytes_at(self.span(members["byteorder"])).data == b"big"
        if "data.pkl" not in members:
            raise ValueError("it lacks data.pkl")
        data = io.BytesIO(self.bytes_at(self.span(members["data.pkl"])).data)
        return self.parsed(unpickling.scanned(data))

    def span(self, member: zipfile.ZipInfo) -> _Span:
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{member.filename} is compressed, which torch.save never does")
        if not 0 <= member.header_offset < self.size:
            raise ValueError(f"{member.filename} lies outside the file")
        self.file.seek(member.header_offset)
        name_length, extra_length = struct.unpack("<26xHH", self.file.read(30))
        return _Span(self.file.tell() + name_length + extra_length, member.file_size, member.CRC)

    def open_legacy(self) -> unpickling.Pickle:
        """Find the storages, and return the main pickle."""
        with mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            _, version, _, main, keys = [self.parsed(unpickling.scanned(content)) for _ in range(5)]
            start = content.tell()
        if version.root != LEGACY_VERSION:
            raise ValueError("its version is unknown")
        # The file gives each storage's length in elements, and only the pickle knows their type.
        types = {}
        for identifier in main.persistent_ids:
            _, dtype, key, *_ = checked(main.build(identifier), tuple)
            types[checked(key, str)] = checked(dtype, np.dtype)
        for key in checked(keys.root, list):
            if start + 8 > self.size:
                raise EOFError("it ends before its last storage")
            self.file.seek(start)
            length = int.from_bytes(self.file.read(8), "little") * types[key].itemsize
            self.spans[key] = _Span(start + 8, length)
            start += 8 + length
        return main

    def bytes_at(self, span: _Span) -> Array:
        self.unread -= span.length  # members of an archive can overlap, and so multiply it
        if span.start + span.length > self.size or self.unread < 0:
            raise ValueError(f"it claims {span.length} bytes that it does not hold")
        self.file.seek(span.start)
        content = np.fromfile(self.file, np.uint8, span.length)
        if len(content) != span.length or (span.crc and span.crc != zlib.crc32(content.data)):
            raise ValueError("a checksum is wrong")
        return content

    def storage(self, identifier: Any) -> Tensor:
        """A storage as a flat tensor, which is read when it is first named."""
        _, dtype, key, location, count, *legacy = checked(identifier, tuple)
        dtype, count = checked(dtype, np.dtype), checked(count, int)
        if dtype not in _STORED_TYPES:
            raise NotAllowed(f"a storage of {dtype}")
        if checked(key, str) not in self.spans or self.spans[key].length != count * dtype.itemsize:
            raise ValueError(f"it does not hold the {count} values that storage {key[:40]} claims")
        if (key, dtype) not in self.storages:
            values = _numbers(self.bytes_at(self.spans[key]), dtype, self.is_big_endian)
            location = checked(location, str)
            self.is_placing = True
            self.storages[key, dtype] = self.place(values, location)
            self.is_placing = False
        if legacy and legacy[0] is not None:  # up to PyTorch 0.4, a storage could be part of one
            _, offset, length = checked(legacy[0], tuple)
            return _tensor(self.storages[key, dtype], offset, (length,), (1,))
        return self.storages[key, dtype]


def _numbers(content: Array, dtype: DType, is_big_endian: bool) -> Array:
    if dtype == np.bool_:
        return content != 0  # the kernels expect 0 or 1
    order: Any = ">" if is_big_endian else "<"
    if dtype != _BFLOAT16:
        return content.view(dtype.newbyteorder(order)).astype(dtype, copy=False)
    bits = content.view(f"{order}u2").astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)


def _tensor(
    storage: Any,
    offset: Any,
    shape: Any,
    strides: Any,
    requires_grad: Any = False,
    hooks: Any = None,
    flags: Any = None,
) -> Tensor:
    """A view of `storage`, if it stays inside. The offset and the strides count elements."""
    flat = checked(storage, Tensor).array
    numbers = (offset, *checked(shape, tuple), *checked(strides, tuple))
    are_counts = all(type(number) is int and 0 <= number < 2**63 for number in numbers)
    if not are_counts or len(shape) != len(strides) or len(shape) > _MAX_AXES:
        raise ValueError("a tensor's offset, shape or strides are malformed")
    if flat.ndim != 1 or not flat.flags.c_contiguous:
        raise ValueError("a tensor is a view of something other than a storage")
    if flags and any(checked(flags, dict).values()):
        raise NotAllowed("a tensor whose negation or conjugation is still to be done")
    axes = list(zip(shape, strides, strict=True))
    last = offset + sum((size - 1) * stride for size, stride in axes)
    if 0 not in shape and last >= len(flat):
        raise ValueError(f"a tensor of shape {shape} reaches element {last} of {len(flat)}")
    with devices.using(storage.device) as xp:
        if 0 in shape:
            values = xp.empty(shape, flat.dtype)
        else:  # an axis of one element may have any stride
            steps = [min(stride, len(flat)) * flat.itemsize for stride in strides]
            values = xp.lib.stride_tricks.as_strided(flat[offset:], shape, steps)
    return wrap(values, storage._storage).requires_grad_(checked(requires_grad, bool))


def _retyped_tensor(storage: Any, *arguments: Any) -> Tensor:
    """A tensor over a storage of bytes, with the element type after the usual arguments."""
    *usual, dtype = arguments[:6]
    if checked(dtype, np.dtype).name not in _UNTYPED or checked(storage, Tensor).dtype != np.uint8:
        raise ValueError(f"a tensor of {dtype} has a storage of another kind")
    return _tensor(wrap(storage.array.view(dtype), storage._storage), *usual, *arguments[6:])


def _parameter(data: Any, requires_grad: Any, hooks: Any = None, attributes: Any = None) -> Tensor:
    # Found by name, as a pickle's classes are, since the layers are built on this folder.
    parameter = pkgutil.resolve_name("tinynet.layers:Parameter")
    return parameter(checked(data, Tensor), checked(requires_grad, bool))


def _with_attributes(builder: Any, kind: Any, arguments: Any, attributes: Any) -> Tensor:
    """A plain tensor that a program had set attributes on. They are dropped."""
    return _TENSOR_BUILDERS[checked(builder, str)](*checked(arguments, tuple))


def _device(kind: Any, index: Any = None) -> Any:
    """One that tinynet lacks, such as "mps", comes as its name."""
    name = checked(kind, str) if index is None else f"{checked(kind, str)}:{checked(index, int)}"
    return devices.device(name) if kind in ("cpu", "cuda") else name


_TENSOR_BUILDERS: dict[str, Callable[..., Tensor]] = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _retyped_tensor,
}
_BUILDERS: dict[str, Callable[..., Any]] = {
    **_TENSOR_BUILDERS,
    "torch._tensor._rebuild_from_type_v2": _with_attributes,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch.nn.parameter.Parameter": _parameter,  # as PyTorch 0.4 wrote them
    "torch.Size": lambda sizes: Size(checked(size, int) for size in checked(sizes, tuple, list)),
    "torch.device": _device,
    "torch.torch_version.TorchVersion": lambda text: checked(text, str),
}
_VALUES: dict[str, Any] = {
    **{name: name for name in _TENSOR_BUILDERS},
    **{f"torch.{name}": np.dtype(name) for name in (*STORAGE_NAMES, *_UNTYPED)},
    **{
        f"{module}.{kind}Storage": np.dtype(name)
        for module in ("torch", "torch.cuda")
        for name, kind in STORAGE_NAMES.items()
    },
    "torch.BFloat16Storage": _BFLOAT16,
    "torch.bfloat16": np.dtype("float32"),  # as its tensors become
    "torch.storage.UntypedStorage": np.dtype("uint8"),
    "torch.Tensor": None,  # only ever an argument of _rebuild_from_type_v2
}
