"""Module and Parameter."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from tinynet.autograd.views import check_writable
from tinynet.core import devices
from tinynet.core.dtypes import float16, float32, float64
from tinynet.core.graph import Handle
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.ops.creation import as_tensor, empty

Model = TypeVar("Model", bound="Module")


class Parameter(Tensor):
    """A Tensor that a Module learns. It shares the memory of `data`."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        source = empty(0) if data is None else as_tensor(data)
        self.array, self._storage = source.array, source._storage
        self.requires_grad_(requires_grad)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_grad": None}  # a copied model starts without gradients

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Module:
    """A layer, or a model made of layers. Subclass it and write ``forward``.

    Parameters, buffers and child modules are ordinary attributes, found by their type.
    """

    def __init__(self) -> None:
        self.training = True
        self._buffers: dict[str, bool] = {}  # whether each is saved
        self._pre_hooks: dict[Handle, Callable[..., Any]] = {}
        self._hooks: dict[Handle, Callable[..., Any]] = {}

    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (self._pre_hooks or self._hooks):
            return self.forward(*args, **kwargs)
        for hook in list(self._pre_hooks.values()):
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        output = self.forward(*args, **kwargs)
        for hook in list(self._hooks.values()):
            if (changed := hook(self, args, output)) is not None:
                output = changed
        return output

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call ``hook(module, args)`` before each forward. What it returns replaces `args`."""
        return Handle(self._pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call ``hook(module, args, output)`` after each forward. It may return a new output."""
        return Handle(self._hooks, hook)

    def __setattr__(self, name: str, value: Any) -> None:
        members, owner = vars(self), type(self).__name__
        if isinstance(value, Module | Parameter) and "_hooks" not in members:
            raise AttributeError(f"{owner}: call super().__init__() before assigning {name!r}")
        if value is not None:
            if isinstance(members.get(name), Parameter) and not isinstance(value, Parameter):
                raise TypeError(
                    f"{owner}: {name!r} is a Parameter, but got {type(value).__name__}. "
                    "Wrap it in nn.Parameter, or assign to its .data."
                )
            if name in members.get("_buffers", ()) and not isinstance(value, Tensor):
                raise TypeError(f"{owner}: {name!r} is a buffer, but got {type(value).__name__}")
        if isinstance(value, Module | Parameter) and members.get(name) is None:
            members.pop(name, None)  # a placeholder does not decide the order of state_dict
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._buffers.pop(name, None)

    def _register(self, name: str, value: Any, kind: type) -> None:
        owner, found = type(self).__name__, type(value).__name__
        if not isinstance(name, str) or not name or "." in name:
            raise ValueError(f"{owner}: a name must be a string without dots, but got {name!r}")
        if not isinstance(getattr(self, name, None), kind | None):
            raise ValueError(f"{owner}: the name {name!r} is taken by another attribute")
        if not isinstance(value, kind | None):
            raise TypeError(f"{owner}: {name!r} must be a {kind.__name__}, but got {found}")
        setattr(self, name, value)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module, is not learned, and is saved if `persistent`."""
        self._register(name, tensor.detach() if isinstance(tensor, Parameter) else tensor, Tensor)
        self._buffers[name] = persistent

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter under a computed name."""
        self._register(name, param, Parameter)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Add a child under a computed name."""
        self._register(name, module, Module)

    def _members(self, kind: type) -> list[tuple[str, Any]]:
        """This module's own parameters, buffers (for `Tensor`) or children."""
        members = [(name, value) for name, value in vars(self).items() if isinstance(value, kind)]
        if kind is Tensor:
            members = [(name, x) for name, x in members if not isinstance(x, Parameter)]
            return [(name, x) for name, x in members if name in self._buffers]
        return members

    def _walk(self, path: str = "") -> Iterator[tuple[str, "Module"]]:
        yield path, self
        for name, child in self._members(Module):
            yield from child._walk(_joined(path, name))

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, "Module"]]:
        """This module and all beneath it, each once, with their dotted names."""
        return _each_once(self._walk(prefix))

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules directly beneath this one, with their names."""
        return _each_once(iter(self._members(Module)))

    def _named(self, kind: type, prefix: str, recurse: bool) -> Iterator[tuple[str, Any]]:
        modules = self._walk(prefix) if recurse else [(prefix, self)]
        return _each_once((_joined(path, k), v) for path, m in modules for k, v in m._members(kind))

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, with its dotted name."""
        return self._named(Parameter, prefix, recurse)

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """Each buffer once, with its dotted name."""
        return self._named(Tensor, prefix, recurse)

    def modules(self) -> Iterator["Module"]:
        """This module and all beneath it."""
        return (module for _, module in self.named_modules())

    def children(self) -> Iterator["Module"]:
        """The modules directly beneath this one."""
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The tensors to learn."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are kept but not learned, such as running statistics."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self: Model, fn: Callable[["Module"], Any]) -> Model:
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self: Model, mode: bool = True) -> Model:
        """Switch dropout and BatchNorm to their training behaviour, or away from it."""
        if not isinstance(mode, bool):
            raise TypeError(f"train: mode must be True or False, but got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: Model) -> Model:
        """``train(False)``."""
        return self.train(False)

    def requires_grad_(self: Model, requires_grad: bool = True) -> Model:
        """Freeze or unfreeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget every parameter's gradient."""
        for parameter in self.parameters():
            grad = parameter.grad
            parameter.grad = None if set_to_none or grad is None else grad.detach().zero_()

    def to(self: Model, *args: Any, **kwargs: Any) -> Model:
        """Move parameters and buffers in place, as ``Tensor.to``. Only floats change type."""
        probe = empty(0, device="cpu").to(*args, **kwargs)
        if probe.dtype.kind != "f":
            raise TypeError(f"to: a Module converts only to a float type, but got {probe.dtype}")
        tensors = [*self.parameters(), *self.buffers()]
        tensors += [x.grad for x in tensors if x.grad is not None]
        converted = [x.detach().to(*args, **kwargs) for x in tensors]  # all of them, or none
        for x, new in zip(tensors, converted, strict=True):
            x.data = new if x.dtype.kind == "f" else x.to(new.device)
        return self

    def cpu(self: Model) -> Model:
        return self.to("cpu")

    def cuda(self: Model, device: int | None = None) -> Model:
        return self.to(devices.device("cuda", device))

    def _state(self) -> dict[str, Tensor]:
        return {
            _joined(path, name): tensor
            for path, module in self._walk()
            for name, tensor in module._members(Parameter) + module._members(Tensor)
            if module._buffers.get(name, True)
        }

    def state_dict(self) -> dict[str, Tensor]:
        """Parameters and persistent buffers by name. They share the module's memory."""
        return OrderedDict((name, tensor.detach()) for name, tensor in self._state().items())

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in by name. Every fault is reported at once, and then nothing has changed.

        Without `strict`, missing and unexpected keys are returned rather than raised.
        """
        if not isinstance(state_dict, Mapping):
            found = type(state_dict).__name__
            raise TypeError(f"load_state_dict: expected a dict, but got {found}")
        own, values, faults = self._state(), {}, []
        missing = [name for name in own if name not in state_dict]
        unexpected = [name for name in state_dict if name not in own]
        if strict:
            faults += [f"{name!r} is missing" for name in missing]
            faults += [f"{name!r} is unexpected" for name in unexpected]
        for name in (name for name in own if name in state_dict):
            target = own[name]
            try:
                check_writable(target.detach())
                value = as_tensor(state_dict[name], target.dtype, target.device)
            except (TypeError, ValueError) as error:
                faults.append(f"{name!r} is not a tensor ({error})")
                continue
            except RuntimeError as error:
                faults.append(f"{name!r} cannot be loaded ({error})")
                continue
            values[name] = value.detach().clone()  # it may be another of this module's own tensors
            if values[name].shape != target.shape:
                faults.append(f"{name!r} has shape {values[name].shape}, not {target.shape}")
        if faults:
            heading = f"load_state_dict: the state does not fit this {type(self).__name__}:"
            raise ValueError("\n  ".join([heading, *faults]))
        with no_grad():
            for name, value in values.items():
                own[name].copy_(value)
        return IncompatibleKeys(missing, unexpected)

    def extra_repr(self) -> str:
        """The settings to print: by default, the constructor's arguments kept as attributes."""
        names = inspect.signature(type(self).__init__).parameters
        settings = {name: vars(self).get(name) for name in names}
        plain = int | float | str | tuple
        return ", ".join(f"{k}={v!r}" for k, v in settings.items() if isinstance(v, plain))

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._members(Module)]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines])).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"

    # These come last, since their names hide the built-in types from here on.

    def half(self: Model) -> Model:
        return self.to(float16)

    def float(self: Model) -> Model:
        return self.to(float32)

    def double(self: Model) -> Model:
        return self.to(float64)


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _each_once(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
