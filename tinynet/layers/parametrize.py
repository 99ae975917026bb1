"""A module's tensor as a function of others, computed whenever it is read."""

from typing import Any

from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.layers.containers import ModuleDict, ModuleList
from tinynet.layers.module import Model, Module
from tinynet.layers.parameter import Parameter

__all__ = ["is_parametrized", "register_parametrization", "remove_parametrizations"]


class ParametrizationList(ModuleList):
    """The tensors that are learned, and the modules that in turn make the weight of them."""

    def __init__(self, first: Module, value: Tensor) -> None:
        super().__init__([first])
        sources = self._sources(value)
        if isinstance(sources, Tensor):
            self._names = ["original"]
            value.data, sources = (
                sources,
                [value],
            )  # the same Parameter, which an optimizer may hold
        else:
            self._names = [f"original{i}" for i in range(len(sources))]
            if isinstance(value, Parameter):
                sources = [Parameter(x, value.requires_grad) for x in sources]
        for name, x in zip(self._names, sources, strict=True):
            (self.register_parameter if isinstance(x, Parameter) else self.register_buffer)(name, x)

    def _sources(self, value: Any) -> Any:
        with no_grad():
            for step in reversed(list(self)):
                value = step.right_inverse(value) if hasattr(step, "right_inverse") else value
        return value

    def right_inverse(self, value: Tensor) -> None:
        sources = self._sources(value)
        with no_grad():
            for name, x in zip(
                self._names, [sources] if isinstance(sources, Tensor) else sources, strict=True
            ):
                getattr(self, name).copy_(x)

    def forward(self) -> Tensor:
        values = [getattr(self, name) for name in self._names]
        for step in self:
            values = [step(*values)]
        return values[0]


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor of `module`, or without a name any of them, has a parametrization.

    >>> nn.utils.parametrize.is_parametrized(nn.Linear(2, 2))
    False
    """
    names = vars(module).get("parametrizations", ())
    return len(names) > 0 if tensor_name is None else tensor_name in names


def register_parametrization(
    module: Model, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Model:
    """Make ``module.tensor_name`` the result of ``parametrization(original)``, and return `module`.

    The original is learned, as ``module.parametrizations[tensor_name].original``. If the
    parametrization has a ``right_inverse(value)``, that gives the original's start, or several
    originals. Unless it is `unsafe`, it must keep the tensor's shape and type. Such a module is
    saved by its ``state_dict``, and cannot be pickled.

    >>> class Symmetric(nn.Module):
    ...     def forward(self, x):
    ...         return x + x.T
    >>> layer = nn.Linear(3, 3)
    >>> layer = nn.utils.parametrize.register_parametrization(layer, "weight", Symmetric())
    >>> tn.equal(layer.weight, layer.weight.T), list(layer.state_dict())
    (True, ['bias', 'parametrizations.weight.original'])
    """
    owner: Any = module
    is_first, value = not is_parametrized(module, tensor_name), getattr(module, tensor_name, None)
    if not isinstance(value, Tensor) or (
        is_first and tensor_name not in {*module._parameters, *module._buffers}
    ):
        raise ValueError(
            f"register_parametrization: there is no parameter or buffer {tensor_name!r}"
        )
    parametrization.train(module.training)
    if not unsafe:
        _check(parametrization, value.detach().clone(), is_first)
    if not is_first:
        owner.parametrizations[tensor_name].append(parametrization)
        return module
    steps = ParametrizationList(parametrization, value)
    if not is_parametrized(module):
        owner._plain_class, owner.parametrizations = type(module), ModuleDict()
    delattr(module, tensor_name)
    owner.parametrizations[tensor_name] = steps
    _update_class(module)
    return module


def _check(parametrization: Any, value: Tensor, is_first: bool) -> None:
    with no_grad():
        has_inverse = is_first and hasattr(parametrization, "right_inverse")
        sources = parametrization.right_inverse(value) if has_inverse else value
        result = parametrization(*([sources] if isinstance(sources, Tensor) else sources))
    if (result.shape, result.dtype) != (value.shape, value.dtype):
        raise ValueError(
            f"register_parametrization: it turns {value.dtype} {value.shape} into "
            f"{result.dtype} {result.shape}. Pass unsafe=True if that is meant."
        )


def _computed(name: str) -> property:
    def assign(module: Any, value: Tensor) -> None:
        module.parametrizations[name].right_inverse(value)

    return property(lambda module: module.parametrizations[name](), assign)


def _update_class(module: Any) -> None:
    """A property belongs to a class, so the module gets a class of its own."""
    plain, properties = (
        module._plain_class,
        {name: _computed(name) for name in module.parametrizations},
    )
    module.__class__ = (
        type(f"Parametrized{plain.__name__}", (plain,), properties) if properties else plain
    )
    if not properties:
        del module._plain_class, module.parametrizations


def remove_parametrizations(
    module: Model, tensor_name: str, leave_parametrized: bool = True
) -> Model:
    """Make the tensor a plain one again, and return `module`.

    It keeps its present value, or without `leave_parametrized` takes that of the original.

    >>> layer = nn.utils.parametrizations.weight_norm(nn.Linear(3, 2))
    >>> list(nn.utils.parametrize.remove_parametrizations(layer, "weight").state_dict())
    ['bias', 'weight']
    """
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"remove_parametrizations: {tensor_name!r} has no parametrization")
    owner: Any = module
    steps = owner.parametrizations[tensor_name]
    tensor, *others = (getattr(steps, name) for name in steps._names)
    if others and not leave_parametrized:
        raise ValueError(f"remove_parametrizations: {tensor_name!r} has no single original")
    if leave_parametrized:
        with no_grad():
            value = steps()
        if others and isinstance(tensor, Parameter):
            tensor = Parameter(value, tensor.requires_grad)
        tensor.data = value
    del owner.parametrizations[tensor_name]
    _update_class(module)
    (module.register_parameter if isinstance(tensor, Parameter) else module.register_buffer)(
        tensor_name, tensor
    )
    return module
