"""Modules that hold other modules."""

import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from functools import cached_property
from typing import Any, TypeVar

from tinynet.layers.batch_norm.fusion import run_in_order
from tinynet.layers.module import Module

Self = TypeVar("Self", bound="ModuleList")


class _Container(Module):
    """A Module that keeps a list of its children's names, so that it never searches for one."""

    @cached_property
    def _child_names(self) -> list[str]:
        return [name for name, _ in self._members(Module)]

    def __setattr__(self, name: str, value: Any) -> None:
        names, old = self._child_names, vars(self).get(name)
        super().__setattr__(name, value)
        was_child, is_child = isinstance(old, Module), isinstance(vars(self).get(name), Module)
        if is_child and old is None:
            names.append(name)
        elif is_child != was_child:
            del vars(self)["_child_names"]

    def __delattr__(self, name: str) -> None:
        if isinstance(vars(self).get(name), Module):
            self._child_names.remove(name)
        super().__delattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        # A shallow copy must not share the list.
        return {name: value for name, value in vars(self).items() if name != "_child_names"}

    def __len__(self) -> int:
        return len(self._child_names)


class ModuleList(_Container):
    """A list whose modules count as children, which those in a plain list do not.

    >>> heads = nn.ModuleList(nn.Linear(3, n) for n in (1, 2))
    >>> [head(tn.ones(3)).shape for head in heads]
    [(1,), (2,)]
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(modules or ())

    def __iter__(self) -> Iterator[Module]:
        members = vars(self)
        return iter([members[name] for name in self._child_names])

    def _name(self, index: int) -> str:
        names = self._child_names
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"{type(self).__name__}: no index {index} among {len(names)} modules")
        return names[index]

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ModuleList(vars(self)[name] for name in self._child_names[index])
        return vars(self)[self._name(index)]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name(index), module)

    def _checked(self, modules: Iterable[Module]) -> list[Module]:
        listed = list(modules)
        for module in listed:
            if not isinstance(module, Module):
                raise TypeError(
                    f"{type(self).__name__}: expected a Module, but got {module!r}. "
                    "Unpack a list with *, and call a class to make its layer."
                )
        return listed

    def append(self: Self, module: Module) -> Self:
        """Add a module at the end, and return this container.

        >>> list(nn.Sequential(nn.Tanh()).append(nn.Sigmoid()))
        [Tanh(), Sigmoid()]
        """
        return self.extend([module])

    def extend(self: Self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end, and return this container.

        >>> list(nn.ModuleList().extend([nn.Tanh(), nn.Sigmoid()]))
        [Tanh(), Sigmoid()]
        """
        number = len(self)
        for module in self._checked(modules):
            while str(number) in vars(self):  # a slice of a Sequential keeps its names
                number += 1
            self.add_module(str(number), module)
        return self

    __iadd__ = extend

    def insert(self: Self, index: int, module: Module) -> Self:
        """Add a module before position `index`, and name them all by their new positions.

        >>> list(nn.ModuleList([nn.Tanh()]).insert(0, nn.Sigmoid()).named_children())
        [('0', Sigmoid()), ('1', Tanh())]
        """
        modules = list(self)
        modules[index:index] = self._checked([module])
        for name in list(self._child_names):
            delattr(self, name)
        return self.extend(modules)


class ModuleDict(_Container, MutableMapping[str, Module]):
    """A dict whose modules count as children, which those in a plain dict do not.

    `modules` is a dict, or pairs of a name and a module. A name has no dots.

    >>> list(nn.ModuleDict({"head": nn.Linear(3, 1)}).state_dict())
    ['head.weight', 'head.bias']
    """

    __eq__, __hash__ = Module.__eq__, Module.__hash__  # by identity, like any other Module

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        self.update(modules or {})

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._child_names))

    def __getitem__(self, key: str) -> Module:
        module = vars(self).get(key)
        if not isinstance(module, Module):
            raise KeyError(key)
        return module

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        delattr(self, key)


class Sequential(ModuleList):
    """Modules that run one after another. Give them in order, or as one dict with names.

    A BatchNorm and the ReLU after it run as one op, unless a hook or a subclass could tell. In
    training, a Linear before them or a MaxPool2d after them joins in.

    It is a :class:`ModuleList`, so it can be indexed, sliced and appended to.

    >>> model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    >>> model(tn.ones(5, 3)).shape, model[:2](tn.ones(5, 3)).shape
    ((5, 2), (5, 4))
    """

    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            super().__init__()
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            super().__init__(modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential({name: vars(self)[name] for name in self._child_names[index]})
        return super().__getitem__(index)

    def forward(self, input: Any) -> Any:
        return run_in_order([*iter(self)], input)
