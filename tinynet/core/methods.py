"""Where Tensor's methods arrive. Each op's declaration adds its own; methods.pyi lists them."""

from collections.abc import Callable
from typing import Any


class TensorMethods:
    pass


class LazyMethod:
    """Holds a method's place until its first use. A ``__getattr__`` would slow every attribute."""

    def __init__(self, name: str, find: Callable[[str, str], Any]) -> None:
        self.name, self.find = name, find

    def __get__(self, tensor: object, owner: type | None = None) -> Any:
        member = self.find("Tensor", self.name)
        setattr(TensorMethods, self.name, member)
        return member.__get__(tensor, owner)
