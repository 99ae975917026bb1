"""Safetensors files: the length of a JSON header, the header, and then each array's bytes.

The library checks what is read, but the bytes pass through NumPy. The library's own copies would
double the memory and end the process when it runs out, and its headers differ from run to run.
"""

import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from tinynet.core import devices
from tinynet.core.dtypes import Array

_MAX_HEADER = 10**8  # bytes; safetensors reads no more
_PIECE = 2**16  # elements that are copied at once
_TYPES = {
    "BOOL": "|b1", "U8": "|u1", "U16": "<u2", "U32": "<u4", "U64": "<u8", "I8": "|i1", "I16": "<i2",
    "I32": "<i4", "I64": "<i8", "F16": "<f2", "F32": "<f4", "F64": "<f8",
}  # fmt: skip
_TYPE_NAMES = {code: name for name, code in _TYPES.items()}


def pieces(arrays: dict[str, Array], metadata: dict[str, str]) -> Iterator[bytes]:
    """The bytes of the file, a little at a time."""
    import json

    header: dict[str, Any] = {"__metadata__": metadata}
    names = sorted(arrays, key=lambda name: -arrays[name].dtype.itemsize)  # so that all are aligned
    end = 0
    for name in names:
        array = arrays[name]
        start, end = end, end + array.nbytes
        kind = _TYPE_NAMES[array.dtype.newbyteorder("<").str]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (start, end)}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MAX_HEADER:
        raise ValueError(
            f"save: the state's names and plain values take more than {_MAX_HEADER // 10**6} MB. "
            "Store long lists of numbers as arrays or tensors."
        )
    yield len(text).to_bytes(8, "little") + text
    for name in names:
        yield from runs(arrays[name])


def runs(array: Array) -> Iterator[bytes]:
    """The elements in row-major order and little-endian, a little at a time."""
    parts: Any = np.nditer(
        devices.transfer(array, devices.CPU),
        ["external_loop", "buffered", "zerosize_ok"],
        op_dtypes=[array.dtype.newbyteorder("<")],
        order="C",
        buffersize=_PIECE,
    )
    return (part.tobytes() for part in parts)


def read(path: str, label: str) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata. Errors call the file `label`."""
    import json

    import safetensors

    with open(path, "rb") as file:
        try:
            with safetensors.safe_open(path, "numpy"):
                pass
        except safetensors.SafetensorError as error:
            raise ValueError(f"load: {label} {_diagnosis(file.read(512), error)}") from None
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        metadata, start = header.pop("__metadata__", None) or {}, file.tell()
        arrays = {}
        for name, entry in sorted(header.items()):
            if entry["dtype"] not in (*_TYPES, "BF16"):
                raise ValueError(
                    f"load: {name!r} in {label} has type {entry['dtype']}, which a Tensor cannot "
                    "hold. Convert it to float32 with the program that wrote it."
                )
            file.seek(start + entry["data_offsets"][0])
            arrays[name] = _array(file, entry["dtype"], entry["shape"])
    return arrays, metadata


def _array(file: BinaryIO, kind: str, shape: list[int]) -> Array:
    if kind != "BF16":
        return np.fromfile(file, _TYPES[kind], math.prod(shape)).reshape(shape)
    # NumPy lacks it, but it is the upper half of a float32.
    bits = np.fromfile(file, "<u2", math.prod(shape)).astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32).reshape(shape)


def _diagnosis(start: bytes, error: Exception) -> str:
    """What a file that starts so is, and what to do about it."""
    if start[4:9] in (b"\0\0\0\0{", b"\0\0\0\0", b""):
        return f"is cut short or damaged ({error}). Copy or download it again."
    is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    is_pickle = start.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"))
    if is_pickle:
        return "is a pickle that torch.save did not write. If you trust it, use pickle.load."
    if start[257:262] == b"ustar":
        return (
            "is a tar archive. Unpack it; or if it is in PyTorch's first format, from before "
            "2017, load it there and save it again."
        )
    if start.startswith(b"\x93NUMPY") or (is_zip and b".npy" in start):
        return f"is a NumPy {'.npz' if is_zip else '.npy'} file. Read it with numpy.load."
    if is_zip:
        return "is a zip archive. Unpack it, and load any checkpoint in it."
    if start.lstrip().startswith(b"{"):
        return (
            "is JSON, not the weights. If it is the index of a sharded model, load each shard that "
            "its weight_map names, and merge the dicts."
        )
    if start.startswith(b"\x89HDF"):
        return "is an HDF5 file, as Keras writes. Read it with h5py."
    if start.startswith(b"version https"):
        return "is a Git LFS pointer, not the weights. Fetch them with `git lfs pull`."
    return (
        f"is not a safetensors file or one of PyTorch's: it starts with {start[:16]!r}. "
        "Check the path or download."
    )
