"""A Module's members by name: by dotted path, and as the dicts that PyTorch keeps them in."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.layers.parameter import Parameter


class _Members(MutableMapping[str, Any]):
    """A module's own parameters, buffers or children, as a dict that writes through to it."""

    def __init__(self, module: Any, kind: type) -> None:
        self._module, self._kind = module, kind

    def __iter__(self) -> Iterator[str]:
        if self._kind is Tensor:
            return iter(list(self._module._persistent))
        return iter([name for name, _ in self._module._members(self._kind)])

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Any:
        value = vars(self._module).get(name)
        is_own = (
            name in self._module._persistent
            if self._kind is Tensor
            else isinstance(value, self._kind)
        )
        if not is_own:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        if self._kind is Parameter:  # unchecked, since meta-learning puts plain tensors here
            vars(self._module)[name] = value
            return
        setattr(self._module, name, value)
        if self._kind is Tensor:
            self._module._persistent.setdefault(name, True)

    def __delitem__(self, name: str) -> None:
        self[name]  # raises KeyError
        delattr(self._module, name)

    def items(self) -> Any:
        return self.copy().items()

    def values(self) -> Any:
        return self.copy().values()

    def copy(self) -> dict[str, Any]:
        return {name: self[name] for name in self}

    def __repr__(self) -> str:
        return repr(self.copy())


def _dict_of(kind: type) -> Any:
    def replace(module: Any, members: Mapping[str, Any]) -> None:
        own, new = _Members(module, kind), dict(members)
        for name in own:
            del own[name]
        own.update(new)

    return property(lambda module: _Members(module, kind), replace)


class Lookup:
    """The part of Module that finds its members by name."""

    _parameters, _buffers = _dict_of(Parameter), _dict_of(Tensor)
    _modules: Any  # it follows the class, which it needs

    def _get_name(self) -> str:
        return type(self).__name__

    def get_submodule(self, target: str) -> Any:
        """The module at a dotted path, as :meth:`named_modules` gives it.

        >>> nn.Sequential(nn.Sequential(nn.Tanh())).get_submodule("0.0")
        Tanh()
        """
        module = self
        for name in target.split(".") if target else ():
            module = module._member("get_submodule", "child", module._modules, name)
        return module

    def set_submodule(self, target: str, module: Any, strict: bool = False) -> None:
        """Put `module` at a dotted path. With `strict`, there must be one there already.

        >>> model = nn.Sequential(nn.Sequential(nn.Tanh()))
        >>> model.set_submodule("0.0", nn.Sigmoid())
        >>> model[0][0]
        Sigmoid()
        """
        if strict:
            self.get_submodule(target)
        path, _, name = target.rpartition(".")
        self.get_submodule(path).add_module(name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path, as :meth:`named_parameters` gives it.

        >>> nn.Sequential(nn.Linear(3, 2)).get_parameter("0.bias").shape
        (2,)
        """
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        return owner._member("get_parameter", "parameter", owner._parameters, name)

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path, as :meth:`named_buffers` gives it.

        >>> nn.Sequential(nn.BatchNorm1d(2)).get_buffer("0.running_var")
        tensor([1., 1.])
        """
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        return owner._member("get_buffer", "buffer", owner._buffers, name)

    def register_module(self: Any, name: str, module: Any) -> None:
        """Another name for :meth:`add_module`.

        >>> nn.Module().register_module("head", nn.Linear(1, 1))
        """
        self.add_module(name, module)

    def _member(self, caller: str, kind: str, members: _Members, name: str) -> Any:
        if name not in members:
            raise AttributeError(
                f"{caller}: {type(self).__name__} has no {kind} {name!r}, only {list(members)}"
            )
        return members[name]


Lookup._modules = _dict_of(Lookup)
