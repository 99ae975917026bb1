"""Checkpoints: safetensors files, with the structure around the tensors in their metadata.

docs/shipping.rst specifies the format. Every later release must read what this one writes.
"""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from tinynet.core import devices
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Array, checked_dtype
from tinynet.core.tensor import Tensor
from tinynet.ops.importing import as_tensor

Path: TypeAlias = str | os.PathLike[str]

VERSION = 1
MAX_DEPTH = 64
_MAX_HEADER = 10**8  # bytes; safetensors reads no more
_TYPES = "BOOL U8 U16 U32 U64 I8 I16 I32 I64 BF16 F16 F32 F64".split()  # noqa: SIM905


def save(state: Any, path: Path) -> None:
    """Write `state`: tensors, NumPy arrays and plain values, in any dicts, lists and tuples.

    A flat ``state_dict`` makes an ordinary safetensors file. Until the new file is complete,
    `path` keeps what it held.

    >>> model = nn.Linear(2, 4)
    >>> tn.save({"model": model.state_dict(), "epoch": 3}, "run.safetensors")
    >>> list(tn.load("run.safetensors")["model"])
    ['weight', 'bias']
    """
    import json

    import safetensors.numpy

    path = checked_path("save", path)
    arrays: dict[str, Array] = {}
    outline = {"version": VERSION, "state": _encoded(state, (), arrays)}
    metadata = {"tinynet": json.dumps(outline, separators=(",", ":"))}
    try:
        content = safetensors.numpy.save(arrays, metadata)
        fits = int.from_bytes(content[:8], "little") <= _MAX_HEADER  # old releases do not check
    except safetensors.SafetensorError as error:
        if "too large" not in str(error):
            raise
        fits = False
    if not fits:
        raise ValueError(
            f"save: the state's names and plain values take more than {_MAX_HEADER // 10**6} MB. "
            "Store long lists of numbers as arrays or tensors."
        )
    write_atomically(path, content)


