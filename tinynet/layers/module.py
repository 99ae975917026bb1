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
from tinynet.ops.creation import empty
from tinynet.ops.importing import as_tensor

Model = TypeVar("Model", bound="Module")


class Parameter(Tensor):
    """A Tensor that a Module learns. It shares the memory of `data`.

    Assign one to an attribute of a Module, and it is in ``parameters()`` and ``state_dict()``.

    >>> nn.Parameter(tn.ones(2)).requires_grad
    True
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        source = empty(0) if data is None else as_tensor(data)
        source._reveal()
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

    Parameters, buffers and child modules are ordinary attributes, found by their type, so call
    ``super().__init__()`` before assigning any. Calling the module runs ``forward`` and its hooks.
    Methods that change the whole module, such as ``to`` and ``eval``, work in place and return it.

    >>> class Scale(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = nn.Parameter(tn.tensor(2.0))
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> Scale()(tn.tensor([-1.0, 0.0, 2.0])).tolist()
    [-2.0, 0.0, 4.0]
    """

    _optional_state: tuple[str, ...] = ()  # buffers that this module's saved weights may lack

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
        """Call ``hook(module, args)`` before each forward. Any result but None replaces `args`.

        Returns a handle. Call its ``remove()``, or leave its ``with`` block, to drop the hook.

        >>> layer = nn.Linear(3, 2)
        >>> with layer.register_forward_pre_hook(lambda module, args: print(args[0].shape)):
        ...     y = layer(tn.ones(5, 3))
        (5, 3)
        """
        return Handle(self._pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call ``hook(module, args, output)`` after each forward. It may return a new output.

        Returns a handle. Call its ``remove()``, or leave its ``with`` block, to drop the hook.

        >>> layer = nn.Linear(3, 2)
        >>> with layer.register_forward_hook(lambda module, args, output: print(output.shape)):
        ...     y = layer(tn.ones(5, 3))
        (5, 2)
        """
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
        """Add a tensor that moves with the module, is not learned, and is saved if `persistent`.

        >>> module = nn.Module()
        >>> module.register_buffer("count", tn.zeros(1))
        >>> module.register_buffer("cache", tn.zeros(8), persistent=False)
        >>> list(module.state_dict())
        ['count']
        """
        self._register(name, tensor.detach() if isinstance(tensor, Parameter) else tensor, Tensor)
        self._buffers[name] = persistent

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter under a computed name, which has no dots.

        >>> module = nn.Module()
        >>> module.register_parameter("gain", nn.Parameter(tn.ones(1)))
        >>> module.gain.tolist()
        [1.0]
        """
        self._register(name, param, Parameter)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Add a child under a computed name, which has no dots.

        >>> module = nn.Module()
        >>> module.add_module("head", nn.Linear(1, 1))
        >>> list(module.state_dict())
        ['head.weight', 'head.bias']
        """
        self._register(name, module, Module)

    def _members(self, kind: type) -> list[tuple[str, Any]]:
        """This module's own parameters, buffers (for `Tensor`) or children."""
        members = [(name, value) for name, value in vars(self).items() if isinstance(value, kind)]
        if kind is Tensor:
            members = [(name, x) for name, x in members if not isinstance(x, Parameter)]
            return [(name, x) for name, x in members if name in self._buffers]
        return members

    def _walk(self, path: str, seen: set[int] | None) -> Iterator[tuple[str, "Module"]]:
        """The modules by every path, or with a set for those `seen`, only by the first."""
        if seen is not None:
            if id(self) in seen:
                return
            seen.add(id(self))
        yield path, self
        for name, child in self._members(Module):
            yield from child._walk(_joined(path, name), seen)

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, "Module"]]:
        """This module and all beneath it, each once, with their dotted names after `prefix`.

        >>> model = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Tanh()))
        >>> [name for name, _ in model.named_modules()]
        ['', '0', '1', '1.0']
        """
        return self._walk(prefix, set())

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules directly beneath this one, with their names.

        >>> model = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Tanh()))
        >>> [name for name, _ in model.named_children()]
        ['0', '1']
        """
        return _each_once(iter(self._members(Module)))

    def _named(self, kind: type, prefix: str, recurse: bool) -> Iterator[tuple[str, Any]]:
        modules = self._walk(prefix, set()) if recurse else [(prefix, self)]
        return _each_once(
            (_joined(path, name), member)
            for path, module in modules
            for name, member in module._members(kind)
        )

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each of :meth:`parameters`, with its dotted name after `prefix`.

        >>> model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
        >>> [name for name, _ in model.named_parameters()]
        ['0.weight', '0.bias', '1.weight', '1.bias']
        """
        return self._named(Parameter, prefix, recurse)

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """Each of :meth:`buffers`, with its dotted name after `prefix`.

        >>> [name for name, _ in nn.BatchNorm1d(2).named_buffers("norm")]
        ['norm.running_mean', 'norm.running_var', 'norm.num_batches_tracked']
        """
        return self._named(Tensor, prefix, recurse)

    def modules(self) -> Iterator["Module"]:
        """This module and all beneath it, each once, parents first.

        >>> [type(m).__name__ for m in nn.Sequential(nn.Linear(3, 2), nn.ReLU()).modules()]
        ['Sequential', 'Linear', 'ReLU']
        """
        return (module for _, module in self.named_modules())

    def children(self) -> Iterator["Module"]:
        """The modules directly beneath this one.

        >>> list(nn.Sequential(nn.Tanh(), nn.Sigmoid()).children())
        [Tanh(), Sigmoid()]
        """
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The tensors to learn, each once. Without `recurse`, those of children are left out.

        >>> [p.shape for p in nn.Linear(3, 2).parameters()]
        [(2, 3), (2,)]
        """
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are kept but not learned, such as running statistics, each once.

        Without `recurse`, those of children are left out.

        >>> [b.shape for b in nn.BatchNorm1d(2).buffers()]
        [(2,), (2,), ()]
        """
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self: Model, fn: Callable[["Module"], Any]) -> Model:
        """Call `fn` on every module, children first.

        >>> model = nn.Sequential(nn.Linear(3, 2), nn.ReLU())
        >>> model = model.apply(lambda module: print(type(module).__name__))
        Linear
        ReLU
        Sequential
        """
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self: Model, mode: bool = True) -> Model:
        """Switch dropout and BatchNorm to their training behaviour, or away from it.

        It sets ``training`` on this module and all beneath it. A new module starts in training.

        >>> model = nn.Sequential(nn.Dropout())
        >>> model.train(False)[0].training, model.train()[0].training
        (False, True)
        """
        if not isinstance(mode, bool):
            raise TypeError(f"train: mode must be True or False, but got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: Model) -> Model:
        """``train(False)``: dropout does nothing, and BatchNorm uses its running statistics.

        Gradients are still recorded; ``tn.no_grad()`` stops that.

        >>> nn.Dropout(0.9).eval()(tn.ones(3))
        tensor([1., 1., 1.])
        """
        return self.train(False)

    def requires_grad_(self: Model, requires_grad: bool = True) -> Model:
        """Unfreeze every parameter, or with False freeze it.

        >>> nn.Linear(3, 2).requires_grad_(False).weight.requires_grad
        False
        """
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set every parameter's gradient to None, or without `set_to_none` fill it with zeros.

        >>> layer = nn.Linear(3, 2)
        >>> layer(tn.ones(3)).sum().backward()
        >>> layer.zero_grad()
        >>> print(layer.weight.grad)
        None
        """
        for parameter in self.parameters():
            if set_to_none or parameter.grad is None:
                parameter.grad = None
            else:
                parameter.grad = parameter.grad.detach().zero_()

    def to(self: Model, *args: Any, **kwargs: Any) -> Model:
        """Move parameters, gradients and buffers to a device, a float type or both, in place.

        The arguments are those of ``Tensor.to``. Only floats change type.

        >>> layer = nn.BatchNorm(2).to("cpu", tn.float64)
        >>> layer.weight.dtype, layer.num_batches_tracked.dtype
        (dtype('float64'), dtype('int64'))
        """
        probe = empty(0, device="cpu").to(*args, **kwargs)
        if probe.dtype.kind != "f":
            raise TypeError(f"to: a Module converts only to a float type, but got {probe.dtype}")
        tensors = [*self.parameters(), *self.buffers()]
        tensors += [x.grad for x in tensors if x.grad is not None]
        # Convert them all before storing any, so that a failure leaves the module as it was.
        converted = [x.detach().to(*args, **kwargs) for x in tensors]
        for x, new in zip(tensors, converted, strict=True):
            x.data = new if x.dtype.kind == "f" else x.to(new.device)
        return self

    def cpu(self: Model) -> Model:
        """Move parameters and buffers to the CPU.

        >>> print(nn.Linear(3, 2).cpu().weight.device)
        cpu
        """
        return self.to("cpu")

    def cuda(self: Model, device: int | None = None) -> Model:
        """Move parameters and buffers to the GPU numbered `device`, or else to ``"cuda"``.

        >>> model = nn.Linear(3, 2)
        >>> if tn.cuda.is_available():
        ...     model = model.cuda()
        """
        return self.to(devices.device("cuda", device))

    def _state(self) -> dict[str, Tensor]:
        return {
            _joined(path, name): tensor
            for path, module in self._walk("", None)
            for name, tensor in module._members(Parameter) + module._members(Tensor)
            if module._buffers.get(name, True)
        }

    def state_dict(self) -> dict[str, Tensor]:
        """Parameters and persistent buffers by dotted name. They share the module's memory.

        >>> list(nn.Sequential(nn.BatchNorm1d(2)).state_dict())
        ['0.weight', '0.bias', '0.running_mean', '0.running_var', '0.num_batches_tracked']
        """
        return OrderedDict((name, tensor.detach()) for name, tensor in self._state().items())

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in by name. One ValueError lists every fault, and then nothing has changed.

        Without `strict`, missing and unexpected keys are returned rather than raised. A tied weight
        needs only one of its names, and a BatchNorm's statistics need no ``num_batches_tracked``.

        >>> layer = nn.Linear(3, 2)
        >>> layer.load_state_dict({"bias": tn.ones(2)}, strict=False)
        IncompatibleKeys(missing_keys=['weight'], unexpected_keys=[])
        >>> layer.bias.tolist()
        [1.0, 1.0]
        """
        if not isinstance(state_dict, Mapping):
            found = type(state_dict).__name__
            raise TypeError(f"load_state_dict: expected a dict, but got {found}")
        own, values, faults = self._state(), {}, []
        missing = self._missing(own, state_dict)
        unexpected = [name for name in state_dict if name not in own]
        if strict:
            faults += [f"{name!r} is missing" for name in missing]
            faults += [f"{name!r} is unexpected" for name in unexpected]
        for name, target in own.items():
            if name not in state_dict:
                continue
            try:
                check_writable(target.detach())
                value = as_tensor(state_dict[name], target.dtype, target.device)
            except (TypeError, ValueError) as error:
                faults.append(f"{name!r} is not a tensor ({error})")
                continue
            except RuntimeError as error:
                faults.append(f"{name!r} cannot be loaded ({error})")
                continue
            if value.shape == (1,) and not target.ndim:  # as older programs store a scalar
                value = value[0]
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

    def _missing(self, own: dict[str, Tensor], given: Mapping[str, Any]) -> list[str]:
        filled = {id(own[name].array) for name in own if name in given}  # tied weights share one
        optional = set()
        for path, module in self._walk("", None):
            if any(_joined(path, name) in given for name in module._buffers):
                optional |= {_joined(path, name) for name in module._optional_state}
        return [name for name in own if id(own[name].array) not in filled and name not in optional]

    def extra_repr(self) -> str:
        """The settings to print: by default, the constructor's arguments kept as attributes.

        >>> nn.Dropout(0.2).extra_repr()
        'p=0.2, inplace=False'
        """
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
        """Convert the float parameters and buffers to float16.

        >>> nn.Linear(3, 2).half().weight.dtype
        dtype('float16')
        """
        return self.to(float16)

    def float(self: Model) -> Model:
        """Convert the float parameters and buffers to float32.

        >>> nn.Linear(3, 2, dtype=tn.float64).float().weight.dtype
        dtype('float32')
        """
        return self.to(float32)

    def double(self: Model) -> Model:
        """Convert the float parameters and buffers to float64.

        >>> nn.Linear(3, 2).double().weight.dtype
        dtype('float64')
        """
        return self.to(float64)


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _each_once(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
