"""Module. Its hooks, its saved state and its members by name have files of their own."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tinynet.core import devices
from tinynet.core.dtypes import float16, float32, float64
from tinynet.core.tensor import Tensor
from tinynet.layers.describing import changed_settings, name_the_layer
from tinynet.layers.hooks import Hooks
from tinynet.layers.lookup import Lookup
from tinynet.layers.parameter import Buffer, Parameter
from tinynet.layers.state import State, joined
from tinynet.ops.creation import empty

Model = TypeVar("Model", bound="Module")

_RENAMED = {
    "_buffers": "_persistent",
    "_pre_hooks": "_forward_pre_hooks",
    "_hooks": "_forward_hooks",
}


class Module(Hooks, Lookup, State):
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

    def __init__(self) -> None:
        self.training = True
        self._persistent: dict[str, bool] = {}  # for each buffer, whether it is saved
        self._forward_pre_hooks, self._forward_hooks, self._backward_hooks = {}, {}, {}

    def _no_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    forward: Callable[..., Any] = _no_forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._forward_pre_hooks or self._forward_hooks or self._backward_hooks:
                return self._call_with_hooks(args, kwargs)
            return self.forward(*args, **kwargs)
        except (IndexError, TypeError, ValueError) as error:
            name_the_layer(error, self)
            raise

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_persistent" not in state:  # it was pickled by an earlier release
            state = {_RENAMED.get(name, name): value for name, value in state.items()}
        vars(self).update({"_backward_hooks": {}} | state)

    def __setattr__(self, name: str, value: Any) -> None:
        members, owner = vars(self), type(self).__name__
        if isinstance(value, Module | Parameter | Buffer) and "_persistent" not in members:
            raise AttributeError(f"{owner}: call super().__init__() before assigning {name!r}")
        if value is not None:
            if isinstance(members.get(name), Parameter) and not isinstance(value, Parameter):
                raise TypeError(
                    f"{owner}: {name!r} is a Parameter, but got {type(value).__name__}. "
                    "Wrap it in nn.Parameter, or assign to its .data."
                )
            if name in members.get("_persistent", ()) and not isinstance(value, Tensor):
                raise TypeError(f"{owner}: {name!r} is a buffer, but got {type(value).__name__}")
        if isinstance(value, Module | Parameter) and members.get(name) is None:
            members.pop(name, None)  # a placeholder does not decide the order of state_dict
        super().__setattr__(name, value)
        if isinstance(value, Buffer):
            self._persistent[name] = value.persistent

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._persistent.pop(name, None)

    def _register(self, name: str, value: Any, kind: Any) -> None:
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
        self._persistent[name] = persistent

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

    def _members(self, kind: Any) -> list[tuple[str, Any]]:
        """This module's own parameters, buffers (for `Tensor`) or children."""
        members = [(name, value) for name, value in vars(self).items() if isinstance(value, kind)]
        if kind is Tensor:
            members = [(name, x) for name, x in members if not isinstance(x, Parameter)]
            return [(name, x) for name, x in members if name in self._persistent]
        return members

    def _walk(self, path: str, seen: set[int] | None) -> Iterator[tuple[str, "Module"]]:
        """The modules by every path, or with a set for those `seen`, only by the first."""
        if seen is not None:
            if id(self) in seen:
                return
            seen.add(id(self))
        yield path, self
        for name, child in self._members(Module):
            yield from child._walk(joined(path, name), seen)

    def named_modules(
        self, *, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, "Module"]]:
        """This module and all beneath it, each once, with their dotted names after `prefix`.

        >>> model = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Tanh()))
        >>> [name for name, _ in model.named_modules()]
        ['', '0', '1', '1.0']
        """
        return self._walk(prefix, set() if remove_duplicate else None)

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules directly beneath this one, with their names.

        >>> model = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Tanh()))
        >>> [name for name, _ in model.named_children()]
        ['0', '1']
        """
        return _each_once(iter(self._members(Module)))

    def _named(
        self, kind: Any, prefix: str, recurse: bool, once: bool
    ) -> Iterator[tuple[str, Any]]:
        modules = self._walk(prefix, set() if once else None) if recurse else [(prefix, self)]
        named = (
            (joined(path, name), member)
            for path, module in modules
            for name, member in module._members(kind)
        )
        return _each_once(named) if once else named

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each of :meth:`parameters`, with its dotted name after `prefix`.

        Without `remove_duplicate`, a tied one comes under each of its names.

        >>> model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
        >>> [name for name, _ in model.named_parameters()]
        ['0.weight', '0.bias', '1.weight', '1.bias']
        """
        return self._named(Parameter, prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each of :meth:`buffers`, with its dotted name after `prefix`.

        >>> [name for name, _ in nn.BatchNorm1d(2).named_buffers("norm")]
        ['norm.running_mean', 'norm.running_var', 'norm.num_batches_tracked']
        """
        return self._named(Tensor, prefix, recurse, remove_duplicate)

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

        def convert(x: Tensor) -> Tensor:
            moved = x.to(*args, **kwargs)
            return moved if x.dtype.kind == "f" else x.to(moved.device)

        return self._apply(convert)

    def _apply(self: Model, fn: Callable[[Tensor], Tensor]) -> Model:
        tensors = [*self.parameters(), *self.buffers()]
        tensors += [x.grad for x in tensors if x.grad is not None]
        # Convert them all before storing any, so that a failure leaves the module as it was.
        converted = [fn(x.detach()) for x in tensors]
        for x, new in zip(tensors, converted, strict=True):
            x.data = new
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

    def extra_repr(self) -> str:
        """The settings to print: the constructor's arguments that differ from their defaults.

        >>> nn.Conv2d(3, 8, 1, bias=False).extra_repr()
        'in_channels=3, out_channels=8, kernel_size=(1, 1), bias=False'
        """
        return changed_settings(type(self), self._given_arguments())

    def _given_arguments(self) -> dict[str, Any]:
        """What the constructor was given, if it keeps each argument under its own name."""
        return vars(self)

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._members(Module)]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines])).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"

    # These come last, since their names hide the built-in types from here on.

    def type(self: Model, dst_type: Any) -> Model:
        """:meth:`to` a float type, named in any way that ``Tensor.type`` takes.

        >>> nn.Linear(3, 2).type(tn.float64).weight.dtype
        dtype('float64')
        """
        probe = empty(0, device="cpu").type(dst_type)
        return self.to(probe.dtype) if probe.device.type == "cpu" else self.to(probe)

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


def _each_once(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
