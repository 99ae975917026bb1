"""Calling a Module as a function of its parameters."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from tinynet.core.tensor import Tensor
from tinynet.layers.module import Module, Parameter

__all__ = ["functional_call"]

Values = MutableMapping[str, Tensor]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Values | Sequence[Values],
    args: Any = (),
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """``module(*args, **kwargs)``, with other tensors in place of its parameters and buffers.

    Gradients go to those tensors, and so do the updates of buffers. Afterwards the module has its
    own again.

    Args:
        parameter_and_buffer_dicts: Tensors by dotted name, in a dict or in several.
        args: A tuple of arguments, or the only one.
        tie_weights: A tensor that the module holds under several names is replaced under all.
        strict: Raise if a name is missing or unknown. Otherwise unknown ones are passed over.

    >>> layer, weight = nn.Linear(2, 1, bias=False), tn.tensor([[3.0, 4.0]], requires_grad=True)
    >>> y = tn.func.functional_call(layer, {"weight": weight}, tn.ones(2))
    >>> y.item(), tn.autograd.grad(y, weight)
    (7.0, (tensor([[1., 1.]]),))
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call: expected a Module, but got {type(module).__name__}")
    dicts: Any = parameter_and_buffer_dicts
    dicts = [dicts] if isinstance(dicts, Mapping) else list(dicts)
    given = _merged(dicts)
    slots = {
        f"{path}.{name}".lstrip("."): (vars(owner), name)
        for path, owner in module._walk("", None)
        for name, value in vars(owner).items()
        if isinstance(value, Tensor | None)
    }
    own = {key: members[name] for key, (members, name) in slots.items()}
    values = {key: given[key] for key in slots if key in given}
    if tie_weights:
        values = _tied(own, values)
    if strict:
        state = {*module.parameters(), *module.buffers()}
        missing = [key for key in own if own[key] in state and key not in values]
        unknown = [key for key in given if key not in own]
        if missing or unknown:
            raise ValueError(f"functional_call: {missing} are missing, and {unknown} are unknown")
    placed = {key: _standing_for(own[key], value) for key, value in values.items()}
    try:
        _place(slots, placed)
        result = module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
        for key, (members, name) in slots.items():
            if key in given and members[name] is not placed[key]:  # forward assigned a new buffer
                next(values for values in dicts if key in values)[key] = members[name]
        return result
    finally:
        _place(slots, {key: own[key] for key in placed})


def _merged(dicts: list[Values]) -> dict[str, Tensor]:
    merged = {}
    for values in dicts:
        for key, value in values.items():
            if not isinstance(value, Tensor | None):
                found = type(value).__name__
                raise TypeError(f"functional_call: {key!r} must be a Tensor, but got {found}")
            if key in merged:
                raise ValueError(f"functional_call: {key!r} is given twice")
            merged[key] = value
    return merged


def _tied(own: dict[str, Any], values: dict[str, Tensor]) -> dict[str, Tensor]:
    """`values`, also under the other names of the tensors that they replace."""
    first_names: dict[Tensor, str] = {}
    for key, value in values.items():
        if own[key] is not None and values[first_names.setdefault(own[key], key)] is not value:
            raise ValueError(
                f"functional_call: {first_names[own[key]]!r} and {key!r} are tied, but got "
                "different tensors. Give one of them, or pass tie_weights=False."
            )
    return values | {key: values[first_names[x]] for key, x in own.items() if x in first_names}


def _standing_for(own: Tensor | None, value: Tensor) -> Tensor:
    """`value`, or an alias of it that is of `own`'s kind, since a Module tells them by type."""
    if value is None or isinstance(value, Parameter) == isinstance(own, Parameter):
        return value
    alias = value.view_as(value)
    alias.__class__ = Parameter if isinstance(own, Parameter) else Tensor
    return alias


def _place(slots: dict[str, tuple[dict[str, Any], str]], values: dict[str, Any]) -> None:
    for key, value in values.items():
        members, name = slots[key]
        members[name] = value