def _encoded(value: Any, keys: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its tensors go into `arrays`, named by the `keys` that lead to them."""
    if len(keys) > MAX_DEPTH:
        raise ValueError(f"save: the state nests more than {MAX_DEPTH} deep, or holds itself")
    if isinstance(value, Tensor):
        return {"tensor": _stored(devices.transfer(value.array, devices.CPU), keys, arrays)}
    if isinstance(value, np.number | np.bool_) and value.dtype.kind in "biuf":
        return {"scalar": _stored(value, keys, arrays)}
    if type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "biuf":
        return {"array": _stored(value, keys, arrays)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [_encoded(item, (*keys, i), arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    place = "state" + "".join(f"[{key!r}]" for key in keys)
    if isinstance(value, Mapping):
        pairs = [(k.item() if isinstance(k, np.generic) else k, v) for k, v in value.items()]
        if odd := [key for key, _ in pairs if not isinstance(key, str | int)]:
            raise TypeError(f"save: keys must be strings or integers, but {place} has {odd[0]!r}")
        return {"dict": [[key, _encoded(item, (*keys, key), arrays)] for key, item in pairs]}
    hint = " Save its state_dict()." if hasattr(value, "state_dict") else ""
    raise TypeError(
        "save: only tensors, arrays of numbers, numbers, strings, None, dicts, lists and tuples "
        f"can be saved, but {place} is a {type(value).__name__}.{hint}"
    )


def _stored(values: Array | np.generic, keys: tuple[Any, ...], arrays: dict[str, Array]) -> str:
    # A key may be a file's name, with bytes that are not UTF-8.
    name = ".".join(map(str, keys)).encode(errors="replace").decode()
    while name in arrays or name == "__metadata__":
        name += "_"
    # safetensors writes memory as it lies, so it must be in row-major order.
    arrays[name] = np.asarray(values, checked_dtype(values.dtype).newbyteorder("<"), order="C")
    return name


def checked_path(caller: str, path: Path) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{caller}: expected the path of a file, but got {type(path).__name__}")
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{caller}: expected the path of a file, but {path} is a folder or device")
    return os.fspath(path)


def write_atomically(path: str, content: bytes) -> None:
    """Write beside `path`, then rename: a reader finds the old content or the new, in full."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tinynet-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with suppress(OSError):
            os.remove(draft)


def load(path: Path, map_location: DeviceLike = None, *, weights_only: bool = True) -> Any:
    """Read what :func:`save` wrote, or any safetensors file as a dict of tensors.

    Tensors arrive on the device `map_location`, or else on the default one, and bfloat16 becomes
    float32. A file never runs code, so PyTorch's `weights_only` is accepted and has no effect.

    >>> tn.save({"scale": tn.ones(2), "betas": (0.9, 0.99)}, "run.safetensors")
    >>> tn.load("run.safetensors", map_location="cpu")
    {'scale': tensor([1., 1.]), 'betas': (0.9, 0.99)}
    """
    import safetensors

    path = checked_path("load", path)
    if not isinstance(map_location, DeviceLike):
        raise TypeError(f"load: map_location must be a device, but got {map_location!r}")
    place = devices.resolve(map_location)
    with open(path, "rb") as raw:
        start = raw.read(16)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            outline = _outline(path, (file.metadata() or {}).get("tinynet"))
            arrays = _arrays(path, file)
    except safetensors.SafetensorError as error:
        raise ValueError(f"load: {path} {_diagnosis(start, error)}") from None
    if outline is None:
        return {name: as_tensor(array, device=place) for name, array in arrays.items()}
    try:
        state = _decoded(outline["state"], arrays, place, 0)
        if arrays:
            raise ValueError(f"it has no place for the tensor {next(iter(arrays))!r}")
    except (KeyError, ValueError) as error:
        raise _damaged(path, error) from None
    return state


def _diagnosis(start: bytes, error: Exception) -> str:
    if start[8:9] in (b"{", b""):  # safetensors has an 8-byte length, and then a JSON header
        return f"is cut short or damaged ({error}). Copy or download it again."
    if start.startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        return (
            "is a pickle or a zip archive, as torch.save writes. A pickle can run code, so it is "
            "never read. Convert it with PyTorch: "
            "safetensors.torch.save_file(torch.load(old, weights_only=True), new)."
        )
    if start.startswith(b"version https"):
        return "is a Git LFS pointer, not the weights. Fetch them with `git lfs pull`."
    return f"is not a safetensors file: it starts with {start!r}. Check the path or the download."


def _damaged(path: str, cause: object) -> ValueError:
    return ValueError(
        f"load: the metadata of {path} does not describe a checkpoint: {cause}. "
        "safetensors.numpy.load_file can still read its tensors."
    )


def _outline(path: str, text: str | None) -> Any:
    import json

    if text is None:
        return None
    try:
        outline = json.loads(text)
    except RecursionError:
        raise _damaged(path, f"it nests more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise _damaged(path, error) from None
    version = outline.get("version") if isinstance(outline, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged(path, "it has no version")
    if version > VERSION:
        raise ValueError(
            f"load: {path} has format version {version}, but this release reads up to {VERSION}. "
            "Upgrade tinynet."
        )
    return outline


def _arrays(path: str, file: Any) -> dict[str, Array]:
    import safetensors

    types = {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    for name, kind in types.items():
        if kind not in _TYPES:
            raise ValueError(
                f"load: {name!r} in {path} has type {kind}, which a Tensor cannot hold. "
                "Convert it to float32 with the program that wrote it."
            )
    arrays = {name: file.get_tensor(name) for name, kind in types.items() if kind != "BF16"}
    if "BF16" in types.values():  # NumPy lacks it, but it is the upper half of a float32
        with open(path, "rb") as raw:
            for name, entry in safetensors.deserialize(raw.read()):
                if entry["dtype"] == "BF16":
                    bits = np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16
                    arrays[name] = bits.view(np.float32).reshape(entry["shape"])
    return {name: arrays[name] for name in types}


def _decoded(node: Any, arrays: dict[str, Array], place: DeviceLike, depth: int) -> Any:
    """The inverse of `_encoded`. It takes what it uses out of `arrays`."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests more than {MAX_DEPTH} deep")

    def inner(item: Any) -> Any:
        return _decoded(item, arrays, place, depth + 1)

    def entry(pair: Any) -> tuple[Any, Any]:
        match pair:
            case [str() | int() as key, item]:
                return key, inner(item)
        raise ValueError("an entry of a dict is not a key and a value")

    match node:
        case list():
            return [*map(inner, node)]
        case {"tuple": list(items)}:
            return tuple(map(inner, items))
        case {"dict": list(pairs)}:
            return dict(map(entry, pairs))
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"tensor": str(name)} if name in arrays:
            return as_tensor(arrays.pop(name), device=place)
        case {"array": str(name)} if name in arrays:
            return arrays.pop(name)
        case {"scalar": str(name)} if name in arrays:
            return arrays.pop(name)[()]
        case dict():
            raise ValueError(f"{str(node)[:80]} is malformed, or names a missing tensor")
    return node
