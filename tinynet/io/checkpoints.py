"""Checkpoints: safetensors files, with the structure around the tensors in their metadata.

docs/reference/shipping.rst specifies the format. Later releases must read what this one writes.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from tinynet.core.dtypes import Array, checked_dtype
from tinynet.core.tensor import Tensor
from tinynet.io import tensor_files
from tinynet.io.paths import Path, checked_path, file_or_path, write_atomically  # noqa: F401
from tinynet.io.placing import MapLocation, Placer, placer

VERSION = 1
MAX_DEPTH = 64
_LEGACY_MAGIC = bytes.fromhex("6cfc9c46f9206aa85019")  # in the first pickle of an old .pt file
_FACTORIES = {kind.__name__: kind for kind in (dict, float, int, list, set)}  # of a defaultdict


def save(state: Any, path: Path | IO[bytes]) -> None:
    """Write `state`: tensors, NumPy arrays and plain values, in any dicts, lists and tuples.

    A flat ``state_dict`` makes an ordinary safetensors file. Until the new file is complete,
    `path` keeps what it held. It may also be a file object, which is written from where it stands.

    >>> model = nn.Linear(2, 4)
    >>> tn.save({"model": model.state_dict(), "epoch": 3}, "run.safetensors")
    >>> list(tn.load("run.safetensors")["model"])
    ['weight', 'bias']
    """
    import json

    target = file_or_path("save", path, "write")
    arrays: dict[str, Array] = {}
    outline = {"version": VERSION, "state": _encoded(state, (), arrays)}
    # Hugging Face's loaders refuse metadata that does not name a framework they know.
    metadata = {"format": "pt", "tinynet": json.dumps(outline, separators=(",", ":"))}
    pieces = tensor_files.pieces(arrays, metadata)
    if isinstance(target, str):
        write_atomically(target, pieces)
    else:
        for piece in pieces:
            target.write(piece)
        target.flush()


def _encoded(value: Any, keys: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its tensors go into `arrays`, named by the `keys` that lead to them."""
    if len(keys) > MAX_DEPTH:
        raise ValueError(f"save: the state nests more than {MAX_DEPTH} deep, or holds itself")
    if isinstance(value, Tensor):
        return {"tensor": _stored(value.array, keys, arrays)}
    if isinstance(value, np.number | np.bool_) and value.dtype.kind in "biuf":
        return {"scalar": _stored(np.asarray(value), keys, arrays)}
    if type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "biuf":
        return {"array": _stored(value, keys, arrays)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple | deque | set):
        items = [_encoded(item, (*keys, i), arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items} | _kind(value)
    place = "state" + "".join(f"[{key!r}]" for key in keys)
    if isinstance(value, Mapping):
        pairs = [(k.item() if isinstance(k, np.generic) else k, v) for k, v in value.items()]
        if odd := [key for key, _ in pairs if not isinstance(key, str | int)]:
            raise TypeError(f"save: keys must be strings or integers, but {place} has {odd[0]!r}")
        items = [[key, _encoded(item, (*keys, key), arrays)] for key, item in pairs]
        return {"dict": items} | _kind(value)
    hint = " Save its state_dict()." if hasattr(value, "state_dict") else ""
    raise TypeError(
        "save: only tensors, arrays of numbers, numbers, strings, None, dicts, lists and tuples "
        f"can be saved, but {place} is a {type(value).__name__}.{hint}"
    )


def _kind(container: Any) -> dict[str, Any]:
    """What it takes to rebuild a container that does not behave like a plain tuple or dict."""
    if isinstance(container, deque):
        return {"as": "deque", "maxlen": container.maxlen}
    if isinstance(container, set):
        return {"as": "set"}
    if isinstance(container, Counter):
        return {"as": "Counter"}
    if isinstance(container, defaultdict):
        for name, factory in _FACTORIES.items():
            if container.default_factory is factory:
                return {"as": "defaultdict", "of": name}
    return {}


def _stored(values: Array, keys: tuple[Any, ...], arrays: dict[str, Array]) -> str:
    # A key may be a file's name, with bytes that are not UTF-8.
    name = ".".join(map(str, keys)).encode(errors="replace").decode()
    while name in arrays or name == "__metadata__":
        name += "_"
    checked_dtype(values.dtype)
    arrays[name] = values
    return name


def load(
    path: Path | IO[bytes],
    map_location: MapLocation = None,
    *,
    weights_only: bool = True,
    mmap: bool | None = None,
    encoding: str = "latin1",
) -> Any:
    """Read what :func:`save` or ``torch.save`` wrote, or any safetensors file as a dict of tensors.

    A file never runs code, whatever `weights_only` says, so a whole pickled model is refused.
    bfloat16 becomes float32. `mmap` has no effect.

    Args:
        path: A path, or a file object, which is read from where it stands to its end.
        map_location: The device for the tensors, if not the default one; or a dict from the
            devices that they were saved on to others; or a function ``(tensor, saved_on)`` that
            returns the tensor moved. safetensors files count as saved on "cpu".
        encoding: That of the strings in a file from Python 2.

    >>> tn.save({"scale": tn.ones(2), "betas": (0.9, 0.99)}, "run.safetensors")
    >>> tn.load("run.safetensors", map_location="cpu")
    {'scale': tensor([1., 1.]), 'betas': (0.9, 0.99)}
    """
    import shutil
    import tempfile

    source = file_or_path("load", path, "read")
    place = placer(map_location)
    if isinstance(source, str):
        return _read(source, source, place, encoding)
    with tempfile.NamedTemporaryFile() as copy:  # safetensors opens only paths
        shutil.copyfileobj(source, copy)
        copy.flush()
        label = f"the {type(source).__name__}, from where it stood,"
        return _read(copy.name, label, place, encoding)


def _read(path: str, label: str, place: Placer, encoding: str) -> Any:
    with open(path, "rb") as file:
        start = file.read(512)
    is_zip = start.startswith(b"PK\x03\x04") and start[4:9] != b"\0\0\0\0{"
    if (is_zip and b"data.pkl" in start) or _LEGACY_MAGIC in start[:24]:
        from tinynet.io import pytorch_reader

        return pytorch_reader.read(path, label, place, encoding)
    arrays, metadata = tensor_files.read(path, label)
    outline = _outline(label, metadata.get("tinynet"))
    if outline is None:
        return {name: place(array, "cpu") for name, array in arrays.items()}
    try:
        state = _decoded(outline["state"], arrays, place, 0)
        if arrays:
            raise ValueError(f"it has no place for the tensor {next(iter(arrays))!r}")
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(label, error) from None
    return state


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


def _decoded(node: Any, arrays: dict[str, Array], place: Placer, depth: int) -> Any:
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
        case {"tuple": list(items), "as": "deque", "maxlen": int() | None as limit}:
            return deque(map(inner, items), limit)
        case {"tuple": list(items), "as": "set"}:
            return set(map(inner, items))
        case {"tuple": list(items)}:
            return tuple(map(inner, items))
        case {"dict": list(pairs), "as": "Counter"}:
            return Counter(dict(map(entry, pairs)))
        case {"dict": list(pairs), "as": "defaultdict", "of": str(name)}:
            return defaultdict(_FACTORIES[name], map(entry, pairs))
        case {"dict": list(pairs)}:
            return dict(map(entry, pairs))
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"tensor": str(name)} if name in arrays:
            return place(arrays.pop(name), "cpu")
        case {"array": str(name)} if name in arrays:
            return arrays.pop(name)
        case {"scalar": str(name)} if name in arrays:
            return arrays.pop(name)[()]
        case dict():
            raise ValueError(f"{str(node)[:80]} is malformed, or names a missing tensor")
    return node
