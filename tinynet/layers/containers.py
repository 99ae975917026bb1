"""Modules that hold a list of modules."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from tinynet.layers.activations import ReLU
from tinynet.layers.batch_norm import BatchNorm
from tinynet.layers.module import Module

Self = TypeVar("Self", bound="ModuleList")


class ModuleList(Module):
    """A list whose modules count as children, which those in a plain list do not."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(modules or ())

    def __iter__(self) -> Iterator[Module]:
        return iter([member for member in vars(self).values() if isinstance(member, Module)])

    def __len__(self) -> int:
        return len(self._members(Module))

    def _name(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(
                f"{type(self).__name__}: index {index} is out of range for {len(self)}"
            )
        return self._members(Module)[index][0]

    def __getitem__(self, index: int | slice) -> Any:
        return (
            ModuleList(list(self)[index])
            if isinstance(index, slice)
            else vars(self)[self._name(index)]
        )

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name(index), module)

    def append(self: Self, module: Module) -> Self:
        """Add a module at the end."""
        if not isinstance(module, Module):
            raise TypeError(
                f"{type(self).__name__}: expected a Module, but got {module!r}. "
                "Unpack a list with *, and call a class to make its layer."
            )
        number = len(self)
        while str(number) in vars(self):  # a slice of a Sequential keeps its names
            number += 1
        self.add_module(str(number), module)
        return self

    def extend(self: Self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        for module in modules:
            self.append(module)
        return self

    __iadd__ = extend


class Sequential(ModuleList):
    """Modules that run one after another. Give them in order, or as one dict with names.

    A BatchNorm and the ReLU after it run as one op, unless a hook or a subclass could tell.
    """

    def __init__(self, *modules: Any) -> None:
        named = len(modules) == 1 and isinstance(modules[0], Mapping)
        super().__init__(() if named else modules)
        for name, module in modules[0].items() if named else ():
            self.add_module(name, module)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(self._members(Module)[index]))
        return super().__getitem__(index)

    def forward(self, input: Any) -> Any:
        layers, fused = list(self), False
        for layer, following in zip(layers, [*layers[1:], None], strict=False):
            if fused:
                fused = False
            elif (
                type(following) is ReLU
                and _is_plain(layer, BatchNorm)
                and _is_plain(following, ReLU)
            ):
                input, fused = layer.normalize(input, activation="relu"), True  # type: ignore[attr-defined]
            else:
                input = layer(input)
        return input


def _is_plain(layer: Module, kind: type[Module]) -> bool:
    """Whether calling `layer` would run `kind`'s own forward and nothing else."""
    return (
        getattr(layer.forward, "__func__", None) is kind.forward
        and type(layer).__call__ is Module.__call__
        and not (layer._hooks or layer._pre_hooks)
    )
