"""PyTorch's early names for tensors, and the names of the types that tinynet lacks."""

import re
from typing import Any

import numpy as np

import tinynet as tn
from tinynet.core.dtypes import DType
from tinynet.core.tensor import Size, Tensor


class TensorType(type):
    """A class such as ``FloatTensor``, which makes tensors of one type and recognises them."""

    dtype: DType
    place: str

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        if len(data) == 1 and not isinstance(data[0], int | np.integer | Size):
            (source,) = data
            if isinstance(source, Tensor):
                return source.to(device or cls.place, cls.dtype)
            return tn.tensor(source, dtype=cls.dtype, device=device or cls.place)
        return tn.zeros(*(data or [0]), dtype=cls.dtype, device=device or cls.place)

    def __instancecheck__(cls, value: object) -> bool:
        if not isinstance(value, Tensor):
            return False
        return value.dtype == cls.dtype and value.device.type == cls.place


def _tensor_types(place: str) -> dict[str, TensorType]:
    kinds = {
        "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32",
        "Long": "int64", "Half": "float16", "Float": "float32", "Double": "float64",
    }  # fmt: skip
    return {
        f"{name}Tensor": TensorType(f"{name}Tensor", (), {"dtype": np.dtype(kind), "place": place})
        for name, kind in kinds.items()
    }


def set_default_tensor_type(kind: TensorType | str) -> None:
    if isinstance(kind, str):
        kind = NAMES["cuda" if ".cuda." in kind else ""][kind.rpartition(".")[2]]
    assert isinstance(kind, TensorType)
    tn.set_default_device(kind.place)
    tn.set_default_dtype(kind.dtype)


class _AnyTensor(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_AnyTensor):
    """A new leaf over the memory of `data`. As in today's PyTorch, `volatile` does nothing."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable: data must be a Tensor, but got {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)


class UntypedStorage(np.ndarray):
    """Only what the safetensors package uses to read a file."""

    @classmethod
    def from_file(cls, filename: str, shared: bool = False, nbytes: int = 0) -> Any:
        return np.memmap(filename, mode="r+" if shared else "c", shape=(nbytes,)).view(cls)

    def untyped(self) -> Any:
        return self.view(np.ndarray)


class MissingType:
    """A dtype that a program may name or compare with, but that no tensor can have."""

    def __init__(self, name: str) -> None:
        self.name, self.itemsize = name, int(re.findall(r"\d+", name)[0]) // 8
        self.is_floating_point, self.is_complex = "float" in name, "complex" in name

    def __repr__(self) -> str:
        return f"{self.name} (a type that tinynet does not have)"


_missing = [
    "bfloat16", "complex32", "complex64", "complex128", "float8_e4m3fn", "float8_e4m3fnuz",
    "float8_e5m2", "float8_e5m2fnuz", "qint8", "qint32", "quint8", "uint16", "uint32", "uint64",
]  # fmt: skip
_missing_types = {name: MissingType(name) for name in _missing}

NAMES: dict[str, dict[str, Any]] = {
    "": {
        **_tensor_types("cpu"),
        **_missing_types,
        "cfloat": _missing_types["complex64"],
        "cdouble": _missing_types["complex128"],
        "set_default_tensor_type": set_default_tensor_type,
        "UntypedStorage": UntypedStorage,
    },
    "autograd": {"Variable": Variable},
    "cuda": _tensor_types("cuda"),
}
