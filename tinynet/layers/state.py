"""Saving and loading the values of a Module."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from tinynet.autograd.views import check_writable
from tinynet.core.checks import InputError
from tinynet.core.graph import Handle
from tinynet.core.modes import no_grad
from tinynet.core.tensor import Tensor
from tinynet.layers.parameter import Parameter
from tinynet.ops.importing import as_tensor

_EXTRA = "_extra_state"  # the key of what a module's own get_extra_state returns


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


class State:
    """The part of Module that saves and loads it."""

    _optional_state: tuple[str, ...] = ()  # buffers that this module's saved weights may lack
    _version = 1  # of the form of its state, which _load_from_state_dict is told
    _walk: Callable[..., Iterator[tuple[str, Any]]]

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Parameters and persistent buffers by dotted name. They share the module's memory.

        A module that defines ``get_extra_state`` and ``set_extra_state`` adds that value too.

        Args:
            destination: A dict to fill, in place of a new one.
            prefix: Text to put before each name.
            keep_vars: Give the tensors themselves, rather than detached.

        >>> list(nn.Sequential(nn.BatchNorm1d(2)).state_dict())
        ['0.weight', '0.bias', '0.running_mean', '0.running_var', '0.num_batches_tracked']
        """
        state: dict[str, Any] = OrderedDict() if destination is None else destination
        for name, tensor in _tensors(self).items():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, module in _with_extra_state(self).items():
            state[prefix + name] = module.get_extra_state()
        return state

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Let ``hook(module, state_dict, prefix, ...)`` edit a state before it is loaded.

        It gets PyTorch's further arguments: the metadata, `strict`, and the lists of missing keys,
        unexpected keys and errors, which it may add to.

        >>> def rename(module, state, prefix, *rest):
        ...     state[prefix + "weight"] = state.pop(prefix + "gamma")
        >>> layer = nn.RMSNorm(2)
        >>> with layer.register_load_state_dict_pre_hook(rename):
        ...     layer.load_state_dict({"gamma": tn.ones(2)})
        IncompatibleKeys(missing_keys=[], unexpected_keys=[])
        """
        return Handle(vars(self).setdefault("_load_state_dict_pre_hooks", {}), hook)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> Handle:
        return self.register_load_state_dict_pre_hook(
            hook if with_module else partial(_without_module, hook)
        )

    def _load_from_state_dict(self, *args: Any) -> None:
        """Subclasses override this to edit a state, as hooks do. The values are copied later."""
        for hook in list(vars(self).get("_load_state_dict_pre_hooks", {}).values()):
            hook(self, *args)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values in by name. One ValueError lists every fault, and then nothing has changed.

        Without `strict`, missing and unexpected keys are returned rather than raised. A tied weight
        needs only one of its names, and a BatchNorm's statistics need no ``num_batches_tracked``.
        With `assign`, each tensor takes over the given memory, and so its type and device.

        >>> layer = nn.Linear(3, 2)
        >>> layer.load_state_dict({"bias": tn.ones(2)}, strict=False)
        IncompatibleKeys(missing_keys=['weight'], unexpected_keys=[])
        >>> layer.bias.tolist()
        [1.0, 1.0]
        """
        if not isinstance(state_dict, Mapping):
            found = type(state_dict).__name__
            raise TypeError(f"load_state_dict: expected a dict, but got {found}")
        given, keys = dict(state_dict), IncompatibleKeys([], [])
        faults: list[str] = []
        for path, module in self._walk("", None):
            metadata = {"version": module._version}
            module._load_from_state_dict(given, joined(path, ""), metadata, True, *keys, faults)
        own, extras, values = _tensors(self), _with_extra_state(self), {}
        keys.missing_keys.extend(_missing(self, own, given) + [k for k in extras if k not in given])
        keys.unexpected_keys.extend(k for k in given if k not in own and k not in extras)
        if strict:
            faults += [f"{name!r} is missing" for name in keys.missing_keys]
            faults += [f"{name!r} is unexpected" for name in keys.unexpected_keys]
        for name in filter(given.__contains__, own):
            try:
                values[name] = _fitted(given[name], own[name], assign)
            except ValueError as error:
                faults.append(f"{name!r} {error}")
        if faults:
            heading = f"load_state_dict: the state does not fit this {type(self).__name__}:"
            raise InputError("\n  ".join([heading, *faults]))
        with no_grad():
            for name, value in values.items():
                if assign:
                    own[name].data = value
                else:
                    own[name].copy_(value)
        for name, module in extras.items():
            if name in given:
                module.set_extra_state(given[name])
        return keys


def _tensors(model: State) -> dict[str, Tensor]:
    return {
        joined(path, name): tensor
        for path, module in model._walk("", None)
        for name, tensor in module._members(Parameter) + module._members(Tensor)
        if module._persistent.get(name, True)
    }


def _with_extra_state(model: State) -> dict[str, Any]:
    modules = model._walk("", None)
    return {joined(path, _EXTRA): m for path, m in modules if hasattr(type(m), "get_extra_state")}


def _missing(model: State, own: dict[str, Tensor], given: Mapping[str, Any]) -> list[str]:
    filled = {id(own[name].array) for name in own if name in given}  # tied weights share one
    optional = set()
    for path, module in model._walk("", None):
        if any(joined(path, name) in given for name in module._persistent):
            optional |= {joined(path, name) for name in module._optional_state}
    return [name for name in own if id(own[name].array) not in filled and name not in optional]


def _without_module(hook: Callable[..., Any], module: State, *args: Any) -> None:
    hook(*args)


def _fitted(given: Any, target: Tensor, assign: bool) -> Tensor:
    """The values for `target`, or a ValueError that ends a sentence about its name."""
    try:
        if assign:
            value = as_tensor(given).detach()
        else:
            check_writable(target.detach())
            # A copy, since it may be another of the module's own tensors.
            value = as_tensor(given, target.dtype, target.device).detach().clone()
    except (TypeError, ValueError) as error:
        raise ValueError(f"is not a tensor ({error})") from None
    except RuntimeError as error:
        raise ValueError(f"cannot be loaded ({error})") from None
    if value.shape == (1,) and not target.ndim:  # as older programs store a scalar
        value = value[0]
    if value.shape != target.shape:
        raise ValueError(f"has shape {value.shape}, not {target.shape}")
    if target.requires_grad and not value.is_floating_point():
        raise ValueError(f"is learned, so it cannot take over values of {value.dtype}")
    return value
