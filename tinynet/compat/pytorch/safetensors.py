"""``safetensors.torch``. The real one reaches into PyTorch's storage, which we do not have."""

import io
from typing import Any

from safetensors import numpy as as_numpy

import tinynet as tn


def save(tensors: dict[str, tn.Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return as_numpy.save(_arrays(tensors), metadata)


def save_file(
    tensors: dict[str, tn.Tensor], filename: Any, metadata: dict[str, str] | None = None
) -> None:
    as_numpy.save_file(_arrays(tensors), filename, metadata)


def save_model(model: Any, filename: Any, metadata: dict[str, str] | None = None) -> None:
    save_file(model.state_dict(), filename, metadata)


def load(data: bytes) -> dict[str, tn.Tensor]:
    return tn.load(io.BytesIO(data), "cpu")


def load_file(filename: Any, device: Any = "cpu") -> dict[str, tn.Tensor]:
    return tn.load(filename, device)


def load_model(model: Any, filename: Any, strict: bool = True, device: Any = "cpu") -> Any:
    return model.load_state_dict(load_file(filename, device), strict)


def storage_ptr(tensor: tn.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def storage_size(tensor: tn.Tensor) -> int:
    return tensor.untyped_storage().nbytes()


def _arrays(tensors: dict[str, tn.Tensor]) -> dict[str, Any]:
    return {name: x.detach().cpu().contiguous().numpy() for name, x in tensors.items()}
