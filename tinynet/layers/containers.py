"""Modules that hold other modules, or parameters."""

import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from functools import cached_property
from typing import Any, TypeVar

from tinynet.core.tensor import Tensor
from tinynet.layers.batch_norm.fusion import run_in_order
from tinynet.layers.module import Module
from tinynet.layers.parameter import Parameter

Self = TypeVar("Self", bound="_Listed")

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Gap:
    """Holds the place of a None in a ModuleList."""


def _shown(held: Any) -> Any:
    return None if isinstance(held, _Gap) else held


_HELD = Module, _Gap


class _Container(Module):
    """A Module that keeps a list of its children's names, so that it never searches for one."""

    @cached_property
    def _child_names(self) -> list[str]:
        return [name for name, _ in self._members(_HELD)]

    def __setattr__(self, name: str, value: Any) -> None:
        names, old = self._child_names, vars(self).get(name)
        super().__setattr__(name, value)
        was_child, is_child = isinstance(old, _HELD), isinstance(vars(self).get(name), _HELD)
        if is_child and old is None:
            names.append(name)
        elif is_child != was_child:
            del vars(self)["_child_names"]

    def __delattr__(self, name: str) -> None:
        if isinstance(vars(self).get(name), _HELD):
            self._child_names.remove(name)
        super().__delattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        # A shallow copy must not share the list.
        return {name: value for name, value in vars(self).items() if name != "_child_names"}

    def __len__(self) -> int:
        return len(self._child_names)


class _Listed(_Container):
    """Modules in order, named by their positions."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def __iter__(self) -> Iterator[Module]:
        members = vars(self)
        return iter([_shown(members[name]) for name in self._child_names])

    def _name(self, index: int) -> str:
        names = self._child_names
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"{type(self).__name__}: no index {index} among {len(names)} modules")
        return names[index]

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._like([_shown(vars(self)[name]) for name in self._child_names[index]])
        return _shown(vars(self)[self._name(index)])

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, self._name(index), *self._checked([module]))

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._refill(modules)

    def __add__(self, other: Iterable[Module]) -> "_Listed":
        return self._like([*self, *other])

    def __mul__(self, count: int) -> "_Listed":
        return self._like([*self] * count)

    __rmul__ = __mul__

    def _like(self, modules: list[Module]) -> "_Listed":
        return ModuleList(modules)

    def _refill(self: Self, modules: list[Module]) -> Self:
        for name in list(self._child_names):
            delattr(self, name)
        return self.extend(modules)

    def _checked(self, modules: Iterable[Module]) -> list[Any]:
        listed = [_Gap() if m is None and not isinstance(self, Sequential) else m for m in modules]
        for module in listed:
            if not isinstance(module, _HELD):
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
            setattr(self, str(number), module)
        return self

    __iadd__ = extend

    def insert(self: Self, index: int, module: Module) -> Self:
        """Add a module before position `index`, and name them all by their new positions.

        >>> list(nn.ModuleList([nn.Tanh()]).insert(0, nn.Sigmoid()).named_children())
        [('0', Sigmoid()), ('1', Tanh())]
        """
        modules = list(self)
        modules[index:index] = self._checked([module])
        return self._refill(modules)

    def pop(self, key: int | slice = -1) -> Any:
        """Remove and return the module at a position, and name the rest by their new positions.

        >>> nn.Sequential(nn.Tanh(), nn.Sigmoid()).pop(0)
        Tanh()
        """
        removed = self[key]
        del self[key]
        return removed


class ModuleList(_Listed):
    """A list whose modules count as children, which those in a plain list do not. It may hold None.

    >>> heads = nn.ModuleList(nn.Linear(3, n) for n in (1, 2))
    >>> [head(tn.ones(3)).shape for head in heads]
    [(1,), (2,)]
    """


class ModuleDict(_Container, MutableMapping[str, Module]):
    """A dict whose modules count as children, which those in a plain dict do not.

    `modules` is a dict, or pairs of a name and a module. A name has no dots.

    >>> list(nn.ModuleDict({"head": nn.Linear(3, 1)}).state_dict())
    ['head.weight', 'head.bias']
    """

    __eq__, __hash__ = Module.__eq__, Module.__hash__  # by identity, like any other Module

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        if modules is not None:  # a subclass may mean something else by update
            self.update(modules)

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


class Sequential(_Listed):
    """Modules that run one after another. Give them in order, or as one dict with names.

    A BatchNorm and the ReLU after it run as one op, unless a hook or a subclass could tell. In
    training, a Linear before them or a MaxPool2d after them joins in.

    Like a :class:`ModuleList`, it can be indexed, sliced, appended to and added to another.

    >>> model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    >>> model(tn.ones(5, 3)).shape, model[:2](tn.ones(5, 3)).shape
    ((5, 2), (5, 4))
    """

    def __init__(self, *modules: Any) -> None:
        if (
            len(modules) == 1
            and isinstance(modules[0], Mapping)
            and not isinstance(modules[0], Module)
        ):
            super().__init__()
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            super().__init__(modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential({name: vars(self)[name] for name in self._child_names[index]})
        return super().__getitem__(index)

    def _like(self, modules: list[Module]) -> "Sequential":
        return Sequential(*modules)

    def forward(self, input: Any) -> Any:
        return run_in_order([*iter(self)], input)


def _as_parameter(value: Any) -> Any:
    return (
        Parameter(value)
        if isinstance(value, Tensor) and not isinstance(value, Parameter)
        else value
    )


class ParameterList(Module):
    """A list whose tensors count as parameters, which those in a plain list do not.

    >>> list(nn.ParameterList([tn.ones(2), nn.Parameter(tn.ones(3))]).state_dict())
    ['0', '1']
    """

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return iter([self[i] for i in range(self._size)])

    def _name(self, index: int) -> str:
        if not -self._size <= operator.index(index) < self._size:
            raise IndexError(f"ParameterList: no index {index} among {self._size} values")
        return str(operator.index(index) % self._size)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ParameterList([self[i] for i in range(self._size)[index]])
        return getattr(self, self._name(index))

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, self._name(index), _as_parameter(value))

    def append(self, value: Any) -> "ParameterList":
        """Add a value at the end, and return this container.

        >>> len(nn.ParameterList().append(tn.ones(2)))
        1
        """
        return self.extend([value])

    def extend(self, values: Iterable[Any]) -> "ParameterList":
        """Add several values at the end, and return this container.

        >>> len(nn.ParameterList().extend([tn.ones(2), tn.ones(3)]))
        2
        """
        if isinstance(values, Tensor):
            raise TypeError("ParameterList: expected a list of tensors, but got one Tensor")
        for value in [_as_parameter(value) for value in values]:
            setattr(self, str(self._size), value)
            self._size += 1
        return self

    __iadd__ = extend


class ParameterDict(Module, MutableMapping[str, Any]):
    """A dict whose tensors count as parameters, which those in a plain dict do not.

    `parameters` is a dict, or pairs of a name and a tensor. A name has no dots. As in PyTorch, the
    keys of a plain dict are sorted, and those of an OrderedDict or of pairs keep their order.

    >>> list(nn.ParameterDict({"scale": tn.ones(2), "shift": tn.zeros(2)}).state_dict())
    ['scale', 'shift']
    """

    __eq__, __hash__ = Module.__eq__, Module.__hash__  # by identity, like any other Module

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        self.update(sorted(parameters.items()) if type(parameters) is dict else parameters or {})

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._keys))

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        self.register_parameter(key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)
